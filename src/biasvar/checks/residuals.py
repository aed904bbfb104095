"""Findings on the fit itself: whether it finished, and where its bias and variance lie."""

import re

import numpy as np

from biasvar.checks.association import level_effect
from biasvar.checks.case import Case
from biasvar.checks.columns import BINS, Column
from biasvar.checks.patterns import find_pattern, moves
from biasvar.checks.refits import Skipped
from biasvar.decomposition.verdict import has_large_gap
from biasvar.estimate import Array, figure
from biasvar.finding import Finding
from biasvar.rule import Verdict
from biasvar.words import capital

UNFINISHED = 0.2
"""The share of fits that must warn. A few of the smallest blocks may do so harmlessly."""
CONCENTRATED, MUCH = 2.0, 0.3
"""An unstable region has this many times its share of the variance, and this much of it."""
_CONVERGENCE = re.compile(r"ConvergenceWarning|(not|n't|failed to) converge", re.IGNORECASE)


def not_converged(case: Case) -> Finding | None:
    fits = [outcome for outcome in case.found.trials.outcomes if outcome.error is None]
    warned = [heard for fit in fits if (heard := list(filter(_CONVERGENCE.search, fit.warnings)))]
    if len(warned) < UNFINISHED * len(fits):
        return None
    return Finding(
        "not-converged",
        f"{len(warned)} of {len(fits)} fits stopped before they converged, so some of the error "
        f"may come from the optimiser and not from the model. {warned[0][0].rstrip(':.')}.",
        "Scale the features, or raise max_iter, and diagnose again.",
        {"fits": len(fits), "unconverged": len(warned), "warning": warned[0][0]},
    )


def harmless_gap(case: Case) -> Finding | None:
    error, train = float(case.parts.error[0]), case.found.train_error()
    if case.verdict != Verdict.GOOD or not has_large_gap(error, train):
        return None
    noise = float(case.parts.noise[0])
    return Finding(
        "harmless-gap",
        f"The training error, {figure(train)}, is far below the validation error, {figure(error)}. "
        f"The gap is harmless: no model seems able to get below {figure(noise)}.",
        "Leave it. Closing the gap would raise the training error and gain little on new rows.",
        {"train_error": train, "error": error, "noise": noise},
    )


def missed_pattern(case: Case) -> Finding | None:
    samples = case.probes.samples
    if samples.assessment.floor is None:
        raise Skipped("Without a noise floor, bias cannot be told from noise.")
    if case.verdict not in (Verdict.UNDERFIT, Verdict.BOTH):
        return None
    if samples.best is None and case.found.context.loss.output == "labels":
        raise Skipped("For predicted labels it needs the reference models, and none ran.")
    columns, missed = samples.validated_columns, -case.location.misses
    pattern = find_pattern(np.column_stack([column.bins for column in columns]), missed)
    if pattern is None:
        return None
    first, *others = (columns[index] for index in pattern.columns)
    if others:
        shape = "interaction"
        seen = (
            f"the effect of {first.title} depends on {others[0].title}, and the model misses that"
        )
        step = "Add their product as a feature, or use boosting, which finds interactions."
    else:
        shape, seen, step = _along(case, first, missed)
    whole = "its error" if samples.best is None else "its distance from the best predictions known"
    return Finding(
        "missed-pattern",
        f"{capital(seen)}. This accounts for {pattern.share:.0%} of {whole}.",
        step,
        {
            "column": first.name,
            "columns": [column.name for column in (first, *others)],
            "shape": shape,
            "share": pattern.share,
        },
    )


def _along(case: Case, column: Column, missed: Array) -> tuple[str, str, str]:
    """Return the shape of what is missed along one column, that in words, and the next step."""
    effect, bins = level_effect(column.bins, missed), np.unique(column.bins)
    output = int((effect.sizes @ effect.means**2).argmax())
    curve, subject = effect.means[:, output], "its prediction"
    kept = case.probes.samples.kept[output]
    if case.data.classes is not None:
        subject = f"its chance of {str(case.data.classes[kept])!r}"
    elif len(case.data.outputs) > 1:
        subject = f"its prediction of {case.data.outputs[kept]!r}"
    worst = int((effect.sizes * curve**2).argmax())
    where = (
        f"{subject} is {figure(abs(curve[worst]))} too {'low' if curve[worst] > 0 else 'high'} "
        f"where {column.condition(bins[worst], bins[worst])}"
    )
    turns = [] if column.kind == "category" or bins[0] >= BINS else moves(curve[bins < BINS])
    if not turns:
        step = f"Give the levels of {column.title}, and its missing values, a column each."
        return "levels", f"the model misses differences along {column.title}: {where}", step
    shape = " and then ".join("rises" if turn > 0 else "falls" for turn in turns)
    shape = "goes up and down" if len(turns) > 2 else shape
    step = f"Add splines or powers of {column.title}, or use a model that bends, such as boosting."
    if len(turns) == 1:
        step = (
            f"Let the model use {column.title} fully: scale it, lower the penalty or add capacity."
        )
    return shape, f"the model misses an effect that {shape} along {column.title}: {where}", step


def unstable_region(case: Case) -> Finding | None:
    if case.verdict not in (Verdict.OVERFIT, Verdict.BOTH):
        return None
    for region in case.location.variance_regions:
        if region.part_share >= max(CONCENTRATED * region.row_share, MUCH):
            return Finding(
                "unstable-region",
                f"Refits disagree most where {region}: {region.row_share:.0%} of the rows hold "
                f"{region.part_share:.0%} of the variance.",
                "Collect more rows there, or smooth the model by averaging or a stronger penalty. "
                "Until then, trust its predictions there least.",
                {
                    "conditions": list(region.conditions),
                    "row_share": region.row_share,
                    "variance_share": region.part_share,
                },
            )
    return None
