"""Finds the tests whose duration has shifted for good, and the commit that did it.

The thresholds were chosen on the tuning seeds of benchmarks/slowdowns.py.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flakeproof_advisor.history import History, Numbers
from flakeproof_advisor.slowdowns.series import Floats, Series, lanes, middle, series_of
from flakeproof_shared.messages.advice import Slowdown

LEAST_BEFORE, LEAST_AFTER = 5, 4
LEAST_RUNS = LEAST_BEFORE + LEAST_AFTER
LEAST_RATIO = 1.5
_LEAST_RAW_RATIO = 1.15
_LEAST_TICKS = 1.5
_BEFORE, _AFTER = 40, 20
_HABIT_RUNS = 100
# Logarithms of likelihood ratios.
_TO_REPORT = 7
_TO_WITHDRAW = 3
_TO_CLEAR_A_COMMIT = 3
# Noise is taken to be Student's t, whose tails are heavy.
_FREEDOM = 4
_MEDIAN_DEVIATION = 0.765
_MOST_SUSPECTS = 50
_CANDIDATES_AT_ONCE = 20_000

_Level = Floats | np.floating[Any]


def find_slowdowns(history: History) -> list[Slowdown]:
    """Those that still last, by the time that they cost."""
    found = [
        slowdown
        for executions in lanes(history)
        if (series := series_of(executions, LEAST_RUNS))
        for row, column in _shifts(series)
        if (slowdown := _described(history, series, row, column))
    ]
    return sorted(found, key=lambda each: (each.before - each.after, each.name, each.variant))


def _shifts(series: Series) -> Iterator[tuple[int, int]]:
    """The row and column of each, the best supported of those that lie close together."""
    rows, columns = _candidates(series)
    evidence = np.zeros(len(rows))
    for start in range(0, len(rows), _CANDIDATES_AT_ONCE):
        some = slice(start, start + _CANDIDATES_AT_ONCE)
        evidence[some] = _evidence(series, rows[some], columns[some])
    taken: dict[int, list[int]] = {}
    for at in np.argsort(-evidence, kind="stable")[: (evidence >= _TO_REPORT).sum()]:
        row, column = int(rows[at]), int(columns[at])
        if all(abs(column - other) > _AFTER + 5 for other in taken.setdefault(row, [])):
            taken[row].append(column)
            yield row, column


def _candidates(series: Series) -> tuple[Numbers, Numbers]:
    """Cheaply: where a run, and most of the next few, are well over the average before."""
    values = series.values
    sums = np.zeros((len(values), values.shape[1] + 1), np.float32)
    np.cumsum(values - values[:, :1], axis=1, out=sums[:, 1:])
    columns = np.arange(LEAST_BEFORE, values.shape[1] - LEAST_AFTER + 1)
    firsts = np.maximum(columns - _AFTER, 0)
    usual = (sums[:, columns] - sums[:, firsts]) / (columns - firsts).astype(np.float32)
    bar = usual + values[:, :1] + np.float32(np.log(LEAST_RATIO) / 2)
    over = [values[:, columns + later] > bar for later in range(LEAST_AFTER)]
    is_whole = columns + LEAST_AFTER <= series.counts[:, None]
    rows, at = np.nonzero(over[0] & is_whole & (np.sum(over, axis=0, dtype=np.int8) >= 3))
    return rows, columns[at]


def _window(values: Floats, rows: Numbers, columns: Numbers, start: int, stop: int) -> Floats:
    wanted = columns[:, None] + np.arange(start, stop)
    inside = wanted.clip(0, values.shape[1] - 1)
    return np.where(wanted == inside, values[rows[:, None], inside], np.float32(np.nan))


def _odds(values: Floats, fast: _Level, slow: _Level, noise: _Level) -> Floats:
    """For each value, how much likelier it is from the slow level. No outlier counts for much."""
    spread = _FREEDOM * noise**2
    ratio = (spread + (values - fast) ** 2) / (spread + (values - slow) ** 2)
    return np.asarray((_FREEDOM + 1) / 2 * np.log(ratio))


def _evidence(series: Series, rows: Numbers, columns: Numbers) -> NDArray[np.float64]:
    past = _window(series.values, rows, columns, -_HABIT_RUNS, 0)
    after = _window(series.values, rows, columns, 0, _AFTER)
    fast, slow = middle(past[:, -_BEFORE:])[:, None], middle(after)[:, None]
    known = np.minimum(columns, _HABIT_RUNS)
    # Two rough measures of its noise are better than one.
    noise = (series.noise[rows] + middle(np.abs(past - fast)) / _MEDIAN_DEVIATION) / 2
    noise = np.maximum(noise, 0.9 * series.noise[rows])
    # Measured against a doubling at least, since chance makes small shifts far more often.
    odds = _odds(after, fast, np.maximum(slow, fast + np.log(2)), noise[:, None])
    # A test that is often this slow, as on a cache miss, has to be so for longer.
    habit = ((past > fast + 0.7 * (slow - fast)).sum(1) + 0.25) / (known + 1)
    evidence = np.nansum(np.minimum(odds, -np.log(habit)[:, None]), axis=1)
    # With few runs before, the fast level is itself in doubt.
    evidence *= known / (known + (after == after).sum(1) / 2)
    is_large = (slow - fast >= np.log(LEAST_RATIO)) & (
        np.exp(slow) - np.exp(fast) >= _LEAST_TICKS * series.tick
    )
    # When the machines get quicker, a test that only waits seems slower beside the rest.
    took = [
        middle(_window(series.raw, rows, columns, *span)) for span in ((-_BEFORE, 0), (0, _AFTER))
    ]
    return np.where(is_large[:, 0] & (took[1] - took[0] > np.log(_LEAST_RAW_RATIO)), evidence, 0)


def _described(history: History, series: Series, row: int, column: int) -> Slowdown | None:
    """None if the test has become quick again."""
    values = series.values[row, : series.counts[row]]
    first = max(0, column - _BEFORE)
    fast, slow = np.median(values[first:column]), np.median(values[column : column + _AFTER])
    odds = _odds(values, fast, slow, series.noise[row])
    # The likelihood that the slow runs begin at each column, up to a constant.
    begin = -np.cumsum(np.r_[0, odds[first : column + _AFTER]])[:-1]
    begin[:LEAST_BEFORE] = -np.inf
    column = first + int(begin.argmax())
    possible = first + np.flatnonzero(begin > begin.max() - _TO_CLEAR_A_COMMIT)
    if _is_reverted(odds[column:]):
        return None
    at, executions = series.at[row], series.executions
    began = executions[at[column]]
    # Any commit at which the test did not run may be the one, too.
    spanned = executions[at[possible[0] - 1] + 1 : at[possible[-1]] + 1]
    suspects = list(dict.fromkeys(filter(None, (each.place.commit for each in spanned))))
    test = int(series.tests[row])
    return Slowdown(
        test_id=history.ids[test],
        name=history.names[test],
        variant=began.place.variant,
        job=began.place.job,
        before=round(max(0, float(np.exp(fast)) - series.tick), 4),
        after=round(float(np.exp(slow)) - series.tick, 4),
        commit=began.place.commit,
        last_fast_commit=executions[at[column - 1]].place.commit,
        suspects=suspects[-_MOST_SUSPECTS:],
        run_id=began.place.run_id,
        since=began.started,
        runs=len(values) - column,
    )


def _is_reverted(odds: Floats) -> bool:
    """Its last few runs were quick, or a long stretch was at any time since."""
    sums = np.cumsum(np.r_[0, odds.clip(-2, 2)])
    falls = np.maximum.accumulate(sums) - sums
    return bool(falls[-1] > _TO_WITHDRAW or falls.max() > 2 * _TO_REPORT)
