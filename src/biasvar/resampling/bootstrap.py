"""Sampling error, by reweighting the validation rows.

Every figure is carried as *draws*: an array whose first entry is the estimate and whose other
entries are its value under random reweightings. All figures from one table share the reweightings,
so their differences are paired. Only losses are reweighted; no model is ever fitted on a resample.
"""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from scipy.special import ndtri, stdtrit

from biasvar.estimate import LEVEL, Array

DRAWS = 1000
MAX_BUCKETS = 200
FEWEST_SPANS = 40
"""In time order, only the latest 30% of the spans validate, and a dozen give an interval."""
DEPENDENCE = 1.1
"""Cross-validated losses are not quite independent; this widening restores 90% coverage."""

Normal: TypeAlias = Callable[[int], Array]
"""Returns draws of a standard normal error, the same ones for the same number."""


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

    def __init__(self, buckets: Array, weights: Array | None, random_state: int, validating: float = 1.0) -> None:
        self._buckets, self._weights, self._random_state = buckets, weights, random_state
        self._count = count = int(buckets.max()) + 1
        # Few buckets call for Student's wider interval; the weights' variance supplies it.
        tail = (1 + LEVEL) / 2
        freedom = max(count * validating - 1, 2)
        widening = (stdtrit(freedom, tail) / ndtri(tail)) ** 2 * (freedom + 2) / freedom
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

    def normal(self, purpose: int) -> Array:
        """Return draws of a standard normal error that is independent of the rows."""
        draws = np.random.default_rng([self._random_state, 4, purpose]).standard_normal(DRAWS + 1)
        draws[0] = 0
        return draws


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
