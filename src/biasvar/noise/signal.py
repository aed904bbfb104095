"""Whether the rows show a signal, and whether they could have shown one."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.stats import rankdata

from biasvar.estimate import Array
from biasvar.fitting.context import Context
from biasvar.losses import Loss
from biasvar.resampling.splits import Fold

SIGNIFICANT_RANKING = 2.6
"""Standard errors. Chance alone passes this about once in 200 tables."""


def baseline_draws(context: Context, folds: Sequence[Fold], loss: Loss | None = None) -> Array:
    """Return draws of the error of the best constant; in time order, one fitted on the past."""
    rows = np.concatenate([fold.test for fold in folds])
    pairs = [(rows, rows)] if context.data.time is None else [(f.train, f.test) for f in folds]
    scoring = replace(context, loss=loss or context.loss)
    return context.resampler.mean(rows, np.hstack([scoring.constant_losses(*p) for p in pairs]))


def effective_rows(context: Context, rows: Array) -> float:
    """Return how many independent, equally telling rows the given ones are worth.

    This is Kish's effective size of the groups' weights, or of their shares in the target's
    variance if that is lower. So a rare class is worth about three rows for each of its own.
    """
    data, rows = context.data, np.unique(rows)
    weights = np.ones(len(rows)) if data.weights is None else data.weights[rows]
    targets = _targets(context, rows)
    squares = ((targets - np.average(targets, axis=0, weights=weights)) ** 2).sum(axis=1)

    def kish(values: Array) -> float:
        totals = np.bincount(data.units[rows], values / (values.max() or 1))
        return float(totals.sum() ** 2 / (totals @ totals or 1))

    # The squares of a normal variable have a third of the effective size of their number.
    return min(kish(weights), 3 * kish(weights * squares))


def ranking_score(context: Context, rows: Array, predictions: Array) -> float:
    """Return by how many standard errors held-out predictions rank the rows better than chance.

    It is Spearman's test, which for two classes is the Mann-Whitney test of the AUC.
    """
    rows, first = np.unique(rows, return_index=True)
    truth, predicted = (
        (ranks := rankdata(values, axis=0)) - ranks.mean(axis=0)
        for values in (_targets(context, rows), predictions[first].reshape(len(rows), -1))
    )
    draws = context.resampler.mean(rows, (truth * predicted).sum(axis=1))
    by_chance = np.sqrt(np.sum((truth.T @ truth) * (predicted.T @ predicted)) / len(rows) ** 3)
    return float(draws[0] / max(draws.std(), by_chance, 1e-300))


def _targets(context: Context, rows: Array) -> Array:
    y, classes = context.data.y[rows], context.data.n_classes
    return y[:, None] == np.arange(classes) if classes else y.reshape(len(rows), -1)
