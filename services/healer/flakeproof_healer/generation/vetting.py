"""Drops each drafted test that fails, flakes, adds no coverage, or misses a seeded fault."""

import ast
import re
from collections.abc import Callable, Iterator, Sequence

from flakeproof_healer.generation.target import Draft
from flakeproof_healer.python.conditions.clock import CLOCK
from flakeproof_healer.python.conditions.load import LOAD
from flakeproof_healer.python.probing import Probing, argument
from flakeproof_healer.python.results import Result
from flakeproof_healer.python.runner import PytestRunner
from flakeproof_healer.runner import Edits, Provocation, Settings
from flakeproof_healer.sweeps import mixture

_SEEDS = 20
_MOST_LINES = 100
_FAILED_CHECK = re.compile(r"assert |AssertionError|Failed: DID NOT RAISE")


class Vetting:
    def __init__(
        self, probing: Probing, drafts: Sequence[Draft], progress: Callable[[str], None]
    ) -> None:
        self._probing, self._drafts, self._progress = probing, drafts, progress
        self.lines: dict[str, list[int]] = {}
        """The untested lines that each test is the first to run."""
        self.mutants: dict[str, str] = {}

    def run(self, kept_earlier: Edits) -> None:
        self._earlier = kept_earlier
        self._settle(self._passes)
        # Stability first: a flaky test must not take the credit for a line from a sound one.
        self._progress("Provoking the tests that pass")
        self._settle(self._survive)
        self._progress("Measuring their coverage, and seeding faults")
        self._settle(self._earn_their_place)
        self._progress("Running them with the project's own tests")
        self._settle(self._get_along)

    def _settle(self, check: Callable[[], None]) -> None:
        """A check sees the files as they are when it begins, and drops tests as it goes."""
        live = [draft for draft in self._drafts if draft.tests]
        self._edits = {**self._earlier, **{draft.path: draft.content() for draft in live}}
        self._probing.suite = [argument(draft.path) for draft in live]
        if live:
            check()

    def _tests(self) -> dict[str, tuple[Draft, str]]:
        return {f"{d.path}::{name}": (d, name) for d in self._drafts for name in d.tests}

    def _items(self, test: str) -> list[str]:
        """Its node ids, one for each set of parameters."""
        collected = self._probing.collect(Provocation([], load_all=True), self._edits).tests
        return [item for item in collected if item.partition("[")[0] == test]

    def _drop(self, item: str, why: str) -> None:
        if found := self._tests().get(item.partition("[")[0]):
            found[0].drop(found[1], why)

    def _failures(self, order: Sequence[str], settings: Settings | None = None) -> list[str]:
        """Those that did not pass. The tests after one that hangs are run again without it."""
        answer = self._probing.ask(Provocation(order, True, settings or {}), self._edits)
        ended = [result for result in answer.results if result.test]
        failed = [result.test for result in ended if result.test and result.outcome != "passed"]
        if stuck := answer.last.started:
            return [*failed, stuck, *self._failures([t for t in order if t != stuck], settings)]
        return failed + sorted(set(order) - {result.test for result in ended})

    def _passes(self) -> None:
        self._probing.options = ["--continue-on-collection-errors"]
        self._known = {test: self._items(test) for test in self._tests()}
        for test, items in self._known.items():
            if not items:
                self._drop(test, "pytest could not collect it")
            elif any(self._failures([item]) for item in items):
                self._drop(test, "it does not pass")

    def _order(self) -> list[str]:
        return [item for test in self._tests() for item in self._known[test]]

    def _survive(self) -> None:
        for item in self._failures([item for item in self._order() for _ in range(2)]):
            self._drop(item, "it fails on a second run, or after another test")
        for settings in _provocations():
            order = self._order()
            for item in self._failures(order[::-1], settings) if order else []:
                culprits = (c for c in settings if self._failures([item], {c: settings[c]}))
                culprit = next(culprits, None)
                how = culprit.describe(settings[culprit]) if culprit else "now and then"
                self._drop(item, f"it fails {how}")

    def _with_fault(self, test: str, **fault: object) -> Iterator[Result]:
        for item in self._known[test]:
            result = self._probing.ask(Provocation([item], True), self._edits, fault=fault).last
            if result.reached:
                yield result

    def _earn_their_place(self) -> None:
        covered: set[tuple[str, int]] = set()
        for test, (draft, name) in self._tests().items():
            gap, node = draft.target.gap, draft.target.node
            # A seeded assertion fails as its line is reached, and so shows that it is.
            lines = [
                line
                for line in gap.lines[:_MOST_LINES]
                if (gap.file, line) not in covered
                and any(self._with_fault(test, kind="assertion", file=gap.file, lines=[line]))
            ]
            if not lines:
                self._drop(test, "it adds no coverage")
                continue
            for kind in _mutants(node, draft.tests[name]):
                seen = self._with_fault(test, kind=kind, file=gap.file, name=node.name)
                if any(r.outcome == "failed" and _FAILED_CHECK.search(r.message) for r in seen):
                    self.lines[test], self.mutants[test] = lines, f"{node.name}() {kind}"
                    covered.update((gap.file, line) for line in lines)
                    break
            else:
                self._drop(test, "none of its checks fails on a mutant")

    def _get_along(self) -> None:
        self._probing.suite = []
        new = self._order()
        everything = self._probing.collect(Provocation([], load_all=True), self._edits).tests
        old = [test for test in everything if test not in new]
        failed = set(self._failures([*new, *old, *new]))
        for item in failed.intersection(new):
            self._drop(item, "it does not pass together with the project's tests")
        if not failed.intersection(old):
            return
        with_drafts, self._edits = self._edits, dict(self._earlier)
        failed -= {*new, *self._failures(old)}
        self._edits = with_drafts
        victims = [test for test in old if test in failed]
        if victims:
            culprits = [item for item in new if self._failures([item, *victims])]
            for item in culprits or new:
                self._drop(item, f"it makes {victims[0]} fail")


def _mutants(function: ast.AST, test: str) -> list[str]:
    """Any use of a result notices that it is missing, and `is None` says nothing of an effect."""
    results = (n.value for n in ast.walk(function) if isinstance(n, ast.Return) and n.value)
    if all(ast.unparse(result) == "None" for result in results):
        return ["does nothing"]
    return ["returns a wrong value", *["does nothing"] * ("raises(" in test)]


def _provocations() -> Iterator[Settings]:
    """Each new process tries a value of every condition that a repair's search knows."""
    yield from ({PytestRunner.seed: seed} for seed in range(_SEEDS))
    yield {LOAD: 1}
    conditions = [each for each in PytestRunner.conditions if each is not LOAD]
    yield from (mixture(conditions, number) for number in range(len(CLOCK.values)))
