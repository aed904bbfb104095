"""Carries error and variance from the sizes that were fitted to the size of the whole table.

The constants minimise the miss against known truth on the scorecard's tuning worlds and tables,
and on randomly drawn worlds. Those that set widths give 90% coverage there.
"""

from dataclasses import dataclass

import numpy as np

from biasvar.estimate import Array
from biasvar.resampling.bootstrap import Normal

STEEPEST = 1.0
"""Variance falls no faster than one over the rows, except past an interpolation peak."""
BEND = 0.7
"""Slopes below one flatten at the next size; this is the power by which they do."""
CLEAR_RISE = -0.35

# The standard errors that weigh the three estimates of the variance against each other.
TREND_DOUBT, TREND_DOUBT_PER_FALL = 0.14, 0.3
REMAINDER_DOUBT, REMAINDER_DOUBT_PER_FALL = 0.012, 0.37
GAP_DOUBT, SMALL_GAP_DOUBT = 0.14, 0.025

VOTE_WEIGHT, DISAGREEMENT_WEIGHT = 0.6, 0.12

WIDTH, WIDTH_PER_CONFLICT, WIDTH_PER_WOBBLE = 0.21, 0.6, 1.0
LABEL_WIDTH = 0.45
ERROR_WIDTH_PER_VARIANCE = 1.8
TINY = 1e-12


@dataclass(frozen=True, eq=False)
class Measured:
    """Figures at each training size, largest first. The matrices have shape (sizes, draws).

    Attributes
    ----------
    variance
        NaN at the largest size, where there is only one fit to a fold.
    disagreement
        For labels, the chance that two fits differ. None otherwise.
    train_error, baseline
        The mean loss on the training rows at each size, and that of the best constant.
    wobble
        The relative standard error of the variance, from its spread between folds.
    units
        How many independent rows or groups the table has.
    """

    sizes: Array
    error: Array
    variance: Array
    disagreement: Array | None
    train_error: Array
    baseline: float
    wobble: float
    units: int

    def doublings(self, rows: float, level: int = 0) -> float:
        return float(np.log2(rows / self.sizes[level]))

    def fall(self, values: Array, level: int) -> float:
        """Return how many times `values` halve as the size at `level` doubles; 0 if unknown."""
        if level >= len(self.sizes) or not np.isfinite(values[level - 1 : level + 1]).all():
            return 0.0
        floor = TINY * np.abs(values[level - 1 : level + 1]).max() + 1e-300
        ratio = max(values[level], floor) / max(values[level - 1], floor)
        return float(np.log2(ratio) / max(self.doublings(self.sizes[level - 1], level), 0.5))

    def gap(self, level: int) -> float:
        """Return the share of the validation error that the training error lacks, or a half."""
        error = self.error[level, 0]
        if not np.isfinite(self.train_error[level]):
            return 0.5
        return float(np.clip(1 - self.train_error[level] / error, 0, 1)) if error > 0 else 0.0

    def disagreement_at(self, rows: float) -> Array:
        assert self.disagreement is not None
        return np.asarray(self.disagreement[1] * 2 ** (-self._calming() * self.doublings(rows, 1)))

    def votes_at(self, rows: float) -> Array:
        """Return draws of the variance shown by the quarters' vote, scaled as disagreement is."""
        if len(self.sizes) < 3:
            return np.asarray(self.disagreement_at(rows) / 4)
        return np.asarray(self.variance[2] * 2 ** (-self._calming() * self.doublings(rows, 2)))

    def _calming(self) -> float:
        assert self.disagreement is not None
        return float(np.clip(self.fall(self.disagreement[:, 0], 2), 0, 1))


def carry(measured: Measured, rows: int, normal: Normal) -> tuple[Array, Array]:
    """Return draws of the error and of the variance of a fit on `rows` rows."""
    error = measured.error[0]
    if error[0] <= 0:
        return error, np.zeros_like(error)
    doublings = measured.doublings(rows)
    if measured.disagreement is None:
        share, width = _variance_share(measured, doublings)
        spread = np.maximum(measured.variance[1], TINY * error[0])
        variance = share * error[0] * spread / spread[0] * np.exp(width * normal(0))
    else:
        unstable = measured.disagreement_at(rows)
        variance = VOTE_WEIGHT * measured.votes_at(rows)
        variance = variance + DISAGREEMENT_WEIGHT * measured.gap(0) * unstable
        variance = variance * np.exp(LABEL_WIDTH * normal(0)) + 0.03 * unstable * normal(2)

    falls = np.clip([measured.fall(measured.error[:, 0], level) for level in (1, 2)], -0.3, 1)
    drop = doublings * (0.4 * falls[0] + 0.25 * falls[1]) * np.log(2)
    # Reweighting the validation rows misses the luck of the training rows, which all folds share.
    luck = ERROR_WIDTH_PER_VARIANCE * np.sqrt(
        np.clip(variance[0] / error[0], 0, 1) / measured.units
    )
    scale = np.exp(-drop + np.hypot(luck, 0.6 * drop) * normal(1))
    return error * scale, np.minimum(variance, error) * scale


def _variance_share(measured: Measured, doublings: float) -> tuple[float, float]:
    """Return the variance's share of the error at full size, and the doubt in its logarithm.

    Three estimates of the share in the largest fits are weighed. Each fails somewhere that
    shows in its own standard error, such as beside an interpolation peak.
    """
    error, variance = (
        values / measured.error[0, 0] for values in (measured.error, measured.variance)
    )
    rest = error - variance
    half_share = max(variance[1, 0], 0) / max(error[1, 0], TINY)
    if half_share <= TINY:
        return 0.0, 0.0

    # The variance goes on falling as it fell from quarters to halves.
    slope = np.clip(measured.fall(variance[:, 0], 2), -1, STEEPEST) if len(error) > 2 else 0.6
    # Where variance and error both grow with the rows, an interpolation peak lies ahead.
    rising = float(np.clip(-slope, 0, 1)) if error[1, 0] < 1 and slope < CLEAR_RISE else 0.0
    by_trend = min(variance[1, 0] * 2 ** (rising - max(slope, 0) ** (1 + BEND)), 1)
    trend_doubt = by_trend * (TREND_DOUBT + TREND_DOUBT_PER_FALL * abs(np.log2(error[1, 0])))

    # Bias and noise stay as they were in the halves, and the variance is the remainder.
    lost_bias = rising * max(rest[2, 0] - rest[1, 0], 0) if rising else 0
    by_remainder = np.clip(1 - rest[1, 0] + lost_bias, 0, 1)
    moving = abs(rest[2, 0] - rest[1, 0]) if len(error) > 2 else abs(error[1, 0] - 1)
    sampling = np.std(error[0] - rest[1])
    remainder_doubt = np.hypot(
        np.hypot(sampling, REMAINDER_DOUBT), REMAINDER_DOUBT_PER_FALL * moving
    )

    # For a linear smoother, 1 - sqrt(train / validation) is the degrees of freedom a row.
    freedom = [max(1 - np.sqrt(1 - measured.gap(level)), 0.01) for level in (0, 1)]
    by_gap = min(half_share * freedom[0] / freedom[1] * 2 ** (rising / 2), 1)
    gap_doubt = np.hypot(GAP_DOUBT * by_gap, SMALL_GAP_DOUBT * (1 - freedom[0]))
    if not np.isfinite(measured.train_error[:2]).all():
        gap_doubt = np.inf

    estimates = np.array([by_trend, by_remainder, by_gap])
    weights = 1 / (np.array([trend_doubt, remainder_doubt, gap_doubt]) + TINY) ** 2
    share = float(np.average(estimates, weights=weights)) + TINY
    conflict = np.sqrt(np.average((estimates - share) ** 2, weights=weights)) / share
    width = np.linalg.norm(
        [WIDTH, WIDTH_PER_CONFLICT * conflict, WIDTH_PER_WOBBLE * measured.wobble]
    )
    onward = np.clip(share / half_share, 0.5, 1.2 + rising) ** doublings
    return min(share * onward, 1), float(width * (1 + max(doublings - 0.4, 0)) * (1 - 0.7 * share))
