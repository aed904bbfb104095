"""The main job: measure, judge and report."""

from typing import Any, Unpack

from biasvar.assemble import report_of
from biasvar.checks.run import Checked, check_codes, check_refitted
from biasvar.checks.test_set import read_test
from biasvar.decomposition.measurement import measure
from biasvar.decomposition.parts import Assessment
from biasvar.fitting.context import Context, Options, open_context
from biasvar.fitting.dropped_columns import with_dropped_columns
from biasvar.models.spec import ModelSpec
from biasvar.noise.floor import find_floor, given_floor
from biasvar.report import Report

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
    spec = ModelSpec.of(model)
    with open_context([spec], X, y, **options) as context:
        return report_of(*examine(context, spec, noise=noise, test=test))


def examine(
    context: Context, spec: ModelSpec, *, noise: Any, test: Any
) -> tuple[Assessment, Checked]:
    """Measure a model within an open context, and run the checks."""
    check_codes(context.ignore)
    test_rows = None if test is None else read_test(context, test)
    context = with_dropped_columns(context, spec)
    with context.runner.share(ASSESSMENT_SHARE):
        assessment = assess(context, spec, noise)
    return assessment, check_refitted(
        assessment, test_rows, lambda other: assess(other, spec, noise)
    )


def assess(context: Context, spec: ModelSpec, noise: Any) -> Assessment:
    """Measure the model's error and variance, and the noise floor unless it is given."""
    if noise is not None:
        floor = given_floor(context, noise)
        assessment = Assessment(measure(context, spec, curve=True), floor)
        assessment.check_given_floor()
        return assessment
    measurement, estimated = context.runner.together(
        lambda: measure(context, spec, curve=True),
        lambda: find_floor(context, spec),
        share=MODEL_SHARE,
    )
    return Assessment(measurement, estimated)
