"""What the probe reports. It ran beside the project's code, so every field is checked."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, Field, ValidationError

from flakeproof_healer.runner import Outcome
from flakeproof_healer.sandbox import SandboxError

Model = TypeVar("Model", bound=BaseModel)
_UNITTEST_KINDS = {"Lists differ": "list", "Tuples differ": "tuple", ": {": "dict", ": '": "str"}


class Collection(BaseModel):
    tests: list[Annotated[str, Field(max_length=1 << 20)]] = []
    broken: dict[str, str] = {}
    """Files that could not be collected, and why."""
    flags: list[Annotated[str, Field(pattern=r"^-[a-z0-9=-]{1,40}$")]] = Field([], max_length=20)
    can_fork: bool = False
    src_layout: bool = False
    is_seeded: bool = False
    """The project seeds `random` when it is imported."""

    @property
    def reseeds(self) -> bool:
        """pytest-randomly would seed every test, if it were let."""
        return "--randomly-dont-reset-seed" in self.flags


class Result(BaseModel):
    """Of one test; or, with `started`, the news that one has begun."""

    started: str | None = None
    test: str | None = None
    outcome: Outcome = "failed"
    message: str = ""
    seconds: float = 0
    phase: str = ""
    places: list[tuple[str, int]] = []
    """The project's part of the traceback, outermost first."""
    compared: str | None = None
    drew: bool = False
    reached: list[bool] = []
    steps: list[tuple[str, bool, int, int, int]] = []
    """A file, whether in the test's own body, a line, the next line, and how often."""
    calls: list[tuple[str, str, bool]] = []
    """A file, a function, and whether test code called it directly."""
    facts: dict[str, dict[str, Any]] = {}

    @property
    def kind_compared(self) -> str | None:
        """The type of what the failed assertion found unequal, if that is known."""
        start = self.message[:40]
        return self.compared or next(
            (k for sign, k in _UNITTEST_KINDS.items() if sign in start), None
        )

    def is_like(self, other: "Result") -> bool:
        """The same kind of error, at the same place."""
        kinds = {
            re.sub("^assert .*", "AssertionError", r.message).partition(":")[0].partition("\n")[0]
            for r in (self, other)
        }
        return (self.outcome, self.places) == (other.outcome, other.places) and len(kinds) == 1


def parse(model: type[Model], event: Mapping[str, Any]) -> Model:
    try:
        return model.model_validate(event)
    except ValidationError:
        raise SandboxError("The sandbox sent a malformed result.") from None
