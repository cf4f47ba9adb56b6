"""What this process cannot work without, for its readiness route to ask."""

from typing import Protocol
from weakref import WeakSet


class Watched(Protocol):
    def trouble(self) -> str | None: ...


WATCHED: WeakSet[Watched] = WeakSet()


def trouble() -> str | None:
    """It may wait some seconds for a connection, so call it in a thread."""
    return next(filter(None, (each.trouble() for each in list(WATCHED))), None)
