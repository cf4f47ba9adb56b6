"""A test's flake probability, with its credible interval."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy  # It loads `special` on first use, by when `scan` has set other loading going.

from flakeproof_scorer.history import Mask, Positions
from flakeproof_shared.probability import (
    PRIOR_FAILURES,
    PRIOR_PASSES,
    Counts,
    faded_total,
    running_mean,
)

_INTERVAL = (0.05, 0.95)


@dataclass(frozen=True)
class Estimate:
    mean: float
    interval: tuple[float, float]


@dataclass(frozen=True)
class Trials:
    """The runs that say something of a test's flakiness, oldest first."""

    positions: Positions
    failures: Counts
    passes: Counts

    def where(self, kept: Mask) -> "Trials":
        """`kept` spans the whole timeline."""
        chosen = kept[self.positions]
        if chosen.all():
            return self
        return Trials(self.positions[chosen], self.failures[chosen], self.passes[chosen])

    def after_passes(self, runs: int) -> Counts:
        """The mean after each of so many more runs, if they all pass."""
        failures = np.concatenate([self.failures, np.zeros(runs)])
        return running_mean(failures, np.concatenate([self.passes, np.ones(runs)]))[-runs:]

    @cached_property
    def estimate(self) -> Estimate:
        alpha = PRIOR_FAILURES + faded_total(self.failures)
        beta = PRIOR_PASSES + faded_total(self.passes)
        low, high = scipy.special.betaincinv(alpha, beta, _INTERVAL).tolist()
        return Estimate(round(alpha / (alpha + beta), 4), (round(low, 4), round(high, 4)))
