"""What more rows would do to the error."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from biasvar.results import LEVEL, Array, Estimate
from biasvar.stats.parts import Measured

Z = float(ndtri((1 + LEVEL) / 2))


@dataclass(frozen=True)
class Trend:
    """A curve that falls from `error` at `rows`, by less with each doubling.

    Attributes
    ----------
    slope
        The fall in log error for a unit of log rows, at `rows`.
    """

    rows: int
    error: Estimate
    slope: Estimate
    decay: float

    def share_gained(self, rows: float) -> Estimate:
        """Return the share of today's error that would be gone at `rows`."""
        reach = -np.expm1(-self.decay * np.log(rows / self.rows)) / self.decay
        value, *ends = (float(-np.expm1(-slope * reach)) for slope in vars(self.slope).values())
        return Estimate(value, min(ends), max(ends))

    def at(self, rows: float) -> Estimate:
        """Return the error at `rows`, with the doubts about today's error and about the trend."""
        error, gain = self.error, self.share_gained(rows)
        kept = 1 - gain.value
        value = error.value * kept
        below = np.hypot((error.value - error.low) * kept, error.value * (gain.high - gain.value))
        above = np.hypot((error.high - error.value) * kept, error.value * (gain.value - gain.low))
        return Estimate(value, max(value - float(below), 0.0), value + float(above))

    def rows_for(self, error: float) -> float:
        """Return the rows at which the curve reaches `error`; infinite if it never does."""
        if error <= 0 or self.slope.value <= 0 or self.error.value <= 0:
            return np.inf
        left = 1 - self.decay * np.log(self.error.value / error) / self.slope.value
        return float(self.rows * left ** (-1 / self.decay)) if left > 0 else np.inf


def fit_trend(measured: Measured, rows: int, error: Array, variance: Array) -> Trend:
    sizes, errors = measured.sizes, np.maximum(measured.error[:, 0], 1e-300)
    slope = max(float(np.log(errors[1] / errors[0]) / np.log(sizes[0] / sizes[1])), 0.0)
    return Trend(rows, Estimate.from_draws(error), Estimate(slope, slope / 3, 2 * slope), 0.4)
