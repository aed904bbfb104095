"""Builds the summary of an assessment."""

from dataclasses import replace
from importlib.metadata import version
from platform import python_version

import numpy as np

from biasvar.checks.run import Checked
from biasvar.curves.learning import curve_of
from biasvar.data.dataset import Dataset
from biasvar.data.frames import column_keys, count_columns
from biasvar.decomposition.parts import Assessment
from biasvar.decomposition.verdict import judge
from biasvar.fitting.context import Context
from biasvar.metrics import familiar_figures
from biasvar.noise.floor import NoiseFloor
from biasvar.rule import Verdict
from biasvar.summary import Breakdown, Provenance, Summary
from biasvar.words import quoted


def breakdown_of(assessment: Assessment) -> Breakdown:
    """Judge an assessment."""
    found, parts = assessment.found, assessment.parts
    judgement = judge(
        parts,
        len(found.context.data),
        found.measured.units,
        train_error=found.train_error(),
        floor_known=assessment.floor is not None,
    )
    return Breakdown(
        **vars(judgement),
        error=found.estimate(parts.error),
        noise=found.estimate(parts.noise),
        bias=found.estimate(parts.bias),
        variance=found.estimate(parts.variance),
        baseline=float(parts.baseline[0]),
    )


def summary_of(assessment: Assessment) -> Summary:
    """Return the verdict with its curve and provenance, but no findings or remedies yet."""
    found = assessment.found
    context, data = found.context, found.context.data
    return Summary(
        **vars(breakdown_of(assessment)),
        loss=context.loss.name,
        train_error=found.train_error(),
        familiar=familiar_figures(
            data.y[found.rows], found.predictions, data.weights_of(found.rows), context.loss.output
        ),
        learning_curve=curve_of(found),
        provenance=Provenance(
            model=found.spec.name,
            task=data.task,
            target=", ".join(data.outputs) if data.outputs != ("0",) else "y",
            classes=() if data.classes is None else tuple(map(str, data.classes)),
            rows=len(data),
            columns=count_columns(data.X),
            splits=_splits(data),
            folds=len(found.folds),
            validation_rows=len(np.unique(found.rows)),
            fits=context.runner.fits,
            random_state=context.random_state,
            references=_references(assessment.floor),
            versions={name: version(name) for name in ("biasvar", "scikit-learn", "numpy")}
            | {"python": python_version()},
        ),
        outputs={name: breakdown_of(one) for name, one in assessment.outputs().items()},
        failures=found.blocks.log.failures,
        notes=found.notes + dropped_note(context),
        partial=context.runner.cut_short is not None,
    )


def dropped_note(context: Context) -> tuple[str, ...]:
    if not context.dropped:
        return ()
    columns = quoted(column_keys(context.data.X, context.dropped), most=8)
    return (
        f"Your preprocessing leaves out column{'s' * (len(context.dropped) > 1)} {columns}, so "
        "every other model tried does too. The noise is that of the columns that are read.",
    )


def _references(floor: NoiseFloor | None) -> dict[str, float]:
    """Return each reference's weight, averaged over the outputs if there are several."""
    floors = [] if floor is None else list(floor.outputs or [floor])
    weights: dict[str, float] = {}
    for one in floors:
        for name, weight in (one.references or {}).items():
            weights[name] = weights.get(name, 0) + weight / len(floors)
    return weights


def with_findings(summary: Summary, checked: Checked, fits: int) -> Summary:
    """Add the findings, the ladder, and where the bias and variance lie."""
    if checked.doubt:
        summary = replace(summary, verdict=Verdict.UNCLEAR, message=checked.doubt)
    return replace(
        summary,
        findings=checked.findings,
        skipped=checked.skipped,
        ladder=checked.ladder,
        dartboard=checked.dartboard,
        hotspots=checked.hotspots,
        notes=summary.notes + checked.notes,
        provenance=replace(summary.provenance, fits=fits),
    )


def _splits(data: Dataset) -> str:
    traits = {
        "in time order": data.time is not None,
        "at random": data.time is None,
        "stratified by class": data.classes is not None and data.time is None,
        "with groups kept whole": data.groups is not None,
        "with copies kept together": data.copies is not None,
        "weighted": data.weights is not None,
    }
    return ", ".join(trait for trait, holds in traits.items() if holds)
