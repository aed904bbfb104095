"""Builds a report from an assessment and its checks. Every figure in it comes from those two."""

from importlib.metadata import version
from platform import python_version
from typing import Any, TypeVar

import numpy as np

from biasvar.advice import family_advice
from biasvar.checks.run import Checked
from biasvar.curves.learning import curve_of
from biasvar.data.dataset import Dataset
from biasvar.data.frames import column_keys, count_columns
from biasvar.decomposition.measurement import Measurement
from biasvar.decomposition.parts import Assessment
from biasvar.decomposition.verdict import judge
from biasvar.estimate import Estimate
from biasvar.fitting.context import Context
from biasvar.metrics import FAMILIAR, familiar_figures
from biasvar.noise.floor import NoiseFloor
from biasvar.report import Report
from biasvar.rule import Verdict
from biasvar.summary import Breakdown, Provenance
from biasvar.words import quoted

B = TypeVar("B", bound=Breakdown)


def breakdown_of(assessment: Assessment) -> Breakdown:
    """Judge an assessment."""
    return _judged(Breakdown, assessment)


def report_of(
    assessment: Assessment, checked: Checked, notes: tuple[str, ...] = (), **fields: Any
) -> Report:
    """Return the report on a model that was refitted. `fields` are further fields of it."""
    measurement = assessment.measurement
    assert isinstance(measurement, Measurement)
    context = measurement.context
    curve = curve_of(
        measurement, measurement.estimate(assessment.parts.noise) if assessment.floor else None
    )
    scores = curve.scores
    if context.metric and not scores:
        notes += (f"The {context.metric.title} could not be scored on these predictions.",)
    return general_report(
        assessment,
        checked,
        measurement.spec.name,
        notes,
        learning_curve=curve,
        score=scores.score if scores else None,
        train_score=float(scores.train[-1]) if scores else None,
        advice=family_advice(measurement.spec.fresh()),
        failures=measurement.blocks.log.failures,
        **fields,
    )


def general_report(
    assessment: Assessment, checked: Checked, model: str, notes: tuple[str, ...], **fields: Any
) -> Report:
    """Return a report with all that needs no refitting, and the given `fields`."""
    measurement, floor = assessment.measurement, assessment.floor
    context = measurement.context
    fields.setdefault("metric", context.metric.name if context.metric else "")
    return _judged(
        Report,
        assessment,
        checked.doubt,
        loss=context.loss.name,
        train_error=measurement.train_error(),
        familiar=_familiar(assessment, fields.get("score")),
        provenance=_provenance(assessment, model),
        reference_gain=_reference_gain(assessment),
        noise_given=floor is not None and floor.given,
        outputs={name: breakdown_of(one) for name, one in assessment.outputs().items()},
        findings=checked.findings,
        skipped=checked.skipped,
        ladder=checked.ladder,
        dartboard=checked.dartboard,
        hotspots=checked.hotspots,
        notes=measurement.notes + dropped_note(context) + assessment.notes + checked.notes + notes,
        partial=context.runner.cut_short is not None,
        **fields,
    )


def dropped_note(context: Context) -> tuple[str, ...]:
    """Name the columns that the user's preprocessing leaves out, if there are any."""
    if not context.dropped:
        return ()
    columns = quoted(column_keys(context.data.X, context.dropped), most=8)
    return (
        f"Your preprocessing leaves out column{'s' * (len(context.dropped) > 1)} {columns}, so "
        "every other model tried does too. The noise is that of the columns that are read.",
    )


def _judged(kind: type[B], assessment: Assessment, doubt: str = "", **fields: Any) -> B:
    """`doubt` is a finding's reason to leave the verdict unclear."""
    measurement, parts, judgement = assessment.measurement, assessment.parts, judge(assessment)
    return kind(
        verdict=Verdict.UNCLEAR if doubt else judgement.verdict,
        confidence=min(judgement.confidence, 0.5) if doubt else judgement.confidence,
        chances=judgement.chances,
        message=f"Unclear. {doubt}" if doubt else judgement.message,
        explanation=doubt or judgement.explanation,
        error=measurement.estimate(parts.error),
        noise=measurement.estimate(parts.noise),
        bias=measurement.estimate(parts.bias),
        variance=measurement.estimate(parts.variance),
        baseline=float(parts.baseline[0]),
        **fields,
    )


def _familiar(assessment: Assessment, score: Estimate | None) -> dict[str, float]:
    """Return the figures that practitioners know, in agreement with the error and the score."""
    measurement = assessment.measurement
    context, rows, error = measurement.context, measurement.rows, float(measurement.error[0])
    figures = familiar_figures(
        context.data.y[rows],
        measurement.predictions,
        context.data.weights_of(rows),
        context.loss.output,
        error if context.loss.quadratic else None,
        np.repeat(
            np.arange(len(measurement.splits)), [len(fold.test) for fold in measurement.splits]
        ),
    )
    if context.loss.output == "labels":
        figures["accuracy"] = 1 - error
    if score and context.metric and (name := FAMILIAR.get(context.metric.name)):
        figures[name] = score.value
    return figures


def _reference_gain(assessment: Assessment) -> Estimate | None:
    """Return the share of the model's held-out loss that the references remove on the same rows."""
    measurement, floor = assessment.measurement, assessment.floor
    if floor is None or floor.rows is None or floor.predictions is None:
        return None
    context = measurement.context
    rows, own, theirs = np.intersect1d(measurement.rows, floor.rows, return_indices=True)
    stacked = floor.predictions[theirs]
    before, after = (
        context.resampler.mean(rows, context.loss.score(context.data.y[rows], predictions))
        for predictions in (
            measurement.predictions[own],
            context.loss.as_scored(stacked),
        )
    )
    if before.min() <= 0:
        return None
    # These are fits on the folds; at the whole table no more can be gained than is avoidable.
    parts = assessment.parts
    return Estimate.from_draws(
        np.minimum(1 - after / before, 1 - parts.noise / (parts.error + 1e-300))
    )


def _provenance(assessment: Assessment, model: str) -> Provenance:
    measurement = assessment.measurement
    context, data = measurement.context, measurement.context.data
    return Provenance(
        model=model,
        task=data.task,
        target=", ".join(data.outputs) if data.outputs != ("0",) else "y",
        classes=() if data.classes is None else tuple(map(str, data.classes)),
        rows=len(data),
        columns=count_columns(data.X),
        splits="as given" if context.given_folds else _splits(data),
        folds=len(measurement.splits),
        validation_rows=len(np.unique(measurement.rows)),
        fits=context.runner.fits,
        random_state=context.random_state,
        references=_references(assessment.floor),
        versions={name: version(name) for name in ("biasvar", "scikit-learn", "numpy")}
        | {"python": python_version()},
        loss_source="the model's own objective" if context.loss_from_model else "",
    )


def _references(floor: NoiseFloor | None) -> dict[str, float]:
    """Return each reference's weight, averaged over the outputs if there are several."""
    floors = [] if floor is None else list(floor.outputs or [floor])
    weights: dict[str, float] = {}
    for one in floors:
        for name, weight in (one.references or {}).items():
            weights[name] = weights.get(name, 0) + weight / len(floors)
    return weights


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
