"""Whether a noisy curve has turned upwards, or is still falling.

Each test is a linear contrast of the curve's points under AR(1) noise. A short curve leaves the
noise's autocorrelation uncertain, so p-values are averaged over its posterior, which comes from
the restricted likelihood (REML) of the residuals around a smooth trend.
"""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import softmax, stdtr

from biasvar.estimate import Array

MOST_POINTS = 80
"""A longer curve is averaged in blocks, which also absorbs noise that wanders slowly."""
AUTOCORRELATIONS = np.linspace(0, 0.8, 5)
"""The values that the noise may have, all equally likely beforehand."""
DECAY_RATES = (2, 6, 18)
"""The trend is a line plus the exponential decay that fits best of these, per length of curve."""
SHARES = (0.2, 0.33, 0.5, 0.67, 0.8, 1)
"""The last shares of a curve in which a climb is looked for."""
FEW_INVERSIONS = 0.02
"""The share of pairs that may be out of order: next to none, so that noise seldom passes."""
SHORT_CURVE = 16
"""With fewer points, a curve's order is judged as well as its noise."""
LEAST_SPIKE = 0.3
"""A spike stands this far above its neighbours on the log scale, and 6 times the usual step."""


@dataclass(frozen=True)
class Change:
    """A move of the curve from the point `start` to its end.

    `size` is on the curve's scale, and positive for a rise. `p_value` is one-sided, in the
    direction of the move.
    """

    start: int
    size: float
    p_value: float


def rescaled(losses: Array, ceiling: int | None = None) -> Array:
    """Put finite losses on a scale where a difference is about a relative change.

    That is the logarithm; for a score with a ceiling, the log-odds, so that a change in a low
    score counts too; and where losses reach zero or below, a share of their range.
    """
    if ceiling and losses.min() >= 0:
        shares = losses / ceiling
        return np.log(shares + 1e-3) - np.log(np.maximum(1 - shares, 0) + 0.05)
    if losses.min() > 0:
        return np.log(losses)
    spread = np.quantile(losses, 0.95) - losses.min()
    return losses / (max(spread, 0.2 * abs(np.median(losses))) or 1.0)


def running_mean(curve: Array, width: int) -> Array:
    sums = np.cumsum(np.append(0, curve))
    return (sums[width:] - sums[:-width]) / width


def spikes(curve: Array) -> Array:
    """Mark up to three points in a row, or the last alone, that stand far above those around."""
    if len(curve) < 8:
        return np.zeros(len(curve), bool)
    # Repeating the last point but one keeps a climb at the end from counting as a spike.
    padded = np.concatenate([[curve[0]] * 3, curve, [curve[-2:].min()] * 3])
    usual = np.sort(sliding_window_view(padded, 7))[:, 3]
    return curve - usual > max(LEAST_SPIKE, 6 * np.median(np.abs(np.diff(curve))))


def step_up(curve: Array) -> float:
    """Return how far the curve stays above its lowest quarter, if nearly all of it does; else 0.

    Order alone shows this, so it holds where a curve grows wilder as it rises.
    """
    low, end = max(len(curve) // 4, 1), max(len(curve) // 3, 3)
    start = int(running_mean(curve[:-end], low).argmin())
    lowest, later = curve[start : start + low], curve[start + low :]
    in_order = (
        np.searchsorted(np.sort(later), lowest, "right").mean() / len(later) <= FEW_INVERSIONS
    )
    # A few points are often in order by chance, so they must also be far apart.
    if len(curve) < SHORT_CURVE:
        in_order = later.min() - lowest.max() > np.ptp(later)
    return float(np.median(later[-end:]) - np.median(lowest)) if in_order else 0.0


def swing(curve: Array) -> float:
    """Return the typical distance of a point from its two neighbours' mean, in the later half."""
    bends = np.abs(np.diff(curve, 2)) / 2
    return float(np.median(bends[-max(len(bends) // 2, 5) :])) if len(bends) > 2 else 0.0


class Trend:
    """Tests on a curve of five or more points, on a scale where its noise is about constant."""

    def __init__(self, curve: Array) -> None:
        self._block = -(-len(curve) // MOST_POINTS)
        self._skipped = len(curve) % self._block
        self._points = points = curve[self._skipped :].reshape(-1, self._block).mean(axis=1)
        # The first points are left out: they are noisier, and bend too sharply for the trend.
        tail = points[max(len(points) // 6, 1) :]
        time = np.linspace(0, 1, len(tail))
        designs = [np.column_stack([time**0, time, np.exp(-rate * time)]) for rate in DECAY_RATES]
        design = min(designs, key=lambda design: np.linalg.lstsq(design, tail, rcond=None)[1].sum())
        design = design[:, : 2 if len(tail) < 6 else 3]
        self._freedom = len(tail) - design.shape[1]
        self._variances, self._posterior = _fit_noise(tail, design)
        lags = np.arange(len(points))
        powers = AUTOCORRELATIONS[:, None] ** lags
        self._correlations = powers.take(np.abs(lags - lags[:, None]), axis=1)

    def slope(self, share: float) -> Change:
        """Measure the move along a straight line through this last share of the curve."""
        n = len(self._points)
        start = n - max(round(share * n), 3)
        time = np.linspace(-0.5, 0.5, n - start)
        return self._contrast(start, time / (time @ time))

    def rise(self) -> Change:
        """Return the clearest rise: a climb to the end, or a step up from the lowest stretch.

        The p-value is that of the clearest alone, and does not allow for the search.
        """
        points, n = self._points, len(self._points)
        changes = [self.slope(share) for share in SHARES if share * n > 3]
        end = max(n // 3, 2)
        for low in {1, max(n // 10, 1), max(n // 4, 1)}:
            start = int(running_mean(points[:-end], low).argmin())
            weights = np.zeros(n - start)
            weights[:low], weights[-end:] = -1 / low, 1 / end
            step = self._contrast(start, weights)
            changes.append(Change(step.start, step.size, step.p_value * n / low))
        return min(changes, key=lambda change: (change.size <= 0, change.p_value))

    def _contrast(self, start: int, weights: Array) -> Change:
        size = float(weights @ self._points[start:])
        variances = self._variances * (self._correlations[:, start:, start:] @ weights @ weights)
        p_value = self._posterior @ stdtr(self._freedom, -abs(size) / np.sqrt(variances))
        return Change(self._skipped + start * self._block, size, float(p_value))


def _fit_noise(points: Array, design: Array) -> tuple[Array, Array]:
    """Return the noise's variance at each autocorrelation, and the posterior of each."""
    columns, rho = np.column_stack([design, points]), AUTOCORRELATIONS[:, None, None]
    whitened = (columns[1:] - rho * columns[:-1]) / np.sqrt(1 - rho**2)
    triangles = np.linalg.qr(np.insert(whitened, 0, columns[0], axis=1), mode="r")
    diagonals = np.abs(np.diagonal(triangles, axis1=1, axis2=2))
    freedom, squares = len(points) - design.shape[1], diagonals[:, -1] ** 2 + 1e-18
    evidence = -freedom * np.log(squares) - (len(points) - 1) * np.log(1 - AUTOCORRELATIONS**2)
    return squares / freedom, softmax(evidence / 2 - np.log(diagonals[:, :-1]).sum(axis=1))
