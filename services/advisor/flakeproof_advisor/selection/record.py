"""What each test's past says of its next run.

The weights were chosen on the first half of the ABB history (benchmarks/selection.py).
"""

from collections import Counter, defaultdict
from collections.abc import Collection
from itertools import groupby
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from flakeproof_advisor.history import Execution, History, Numbers
from flakeproof_advisor.selection.nearness import tidy

FLAKE_WEIGHT = 0.2
# Two moving averages of a test's own runs: what each keeps of the past, and the first one's share.
_QUICK, _SLOW, _QUICK_SHARE = 0.5, 0.95, 0.5
_NEWNESS = 0.5
"""The slow average starts as if this many runs had failed."""
_STALENESS, _STALE_RUNS = 0.1, 30
_LONE_FAILURES_OF_A_FLAKE = 4
_FOCUSED_CHANGE_FILES = 10
_DURATION_MEMORY = 0.7


class _Round(NamedTuple):
    """All jobs and attempts of one commit, which count as one run."""

    tests: Numbers
    failed: dict[int, str]
    """The shape of each failure."""
    flaked: set[int]
    changed_files: set[str]


class TrackRecord:
    def __init__(self, history: History, changed: Collection[str]) -> None:
        size = len(history.ids)
        rounds = [_round(list(same)) for _, same in groupby(history.by_commit, lambda e: e.code)]
        self.runs_in_all = len(rounds)
        self.runs, self.real, self.flakes, self.last_real, self._last = np.zeros((5, size), int)
        self._first = np.full(size, -1)
        self._quick, self._slow, self._weight = np.zeros((3, size))
        self._sizes = np.array([len(each.tests) for each in rounds])
        self.seconds = _usual_seconds(history)
        changes: dict[str, NDArray[np.int_]] = defaultdict(lambda: np.zeros(size, int))
        breaks: dict[str, dict[int, list[float]]] = defaultdict(lambda: defaultdict(list))
        failing = np.zeros(size, bool)
        for at, (each, real) in enumerate(zip(rounds, _real_failures(rounds, size), strict=True)):
            tests, flakes = each.tests, list(each.failed.keys() - real)
            for path in each.changed_files.intersection(changed):
                changes[path][tests] += ~failing[tests]
                share = min(1, _FOCUSED_CHANGE_FILES / len(each.changed_files))
                for test in real:
                    if not failing[test]:
                        breaks[path][test].append(share)
            failing[tests], failing[real] = False, True
            self._count(at, tests, real, flakes)
        self.coupling = np.zeros(size)
        self.coupled_to: dict[int, str] = {}
        for path, broken in sorted(breaks.items()):
            for test, shares in broken.items():
                times = changes[path][test]
                # Less what it does anyway, or it would go with every file that often changes.
                anyway = (self.real[test] - len(shares)) / max(1, self.runs[test] - times)
                if (chance := sum(shares) / (times + 1) - anyway) > self.coupling[test]:
                    self.coupling[test] = chance
                    self.coupled_to[test] = f"{len(shares)} of {times} changes to {path} broke it"

    def _count(self, at: int, tests: Numbers, real: list[int], flakes: list[int]) -> None:
        self._quick[tests] *= _QUICK
        self._slow[tests] *= _SLOW
        self._weight[tests] = self._weight[tests] * _SLOW + 1
        self.runs[tests] += 1
        self._last[tests] = at
        self._first[tests[self._first[tests] < 0]] = at
        for failed, weight, count in ((real, 1, self.real), (flakes, FLAKE_WEIGHT, self.flakes)):
            self._quick[failed] += weight * (1 - _QUICK)
            self._slow[failed] += weight
            count[failed] += 1
        self.last_real[real] = self.runs[real]

    def risk(self) -> NDArray[np.float64]:
        slow = (self._slow + _NEWNESS) / (self._weight + _NEWNESS)
        risk = _QUICK_SHARE * self._quick + (1 - _QUICK_SHARE) * slow
        unseen = 1 - np.exp((self._last + 1 - self.runs_in_all) / _STALE_RUNS)
        return np.asarray(risk + (1 - risk) * _STALENESS * unseen)

    def gone(self) -> NDArray[np.bool_]:
        """Tests that ran nearly every time, and have missed several runs that were not partial."""
        missed = np.zeros(len(self.runs), int)
        for last in np.unique(self._last):
            later = self._sizes[last + 1 :]
            missed[self._last == last] = (later >= 0.8 * self._sizes[last]).sum()
        was_regular = (self.runs >= 5) & (self.runs >= 0.9 * (self._last - self._first + 1))
        return np.asarray(was_regular & (missed >= 3))


def _round(executions: list[Execution]) -> _Round:
    failed: dict[int, str] = {}
    real = set()
    for execution in executions:
        lane = execution.place[2:4]
        again = [each for each in executions if each.place[2:4] == lane and each is not execution]
        for test, failure in execution.failures.items():
            failed[test] = failure.shape
            passed = any(each.ran(test) and test not in each.failures for each in again)
            if not (failure.passed_on_retry or passed or failure.endpoint):
                real.add(test)
    rosters = list({id(each.tests): each.tests for each in executions}.values())
    tests = rosters[0] if len(rosters) == 1 else np.unique(np.concatenate(rosters))
    changed = {tidy(path) for each in executions for path in each.changed_files}
    return _Round(tests, failed, failed.keys() - real, changed)


def _real_failures(rounds: list[_Round], size: int) -> list[list[int]]:
    """For each round. A lone failure is a flake too if its test often fails just so, in passing."""
    turn, turns = np.zeros(size, int), []
    for each in rounds:
        turn[each.tests] += 1
        turns.append({test: int(turn[test]) for test in each.failed})
    failed_at = {pair for at in turns for pair in at.items()}
    lone = [
        {test for test, n in at.items() if not {(test, n - 1), (test, n + 1)} & failed_at}
        for at in turns
    ]
    habits: Counter[tuple[int, str]] = Counter()
    for each, tests in zip(rounds, lone, strict=True):
        habits.update((test, each.failed[test]) for test in tests)
    # Unless it keeps doing so when one file changes, which a flake has no reason to.
    suspects = _repeat_offenders(rounds, lone, habits)
    return [
        [
            test
            for test, shape in each.failed.items()
            if test not in each.flaked
            and (test not in tests or test in suspects or not _is_habit(habits[test, shape]))
        ]
        for each, tests in zip(rounds, lone, strict=True)
    ]


def _is_habit(times: int) -> bool:
    return times >= _LONE_FAILURES_OF_A_FLAKE


def _repeat_offenders(
    rounds: list[_Round], lone: list[set[int]], habits: Counter[tuple[int, str]]
) -> set[int]:
    """Tests for which one file was changed in most failures, and most of its changes failed."""
    changes = Counter(path for each in rounds for path in each.changed_files)
    failures = Counter(test for tests in lone for test in tests)
    together = Counter(
        (test, path)
        for each, tests in zip(rounds, lone, strict=True)
        if len(each.changed_files) <= 5 * _FOCUSED_CHANGE_FILES
        for test in tests
        if _is_habit(habits[test, each.failed[test]])
        for path in each.changed_files
    )
    return {
        test
        for (test, path), count in together.items()
        if 2 * count > max(failures[test], changes[path])
    }


def _usual_seconds(history: History) -> NDArray[np.float64]:
    """A test that has never been timed is taken to be like the others."""
    total, weight = np.zeros((2, len(history.ids)))
    for execution in history.by_time:
        if execution.seconds.any():
            # A failure may have ended early, or at a time-out.
            counts = np.where(execution.passed(), 1, 0.01)
            tests, kept = execution.tests, 1 - counts * (1 - _DURATION_MEMORY)
            total[tests] = total[tests] * kept + counts * execution.seconds
            weight[tests] = weight[tests] * kept + counts
    timed = weight > 0
    total[timed] /= weight[timed]
    return np.where(timed, total, np.median(total[timed]) if timed.any() else 0)
