"""What the charts show. Positions are percentages, so a chart fits any width."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from math import floor, log10
from typing import NamedTuple

from flakeproof_api.views import Result
from flakeproof_shared.vocabulary import GRAVEST_FIRST

_MOST_VARIANTS = 12


class Cell(NamedTuple):
    """A test's results at one commit, on one variant."""

    column: int
    worst: Result
    passes: int
    failures: int


class Strip(NamedTuple):
    columns: int
    rows: dict[str, list[Cell]]
    """By variant. The newest commit is in the last column."""
    oldest: Result
    newest: Result
    commits: int
    variants_left_out: int


class Curve(NamedTuple):
    points: list[tuple[float, float]]
    flakes: list[tuple[float, float]]
    top: float
    began: datetime
    ended: datetime
    latest: float


def top_of(highest: float) -> float:
    """A round number for the top of an axis, whose half is round too."""
    unit = 10.0 ** floor(log10(highest))
    return unit * next(
        (each for each in (1, 1.2, 1.6, 2, 3, 4, 6, 8) if each >= highest / unit), 10
    )


def strip(results: Sequence[Result], columns: int, by_variant: bool = True) -> Strip | None:
    """`results` are newest first."""
    column_of: dict[str, int] = {}
    cells: dict[str, dict[int, list[Result]]] = defaultdict(lambda: defaultdict(list))
    shown = []
    for result in results:
        commit = result.commit or result.run_id
        if (column := column_of.setdefault(commit, columns - 1 - len(column_of))) >= 0:
            cells[(result.variant or result.job) * by_variant][column].append(result)
            shown.append(result)
    rows = {name: [_cell(*each) for each in sorted(row.items())] for name, row in cells.items()}
    failing_first = sorted(rows, key=lambda name: (not any(c.failures for c in rows[name]), name))
    kept = {name: rows[name] for name in sorted(failing_first[:_MOST_VARIANTS])}
    commits = min(columns, len(column_of))
    return (
        Strip(columns, kept, shown[-1], shown[0], commits, len(rows) - len(kept)) if shown else None
    )


def _cell(column: int, results: list[Result]) -> Cell:
    failed = [each for each in results if each.outcome != "passed"]
    worst = min(
        failed, key=lambda each: GRAVEST_FIRST.index(each.verdict or "unknown"), default=results[0]
    )
    return Cell(column, worst, sum(each.outcome != "failed" for each in results), len(failed))


def probability(results: Sequence[Result], is_whole: bool) -> Curve | None:
    """After each pass or flake, on the variants on which it flakes. Other failures say nothing."""
    import numpy as np

    from flakeproof_shared.probability import running_mean

    variants = {each.variant for each in results if each.verdict == "flaky"}
    trials = [
        each
        for each in reversed(results)
        if each.variant in variants and (each.outcome == "passed" or each.verdict == "flaky")
    ]
    if len(trials) < 2:
        return None
    failures = np.array([each.outcome != "passed" for each in trials], dtype=float)
    passes = np.array([each.outcome != "failed" for each in trials], dtype=float)
    means = running_mean(failures, passes).tolist()
    if not is_whole:
        # The estimate starts blind to what came before, and takes a while to settle.
        start = len(trials) // 4
        trials, failures, means = trials[start:], failures[start:], means[start:]
    top = top_of(max(means))
    points = [
        (round(100 * at / (len(means) - 1), 2), round(100 * (1 - mean / top), 2))
        for at, mean in enumerate(means)
    ]
    flakes = [point for point, failed in zip(points, failures, strict=True) if failed]
    return Curve(points, flakes, top, trials[0].started, trials[-1].started, means[-1])
