"""What the routes and the pages work with."""

from dataclasses import dataclass
from typing import Annotated, TypeVar

from fastapi import Depends, HTTPException, Path, Query

from flakeproof_api.access.guard import Door
from flakeproof_api.decisions import Decisions
from flakeproof_api.pulse import Pulse
from flakeproof_api.read_model.paging import CURSOR, Paging
from flakeproof_api.read_model.store import ReadModel
from flakeproof_shared.runtime.bus import Bus

T = TypeVar("T")

_ID = "^[0-9a-f]{16}$"


@dataclass(frozen=True)
class Backend:
    bus: Bus
    model: ReadModel
    door: Door
    decisions: Decisions
    pulse: Pulse


async def _paging(
    limit: Annotated[int, Query(ge=1, le=500)] = 50,
    cursor: Annotated[str | None, Query(pattern=CURSOR, description="A page's `next`")] = None,
) -> Paging:
    return Paging(limit, cursor)


Paged = Annotated[Paging, Depends(_paging)]
Id = Annotated[str, Path(pattern=_ID)]
OptionalId = Annotated[str | None, Query(pattern=_ID)]
Text = Annotated[str | None, Query(max_length=1000)]
Words = Annotated[str | None, Query(max_length=300)]
Days = Annotated[int, Query(ge=1, le=365, description="Days of UTC, of which today is the last")]


def found(value: T | None, what: str) -> T:
    if value is None:
        raise HTTPException(404, f"there is no such {what} in this repository")
    return value
