"""A diagnosis of a model that is already trained, from its predictions alone."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Unpack

import numpy as np
import pandas as pd

from biasvar.advice import family_advice
from biasvar.assemble import general_report
from biasvar.checks.base import Evidence, Predicted
from biasvar.checks.run import check_codes, check_evidence
from biasvar.checks.test_set import FEWEST_TEST_ROWS, read_test
from biasvar.data.dataset import Dataset, one_for_each_row
from biasvar.data.fitted_inputs import stacked
from biasvar.decomposition.inferred import SingleFit, floor_folds
from biasvar.decomposition.parts import Assessment
from biasvar.estimate import Array, Estimate
from biasvar.exceptions import InputError
from biasvar.fitting.context import Context, Options, open_context
from biasvar.fitting.dropped_columns import with_dropped_columns
from biasvar.fitting.trained import BY_ROW, TrainedModel
from biasvar.models.family import kind_of
from biasvar.models.reweighting import RAW
from biasvar.models.spec import ModelSpec
from biasvar.models.training import Forms
from biasvar.noise.floor import find_floor, given_floor
from biasvar.report import Report
from biasvar.resampling.splits import Fold, generator, in_fitting_order, sample
from biasvar.words import option

SCORED_ROWS = 20_000
"""The most training rows on which the training error is measured."""
INFERRED = (
    "The model was not refitted, so its variance could not be measured. The split into bias and "
    "variance is inferred from the training error, the noise floor and the model's family."
)


def diagnose_fitted(
    model: Any,
    train: Any,
    validation: Any,
    test: Any = None,
    *,
    noise: Any = None,
    row_numbers: Mapping[str, Any] | None = None,
    **options: Unpack[Options],
) -> Report:
    """Say whether a trained model underfits or overfits, without refitting it.

    Reference models are fitted on the training rows and give the noise floor, so the avoidable
    error is measured as in `diagnose`. One fit shows no variance, so its split is inferred.

    Parameters
    ----------
    model
        A fitted estimator; a function from features to predictions; or the predictions, as
        ``{"train": ..., "validation": ..., "test": ...}``. Predictions are values, labels, the
        probability of the second of two sorted classes, or a column for each class.
    train, validation, test
        Pairs ``(X, y)``: the rows that the model was fitted on, rows that it was not, and
        optionally rows from where it will be used.
    noise
        A known floor, as in `diagnose`. The default is to estimate it.
    row_numbers
        What the report calls the rows of "train" and of "validation". By default it counts from 0
        through the validation rows, and then on through the training rows.
    **options
        See `Options`. `groups`, `time` and `sample_weight` name a column, or hold the values for
        "train" and for "validation". There is no `cv`, `gap` or `fit_params`.

    Returns
    -------
    Report
        With `inferred` set, and no learning curve or dartboard.

    Examples
    --------
    >>> from sklearn.linear_model import LinearRegression
    >>> from biasvar import lab
    >>> train, validation = (lab.world("sine").sample(300, seed) for seed in (0, 1))
    >>> model = LinearRegression().fit(*train)
    >>> print(diagnose_fitted(model, train=train, validation=validation).verdict)
    underfit
    """
    trained = TrainedModel.of(model, train, validation, test, options)
    (X, y), (X_validation, y_validation) = trained.sets["train"], trained.sets["validation"]
    joined = _joined_options(options, {"train": len(y), "validation": len(y_validation)})
    joined["loss"] = trained.loss
    with open_context([], stacked(X, X_validation), stacked(y, y_validation), **joined) as context:
        check_codes(context.ignore)
        context = _with_the_split(context, len(y), options.get("loss") is not None)
        test_rows = None if test is None else read_test(context, test)
        if spec := trained.preprocessing:
            context = with_dropped_columns(context, spec)
        (fold,) = context.given_folds
        scored = sample(context.data, fold.train, SCORED_ROWS, generator(context.random_state, 43))
        forms = trained.predict(context, scored, test_rows)
        context = _renumbered(context, len(y), len(y_validation), row_numbers)
        return _report(context, trained, noise, scored, forms, test_rows)


def _joined_options(options: Options, rows: dict[str, int]) -> Any:
    """Return the options for the training and validation rows as one table."""
    joined: dict[str, Any] = dict(options)
    for name in ("cv", "gap", "fit_params"):
        if joined.get(name):
            raise InputError(f"{option(name)} is for refitting, and this model is already fitted.")
    for name in BY_ROW:
        if (given := joined.get(name)) is None or isinstance(given, str):
            continue
        if not (isinstance(given, Mapping) and given.keys() >= rows.keys()):
            raise InputError(
                f"{name} is a {type(given).__name__}. Pass a column's name, or the values for "
                "both sets: {'train': ..., 'validation': ...}."
            )
        joined[name] = pd.concat(
            one_for_each_row(name, given[key], count) for key, count in rows.items()
        )
    return joined


def _with_the_split(context: Context, training_rows: int, loss_was_named: bool) -> Context:
    data, notes = context.data, []
    trains = data.positions < training_rows
    train, test = np.flatnonzero(trains), np.flatnonzero(~trains)
    for name, rows in {"training": train, "validation": test}.items():
        if len(rows) < FEWEST_TEST_ROWS:
            raise InputError(
                f"There are {len(rows)} usable {name} rows; at least {FEWEST_TEST_ROWS} are needed."
            )
    if data.groups is not None and np.isin(data.groups[test], data.groups[train]).any():
        notes.append("Some groups both train and validate, so the error is not that on new groups.")
    if data.time is not None and data.time[train].max() > data.time[test].min():
        notes.append("Some training rows follow validation rows, so this is no forecast.")
    train = in_fitting_order(data, train, generator(context.random_state, 44))
    data = replace(data, notes=data.notes + tuple(notes))
    return replace(
        context, data=data, given_folds=(Fold(train, test),), loss_was_named=loss_was_named
    )


def _renumbered(
    context: Context, train: int, validation: int, numbers: Mapping[str, Any] | None
) -> Context:
    """Most rows that a report names are validation rows, so by default those keep their numbers."""
    notes = context.data.notes
    if numbers is None:
        numbers = {"train": validation + np.arange(train), "validation": np.arange(validation)}
        notes += (f"Row numbers below {validation:,} are validation rows; training rows follow.",)
    shapes = [np.shape(numbers.get(name, ())) for name in ("train", "validation")]
    if shapes != [(train,), (validation,)]:
        raise InputError("row_numbers needs a number for each row of 'train' and of 'validation'.")
    positions = np.append(numbers["train"], numbers["validation"])[context.data.positions]
    return replace(context, data=replace(context.data, positions=positions, notes=notes))


def _report(
    context: Context,
    trained: TrainedModel,
    noise: Any,
    scored: Array,
    forms: dict[str, Forms],
    test: Dataset | None,
) -> Report:
    output, metric, estimator = context.loss.output, context.metric, trained.estimator
    (fold,), training = context.given_folds, forms["train"][output]
    kind = "" if estimator is None else kind_of(estimator)
    fit = SingleFit(context, fold, forms["validation"][output], scored, training, None, kind)
    assessment = _assess(fit, noise, trained.preprocessing)
    evidence = Evidence.of(
        assessment,
        model=estimator,
        raw_predictions=forms["validation"].get(RAW + output),
        test=None if test is None else Predicted(test, forms["test"][output]),
        reassess=lambda rows: _assess(_on_rows(fit, rows), noise, trained.preprocessing),
    )
    scores = {}
    if metric and np.isfinite(draws := metric.draws(forms["validation"], fit.rows)).all():
        train_score = metric.score(forms["train"], scored)
        scores = {"score": Estimate.from_draws(draws), "train_score": train_score}
    unscored = [f"The {metric.title} could not be scored."] if metric and not scores else []
    return general_report(
        assessment,
        check_evidence(evidence),
        trained.name,
        (INFERRED, *unscored),
        learning_curve=None,
        inferred=True,
        advice=family_advice(estimator),
        **scores,
    )


def _assess(fit: SingleFit, noise: Any, preprocessing: ModelSpec | None) -> Assessment:
    context = fit.context
    if noise is None:
        floor = find_floor(context, preprocessing, floor_folds(context, fit.fold))
    else:
        floor = given_floor(context, noise)
    assessment = Assessment(replace(fit, floor=floor), floor)
    assessment.check_given_floor()
    return assessment


def _on_rows(fit: SingleFit, rows: Array) -> SingleFit:
    """Return the same predictions for the table cut down to the sorted `rows`."""
    context, kept = fit.context.subset(rows), np.isin(fit.scored, rows)
    return replace(
        fit,
        context=context,
        fold=context.given_folds[0],
        validation=fit.validation[np.isin(fit.fold.test, rows)],
        scored=np.searchsorted(rows, fit.scored[kept]),
        training=fit.training[kept],
    )
