"""Whether a noisy curve of losses has turned upwards, or is still falling."""

from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.special import stdtrit

from biasvar.estimate import Array

FALSE_ALARMS = 0.02
"""The nominal chance of finding a rise in a flat curve, shared among all the windows tried."""
WANDER = 2.0
"""A rise must also exceed this many times the noise in one point, however many points show it."""
MOST_PERSISTENCE = 0.6
"""What persists longer cannot be told from the curve's shape. Both were set on simulated runs."""
SHORT_CURVE = 16
FEW_INVERSIONS = 0.02
"""The share of pairs that may be out of order: next to none, so that noise seldom passes."""


@dataclass(frozen=True)
class Change:
    """A move from one level of a curve to a later one.

    Attributes
    ----------
    before, after
        The two levels, in the curve's units.
    relative
        The move on the scale of `levels`: about its share of the loss, and positive for a rise.
    margin
        How large a relative move the curve's own noise could make.
    """

    before: float
    after: float
    relative: float
    margin: float

    def rose(self, least: float) -> bool:
        return self.relative > max(least, self.margin)

    def fell(self, least: float) -> bool:
        return -self.relative > max(least, self.margin)


def levels(losses: Array) -> Array:
    """Take the units out: the logarithm, or shares of the largest if any loss is 0 or less."""
    if losses.min() > 0:
        return np.log(losses)
    return losses / (np.abs(losses).max() or 1.0)


def jitter(level: Array) -> float:
    """Estimate the noise in one point from second differences, which a smooth trend leaves alone.

    Long curves are also differenced over several points, since their noise tends to wander.
    """
    spreads = [0.0]
    for lag in {1, _long_lag(len(level))} if len(level) > 3 else ():
        bends = level[2 * lag :] - 2 * level[lag:-lag] + level[: -2 * lag]
        sizes = np.abs(bends - np.median(bends))
        # Capping keeps out spikes and the first steep bend, and wastes less than a median would.
        sizes = np.minimum(sizes, 4 * np.median(sizes))
        spreads.append(np.sqrt(np.sum(sizes**2) / (len(sizes) - 1) / 6))
    return float(max(spreads))


def persistence(level: Array) -> float:
    """Estimate the noise's autocorrelation, around a parabola through the last four fifths."""
    if len(level) < SHORT_CURVE:
        return 0.0
    tail = level[len(level) // 5 :]
    place = np.linspace(-1, 1, len(tail))
    rest = tail - np.polyval(np.polyfit(place, tail, 2), place)
    cap = 4 * np.median(np.abs(rest))
    rest = np.clip(rest, -cap, cap)
    seen = rest[1:] @ rest[:-1] / (rest @ rest or 1)
    # Each of the three fitted terms absorbs some of it.
    return float(np.clip(seen + 3 * (1 + seen) / len(tail), 0, MOST_PERSISTENCE))


def rebound(losses: Array) -> Change:
    """Measure the rise from the curve's lowest stretch to its end.

    Stretches of several lengths are tried, since a dip may be sharp or a rise slow, and the one
    that is clearest against the noise is returned. The end is a median, so that one bad
    evaluation is no rise.
    """
    level, n = levels(losses), len(losses)
    echo, changes = persistence(level), []
    # Differences miss the part of the noise that their points share.
    shared = echo ** _long_lag(n)
    noise = jitter(level) / np.sqrt((1 - shared) * (1 - shared / 3))
    lows = {1, max(n // 10, 1), max(n // 4, 1)}
    ends = {max(n // 10, 1 if n < 8 else 3), max(n // 3, 1)}
    for low, end in product(lows, ends):
        start = _lowest_stretch(level[:-end], low)
        tries = (n - end) / low * len(lows)
        for_median = (np.pi / 2 - 1) / end if end > 2 else 0
        spread = np.sqrt(_variance_of_mean(low, echo) + _variance_of_mean(end, echo) + for_median)
        margin = noise * max(_critical(FALSE_ALARMS / tries, n) * spread, WANDER)
        changes.append(_change(losses, slice(start, start + low), end, margin))
    return max(changes, key=lambda change: change.relative - change.margin)


def ordered_rebound(losses: Array) -> Change | None:
    """Return a rise that the order of the values shows, where their noise is hard to measure.

    That is so in a short curve, which must then climb at each of its last three steps, and in one
    that grows wilder as it rises, whose lowest quarter must then rank below what follows.
    """
    n, low = len(losses), len(losses) // 4
    if n < SHORT_CURVE:
        best = int(losses.argmin())
        climbs = best < n - 3 and (np.diff(losses[-4:]) > 0).all()
        return _change(losses, slice(best, best + 1), 1, 0.0) if climbs else None
    start = _lowest_stretch(levels(losses)[: -n // 3], low)
    inversions = np.searchsorted(
        np.sort(losses[start + low :]), losses[start : start + low], "right"
    )
    if inversions.mean() > FEW_INVERSIONS * (n - start - low):
        return None
    return _change(losses, slice(start, start + low), n // 3, 0.0)


def recent_change(losses: Array) -> Change:
    """Measure the move along a straight line through the last third of the curve.

    A short curve that ends at its lowest gets its last half, to have points enough.
    """
    level, n = levels(losses), len(losses)
    count = min(max(n // (2 if n < SHORT_CURVE and losses.argmin() == n - 1 else 3), 3), n)
    place = np.linspace(-0.5, 0.5, count)
    move = float(place @ level[-count:] / (place @ place))
    margin = _critical(0.05, n) * jitter(level) / np.sqrt(place @ place)
    return Change(float(losses[-count]), float(losses[-1]), move, float(margin))


def overall_change(losses: Array) -> Change:
    """Measure the move from the first point to the end of the curve."""
    level, end = levels(losses), max(len(losses) // 10, 1)
    move = float(np.median(level[-end:]) - level[0])
    margin = _critical(0.05, len(losses)) * jitter(level) * np.sqrt(1 + 1 / end)
    return Change(float(losses[0]), float(np.median(losses[-end:])), move, float(margin))


def _long_lag(points: int) -> int:
    return min(max(points // 15, 1), 10)


def _variance_of_mean(points: int, echo: float) -> float:
    """For points of unit variance, each correlated by `echo` with the one before."""
    lags = np.arange(1, points)
    return float(1 + 2 * (1 - lags / points) @ echo**lags) / points


def _lowest_stretch(level: Array, length: int) -> int:
    sums = np.cumsum(np.append(0, level))
    return int((sums[length:] - sums[:-length]).argmin())


def _change(losses: Array, stretch: slice, end: int, margin: float) -> Change:
    """Compare a stretch with the end. A curve that has come down again has not risen."""
    level = levels(losses)
    last = min(np.median(level[-end:]), level[-3:].max())
    before, after = np.median(losses[stretch]), np.median(losses[-end:])
    return Change(float(before), float(after), float(last - level[stretch].mean()), float(margin))


def _critical(chance: float, points: int) -> float:
    # Overlapping differences are worth about half as many independent points.
    return float(stdtrit(max(points / 2, 1), 1 - chance))
