"""The folds that the user asks for with ``cv=``."""

from collections.abc import Iterable, Sequence
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.model_selection import PredefinedSplit

from biasvar.data.dataset import Dataset
from biasvar.estimate import Array
from biasvar.exceptions import InputError
from biasvar.resampling.splits import Fold, assign_folds, forward_folds, generator


def given_folds(data: Dataset, cv: Any, random_state: int, gap: int = 0) -> list[Fold]:
    """Return folds for a number, a splitter or pairs of training and validation rows."""
    if isinstance(cv, Integral):
        folds = _counted(data, int(cv), random_state, gap)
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
    if gap and data.time is not None:
        folds = [_with_gap(data.time, fold, gap) for fold in folds]
    if not folds or not all(len(fold.train) and len(fold.test) for fold in folds):
        raise InputError("cv gives no folds, or an empty one. Each needs rows on both sides.")
    for fold in folds:
        if shared := int(np.isin(fold.test, fold.train, kind="table").sum()):
            raise InputError(
                f"A fold of cv validates on {shared:,} of its own training rows. Keep them apart."
            )
    return folds


def cautions(data: Dataset, folds: Sequence[Fold]) -> tuple[str, ...]:
    """Return a note for each way in which the user's folds go against their groups or time."""
    notes, groups, time = [], data.groups, data.time
    if groups is not None and any(np.isin(groups[f.test], groups[f.train]).any() for f in folds):
        notes.append(
            "cv puts rows of one group on both sides of a split, so the error is not that on new "
            "groups. For that, use a splitter such as GroupKFold, or leave cv out."
        )
    if time is not None and any(time[f.train].max() > time[f.test].min() for f in folds):
        notes.append(
            "cv trains on rows that come after its validation rows, so the error is not that of a "
            "forecast. For that, use a splitter such as TimeSeriesSplit, or leave cv out."
        )
    return tuple(notes)


def _counted(data: Dataset, count: int, random_state: int, gap: int) -> list[Fold]:
    if not 2 <= count <= data.units.max() + 1:
        raise InputError(f"cv is {count}. Pass from 2 to {data.units.max() + 1:,} folds.")
    if data.time is not None:
        return forward_folds(data, data.time, np.arange(1, count + 1) / (count + 1), gap)
    rng = generator(random_state, 20)
    rows = rng.permutation(len(data))
    numbers = assign_folds(data, rows, count, rng)
    return [Fold(rows[numbers != number], rows[numbers == number]) for number in range(count)]


def _with_gap(time: Array, fold: Fold, gap: int) -> Fold:
    start = time[fold.test].min(initial=time.max())
    return Fold(fold.train[time[fold.train] < start - gap], fold.test)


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
