"""A diagnosis, followed by a test of the remedies that it suggests."""

from contextlib import suppress
from dataclasses import replace
from typing import Any, Unpack

from biasvar.assemble import report_of
from biasvar.curves.complexity import curve_in
from biasvar.diagnose import examine
from biasvar.exceptions import BudgetError, FitError
from biasvar.fitting.context import Options, open_context
from biasvar.models.spec import ModelSpec
from biasvar.remedies.gain import more_data, within
from biasvar.remedies.scoring import Goal
from biasvar.remedies.search import find_remedies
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
    limits: dict[Any, float] | None = None,
    keep_family: bool = False,
    **options: Unpack[Options],
) -> Report:
    """Diagnose a model, then test changes to it on shared folds.

    The changes are its own knobs, features and options, other families, and blends of the best.
    Of those about as good as the best, the one that is easiest to ship wins.

    Parameters
    ----------
    model, X, y, noise, test
        As for `diagnose`.
    limits
        What a model must satisfy: at most "fit_time" seconds to fit all the rows, at most
        "predict_time" seconds to predict 1,000, and at least the given score for any scorer.
        For example, ``{"fit_time": 2, "recall": 0.9}``.
    keep_family
        Whether to try only changes to `model` itself, and no other family or blend.
    **options
        See `Options`. A `metric` chooses the best model in place of the loss.

    Returns
    -------
    Report
        The diagnosis, with the ranked `remedies`, the `complexity_curve` and an unfitted
        `best_model`. `gain` is the fall in the loss, measured on rows that did not choose the
        winner. If nothing helps measurably, or the gain may all come from a flaw in the splits such
        as hidden groups, `best_model` is a copy of `model` and `gain` is zero.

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
        goal, runner = Goal.of(context, spec, limits), context.runner
        with runner.share(DIAGNOSIS_SHARE):
            assessment, checked = examine(context, spec, noise=noise, test=test)
        with runner.share(REMEDIES_SHARE):
            verdict = checked.evidence.judgement.verdict
            search = find_remedies(assessment, verdict, checked.findings, goal, keep_family)
        reached = search.lowest_error(assessment.parts.error)
        if (reached < assessment.parts.noise).any():
            assessment = assessment.with_reached(reached)
            checked = checked.revised(assessment)
        checked = replace(checked, findings=search.findings + checked.findings)
        parts, curve = assessment.parts, None
        bias, variance = float(parts.bias[0]), float(parts.variance[0])
        floor = assessment.floor and replace(assessment.floor, value=float(parts.noise[0]))
        with suppress(BudgetError, FitError):
            curve = curve_in(context, spec, floor)
        report = report_of(
            assessment,
            checked,
            search.notes,
            remedies=tuple(within(remedy, bias, variance) for remedy in search.remedies),
            best_model=search.best_model,
            gain=search.gain,
            metric=(context.metric or context.loss).name,
            complexity_curve=curve,
        )
        if not (report.remedies and report.learning_curve):
            return report
        return replace(report, remedies=(*report.remedies, more_data(report.learning_curve)))
