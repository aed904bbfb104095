"""What a training log shows beside its verdict, and what to try next."""

import numpy as np

from biasvar.error_ladder import BIAS, VARIANCE, Ladder
from biasvar.estimate import figure
from biasvar.finding import Finding
from biasvar.training_logs.series import Log
from biasvar.training_logs.verdict import FEWEST_EVALUATIONS, LEAST_LEARNING, RunVerdict

THROUGHOUT = 0.8
"""The share of evaluations that counts as all along."""


def findings(log: Log, verdict: RunVerdict, best_at: dict[str, int]) -> tuple[Finding, ...]:
    """Return the findings. `best_at` holds the best evaluation for the loss and each metric."""
    found = [
        _overconfidence(log, best_at) if verdict == RunVerdict.OVERFIT else None,
        _below_training(log),
        _recovered(log) if verdict != RunVerdict.DIVERGED else None,
    ]
    return tuple(finding for finding in found if finding)


def _overconfidence(log: Log, best_at: dict[str, int]) -> Finding | None:
    turn, later = best_at[log.loss], {}
    for name, metric in log.metrics.items():
        if metric.counts_answers and best_at.get(name, 0) > turn:
            gains = (metric.values[turn + 1 :] - metric.values[turn]) * metric.sign
            gains = gains[np.isfinite(gains)]
            if len(gains) and np.median(gains) > 0:
                later[name] = log.epoch(best_at[name])
    if not later:
        return None
    bests = ", ".join(f"{name} at {epoch}" for name, epoch in list(later.items())[:4])
    return Finding(
        "overconfidence",
        f"Growing overconfidence: validation {log.loss} is lowest at {log.unit} "
        f"{log.epoch(turn)}, but the answers go on improving (best {bests}). The model is right "
        "more often, and surer of its mistakes.",
        "Stop by the metric that you care about. If you need probabilities, stop by the loss, or "
        "calibrate with temperature scaling or label smoothing.",
        {log.loss: log.epoch(turn), **later},
    )


def _below_training(log: Log) -> Finding | None:
    both = np.isfinite(log.train) & np.isfinite(log.validation) & (log.train > 0)
    below = 1 - log.validation[both] / log.train[both]
    if len(below) < 3 or np.mean(below > 0) < THROUGHOUT or np.median(below) < LEAST_LEARNING:
        return None
    return Finding(
        "validation-below-training",
        f"Validation {log.loss} is about {np.median(below):.0%} below training {log.loss} "
        "throughout. The usual causes: dropout, augmentation or a penalty that applies in "
        "training only; a training loss averaged while the model was still improving; or "
        "validation rows that are easier or have leaked into training.",
        "Score the training rows in evaluation mode. If the gap stays, check the split.",
        {"share_below": float(np.median(below))},
    )


def _recovered(log: Log) -> Finding | None:
    broken = np.flatnonzero(np.isinf(log.train) | np.isinf(log.validation))
    if not len(broken):
        return None
    epochs = [log.epoch(place) for place in broken.tolist()]
    listed = ", ".join(map(str, epochs[:6])) + (", ..." if len(epochs) > 6 else "")
    return Finding(
        "non-finite",
        f"The {log.loss} is not finite at {log.unit} {listed}. Those values are left out.",
        "This is common during warm-up in half precision. If it goes on, check the inputs.",
        {"epochs": epochs},
    )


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
