"""The noise floor, from the predictions of reference models.

The constants come from median regressions against the true noise of the tuning worlds, and the
widths give 90% coverage there.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, ndtr

from biasvar.estimate import Array
from biasvar.losses import LOSSES, Loss, most_likely
from biasvar.noise.stacking import fit_stack
from biasvar.resampling.bootstrap import Normal
from biasvar.variance import error_and_variance, pair_disagreement

EXCESS_PER_VARIANCE = 0.8
"""The stack's own variance and bias, for each unit of variance between its halves."""
EXCESS_PER_DISAGREEMENT = 0.16
WIDTH_BELOW, WIDTH_ABOVE = 1.0, 0.45
"""The doubt in that excess, as a share of it. Unseen bias can only lower the floor."""
USUAL_EXCESS = 0.08
"""The share of the stack's error taken off when there was no time to measure it."""
LEAST_WIDTH = 0.008
NULL_ROWS = 8
"""With this many rows, a lead of zero leaves even odds on there being any signal."""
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
    halves: Array | None,
    weights: Array,
    centre: Array,
    mean: Callable[[Array], Array],
    normal: Normal,
) -> Floor:
    """Stack the references, and take the stack's own excess off its error.

    Parameters
    ----------
    predictions : shape (references, rows[, classes])
    halves : shape (2, references, the first rows[, classes])
        The predictions of fits on two disjoint halves, if there was time for them.
    mean
        Returns draws of the mean of one value for each of the first rows.
    """
    stack = fit_stack(predictions, y, weights, loss, centre)
    classes = predictions.shape[2] if predictions.ndim == 3 else 0
    stacked = stack.predict(predictions, centre)
    honest = _cross_fitted(predictions, y, weights, loss, centre, stacked)

    def error_of(scoring: Loss, predicted: Array) -> Array:
        predicted = np.broadcast_to(predicted, stacked.shape)
        labels = scoring.output == "labels"
        return mean(scoring.score(y, most_likely(predicted) if labels else predicted))

    def fair_error(scoring: Loss) -> Array:
        # Weights chosen on these rows flatter the stack about as much as cross-fitting wrongs it.
        return (error_of(scoring, stacked) + error_of(scoring, honest)) / 2

    error = fair_error(loss)
    share = np.array([USUAL_EXCESS])
    if halves is not None:
        pair = np.array([stack.predict(half, centre[: half.shape[1]]) for half in halves])
        share = mean(_excess(loss, y, pair, weights)) / max(error[0], 1e-300)
    doubt = normal(5) * (LEAST_WIDTH + share[0] * np.where(normal(5) < 0, WIDTH_BELOW, WIDTH_ABOVE))
    noise = error * np.exp(doubt - share)

    smooth = LOSSES["brier"] if classes else loss
    lead = error_of(smooth, smooth.constant(y, weights, classes)) - fair_error(smooth)
    nothing = _no_signal(lead, len(y), normal)
    noise = np.where(nothing, error_of(loss, loss.constant(y, weights, classes)), noise)
    return Floor(noise, error, stack.weights, stacked)


def _excess(loss: Loss, y: Array, pair: Array, weights: Array) -> Array:
    """Return the stack's excess over the noise at each row, from its fits on the two halves."""
    if loss.output == "labels":
        return EXCESS_PER_DISAGREEMENT * pair_disagreement(most_likely(pair))
    rows = pair.shape[1]
    return EXCESS_PER_VARIANCE * error_and_variance(loss, y[:rows], pair, weights[:rows])[1]


def _cross_fitted(predictions: Array, y: Array, weights: Array, loss: Loss, centre: Array, whole: Array) -> Array:
    """Predict each row with weights chosen on other rows."""
    if len(y) > ROWS_FOR_CROSS_FITTING or len(y) < 2 * CROSS_FITS:
        return whole
    crossed = whole.copy()
    for part in range(CROSS_FITS):
        held = np.arange(len(y)) * CROSS_FITS // len(y) == part
        stack = fit_stack(predictions[:, ~held], y[~held], weights[~held], loss, centre[~held])
        crossed[held] = stack.predict(predictions[:, held], centre[held])
    return crossed


def _no_signal(lead: Array, rows: int, normal: Normal) -> Array:
    """Mark the draws in which the stack's `lead` over a constant is chance.

    The odds of no signal are Schwarz's approximation to the Bayes factor.
    """
    score = max(lead[0], 0) / (np.std(lead) + 1e-300)
    chance = expit(np.log(rows / NULL_ROWS) / 2 - min(score, 30) ** 2 / 2)
    return np.asarray(ndtr(normal(6)) < chance)
