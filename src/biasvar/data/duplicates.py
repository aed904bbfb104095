"""Copies: rows repeated, target included, far more often than chance would repeat them."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from biasvar.data.frames import codes, columns, distinct
from biasvar.estimate import Array

RARE_TWINS = 0.01
"""A repeat is a copy if independent columns would give the row fewer twins than this."""
CHANCE_DISAGREEMENT = 0.05
"""Copies never differ in their target. Where this share of repeats do, chance made them."""
DEFAULT_SHARE, DEFAULT_LEAD = 0.05, 3
"""A column's default fills this share of the rows, and this many times any other's share."""
FEWEST_FOR_MULTIPLES = 12
"""With this many distinct rows, all their counts share a factor by chance once in 4,000."""


def find_copies(X: Any, y: Array) -> Array | None:
    """Return a number for each row that only its copies share, or None if there are none."""
    same_features = _refine(np.zeros(len(y), dtype=np.intp), _comparable(X))
    if same_features.max() == len(y) - 1:
        return None
    same = _refine(same_features, y)
    counts = np.bincount(same)
    multiple = int(np.gcd.reduce(counts))
    if multiple > 1 and len(counts) >= FEWEST_FOR_MULTIPLES:
        occurrence = pd.Series(same).groupby(same).cumcount().to_numpy()
        return pd.factorize(same * len(y) + occurrence // multiple)[0]

    log_chance = _log_chance(X) + _log_chance(y)
    unlikely = log_chance + np.log(len(y)) < np.log(RARE_TWINS)
    copied = unlikely & (counts[same] > 1)
    repeats = len(y) - same_features.max() - 1
    disagreeing = len(counts) - same_features.max() - 1
    # Dependent columns make chance repeats look unlikely, but leave most repeats likely.
    mostly_likely = copied.sum() < 0.5 * (counts[same] > 1).sum()
    if not copied.any() or (mostly_likely and disagreeing > CHANCE_DISAGREEMENT * repeats):
        return None
    return pd.factorize(np.where(copied, same, -1 - np.arange(len(y))))[0]


def equal_rows(X: Any, y: Array) -> Array:
    """Return a number for each row that the rows with the same features and target share."""
    return _refine(_refine(np.zeros(len(y), dtype=np.intp), _comparable(X)), y)


def _comparable(X: Any) -> Any:
    """Return dense rows that are equal where those of `X` are."""
    return (
        np.asarray(X @ np.random.default_rng(0).random((X.shape[1], 2)))
        if sparse.issparse(X)
        else X
    )


def _refine(same: Array, X: Any) -> Array:
    """Split sets of equal rows by each column, reading only the rows that still have a twin."""
    labels = same.copy()
    open_rows = np.arange(len(same))
    for column in columns(X):
        open_rows = open_rows[np.bincount(labels)[labels[open_rows]] > 1]
        if not len(open_rows):
            break
        values = codes(column.take(open_rows))
        finer = pd.factorize(labels[open_rows] * (values.max() + 1) + values)[0]
        labels[open_rows] = labels.max() + 1 + finer
    return pd.factorize(labels)[0]


def _log_chance(X: Any) -> Array:
    """Return the log chance that another row matches each row, were the columns independent.

    Empty cells are the exception. A dormant account has zeros, gaps or defaults in every column for
    one reason, so all of a row's empty cells together count as the rarest of them.
    """
    if sparse.issparse(X):
        present = (X != 0).astype(float)
        others = np.maximum(np.asarray(present.sum(axis=0)).ravel() - 1, 1)
        return np.asarray(present @ np.log(others / (X.shape[0] - 1)))
    total, rarest_empty = np.zeros(len(X)), np.zeros(len(X))
    for column in columns(X):
        values, levels = distinct(column)
        counts = np.bincount(values)
        log_chance = np.log(np.maximum(counts - 1, 1) / (len(values) - 1))[values]
        empty = _is_empty(levels, counts)[values]
        total += np.where(empty, 0, log_chance)
        rarest_empty = np.minimum(rarest_empty, np.where(empty, log_chance, 0))
    return total + rarest_empty


def _is_empty(levels: pd.Index, counts: Array) -> Array:
    """Mark the values that mean "nothing". Where there are only two, zero is not special."""
    runner_up = np.sort(counts)[-2:][0]
    default = counts >= max(DEFAULT_SHARE * counts.sum(), DEFAULT_LEAD * runner_up)
    zero = levels.isin([0] if levels.dtype.kind in "iuf" else []) & (len(levels) > 2)
    return np.asarray(default | levels.isna() | zero)
