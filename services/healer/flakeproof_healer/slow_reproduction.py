"""A shorter search, for a runner whose every trial takes seconds."""

from collections.abc import Iterator
from dataclasses import replace

from flakeproof_healer.orders import Orders
from flakeproof_healer.reproduction import Reproduction
from flakeproof_healer.runner import Edits, Finding, Outcome, Provocation
from flakeproof_healer.search import repeats
from flakeproof_healer.sweeps import Sweeps

_SEEDS = 24
_REPEATS = 12
_SCREENSHOT_REPEATS = 3
_SEEDS_AFTER_A_PATCH = 3


class SlowReproduction(Reproduction):
    def _candidates(
        self, outcome: Outcome, drew: bool, recorded: Provocation | None
    ) -> Iterator[Finding | None]:
        """Such tests meet delays far more often than each other's leftovers."""
        runner, alone, seconds = self._runner, self._alone, self._budget.left / 4
        wanted: Outcome = "failed" if outcome == "passed" else "passed"
        sweeps = Sweeps(runner, alone, wanted, {})
        if outcome == "passed":
            self._begin("trying delays and a slow CPU")
            yield sweeps.rough()
        most = _SCREENSHOT_REPEATS if runner.baselines() else _SEEDS if drew else _REPEATS
        self._begin("trying random seeds" if drew else "running the test again")
        if drew and (found := sweeps.seeds(most, seconds)):
            if outcome == "failed":  # A delay is the harder test of a patch.
                yield Sweeps(runner, found.passing, "failed", {}).rough()
            yield found
        again = (self._outcome(alone, {}) for _ in repeats(0 if drew else most, seconds))
        if sweeps.unsteady or wanted in again:
            self._unsteady = True
            if outcome == "failed":
                yield Sweeps(runner, alone, "failed", {}).rough()
            yield self._confirmed_by_rate(Finding("unknown", alone, alone))
            return
        if outcome == "failed" and not runner.baselines():
            self._begin("trying whether the test passes at another pace")
            yield sweeps.rough()
        self._begin("trying the earlier tests first")
        if outcome == "passed":
            yield self._twice(alone, {})
        tests = list(runner.affected({runner.file_of(self._test): None}))
        order = Orders(runner, alone, wanted, {}, self.stuck).after(
            tests[: tests.index(self._test)]
        )
        self.tried = "alone every time, after the earlier tests of its file"
        if order and outcome == "passed":
            yield Finding("polluted", replace(alone, order=order), alone)
        elif order:
            yield Finding("brittle", alone, replace(alone, order=order))

    def _everything_tried(self, outcome: Outcome, conditions: str) -> str:
        return (
            f"{self.tried}, and with {conditions}"
            if outcome == "passed" and conditions
            else self.tried
        )

    def remaining(self, edits: Edits, like: Finding, everywhere: bool = True) -> Finding | None:
        """Only whether chance still makes the test fail."""
        if not everywhere:
            return None
        alone = replace(self._alone, settings=like.passing.settings)
        seed, good, bad = self._runner.seed, list[Provocation](), list[Provocation]()
        for number in range(_SEEDS_AFTER_A_PATCH):
            run = replace(alone, settings={seed: _SEEDS + number})
            trial = self._runner.trial(run, edits)
            (good if trial.outcomes.get(self._test) == "passed" else bad).append(run)
            if bad or not trial.drew:
                break
        self.tried = (
            f"with {len(good)} more seed{'s' * (len(good) > 1)}; "
            "as its runs are slow, no further orders were tried"
        )
        return Finding(seed.cause, bad[0], [*good, alone][0], seed) if bad else None
