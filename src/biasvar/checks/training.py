"""`not-converged` and `harmless-gap`: findings on how the model trained."""

import re

from biasvar.checks.base import Check, can_refit
from biasvar.checks.evidence import Evidence
from biasvar.decomposition.verdict import has_large_gap
from biasvar.estimate import figure
from biasvar.finding import Finding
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


NOT_CONVERGED = Check("not-converged", not_converged, (can_refit,))
HARMLESS_GAP = Check(
    "harmless-gap", harmless_gap, explained_by=("hidden-groups", "hidden-time", "dev-overfit")
)
