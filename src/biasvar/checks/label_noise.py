"""`label-noise`: targets that look wrong, given the best held-out predictions."""

from dataclasses import dataclass

import numpy as np

from biasvar.checks.base import MOST_ROWS, Check, Skipped, listed, needs_reference
from biasvar.checks.evidence import Evidence
from biasvar.estimate import Array
from biasvar.finding import Finding
from biasvar.words import option

FEWEST_ROWS = 50
# Chosen on the tuning worlds of benchmarks/findings.py, with and without planted faults.
CLEAR = 0.7
"""The share of the rows, surest first, whose mistakes are fitted."""
FLIP_RATES = 0.02, 0.23
PLATEAU = 0.45
"""The least share of those mistakes that the steady rate must account for."""
LEAST_DEVIANCE = 3
"""Twice the log-likelihood that the steady rate must add: a one-sided test at about 4%."""
OVERLAP_POWERS = 0.7, 1, 1.5, 2, 3, 5
OVERLAP_END = 0.25
"""Overlap that starts early (a power under 2) goes on to at least this rate in the last rows."""
STRETCHES = 70
FEWEST_FLIPS = 6
WILD = 8
"""Local standard deviations. Student's noise with five degrees of freedom gets there in 0.03%."""
FEWEST_WILD, WILD_ROWS, WILD_SQUARES = 3, 0.003, 0.3
SKEWED = 1.5
"""How much further a skewed target's one decile lies from the median than the other."""
NORMAL_80 = 1.2816
"""Four in five standard normal errors are smaller than this."""


@dataclass(frozen=True, eq=False)
class Mislabels:
    """The estimated share of wrong targets, and the suspect rows with the likeliest first."""

    rate: float
    rows: Array


def label_noise(evidence: Evidence) -> Finding | None:
    assert evidence.reference is not None
    data, (rows, best) = evidence.data, evidence.reference
    if len(rows) < FEWEST_ROWS:
        raise Skipped(f"It needs at least {FEWEST_ROWS} validation rows.")
    y = data.y[rows]
    if data.classes is None:
        outputs = zip(y.reshape(len(y), -1).T, best.reshape(len(y), -1).T, strict=True)
        wrong = next(filter(None, (stray_values(*pair) for pair in outputs)), None)
    else:
        wrong = flipped_labels(y, best)
    if wrong is None:
        return None
    worst = wrong.rows[:MOST_ROWS]
    positions = data.positions[rows[worst]].tolist()
    figures = {"rate": wrong.rate, "rows": positions}
    if data.classes is None:
        seen = f"{wrong.rate:.1%} of the targets lie far outside the scatter of like rows."
        step = f"Correct slips of unit or typing, or else try {option('loss', 'absolute')}."
    else:
        figures["given"], figures["likely"] = (
            list(map(str, data.classes[labels]))
            for labels in (y[worst], best[worst].argmax(axis=1))
        )
        seen = (
            f"About {wrong.rate:.0%} of the labels look wrong: that many are contradicted even in "
            "the clearest rows, where classes do not overlap."
        )
        step = "Correct those that are wrong: that lowers the noise, which no model can."
    return Finding(
        LABEL_NOISE.code,
        f"{seen} The likeliest are rows {listed(list(map(str, positions[:3])))}, counting from 0.",
        f"Check the rows in the evidence against their source. {step}",
        figures,
    )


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
    rate, deviance = _plateau(wrong[clear])
    least = max(FLIP_RATES[0], PLATEAU * wrong[clear].mean())
    if deviance <= LEAST_DEVIANCE or not least <= rate <= FLIP_RATES[1]:
        return None
    suspects = clear[wrong[clear]]
    margins = top[suspects] - probabilities[suspects, y[suspects]]
    return Mislabels(rate, suspects[np.argsort(-margins, kind="stable")])


def _plateau(wrong: Array) -> tuple[float, float]:
    """Fit ``rate + height * rank ** power`` to mistakes in order of confidence.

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
    probability = np.clip(rates[:, None, None] + overlap, 0.002, None)
    likelihood = (np.log(probability) @ mistakes + np.log1p(-probability) @ (rows - mistakes)).max(
        axis=1
    )
    return float(rates[likelihood.argmax()]), float(2 * (likelihood.max() - likelihood[0]))


def stray_values(y: Array, predictions: Array) -> Mislabels | None:
    """Find targets far outside the scatter of the rows with like predictions.

    A skewed target is judged on a log scale, where large claims or prices are ordinary.
    """
    low, middle, high = np.quantile(y, [0.1, 0.5, 0.9])
    if middle in (low, high):  # most targets are equal, so any other dwarfs the scale
        return None
    short, long = sorted([middle - low, high - middle])
    if long > SKEWED * short:
        start = low if middle - low == short else high
        y, predictions = (np.arcsinh((values - start) / short) for values in (y, predictions))
    misses = np.abs(y - predictions)
    scale = np.empty(len(y))
    for rows in np.array_split(np.argsort(predictions), np.clip(len(y) // 100, 1, 20)):
        scale[rows] = np.quantile(misses[rows], 0.8) / NORMAL_80
    low, high = np.quantile(y, [0.1, 0.9])
    # Where the fit is exact, ordinary misses dwarf the scale.
    wild = np.flatnonzero((misses > WILD * scale) & (misses > (high - low) / 2))
    if len(wild) < max(FEWEST_WILD, WILD_ROWS * len(y)):
        return None
    if (misses[wild] ** 2).sum() < WILD_SQUARES * (misses**2).sum():
        return None
    return Mislabels(len(wild) / len(y), wild[np.argsort(-misses[wild], kind="stable")])


LABEL_NOISE = Check("label-noise", label_noise, (needs_reference,), explained_by=("wild-values",))
