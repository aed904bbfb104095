"""Combines the out-of-fold predictions of several models into one.

Predictions have shape (models, rows) for values and (models, rows, classes) for probabilities.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize, nnls
from scipy.special import softmax

from biasvar.estimate import Array

MAX_CELLS = 100_000
"""Rows times classes that choose the weights."""
SMALLEST_PROBABILITY = 2e-3


@dataclass(frozen=True, eq=False)
class Stack:
    """Weights of zero or more, applied to each model's departure from the constant prediction."""

    weights: Array
    constant: Array

    def predict(self, predictions: Array) -> Array:
        combined = self.constant + np.tensordot(self.weights, self.terms(predictions), 1)
        return np.asarray(softmax(combined, axis=1) if predictions.ndim == 3 else combined)

    def terms(self, predictions: Array) -> Array:
        if predictions.ndim == 3:
            predictions = np.log(
                np.maximum(predictions, SMALLEST_PROBABILITY / predictions.shape[2])
            )
        return np.asarray(predictions - self.constant)


def fit_stack(predictions: Array, y: Array, weights: Array, loss: str) -> Stack:
    """Return the stack with the lowest loss; for classes, the lowest log loss."""
    step = -(-predictions[0].size // MAX_CELLS)
    empty = np.zeros(len(predictions))
    if predictions.ndim == 3:
        counts = np.bincount(y, weights, predictions.shape[2]) + 1e-3
        constant = np.log(counts / counts.sum())
        terms = Stack(empty, constant).terms(predictions[:, ::step])
        return Stack(_pool(terms, constant, y[::step], weights[::step]), constant)
    constant = np.asarray(np.average(y, weights=weights))
    terms = Stack(empty, constant).terms(predictions[:, ::step])
    return Stack(_regress(terms, constant, y[::step], weights[::step], loss), constant)


def _regress(terms: Array, constant: Array, y: Array, weights: Array, loss: str) -> Array:
    scale = float(np.std(y)) or 1.0
    terms, target = terms.T / scale, (y - constant) / scale
    emphasis = weights
    for _ in range(1 if loss == "squared" else 8):
        root = np.sqrt(emphasis)
        found = nnls(terms * root[:, None], target * root, maxiter=1000)[0]
        fitted = terms @ found
        if loss == "absolute":
            misses = np.abs(target - fitted)
            emphasis = weights / np.maximum(misses, 0.05 * misses.mean() + 1e-12)
        elif loss == "poisson":
            emphasis = weights / np.maximum(fitted * scale + constant, 0.05 * constant + 1e-12)
    return np.asarray(found)


def _pool(terms: Array, constant: Array, y: Array, weights: Array) -> Array:
    flat = terms.reshape(len(terms), -1)
    rows, shares = np.arange(len(y)), weights / weights.sum()
    # Holds the weights finite when the classes are perfectly separated.
    penalty = 0.5 / len(y)

    def cost(found: Array) -> tuple[float, Array]:
        chances = softmax(constant + (found @ flat).reshape(len(y), -1), axis=1)
        value = -shares @ np.log(chances[rows, y] + 1e-300) + penalty * found @ found
        chances[rows, y] -= 1
        return value, flat @ (chances * shares[:, None]).ravel() + 2 * penalty * found

    start = np.full(len(terms), 1 / len(terms))
    bounds = [(0, None)] * len(terms)
    return np.asarray(minimize(cost, start, jac=True, bounds=bounds, tol=1e-6).x)
