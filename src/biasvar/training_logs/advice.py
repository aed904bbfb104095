"""What to try next, given how a training run went."""

import numpy as np

from biasvar.error_ladder import BIAS, VARIANCE, Ladder
from biasvar.estimate import figure
from biasvar.training_logs.log import Log
from biasvar.training_logs.verdict import FEWEST_EVALUATIONS, RunVerdict

WIDE_GAP = 1.5
"""A validation loss this many times the training loss makes regularising worth a try."""

_NETWORK = {
    BIAS: (
        "To fit better, try a larger network, an architecture that suits the data (convolutional "
        "for images, recurrent or attention for sequences), or another optimiser or learning rate."
    ),
    VARIANCE: "To generalise better, add dropout or weight decay, or get more data or augment it.",
}
_BOOSTING = {
    BIAS: "To fit better, try deeper trees, better features, or a higher learning rate.",
    VARIANCE: "To generalise better, try shallower trees, larger leaves, subsampling or more data.",
}
_FIRST_STEP = {
    RunVerdict.OVERFIT: "Use early stopping, and keep the model from the best {unit}.",
    RunVerdict.IMPROVING: "Train longer.",
    RunVerdict.CONVERGED: "More {unit}s at this learning rate will not help; a lower one may.",
    RunVerdict.STALLED: (
        "Check the learning rate, the scaling of the inputs and the labels, and that the model "
        "can fit one small batch. A model that was trained before this log began looks the same."
    ),
    RunVerdict.DIVERGED: (
        "Lower the learning rate, add warm-up or gradient clipping, and look for non-finite "
        "inputs or overflow in half precision."
    ),
    RunVerdict.UNCLEAR: (
        "Evaluate on held-out rows more often or for longer: {fewest} times at the least, and 20 "
        "or more to see a small rise."
    ),
}


def advise(verdict: RunVerdict, log: Log, ladder: Ladder | None) -> tuple[str, ...]:
    """Return the steps that fit, the most direct first."""
    steps = [_FIRST_STEP[verdict].format(unit=log.unit, fewest=FEWEST_EVALUATIONS)]
    if verdict in (RunVerdict.DIVERGED, RunVerdict.UNCLEAR):
        return tuple(steps)
    causes = {RunVerdict.OVERFIT: [VARIANCE], RunVerdict.STALLED: [BIAS]}.get(verdict, [])
    if ladder is not None:
        causes = [*ladder.advice, *causes]
    elif verdict == RunVerdict.CONVERGED:
        causes = [VARIANCE] if _ends_with_wide_gap(log) else [BIAS]
    remedies = _BOOSTING if log.unit == "round" else _NETWORK
    steps += [remedies[cause] for cause in dict.fromkeys(causes)]
    if ladder is None and verdict == RunVerdict.CONVERGED:
        steps.append(
            "A log alone cannot show underfitting: give the lowest attainable loss as noise."
        )
    return tuple(steps)


def on_the_ladder(ladder: Ladder, log: Log) -> str:
    """Say where the best epoch stands, and in what units the floor was taken."""
    gaps = " and ".join(f"{name} {figure(gap.value)}" for name, gap in ladder.gaps.items())
    floor = figure(ladder.rungs["floor"].value)
    return (
        f"With a floor of {floor} in {log.loss}, the ladder says {ladder.verdict.value!r}: {gaps}."
    )


def _ends_with_wide_gap(log: Log) -> bool:
    both = np.isfinite(log.train) & np.isfinite(log.validation)
    return bool(both.any() and log.validation[both][-1] > WIDE_GAP * log.train[both][-1] >= 0)
