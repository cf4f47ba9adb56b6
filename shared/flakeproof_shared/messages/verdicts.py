"""What history says of each failure, and what outsiders are told."""

from collections.abc import Callable
from datetime import datetime
from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field

from flakeproof_shared import subjects
from flakeproof_shared.messages.base import Announcement, Digest, Message, Opaque, Record
from flakeproof_shared.messages.runs import Failure
from flakeproof_shared.vocabulary import Category, Status, Verdict


class Decision(Record):
    verdict: Verdict
    category: Category
    evidence: list[str]
    """Why, in plain words."""
    decided_by: Literal["history", "rules", "model", "person"]


class OpenQuestion(Record):
    """What the classifier needs to know of a history that settles nothing."""

    evidence: list[str]
    excusable: bool
    """Whether history leaves room for any verdict but `defect` and `unknown`."""
    passed_since: bool


class Occurrence(Record):
    """Where a test failed, and how the test stands."""

    commit: str
    attempt: int
    job: str
    variant: str
    status: Status
    flake_probability: float
    """The estimated chance that one run of this test fails with nothing broken."""
    owners: list[str] = []
    """From CODEOWNERS."""


class ScoredFailure(Occurrence):
    failure: Failure
    finding: Decision | OpenQuestion = Field(union_mode="left_to_right")
    runner_fault: str | None = None
    """What the job's log showed to be wrong with its machine or network."""


class RunSummary(Record):
    run_id: str
    revision: int
    """Later evidence can change a verdict. The highest revision of a run holds."""
    commit: str
    branch: str
    unreadable: list[str]
    """Reports of this run that could not be read, or "no test ran". Failures may be missing."""
    started: datetime | None = None
    attempt: int = 1
    """The latest attempt that has reported."""
    pull_request: str = ""
    fork: bool = False
    backfill: bool = False
    """All of it was sent as past history."""


class RunScored(RunSummary, Message):
    """The scorer weighed every failure of a run against history."""

    PREFIX = subjects.SCORED

    changed_files: list[str]
    commit_message: str
    failures: list[ScoredFailure]


class FailureVerdict(Occurrence, Decision):
    test_id: Digest
    name: str
    message: str
    signature: Digest
    passed_on_retry: bool


class Paged(Announcement):
    """Its one long list is spread over pages when it would outgrow a NATS message."""

    LIST: ClassVar[str]

    page: int = 1
    pages: int = 1
    """A revision is whole once all of its pages have come."""


class VerdictIssued(RunSummary, Paged):
    """Every failure of a run so far, each with its verdict."""

    KIND = "verdict"
    LIST = "failures"

    failures: list[FailureVerdict]

    def with_evidence(self, more: Callable[[FailureVerdict], list[str] | None]) -> Self:
        failures = [
            each.model_copy(update={"evidence": each.evidence + lines}) if lines else each
            for each in self.failures
            for lines in [more(each)]
        ]
        return self.model_copy(update={"failures": failures})


class RunCounted(RunSummary, Announcement):
    """The totals of a run so far, over all of its jobs and attempts."""

    KIND = "run"

    passed: int
    failed: int
    skipped: int
    passed_on_retry: int


class Standing(Record):
    """How a test stands, given all of its history."""

    test_id: Digest
    name: str
    status: Status
    flake_probability: float
    interval: tuple[float, float]
    """Holds the true flake probability with 90% credibility."""
    runs: int
    failures: int
    since: str | None
    """The commit at which the break or the flakiness was first seen."""
    failing_since: str | None = None
    """While it fails on a default branch with no excuse: the commit, or else run, that began it."""
    signature: Digest
    """Of the latest failure that gives it this status, which the evidence is about."""
    evidence: list[str]


class StatusesChanged(Paged):
    """These tests changed status, failed again or stopped failing. The highest revision holds."""

    KIND = "status"
    LIST = "tests"

    revision: int
    tests: list[Standing]


class Incident(Record):
    """Many tests failing together for one reason, over one run or several."""

    incident_id: Digest
    verdict: Verdict
    category: Category
    message: str
    tests: int
    """How many tests it took down."""
    test_ids: Annotated[list[Digest], Opaque]
    """The first thousand of them."""
    runs: list[str]
    """The first hundred runs that it touched."""


class IncidentObserved(Incident, Announcement):
    """An incident began or grew. One with no tests left was merged into another, or disproved."""

    KIND = "incident"

    revision: int
