"""Builds the summary of an assessment."""

from importlib.metadata import version
from platform import python_version

import numpy as np

from biasvar.data.dataset import Dataset
from biasvar.data.frames import count_columns
from biasvar.diagnosis.summary import Provenance, Split, Summary
from biasvar.diagnosis.verdict import judge
from biasvar.results import Estimate
from biasvar.stats.familiar import familiar_figures
from biasvar.studies.assessment import Assessment
from biasvar.studies.learning import curve_of


def split_of(assessment: Assessment) -> Split:
    """Judge an assessment."""
    found, parts = assessment.found, assessment.parts
    judgement = judge(
        parts,
        len(found.study.data),
        train_error=found.train_error(),
        floor_known=assessment.floor is not None,
    )
    return Split(
        **vars(judgement),
        error=Estimate.from_draws(parts.error),
        noise=Estimate.from_draws(parts.noise),
        bias=Estimate.from_draws(parts.bias),
        variance=Estimate.from_draws(parts.variance),
        baseline=float(parts.baseline[0]),
    )


def summary_of(assessment: Assessment) -> Summary:
    """Return the verdict with its curve and provenance, but no findings or remedies yet."""
    found = assessment.found
    study, data = found.study, found.study.data
    return Summary(
        **vars(split_of(assessment)),
        loss=study.loss.name,
        train_error=found.train_error(),
        familiar=familiar_figures(
            data.y[found.rows], found.predictions, data.weights_of(found.rows), study.loss.output
        ),
        learning_curve=curve_of(found),
        provenance=Provenance(
            model=found.recipe.name,
            task=data.task,
            target=", ".join(data.outputs) if data.outputs != ("0",) else "y",
            classes=() if data.classes is None else tuple(map(str, data.classes)),
            rows=len(data),
            columns=count_columns(data.X),
            splits=_splits(data),
            folds=len(found.folds),
            validation_rows=len(np.unique(found.rows)),
            fits=study.engine.fits,
            random_state=study.random_state,
            references=(assessment.floor and assessment.floor.references) or {},
            versions={name: version(name) for name in ("biasvar", "scikit-learn", "numpy")}
            | {"python": python_version()},
        ),
        outputs={name: split_of(one) for name, one in assessment.outputs().items()},
        failures=found.trials.failures,
        notes=found.notes,
        partial=study.engine.cut_short is not None,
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
