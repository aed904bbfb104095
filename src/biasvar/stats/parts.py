"""Carries error and variance from the sizes that were fitted to the size of the whole table."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from biasvar.results import Array

Normal: TypeAlias = Callable[[int], Array]
"""Returns draws of a standard normal error, the same ones for the same number."""


@dataclass(frozen=True, eq=False)
class Measured:
    """Figures at each training size, largest first. The matrices have shape (sizes, draws).

    Attributes
    ----------
    variance
        NaN at the largest size, where there is only one fit to a fold.
    disagreement
        For labels, the chance that two fits differ. None otherwise.
    wobble
        The relative standard error of the variance, from its spread between folds.
    """

    sizes: Array
    error: Array
    variance: Array
    disagreement: Array | None
    wobble: float


def carry(measured: Measured, rows: int, normal: Normal) -> tuple[Array, Array]:
    """Return draws of the error and of the variance of a fit on `rows` rows."""
    sizes, error = measured.sizes, measured.error
    tiny = 1e-12 * error[0, 0] + 1e-300
    spread = measured.variance if measured.disagreement is None else measured.disagreement
    spread = np.maximum(spread, tiny)
    slope = 0.7
    if len(sizes) > 2 and np.isfinite(spread[2, 0]):
        slope = np.clip(np.log(spread[2] / spread[1]) / np.log(sizes[1] / sizes[2]), 0, 1.3)
    variance = spread[1] * (sizes[1] / rows) ** slope
    if measured.disagreement is not None:
        variance = 0.3 * variance
    fall = np.maximum(error[1] - error[0], 0) / np.maximum(error[1], tiny)
    full = error[0] * (1 - fall) ** (0.6 * np.log(rows / sizes[0]) / np.log(sizes[0] / sizes[1]))
    return full, np.minimum(variance * np.exp(0.15 * normal(0)), full)


@dataclass(frozen=True, eq=False)
class Parts:
    """Draws of the parts at full size. Noise, bias and variance sum to `error` in every draw."""

    error: Array
    noise: Array
    bias: Array
    variance: Array
    baseline: Array


def reconcile(error: Array, variance: Array, floor: Array, baseline: Array) -> Parts:
    """Split off the noise. No floor lies above the model's own error without its variance."""
    noise = np.clip(floor, 0, np.minimum(error - variance, baseline))
    return Parts(error, noise, np.maximum(error - variance - noise, 0), variance, baseline)
