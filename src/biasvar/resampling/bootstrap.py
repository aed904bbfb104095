"""Sampling error, by reweighting the validation rows.

Every figure is carried as *draws*: an array whose first entry is the estimate and whose other
entries are its value under random reweightings. All figures from one table share the reweightings,
so their differences are paired. Only losses are reweighted; no model is ever fitted on a resample.
"""

from enum import IntEnum, auto

import numpy as np
from scipy.special import stdtrit

from biasvar.calibration import regression, two_sided
from biasvar.estimate import LEVEL, Array, Z

DRAWS = 1000
MAX_BUCKETS = 200
FEWEST_SPANS = 40
"""In time order, only the latest 30% of the spans validate, and a dozen give an interval."""
DEPENDENCE = 1.1
"""Cross-validated losses are not quite independent; this widening restores 90% coverage."""


class Stream(IntEnum):
    """The errors that reweighting cannot show. Each has standard normal draws of its own."""

    VARIANCE = auto()
    ERROR = auto()
    EXCESS = auto()
    SIGNAL = auto()
    FITS = auto()


class Resampler:
    """A Bayesian bootstrap over buckets of rows that are independent of each other.

    Parameters
    ----------
    buckets
        A number from 0 for each row.
    weights
        The weight of each row, or None.
    validating
        The share of the buckets that hold validation rows.
    """

    def __init__(
        self, buckets: Array, weights: Array | None, random_state: int, validating: float = 1.0
    ) -> None:
        self._buckets, self._weights, self._random_state = buckets, weights, random_state
        self._count = count = int(buckets.max()) + 1
        # Few buckets call for Student's wider interval; the weights' variance supplies it.
        tail = (1 + LEVEL) / 2
        freedom = max(count * validating - 1, 2)
        widening = (stdtrit(freedom, tail) / Z) ** 2 * (freedom + 2) / freedom
        rng = np.random.default_rng([random_state, 3])
        if widening > 1.05:
            self._draws = rng.gamma(1 / widening / DEPENDENCE**2, size=(DRAWS + 1, count)) + 1e-12
        else:
            plain = rng.standard_exponential((DRAWS + 1, count), dtype=np.float32)
            self._draws = (plain ** np.float32(DEPENDENCE)).astype(float)
        self._draws[0] = 1

    def mean(self, rows: Array, values: Array) -> Array:
        """Return draws of the weighted mean of `values`, one for each of `rows`. NaN is skipped."""
        known = ~np.isnan(values)
        if not known.any():
            return np.full(DRAWS + 1, np.nan)
        rows, values = rows[known], values[known]
        weights = np.ones(len(rows)) if self._weights is None else self._weights[rows]
        sums = [
            np.bincount(self._buckets[rows], w, self._count) for w in (weights * values, weights)
        ]
        total, weight = np.einsum("db,kb->kd", self._draws, sums)
        return np.asarray(total / weight)

    def normal(self, stream: Stream) -> Array:
        """Return draws of a standard normal error that is independent of the rows."""
        draws = np.random.default_rng([self._random_state, 4, stream]).standard_normal(DRAWS + 1)
        draws[0] = 0
        return draws


def sampling_terms(draws: Array) -> dict[str, float]:
    """Return a mean loss's relative standard error, and its square, which heavy tails raise."""
    relative = float(min(np.std(draws) / (draws[0] + 1e-300), 1))
    return {"sampling": relative, "sampling squared": relative**2}


def with_unseen_tail(draws: Array) -> Array:
    """Stretch draws of a mean loss to their calibrated width.

    Most samples of a skewed loss miss its largest values, and then understate both the mean and
    its error. Each draw keeps its rank, so figures stay paired.
    """
    terms = sampling_terms(draws)
    if draws.min() <= 0 or terms["sampling"] < 1e-9:
        return draws
    logs = np.log(draws / draws[0])
    return np.asarray(
        draws[0] * np.exp(two_sided(logs / logs.std(), *regression("error").widths(terms)))
    )


def make_buckets(units: Array, time: Array | None, random_state: int) -> Array:
    """Put whole units at random into buckets; in time order, use spans of neighbouring rows.

    The rows of one period share a bucket, unless the periods are too few to give an interval.
    """
    order = np.random.default_rng([random_state, 5]).permutation(units.max() + 1)[units]
    if time is None:
        return np.asarray(order % MAX_BUCKETS)
    if time.max() + 1 < FEWEST_SPANS:
        time = np.unique(time * (units.max() + 1) + order, return_inverse=True)[1]
    ranks = np.cumsum(np.bincount(time))[time] - 1
    spans = int(np.clip(len(time) // 30, FEWEST_SPANS, MAX_BUCKETS // 2))
    return np.unique(ranks * spans // len(time), return_inverse=True)[1]


TRAINING_ALLOWANCE = 1.2
"""Reweighting the validation rows misses the sampling error of the fits themselves. Of 1, 1.2 and
the root of 2, this widening comes nearest to 90% coverage in `benchmarks/paired.py`."""


def paired_difference(first: Array, second: Array) -> Array:
    """Return draws of `first` minus `second`. Both hold paired draws along their last axis."""
    return widened(first - second)


def widened(draws: Array) -> Array:
    """Allow for the fits' own sampling error in draws of a difference, a ratio or a score."""
    estimate = draws[..., :1]
    return estimate + TRAINING_ALLOWANCE * (draws - estimate)
