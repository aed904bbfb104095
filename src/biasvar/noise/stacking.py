"""Combines the out-of-fold predictions of several models into one.

Predictions have shape (models, rows) for values and (models, rows, classes) for probabilities.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize, nnls
from scipy.special import softmax

from biasvar.estimate import Array
from biasvar.losses import LOSSES, Loss, get_loss
from biasvar.models.estimators import blend_probabilities, blend_values, log_probabilities

MAX_CELLS = 100_000
"""Rows times classes that choose the weights."""
SMALLEST_MEAN = 0.02
"""Under a deviance, the lowest prediction as a share of the target's mean."""


@dataclass(frozen=True, eq=False)
class Stack:
    """Weights of zero or more, applied to each model's departure from a centre.

    `shift` is then added to values, which are held above `lowest`.
    """

    weights: Array
    shift: float = 0.0
    lowest: float = -np.inf

    def predict(self, predictions: Array, centre: Array) -> Array:
        if predictions.ndim == 3:
            return blend_probabilities(predictions, self.weights, centre)
        return np.maximum(blend_values(predictions, self.weights, centre) + self.shift, self.lowest)


def mean_target(y: Array, weights: Array | None, classes: int) -> Array:
    """Return the mean of the values, or the classes' shares."""
    return LOSSES["brier" if classes else "squared"].constant(y, weights, classes)


def fit_stack(
    predictions: Array, y: Array, weights: Array, loss: Loss, centre: Array | None = None
) -> Stack:
    """Return the stack with the lowest loss; for classes, the lowest log loss.

    `centre` holds the `mean_target` of each row's own training rows, and allows a shift under a
    loss that aims elsewhere than at the mean. The default is the mean of `y`, with no shift.
    """
    loss = get_loss(loss)
    shifts = centre is not None and (loss.objective is None or bool(loss.objective.quantile))
    if centre is None:
        classes = predictions.shape[2] if predictions.ndim == 3 else 0
        centre = np.broadcast_to(mean_target(y, weights, classes), predictions.shape[1:])
    few = slice(None, None, -(-predictions[0].size // MAX_CELLS))
    predictions, y, weights, centre = predictions[:, few], y[few], weights[few], centre[few]
    if predictions.ndim == 3:
        logs = np.log(centre + 1e-9)
        return Stack(_pool(log_probabilities(predictions) - logs, logs, y, weights))
    scale, root = float(np.std(y)) or 1.0, np.sqrt(weights)
    terms = (predictions - centre) / scale
    start = nnls((terms * root).T, (y - centre) / scale * root, maxiter=1000)[0]
    if loss.quadratic:
        return Stack(start)
    lowest = SMALLEST_MEAN * y.mean() if loss.objective and loss.objective.power else -np.inf
    terms = np.vstack([terms, np.full(len(y), float(shifts))])
    unit, step = np.average(loss.score(y, np.maximum(centre, lowest)), weights=weights), 1e-3

    def cost(found: Array) -> tuple[float, Array]:
        above, below = (
            loss.score(y, np.maximum(centre + scale * (found @ terms + side), lowest))
            * (weights / weights.sum() / (unit or 1))
            for side in (step, -step)
        )
        return float((above + below).sum() / 2), terms @ (above - below) / (2 * step)

    bounds = [(0, None)] * len(start) + [(None, None)]
    found = minimize(cost, np.append(start, 0), jac=True, bounds=bounds, tol=1e-5).x
    return Stack(found[:-1], float(found[-1] * scale * shifts), lowest)


def _pool(terms: Array, centre: Array, y: Array, weights: Array) -> Array:
    flat = terms.reshape(len(terms), -1)
    rows, shares = np.arange(len(y)), weights / weights.sum()
    # Holds the weights finite when the classes are perfectly separated.
    penalty = 0.5 / len(y)

    def cost(found: Array) -> tuple[float, Array]:
        probabilities = softmax(centre + (found @ flat).reshape(len(y), -1), axis=1)
        value = -shares @ np.log(probabilities[rows, y] + 1e-300) + penalty * found @ found
        probabilities[rows, y] -= 1
        return value, flat @ (probabilities * shares[:, None]).ravel() + 2 * penalty * found

    start = np.full(len(terms), 1 / len(terms))
    bounds = [(0, None)] * len(terms)
    return np.asarray(minimize(cost, start, jac=True, bounds=bounds, tol=1e-6).x)
