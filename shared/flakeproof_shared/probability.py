"""The Beta-Binomial estimate of how often a test fails with nothing broken."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

Counts = NDArray[np.float64]

# Worth two runs, with a mean of 2.5%: most tests never flake, and a few do very often.
PRIOR_FAILURES, PRIOR_PASSES = 0.05, 1.95
HALF_LIFE_RUNS = 200


def running_mean(failures: Counts, passes: Counts) -> Counts:
    """The estimate as it stood after each run, oldest first."""
    alpha = PRIOR_FAILURES + faded(failures)
    return alpha / (alpha + PRIOR_PASSES + faded(passes))


def faded(counts: Counts) -> Counts:
    """The running total, in which each count halves every half-life."""
    weights = _weights(len(counts))
    totals: Counts = (counts * weights).cumsum() / weights
    return totals


def faded_total(counts: Counts) -> float:
    """The last of `faded`."""
    return float((counts * _weights(len(counts))).sum())


def _weights(runs: int) -> Counts:
    weights = _many_weights(1 << runs.bit_length())
    return weights[len(weights) - runs :]


@cache
def _many_weights(runs: int) -> Counts:
    # Runs beyond a thousand half-lives would underflow, and weigh the same as each other instead.
    return 0.5 ** np.minimum(np.arange(runs)[::-1] / HALF_LIFE_RUNS, 1000)
