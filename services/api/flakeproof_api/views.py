"""What the API answers with. The command line reads the same classes."""

from datetime import date, datetime
from typing import Generic, Literal, TypeVar

from pydantic import ConfigDict, Field

from flakeproof_shared.messages.actions import ActionChanged, Step
from flakeproof_shared.messages.base import Record
from flakeproof_shared.messages.logs import LogJudged
from flakeproof_shared.messages.quarantine import QuarantineEntry
from flakeproof_shared.messages.repairs import RepairFinished
from flakeproof_shared.messages.verdicts import FailureVerdict, Incident, Standing
from flakeproof_shared.vocabulary import Status, Verdict

T = TypeVar("T")

RunOutcome = Literal["passed", "recovered", "failed", "incomplete", "judging"]
ResultOutcome = Literal["passed", "failed", "passed_on_retry"]


class Page(Record, Generic[T]):
    # pydantic would look for the docstrings of `Page[Run]` wherever that is written.
    model_config = ConfigDict(use_attribute_docstrings=False)

    items: list[T]
    next: str | None = Field(description="Give it as `cursor` for the next page. Null on the last.")


class Problem(Record):
    detail: str


class Repository(Record):
    repo: str
    last_run: datetime | None


class Run(Record):
    run_id: str
    started: datetime
    commit: str = ""
    branch: str = ""
    pull_request: str = ""
    attempt: int = 1
    outcome: RunOutcome
    """`recovered` failed, and then passed on a retry or a rerun. `incomplete` lacks a report."""
    verdict: Verdict | None
    """The gravest of the failures that stand, or else of those that were cleared."""
    verdicts: dict[Verdict, int]
    """How many tests, or jobs without a failed test, still fail with each verdict."""
    cleared: int
    """How many passed on a retry or a rerun."""
    headline: str
    """The test or job behind `verdict`."""
    passed: int = 0
    failed: int = 0
    skipped: int = 0
    passed_on_retry: int = 0
    unreadable: list[str] = []


class Failure(FailureVerdict):
    run_id: str
    branch: str
    started: datetime
    module: str
    cleared: bool
    """It passed on a retry, or in a later attempt of its job."""


class Job(Record):
    job: str
    variant: str
    attempt: int
    tests: int
    failed: int
    seconds: float
    """The sum of its tests' durations."""


class DatedIncident(Incident):
    first_seen: datetime | None
    last_seen: datetime | None


class RunDetail(Run):
    failures: Page[Failure]
    """Those that stand come first, gravest first."""
    jobs: list[Job]
    logs: list[LogJudged]
    incidents: list[DatedIncident]


class Test(Record):
    test_id: str
    name: str
    status: Status
    flake_probability: float | None
    """As of its last failure or change of status. Null if it has always been healthy."""


class Cost(Record):
    builds_failed: int
    """Attempts at a run that flaky tests alone made fail."""
    minutes_lost: float
    """The test time of the jobs that failed so, shared among the tests that failed them."""


class Flake(Cost, Test):
    flakes: int
    """Runs in which it flaked, those in which a retry saved it included."""


class Signature(Record):
    """One way in which a test fails."""

    signature: str
    failures: int
    first_seen: datetime
    latest: Failure


class DatedRepair(RepairFinished):
    at: datetime


class TestDetail(Flake):
    """Its cost is that of the last 30 days."""

    standing: Standing | None
    signatures: list[Signature]
    quarantine: QuarantineEntry | None
    root_cause: DatedRepair | None
    """The latest repair that found a cause."""


class Result(Record):
    run_id: str
    commit: str
    branch: str
    job: str
    variant: str
    attempt: int
    started: datetime
    outcome: ResultOutcome
    verdict: Verdict | None
    """Null for a pass, and for a failure that is still being judged."""


class Module(Record):
    module: str
    failures: int
    verdicts: dict[Verdict, int]


class Day(Record):
    day: date
    runs: int
    passed: int
    """Runs in which nothing failed."""
    verdicts: dict[Verdict, int]
    """The other runs, by their verdict."""
    builds_failed: int
    minutes_lost: float


class ActionSummary(Step):
    repo: str
    title: str
    escalated: bool
    owners: list[str] = []


class ActionDetail(ActionChanged):
    body: str
    """The content's blocks as Markdown."""
    history: list[ActionSummary]
    """Its lines of the audit ledger, oldest first."""


class ServiceHealth(Record):
    service: str
    state: Literal["up", "silent", "unknown"]
    """`unknown` until the API has listened long enough to tell."""
    last_heard: datetime | None
    backlog: int | None
    """Null if JetStream does not answer."""


class Health(Record):
    healthy: bool
    nats: bool
    dead_letters: int | None
    services: list[ServiceHealth]
