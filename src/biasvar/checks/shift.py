"""Whether two sets of rows fill the same bins alike."""

import numpy as np
from scipy.special import chdtrc

from biasvar.estimate import Array

FEWEST_EXPECTED = 5
"""Neighbouring bins are merged until the smaller set expects about this many rows in each."""


def shift(first: Array, second: Array) -> tuple[float, float]:
    """Return the total variation distance between two sets of bin numbers, and its p-value.

    Examples
    --------
    >>> distance, chance = shift(np.repeat([0, 1], [50, 50]), np.repeat([0, 1], [90, 10]))
    >>> round(distance, 2), chance < 1e-6
    (0.4, True)
    """
    width = max(first.max(), second.max()) + 1
    counts = np.array([np.bincount(bins, minlength=width) for bins in (first, second)])
    sizes = counts.sum(axis=1, keepdims=True)
    shares = counts.sum(axis=0) / sizes.sum()
    merged = ((shares.cumsum() - shares / 2) * sizes.min() / FEWEST_EXPECTED).astype(int)
    counts = np.array([np.bincount(merged, row) for row in counts])
    expected = sizes * counts.sum(axis=0) / sizes.sum()
    distance = float(np.abs(np.diff(counts / sizes, axis=0)).sum() / 2)
    freedom = np.count_nonzero(expected[0]) - 1
    statistic = ((counts - expected) ** 2 / np.maximum(expected, 1)).sum()
    return distance, float(chdtrc(freedom, statistic)) if freedom else 1.0
