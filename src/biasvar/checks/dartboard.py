"""A model's refits as darts thrown at the best prediction known."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from biasvar.checks.base import Evidence
from biasvar.decomposition.measurement import Measurement
from biasvar.estimate import Array

MOST_DARTS = 40
GOLDEN_ANGLE = np.pi * (3 - np.sqrt(5))


@dataclass(frozen=True, eq=False)
class Dartboard:
    """One dart for each refit on a disjoint block. The bullseye is the origin.

    Distances are in the square root of the loss. The squared distance of the darts' centre from
    the bullseye is the bias, and their mean squared distance from that centre is the variance.

    Attributes
    ----------
    points
        Shape (refits, 2).
    centre
        The mean of the points.
    radius
        The square root of the whole error, which gives the board its scale.
    block_rows
        The training rows of each refit. The scatter is scaled from that size to all the rows.
    """

    points: Array
    centre: tuple[float, float]
    radius: float
    block_rows: int

    @property
    def offset(self) -> float:
        """The distance of the darts' centre from the bullseye: the square root of the bias."""
        return float(np.hypot(*self.centre))

    @property
    def scatter(self) -> float:
        """Their root mean squared distance from that centre: the square root of the variance."""
        return float(np.sqrt(np.mean(np.sum((self.points - self.centre) ** 2, axis=1))))


def make_dartboard(evidence: Evidence) -> Dartboard | None:
    """Return the darts, or None without refits or where bias cannot be told from noise."""
    measurement, parts = evidence.measurement, evidence.parts
    if not isinstance(measurement, Measurement) or evidence.floor is None:
        return None
    count = 4 if has_quarters(measurement) else 2
    folds = [fits.levels[count].predictions for fits in measurement.folds]
    centre = _aim(evidence.misses, parts.bias[0])
    points = lay_out(folds[: MOST_DARTS // len(folds[0])], max(parts.variance[0], 0)) + centre
    return Dartboard(points, centre, float(np.sqrt(parts.error[0])), round(measurement.size(count)))


def has_quarters(measurement: Measurement) -> bool:
    """Say whether every fold has enough fits on quarters to show more than its halves do."""
    return 4 in measurement.by_row and len(measurement.fits(4)) > 2


def lay_out(folds: Sequence[Array], variance: float) -> Array:
    """Return a point for each fit, with mean zero and mean squared length `variance`.

    Each of `folds` has the fits along its first axis. They are placed by classical scaling, so
    fits that predict alike lie close. That fixes no orientation, so each fold is rotated.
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


def _aim(misses: Array, bias: float) -> tuple[float, float]:
    """Return a point whose squared length is `bias`. Its height is the part that is an offset."""
    size = np.sqrt(np.mean(misses**2))
    upward = float(np.clip(misses.mean() / size, -1, 1)) if size else 0.0
    return float(np.sqrt(bias * (1 - upward**2))), float(np.sqrt(bias) * upward)
