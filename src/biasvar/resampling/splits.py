"""Which rows train and which validate. A plan knows no model, and exists before anything runs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from biasvar.data.dataset import Dataset
from biasvar.estimate import Array
from biasvar.exceptions import InputError

FOLDS = 5
ENOUGH_VALIDATION = 5_900
"""Independent rows that measure an ordinary error to within 2%."""
MAX_TRAINING_ROWS = 400_000
MAX_VALIDATION_ROWS = 50_000
MAX_VALIDATION_CELLS = 2_000_000
"""Rows times classes in one fold's predictions."""
RECENT_SHARE = 0.3
"""In time order, the latest rows that validate. The earliest fit still has 70% of the history."""
RUNS_IN_A_BLOCK = 24
"""In time order, how many separate runs of rows each block gets, so that all span the history."""


@dataclass(frozen=True, eq=False)
class Fold:
    """Positions of the rows that train, and of the rows that validate."""

    train: Array
    test: Array


def generator(random_state: int, *purpose: int) -> np.random.Generator:
    """Return the random stream for one purpose, whatever else has been drawn."""
    return np.random.default_rng([random_state, *purpose])


def make_folds(
    data: Dataset, random_state: int, repeat: int = 0, *, only_needed: bool = False, gap: int = 0
) -> list[Fold]:
    """Return up to five folds that are stratified and keep groups and copies whole.

    With time, each fold validates on one recent period and trains on all that precedes it,
    less the last `gap` periods.
    With `only_needed`, a large table gets no more folds than a precise error takes.
    """
    rng = generator(random_state, 1, repeat)
    if data.time is not None:
        return _forward_folds(data, data.time, gap, rng)
    rows = np.arange(len(data))
    hands = assign_folds(data, rows, FOLDS, rng)
    used = hands < (_folds_needed(data) if only_needed else FOLDS)
    return _folds_from(data, rows[used], hands[used], rng)


def within_period_folds(data: Dataset, random_state: int, repeat: int = 0) -> list[Fold]:
    """Return folds that validate on the rows of `make_folds` but train on both sides of them.

    They measure what could be known of a period from within it. Without time they are the same.
    """
    folds = make_folds(data, random_state, repeat, only_needed=True)
    if data.time is None:
        return folds
    rng = generator(random_state, 2, repeat)
    recent = np.concatenate([fold.test for fold in folds])
    return _folds_from(data, recent, assign_folds(data, recent, FOLDS, rng), rng)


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
    hands = assign_folds(data, rows, count, rng)
    blocks = [rows[hands == hand] for hand in range(count)]
    return [_with_every_class(data, block, rows, rng) for block in blocks if len(block)]


def assign_folds(data: Dataset, rows: Array, hands: int, rng: np.random.Generator) -> Array:
    """Give each of `rows` a hand, so that hands are alike and no unit is divided."""
    units = data.units[rows] if data.units.max() < len(data) - 1 else np.arange(len(rows))
    units = pd.factorize(units)[0]
    sizes = np.bincount(units)
    first = np.empty(len(sizes), dtype=np.intp)
    first[units[::-1]] = rows[::-1]
    order = rng.permutation(len(sizes))
    if data.time is not None:
        order = order[np.argsort(data.time[first[order]], kind="stable")]
        # Runs shorten towards the present, so that no hand is staler than another.
        age = np.arange(len(order))[::-1] / len(order)
        runs = np.unique((hands * RUNS_IN_A_BLOCK * np.sqrt(age)).astype(int), return_inverse=True)[
            1
        ]
        turns = rng.permuted(np.tile(np.arange(hands), (runs[0] // hands + 1, 1)), axis=1)
        dealt = turns.ravel()[runs]
    else:
        if data.groups is not None:  # so that the hands get like shares of the large groups
            order = order[np.argsort(-np.log2(sizes[order]).astype(int), kind="stable")]
        if data.classes is not None:
            strata = pd.factorize(_rarest_class(data.y[rows], units)[order])[0]
            order = order[np.argsort(strata.astype(np.int16), kind="stable")]
        dealt = np.arange(len(order)) % hands
    hand_of_unit = np.empty(len(order), dtype=np.intp)
    hand_of_unit[order] = dealt
    return hand_of_unit[units]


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
    """Rare classes, heavy tails and uneven weights all make a row tell less."""
    if data.classes is None:
        squares = (data.y - data.y.mean(axis=0)) ** 2
        unevenness = np.max(np.var(squares / squares.mean(axis=0), axis=0)) / 3
    else:
        unevenness = 0.15 / (1 - np.bincount(data.y).max() / len(data))
    if data.weights is not None:
        unevenness = max(unevenness, 1) * np.mean(data.weights**2)
    return int(np.ceil(FOLDS * ENOUGH_VALIDATION * max(unevenness, 1) / (data.units.max() + 1)))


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
    return _in_fitting_order(data, np.append(block, borrowed), rng) if borrowed else block


def _in_fitting_order(data: Dataset, rows: Array, rng: np.random.Generator) -> Array:
    """Shuffle, so that a sorted file cannot mislead a model's own splits; or sort by time."""
    if data.time is None:
        return rng.permutation(rows)
    return rows[np.lexsort((rows, data.time[rows]))]


def _fold(data: Dataset, train: Array, test: Array, rng: np.random.Generator) -> Fold:
    most = min(MAX_VALIDATION_ROWS, MAX_VALIDATION_CELLS // max(data.n_classes, 1))
    if len(test) > most:
        test = np.sort(rng.choice(test, most, replace=False))
    return Fold(_in_fitting_order(data, sample(data, train, MAX_TRAINING_ROWS, rng), rng), test)


def _apart_from(data: Dataset, test: Array) -> Array:
    held = np.zeros(data.units.max() + 1, dtype=bool)
    held[data.units[test]] = True
    return ~held[data.units]


def _folds_from(data: Dataset, rows: Array, hands: Array, rng: np.random.Generator) -> list[Fold]:
    tests = [rows[hands == hand] for hand in np.unique(hands)]
    return [_fold(data, np.flatnonzero(_apart_from(data, test)), test, rng) for test in tests]


def _forward_folds(data: Dataset, time: Array, gap: int, rng: np.random.Generator) -> list[Fold]:
    shares = 1 - RECENT_SHARE * np.arange(1, FOLDS + 1) / FOLDS
    starts = np.unique(np.quantile(time, shares, method="higher"))
    folds = []
    for start, end in zip(starts, [*starts[1:], time.max() + 1], strict=True):
        test = np.flatnonzero((time >= start) & (time < end))
        train = np.flatnonzero((time < start - gap) & _apart_from(data, test))
        if len(np.unique(data.units[train])) >= 4:
            folds.append(_fold(data, train, test, rng))
    if not folds:
        raise InputError(
            "Too few rows come before the latest ones and outside their groups, so nothing can be "
            "trained. Check the time column; if every group spans the whole period, pass either "
            "time (to predict later rows) or groups (to predict new groups), not both."
        )
    return folds[::-1]
