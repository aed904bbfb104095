"""Variance from the predictions of independent fits."""

import numpy as np

from biasvar.estimate import Array
from biasvar.losses import Loss


def error_and_variance(
    loss: Loss, y: Array, predictions: Array, weights: Array | None = None
) -> tuple[Array, Array]:
    """Return each row's mean loss over the fits, and the part of it that is variance.

    Variance is the mean loss minus the loss of the central prediction, enlarged by what a finite
    number of fits leaves in that centre. It is NaN where the fits are too few to show any.
    """
    error = np.mean([loss.score(y, prediction) for prediction in predictions], axis=0)
    removed = 1 - loss.leftover(len(predictions))
    if len(predictions) < 2 or removed <= 0:
        return error, np.full(len(y), np.nan)
    gain = error - loss.score(y, loss.centre(predictions))
    if (power := loss.additive_power) == 1:
        return error, gain / removed
    single, gained = np.average(error, weights=weights), np.average(gain, weights=weights)
    if gained <= 0:
        return error, np.zeros(len(y))
    limit = single**power - (single**power - (single - gained) ** power) / removed
    return error, gain * (single - max(limit, 0) ** (1 / power)) / gained


def pair_disagreement(labels: Array) -> Array:
    """Return each row's chance that two fits differ, from shape (fits, rows, classes)."""
    fits = len(labels)
    if fits < 2:
        return np.full(labels.shape[1], np.nan)
    return (1 - (labels.mean(axis=0) ** 2).sum(axis=1)) * fits / (fits - 1)


def vote_disagreement(labels: Array) -> Array:
    """Return each row's share of fits that differ from the vote."""
    return 1 - labels.mean(axis=0).max(axis=1)


def spread_of_fits(loss: Loss, y: Array, predictions: Array, weights: Array | None) -> Array:
    """Return the standard errors of the mean error and variance that come from having few fits.

    They are jackknife estimates that leave out one of up to ten batches of fits at a time.
    """
    if len(predictions) < 4:
        return np.zeros(2)
    batches = np.array_split(np.arange(len(predictions)), min(len(predictions), 10))
    without = [
        np.average(
            error_and_variance(loss, y, np.delete(predictions, batch, axis=0), weights),
            axis=1,
            weights=weights,
        )
        for batch in batches
    ]
    return np.asarray(np.std(without, axis=0) * np.sqrt(len(batches) - 1))
