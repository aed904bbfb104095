"""The noise floor, from the predictions of reference models."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from biasvar.losses import Loss, most_likely
from biasvar.results import Array
from biasvar.stats.parts import Normal
from biasvar.stats.spread import error_and_variance
from biasvar.stats.stacking import fit_stack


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
    stack = fit_stack(predictions[0], y, weights, loss.name)
    stacked = np.array([stack.predict(level) for level in predictions])
    scored = most_likely(stacked) if loss.output == "labels" else stacked
    error = mean(loss.score(y, scored[0]))
    variance = (
        0 if loss.output == "labels" else mean(error_and_variance(loss, y, scored[1:], weights)[1])
    )
    return Floor(error - 0.7 * variance * (1 + 0.5 * normal(5)), error, stack.weights, stacked[0])
