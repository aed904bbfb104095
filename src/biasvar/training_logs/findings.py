"""What a training log shows beside its verdict, and what to try next."""

import numpy as np

from biasvar.error_ladder import BIAS, VARIANCE, Ladder
from biasvar.estimate import Array, figure
from biasvar.finding import Finding
from biasvar.training_logs.metric_names import counts_answers, is_loss, is_one_sided, parse
from biasvar.training_logs.verdict import (
    FEWEST_EVALUATIONS,
    MODEST_CHANGE,
    WILD_SWING,
    Curve,
    Log,
    RunVerdict,
    as_losses,
)
from biasvar.words import option

CODES = (
    "broken-validation",
    "validation-equals-training",
    "unstable-validation",
    "metric-worsens",
    "loss-part-worsens",
    "overconfidence",
    "validation-below-training",
    "non-finite",
)
THROUGHOUT = 0.8
"""The share of evaluations that counts as all along."""


def findings(log: Log, verdict: RunVerdict, best_at: dict[str, int]) -> tuple[Finding, ...]:
    """Return the findings. `best_at` holds the best evaluation for the loss and each metric."""
    if log.is_broken:
        return (_broken(log),)
    found = [_same_rows(log), _unstable(log)]
    if verdict == RunVerdict.OVERFIT:
        found.append(_overconfidence(log, best_at))
    elif verdict != RunVerdict.DIVERGED:
        found += [_worsening(log, best_at, parts) for parts in (False, True)]
    found += [_below_training(log), _recovered(log) if verdict != RunVerdict.DIVERGED else None]
    return tuple(finding for finding in found if finding)


def _both_sides(log: Log) -> tuple[Array, Array]:
    both = np.isfinite(log.train) & np.isfinite(log.validation)
    return log.train[both], log.validation[both]


def _broken(log: Log) -> Finding:
    value = log.logged(float(log.validation_curve.values[-1]))
    return Finding(
        "broken-validation",
        f"Validation looks broken: its {log.quantity} stays at {figure(value)}, "
        "whatever training does.",
        "Check that validation runs, on held-out rows and with the current weights, that its "
        "labels and scaling match training, and that the predictions are not all the same.",
        {"last_value": value},
        leads=True,
        voids=True,
    )


def _same_rows(log: Log) -> Finding | None:
    train, validation = _both_sides(log)
    if (train != validation).any() or len(np.unique(train)) < 3:
        return None
    return Finding(
        "validation-equals-training",
        f"Validation {log.quantity} equals the training value at every evaluation, so both seem "
        "to come from the same rows. Overfitting cannot show in such a log.",
        "Evaluate on rows that the model does not train on.",
        leads=True,
    )


def _unstable(log: Log) -> Finding | None:
    validation = log.validation_curve
    if validation.swing > WILD_SWING:
        late = validation.values[len(validation) // 2 :]
        low, high = sorted(log.logged(float(value)) for value in (late.min(), late.max()))
        seen = f"swings wildly, between {figure(low)} and {figure(high)} in the later half"
        evidence: dict = {"low": low, "high": high}
    elif len(validation.spiked):
        epochs = [log.epoch(evaluation) for evaluation in validation.spiked]
        seen = f"spikes at {log.unit} {_listed(epochs)}. The verdict is about the other values"
        evidence = {"epochs": epochs}
    else:
        return None
    return Finding(
        "unstable-validation",
        f"Validation {log.quantity} {seen}.",
        "Lower the learning rate, and look for outliers or too few rows in the validation set."
        + " Stale batch-norm statistics do this too." * (log.unit != "round"),
        evidence,
        leads=validation.swing > WILD_SWING,
    )


def _worsening(log: Log, best_at: dict[str, int], parts: bool) -> Finding | None:
    """Report the metrics, or else the `parts` of the loss, that turned while the whole did not."""
    turned = {}
    for name, (values, ceiling) in log.metrics.items():
        key = parse(name).key
        if (is_loss(key) and not parse(name).side) != parts or is_one_sided(key):
            continue
        curve = Curve(as_losses(values, ceiling), ceiling)
        if curve.rise > MODEST_CHANGE:
            turned[name] = (
                f"{name} went from {figure(values[best_at[name]])} at {log.unit} "
                f"{log.epoch(best_at[name])} to {figure(values[curve.at[-1]])}"
            )
    if not turned:
        return None
    first = next(iter(turned))
    choice = option("validation") if parse(first).side else option("loss", first)
    return Finding(
        "loss-part-worsens" if parts else "metric-worsens",
        f"{'Part of the loss' if parts else 'A metric'} got worse, which validation {log.quantity} "
        f"does not show: {'; '.join(list(turned.values())[:3])}.",
        f"If {first} is what you care about, keep the model from {log.unit} "
        f"{log.epoch(best_at[first])}, and judge the run by it with {choice}.",
        {name: log.epoch(best_at[name]) for name in turned},
        leads=True,
    )


def _listed(epochs: list[float]) -> str:
    return ", ".join(map(str, epochs[:6])) + (", ..." if len(epochs) > 6 else "")


def _overconfidence(log: Log, best_at: dict[str, int]) -> Finding | None:
    if log.ceiling is not None:
        return None
    turn, later = best_at[log.loss], {}
    for name, (values, ceiling) in log.metrics.items():
        if counts_answers(parse(name).key) and best_at.get(name, 0) > turn:
            losses = as_losses(values, ceiling)[turn:]
            after = losses[1:][np.isfinite(losses[1:])]
            if np.median(after) < losses[0] < np.inf:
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
    train, validation = _both_sides(log)
    below = (train - validation)[train != 0] / np.abs(train[train != 0])
    if len(below) < 3 or np.mean(below > 0) < THROUGHOUT or np.median(below) < MODEST_CHANGE:
        return None
    causes = "validation rows that are easier or have leaked into training."
    step = "Check the split, and that the evaluation sets are not swapped."
    if log.unit != "round":
        causes = (
            "dropout, augmentation or a penalty that applies in training only; a training loss "
            f"averaged while the model was still improving; or {causes}"
        )
        step = "Score the training rows in evaluation mode. If the gap stays, check the split."
    return Finding(
        "validation-below-training",
        f"Validation {log.loss} is about {np.median(below):.0%} below training {log.loss} "
        f"throughout. The usual causes: {causes}",
        step,
        {"share_below": float(np.median(below))},
    )


def _recovered(log: Log) -> Finding | None:
    broken = np.flatnonzero(np.isinf(log.train) | np.isinf(log.validation))
    if not len(broken):
        return None
    epochs = [log.epoch(place) for place in broken.tolist()]
    return Finding(
        "non-finite",
        f"The {log.loss} is not finite at {log.unit} {_listed(epochs)}. Those values are left out.",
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
        f"Evaluate on held-out rows more often or for longer: {FEWEST_EVALUATIONS} times at the "
        "least, and 20 or more to see a small rise."
    ),
}
_FIRST_STEP_OF_BOOSTING = {
    RunVerdict.STALLED: "Raise the learning rate, and check that the features bear on the target.",
    RunVerdict.DIVERGED: "Lower the learning rate, and look for extreme targets or weights.",
}
_FIRST_STEP_WITH_EARLY_STOPPING = {
    RunVerdict.OVERFIT: "Early stopping is on, but stops too late: shorten its patience.",
    RunVerdict.IMPROVING: "Train longer: raise the limit, or the patience of early stopping.",
}


def advise(
    verdict: RunVerdict, log: Log, ladder: Ladder | None, found: tuple[Finding, ...]
) -> tuple[str, ...]:
    """Return the steps that fit, the most direct first."""
    first = _FIRST_STEP | (_FIRST_STEP_OF_BOOSTING if log.unit == "round" else {})
    first |= _FIRST_STEP_WITH_EARLY_STOPPING if log.stops_early else {}
    steps = [first[verdict].format(unit=log.unit)]
    if leading := [finding.next_step for finding in found if finding.leads]:
        steps = leading if verdict == RunVerdict.UNCLEAR else [*leading, *steps]
    if verdict in (RunVerdict.DIVERGED, RunVerdict.UNCLEAR):
        return tuple(steps)
    causes = {RunVerdict.OVERFIT: [VARIANCE], RunVerdict.STALLED: [BIAS]}.get(verdict, [])
    if ladder is not None:
        causes = [*ladder.advice, *causes]
    elif verdict == RunVerdict.CONVERGED and np.isfinite(log.train).any():
        train, validation = _both_sides(log)
        is_wide = len(train) and validation[-1] > WIDE_GAP * train[-1] >= 0
        causes = [VARIANCE if is_wide else BIAS]
    remedies = _BOOSTING if log.unit == "round" else _NETWORK
    steps += [remedies[cause] for cause in dict.fromkeys(causes)]
    if ladder is None and verdict == RunVerdict.CONVERGED:
        steps.append(
            "A log alone cannot show underfitting: give the lowest attainable loss with "
            f"{option('noise')}."
        )
    return tuple(steps)
