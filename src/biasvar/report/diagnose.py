"""The main job: measure, judge and report."""

from typing import Any, Unpack

from biasvar.diagnosis.assemble import summary_of, with_findings
from biasvar.models.recipe import Recipe
from biasvar.report.report import Report
from biasvar.studies.assessment import Assessment
from biasvar.studies.measure import measure
from biasvar.studies.noise import find_floor, given_floor
from biasvar.studies.probes.holdout import read_test
from biasvar.studies.probes.run import run_probes
from biasvar.studies.setup import Options, Study, open_study
from biasvar.studies.unread import with_unread

ASSESSMENT_SHARE = 0.85
"""The share of a budget for the verdict. The findings' refits get the rest."""
MODEL_SHARE = 0.6
"""The share of that for the model's own fits. The references get the rest."""


def diagnose(
    model: Any, X: Any, y: Any, *, noise: Any = None, test: Any = None, **options: Unpack[Options]
) -> Report:
    """Say whether a model underfits or overfits, and split its error into its parts.

    The model is refitted on disjoint blocks of the rows, whose spread gives its variance.
    Reference models give the noise floor, and the rest of the error is bias. The table is then
    checked for what imitates or hides overfitting: leaks, copies, groups, drift and the like.

    Parameters
    ----------
    model
        Any scikit-learn-compatible model, or a function that returns one. It is never modified.
    X : shape (rows, ...)
        An array, a frame, a sparse matrix or a list of texts. The model gets the same type.
    y : shape (rows,) or (rows, outputs)
    noise
        A known floor in the loss's units, such as human-level error, or a `noise_floor` result.
        A classifier needs an explicit `loss` with a number. The default is to estimate it.
    test
        A pair ``(X, y)`` of rows from where the model will be used. They never train and do not
        change the verdict; they fill in the error ladder and show any mismatch with `X`.
    **options
        See `Options`.

    Returns
    -------
    Report
        The `verdict` and its `confidence`; `error`, `noise`, `bias` and `variance` for the model
        trained on all the rows, with 90% intervals; the `learning_curve`; and the `findings`.

    Examples
    --------
    >>> from sklearn.linear_model import LinearRegression
    >>> from biasvar import lab
    >>> report = diagnose(LinearRegression(), *lab.world("sine").sample(500))
    >>> print(report.verdict)
    underfit
    """
    recipe = Recipe.of(model)
    with open_study([recipe], X, y, **options) as study:
        named = options.get("loss") is not None
        return diagnose_in(study, recipe, noise=noise, test=test, loss_was_named=named)[1]


def diagnose_in(
    study: Study, recipe: Recipe, *, noise: Any, test: Any, loss_was_named: bool
) -> tuple[Assessment, Report]:
    """Diagnose within an open study, and return the measurements beside the report."""
    test_rows = None if test is None else read_test(study, test)
    study = with_unread(study, recipe)
    with study.engine.share(ASSESSMENT_SHARE):
        assessment = assess(study, recipe, noise, loss_was_named)
    summary = summary_of(assessment)
    return assessment, Report(**vars(with_findings(summary, run_probes(assessment, test_rows))))


def assess(study: Study, recipe: Recipe, noise: Any, loss_was_named: bool) -> Assessment:
    if noise is not None:
        floor = given_floor(study, noise, loss_was_named)
        assessment = Assessment(measure(study, recipe, curve=True), floor)
        assessment.check_given_floor()
        return assessment
    with study.engine.share(MODEL_SHARE):
        found = measure(study, recipe, curve=True)
    return Assessment(found, find_floor(study, recipe))
