"""From the sizes that were fitted to the whole table, and on to four times its rows.

Each figure is a regression on a few measured quantities; see `biasvar.calibration`.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from biasvar.calibration import Terms, regression, two_sided
from biasvar.estimate import Array, Estimate
from biasvar.resampling.bootstrap import Resampler, Stream, sampling_terms, with_unseen_tail

ROUNDING = 1e-12
"""An error below this share of the baseline is rounding, and has no trend."""
FAINT_GAP = 0.1
"""Degrees of freedom for each row. Below this, sampling error swamps their ratio at two sizes."""
CLEAR_RISE = -0.35
"""A fall in log2 variance for each doubling. Below it, the variance is surely growing."""
MOST_GAIN = 0.95
WHOLE, HALVES, QUARTERS = range(3)


@dataclass(frozen=True, eq=False)
class BySize:
    """A model's figures on the folds' training rows, their halves and their quarters.

    Figures are NaN at a size that could not be used, and `variance` is NaN at the first.

    Attributes
    ----------
    error, variance : shape (3, draws)
    disagreement : shape (3,)
        For labels, the chance that two fits differ; at the first size, the whole fit and a half.
    rows, units
        How many rows the table has, and how many independent rows or groups.
    """

    sizes: Array
    error: Array
    variance: Array
    train_error: Array
    disagreement: Array | None
    baseline: float
    rows: int
    units: int
    classifies: bool

    @property
    def exact(self) -> bool:
        return bool(self.error[WHOLE, 0] <= ROUNDING * self.baseline)

    @property
    def doublings(self) -> float:
        """From the largest fits to the whole table."""
        return float(np.log2(self.rows / self.sizes[WHOLE]))

    @property
    def falls(self) -> tuple[float, float]:
        """The fall in log2 error over the last doubling of the rows, and over the one before."""
        last, before = np.clip(np.diff(np.log2(self.error[:, 0] + 1e-300)), -0.3, 1)
        return _first_known(last, before), _first_known(before, last)

    @property
    def instability(self) -> float:
        """The variance's share of the halves' error; for labels, half their disagreement's."""
        if self.disagreement is None:
            return self.share(HALVES)
        return float(self.disagreement[HALVES] / 2 / (self.error[HALVES, 0] + 1e-300))

    def gap(self, size: int) -> float:
        """Return the share of the validation error that the training error lacks."""
        return float(np.clip(1 - self.train_error[size] / (self.error[size, 0] + 1e-300), 0, 1))

    def freedom(self, size: int) -> float:
        """Return the degrees of freedom for each row, were the model a linear smoother."""
        return float(1 - np.sqrt(1 - self.gap(size)))

    def share(self, size: int) -> float:
        """Return the variance's share of the error."""
        return float(self.variance[size, 0] / (self.error[size, 0] + 1e-300))


def error_terms(by_size: BySize) -> Terms:
    """Terms for the log of the error at the whole table over that of the largest fits."""
    last, before = (fall * by_size.doublings for fall in by_size.falls)
    instability = np.clip(_first_known(by_size.instability), 0, 1)
    return Terms(
        {"last fall": last, "fall before": before},
        sampling_terms(by_size.error[WHOLE])
        | {"training rows": float(np.sqrt(instability / by_size.units)), "step": abs(last)},
    )


def variance_terms(by_size: BySize) -> Terms:
    """Terms for the variance's share of the error at the whole table.

    Three estimates follow from three assumptions. The variance goes on falling as it did from the
    quarters to the halves. Bias and noise stay as they were in the halves. The share follows the
    degrees of freedom that the gap shows.
    """
    error, variance = by_size.error[:, 0], by_size.variance[:, 0] + 1e-300
    freedom = by_size.freedom(WHOLE)
    if np.isnan(variance[HALVES]):
        half, sampling, clarity, estimates = freedom, freedom, 1.0, np.full(3, freedom)
    else:
        half = float(np.clip(by_size.share(HALVES), 0, 1))
        sampling = float(np.std(by_size.variance[HALVES] / (by_size.error[HALVES] + 1e-300)))
        fall = _first_known(np.log2(abs(variance[QUARTERS] / variance[HALVES])), 0.5)
        # Variance that rises with the error shows an interpolation peak ahead.
        peak = error[HALVES] < error[WHOLE] and fall < CLEAR_RISE
        fall = np.clip(fall, -1 if peak else 0, 1)
        by_trend = variance[HALVES] / error[WHOLE] * 2**-fall
        by_remainder = 1 - (error[HALVES] - variance[HALVES]) / error[WHOLE]
        before = _first_known(by_size.freedom(HALVES))
        clarity = before**2 / (before**2 + FAINT_GAP**2)
        by_gap = half * min(_first_known(freedom / max(before, 0.01)), 1.5)
        by_gap = clarity * by_gap + (1 - clarity) * by_trend
        if peak:  # the gap is already full, and cannot show the variance growing
            clarity, by_gap = 0.0, max(by_trend, by_remainder)
        estimates = np.clip([by_trend, by_remainder, by_gap], 0, 1)
        # From the largest fits to the whole table, the share goes on changing as it did.
        onward = np.clip(estimates / (half + 1e-300), 0.5, 2 if peak else 1.1) ** by_size.doublings
        estimates = np.minimum(estimates * onward, 1)
    middle = float(np.median(estimates))
    return Terms(
        {
            "middle estimate": middle,
            "by gap": float(estimates[2]),
            "by a clear gap": clarity * float(estimates[2]),
            "large share": half**2 * (1 - half),
        },
        {
            "size": middle * (1 - middle),
            "conflict": abs(float(estimates[2]) - middle) + min(float(np.ptp(estimates)), middle),
            "sampling": sampling,
            "few fits": float(np.sqrt(middle / by_size.units)),
        },
    )


def label_variance_terms(by_size: BySize) -> Terms:
    """The same under 0-1 loss, where a vote of few fits is a noisy guide and disagreement helps."""
    assert by_size.disagreement is not None
    across, halves, _ = np.nan_to_num(by_size.disagreement / (by_size.error[:, 0] + 1e-300))
    across, halves = min(across, 2), min(halves, 2)
    vote = float(np.clip(_first_known(by_size.share(QUARTERS), halves / 4), -0.5, 1))
    mistakes = by_size.units * by_size.error[WHOLE, 0]
    return Terms(
        {
            "vote": vote * halves,
            "disagreement": across,
            "disagreement by gap": across * _first_known(by_size.gap(WHOLE), 0.5),
        },
        {"disagreement": across, "few mistakes": float(np.sqrt(across / (mistakes + 1)))},
    )


def gain_terms(by_size: BySize) -> Terms:
    """Terms for the share of the error that four times the rows would remove."""
    last, before = by_size.falls
    recent, past = 1 - 2**-last, 1 - 2 ** -(last + before)
    gap, error = _first_known(by_size.gap(WHOLE), 0.5), by_size.error[WHOLE, 0] + 1e-300
    sampling = min(_first_known(np.std(by_size.error[HALVES] - by_size.error[WHOLE]) / error), 0.5)
    rising, falling = max(-recent, 0), max(recent, 0)
    clarity = falling**2 / (falling**2 + 9 * sampling**2 + 1e-12)
    # A fall that far exceeds the variance that there was must be a fall in bias.
    of_bias = _first_known(falling / (falling + max(by_size.instability, 0) + 1e-12))
    shrinkage = _as_ridge(by_size) * of_bias**4 * clarity
    training_fall = _first_known((by_size.train_error[HALVES] - by_size.train_error[WHOLE]) / error)
    # A training error that falls too shows a fixed penalty or too few steps, whose bias fades.
    fading = float(np.clip(training_fall, 0, min(falling, 0.3)))
    return Terms(
        {
            "past gain within the gap": float(np.clip(past, 0, 1 - np.sqrt(1 - gap))),
            "past gain by gap": past * gap,
            "clear gain in classes": clarity * falling * by_size.classifies,
            "fading bias": fading,
            "as ridge": shrinkage,
            "partial gap": gap * (1 - gap),
        },
        {
            "constant": 1.0,
            "past gain": max(past, 0) * (1 - max(past, 0)),
            "past gain by gap": max(past, 0) * gap,
            "clear gain": clarity * falling,
            "gap": gap,
            "sampling": sampling,
            "irregular": rising + max(last - before, 0) / 2,
            "fading bias": fading,
            "as ridge": shrinkage,
        },
    )


def _as_ridge(by_size: BySize) -> float:
    """Return the gain at four times the rows, were the model a ridge regression.

    With u rows for each unit of penalty, ridge recovers 1 - 1 / (1 + u)² of the signal. How much
    more the largest fits recovered than the halves tells u.
    """
    now, before = by_size.baseline - by_size.error[[WHOLE, HALVES], 0]
    if not now > before > 0:
        return 0.0

    def recovered(u: Any) -> Any:
        return 1 - (1 + u) ** -2.0

    grid = np.geomspace(100, 0.01, 60)
    u = np.interp(now / before, recovered(grid) / recovered(grid / 2), grid)
    whole, later = now * recovered(u * 2**by_size.doublings * np.array([1, 4])) / recovered(u)
    left = max(by_size.baseline - whole, 0.02 * by_size.baseline)
    return float(min((later - whole) / left, MOST_GAIN))


def whole_error(by_size: BySize, resampler: Resampler) -> Array:
    """Return draws of the error of a fit on the whole table."""
    error = by_size.error[WHOLE]
    if by_size.exact:
        return error
    fitted, terms = regression("error"), error_terms(by_size)
    step, *whole = fitted.predict(terms)
    sampled = fitted.widths(sampling_terms(error))
    # Reweighting the validation rows misses the sampling error of the training rows.
    missed = np.sqrt(np.maximum(np.square(whole) - np.square(sampled), 0))
    return with_unseen_tail(error) * np.exp(
        step + two_sided(resampler.normal(Stream.ERROR), *missed)
    )


def variance_share(by_size: BySize, resampler: Resampler) -> Array:
    """Return draws of the variance's share of that error."""
    normal = resampler.normal(Stream.VARIANCE)
    if by_size.exact:
        return np.zeros_like(normal)
    if by_size.disagreement is not None:
        share = regression("label variance").draws(label_variance_terms(by_size), normal)
        return np.asarray(np.clip(share, -0.25, 1))
    return np.asarray(np.clip(regression("variance").draws(variance_terms(by_size), normal), 0, 1))


def fourfold_gain(by_size: BySize) -> Estimate:
    """Return the share of the error that four times the rows would remove."""
    if by_size.exact:
        return Estimate(0.0, 0.0, 0.0)
    median, below, above = regression("gain").predict(gain_terms(by_size))
    value = float(np.clip(median, 0, MOST_GAIN))
    return Estimate(value, min(median - below, value), min(value + above, MOST_GAIN))


def _first_known(*values: float) -> float:
    return next((float(value) for value in values if not np.isnan(value)), 0.0)
