"""Targets that look wrong, given the best out-of-fold predictions."""

from dataclasses import dataclass

import numpy as np

from biasvar.results import Array

# Chosen on the tuning worlds of benchmarks/findings.py, with and without planted faults.
SUREST, CLEAR = 0.3, 0.7
"""The shares of the rows, surest first, whose mistakes are compared."""
FLIP_RATES = 0.015, 0.23
PLATEAU, NEARLY_PLATEAU = 0.65, 0.4
"""The least ratio of the mistakes in the surest rows to those in the other clear rows. The lower
one holds where the difference is within sampling error."""
FEWEST_FLIPS = 6
WILD = 8
"""Local standard deviations. Student's noise with five degrees of freedom gets there in 0.03%."""
FEWEST_WILD, WILD_ROWS, WILD_SQUARES = 3, 0.003, 0.3
NORMAL_80 = 1.2816
"""Four in five standard normal errors are smaller than this."""


@dataclass(frozen=True, eq=False)
class Mislabels:
    """The estimated share of wrong targets, and the suspect rows with the likeliest first."""

    rate: float
    rows: Array


def flipped_labels(y: Array, probabilities: Array) -> Mislabels | None:
    """Find labels that are wrong at a steady rate, however clear the row.

    Where classes merely overlap, mistakes die away as the prediction grows surer. Flipped labels
    leave a plateau.
    """
    wrong = probabilities.argmax(axis=1) != y
    top = probabilities.max(axis=1)
    order = np.argsort(-top, kind="stable")
    cut, end = int(SUREST * len(y)), int(CLEAR * len(y))
    if wrong[order[:end]].sum() < FEWEST_FLIPS:
        return None
    surest, rest, rate = (wrong[rows].mean() for rows in (order[:cut], order[cut:end], order[:end]))
    # Always naming the commonest class also errs at a steady rate.
    learnt = wrong.mean() < 0.7 * (1 - np.bincount(y).max() / len(y))
    allowance = 2.5 * np.sqrt(rate * (1 - rate) * (1 / cut + 1 / (end - cut))) + 0.01
    level = surest >= (NEARLY_PLATEAU if rest - surest <= allowance else PLATEAU) * rest
    if not (learnt and level and FLIP_RATES[0] <= rate <= FLIP_RATES[1]):
        return None
    suspects = order[:end][wrong[order[:end]]]
    margins = top[suspects] - probabilities[suspects, y[suspects]]
    return Mislabels(float(rate), suspects[np.argsort(-margins, kind="stable")])


def wild_values(y: Array, predictions: Array) -> Mislabels | None:
    """Find targets far outside the scatter of the rows with like predictions."""
    misses = np.abs(y - predictions)
    scale = np.empty(len(y))
    for rows in np.array_split(np.argsort(predictions), np.clip(len(y) // 100, 1, 20)):
        scale[rows] = np.quantile(misses[rows], 0.8) / NORMAL_80
    low, high = np.quantile(y, [0.1, 0.9])
    # Where most targets are equal, or the fit is exact, ordinary misses dwarf the scale.
    wild = np.flatnonzero((misses > WILD * scale) & (misses > (high - low) / 2))
    if low == np.median(y) or len(wild) < max(FEWEST_WILD, WILD_ROWS * len(y)):
        return None
    if (misses[wild] ** 2).sum() < WILD_SQUARES * (misses**2).sum():
        return None
    return Mislabels(len(wild) / len(y), wild[np.argsort(-misses[wild], kind="stable")])
