"""Targets that look wrong, given the best out-of-fold predictions."""

from dataclasses import dataclass

import numpy as np

from biasvar.estimate import Array

# Chosen on the tuning worlds of benchmarks/findings.py, with and without planted faults.
CLEAR = 0.7
"""The share of the rows, surest first, whose mistakes are fitted."""
FLIP_RATES = 0.02, 0.23
PLATEAU = 0.45
"""The least share of those mistakes that the steady rate must account for."""
EVIDENCE = 3
"""Twice the log-likelihood that the steady rate must add: a one-sided test at about 4%."""
OVERLAP_POWERS = 0.7, 1, 1.5, 2, 3, 5
OVERLAP_END = 0.25
"""Overlap that starts early (a power under 2) goes on to at least this rate in the last rows."""
STRETCHES = 70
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
    clear = order[: int(CLEAR * len(y))]
    # Always naming the commonest class also errs at a steady rate.
    learnt = wrong.mean() < 0.7 * (1 - np.bincount(y).max() / len(y))
    if not learnt or wrong[clear].sum() < FEWEST_FLIPS:
        return None
    rate, evidence = _plateau(wrong[clear])
    least = max(FLIP_RATES[0], PLATEAU * wrong[clear].mean())
    if evidence <= EVIDENCE or not least <= rate <= FLIP_RATES[1]:
        return None
    suspects = clear[wrong[clear]]
    margins = top[suspects] - probabilities[suspects, y[suspects]]
    return Mislabels(rate, suspects[np.argsort(-margins, kind="stable")])


def _plateau(wrong: Array) -> tuple[float, float]:
    """Fit ``rate + height * rank ** power`` to mistakes in order of sureness.

    Return the rate, and twice the log-likelihood that it adds to the best fit without one.
    """
    stretches = np.array_split(wrong, min(STRETCHES, len(wrong)))
    rows, mistakes = np.array([(len(stretch), stretch.sum()) for stretch in stretches]).T
    rank = (rows.cumsum() - rows / 2) / len(wrong)
    rates, heights = np.arange(61) / 200, np.linspace(0, 0.6, 61)
    overlap = np.concatenate(
        [
            np.outer(heights[(power >= 2) | (heights >= OVERLAP_END * CLEAR**power)], rank**power)
            for power in OVERLAP_POWERS
        ]
    )
    # The lower bound keeps one stray mistake among the surest rows from deciding the test.
    chance = np.clip(rates[:, None, None] + overlap, 0.002, None)
    likelihood = (np.log(chance) @ mistakes + np.log1p(-chance) @ (rows - mistakes)).max(axis=1)
    return float(rates[likelihood.argmax()]), float(2 * (likelihood.max() - likelihood[0]))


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
