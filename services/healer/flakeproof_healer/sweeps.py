"""Finds the condition, such as a seed or a time zone, that decides a test's outcome."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from flakeproof_healer.runner import (
    Condition,
    Edits,
    Finding,
    Outcome,
    Provocation,
    Runner,
    Settings,
)
from flakeproof_healer.search import minimise, repeats


def mixture(conditions: Sequence[Condition], number: int) -> Settings:
    """A value for every condition, so that one process tries them all."""
    return {c: c.values[number % len(c.values)] for c in conditions}


class Sweeps:
    def __init__(self, runner: Runner, base: Provocation, wanted: Outcome, edits: Edits) -> None:
        self._runner, self._base, self._wanted, self._edits = runner, base, wanted, edits
        self.unsteady = False

    def seeds(self, most: int, seconds: float) -> Finding | None:
        return self._measure(self._runner.seed, most, seconds)

    def given(self, settings: Settings) -> Finding | None:
        return self._first([settings] if settings else [])

    def gentle(self, rounds: Iterable[int]) -> Finding | None:
        conditions = [c for c in self._runner.conditions if not c.is_rough]
        return self._first(mixture(conditions, number) for number in rounds)

    def rough(self) -> Finding | None:
        conditions = [c for c in self._runner.conditions if c.is_rough]
        return self._first({c: value} for c in conditions for value in c.values)

    def _first(self, mixtures: Iterable[Settings]) -> Finding | None:
        for settings in mixtures:
            if self._outcome(settings) == self._wanted and (found := self._isolate(settings)):
                return found
        return None

    def _isolate(self, settings: Settings) -> Finding | None:
        def works(some: Sequence[Condition]) -> bool:
            return self._outcome({c: settings[c] for c in some}) == self._wanted

        *others, condition = minimise(list(settings), works)
        self._base = base = self._with({c: settings[c] for c in others})
        found = self._measure(condition, 10, 6, first=settings[condition])
        self._base = replace(
            base, settings={c: v for c, v in base.settings.items() if c not in others}
        )
        self.unsteady |= not found
        return found

    def _measure(
        self, condition: Condition, most: int, seconds: float, first: int | None = None
    ) -> Finding | None:
        """Try its values until both outcomes, and roughly their shares, are known."""
        seen: dict[int, Outcome | None] = {}
        values = list(dict.fromkeys([*([] if first is None else [first]), *condition.values]))
        enough = 5 if self._runner.is_slow else 30
        for number in repeats(min(most, len(values)), seconds):
            seen[values[number]] = self._outcome({condition: values[number]})
            if len(set(seen.values())) > 1 and (len(seen) >= enough or not condition.is_chance):
                break
        bad = [{condition: value} for value in seen if seen[value] == "failed"]
        good = [{condition: value} for value in seen if seen[value] == "passed"]
        failures = len(bad)
        if first is not None:  # Then the condition's absence gave the other outcome.
            (good if self._wanted == "failed" else bad).append({})
        if not (bad and good):
            self.unsteady |= self._runner.is_slow and self._wanted in seen.values()
            return None
        # A race may strike without any delay too. A rough condition is blamed only on more trials.
        claims = [
            (bad[0], "failed"),
            *([] if condition.cause == "timing" else [(good[0], "passed")]),
        ]
        effort = (6, 30) if condition.is_rough else (4, 0.5)
        if self._runner.is_slow:
            effort = (1, 0)
        if any(self._outcome(s) != outcome for s, outcome in claims for _ in repeats(*effort)):
            self.unsteady = True
            return None
        runs = (max(1, failures), len(seen)) if condition.is_chance else (1, 1)
        return Finding(condition.cause, self._with(bad[0]), self._with(good[0]), condition, *runs)

    def _with(self, settings: Settings) -> Provocation:
        return replace(self._base, settings={**self._base.settings, **settings})

    def _outcome(self, settings: Settings) -> Outcome | None:
        return self._runner.trial(self._with(settings), self._edits).outcomes.get(self._base.test)
