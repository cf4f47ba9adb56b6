"""Builds a patch step by step, until no trial shows any trouble."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

from flakeproof_healer.orders import Orders
from flakeproof_healer.reproduction import Reproduction
from flakeproof_healer.runner import Edits, Explanation, Finding, Provocation, Runner, Trial

MOST_STEPS = 25
_MOST_DEAD_ENDS = 4


class Repairing:
    def __init__(
        self, runner: Runner, search: Reproduction, first: Finding, begin: Callable[[str], None]
    ) -> None:
        self._runner, self._search, self._first, self._begin = runner, search, first, begin
        self._steps = self._dead_ends = 0
        self._unpatched: dict[tuple[str, ...], Trial] = {}
        self.obstacle = "no recipe suits it"
        """Why the last attempt led nowhere."""

    def patches(self, explanation: Explanation) -> Iterator[tuple[Edits, Sequence[Finding]]]:
        """Each with the failures of the test that it was built against."""
        return self._extend(explanation, [self._first])

    def _extend(
        self, explanation: Explanation, path: Sequence[Finding]
    ) -> Iterator[tuple[Edits, Sequence[Finding]]]:
        if explanation.product_fault:
            self.obstacle = explanation.product_fault
            return
        for edits in explanation.patches(lambda edits: self._cures(path[-1], edits)):
            self._begin("looking for what else makes the test fail, and for tests that now do")
            test = self._first.failing.test
            trouble = (
                self._search.remaining(edits, self._first, everywhere=False)
                or self._dependant(edits)
                or self._search.remaining(edits, self._first)
            )
            if not trouble:
                yield edits, [found for found in path if found.failing.test == test]
            elif trouble.failing.test == test:
                self.obstacle = f"with a patch, the test still fails {trouble.failing}"
            else:
                self.obstacle = f"with a patch, {trouble.failing.test} newly fails or is skipped"
            self._steps += 1
            if trouble and trouble.cause != "unknown" and self._steps < MOST_STEPS:
                self._begin(f"mending {trouble.failing.test}, which fails {trouble.failing}")
                further = self._runner.explain(
                    trouble, edits, {} if trouble.cause == "brittle" else None
                )
                yield from self._extend(further, [*path, trouble])
            self._dead_ends += 1
            if self._dead_ends >= _MOST_DEAD_ENDS:
                return

    def _cures(self, finding: Finding, edits: Edits) -> bool:
        run = finding.failing
        outcomes = self._runner.trial(run, edits).outcomes
        if outcomes.get(run.test) != "passed":
            return False
        # A patch that breaks the polluter also stops the pollution. Later tests can be mended.
        first = run.order[0]
        return outcomes.get(first) == "passed" or first not in self._worse(run, outcomes)

    def _worse(self, run: Provocation, outcomes: Mapping[str, str]) -> list[str]:
        key = tuple(run.order)
        if key not in self._unpatched:
            self._unpatched[key] = self._runner.trial(run, {})
        before = self._unpatched[key].outcomes
        return [test for test, was in before.items() if outcomes.get(test) not in ("passed", was)]

    def _dependant(self, edits: Edits) -> Finding | None:
        """A test that lived on what the patch now cleans up, or was shielded by it."""
        runner = self._runner
        if runner.is_slow:  # The proof runs them.
            return None
        tests = [test for test in runner.tests({}) if test not in self._search.stuck]
        if set(edits) <= set(map(runner.file_of, tests)):
            tests = [test for test in tests if runner.file_of(test) in edits]
        run = Provocation(tests, load_all=True)
        outcomes = runner.trial(run, edits).outcomes
        if "failed" not in outcomes.values() or not (worse := self._worse(run, outcomes)):
            return None
        alone = Provocation(worse[:1], load_all=True)
        if runner.trial(alone, edits).outcomes.get(alone.test) == "passed":
            order = Orders(runner, alone, "failed", edits, self._search.stuck).likely()
            return Finding(
                "polluted" if order else "unknown",
                replace(alone, order=order or alone.order),
                alone,
            )
        order = None
        if runner.trial(alone, {}).outcomes.get(alone.test) == "failed":
            order = Orders(runner, alone, "passed", {}, self._search.stuck).likely()
        passing = replace(alone, order=order or alone.order)
        return Finding("brittle" if order else "unknown", replace(alone, load_all=False), passing)
