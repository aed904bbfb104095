"""What a training log shows beside its verdict."""

import numpy as np

from biasvar.finding import Finding
from biasvar.training_logs.log import Log
from biasvar.training_logs.verdict import LEAST_LEARNING, RunVerdict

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
