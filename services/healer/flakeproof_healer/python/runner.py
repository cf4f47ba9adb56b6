"""Runs a project's pytest through the probe."""

import functools
import math
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import PurePosixPath

from flakeproof_healer.budget import Budget
from flakeproof_healer.inside.layout import Layout
from flakeproof_healer.python import names
from flakeproof_healer.python.command import command
from flakeproof_healer.python.conditions import (
    clock,
    delays,
    hash_seed,
    listing,
    load,
    random_seed,
    time_zone,
)
from flakeproof_healer.python.coverage import executed
from flakeproof_healer.python.explanation import Situation
from flakeproof_healer.python.probing import PINNED, Answer, Probing, argument
from flakeproof_healer.python.review import review
from flakeproof_healer.python.seeding import seeded_faults
from flakeproof_healer.runner import (
    Condition,
    Edits,
    Fault,
    Finding,
    Outcome,
    Provocation,
    Review,
    Runner,
    Trial,
)
from flakeproof_healer.sandbox import SandboxError
from flakeproof_healer.sandbox.archive import Archive
from flakeproof_healer.sandbox.workspace import Workspace, quoting
from flakeproof_healer.strength import disguised_sleep
from flakeproof_shared.errors import BadInput
from flakeproof_shared.identity import is_id
from flakeproof_shared.messages.runs import PytestOrder

_SUITE = Provocation([], load_all=True)


class PytestRunner(Runner):
    conditions: Sequence[Condition] = (
        hash_seed.HASH_SEED,
        random_seed.IMPORT_SEED,
        listing.LISTING,
        time_zone.TIME_ZONE,
        delays.LATE_THREADS,
        delays.LATE_TASKS,
        delays.SWITCHES,
        clock.CLOCK,
        clock.TICK,
        delays.LONG_SLEEPS,
        load.LOAD,
    )
    seed: Condition = random_seed.SEED
    pinned = PINNED

    def __init__(self, workspace: Workspace, files: Archive, python: str, budget: Budget) -> None:
        self._workspace, self._files, self._python = workspace, files, python
        self._probing = Probing(workspace, budget)
        self._original = self._probing.collect(_SUITE, {})
        self._explained: list[Situation] = []

    @functools.cached_property
    def _layout(self) -> Layout:
        return Layout(self._original.tests)

    def recall(self, test: str, recorded: PytestOrder) -> Provocation:
        """As CI ran it: after the tests that its process had run before, with its seeds."""
        ran = next((worker for worker in recorded.workers if test in worker), [test])
        known = set(self._original.tests)
        before = [each for each in ran[: ran.index(test)] if each in known]
        conditions = {"PYTHONHASHSEED": hash_seed.HASH_SEED}
        if self._original.reseeds:
            conditions["randomly_seed"] = random_seed.RANDOMLY
        seeds: dict[Condition, int] = {
            conditions[name]: int(seed)
            for name, seed in recorded.seeds.items()
            if name in conditions and re.fullmatch("[0-9]{1,10}", seed) and int(seed) < 2**32
        }
        return Provocation([*before, test], True, seeds)

    def find(self, name: str) -> str:
        if self._probing.trouble:
            raise SandboxError(self._probing.trouble)
        if name in self._original.tests:
            return name
        test = names.match(name, self._original.tests)
        file = self.file_of(name.removeprefix("./"))
        if not test and file.endswith(".py") and self._files.read(file) is not None:
            # pytest takes a file that is named, even if it would not find it by itself.
            is_doctest = "." in name.partition("[")[0].partition("::")[2]
            self._probing.options = ["--doctest-modules"] if is_doctest else []
            self._probing.suite = [argument(file)]
            self._original = self._probing.collect(_SUITE, {})
            test = names.match(name, self._original.tests)
        if test:
            return test
        for path, why in self._original.broken.items():
            if is_id(name) or PurePosixPath(path).stem in name or not self._original.tests:
                raise SandboxError(quoting("A test file could not be imported.", f"{path}\n{why}"))
        raise BadInput(f"no such test among the {len(self._original.tests)} that pytest collects")

    def tests(self, edits: Edits) -> Sequence[str]:
        return (self._probing.collect(_SUITE, edits) if edits else self._original).tests

    def file_of(self, test: str) -> str:
        return test.partition("::")[0]

    def trial(self, provocation: Provocation, edits: Edits) -> Trial:
        return self._read(self._probing.ask(provocation, edits), edits, ())

    def scout(self, provocation: Provocation, wanted: Outcome, seconds: float) -> Trial:
        patience = math.ceil(self._probing.patience_for(provocation.test))
        plan = {"wanted": wanted, "seconds": seconds, "patience": patience}
        return self._read(self._probing.ask(provocation, {}, scout=plan), {}, ())

    def fresh(self, provocation: Provocation, edits: Edits, watch: Collection[str] = ()) -> Trial:
        answer = self._probing.ask(provocation, edits, cheap=False, watch=list(watch))
        altered = self._workspace.altered() - set(edits)
        return replace(self._read(answer, edits, set(watch)), altered=altered)

    def command(self, provocation: Provocation) -> str:
        suite = self._original
        if random_seed.RANDOMLY in provocation.settings:
            suite = self._probing.collect(provocation, {})  # With the flags that let it seed.
        return command(self._python, provocation, self._probing.arguments(provocation), suite)

    def explain(self, finding: Finding, edits: Edits, basis: Edits | None = None) -> Situation:
        basis = edits if basis is None else basis
        situation = Situation(self._probing, self._files, self._layout, finding, edits, basis)
        situation.earlier = list(self._explained)
        self._explained.append(situation)
        return situation

    def review(self, finding: Finding, edits: Edits) -> Review:
        known = [each.failure for each in self._explained if each.finding is finding]
        failure = known[0] if known else self._probing.ask(finding.failing, {}).last
        found = review(finding, failure, edits, self._files.read, self._layout)
        if finding.cause != "timing" or found.weakenings or found.mitigations:
            return found
        delay = delays.LATE_TASKS if finding.condition is delays.LATE_TASKS else delays.LATE_THREADS
        sleeps = disguised_sleep(self._seconds, finding.passing, edits, delay)
        return replace(found, mitigations=list(sleeps))

    def faults(self, passing: Provocation) -> Iterator[Fault]:
        return seeded_faults(self._probing, self._files, self._layout, passing)

    def _seconds(self, run: Provocation, edits: Edits) -> float:
        result = self._probing.ask(run, edits, cheap=False).last
        return result.seconds if result.outcome == "passed" else 0

    def _read(self, answer: Answer, edits: Edits, watch: Collection[str]) -> Trial:
        trial = Trial(answer.collection.tests, checks={"": Counter()} if watch else {})
        trial.messages |= answer.collection.broken
        for result in answer.results:
            trial.stuck = result.started
            if not result.test:
                continue
            if trial.outcomes.get(result.test, "passed") == "passed":
                trial.outcomes[result.test] = result.outcome
                trial.messages[result.test] = result.message
            if result.test in watch:
                trial.checks[result.test] = Counter()
                for _, in_body, check, count in executed(result, self._files, edits):
                    trial.checks[result.test if in_body else ""][check.blind] += count
        trial.drew = answer.last.drew and not answer.collection.is_seeded
        if trial.stuck:
            trial.outcomes[trial.stuck] = "failed"
            trial.timed_out = answer.hung
            trial.messages[trial.stuck] = "pytest ended while it ran"
        return trial
