"""Lays the predictions of independent fits out in a plane."""

from collections.abc import Sequence

import numpy as np

from biasvar.estimate import Array

GOLDEN_ANGLE = np.pi * (3 - np.sqrt(5))


def scatter(folds: Sequence[Array], variance: float) -> Array:
    """Return a point for each fit, with mean zero and mean squared length `variance`.

    Each of `folds` has the fits along its first axis. They are placed by classical scaling, so
    fits that predict alike lie close. That fixes no orientation, so each fold gets its own turn.
    """
    points = []
    for index, predictions in enumerate(folds):
        deviations = (predictions - predictions.mean(axis=0)).reshape(len(predictions), -1)
        lengths, axes = np.linalg.eigh(deviations @ deviations.T / deviations.shape[1])
        plane = axes[:, -2:] * np.sqrt(np.maximum(lengths[-2:], 0))
        points.append((plane - plane.mean(axis=0)) @ [1j, 1] * np.exp(1j * GOLDEN_ANGLE * index))
    darts = np.concatenate(points)
    if spread := np.mean(np.abs(darts) ** 2):
        darts *= np.sqrt(variance / spread)
    return np.column_stack([darts.real, darts.imag])


def aim(misses: Array, bias: float) -> tuple[float, float]:
    """Return a point whose squared length is `bias`. Its height is the part that is an offset."""
    size = np.sqrt(np.mean(misses**2))
    upward = float(np.clip(misses.mean() / size, -1, 1)) if size else 0.0
    return float(np.sqrt(bias * (1 - upward**2))), float(np.sqrt(bias) * upward)
