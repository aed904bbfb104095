"""The folds that the user asks for with ``cv=``."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.model_selection import PredefinedSplit, TimeSeriesSplit

from biasvar.data.dataset import Dataset
from biasvar.estimate import Array
from biasvar.exceptions import InputError
from biasvar.resampling.splits import Fold, assign_folds, generator


def given_folds(data: Dataset, cv: Any, random_state: int, gap: int = 0) -> list[Fold]:
    """Return folds for a number, a splitter or pairs of training and validation rows."""
    if isinstance(cv, Integral):
        folds = _counted(data, int(cv), random_state)
    elif isinstance(cv, PredefinedSplit):
        folds = _listed(data, cv.split())
    elif hasattr(cv, "split") and not isinstance(cv, str):
        folds = _by_splitter(data, cv)
    elif isinstance(cv, Iterable) and not isinstance(cv, str):
        folds = _listed(data, cv)
    else:
        raise InputError(
            f"cv is {cv!r}. Pass a number of folds, a scikit-learn splitter, or a list of "
            "(training rows, validation rows)."
        )
    if gap and (time := data.time) is not None:
        folds = [Fold(f.train[time[f.train] < time[f.test].min() - gap], f.test) for f in folds]
    if not folds or not all(len(fold.train) and len(fold.test) for fold in folds):
        raise InputError("cv gives no folds, or an empty one. Each needs rows on both sides.")
    for fold in folds:
        if shared := int(np.isin(fold.test, fold.train, kind="table").sum()):
            raise InputError(
                f"A fold of cv validates on {shared:,} of its own training rows. Keep them apart."
            )
    return folds


def _counted(data: Dataset, count: int, random_state: int) -> list[Fold]:
    if not 2 <= count <= data.units.max() + 1:
        raise InputError(f"cv is {count}. Pass from 2 to {data.units.max() + 1:,} folds.")
    if data.time is not None:
        folds = _by_splitter(data, TimeSeriesSplit(count))
        return [Fold(_earlier(data, data.time, fold), fold.test) for fold in folds]
    rng = generator(random_state, 20)
    rows = rng.permutation(len(data))
    hands = assign_folds(data, rows, count, rng)
    return [Fold(rows[hands != hand], rows[hands == hand]) for hand in range(count)]


def _earlier(data: Dataset, time: Array, fold: Fold) -> Array:
    """Drop the training rows that share a moment or a group with the validation rows."""
    shared = np.isin(data.units[fold.train], data.units[fold.test])
    return np.asarray(fold.train[~shared & (time[fold.train] < time[fold.test].min())])


def _by_splitter(data: Dataset, splitter: Any) -> list[Fold]:
    rows = np.arange(len(data)) if data.time is None else np.argsort(data.time, kind="stable")
    groups = None if data.groups is None else data.groups[rows]
    try:
        pairs = list(splitter.split(data.features(rows), data.target(rows), groups))
    except ValueError as error:
        raise InputError(f"cv cannot split these rows. {error}") from error
    return [Fold(rows[train], rows[test]) for train, test in pairs]


def _listed(data: Dataset, pairs: Iterable[Any]) -> list[Fold]:
    folds = []
    for pair in pairs:
        if not hasattr(pair, "__len__") or len(pair) != 2:
            raise InputError("Each item of cv must be a pair: (training rows, validation rows).")
        folds.append(Fold(*(_usable(data, rows) for rows in pair)))
    return folds


def _usable(data: Dataset, given: Any) -> Array:
    """Turn positions in the user's table into positions among the rows that were kept."""
    rows = np.asarray(given)
    if rows.dtype == bool:
        rows = np.flatnonzero(rows)
    if rows.ndim != 1 or (len(rows) and (rows.dtype.kind not in "iu" or rows.min() < 0)):
        raise InputError(f"cv lists rows as {rows.ravel()[:3]}. Pass positions from 0, or a mask.")
    # Notes mean that rows were left out, perhaps the last ones.
    if not data.notes and rows.max(initial=0) >= len(data):
        raise InputError(f"cv lists row {rows.max():,}, but there are only {len(data):,} rows.")
    return np.searchsorted(data.positions, rows[np.isin(rows, data.positions)])
