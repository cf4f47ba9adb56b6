"""Each test's durations as logarithms, with the speed of each run's machine taken out."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from flakeproof_advisor.history import Execution, History, Numbers

Floats = NDArray[np.float32]

_MILLISECOND = 0.001
_LEAST_NOISE = 0.02
# The median gap between two draws of Student's t with 3 degrees of freedom.
_MEDIAN_STEP = 1.2
_OTHERS_WEIGHT = 6
"""In runs. A test with few of its own is taken to be about as noisy as the others."""


@dataclass(frozen=True)
class Series:
    """A row for each test, and a column for each of its own passes. NaN fills the rest."""

    executions: list[Execution]
    tests: Numbers
    counts: Numbers
    at: NDArray[np.int32]
    """The execution of each cell."""
    raw: Floats
    values: Floats
    noise: Floats
    tick: float
    """The step of the reports' clock. It is added to each duration, as some are 0."""


def lanes(history: History) -> Iterator[list[Execution]]:
    """Durations compare within a variant, and within a job unless the jobs are shards."""
    by_variant: dict[str, list[Execution]] = {}
    for execution in history.main_line():
        if execution.seconds.any():
            by_variant.setdefault(execution.place.variant, []).append(execution)
    for executions in by_variant.values():
        by_job: dict[str, list[Execution]] = {}
        are_shards = _are_shards(executions)
        for execution in executions:
            by_job.setdefault("" if are_shards else execution.place.job, []).append(execution)
        yield from by_job.values()


def _are_shards(executions: list[Execution]) -> bool:
    ((busiest, _),) = Counter(each.place[:2] for each in executions).most_common(1)
    tests = np.concatenate([each.tests for each in executions if each.place[:2] == busiest])
    return len(np.unique(tests)) > 0.9 * len(tests)


def series_of(executions: list[Execution], least_runs: int) -> Series | None:
    # A failure may have ended early, or at a time-out.
    passes = [(e.tests[ok], e.seconds[ok]) for e in executions for ok in [e.passed()]]
    runs = np.bincount(np.concatenate([tests for tests, _ in passes]))
    kept = np.flatnonzero(runs >= least_runs)
    if not len(kept):
        return None
    row_of = np.full(len(runs), -1)
    row_of[kept] = np.arange(len(kept))
    seconds = np.full((len(kept), runs.max()), np.nan, np.float32)
    at, counts = np.zeros(seconds.shape, np.int32), np.zeros(len(kept), np.intp)
    cells = []
    for number, (tests, took) in enumerate(passes):
        rows = row_of[tests]
        rows, took = rows[rows >= 0], took[rows >= 0]
        cells.append(rows * seconds.shape[1] + counts[rows])
        seconds.ravel()[cells[-1]], at.ravel()[cells[-1]] = took, number
        counts[rows] += 1
    tick = _tick(seconds)
    raw = np.log(seconds + np.float32(tick))
    level = middle(raw)
    # Under a few ticks, a duration says little about its machine.
    telling = level >= min(np.log(10 * tick), float(np.median(level)))
    telling &= level > np.log(1.5 * tick)
    excess = np.where(telling[:, None], raw - level[:, None], np.nan).ravel()
    machine = np.array([_pace(excess[own]) for own in cells], np.float32)[at]
    values = raw - _sensitivity(raw, machine)[:, None] * machine
    steps = middle(np.abs(np.diff(values))) / _MEDIAN_STEP
    noise = (counts * steps + _OTHERS_WEIGHT * np.median(steps)) / (counts + _OTHERS_WEIGHT)
    rounding = 0.3 * tick / np.exp(level)
    noise = np.maximum(noise, np.maximum(rounding, _LEAST_NOISE)).astype(np.float32)
    return Series(executions, kept, counts, at, raw, values, noise, tick)


def middle(rows: Floats) -> Floats:
    """Each row's median, without its NaNs. Many times quicker than `nanmedian`."""
    ordered, counts = np.sort(rows), np.count_nonzero(rows == rows, axis=1)
    each = np.arange(len(rows))
    median: Floats = (ordered[each, (counts - 1) // 2] + ordered[each, counts // 2]) / 2
    return median


def _tick(seconds: Floats) -> float:
    if not (seconds == 0).any():
        return _MILLISECOND
    least = float(seconds.min(where=seconds > 0, initial=1))
    return max(_MILLISECOND, 10 ** float(np.floor(np.log10(least * 1.001))))


def _pace(excess: Floats) -> float:
    """How much slower than usual a run's tests were. One test alone cannot tell."""
    ordered = np.sort(excess[excess == excess])
    return float(ordered[(len(ordered) - 1) // 2]) if len(ordered) > 1 else 0


def _sensitivity(raw: Floats, machine: Floats) -> Floats:
    """How much of a slow machine each test feels: none if it only sleeps.

    Fitted from one run to the next, so that a lasting shift of the test's own hardly counts.
    """
    own = np.diff(raw)
    pace = np.where(own == own, np.diff(machine), 0)
    rest = np.nan_to_num(own - pace)
    spread = np.maximum(middle(np.abs(own - pace)), _LEAST_NOISE)[:, None]
    extra = np.zeros_like(spread)
    for _ in range(2):
        weighted = pace / (1 + np.square((rest - extra * pace) / (2 * spread)))
        doubt = 8 * spread**2
        extra = (weighted * rest).sum(1, keepdims=True) / (
            (weighted * pace).sum(1, keepdims=True) + doubt
        )
    found: Floats = (1 + extra[:, 0]).clip(0, 2)
    return found
