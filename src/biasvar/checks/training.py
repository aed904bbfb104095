"""`not-converged`, `reweighted-classes` and `harmless-gap`: how the model trained."""

import re

import numpy as np

from biasvar.checks.base import Check, listed, needs_refits, needs_verdict
from biasvar.checks.evidence import Evidence
from biasvar.decomposition.verdict import has_large_gap
from biasvar.estimate import figure
from biasvar.finding import Finding
from biasvar.models.reweighting import described
from biasvar.rule import Verdict

UNFINISHED = 0.2
"""The share of fits that must warn. A few of the smallest blocks may do so harmlessly."""
_CONVERGENCE = re.compile(r"ConvergenceWarning|(not|n't|failed to) converge", re.IGNORECASE)


def not_converged(evidence: Evidence) -> Finding | None:
    heard = {text: count for text, count in evidence.warnings.items() if _CONVERGENCE.search(text)}
    warned = min(sum(heard.values()), evidence.fits)
    if not heard or warned < UNFINISHED * evidence.fits:
        return None
    commonest = max(heard, key=heard.__getitem__)
    return Finding(
        NOT_CONVERGED.code,
        f"{warned} of {evidence.fits} fits stopped before they converged, so some of the error "
        f"may come from the optimiser and not from the model. {commonest.rstrip(':.')}.",
        "Scale the features, or raise max_iter, and diagnose again.",
        {"fits": evidence.fits, "unconverged": warned, "warning": commonest},
    )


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
        REWEIGHTED_CLASSES.code,
        f"The model weights its classes on purpose, through {listed(causes)}: it gives class "
        f"{label!r} {predicted[favoured]:.1%} on average, where its share is "
        f"{shares[favoured]:.1%}. That shift was taken out before judging. On held-out rows "
        f"the {loss.title} is {figure(error)} without it, and {figure(raw_error)} with it.",
        "Keep the weights if missing that class costs more than a false alarm. If you need true "
        "probabilities, drop them and move the decision threshold, or calibrate the model.",
        {"causes": list(causes), "class": label, "raw_error": raw_error, "error": error},
    )


def harmless_gap(evidence: Evidence) -> Finding | None:
    assert evidence.parts is not None
    error, train = float(evidence.parts.error[0]), evidence.train_error
    if evidence.verdict != Verdict.GOOD or not has_large_gap(error, train):
        return None
    noise = float(evidence.parts.noise[0])
    return Finding(
        HARMLESS_GAP.code,
        f"The training error, {figure(train)}, is far below the validation error, {figure(error)}. "
        f"The gap is harmless: no model seems able to get below {figure(noise)}.",
        "Leave it. Closing the gap would raise the training error and gain little on new rows.",
        {"train_error": train, "error": error, "noise": noise},
    )


NOT_CONVERGED = Check("not-converged", not_converged, (needs_refits,))
REWEIGHTED_CLASSES = Check("reweighted-classes", reweighted_classes)
HARMLESS_GAP = Check(
    "harmless-gap",
    harmless_gap,
    (needs_verdict,),
    explained_by=("hidden-groups", "hidden-time", "oversampled-rows", "dev-overfit"),
)
