"""What search and proof need from a test framework."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, Protocol

from flakeproof_shared.messages.baselines import Baseline
from flakeproof_shared.messages.runs import PytestOrder
from flakeproof_shared.vocabulary import Cause

Outcome = Literal["passed", "failed", "skipped"]
Edits = Mapping[str, bytes | None]
"""New contents for some of the project's files. None deletes one."""


@dataclass(frozen=True, eq=False)
class Condition:
    """Something besides order that differs from run to run, and that a number selects."""

    name: str
    cause: Cause
    values: Sequence[int]
    describe: Callable[[int], str]
    is_chance: bool = False
    """Every real run draws a value, and any number is one."""
    is_rough: bool = False
    """It may upset a sound test too, so it is tried last and on its own."""


Settings = Mapping[Condition, int]


@dataclass(frozen=True)
class Provocation:
    """Tests to run in one process, in this order. The last is the one in question."""

    order: Sequence[str]
    load_all: bool = False
    """Load the whole suite first, as a run of all tests does."""
    settings: Settings = field(default_factory=dict)
    imports: Sequence[str] = ()
    """Other test files to load."""

    @property
    def test(self) -> str:
        return self.order[-1]

    def __str__(self) -> str:
        earlier = list(self.order[:-1])
        parts = [f"after {', '.join(earlier)}"] if earlier else []
        if earlier == [self.test]:
            parts = ["on its second run in one process"]
        if self.imports:
            parts.append(f"once {', '.join(self.imports)} is imported")
        parts += [condition.describe(value) for condition, value in self.settings.items()]
        return " and ".join(parts) or "alone"


@dataclass(frozen=True)
class Finding:
    """Two runs that differ in the one thing that decides the test's outcome."""

    cause: Cause
    failing: Provocation
    passing: Provocation
    condition: Condition | None = None
    failures: int = 1
    runs: int = 1
    """Over the condition's values if there is one; otherwise of `failing` itself."""

    @property
    def related(self) -> str | None:
        """The polluter or the setter: a test, or a file whose import is enough."""
        run = self.passing if self.cause == "brittle" else self.failing
        others = [*run.imports, *(test for test in run.order if test != run.test)]
        return others[-1] if others else None


@dataclass
class Trial:
    collected: Sequence[str]
    outcomes: dict[str, Outcome] = field(default_factory=dict)
    """In the order in which the tests ran. A test that runs twice has to pass twice."""
    messages: dict[str, str] = field(default_factory=dict)
    stuck: str | None = None
    """The test that hung or took the process down. It failed, and no later test ran."""
    timed_out: bool = False
    drew: bool = False
    """The last test drew from a random generator that the project does not seed."""
    checks: dict[str, Counter[str]] = field(default_factory=dict)
    """How often each watched test ran each assertion. Under "" are those of fixtures."""
    altered: Collection[str] = ()
    """The project's own files that a new process wrote to or removed, if the runner can tell."""


@dataclass(frozen=True)
class Fault:
    description: str
    is_caught: Callable[[Edits], bool]


@dataclass(frozen=True)
class Review:
    """What reading a patch shows. Each objection continues "it ..."."""

    weakenings: Sequence[str]
    mitigations: Sequence[str]
    assertions: int
    changes_product: bool


class Explanation(Protocol):
    @property
    def cause(self) -> Cause:
        """The finding's, unless more is known: a seed may only have broken a selector."""

    @property
    def state(self) -> str | None:
        """What carries the trouble, if that was found."""

    @property
    def changed_at(self) -> str | None: ...

    @property
    def product_fault(self) -> str | None:
        """Why the product, and not a test, has to change."""

    def patches(self, works: Callable[[Edits], bool]) -> Iterator[Edits]:
        """Patches that work, best first. Each includes the edits that it builds on."""

    def faults(self) -> Iterator[Fault]:
        """Faults in the state's first value."""


class Runner(Protocol):
    """Every run starts from the project's own files, with `edits` made."""

    is_slow: bool = False
    """Every trial takes seconds, and keeps the default order. Search and proof make fewer."""
    seed: Condition
    """The condition that sets the random generators just before the tests."""
    pinned: Settings
    """What cheap trials hold still unless told otherwise."""

    @property
    def conditions(self) -> Sequence[Condition]:
        """Asked for only after the first trial, to which they may be fitted."""

    def find(self, name: str) -> str:
        """The test that a name or an id stands for. Raises BadInput unless there is just one."""

    def recall(self, test: str, recorded: PytestOrder) -> Provocation | None:
        """The test as CI ran it, if the record is about this framework."""

    def tests(self, edits: Edits) -> Sequence[str]:
        """All of them, in the default order."""

    def affected(self, edits: Edits) -> Sequence[str]:
        """The tests that have to run to show that the edits do no harm."""
        return self.tests({})

    def suspects(self, test: str) -> Sequence[str]:
        """Other tests that seem to change what this one reads. They are tried first."""
        return ()

    def baselines(self) -> Sequence[Baseline]:
        """For screenshots that failed alike in every trial so far."""
        return ()

    def file_of(self, test: str) -> str: ...

    def trial(self, provocation: Provocation, edits: Edits) -> Trial:
        """Run as cheaply as possible: good for searching, never for proof."""

    def scout(self, provocation: Provocation, wanted: Outcome, seconds: float) -> Trial | None:
        """An unpatched trial that skips to its last test once that would have this outcome.

        It does so too after `seconds`. The result is only a hint, and None if there is no such way.
        """
        return None

    def failure(self, failing: Provocation) -> str:
        """What the unpatched test says."""
        return self.trial(failing, {}).messages.get(failing.test, "")

    def fresh(self, provocation: Provocation, edits: Edits, watch: Collection[str] = ()) -> Trial:
        """Run in a new process, and count the assertions of the tests to `watch`."""

    def command(self, provocation: Provocation) -> str:
        """The same run, for a shell in the project's folder."""

    def explain(self, finding: Finding, edits: Edits, basis: Edits | None = None) -> Explanation:
        """Experiment with `basis`, if given, and patch on top of `edits`."""

    def review(self, finding: Finding, edits: Edits) -> Review: ...

    def faults(self, passing: Provocation) -> Iterator[Fault]:
        """Faults in what the last test runs without any patch, the most telling first."""
