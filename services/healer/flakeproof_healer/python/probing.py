"""Starts the probe, and keeps it for as long as it can answer."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

from flakeproof_healer.budget import Budget
from flakeproof_healer.python.changes import Observation
from flakeproof_healer.python.conditions import setup_for
from flakeproof_healer.python.conditions.hash_seed import HASH_SEED
from flakeproof_healer.python.results import Collection, Result, parse
from flakeproof_healer.runner import Edits, Provocation, Settings
from flakeproof_healer.sandbox import SandboxError
from flakeproof_healer.sandbox.archive import pack
from flakeproof_healer.sandbox.workspace import Workspace, quoting

PINNED: Settings = {HASH_SEED: 0}
_USUAL_VARIABLES: tuple[Mapping[str, str], ...] = ({}, setup_for(PINNED).variables)
_PYTEST_AND_ITS_NEEDS = ("pytest", "pluggy", "iniconfig", "packaging", "pygments")


@dataclass(frozen=True)
class Answer:
    collection: Collection
    results: Sequence[Result] = ()
    observation: Observation | None = None
    hung: bool = False

    @property
    def last(self) -> Result:
        """It has failed if it did not end."""
        return self.results[-1] if self.results else Result()


class Probing:
    def __init__(self, workspace: Workspace, budget: Budget) -> None:
        self._workspace, self._budget = workspace, budget
        self._most_patience = max(2, budget.seconds / 10)
        self.suite: list[str] = []
        """The arguments that load every test."""
        self.options: list[str] = []
        self.trouble = ""
        """Why the last probe did not start."""
        self._waiting: object = None
        """How a probe was started that has collected, and has run nothing itself."""
        self._made: set[int] = set()
        self._collection = Collection()
        self._seconds: dict[str, float] = {}
        """The longest that each test has taken."""
        if not workspace.has_module("pytest"):
            with pack(own_pytest(), budget) as archive:
                workspace.unpack(archive, "supplied")

    def arguments(self, run: Provocation) -> list[str]:
        named = map(argument, dict.fromkeys([*run.imports, *run.order]))
        return [*self.options, *(self.suite if run.load_all else named)]

    def collect(self, run: Provocation, edits: Edits, cheap: bool = True) -> Collection:
        setup = setup_for({**(PINNED if cheap else {}), **run.settings})
        start = (self.arguments(run), {**setup.variables, "FLAKEPROOF_EARLY": setup.early}, edits)
        # A run that is made again is a new draw of hash seed and addresses: it cannot be warm.
        this = hash((str(start), setup.late, *run.order))
        is_again = not cheap and this in self._made
        self._made |= set() if cheap else {this}
        if self._waiting != start or is_again:
            warm = not (is_again or setup.early) and setup.variables in _USUAL_VARIABLES
            reply = self._workspace.start("probe", *start, self._budget.seconds / 2, warm)
            started = reply.ended == "done" and reply.events
            self._waiting = start if started else None
            self._collection = parse(Collection, reply.events[0] if started else {})
            ending = "hung" if reply.ended == "hung" else "ended"
            problem = quoting(f"pytest {ending} before it had collected the tests.", reply.output)
            self.trouble = "" if started else problem
        return self._collection

    def patience_for(self, test: str) -> float:
        """A test that is known to be quick need not hang for long to be given up."""
        return 4 + 20 * self._seconds[test] if test in self._seconds else self._most_patience

    def ask(
        self,
        run: Provocation,
        edits: Edits,
        *,
        cheap: bool = True,
        patience: float | None = None,
        **extras: Any,
    ) -> Answer:
        """A cheap run is a fork, where that changes nothing. Any other uses up its process."""
        collection = self.collect(run, edits, cheap)
        if not (run.order and collection.tests):
            return Answer(collection)
        fork = cheap and collection.can_fork
        # With a plain command, the order is pytest's own.
        order = run.order if cheap or needs_script(run) else collection.tests
        is_plain = fork and extras.keys() <= {"scout"}
        known = [test for test in order if test in self._seconds and is_plain]
        limits = {} if run.settings else {test: self.patience_for(test) for test in known}
        request: Mapping[str, Any] = {
            "order": order,
            "fork": fork,
            "prelude": setup_for(run.settings).late,
            "watch": [],
            "limits": limits,
            **extras,
        }
        reply = self._workspace.ask(request, patience or self._most_patience)
        if not fork or reply.ended != "done":
            self._waiting = None
        if reply.ended == "flooded":
            raise SandboxError("The tests reported more than can be read.")
        seen = next((parse(Observation, e) for e in reply.events if "changes" in e), None)
        results = [parse(Result, event) for event in reply.events if "changes" not in event]
        for result in results:
            if result.test and (result.outcome == "passed" or result.test != run.test):
                self._seconds[result.test] = max(result.seconds, self._seconds.get(result.test, 0))
        return Answer(collection, results, seen, reply.ended == "hung")


def needs_script(run: Provocation) -> bool:
    """pytest's command line cannot run only some of what it loads, a test twice, or our code."""
    setup = setup_for(run.settings)
    repeats = len(set(run.order)) < len(run.order)
    return bool(run.load_all or run.imports or repeats or setup.early or setup.late)


def argument(node_id: str) -> str:
    """pytest would read these as an option, or as a file of arguments."""
    return f"./{node_id}" if node_id.startswith(("-", "@")) else node_id


def own_pytest() -> dict[str, Path]:
    """Modules and metadata, by their names in site-packages."""
    return {
        file.parts[0]: Path(str(package.locate_file(file.parts[0])))
        for package in map(distribution, _PYTEST_AND_ITS_NEEDS)
        for file in package.files or []
        if file.parts[0] not in ("..", "__pycache__")
    }
