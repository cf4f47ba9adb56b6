"""The Beta-Binomial estimate of how often a test fails with nothing broken."""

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
    # Runs beyond a thousand half-lives would underflow, and weigh the same as each other instead.
    weights = 0.5 ** np.minimum(np.arange(len(counts))[::-1] / HALF_LIFE_RUNS, 1000)
    totals: Counts = np.cumsum(counts * weights) / weights
    return totals
