"""Which rows train and which validate. Splits know no model, and exist before anything runs."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import PredefinedSplit

from biasvar.data.dataset import Dataset
from biasvar.estimate import Array
from biasvar.exceptions import InputError
from biasvar.words import counted

FOLDS = 5
ENOUGH_VALIDATION = 4_000
"""Independent rows that measure an ordinary error with a standard error of about 2.5%."""
AMPLE_VALIDATION = 20_000
"""Beyond this many, twice that standard error will do. It takes a quarter of the rows."""
MAX_TRAINING_ROWS = 400_000
MAX_VALIDATION_ROWS = 50_000
MAX_VALIDATION_CELLS = 2_000_000
"""Rows times classes in one fold's predictions."""
RECENT_SHARE = 0.3
"""In time order, the latest rows that validate. The earliest fit still has 70% of the history."""
RUNS_IN_A_BLOCK = 24
"""In time order, how many separate runs of rows each block gets, so that all span the history."""
FEWEST_TRAINING_UNITS = 4
"""One for each quarter of the training rows."""
UNEVEN = 1.15
"""Folds are balanced by size once the largest is this many times the mean."""
UNITS_PLACED_SINGLY = 20
"""For each fold, when balancing."""


@dataclass(frozen=True, eq=False)
class Fold:
    """Positions of the rows that train, and of the rows that validate."""

    train: Array
    test: Array


def check_seed(random_state: object) -> None:
    if not (isinstance(random_state, Integral) and int(random_state) >= 0):
        raise InputError(f"random_state is {random_state!r}. Pass a whole number, 0 or more.")


def generator(random_state: int, *purpose: int) -> np.random.Generator:
    """Return the random stream for one purpose, whatever else has been drawn."""
    return np.random.default_rng([random_state, *purpose])


def make_folds(
    data: Dataset, random_state: int, repeat: int = 0, *, only_needed: bool = False, gap: int = 0
) -> list[Fold]:
    """Return up to five folds that are stratified and keep groups and copies whole.

    With time, each fold validates on one recent span and trains on all that precedes it, less the
    last `gap` periods. With `only_needed`, a large table gets no more folds than a precise error
    takes.
    """
    rng = generator(random_state, 1, repeat)
    if data.time is not None:
        shares = 1 - RECENT_SHARE * np.arange(1, FOLDS + 1) / FOLDS
        folds = _forward_folds(data, data.time, shares, gap)
        return [_capped(data, fold.train, fold.test, rng) for fold in folds][::-1]
    numbers = assign_folds(data, np.arange(len(data)), FOLDS, rng)
    used = np.unique(numbers)[: _folds_needed(data) if only_needed else FOLDS]
    return [
        _capped(data, np.flatnonzero(numbers != number), np.flatnonzero(numbers == number), rng)
        for number in used
    ]


def _forward_folds(data: Dataset, time: Array, shares: Array, gap: int) -> list[Fold]:
    """Return folds whose validation begins after each of `shares` of the rows, earliest first.

    A period is never divided, so there are fewer folds where there are few periods.
    """
    if (periods := int(time.max()) + 1) < gap + 2:
        advice = "Pass a finer time or a smaller gap." if gap else "Pass a finer time."
        raise InputError(
            f"The time takes {counted(periods, 'distinct value')}, too few to train on some, leave "
            f"out {gap:,} and validate on the rest. {advice}"
        )
    starts = np.unique(np.maximum(np.quantile(time, shares, method="higher"), gap + 1))
    folds = []
    for start, end in zip(starts, [*starts[1:], periods], strict=True):
        test = np.flatnonzero((time >= start) & (time < end))
        train = np.flatnonzero((time < start - gap) & _apart_from(data, test))
        if len(np.unique(data.units[train])) >= FEWEST_TRAINING_UNITS:
            folds.append(Fold(_in_time_order(time, train), test))
    if not folds:
        raise InputError(
            "Too few rows come before the latest ones and outside their groups, so nothing can be "
            "trained. Check the time column; if every group spans the whole period, pass either "
            "time (to predict later rows) or groups (to predict new groups), not both."
        )
    return folds


def covering(folds: Sequence[Fold], rows: int) -> int:
    """Return how many of the first folds it takes to validate on `rows` rows."""
    totals = np.cumsum([len(fold.test) for fold in folds])
    return min(int(np.searchsorted(totals, rows)) + 1, len(folds))


def make_blocks(data: Dataset, rows: Array, count: int, rng: np.random.Generator) -> list[Array]:
    """Cut training rows into `count` disjoint blocks of like size and make-up.

    A block that lacks a rare class borrows one row of it from another block.
    """
    if count == 1:
        return [rows]
    numbers = assign_folds(data, rows, count, rng)
    blocks = [rows[numbers == number] for number in range(count)]
    return [_with_every_class(data, block, rows, rng) for block in blocks if len(block)]


def assign_folds(data: Dataset, rows: Array, count: int, rng: np.random.Generator) -> Array:
    """Give each of `rows` one of `count` folds, so that folds are alike and no unit is divided."""
    undivided = data.units.max() < len(data) - 1
    units = pd.factorize(data.units[rows])[0] if undivided else np.arange(len(rows))
    sizes = np.bincount(units)
    order = rng.permutation(len(sizes))
    fold_of_unit = np.empty(len(sizes), dtype=np.intp)
    if data.time is not None:
        first = np.empty(len(sizes), dtype=np.intp)
        first[units[::-1]] = rows[::-1]
        order = order[np.argsort(data.time[first[order]], kind="stable")]
        fold_of_unit[order] = _in_runs(len(order), count, rng)
    else:
        if data.groups is not None:  # so that the folds get like shares of the large groups
            order = order[np.argsort(-np.log2(sizes[order]).astype(int), kind="stable")]
        if data.classes is not None:
            strata = pd.factorize(_rarest_class(data.y[rows], units)[order])[0]
            order = order[np.argsort(strata.astype(np.int16), kind="stable")]
        fold_of_unit[order] = np.arange(len(order)) % count
    numbers = fold_of_unit[units]
    if len(sizes) < len(rows) and np.bincount(numbers).max() > UNEVEN * len(rows) / count:
        labels = np.zeros(len(rows), dtype=np.intp) if data.classes is None else data.y[rows]
        return _balanced(units, order, labels, count)
    return numbers


def _in_runs(length: int, count: int, rng: np.random.Generator) -> Array:
    """Assign runs of consecutive units. They shorten towards the present, so no fold is stale."""
    age = np.arange(length)[::-1] / length
    _, runs = np.unique((count * RUNS_IN_A_BLOCK * np.sqrt(age)).astype(int), return_inverse=True)
    turns = rng.permuted(np.tile(np.arange(count), (runs[0] // count + 1, 1)), axis=1)
    return np.asarray(turns.ravel()[runs])


def _balanced(units: Array, order: Array, labels: Array, count: int) -> Array:
    """Give each unit, large ones first, to the fold that has the least of its classes so far.

    All but the largest units go in bundles, taken in turn along `order`, to keep the loop short.
    """
    sizes, most = np.bincount(units), UNITS_PLACED_SINGLY * count
    bundle_of = np.empty(len(order), dtype=np.intp)
    bundle_of[order] = np.arange(len(order)) % most
    largest = order[np.argsort(-sizes[order], kind="stable")[:most]]
    bundle_of[largest] = most + np.arange(len(largest))
    bundles = pd.factorize(bundle_of[order])[0][np.argsort(order)][units]
    members = np.zeros((bundles.max() + 1, labels.max() + 1))
    np.add.at(members, (bundles, labels), 1)
    shares = members / np.maximum(members.sum(axis=0), 1)
    # The last column is the share of all rows, so that sizes count as much as a class does.
    shares = np.column_stack([shares, members.sum(axis=1) / len(units)])
    loads, fold_of = np.zeros((count, shares.shape[1])), np.empty(len(shares), dtype=np.intp)
    for bundle in np.argsort(-np.floor(np.log2(shares.max(axis=1))), kind="stable"):
        fold_of[bundle] = np.argmin(loads @ shares[bundle])
        loads[fold_of[bundle]] += shares[bundle]
    return np.asarray(fold_of[bundles])


def sample(data: Dataset, rows: Array, size: int, rng: np.random.Generator) -> Array:
    """Return about `size` of `rows`, in their order and with every class."""
    if len(rows) <= size:
        return rows
    kept = np.zeros(len(rows), dtype=bool)
    kept[rng.choice(len(rows), size, replace=False, shuffle=False)] = True
    return _with_every_class(data, rows[kept], rows, rng)


def sample_every_class(data: Dataset, size: int, rng: np.random.Generator) -> Array:
    """Return about `size` shuffled rows, with more than their share of the rare classes."""
    if data.classes is None or len(data) <= size:
        return rng.choice(len(data), min(len(data), size), replace=False)
    counts = np.bincount(data.y)
    chances = np.maximum(size / len(data), size / 10 / len(counts) / counts)
    return rng.permutation(np.flatnonzero(rng.random(len(data)) < chances[data.y]))


def _folds_needed(data: Dataset) -> int:
    """Rare classes, heavy tails and uneven weights all call for more validation rows."""
    if data.classes is None:
        squares = (data.y - data.y.mean(axis=0)) ** 2
        unevenness = np.max(np.var(squares / squares.mean(axis=0), axis=0)) / 3
    else:
        unevenness = 0.15 / (1 - np.bincount(data.y).max() / len(data))
    if data.weights is not None:
        unevenness = max(unevenness, 1) * np.mean(data.weights**2)
    rows = ENOUGH_VALIDATION * float(max(unevenness, 1))
    rows = min(rows, max(rows / 4, AMPLE_VALIDATION))
    needed = int(np.ceil(FOLDS * rows / (data.units.max() + 1)))
    # Leaving out just one fold would save almost nothing, since the folds share their blocks.
    return FOLDS if needed == FOLDS - 1 else needed


def _rarest_class(y: Array, units: Array) -> Array:
    if units.max() == len(units) - 1:
        return y
    common_first = np.argsort(-np.bincount(y)[y], kind="stable")
    rarest = np.empty(units.max() + 1, dtype=np.intp)
    rarest[units[common_first]] = y[common_first]
    return rarest


def _with_every_class(data: Dataset, block: Array, pool: Array, rng: np.random.Generator) -> Array:
    if data.classes is None:
        return block
    absent = np.flatnonzero(np.bincount(data.y[block], minlength=data.n_classes) == 0)
    lenders = [pool[data.y[pool] == label] for label in absent]
    borrowed = [rng.choice(rows) for rows in lenders if len(rows)]
    return in_fitting_order(data, np.append(block, borrowed), rng) if borrowed else block


def in_fitting_order(data: Dataset, rows: Array, rng: np.random.Generator) -> Array:
    """Shuffle, so that a sorted file cannot mislead a model's own splits; or sort by time."""
    if data.time is None:
        return rng.permutation(rows)
    return _in_time_order(data.time, rows)


def _in_time_order(time: Array, rows: Array) -> Array:
    return rows[np.lexsort((rows, time[rows]))]


def _capped(data: Dataset, train: Array, test: Array, rng: np.random.Generator) -> Fold:
    most = min(MAX_VALIDATION_ROWS, MAX_VALIDATION_CELLS // max(data.n_classes, 1))
    if len(test) > most:
        test = np.sort(rng.choice(test, most, replace=False))
    return Fold(in_fitting_order(data, sample(data, train, MAX_TRAINING_ROWS, rng), rng), test)


def _apart_from(data: Dataset, test: Array) -> Array:
    held = np.zeros(data.units.max() + 1, dtype=bool)
    held[data.units[test]] = True
    return ~held[data.units]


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
        return _forward_folds(data, data.time, np.arange(1, count + 1) / (count + 1), gap)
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
        if rows.size <= data.positions.max():
            raise InputError(f"A mask in cv has only {rows.size:,} values. Pass one for each row.")
        rows = np.flatnonzero(rows)
    if rows.ndim != 1 or (len(rows) and (rows.dtype.kind not in "iu" or rows.min() < 0)):
        raise InputError(f"cv lists rows as {rows.ravel()[:3]}. Pass positions from 0, or a mask.")
    # Notes mean that rows were left out, perhaps the last ones.
    if not data.notes and rows.max(initial=0) >= len(data):
        raise InputError(f"cv lists row {rows.max():,}, but there are only {len(data):,} rows.")
    return np.searchsorted(data.positions, rows[np.isin(rows, data.positions)])
