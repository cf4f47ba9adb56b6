"""What every reader returns."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime

from flakeproof_shared.errors import BadInput
from flakeproof_shared.messages.runs import Outcome

MAX_TEXT_CHARS = 32_000
MAX_DEPTH = 100
MAX_ATTACHMENTS = 20
MAX_OTHER_FAILURES = 20

# A real escape; its picture, as the XML reader passes it on; and as pytest spells it.
_COLOUR = re.compile(r"(?:\x1b|\u241b|#x1B)\[[0-9;]*[A-Za-z]")
_YEAR_SECONDS = 31_536_000


class NotAReport(BadInput):
    """A file of another kind, such as coverage.xml, which holds no results to miss."""

    def __init__(self, message: str = "the file is no test report") -> None:
        super().__init__(message)


@dataclass(slots=True)
class Case:
    """One test, with all of its attempts."""

    name: str
    outcome: Outcome
    failed_attempts: int = 0
    seconds: float = 0.0
    message: str = ""
    trace: str = ""
    also: tuple[tuple[str, str], ...] = ()
    """The message and trace of its other failures: other attempts, a teardown, a soft assertion."""
    file: str = ""
    line: int | None = None
    attachments: tuple[str, ...] = ()
    repeated: bool = False
    not_a_test: bool = False
    """The failure is no single test's own: a compile error, say, or a hook of the whole suite."""
    counted: bool = True
    """False for a failure that its format keeps apart from the tests, and out of their totals."""

    def __post_init__(self) -> None:
        if self.outcome == "failed" and not self.failed_attempts:
            self.failed_attempts = 1

    def absorb(self, retry: "Case") -> None:
        """Take in a later attempt. It is final, but a skip does not undo a result."""
        self.failed_attempts += retry.failed_attempts
        if retry.outcome != "skipped":
            self.outcome, self.seconds = retry.outcome, retry.seconds
        if retry.message or retry.trace:
            earlier = [(self.message, self.trace)] if self.message or self.trace else []
            self.also = (*self.also, *earlier, *retry.also)[-MAX_OTHER_FAILURES:]
            self.message, self.trace = retry.message, retry.trace
            self.file, self.line, self.not_a_test = retry.file, retry.line, retry.not_a_test
        self.attach(retry.attachments)

    def attach(self, paths: Iterable[str]) -> None:
        """Paths and names are kept, and never content."""
        named = [path for path in paths if 0 < len(path) <= 1000 and not path.startswith("data:")]
        if named:
            self.attachments = tuple(dict.fromkeys([*self.attachments, *named]))[:MAX_ATTACHMENTS]


@dataclass
class Report:
    format: str
    detailed: list[Case] = field(default_factory=list)
    """The tests that have a `Case` so far: every one, unless there is a `roll`."""
    started: datetime | None = None
    incomplete: str = ""
    """Why the report may not hold every test, or everything that went wrong. It quotes nothing."""
    hints: list[str] = field(default_factory=list)
    """What to tell the user about a producer that hides retries."""
    roll: dict[str, float] = field(default_factory=dict)
    """The seconds of every test, in order, from a reader that spares plain passes their `Case`."""

    @property
    def cases(self) -> list[Case]:
        if self.roll:
            known = {case.name: case for case in self.detailed}
            self.cases = [known.get(n) or Case(n, "passed", 0, t) for n, t in self.roll.items()]
        return self.detailed

    @cases.setter
    def cases(self, cases: list[Case]) -> None:
        self.detailed, self.roll = cases, {}

    def seconds(self) -> dict[str, float]:
        """Of each test that was not skipped."""
        seconds = self.roll.copy()
        for case in self.detailed:
            if case.outcome == "skipped" and self.roll:
                del seconds[case.name]
            elif case.outcome != "skipped":
                seconds[case.name] = case.seconds
        return seconds

    def doubt(self, reason: str) -> None:
        self.incomplete = self.incomplete or reason

    def expect_failures(self, claimed: float, shown: int | None = None) -> None:
        """Check a total. `shown` defaults to every failed attempt, which some totals count."""
        if claimed > (
            sum(each.failed_attempts for each in self.detailed) if shown is None else shown
        ):
            self.doubt("its totals claim more failures or errors than it shows")


def outside_tests(name: str, message: str, trace: str = "") -> Case:
    return Case(name, "failed", message=message, trace=trace, not_a_test=True, counted=False)


def without_colour(text: str) -> str:
    return _COLOUR.sub("", text) if "[" in text else text


def seconds_in(written: str | float, per_second: int = 1) -> float:
    """Reads 1,024.12, 1.024,12 and 0,160. What is no duration is 0."""
    try:
        seconds = float(written) / per_second
    except ValueError:
        *whole, fraction = re.split("[.,]", re.sub(r"[\s']", "", str(written)).removesuffix("s"))
        digits = f"{''.join(whole)}.{fraction}" if whole else fraction
        seconds = float(digits) / per_second if digits.replace(".", "").isdecimal() else 0
    return seconds if 0 < seconds < _YEAR_SECONDS else 0.0


def count_in(written: str | None) -> int:
    return int(written) if written and len(written) < 10 and written.isdecimal() else 0


def moment_in(written: str | float) -> datetime | None:
    """ISO 8601, in UTC unless it says otherwise, or Unix time in milliseconds."""
    try:
        if isinstance(written, str):
            moment = datetime.fromisoformat(written.removesuffix(" UTC"))
        else:
            moment = datetime.fromtimestamp(written / 1000, UTC)
    except (ValueError, OverflowError, OSError):
        return None
    # Jest dates a suite that failed to load 1970.
    return moment.replace(tzinfo=moment.tzinfo or UTC) if 1970 < moment.year < 9999 else None
