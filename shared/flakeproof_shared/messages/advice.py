"""What the advisor is asked, and what it says."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field

from flakeproof_shared import subjects
from flakeproof_shared.messages.base import Announcement, Digest, Message, Opaque, Record
from flakeproof_shared.messages.runs import Moment
from flakeproof_shared.messages.verdicts import Paged

Asked = Literal["selection", "smells", "gaps"]
Runner = Literal["pytest", "maven", "playwright"]
DependencyKind = Literal["database", "cache", "queue", "registry", "host"]


class ResultsRecorded(Announcement):
    """Up to 10,000 results of one upload, as columns. `part_id` and `offset` identify them."""

    KIND = "results"

    part_id: Digest
    offset: int
    run_id: str
    attempt: int
    job: str
    variant: str
    commit: str
    branch: str
    started: datetime | None
    fork: bool
    test_ids: Annotated[str, Field(pattern=r"^(?:[0-9a-f]{16}(?: [0-9a-f]{16})*)?$"), Opaque]
    """With a space between each two."""
    outcomes: Annotated[str, Field(pattern=r"^[pfr]*$"), Opaque]
    """A letter for each test: passed, failed, or passed on a retry. Skipped tests are left out."""
    seconds: list[float]
    """0 where the report does not say."""


class NamedTest(Record):
    test_id: Digest
    name: str


class NamesRead(Message):
    """Ingest met tests that it has not named today. The names are raw."""

    PREFIX = subjects.NAMES

    at: Moment
    tests: list[NamedTest]


class TestsNamed(Paged):
    """The names of tests. Each comes with its first result, and again at most daily."""

    KIND = "names"
    LIST = "tests"

    tests: list[NamedTest]


class RankedTest(NamedTest):
    risk: float
    """From 0 to 1. It orders tests, and is no probability."""
    seconds: float
    reasons: list[str]


class Slowdown(NamedTest):
    variant: str
    job: str
    before: float
    after: float
    """Its usual seconds, on a runner of usual speed."""
    commit: str
    """The first at which it was slow."""
    last_fast_commit: str
    suspects: list[str]
    """Every commit that the durations leave possible, in order."""
    run_id: str
    since: datetime | None
    runs: int
    """How many runs have shown it."""


class Outage(Record):
    """A stretch of runs in which tests could not use one outside service."""

    outage_id: Digest
    dependency: str
    kind: DependencyKind
    state: Literal["degraded", "recovered"]
    since: datetime | None
    first_run: str
    last_run: str
    """The last in which it failed a test."""
    recovered: datetime | None
    recovered_run: str | None
    runs: int
    tests: int
    affected: list[NamedTest]
    """The first hundred of the tests that it took down."""
    message: str
    signatures: Annotated[list[Digest], Opaque]
    """Of the failures that it caused."""
    evidence: list[str]


class Smell(Record):
    file: str
    line: int
    smell: str
    message: str
    remedy: str


class Gap(Record):
    """The lines of one function, or of one stretch of a file, that no test runs."""

    file: str
    function: str
    line: int
    lines: list[int]
    half_run_lines: list[int]
    """They ran, but not each of their branches."""
    changed_lines: list[int]
    risk: float
    reasons: list[str]


class Question(Record):
    question: Asked
    top: int | None = Field(default=None, ge=1)
    changed_files: list[str] = Field(default=[], max_length=100_000)
    budget_seconds: float | None = Field(default=None, gt=0, allow_inf_nan=False)
    runner: Runner | None = None
    """Whose arguments a selection is also written as."""
    files: dict[str, str] = {}
    """Source by its path: the tests to search for smells, or the code that has gaps."""
    coverage: str = ""
    """The text of a coverage report."""
    diff: str = ""


class AdviceRequested(Question, Message):
    """A question from the API. `AdviceGiven` follows, with the same `request_id`."""

    PREFIX = subjects.QUESTIONS

    request_id: Digest


class AdviceGiven(Announcement):
    """The answer to one question. Only the list named after the question is filled.

    Slowdowns and dependencies come unasked, whole, whenever they change. The highest revision of
    each holds.
    """

    KIND = "advice"

    question: Literal["selection", "smells", "gaps", "slowdowns", "dependencies"]
    request_id: Annotated[Digest | None, Opaque] = None
    revision: int = 1
    error: str | None = None
    """What was wrong with the request."""
    left_out: int = 0
    """How many more there are than fit in one message."""
    tests: list[RankedTest] = []
    """The selection, riskiest first."""
    arguments: list[str] = []
    smells: list[Smell] = []
    gaps: list[Gap] = []
    slowdowns: list[Slowdown] = []
    dependencies: list[Outage] = []


class DependencyNews(Record):
    dependency: str
    since: Moment
    recovered: Moment | None
    signatures: Annotated[list[Digest], Opaque]


class DependenciesDegraded(Message):
    """Recent outages: evidence, never a verdict. The highest revision holds."""

    PREFIX = subjects.DEPENDENCIES

    revision: int
    outages: list[DependencyNews]
