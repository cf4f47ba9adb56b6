"""Finds what makes a test fail, trying the cheap and the likely first."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from flakeproof_healer.budget import Budget
from flakeproof_healer.orders import Orders
from flakeproof_healer.runner import Edits, Finding, Outcome, Provocation, Runner
from flakeproof_healer.sandbox.workspace import quoting
from flakeproof_healer.search import minimise, repeats
from flakeproof_healer.sweeps import Sweeps
from flakeproof_shared.vocabulary import RepairOutcome

_ROUNDS = 12
_FRESH_RUNS = 10
_QUICK_SUITE_SECONDS = 3
"""So much of the suite costs about as much as the new processes that conditions need."""


class NoFinding(Exception):
    """The text says what was tried."""

    def __init__(self, outcome: RepairOutcome, reason: str) -> None:
        super().__init__(reason)
        self.outcome = outcome


def settle(runner: Runner, run: Provocation, wanted: Outcome) -> Provocation | None:
    """The simplest new process in which these tests, unpatched, give the last this outcome."""
    pinned = replace(run, load_all=not run.imports, settings={**runner.pinned, **run.settings})
    for variant in (replace(run, load_all=False), replace(pinned, settings=run.settings), pinned):
        outcomes = runner.fresh(variant, {}).outcomes
        if list(outcomes) == list(dict.fromkeys(run.order)) and outcomes[run.test] == wanted:
            return variant
    return None


class Reproduction:
    def __init__(self, runner: Runner, test: str, budget: Budget, begin: Callable[[str], None]):
        self._runner, self._test, self._budget, self._begin = runner, test, budget, begin
        self._alone = Provocation([test], load_all=True)
        self.stuck: set[str] = set()
        """Tests that hang or crash without any patch."""
        self.tried = ""
        """The orders that the last search in vain covered."""

    def find(self, recorded: Provocation | None = None) -> Finding:
        """A failure that a new process repeats. Raises NoFinding."""
        self._begin(f"running {self._test} alone")
        first = self._runner.trial(self._alone, {})
        if first.timed_out:
            raise NoFinding("error", "Alone, the test ran for more than one test's time limit.")
        outcome = first.outcomes.get(self._test)
        if outcome not in ("passed", "failed"):
            raise NoFinding("not_reproduced", "The test is skipped, or expected to fail, here.")
        self._unsteady = False
        for found in self._candidates(outcome, first.drew, recorded):
            if found and first.drew and not found.condition and self._is_luck(found):
                continue
            if found and (confirmed := self._confirmed(found)):
                return confirmed
            self._unsteady |= bool(found)
        if self._unsteady:
            raise NoFinding(
                "not_reproduced",
                "The test failed in some runs, but nothing that was tried decides its outcome.",
            )
        names = ", ".join(condition.name for condition in self._runner.conditions)
        tried = f"The test {outcome} {self._everything_tried(outcome, names)}."
        if outcome == "failed":
            raise NoFinding("always_fails", quoting(tried, first.messages.get(self._test, "")))
        raise NoFinding("not_reproduced", tried)

    def as_luck(self, found: Finding, is_explained: bool) -> Finding | None:
        """What to blame in place of an order that does not hold up in further trials."""
        if found.condition or found.failures < found.runs or self._runner.is_slow:
            return None
        is_brittle = found.cause == "brittle"
        run, outcome = (found.passing, "passed") if is_brittle else (found.failing, "failed")
        trials = repeats(_FRESH_RUNS, 0.2 if is_explained else self._budget.left / 10)
        if all(self._outcome(run, {}) == outcome for _ in trials):
            return None
        confirmed = (self._confirmed(other) for other in self._by_chance() if other)
        # Failing that, it takes both the order and luck.
        return next(filter(None, confirmed), None) or self._confirmed_by_rate(found)

    def remaining(self, edits: Edits, like: Finding, everywhere: bool = True) -> Finding | None:
        """An order that still makes the test fail: in its file, or in a few runs of the suite."""
        alone = replace(self._alone, settings=like.passing.settings)
        if self._outcome(alone, edits) != "passed":
            return Finding("unknown", alone, like.passing)
        if found := self._twice(alone, edits):
            return found
        orders = Orders(self._runner, alone, "failed", edits, self.stuck)
        order = orders.nearby()
        if everywhere:
            order = order or orders.whole() or orders.likely() or orders.pairs(seconds=2)
        self.tried = orders.tried
        if orders.unsteady and not order:
            return Finding("unknown", alone, like.passing)
        return Finding("polluted", replace(alone, order=order), alone) if order else None

    def _candidates(
        self, outcome: Outcome, drew: bool, recorded: Provocation | None
    ) -> Iterator[Finding | None]:
        runner, alone = self._runner, self._alone
        wanted: Outcome = "failed" if outcome == "passed" else "passed"
        if drew:
            # First, or any test that draws a number would look like a polluter.
            self._begin("trying random seeds")
            if unlucky := Sweeps(runner, alone, wanted, {}).seeds(most=30, seconds=30):
                yield self._as_race(unlucky)
                yield unlucky
        seen = [outcome, *(self._outcome(alone, {}) for _ in repeats(4, seconds=0.5))]
        if seen[:2] == ["passed", "failed"] and self._never_passes_again():
            raise NoFinding(
                "error",
                "The test passed once and has failed ever since, in new processes too. It leaves "
                "state outside the sandbox, such as in a database, which cannot be put back.",
            )
        if wanted in seen:
            yield from self._by_chance()
            return
        orders = Orders(runner, alone, wanted, {}, self.stuck)

        def ordered(order: list[str] | None) -> Finding | None:
            if not order:
                return None
            if wanted == "failed":
                return Finding("polluted", replace(alone, order=order), alone)
            return Finding("brittle", alone, replace(alone, order=order))

        if outcome == "passed" and recorded:
            self._begin("trying the order and the seeds that CI recorded")
            yield ordered(orders.after(recorded.order[:-1]))
            yield Sweeps(runner, alone, wanted, {}).given(recorded.settings)
        if outcome == "passed":
            yield self._twice(alone, {})
        self._begin(f"looking for an order in which the test has {wanted}")
        yield ordered(orders.scouted(_QUICK_SUITE_SECONDS))
        # Most conditions need a new process, which starts sooner with one file to load.
        apart = replace(alone, load_all=False)
        if (by_itself := self._outcome(apart, {})) == wanted:
            yield self._by_import(wanted)
        sweeps = Sweeps(runner, apart if by_itself == outcome else alone, wanted, {})
        gentle = ", ".join(each.name for each in runner.conditions if not each.is_rough)
        self._begin(f"trying changes to: {gentle}")
        yield sweeps.gentle(range(3))
        self._begin("trying the other tests first, together and one by one")
        yield ordered(orders.scouted(self._budget.left / 2))
        yield ordered(orders.likely())
        yield ordered(orders.unscouted())
        yield ordered(orders.pairs(self._budget.left / 3))
        self._begin("trying more seeds, and rougher conditions such as delays")
        yield sweeps.gentle(range(3, _ROUNDS))
        yield sweeps.rough()
        yield sweeps.seeds(most=1000 if drew else 20, seconds=self._budget.left / 10)
        yield ordered(orders.whole())
        self.tried = orders.tried
        if orders.unsteady or sweeps.unsteady:
            yield from self._by_chance()

    def _everything_tried(self, outcome: Outcome, conditions: str) -> str:
        return f"alone, twice in a row, {self.tried}, and with changes to: {conditions}"

    def _never_passes_again(self) -> bool:
        runs = (self._outcome(self._alone, {}, fresh=number < 3) for number in repeats(100, 10))
        return all(outcome == "failed" for outcome in runs)

    def _by_chance(self) -> Iterator[Finding | None]:
        """The outcome varies though nothing was changed. Some condition may still force it."""
        self._unsteady = True
        self._begin("looking for a condition that makes the test fail every time")
        sweeps = Sweeps(self._runner, self._alone, "failed", {})
        yield sweeps.seeds(most=100, seconds=10)
        yield sweeps.rough()
        yield self._confirmed_by_rate(Finding("unknown", self._alone, self._alone))

    def _as_race(self, unlucky: Finding) -> Finding | None:
        """A random pause may only decide a race, which a delay loses with a lucky seed too."""
        lucky = unlucky.passing
        for condition in (each for each in self._runner.conditions if each.cause == "timing"):
            delay = {condition: condition.values[:2][-1]}
            if self._outcome(replace(lucky, settings={**lucky.settings, **delay}), {}) == "failed":
                return Sweeps(self._runner, self._alone, "failed", {}).given(delay)
        return None

    def _twice(self, alone: Provocation, edits: Edits) -> Finding | None:
        twice = replace(alone, order=[self._test] * 2)
        if all(self._outcome(twice, edits) == "failed" for _ in repeats(4, seconds=0.5)):
            return Finding("non_idempotent", twice, alone)
        return None

    def _by_import(self, wanted: Outcome) -> Finding | None:
        """The test has the wanted outcome by itself, and the other once the suite is loaded."""
        apart = Provocation([self._test])
        if any(self._outcome(apart, {}, fresh=True) != wanted for _ in range(3)):
            return None
        files = dict.fromkeys(map(self._runner.file_of, self._runner.tests({})))
        files.pop(self._runner.file_of(self._test))
        needed = minimise(
            list(files), lambda some: self._outcome(replace(apart, imports=some), {}) != wanted
        )
        loaded = replace(apart, imports=needed)
        if not needed or self._outcome(loaded, {}) == wanted:
            return None
        if wanted == "passed":
            return Finding("polluted", loaded, apart)
        return Finding("brittle", apart, loaded)

    def _is_luck(self, found: Finding) -> bool:
        """Another test may only have moved the generator on to an unlucky number."""
        claims = [(found.failing, "failed"), (found.passing, "passed")]
        return found.cause != "unknown" and any(
            self._outcome(replace(run, settings={self._runner.seed: number}), {}) != outcome
            for number in range(3)
            for run, outcome in claims
        )

    def _confirmed(self, found: Finding) -> Finding | None:
        if found.cause == "unknown":
            return found
        failing = settle(self._runner, found.failing, "failed")
        return replace(found, failing=failing) if failing else self._confirmed_by_rate(found)

    def _confirmed_by_rate(self, found: Finding) -> Finding | None:
        """For a failure that also takes luck, such as where objects lie in memory."""
        if found.condition:
            return None
        fresh = not self._runner.is_slow
        seen = [self._outcome(found.failing, {}, fresh) for _ in range(_FRESH_RUNS)]
        if not 0 < seen.count("failed") < len(seen):
            return None
        return replace(found, failures=seen.count("failed"), runs=len(seen))

    def _outcome(self, run: Provocation, edits: Edits, fresh: bool = False) -> Outcome | None:
        trial = self._runner.fresh(run, edits) if fresh else self._runner.trial(run, edits)
        return trial.outcomes.get(self._test)
