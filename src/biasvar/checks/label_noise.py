"""`wild-values` and `label-noise`: targets that look wrong."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from biasvar.checks.base import MOST_ROWS, Evidence, Skipped, check, listed
from biasvar.decomposition.verdict import judge
from biasvar.estimate import Array, figure
from biasvar.exceptions import BiasvarError
from biasvar.finding import Finding
from biasvar.words import counted, option

BY_CHANCE = 0.001
MOST_WILD = 0.02
"""A larger share of the rows is a part of the distribution."""
TAIL_ROWS, FEWEST_TAIL_ROWS = 30, 10
LIGHTEST_TAIL = 0.15
"""The tail index of the top 5% of a normal sample. Ties and bounds would make it seem 0."""
DECIDES = 0.25
"""The least share of the loss that the wild rows must hold."""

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
STRAY = 8
"""Local standard deviations. Student's noise with five degrees of freedom gets there in 0.03%."""
FEWEST_STRAY, STRAY_ROWS, STRAY_SQUARES = 3, 0.003, 0.3
SKEWED = 1.5
"""How much further a skewed target's one decile lies from the median than the other."""
NORMAL_80 = 1.2816
"""Four in five standard normal errors are smaller than this."""


@check("wild-values", leading=True)
def wild_values(evidence: Evidence) -> Finding | None:
    data = evidence.data
    if data.classes is not None:
        raise Skipped("It needs a numeric target.")
    rows, predictions = evidence.reference or (evidence.rows, evidence.predictions)
    known, first = np.unique(rows, return_index=True)
    y, best = data.y.reshape(len(data), -1), predictions[first].reshape(len(known), -1)
    for output in range(y.shape[1]):
        if len(wild := _wild_rows(y[:, output], known, best[:, output])):
            break
    else:
        return None
    # Fits that trained on a wild row err widely too, so a constant's error may be the fair scale.
    kept = np.delete(np.arange(len(data)), wild)
    constant = evidence.context.constant_losses(kept, np.arange(len(data)))
    error = min(data.mean(evidence.losses, evidence.rows), data.mean(constant[kept], kept))
    weights = data.weights_of(wild)
    if np.sum(constant[wild] * (1 if weights is None else weights)) < DECIDES * error * len(data):
        return None

    positions, rest = data.positions[wild].tolist(), y[kept, output]
    name = f"target {data.outputs[output]!r}" if y.shape[1] > 1 else "target"
    several = len(wild) > 1
    seen = (
        f"{counted(len(wild), 'row')} {'have' if several else 'has'} a {name} far beyond what the "
        f"other rows make likely: row{'s' * several} {listed(list(map(str, positions)))}, counting "
        f"from 0. {'The wildest' if several else 'It'} is {figure(y[wild[0], output])}; the others "
        f"run from {figure(rest.min())} to {figure(rest.max())}."
    )
    figures: dict[str, Any] = {"count": len(wild), "rows": positions[:MOST_ROWS]}
    if evidence.reassess is not None:
        with suppress(BiasvarError):  # no time is left, or too few rows
            other = evidence.reassess(kept)
            verdict, without = judge(other).verdict, float(other.parts.error[0])
            seen += (
                f" Without {'them' if several else 'it'} the verdict is {verdict} and the error is "
                f"{figure(without)}, not {figure(evidence.parts.error[0])}."
            )
            figures |= {
                "verdict_with": str(evidence.judgement.verdict),
                "verdict_without": str(verdict),
                "error_without": without,
            }
    return Finding(
        wild_values.code,
        f"{seen} The figures here keep every row.",
        "Check the source for a slip of typing or units, or a code for a missing value. Correct "
        "it or drop the row. If it is real, "
        f"pass {option('ignore', [wild_values.code])}, or judge by {option('loss', 'absolute')}.",
        figures,
        leads=True,
    )


def doubt_of(findings: Iterable[Finding]) -> str:
    """Return why the verdict is unclear if wild rows decide it, and otherwise nothing."""
    seen = next((one.evidence for one in findings if one.code == wild_values.code), {})
    if seen.get("verdict_with") != seen.get("verdict_without"):
        return (
            f"The figures turn on {counted(seen['count'], 'wild target')}. On the other "
            f"rows the verdict is {seen['verdict_without']}."
        )
    return ""


def beyond_the_tail(distances: Array) -> Array:
    """Return the positions of the values that the tail of the others cannot explain, largest first.

    In a tail of index g, the log of the ratio of the two largest values is exponential with mean
    g. Hill's estimate of g comes from the next values down, so a heavy tail excuses a wide gap.

    References
    ----------
    Hill, B. M. (1975). A simple general approach to inference about the tail of a distribution.

    Examples
    --------
    >>> claims = np.random.default_rng(0).lognormal(0, 2, 1000)
    >>> beyond_the_tail(claims).tolist(), beyond_the_tail(np.append(claims, 1e9)).tolist()
    ([], [1000])
    """
    most = max(int(MOST_WILD * len(distances)), 2)
    size = min(most + TAIL_ROWS + 1, len(distances))
    top = np.argpartition(-distances, size - 1)[:size]
    top = top[np.lexsort((top, -distances[top]))]
    logs = np.log(distances[top][distances[top] > 0])
    gaps = -np.diff(logs)[: max(min(most, len(logs) - FEWEST_TAIL_ROWS - 1), 0)]
    for count in np.flatnonzero(gaps > -np.log(BY_CHANCE) * LIGHTEST_TAIL)[::-1] + 1:
        tail = logs[count : count + TAIL_ROWS + 1]
        rows, index = len(tail) - 1, max(np.mean(tail[:-1] - tail[-1]), LIGHTEST_TAIL)
        if (1 + gaps[count - 1] / (rows * index)) ** -rows < BY_CHANCE:
            return top[:count]
    return top[:0]


def _wild_rows(y: Array, known: Array, best: Array) -> Array:
    """Look at the targets themselves, which no fit can blur, and then at the residuals."""
    distances = np.abs(y - np.median(y))
    misses = distances.copy()
    misses[known] = np.abs(y[known] - best)
    wild = beyond_the_tail(distances)
    if len(wild):
        # Rows that are predicted well are a kind of their own, such as a rare and costly plan.
        return wild if np.median(misses[wild] / distances[wild]) > 0.5 else wild[:0]
    # A residual is the target's fault only where the target is further out than the prediction.
    odd = distances[known] > np.abs(best - np.median(y))
    wild = known[beyond_the_tail(misses[known] * odd)]
    return wild[distances[wild] > np.quantile(distances, 1 - MOST_WILD)]


@dataclass(frozen=True, eq=False)
class Mislabels:
    """The estimated share of wrong targets, and the suspect rows with the likeliest first."""

    rate: float
    rows: Array


def _needs_reference(evidence: Evidence) -> None:
    if evidence.reference is None:
        raise Skipped("It needs the reference models' predictions for these rows, and none ran.")


@check("label-noise", _needs_reference, explained_by=("wild-values",))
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
        label_noise.code,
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
    stray = np.flatnonzero((misses > STRAY * scale) & (misses > (high - low) / 2))
    if len(stray) < max(FEWEST_STRAY, STRAY_ROWS * len(y)):
        return None
    if (misses[stray] ** 2).sum() < STRAY_SQUARES * (misses**2).sum():
        return None
    return Mislabels(len(stray) / len(y), stray[np.argsort(-misses[stray], kind="stable")])
