"""Runs a project's Playwright tests."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property, lru_cache, partial
from pathlib import PurePosixPath

from flakeproof_healer.budget import Budget
from flakeproof_healer.playwright import identity, names, selectors
from flakeproof_healer.playwright.code.project import CONFIG, Project, tree
from flakeproof_healer.playwright.code.statements import Reader
from flakeproof_healer.playwright.conditions import SEED, conditions_for, expect_timeout
from flakeproof_healer.playwright.explanation import Situation
from flakeproof_healer.playwright.identity import Swaps
from flakeproof_healer.playwright.probing import Probing
from flakeproof_healer.playwright.recipes import statement_at
from flakeproof_healer.playwright.results import Run
from flakeproof_healer.playwright.review import Known, read_patch
from flakeproof_healer.playwright.screenshots.proposing import measured, proposals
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
from flakeproof_shared.errors import BadInput
from flakeproof_shared.messages.baselines import Baseline
from flakeproof_shared.messages.runs import PytestOrder
from flakeproof_shared.vocabulary import BY_STATE

_MOST_CONFIGS = 10


class PlaywrightRunner(Runner):
    is_slow = True
    seed: Condition = SEED
    pinned: Settings = {SEED: 0}

    def __init__(self, workspace: Workspace, files: Archive, python: str, budget: Budget) -> None:
        self._files = files
        self._probing = Probing(workspace, files, budget)
        configs = [PurePosixPath(path) for path in files.names() if CONFIG.search(path)]
        self._configs = sorted(configs, key=lambda path: len(path.parts))[:_MOST_CONFIGS]
        if not configs:
            raise SandboxError("The project has no playwright.config.ts or .js.")
        self._probing.config = self._configs[0]

    @cached_property
    def conditions(self) -> Sequence[Condition]:
        runs = [each.run for each in self._probing.history if not each.edits and not each.plan]
        passed = [run for run in runs if run.outcome == "passed"]
        return conditions_for(next(iter(passed or runs), Run()))

    @cached_property
    def _project(self) -> Project:
        return Project(self._files, (test.file for test in self._probing.tests({}).values()))

    def find(self, name: str) -> str:
        configs = sorted(self._configs, key=lambda path: not name.startswith(f"{path.parent}/"))
        count, errors = 0, list[str]()
        for self._probing.config in configs:
            listing = self._probing.listing({})
            count, errors = count + len(listing.listed), errors + listing.errors
            if test := names.match(name, listing.listed):
                self._probing.test = test
                return names.name_of(test.path)
        if errors:
            raise SandboxError(quoting("Playwright could not list the tests.", errors[0]))
        raise BadInput(f"no such test among the {count} that Playwright lists")

    def recall(self, test: str, recorded: PytestOrder) -> Provocation | None:
        return None

    def tests(self, edits: Edits) -> Sequence[str]:
        """Before one is found, each test is listed once, in a Chromium project if it has one."""
        tests = self._probing.tests(edits)
        if self._probing.test:
            return list(tests)
        ranked = sorted(tests.values(), key=lambda test: test.browser != "chromium")
        best = {test.path[1:]: test for test in reversed(ranked)}
        return [name for name, test in tests.items() if best[test.path[1:]] is test]

    def affected(self, edits: Edits) -> Sequence[str]:
        """In the test's own project: the others repeat them in browsers that may not be here."""
        tests, specs = self._probing.tests({}), self._project.specs_affected(edits)
        return [
            name
            for name, test in tests.items()
            if test == self._probing.test
            or (test.file in specs and test.path[0] == self._own_project)
        ]

    @property
    def _own_project(self) -> str:
        return self._probing.test.path[0] if self._probing.test else ""

    def file_of(self, test: str) -> str:
        listed = self._probing.tests({}).get(test)
        return listed.file if listed else ""

    def trial(self, provocation: Provocation, edits: Edits) -> Trial:
        known = None if edits else self._probing.recall(provocation, edits, "trial")
        return self._read(known or self._probing.run(provocation, edits), provocation, edits, ())

    def failure(self, failing: Provocation) -> str:
        run = self._probing.seek(failing, {}, "failed") or Run()
        return self._read(run, failing, {}, ()).messages.get(failing.test, "")

    def fresh(self, provocation: Provocation, edits: Edits, watch: Collection[str] = ()) -> Trial:
        known = self._probing.recall(provocation, edits, "watched" if watch else "fresh")
        run = known or self._probing.run(provocation, edits, cheap=False)
        return self._read(run, provocation, edits, watch)

    def command(self, provocation: Provocation) -> str:
        return self._probing.command(provocation)

    def explain(self, finding: Finding, edits: Edits, basis: Edits | None = None) -> Situation:
        return Situation(self._probing, self._project, finding, edits)

    def baselines(self) -> Sequence[Baseline]:
        runs = [each.run for each in self._probing.history if not each.edits and not each.plan]
        return list(proposals(runs, self._files, self._own_project))

    def review(self, finding: Finding, edits: Edits) -> Review:
        passing = self._probing.seek(finding.passing, {}, "passed") or Run()
        stuck = (self._probing.seek(finding.failing, {}, "failed") or Run()).gave_up
        known = Known(
            {part for call in passing.calls for part in call.selector.split(" >> ")},
            passing.reading_lines,
            expect_timeout(passing),
            may_set_up=finding.cause in BY_STATE,
            gave_up={place[:2] for place in stuck.at} if stuck else (),
            is_chance=finding.cause in ("random", "unknown"),
        )
        reading = read_patch(self._project, edits, known)
        weaker = [each.text for each in reading.objections if not each.only_hides]
        hiding = [each.text for each in reading.objections if each.only_hides]
        if not weaker and (reading.swaps or not (hiding or known.may_set_up)):
            weaker = self._changed_steps(finding, edits, passing, reading.swaps)
        return Review(weaker, hiding, reading.assertions, reading.changes_product)

    def _changed_steps(self, finding: Finding, edits: Edits, old: Run, swaps: Swaps) -> list[str]:
        probing, old_failing = self._probing, None
        watch: dict[str, list[str]] = {"rivals": []} if swaps else {}
        new = probing.seek(finding.failing, edits, "passed", 1, **watch)
        if new and (rivals := identity.new_selectors(old, new)):
            old = probing.seek(finding.passing, {}, "passed", rivals=rivals) or Run()
            old_failing = probing.seek(finding.failing, {}, "failed", rivals=[])
            new = probing.seek(finding.failing, edits, "passed", tries=1, rivals=[])
        if not new:
            return [f"leaves the test failing {finding.failing}"]
        problems, proven = identity.changed_steps(old, new, old_failing)
        if not problems and not identity.are_seen(swaps, proven):
            return ["changes a locator that the test was not seen to use for the same element"]
        return problems

    def faults(self, passing: Provocation) -> Iterator[Fault]:
        run = self._probing.seek(passing, {}, "passed", tries=1) or Run()
        inputs = [call for call in run.calls if call.kind == "input"]
        if "request" in run.signs:
            # If the earlier ones failed too, the test would not get as far as what was patched.
            last = max((n for n, call in enumerate(run.calls) if call.requests), default=0)
            after = sum(call.is_action for call in run.calls[: last + 1])
            is_caught = partial(self._fails_with, passing, fault="responses", after=after)
            yield Fault("its last requests for data fail", is_caught)
        if inputs:
            is_caught = partial(self._fails_with, passing, fault=len(inputs) - 1)
            yield Fault(f"its last action, a {inputs[-1].method}, has no effect", is_caught)

    def _fails_with(self, passing: Provocation, edits: Edits, **fault: str | int) -> bool:
        return self._probing.run(passing, edits, True, **fault).outcome != "passed"

    def _read(self, run: Run, asked: Provocation, edits: Edits, watch: Collection[str]) -> Trial:
        trial = Trial(self.tests(edits) if watch else [], drew="random" in run.signs)
        for ended in run.ended:
            name = names.name_of(ended.path)
            if name in asked.order and trial.outcomes.get(name, "passed") == "passed":
                trial.outcomes[name], trial.messages[name] = ended.outcome, _message(ended.message)
                if name in watch:
                    trial.checks[name] = Counter()
        for held in run.held:
            path, line, column = held.at
            if (name := names.name_of(held.path)) in trial.checks:
                source = self._project.read(path, edits) or b""
                if check := _check_at(path, source, line, column):
                    trial.checks[name][check] += 1
        if run.outcome == "failed" and (note := _note(run)):
            trial.messages[asked.test] = f"{trial.messages.get(asked.test, '')}\n{note}"
        if run.errors and not run.ended:
            trial.messages["build"] = run.errors[0]
        if run.hung:
            trial.stuck = next((test for test in asked.order if test not in trial.outcomes), None)
            trial.timed_out = True
        if trial.stuck:
            trial.outcomes[trial.stuck] = "failed"
        return trial


def _message(message: str) -> str:
    """A call log can hold what was typed, and is too long to quote."""
    return message.partition("Call log:")[0].strip()


def _note(run: Run) -> str | None:
    last = run.calls[-1] if run.calls else None
    if last and last.failed and last.found == 0:
        wanted = [name.value for name in selectors.names_in(last.selector)]
        for alike in (n for n in last.names if any(selectors.is_variant(w, n) for w in wanted)):
            return f"Nothing matches {last.selector}. The page has {alike}: the name is generated."
        return f"Nothing matches {last.selector}. If the element is gone, that is a defect."
    return measured(run)


@lru_cache(maxsize=4096)
def _check_at(path: str, source: bytes, line: int, column: int) -> str | None:
    """The same for a one-shot read and for the web-first assertion that it becomes."""
    root = tree(path, source)
    node = statement_at(root, line, column)
    block = node.parent or root
    return next((s.key for s in Reader().statements(block) if s.node == node and s.assertion), None)
