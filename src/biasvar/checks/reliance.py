"""`dominant-feature`: one column, or one rare level, carries the model."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from biasvar.checks.association import unexplained
from biasvar.checks.base import Check, Skipped, needs_columns, needs_refits
from biasvar.checks.columns import BINS, Column
from biasvar.checks.evidence import Evidence
from biasvar.checks.refits import REFIT_ROWS, Contrast, refit
from biasvar.data.frames import count_columns, with_column_reordered
from biasvar.estimate import Array, figure
from biasvar.finding import Finding
from biasvar.models.training import Forms, TrainingSet, fit, predict_forms
from biasvar.resampling.splits import Fold, generator, sample
from biasvar.words import capital

FEWEST_COLUMNS = 4
SOME_GAIN = 0.1
"""The share of a constant's error that the model must remove for anything to carry it."""
FOLLOWS = 0.65
"""A column that explains this much of what the model learnt is worth a refit."""
STANDS_IN = 0.3
"""If another column explains this much, it would stand in for the first."""
RARE, FEWEST_ROWS, MOST_OF_THE_GAIN = 0.05, 5, 0.7
ENOUGH_VALIDATION = 300
CARRIES = 0.8
"""The share of its gain over a constant that the model must lose with the column."""


def dominant_feature(evidence: Evidence) -> Finding | None:
    columns, entries, weights = evidence.validated_columns, evidence.entries, evidence.weights
    constant = evidence.constant_losses[entries]
    gains = weights * (constant - evidence.losses[entries])
    if gains.sum() <= SOME_GAIN * (weights @ constant):
        return None
    if levels := [found for column in columns if (found := _rare_level(column, gains, weights))]:
        return max(levels, key=lambda finding: finding.evidence["gain_share"])
    if count_columns(evidence.data.X) < FEWEST_COLUMNS:
        raise Skipped(f"With fewer than {FEWEST_COLUMNS} columns, it is no surprise if one leads.")

    # A noisy model's predictions follow no column, so the references' are screened too.
    predicted = [p for p in (evidence.predictions[entries], evidence.best) if p is not None]
    units = evidence.data.units[evidence.validated]
    left = [
        [unexplained(column.values, matrix, units) for column in columns]
        for matrix in map(evidence.as_matrix, predicted)
    ]
    explained = 1 - np.min(left, axis=0)
    *_, second, first = np.sort(np.append(explained, 0))
    if first < FOLLOWS or second > STANDS_IN:
        return None
    return _carrying_column(evidence, columns[explained.argmax()])


def _carrying_column(evidence: Evidence, column: Column) -> Finding | None:
    context, folds = evidence.context, _few_folds(evidence)
    tested, shuffled = refit(evidence, folds, partial(_fit_with_shuffled, column.place))
    mean = context.resampler.mean
    baseline = evidence.data.mean(context.constant_losses(tested, tested), tested)
    # With all the rows the model does no worse, so that error often settles it with no second fit.
    usual = baseline * evidence.losses.mean() / evidence.constant_losses.mean()
    if evidence.data.mean(shuffled, tested) - usual < CARRIES * (baseline - usual):
        return None
    errors = Contrast(mean(tested, shuffled), mean(*refit(evidence, folds)), len(folds[0].train))
    without, intact = errors.strict[0], errors.lenient[0]
    if not (0 < CARRIES * (baseline - intact) <= without - intact and errors.worse(1)):
        return None
    return Finding(
        DOMINANT_FEATURE.code,
        f"{capital(column.title)} carries the model. Refitted on {errors.rows:,} rows with it "
        f"shuffled, the error goes from {figure(intact)} to {figure(without)}; a constant's is "
        f"{figure(baseline)}.",
        _next_step(column),
        {"column": column.name, "baseline": baseline}
        | errors.figures("error_without", "error_with"),
    )


def _rare_level(column: Column, gains: Array, weights: Array) -> Finding | None:
    if column.kind != "category" and len(column.edges) >= BINS // 2:
        return None
    _, first, levels, sizes = np.unique(column.values, True, True, True)
    row_shares = np.bincount(levels, weights) / weights.sum()
    shares = np.bincount(levels, gains) / gains.sum()
    shares[(row_shares > RARE) | (sizes < FEWEST_ROWS)] = 0
    if shares[top := shares.argmax()] < MOST_OF_THE_GAIN:
        return None
    level = column.level(first[top])
    row_share, gain_share = float(row_shares[top]), float(shares[top])
    return Finding(
        DOMINANT_FEATURE.code,
        f"The {row_share:.1%} of rows where {column.title} is {level} give "
        f"{min(gain_share, 1):.0%} of the model's gain over a constant.",
        f"{_next_step(column)} Score the other rows apart.",
        {"column": column.name, "level": level, "row_share": row_share, "gain_share": gain_share},
    )


def _next_step(column: Column) -> str:
    return (
        f"Check that {column.title} will be known, and will mean the same, when the model is used. "
        "If so this is no fault, but watch that column."
    )


def _few_folds(evidence: Evidence) -> list[Fold]:
    """Half-size training sets keep the two refits to the cost of one."""
    folds: list[Fold] = []
    data, rng = evidence.data, evidence.rng(3)
    for usual in evidence.folds:
        train, test = usual.train, usual.test
        size = min(max(len(train) // 2, ENOUGH_VALIDATION), REFIT_ROWS // 2)
        folds.append(Fold(sample(data, train, size, rng), sample(data, test, REFIT_ROWS // 4, rng)))
        if sum(len(fold.test) for fold in folds) >= ENOUGH_VALIDATION:
            break
    return folds


def _fit_with_shuffled(
    place: int, model: Any, training: TrainingSet, queries: Sequence[Any], forms: Sequence[str]
) -> list[Forms]:
    """Shuffle the column rather than drop it: the model may ask for it by name."""
    rng = generator(0, place)
    X, *asked = (
        with_column_reordered(table, place, rng.permutation(table.shape[0]))
        for table in (training.X, *queries)
    )
    fit(model, replace(training, X=X))
    return [predict_forms(model, table, training, forms) for table in asked]


DOMINANT_FEATURE = Check(
    "dominant-feature",
    dominant_feature,
    (needs_columns, needs_refits),
    explained_by=("target-leak",),
)
