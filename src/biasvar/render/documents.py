"""Finds the document of a result."""

from importlib import import_module
from typing import Any

from biasvar.exceptions import InputError
from biasvar.render.document import Document

_TELLERS = {
    "summary.Summary": "render.pages.diagnosis.diagnosis_document",
    "summary.Breakdown": "render.pages.figures.breakdown_document",
    "comparison.Comparison": "render.pages.comparison.comparison_document",
    "checks.dartboard.Dartboard": "render.pages.figures.dartboard_document",
    "error_ladder.Ladder": "render.pages.ladder.ladder_document",
    "training_logs.curve.TrainingCurve": "render.pages.training.run_document",
    "training_logs.curve.TrainingRuns": "render.pages.training.runs_document",
    "lab.experiments.experiment.Experiment": "lab.page.experiment_document",
    "lab.truth.TrueParts": "lab.page.truth_document",
    "estimate.Estimate": "render.pages.figures.estimate_document",
    "decomposition.decompose.Decomposition": "render.pages.figures.decomposition_document",
    "curves.learning.LearningCurve": "render.pages.curves.learning_document",
    "noise.floor.NoiseFloor": "render.pages.figures.floor_document",
    "remedies.result.Remedy": "render.pages.remedies.remedy_document",
    "resampling.train_dev_test.Split": "render.pages.figures.sets_document",
    "curves.complexity_result.ComplexityCurve": "render.pages.curves.complexity_document",
}
"""By name, so that showing a log or a ladder imports no scikit-learn."""


def document_of(result: Any) -> Document:
    """Return what a result has to say."""
    for kind in type(result).__mro__:
        if teller := _TELLERS.get(f"{kind.__module__}.{kind.__name__}".removeprefix("biasvar.")):
            module, name = teller.rsplit(".", 1)
            return getattr(import_module(f"biasvar.{module}"), name)(result)
    raise InputError(
        f"A {type(result).__name__} cannot be shown. Pass a result, such as that of diagnose."
    )
