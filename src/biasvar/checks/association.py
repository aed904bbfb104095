"""Tests of association that the screens share. None fits a model."""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc, fdtrc

from biasvar.estimate import Array

FEWEST_CHANCE_CHANGES = 10
"""With fewer changes of class expected by chance, seeing none proves nothing."""
FEWEST_EXPECTED = 5
"""Neighbouring bins are merged until the smaller set expects about this many rows in each."""


def unexplained(column: Array, target: Array, units: Array, *, classes: bool = False) -> float:
    """Return the share of the target's variance that no function of the column explains.

    Rows that are neighbours in the column's order differ by noise alone. The rows must come
    shuffled. Neighbours from one unit are not compared, since they are alike for other reasons.

    Examples
    --------
    >>> x = np.random.default_rng(0).uniform(-1, 1, 500)
    >>> round(unexplained(x, x**2, np.arange(500)), 2)
    0.0
    """
    order = np.argsort(column, kind="stable")
    apart = units[order[1:]] != units[order[:-1]]
    first, second = target[order[:-1]][apart], target[order[1:]][apart]
    if classes:
        shares = np.bincount(target) / len(target)
        expected = len(first) * (1 - shares @ shares)
        borders = int(np.count_nonzero(shares)) - 1
        if expected < FEWEST_CHANCE_CHANGES + borders:
            return 1.0
        return float(max(int((first != second).sum()) - borders, 0) / expected)
    expected = 2 * len(first) * target.var(axis=0).sum()
    if len(first) < FEWEST_CHANCE_CHANGES or not expected:
        return 1.0
    return float(((first - second) ** 2).sum() / expected)


@dataclass(frozen=True, eq=False)
class LevelEffect:
    """A one-way analysis of variance. Variances are summed over the target's columns.

    Attributes
    ----------
    means, sizes
        For each level that occurs, in order.
    between
        The variance of the levels' true means: their sampling error has been taken out.
    p_value
        The p-value of there being no effect.
    """

    means: Array
    sizes: Array
    between: float
    within: float
    p_value: float

    @property
    def share(self) -> float:
        return self.between / (self.between + self.within) if self.between else 0.0

    @property
    def roughness(self) -> float:
        """Near 0 where neighbouring levels have like means; near 1 where order means nothing."""
        weights = 1 / (1 / self.sizes[1:] + 1 / self.sizes[:-1])
        steps = (np.diff(self.means, axis=0) ** 2).sum(axis=1) - self.within / weights
        return float(np.average(steps, weights=weights) / 2 / self.between) if self.between else 0.0


def level_effect(levels: Array, values: Array) -> LevelEffect:
    """Compare the means of `values`, shape (rows, columns), among levels numbered from 0."""
    sizes = np.bincount(levels)
    centre = values.mean(axis=0)
    centred = values - centre
    sums = np.column_stack([np.bincount(levels, column) for column in centred.T])[sizes > 0]
    sizes = sizes[sizes > 0]
    means, rows, count = sums / sizes[:, None], len(levels), len(sizes)
    explained, total = float((sums * means).sum()), float((centred**2).sum())
    if count in (1, rows) or not total:
        return LevelEffect(means + centre, sizes, 0.0, total / rows, 1.0)
    within = max(total - explained, 1e-12 * total) / (rows - count)
    between = max(explained - (count - 1) * within, 0) / rows
    p_value = float(fdtrc(count - 1, rows - count, explained / (count - 1) / within))
    return LevelEffect(means + centre, sizes, between, within, p_value)


def shift(first: Array, second: Array) -> tuple[float, float]:
    """Return the total variation distance between two sets of bin numbers, and its p-value.

    Examples
    --------
    >>> distance, p_value = shift(np.repeat([0, 1], [50, 50]), np.repeat([0, 1], [90, 10]))
    >>> round(distance, 2), p_value < 1e-6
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
