"""Whether one column, or one rare level, carries the model."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from biasvar.checks.association import unexplained
from biasvar.checks.columns import BINS, Column
from biasvar.checks.refits import REFIT_ROWS, Contrast, Skipped, refit
from biasvar.checks.samples import Samples
from biasvar.data.frames import count_columns, with_column_reordered
from biasvar.estimate import Array
from biasvar.models.training import Answers, TrainingSet, fit_and_predict
from biasvar.resampling.splits import Fold, generator, sample

FEWEST_COLUMNS = 4
SOME_GAIN = 0.1
"""The share of a constant's error that the model must remove for anything to carry it."""
FOLLOWS = 0.65
"""A column that explains this much of what the model learnt is worth a refit."""
RARE, FEWEST_ROWS, MOST_OF_THE_GAIN = 0.05, 5, 0.7
ENOUGH_VALIDATION = 300


@dataclass(frozen=True, eq=False)
class Reliance:
    """The error with a column shuffled before fitting, against the error with it intact."""

    column: Column
    errors: Contrast
    baseline: float


@dataclass(frozen=True, eq=False)
class RareLevel:
    """A level with a small share of the rows, and a large share of the gain over a constant."""

    column: Column
    level: str
    row_share: float
    gain_share: float


def probe_reliance(samples: Samples) -> Reliance | RareLevel | None:
    found, data, columns = samples.assessment.found, samples.data, samples.validated_columns
    rows, entries = samples.validated, samples.entries
    constant = found.context.constant_losses(rows, rows)
    gains = samples.weights * (constant - found.by_size[1][0][entries])
    if gains.sum() < SOME_GAIN * (samples.weights @ constant):
        return None
    levels = [level for column in columns if (level := _rare_level(column, gains, samples.weights))]
    if levels:
        return max(levels, key=lambda level: level.gain_share)
    if count_columns(data.X) < FEWEST_COLUMNS:
        raise Skipped(f"With fewer than {FEWEST_COLUMNS} columns, it is no surprise if one leads.")

    # A noisy model's predictions follow no column, so the references' are screened too.
    predicted = [p for p in (found.predictions[entries], samples.best) if p is not None]
    left = [
        [unexplained(column.values, matrix, data.units[rows]) for column in columns]
        for matrix in map(samples.as_matrix, predicted)
    ]
    if 1 - np.min(left) < FOLLOWS:
        return None
    column, folds = columns[np.min(left, axis=0).argmin()], _few_folds(samples)
    context, shuffled = found.context, partial(_fit_without, column.place)
    tested, losses = refit(context, found.spec, folds)
    without = context.resampler.mean(*refit(context, found.spec, folds, shuffled))
    errors = Contrast(without, context.resampler.mean(tested, losses), len(folds[0].train))
    return Reliance(column, errors, data.mean(context.constant_losses(tested, tested), tested))


def _rare_level(column: Column, gains: Array, weights: Array) -> RareLevel | None:
    if column.kind != "category" and len(column.edges) >= BINS // 2:
        return None
    _, first, levels, sizes = np.unique(column.values, True, True, True)
    row_shares = np.bincount(levels, weights) / weights.sum()
    shares = np.bincount(levels, gains) / gains.sum()
    shares[(row_shares > RARE) | (sizes < FEWEST_ROWS)] = 0
    if shares[top := shares.argmax()] < MOST_OF_THE_GAIN:
        return None
    level = str(column.cells.iloc[first[top]])
    return RareLevel(column, level, float(row_shares[top]), float(shares[top]))


def _few_folds(samples: Samples) -> list[Fold]:
    """Half-size training sets keep the two refits to the cost of one."""
    folds: list[Fold] = []
    data, rng = samples.data, samples.rng(3)
    for trial in samples.assessment.found.folds:
        train, test = trial.fold.train, trial.fold.test
        size = min(max(len(train) // 2, ENOUGH_VALIDATION), REFIT_ROWS // 2)
        folds.append(Fold(sample(data, train, size, rng), sample(data, test, REFIT_ROWS // 4, rng)))
        if sum(len(fold.test) for fold in folds) >= ENOUGH_VALIDATION:
            break
    return folds


def _fit_without(place: int, model: Any, training: TrainingSet, queries: Sequence[Any]) -> Answers:
    """Shuffle the column rather than drop it: the model may ask for it by name."""
    rng = generator(0, place)
    X, *asked = (
        with_column_reordered(table, place, rng.permutation(table.shape[0]))
        for table in (training.X, *queries)
    )
    return fit_and_predict(model, TrainingSet(**vars(training) | {"X": X}), asked)
