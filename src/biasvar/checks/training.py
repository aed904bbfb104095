"""`not-converged`, `reweighted-classes` and `harmless-gap`: how the model trained."""

import re

import numpy as np

from biasvar.checks.base import Evidence, check, listed, needs_refits
from biasvar.decomposition.measurement import Measurement
from biasvar.decomposition.verdict import has_large_gap
from biasvar.estimate import figure
from biasvar.finding import Finding
from biasvar.models.reweighting import described
from biasvar.rule import Verdict

UNFINISHED = 0.2
"""The share of fits that must warn. A few of the smallest blocks may do so harmlessly."""
_CONVERGENCE = re.compile(r"ConvergenceWarning|(not|n't|failed to) converge", re.IGNORECASE)


@check("not-converged", needs_refits)
def not_converged(evidence: Evidence) -> Finding | None:
    measurement = evidence.measurement
    assert isinstance(measurement, Measurement)
    log = measurement.blocks.log
    fits = log.fits - len(log.errors)
    heard = {text: count for text, count in log.warnings.items() if _CONVERGENCE.search(text)}
    warned = min(sum(heard.values()), fits)
    if not heard or warned < UNFINISHED * fits:
        return None
    commonest = max(heard, key=heard.__getitem__)
    return Finding(
        not_converged.code,
        f"{warned} of {fits} fits stopped before they converged, so some of the error "
        f"may come from the optimiser and not from the model. {commonest.rstrip(':.')}.",
        "Scale the features, or raise max_iter, and diagnose again.",
        {"fits": fits, "unconverged": warned, "warning": commonest},
    )


@check("reweighted-classes")
def reweighted_classes(evidence: Evidence) -> Finding | None:
    data, loss, rows = evidence.data, evidence.context.loss, evidence.rows
    if (raw := evidence.raw_predictions) is None or data.classes is None:
        return None
    causes = described(evidence.model) or ("the weights passed to fit",)
    error = data.mean(evidence.losses, rows)
    raw_error = data.mean(loss.score(data.y[rows], raw), rows)
    weights = data.weights_of(rows)
    shares = np.bincount(data.y[rows], weights, data.n_classes)
    shares, predicted = shares / shares.sum(), np.average(raw, axis=0, weights=weights)
    favoured = int((predicted - shares).argmax())
    label = str(data.classes[favoured])
    return Finding(
        reweighted_classes.code,
        f"The model weights its classes on purpose, through {listed(causes)}: it gives class "
        f"{label!r} {predicted[favoured]:.1%} on average, where its share is "
        f"{shares[favoured]:.1%}. That shift was taken out before judging. On held-out rows "
        f"the {loss.title} is {figure(error)} without it, and {figure(raw_error)} with it.",
        "Keep the weights if missing that class costs more than a false alarm. If you need true "
        "probabilities, drop them and move the decision threshold, or calibrate the model.",
        {"causes": list(causes), "class": label, "raw_error": raw_error, "error": error},
    )


@check(
    "harmless-gap",
    explained_by=("hidden-groups", "hidden-time", "oversampled-rows", "dev-overfit"),
    reads_parts=True,
)
def harmless_gap(evidence: Evidence) -> Finding | None:
    error, train = float(evidence.parts.error[0]), evidence.measurement.train_error()
    if evidence.judgement.verdict != Verdict.GOOD or not has_large_gap(error, train):
        return None
    noise = float(evidence.parts.noise[0])
    return Finding(
        harmless_gap.code,
        f"The training error, {figure(train)}, is far below the validation error, {figure(error)}. "
        f"The gap is harmless: no model seems able to get below {figure(noise)}.",
        "Leave it. Closing the gap would raise the training error and gain little on new rows.",
        {"train_error": train, "error": error, "noise": noise},
    )
