"""What more rows would do to the error."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from biasvar.decomposition.extrapolation import Measured
from biasvar.estimate import LEVEL, Array, Estimate

Z = float(ndtri((1 + LEVEL) / 2))

# From a median regression on the tuning tables and worlds; the widths cover 90% there.
LAST_WEIGHT, BEFORE_WEIGHT, RECEDING_WEIGHT, LEAST_DAMPING = 0.95, 0.45, 0.3, 0.1
LEAST_WIDTH, WIDTH_PER_GAIN, WIDTH_PER_SAMPLING, WIDTH_PER_IRREGULARITY = 0.02, 0.45, 0.8, 0.3
GAP_CLOSED = 0.5
"""The most of the gap to the training error, in logs, that four times the rows will close."""
STEEPEST_FALL = 0.7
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
        """Return the error at `rows`, with the doubts about today's error and about the trend."""
        error, gain = self.error, self.share_gained(rows)
        kept = 1 - gain.value
        value = error.value * kept
        below = np.hypot((error.value - error.low) * kept, error.value * (gain.high - gain.value))
        above = np.hypot((error.high - error.value) * kept, error.value * (gain.value - gain.low))
        return Estimate(value, max(value - float(below), min(self.lowest, value)), value + float(above))

    def rows_for(self, error: float) -> float:
        """Return the rows at which the curve reaches `error`; infinite if it never does."""
        if error <= 0 or self.slope.value <= 0 or self.error.value <= 0:
            return np.inf
        left = 1 - self.decay * np.log(self.error.value / error) / self.slope.value
        return float(self.rows * left ** (-1 / self.decay)) if left > 0 else np.inf


def fit_trend(measured: Measured, rows: int, error: Array, variance: Array, noise: Estimate | None = None) -> Trend:
    """Continue the measured curve. See `fourfold_gain`."""
    errors = measured.error[:, 0]
    falls = [measured.fall(errors, level) for level in (1, min(2, len(errors) - 1))]
    explained = 1 - (error[0] - variance[0]) / measured.baseline if measured.baseline > 0 else 0.0
    spread = measured.variance if measured.disagreement is None else measured.disagreement
    share = max(variance[0], 0) / error[0] if error[0] > 0 else 0.0
    receding = share * float(np.clip(measured.fall(spread[:, 0], 2), 0, 1))
    floor = 1e-9 * errors.max() + 1e-300
    sampling = float(np.std(np.log2((measured.error[1] + floor) / (measured.error[0] + floor))))
    room = room_to_gain(measured.gap(0), measured.fall(measured.train_error, 1))
    gain = fourfold_gain(falls[0], falls[1], explained, receding, sampling, room)
    return levelling_off(rows, Estimate.from_draws(error), gain, noise)


def levelling_off(rows: int, error: Estimate, gain: Estimate, noise: Estimate | None) -> Trend:
    """Return the trend that gains `gain` in log error by four times the rows.

    Its slope fades fast enough for it never to pass the noise.
    """
    value, decay = gain.value, DECAY
    if noise is not None and noise.value > 0:
        room = max(np.log(error.value / noise.value), 0)
        value = min(value, MOST_OF_THE_ROOM * room)
        decay = max(DECAY, -np.log(1 - value / room) / np.log(4)) if room else DECAY
    ends = (value, min(gain.low, value), gain.high)
    slope = Estimate(*(float(end * decay / (1 - 4**-decay)) for end in ends))
    return Trend(rows, error, slope, float(decay), min(noise.low, error.value) if noise else 0.0)


def room_to_gain(gap: float, training_fall: float) -> float:
    """The error stays above the training error, which falls only if training is cut short."""
    return float(GAP_CLOSED * -np.log(1.01 - gap) + 2 * max(training_fall, 0) + 0.01)


def fourfold_gain(
    last: float, before: float, explained: float, receding: float, sampling: float, room: float
) -> Estimate:
    """Return the fall in log error that four times the rows would bring.

    Parameters
    ----------
    last, before
        The fall in log2 error over the last doubling of the rows, and over the one before.
    explained
        The share of the baseline's error that the central prediction removes. Where it is low
        the error is mostly noise, and the curve flattens sooner.
    receding
        The variance's share of the error, times the rate at which the variance is falling.
    sampling
        The standard error of `last`.
    room
        The most that the training error leaves to gain.
    """
    last, before = np.clip([last, before], -0.3, STEEPEST_FALL)
    damping = LEAST_DAMPING + (1 - LEAST_DAMPING) * np.clip(explained, 0, 1)
    value = max(damping * (LAST_WEIGHT * last + BEFORE_WEIGHT * before), 0)
    value = min(value + RECEDING_WEIGHT * receding, room)
    # A curve that rises, or falls faster than it did, is the kind that surprises.
    irregular = max(last - before, 0) + max(-last, 0)
    terms = [LEAST_WIDTH, WIDTH_PER_GAIN * value, WIDTH_PER_SAMPLING * min(sampling, 0.5)]
    width = Z * float(np.linalg.norm([*terms, WIDTH_PER_IRREGULARITY * irregular]))
    return Estimate(float(value), max(float(value) - width, -0.3 * width), float(value) + width)
