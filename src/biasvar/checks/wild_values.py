"""`wild-values`: a few targets so far out that they decide the figures."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np

from biasvar.checks.base import MOST_ROWS, Check, listed
from biasvar.checks.evidence import Evidence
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


def _needs_amounts(evidence: Evidence) -> str | None:
    return None if evidence.data.classes is None else "It needs a numeric target."


def wild_values(evidence: Evidence) -> Finding | None:
    data = evidence.data
    y, (known, best) = data.y.reshape(len(data), -1), _best_known(evidence)
    wild, output = np.array([], dtype=int), 0
    for output in range(y.shape[1]):
        if len(wild := _wild_rows(y[:, output], known, best[:, output])):
            break
    if not len(wild):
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
    if evidence.rejudge is not None and evidence.parts is not None:
        with suppress(BiasvarError):  # no time is left, or too few rows
            verdict, without = evidence.rejudge(kept)
            seen += (
                f" Without {'them' if several else 'it'} the verdict is {verdict} and the error is "
                f"{figure(without)}, not {figure(evidence.parts.error[0])}."
            )
            figures |= {
                "verdict_with": str(evidence.verdict),
                "verdict_without": str(verdict),
                "error_without": without,
            }
    return Finding(
        WILD_VALUES.code,
        f"{seen} The figures here keep every row.",
        "Check the source for a slip of typing or units, or a code for a missing value. Correct "
        "it or drop the row. If it is real, "
        f"pass {option('ignore', [WILD_VALUES.code])}, or judge by {option('loss', 'absolute')}.",
        figures,
        leads=True,
    )


def doubt_of(findings: Iterable[Finding]) -> str:
    """Return why the verdict is unclear if wild rows decide it, and otherwise nothing."""
    seen = next((one.evidence for one in findings if one.code == WILD_VALUES.code), {})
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


def _best_known(evidence: Evidence) -> tuple[Array, Array]:
    rows, predictions = evidence.reference or (evidence.rows, evidence.predictions)
    rows, first = np.unique(rows, return_index=True)
    return rows, predictions[first].reshape(len(rows), -1)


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


WILD_VALUES = Check("wild-values", wild_values, (_needs_amounts,), leading=True)
