"""The noise floor, from the predictions of reference models.

The constants come from median regressions against the true noise of the tuning worlds, and the
widths give 90% coverage there.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, ndtr

from biasvar.losses import LOSSES, Loss, most_likely
from biasvar.results import Array
from biasvar.stats.resampling import Normal
from biasvar.stats.spread import error_and_variance, pair_disagreement
from biasvar.stats.stacking import fit_stack

EXCESS_PER_VARIANCE = 0.8
"""The stack's own variance and bias, for each unit of variance between its halves."""
EXCESS_PER_DISAGREEMENT = 0.14
WIDTH_BELOW, WIDTH_ABOVE = 0.7, 0.45
"""The doubt in that excess, as a share of it. Unseen bias can only lower the floor."""
LEAST_WIDTH = 0.006
CROSS_FITS = 4
ROWS_FOR_CROSS_FITTING = 3000
"""With more rows, choosing a handful of weights flatters the stack by less than 0.2%."""


@dataclass(frozen=True, eq=False)
class Floor:
    """Draws of the noise, with the stack's error, weights and out-of-fold predictions."""

    noise: Array
    best_error: Array
    weights: Array
    predictions: Array


def estimate_floor(
    loss: Loss,
    y: Array,
    predictions: Array,
    weights: Array,
    mean: Callable[[Array], Array],
    normal: Normal,
) -> Floor:
    """Stack the references, and take the stack's own excess off its error.

    Parameters
    ----------
    predictions : shape (3, references, rows[, classes])
        From whole fits, then from fits on two disjoint halves.
    mean
        Returns draws of the mean of one value a row.
    """
    stack = fit_stack(predictions[0], y, weights, loss.name)
    stacked = np.array([stack.predict(level) for level in predictions])
    honest = _cross_fitted(predictions[0], y, weights, loss.name, stacked[0])
    classes = predictions.shape[3] if predictions.ndim == 4 else 0
    if loss.name == "poisson":
        stacked, honest = (np.maximum(values, 0.02 * y.mean()) for values in (stacked, honest))

    def error_of(scoring: Loss, predicted: Array) -> Array:
        predicted = np.broadcast_to(predicted, stacked[0].shape)
        labels = scoring.output == "labels"
        return mean(scoring.score(y, most_likely(predicted) if labels else predicted))

    # Weights chosen on these rows flatter the stack about as much as cross-fitting wrongs it.
    error = (error_of(loss, stacked[0]) + error_of(loss, honest)) / 2
    if loss.output == "labels":
        excess = EXCESS_PER_DISAGREEMENT * mean(pair_disagreement(most_likely(stacked[1:])))
    else:
        excess = EXCESS_PER_VARIANCE * mean(error_and_variance(loss, y, stacked[1:], weights)[1])
    share = excess / max(error[0], 1e-300)
    doubt = normal(5) * (LEAST_WIDTH + share[0] * np.where(normal(5) < 0, WIDTH_BELOW, WIDTH_ABOVE))
    noise = error * np.exp(doubt - share)

    smooth = LOSSES["brier"] if classes else loss
    lead = error_of(smooth, smooth.constant(y, weights, classes)) - error_of(smooth, honest)
    nothing = _no_signal(lead, len(y), normal)
    noise = np.where(nothing, error_of(loss, loss.constant(y, weights, classes)), noise)
    return Floor(noise, error, stack.weights, stacked[0])


def _cross_fitted(predictions: Array, y: Array, weights: Array, loss: str, whole: Array) -> Array:
    """Predict each row with weights chosen on other rows."""
    if len(y) > ROWS_FOR_CROSS_FITTING or len(y) < 2 * CROSS_FITS:
        return whole
    crossed = whole.copy()
    for part in range(CROSS_FITS):
        held = np.arange(len(y)) * CROSS_FITS // len(y) == part
        stack = fit_stack(predictions[:, ~held], y[~held], weights[~held], loss)
        crossed[held] = stack.predict(predictions[:, held])
    return crossed


def _no_signal(lead: Array, rows: int, normal: Normal) -> Array:
    """Mark the draws in which the stack's `lead` over a constant is chance.

    The odds of no signal are Schwarz's approximation to the Bayes factor.
    """
    score = max(lead[0], 0) / (np.std(lead) + 1e-300)
    chance = expit(np.log(rows / 3) / 2 - min(score, 30) ** 2 / 2)
    return np.asarray(ndtr(normal(6)) < chance)
