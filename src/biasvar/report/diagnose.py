"""The main job: measure, judge and report."""

from typing import Any, Unpack

from biasvar.diagnosis.assemble import summary_of
from biasvar.models.recipe import Recipe
from biasvar.report.report import Report
from biasvar.studies.assessment import Assessment
from biasvar.studies.measure import measure
from biasvar.studies.noise import find_floor, given_floor
from biasvar.studies.setup import Options, Study, open_study

MODEL_SHARE = 0.6
"""The share of a budget for the model's own fits. The references get the rest."""


def diagnose(
    model: Any, X: Any, y: Any, *, noise: Any = None, **options: Unpack[Options]
) -> Report:
    """Say whether a model underfits or overfits, and split its error."""
    recipe = Recipe.of(model)
    with open_study([recipe], X, y, **options) as study:
        return Report(**vars(summary_of(assess(study, recipe, noise, options))))


def assess(study: Study, recipe: Recipe, noise: Any, options: Options) -> Assessment:
    if noise is not None:
        floor = given_floor(study, noise, loss_was_named=options.get("loss") is not None)
        assessment = Assessment(measure(study, recipe, curve=True), floor)
        assessment.check_given_floor()
        return assessment
    with study.engine.share(MODEL_SHARE):
        found = measure(study, recipe, curve=True)
    return Assessment(found, find_floor(study, recipe))
