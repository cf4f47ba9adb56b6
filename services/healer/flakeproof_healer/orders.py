"""Finds the fewest other tests that change a test's outcome when they run before it."""

import time
from collections.abc import Sequence

from flakeproof_healer.runner import Edits, Outcome, Provocation, Runner
from flakeproof_healer.search import minimise, repeats

_LONG = 64
_MOST_SUSPECTS = 10


class Orders:
    """Each search gives a minimal order, ending with the test, that has the wanted outcome."""

    def __init__(
        self, runner: Runner, base: Provocation, wanted: Outcome, edits: Edits, stuck: set[str]
    ) -> None:
        """`stuck` gathers tests that hang or crash without any patch. They are left out."""
        self._runner, self._base, self._wanted, self._edits = runner, base, wanted, edits
        self._stuck, self._test = stuck, base.test
        tests = list(runner.tests(edits))
        self._others = [test for test in tests if test != self._test]
        self._earlier = tests[: tests.index(self._test)]
        file = runner.file_of(self._test)
        self._before, self._near = (
            [test for test in some if runner.file_of(test) == file]
            for some in (self._earlier, self._others)
        )
        self._unscouted = list(dict.fromkeys([*self._near, *self._others]))
        self._is_scouted = False
        self._seen: set[tuple[str, ...]] = {()}
        self._pairs = 0
        self.unsteady = False
        """Whether an order gave the wanted outcome once, and then did not."""

    @property
    def tried(self) -> str:
        return (
            "in the default order, after all other tests forwards and backwards, "
            f"straight after each of {self._pairs} of the {len(self._others)} others"
        )

    def after(self, tests: Sequence[str]) -> list[str] | None:
        return self._first(tests)

    def likely(self) -> list[str] | None:
        return self.nearby() or self._suspected() or self._first(self._earlier)

    def nearby(self) -> list[str] | None:
        """Within the test's own file."""
        return self._first(self._before, self._near, self._near[::-1])

    def scouted(self, seconds: float) -> list[str] | None:
        """In one pass, which the next call continues. `likely`, if the runner cannot scout."""
        if found := self._first(self._before):
            return found
        deadline = time.monotonic() + seconds
        while order := [test for test in self._unscouted if test not in self._stuck]:
            if (left := deadline - time.monotonic()) <= 0:
                break
            if not (trial := self._runner.scout(self._run(order), self._wanted, left)):
                return self.likely()
            ran = [test for test in order if test in trial.outcomes]
            self._unscouted = order[len(ran) :] if ran else []
            if trial.stuck in ran:
                if found := self._first(ran[:-1]):
                    return found
                self._note_if_stuck_alone(ran[-1])
            elif trial.outcomes.get(self._test) == self._wanted:
                self._unscouted = []
                tails = (ran[-(8**power) :] for power in range(len(ran).bit_length()))
                return self._first(*tails)
            else:
                self._is_scouted = not self._unscouted
        return None

    def unscouted(self) -> list[str] | None:
        """`whole`, less what a pass to the end has as good as tried."""
        return self._first(self._others[::-1]) if self._is_scouted else self.whole()

    def whole(self) -> list[str] | None:
        """Forwards and backwards, so that each two tests meet in both orders."""
        return self._first(self._others, self._others[::-1])

    def _suspected(self) -> list[str] | None:
        suspects = self._suspects()
        return self._first(suspects[::-1], *([test] for test in suspects[:_MOST_SUSPECTS]))

    def _suspects(self) -> list[str]:
        others = set(self._others)
        return [test for test in self._runner.suspects(self._test) if test in others]

    def pairs(self, seconds: float) -> list[str] | None:
        """In a long order, a later test may clean up after the one that matters."""
        deadline = time.monotonic() + seconds
        nearest = sorted(enumerate(self._others), key=lambda o: abs(o[0] - len(self._earlier)))
        for other in dict.fromkeys([*self._suspects(), *(test for _, test in nearest)]):
            if time.monotonic() > deadline:
                break
            self._pairs += 1
            if found := self._first([other]):
                return found
        return None

    def _first(self, *orders: Sequence[str]) -> list[str] | None:
        for before in map(tuple, orders):
            if before in self._seen:
                continue
            self._seen.add(before)
            if self._works(before):
                needed = self._fewest([test for test in before if test not in self._stuck])
                if needed and all(self._works(needed) for _ in repeats(4)):
                    return [*needed, self._test]
                self.unsteady = True
        return None

    def _fewest(self, tests: Sequence[str]) -> Sequence[str]:
        """Halving first costs two runs of a long order, where its tails would cost ten."""
        while len(tests) > _LONG:
            halves = tests[len(tests) // 2 :], tests[: len(tests) // 2]
            if not (half := next(filter(self._works, halves), None)):
                break
            tests = half
        return minimise(tests, self._works)

    def _works(self, before: Sequence[str]) -> bool:
        left_out = set(self._stuck)
        while order := [test for test in before if test not in left_out]:
            trial = self._runner.trial(self._run(order), self._edits)
            if trial.stuck is None or trial.stuck not in order:
                return trial.outcomes.get(self._test) == self._wanted
            left_out.add(trial.stuck)
            if len(order) == 1 and not self._edits:
                self._stuck.add(trial.stuck)
            else:
                self._note_if_stuck_alone(trial.stuck)
        return False

    def _run(self, before: Sequence[str]) -> Provocation:
        return Provocation([*before, self._test], True, self._base.settings)

    def _note_if_stuck_alone(self, test: str) -> None:
        """One that only gets stuck after some other test may still be the one that matters."""
        if self._runner.trial(Provocation([test], load_all=True), {}).stuck:
            self._stuck.add(test)
