"""Finds the document of a result."""

from importlib import import_module
from typing import Any

from biasvar.errors import InputError
from biasvar.render.document import Document

_TELLERS = {
    "diagnosis.summary.Summary": "diagnosis.diagnosis_document",
    "diagnosis.summary.Breakdown": "figures.breakdown_document",
    "diagnosis.comparison.Comparison": "comparison.comparison_document",
    "diagnosis.dartboard.Dartboard": "figures.dartboard_document",
    "diagnosis.ladder.Ladder": "ladder.ladder_document",
    "diagnosis.training.TrainingCurve": "training.run_document",
    "diagnosis.training.TrainingRuns": "training.runs_document",
    "lab.experiments.experiment.Experiment": "lab.experiment_document",
    "lab.truth.TrueParts": "figures.truth_document",
    "results.Estimate": "figures.estimate_document",
    "studies.decomposition.Decomposition": "figures.decomposition_document",
    "studies.learning.LearningCurve": "curves.learning_document",
    "studies.noise.NoiseFloor": "figures.floor_document",
    "studies.remedies.result.Remedy": "remedies.remedy_document",
    "studies.split.Split": "figures.sets_document",
    "studies.sweeps.result.ComplexityCurve": "curves.complexity_document",
}
"""By name, so that showing a log or a ladder imports no scikit-learn."""


def document_of(result: Any) -> Document:
    """Return what a result has to say."""
    for kind in type(result).__mro__:
        if teller := _TELLERS.get(f"{kind.__module__}.{kind.__name__}".removeprefix("biasvar.")):
            module, name = teller.split(".")
            return getattr(import_module(f"biasvar.render.pages.{module}"), name)(result)
    raise InputError(
        f"A {type(result).__name__} cannot be shown. Pass a result, such as that of diagnose."
    )
