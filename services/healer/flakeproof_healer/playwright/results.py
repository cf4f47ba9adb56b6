"""What a run reports. It ran beside the project's code, so every field is checked."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from pydantic import Base64Bytes, BaseModel, Field, ValidationError

from flakeproof_healer.runner import Outcome
from flakeproof_healer.sandbox import SandboxError
from flakeproof_shared.reports.report import without_colour

Place = tuple[str, int, int]
"""A file, a line and a column, both from 1."""
TitlePath = Annotated[tuple[str, ...], Field(min_length=2)]
"""The project, the file as reports name it, and the titles."""
Milliseconds = Annotated[float, Field(allow_inf_nan=False, le=2**31)]


class Listed(BaseModel):
    path: TitlePath
    file: str
    line: int
    browser: str
    serial: TitlePath | None = None
    """The first test of its serial group."""


class Facts(BaseModel):
    tag: str
    shape: str
    """Its tag, and those of all that it lies in."""
    text: str
    name: str
    test_id: str


class Offer(BaseModel):
    steps: list[
        tuple[Literal["getByTestId", "getByLabel", "getByRole", "getByText", "locator"], str]
        | tuple[Literal["getByRole"], str, str]
    ]
    selector: str


class Rival(BaseModel):
    same: bool
    """It resolved to the very nodes that the call's own selector did."""
    count: int
    facts: Facts | None = None


class Element(BaseModel):
    count: int
    facts: Facts | None = None
    offers: list[Offer] = []
    rivals: dict[str, Rival] = {}
    tags: dict[str, int] = {}
    """How many of each the page held."""


class Request(BaseModel):
    method: str
    path: str


class Call(BaseModel):
    method: str
    kind: Literal["input", "load", "look", "sleep"]
    selector: str = ""
    at: list[Place] = []
    """Innermost first."""
    timeout: Milliseconds | None = None
    """Of a sleep, its length."""
    expect_timeout: Milliseconds | None = None
    """The project's own setting."""
    claim: str = ""
    """Of a web-first assertion: the matcher and what it expected."""
    repeat: int = 0
    ms: Milliseconds = 0
    failed: bool = False
    found: int | None = None
    """After it failed: how many elements the selector matched."""
    names: list[str] = []
    """If that was none: the ids and classes on the page."""
    late: bool = False
    """A little later it would have worked, or have read another value."""
    element: Element | None = None
    requests: list[Request] = []
    """Those that began during the call."""

    @property
    def is_action(self) -> bool:
        return self.kind in ("input", "load")


class Image(BaseModel):
    name: str
    file: str
    data: Base64Bytes


class Ended(BaseModel):
    path: TitlePath
    outcome: Outcome
    message: str = ""
    at: list[Place] = []
    images: list[Image] = []


class Held(BaseModel):
    path: TitlePath
    at: Place


class _Event(BaseModel):
    listed: Listed | None = None
    ended: Ended | None = None
    held: Held | None = None
    call: Call | None = None
    request: Request | None = None
    sign: str | None = None
    error: str | None = None
    missing: Literal["node", "@playwright/test"] | None = None


@dataclass
class Run:
    listed: list[Listed] = field(default_factory=list)
    ended: list[Ended] = field(default_factory=list)
    held: list[Held] = field(default_factory=list)
    calls: list[Call] = field(default_factory=list)
    """Of the test in question only, and of its last run."""
    signs: set[str] = field(default_factory=set)
    """Of what it used: `random`, `timer` and `request`."""
    errors: list[str] = field(default_factory=list)
    """Outside any test."""
    result: Ended | None = None
    """Of the test in question."""
    hung: bool = False

    @property
    def outcome(self) -> Outcome | None:
        return self.result.outcome if self.result else None

    @property
    def gave_up(self) -> Call | None:
        """The last call, if it failed."""
        return self.calls[-1] if self.calls and self.calls[-1].failed else None

    @property
    def reading_lines(self) -> set[tuple[str, int]]:
        """Those that read the page, perhaps through a helper, and did nothing else to it."""
        looks, others = (
            {place[:2] for c in self.calls if (c.kind == "look") == wanted for place in c.at}
            for wanted in (True, False)
        )
        return looks - others


def read_events(events: Iterable[Mapping[str, Any]]) -> Run:
    run, requests = Run(), []
    for raw in events:
        try:
            event = _Event.model_validate(raw)
        except ValidationError:
            raise SandboxError("The sandbox sent a malformed result.") from None
        if event.missing:
            advice = "Install the project's packages and browsers first."
            raise SandboxError(f"{event.missing} is not installed where the tests run. {advice}")
        if event.listed:
            run.listed.append(event.listed)
        elif event.ended:
            event.ended.message = without_colour(event.ended.message)
            run.ended.append(event.ended)
        elif event.held:
            run.held.append(event.held)
        elif event.request:
            requests.append(event.request)
            run.signs.add("request")
        elif event.call:
            event.call.requests, requests = requests, []
            if run.calls and run.calls[-1].repeat != event.call.repeat:
                run.calls.clear()
            run.calls.append(event.call)
        elif event.sign:
            run.signs.add(event.sign)
        elif event.error:
            run.errors.append(without_colour(event.error))
    return run
