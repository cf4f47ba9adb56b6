"""Runs the JUnit tests of one module of a Maven project."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from flakeproof_healer.budget import Budget
from flakeproof_healer.java import names
from flakeproof_healer.java.conditions import (
    IDENTITY_HASHES,
    LATE_THREADS,
    NO_SEED,
    NONDEX,
    TIME_ZONE,
)
from flakeproof_healer.java.explanation import Situation, sites
from flakeproof_healer.java.marks import Marked
from flakeproof_healer.java.modules import Place, places_for
from flakeproof_healer.java.other_modules import harm_to_other_modules
from flakeproof_healer.java.probing import Probing, Unbuilt
from flakeproof_healer.java.replay import command
from flakeproof_healer.java.results import Answer
from flakeproof_healer.java.review import review
from flakeproof_healer.java.seeding import seeded_faults, test_code
from flakeproof_healer.java.suspects import suspects
from flakeproof_healer.runner import (
    Condition,
    Edits,
    Fault,
    Finding,
    Provocation,
    Review,
    Runner,
    Settings,
    Trial,
)
from flakeproof_healer.sandbox import SandboxError
from flakeproof_healer.sandbox.archive import Archive
from flakeproof_healer.sandbox.workspace import Workspace, quoting
from flakeproof_healer.strength import disguised_sleep
from flakeproof_shared.errors import BadInput
from flakeproof_shared.messages.runs import PytestOrder


class MavenRunner(Runner):
    """`find` chooses the module, and has Maven build it. Without it, all modules can be tried."""

    seed = NO_SEED
    pinned: Settings = {}

    def __init__(self, workspace: Workspace, files: Archive, python: str, budget: Budget) -> None:
        self._workspace, self._files, self._python, self._budget = workspace, files, python, budget
        self._explained: list[Situation] = []
        self._modules: list[Probing] = []
        self._suspects: dict[str, list[str]] = {}
        self._errors: list[SandboxError] = []
        self._harmless: list[Edits] = []

    @property
    def conditions(self) -> Sequence[Condition]:
        order = NONDEX if self._modules[0].build.has_nondex else IDENTITY_HASHES
        return order, TIME_ZONE, LATE_THREADS

    def find(self, name: str) -> str:
        count = 0
        for probing in self._built(name):
            self._probing = probing
            count += len(probing.tests({}))
            if test := names.match(name, probing.listed) or self._outside_patterns(name):
                self._modules, probing.shares_jvm = [probing], True
                return test
            for owner, why in probing.broken.items():
                if owner.rpartition(".")[2] in re.split("[.$]", names.parts(name)[0]):
                    problem = quoting("The test's class cannot be loaded.", why)
                    self._errors.append(SandboxError(problem))
        if self._errors:
            raise self._errors[0]
        raise BadInput(f"no such test among the {count} that JUnit finds")

    def _built(self, name: str) -> Iterator[Probing]:
        for place in places_for(name, self._files):
            try:
                probing = self._build(place)
            except Unbuilt as error:
                self._errors.append(error)
                continue
            yield probing

    def _build(self, place: Place) -> Probing:
        return Probing(self._workspace, self._files, place, self._budget)

    def _outside_patterns(self, name: str) -> str | None:
        project, wanted = self._probing.project, f".{names.parts(name)[0].partition('$')[0]}"
        for owner, path in project.paths.items():
            is_new = project.is_test_code(path) and owner not in self._probing.build.classes
            if is_new and f".{owner}".endswith(wanted):
                self._probing.include(owner)
        return names.match(name, self._probing.listed)

    def recall(self, test: str, recorded: PytestOrder) -> None:
        return None

    def tests(self, edits: Edits) -> Sequence[str]:
        self._modules = self._modules or list(self._built(""))
        if not self._modules:
            raise self._errors[0]
        return [test for module in self._modules for test in module.tests(edits)]

    def suspects(self, test: str) -> Sequence[str]:
        if test not in self._suspects:
            loaded = self._probing.loaded(Provocation([test]), {})
            self._suspects[test] = suspects(self._probing.project, self.tests({}), loaded)
        return self._suspects[test]

    def file_of(self, test: str) -> str:
        owner = test.partition("#")[0]
        return self._probing.project.path_of(owner) or owner

    def trial(self, provocation: Provocation, edits: Edits) -> Trial:
        whole = Trial(self.tests(edits))
        for module in self._modules:
            order = provocation.order
            if len(self._modules) > 1:
                order = [test for test in order if test in module.tests({})]
            if order and not whole.stuck:
                run = replace(provocation, order=order)
                _add(whole, run, module.ask(run, edits))
        return whole

    def fresh(self, provocation: Provocation, edits: Edits, watch: Collection[str] = ()) -> Trial:
        project, watched = self._probing.version(edits), set(watch)
        marked = Marked(project).assertions(test_code(project, sorted(watched)))
        answer = self._probing.ask(provocation, edits, cheap=False, rewritten=marked.files)
        if answer.uncompiled and not self._probing.complaint(edits):
            problem = "The tests do not compile with their assertions counted."
            raise SandboxError(quoting(problem, answer.uncompiled))
        trial = Trial(self.tests(edits))
        _add(trial, provocation, answer)
        owners = {-1: "", **dict(enumerate(provocation.order))} if watched else {}
        for step, test in owners.items():
            if test in watched or not test:
                trial.checks[test] = Counter()
                for number, times in answer.counts.get(step, Counter()).items():
                    for mark in marked.marks[number : number + 1]:
                        trial.checks[test][mark.key] += times
        return trial

    def command(self, provocation: Provocation) -> str:
        return command(self._python, provocation, self._probing.place, self._probing.build)

    def explain(self, finding: Finding, edits: Edits, basis: Edits | None = None) -> Situation:
        basis = edits if basis is None else basis
        if not self._explained:
            # Unless that is the trouble, classes that Surefire keeps apart stay apart.
            owners = (
                test.partition("#")[0] for test in (*finding.failing.order, *finding.passing.order)
            )
            self._probing.shares_jvm = len(set(map(self._probing.fork_of, owners))) > 1
        self._explained.append(Situation(self._probing, finding, edits, basis, [*self._explained]))
        return self._explained[-1]

    def review(self, finding: Finding, edits: Edits) -> Review:
        old = self._probing.project
        known = [each.failure for each in self._explained if each.finding is finding]
        failure = known[0] if known else self._probing.ask(finding.failing, {}).last
        found = review(finding.cause, sites(old, failure.places), old, self._probing.version(edits))
        if found.weakenings:
            return found
        if self._probing.complaint(edits):
            return replace(found, weakenings=["does not compile"])
        if finding.cause == "timing" and not found.mitigations:
            sleeps = disguised_sleep(self._seconds, finding.passing, edits, LATE_THREADS)
            found = replace(found, mitigations=list(sleeps))
        if edits not in self._harmless:
            harm = harm_to_other_modules(self._files, self._probing.place, edits, self._build)
            if first := next(harm, None):
                return replace(found, weakenings=[first])
            self._harmless.append(edits)
        return found

    def faults(self, passing: Provocation) -> Iterator[Fault]:
        return seeded_faults(self._probing, passing)

    def _seconds(self, run: Provocation, edits: Edits) -> float:
        result = self._probing.ask(run, edits).last
        return result.milliseconds / 1000 if result.outcome == "passed" else 0


def _add(trial: Trial, run: Provocation, answer: Answer) -> None:
    trial.timed_out = answer.hung
    if answer.uncompiled:
        trial.messages["build"] = answer.uncompiled
    for step, test in enumerate(run.order):
        result = answer.results.get(step)
        if result and trial.outcomes.get(test, "passed") == "passed":
            trial.outcomes[test], trial.messages[test] = result.outcome, result.message
        if step == answer.stuck:
            trial.stuck = test
