"""A diagnosis, followed by a race of the remedies that it suggests."""

from contextlib import suppress
from dataclasses import replace
from typing import Any, Unpack

from biasvar.curves.complexity import curve_in
from biasvar.diagnose import diagnose_in
from biasvar.exceptions import BudgetError, FitError
from biasvar.fitting.context import Options, open_context
from biasvar.models.spec import ModelSpec
from biasvar.remedies.scoring import Goal
from biasvar.remedies.search import find_remedies, more_data
from biasvar.report import Report

DIAGNOSIS_SHARE = 0.45
REMEDIES_SHARE = 0.88
"""Shares of the time that is left. The complexity curve comes last and gets the rest."""


def improve(
    model: Any,
    X: Any,
    y: Any,
    *,
    noise: Any = None,
    test: Any = None,
    metric: Any = None,
    limits: dict[Any, float] | None = None,
    **options: Unpack[Options],
) -> Report:
    """Diagnose a model, then test changes to it on shared folds.

    The changes are its own knobs, features and options, other families, and a blend of the best.

    Parameters
    ----------
    model, X, y, noise, test
        As for `diagnose`.
    metric
        A scikit-learn scorer, or its name, to maximise. The default is to minimise the loss.
    limits
        What a model must satisfy: at most "fit_time" seconds to fit all the rows, at most
        "predict_time" seconds to predict 1,000, and at least the given score for any scorer.
        For example, ``{"fit_time": 2, "recall": 0.9}``.
    **options
        See `Options`.

    Returns
    -------
    Report
        The diagnosis, with the ranked `remedies`, the `complexity_curve` and an unfitted
        `best_model`. `gain` is the fall in the loss, measured on rows that did not choose the
        winner. If nothing helps measurably, `best_model` is a copy of `model` and `gain` is zero.

    Examples
    --------
    >>> from sklearn.linear_model import LinearRegression
    >>> from biasvar import lab
    >>> X, y = lab.world("sine").sample(200)
    >>> report = improve(LinearRegression(), X, y, noise=0.09)
    >>> report.gain.low > 0.1, report.best_model.fit(X, y).score(X, y) > 0.8
    (True, True)
    """
    spec = ModelSpec.of(model)
    with open_context([spec], X, y, **options) as context:
        goal = Goal.of(context, spec, metric, limits)
        runner, named = context.runner, options.get("loss") is not None
        with runner.share(DIAGNOSIS_SHARE):
            assessment, report = diagnose_in(
                context, spec, noise=noise, test=test, loss_was_named=named
            )
        with runner.share(REMEDIES_SHARE):
            search = find_remedies(assessment, report.verdict, goal)
        curve, floor = None, assessment.floor and replace(assessment.floor, **vars(report.noise))
        with suppress(BudgetError, FitError):
            curve = curve_in(context, spec, decompose=floor is not None, floor=floor, brief=True)
        notes = search.notes
        if runner.cut_short and not report.partial:
            notes += ("Time ran out, so not every remedy was tried or measured.",)
        return replace(
            report,
            remedies=(*search.remedies, more_data(report.learning_curve)),
            best_model=search.best_model,
            gain=search.gain,
            metric=goal.name,
            complexity_curve=curve,
            provenance=replace(report.provenance, fits=runner.fits),
            notes=report.notes + notes,
            partial=runner.cut_short is not None,
        )
