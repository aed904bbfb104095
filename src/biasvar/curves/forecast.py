"""What more rows would do to the error."""

from dataclasses import dataclass

import numpy as np

from biasvar.estimate import Estimate

MOST_OF_THE_ROOM = 0.9
"""Four times the rows close no more than this share of the way to the noise, in logs."""
DECAY = 0.35
"""How fast the log-log slope itself fades with the rows."""


@dataclass(frozen=True)
class Trend:
    """A curve that falls from `error` at `rows`, by less with each doubling.

    Attributes
    ----------
    slope
        The fall in log error for a unit of log rows, at `rows`.
    decay
        The slope fades as the rows to this power.
    lowest
        The lower end of the noise, which no forecast passes.
    """

    rows: int
    error: Estimate
    slope: Estimate
    decay: float
    lowest: float = 0.0

    def share_gained(self, rows: float) -> Estimate:
        """Return the share of today's error that would be gone at `rows`."""
        reach = -np.expm1(-self.decay * np.log(rows / self.rows)) / self.decay
        most = 1 - self.lowest / self.error.value if self.error.value > 0 else 0.0
        slopes = (self.slope.value, self.slope.low, self.slope.high)
        value, *ends = (min(float(-np.expm1(-slope * reach)), most) for slope in slopes)
        return Estimate(value, min(ends), max(ends))

    def at(self, rows: float) -> Estimate:
        """Return the error at `rows`, with the uncertainty of today's error and of the trend."""
        error, gain = self.error, self.share_gained(rows)
        kept = 1 - gain.value
        value = error.value * kept
        below = np.hypot((error.value - error.low) * kept, error.value * (gain.high - gain.value))
        above = np.hypot((error.high - error.value) * kept, error.value * (gain.value - gain.low))
        return Estimate(
            value, max(value - float(below), min(self.lowest, value)), value + float(above)
        )

    def rows_for(self, error: float) -> float:
        """Return the rows at which the curve reaches `error`; infinite if it never does."""
        if error <= 0 or self.slope.value <= 0 or self.error.value <= 0:
            return np.inf
        left = 1 - self.decay * np.log(self.error.value / error) / self.slope.value
        return float(self.rows * left ** (-1 / self.decay)) if left > 0 else np.inf


def fit_trend(rows: int, error: Estimate, gain: Estimate, noise: Estimate | None) -> Trend:
    """Return the trend that removes the share `gain` of the error by four times the rows.

    Its slope fades fast enough for it never to pass the noise.
    """
    value, low, high = (-np.log1p(-share) for share in (gain.value, gain.low, gain.high))
    decay = DECAY
    if noise is not None and noise.value > 0:
        room = max(np.log(error.value / noise.value), 0)
        value = min(value, MOST_OF_THE_ROOM * room)
        decay = max(DECAY, -np.log(1 - value / room) / np.log(4)) if room else DECAY
    ends = (value, min(low, value), high)
    slope = Estimate(*(float(end * decay / (1 - 4**-decay)) for end in ends))
    return Trend(rows, error, slope, float(decay), min(noise.low, error.value) if noise else 0.0)
