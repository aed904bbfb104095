"""The calls that fit a model and read its predictions in the form that a loss scores."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import pandas as pd
from sklearn.compose import TransformedTargetRegressor
from sklearn.dummy import DummyRegressor
from sklearn.pipeline import Pipeline

from biasvar.data.dataset import Dataset
from biasvar.data.frames import copied, take
from biasvar.estimate import Array
from biasvar.exceptions import FitError
from biasvar.losses import Output
from biasvar.models import routing
from biasvar.models.early_stopping import (
    evaluation_split,
    fit_redirected,
    sharing_rows,
    stopping_model,
    stops_early,
    takes_evaluation,
    without_evaluation,
)
from biasvar.models.family import (
    Settings,
    children,
    family_of,
    last_estimator,
    members,
    objective_of,
    settings,
)

if TYPE_CHECKING:
    from biasvar.models.spec import ModelSpec

LARGEST_PREDICTION = 1e75
"""Beyond this, the variance of a squared error overflows."""

Forms: TypeAlias = dict[str, Array]
"""Predictions for some rows, by form: "values", "probabilities", "labels" or "margins"."""
Path: TypeAlias = Callable[
    [Any, "TrainingSet", Sequence[Any], Sequence[str]], Sequence[list[Forms] | Exception]
]
"""From a model, a training set, queries and forms to each setting's predictions, or its error."""


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """One training set, and the form in which predictions are wanted.

    Attributes
    ----------
    y, classes
        The user's own labels or values, and the classes of the whole dataset.
    params
        The user's arguments of ``fit``, for these rows.
    evaluation
        Further rows, on which the model decides when to stop.
    unsampled
        The rows as they were before a sampler changed them, if one has.
    offsets
        For each query, the rows' values of the offset that `params` holds, if it holds one.
    """

    X: Any
    y: Array
    weights: Array | None
    classes: Array | None
    output: Output
    params: Settings = field(default_factory=dict)
    groups: Array | None = None
    evaluation: TrainingSet | None = None
    unsampled: TrainingSet | None = None
    offsets: Sequence[Array | None] = ()

    @property
    def plain(self) -> bool:
        """Whether features, target and weights are all that a fit is given."""
        return not self.params and self.evaluation is None

    @property
    def arguments(self) -> dict[str, Any]:
        weights = {} if self.weights is None else {"sample_weight": self.weights}
        return {**weights, **self.params}

    def argument(self, name: str) -> Any:
        """Return the argument of that name for whichever step, or None."""
        return routing.by_short_name(self.arguments).get(name)


def training_set(
    data: Dataset,
    rows: Array,
    spec: ModelSpec,
    output: Output,
    gap: int = 0,
    queries: Sequence[Array] = (),
) -> TrainingSet:
    """Return some rows as a model takes them, less an evaluation set if it stops early."""

    def of(part: Array) -> TrainingSet:
        y, classes = data.target(part, as_given=spec.target == "as given"), data.classes
        if spec.target == "numbers" and classes is not None:
            y, classes = data.y[part], np.arange(len(classes))
        return TrainingSet(
            query_features(data, part, rows, spec),
            y,
            None if data.fit_weights is None else data.fit_weights[part],
            classes,
            output,
            data.params_of(part) if spec.takes_fit_params else {},
            None if data.groups is None else data.groups[part],
        )

    whole = of(rows)
    offset = family_of(last_estimator(spec.example)).offset
    offsets = [
        np.asarray(routing.by_short_name(data.params_of(query))[offset], dtype=float)
        for query in queries
        if whole.argument(offset) is not None
    ]
    if not len(rows) or not takes_evaluation(spec.example, whole.params):
        return replace(whole, offsets=offsets)
    kept, held = evaluation_split(data, rows, gap)
    return replace(of(kept), evaluation=of(held), offsets=offsets)


def query_features(data: Dataset, rows: Array, train: Array, spec: ModelSpec) -> Any:
    """Return the features of `rows` for a model that is fitted on `train`."""
    if spec.pairwise and data.kernel is not None:
        return data.kernel[np.ix_(data.positions[rows], data.positions[train])]
    return data.features(rows)


def fit(model: Any, training: TrainingSet, callbacks: Sequence[Any] = ()) -> None:
    """Fit in place, since not every ``fit`` returns its model. `callbacks` join the user's.

    The training set stays as it was, even if a step overwrites its input.
    """
    family = family_of(model)
    if not (family.kind and family.thread_safe and getattr(model, "copy_X", True)):
        training = _own_copy(training)
    if training.offsets:
        _start_from_zero(model, training)
    if not stops_early(model, training.params):
        _call(model, "fit", training, training.arguments, callbacks)
    elif isinstance(model, Pipeline):
        fit(model[-1], through(model.steps, training)[0], callbacks)
    elif stopping := family_of(stopping_model(model)).early_stopping:
        training = training if training.evaluation else _with_evaluation(training)
        assert training.evaluation is not None
        evaluation = stopping.arguments(stopping_model(model), training.evaluation)
        if routing.routing_enabled():
            routing.request(model, "fit", **dict.fromkeys(evaluation, True))
        _call(
            model, "fit", training, without_evaluation(training.arguments) | evaluation, callbacks
        )
    else:
        with _fitting_children(model, training):
            _call(model, "fit", training, without_evaluation(training.arguments))


def through(
    steps: Sequence[tuple[str, Any]], training: TrainingSet, queries: Sequence[Any] = ()
) -> tuple[TrainingSet, Sequence[Any]]:
    """Fit all but the last of a pipeline's steps. Return what the last one would receive."""
    for name, step in steps[:-1]:
        if step is None or isinstance(step, str):
            continue
        arguments = routing.for_step(training.arguments, name)
        if hasattr(step, "fit_resample"):
            X, y = _call(step, "fit_resample", training, arguments)
            before = training.unsampled or training
            training = replace(training, X=X, y=np.asarray(y), groups=None, unsampled=before)
            continue
        if hasattr(step, "fit_transform"):
            with _fitting_children(step, replace(training, params=arguments, evaluation=None)):
                X = _call(step, "fit_transform", training, arguments)
        else:
            _call(step, "fit", training, arguments)
            X = step.transform(training.X)
        evaluation, unsampled = (
            rows and replace(rows, X=step.transform(rows.X))
            for rows in (training.evaluation, training.unsampled)
        )
        training = replace(training, X=X, evaluation=evaluation, unsampled=unsampled)
        queries = [step.transform(query) for query in queries]
    params = routing.for_last_step(training.params, [name for name, _ in steps])
    return replace(training, params=params), queries


def with_transformed_target(
    model: TransformedTargetRegressor, training: TrainingSet
) -> tuple[TrainingSet, Any]:
    """Return the rows as the regressor inside would receive them, and the fitted transformer."""
    alone = TransformedTargetRegressor(**model.get_params(deep=False))
    transformer = (
        alone.set_params(regressor=DummyRegressor()).fit(training.y, training.y).transformer_
    )

    def changed(rows: TrainingSet) -> TrainingSet:
        y = np.reshape(transformer.transform(rows.y.reshape(len(rows.y), -1)), rows.y.shape)
        return replace(rows, y=y, evaluation=rows.evaluation and changed(rows.evaluation))

    return changed(training), transformer


def _own_copy(training: TrainingSet) -> TrainingSet:
    return replace(
        training,
        X=copied(training.X),
        evaluation=training.evaluation and _own_copy(training.evaluation),
        unsampled=training.unsampled and _own_copy(training.unsampled),
    )


def _call(
    model: Any, method: str, training: TrainingSet, params: Settings, callbacks: Sequence[Any] = ()
) -> Any:
    if training.classes is not None:
        _allow_for_rare_class(model, training.y)
    groups = routing.by_short_name(params).get("groups", training.groups)
    if groups is not None and routing.routing_enabled():
        params = {"groups": groups, **params}
    elif groups is not None:
        routing.split_by_groups(model, training.X, training.y, groups)
        params = {k: v for k, v in params.items() if k != "groups" or not hasattr(model, "cv")}
    arguments = routing.fit_arguments(model, params)
    # A callback keeps the state of the fit that it watches.
    arguments |= {k: deepcopy(v) for k, v in arguments.items() if routing.short(k) == "callbacks"}
    if callbacks:
        arguments["callbacks"] = [*(arguments.get("callbacks") or ()), *callbacks]
    return getattr(model, method)(training.X, training.y, **arguments)


def _allow_for_rare_class(model: Any, y: Array, share: float = 1.0) -> None:
    """A block may hold fewer rows of a class than settings that suit the whole table need."""
    if lower := family_of(model).for_rare_class:
        rarest = np.unique(y, return_counts=True)[1].min()
        model.set_params(**lower(settings(model), int(share * rarest)))
    for child in children(model):
        # An inner split leaves at least half of the rows.
        _allow_for_rare_class(child, y, share / 2 if hasattr(model, "cv") else share)


def _start_from_zero(model: Any, training: TrainingSet) -> None:
    """Make predictions start from a raw score of 0, to which the offset can be added."""
    last = last_estimator(model)
    if intercept := family_of(last).intercept:
        zero = 0.5 if training.classes is not None else float(objective_of(model).power > 0)
        last.set_params(**{intercept: zero})


def _with_evaluation(training: TrainingSet) -> TrainingSet:
    """Hold out rows at random, for a model that gets its rows from a wrapper, not the table."""
    labels = None if training.classes is None else _positions(training.y, training.classes)
    data = Dataset.trusted(training.X, training.y if labels is None else labels, training.classes)
    data = data if training.groups is None else replace(data, units=training.groups)
    kept, held = (
        replace(
            training,
            X=take(training.X, rows),
            y=training.y[rows],
            weights=None if training.weights is None else training.weights[rows],
            groups=None if training.groups is None else training.groups[rows],
        )
        for rows in evaluation_split(data, np.arange(len(data)))
    )
    return replace(kept, evaluation=held)


@contextmanager
def _fitting_children(model: Any, training: TrainingSet) -> Iterator[None]:
    """Have a wrapper fit those of its children that stop early through `fit`."""
    evaluation = training.evaluation
    if evaluation and isinstance(model, TransformedTargetRegressor):
        evaluation = with_transformed_target(model, training)[0].evaluation
    elif evaluation and members(model) and training.classes is not None:
        labels = np.unique(training.y)  # votes and stacks number the classes for their members
        numbers = _positions(evaluation.y, labels)
        evaluation = replace(evaluation, y=numbers, classes=np.arange(len(labels)))
    # The wrapper is not given the user's evaluation set, but that may be what asks a child to stop.
    asking = dict.fromkeys(training.params.keys() - without_evaluation(training.params))

    def fit_child(shared: bool, child: Any, X: Any, y: Any, weights: Any, params: Settings) -> None:
        classes = None if training.classes is None else np.unique(y)
        rows = TrainingSet(
            X, np.asarray(y), weights, classes, training.output, {**asking, **params}
        )
        fit(child, replace(rows, evaluation=evaluation) if shared else rows)

    with ExitStack() as stack:
        for child in children(model) if stops_early(model, training.params) else ():
            if stops_early(child, training.params):
                shared = any(child is other for other in sharing_rows(model))
                stack.enter_context(fit_redirected(child, partial(fit_child, shared)))
        yield


def predict_forms(model: Any, X: Any, training: TrainingSet, forms: Iterable[str]) -> Forms:
    """Ask a fitted model for each form of prediction, leaving `X` as it was."""
    found = {}
    for form in forms:
        features = copied(X)  # a step with copy=False overwrites them
        if form == "margins":
            found[form] = np.asarray(model.decision_function(features), dtype=float)
        else:
            output: Any = form
            found[form] = predict(model, features, replace(training, output=output))
        check_finite(found[form])
    return found


def predict(model: Any, X: Any, training: TrainingSet) -> Array:
    """Return values in the shape of the target, or a column for each class of the dataset."""
    direct = isinstance(model, Pipeline) and not routing.routing_enabled()
    arguments = family_of(model[-1] if direct else model).predict_params
    if training.output == "probabilities":
        seen = getattr(model, "classes_", None)
        return from_probabilities(model.predict_proba(X, **arguments), seen, training)
    return from_predictions(model.predict(X, **arguments), training)


def check_finite(predictions: Array) -> None:
    if not -LARGEST_PREDICTION < predictions.min() <= predictions.max() < LARGEST_PREDICTION:
        raise FitError("The model predicted NaN or infinity. Check its inputs and step size.")


def from_predictions(predicted: Any, training: TrainingSet) -> Array:
    """Convert what ``predict`` returned."""
    if training.classes is None:
        outputs = training.y[0].size
        return np.asarray(predicted, dtype=float).reshape((-1, outputs) if outputs > 1 else -1)
    return np.eye(len(training.classes))[_positions(np.ravel(predicted), training.classes)]


def from_probabilities(probabilities: Any, seen: Any, training: TrainingSet) -> Array:
    """Convert what ``predict_proba`` returned. Classes that the model never saw get zero."""
    assert training.classes is not None
    seen = np.unique(training.y) if seen is None else np.asarray(seen)
    if np.array_equal(seen, training.classes):
        return np.asarray(probabilities, dtype=float).reshape(-1, len(seen))
    aligned = np.zeros((len(probabilities), len(training.classes)))
    aligned[:, _positions(seen, training.classes)] = probabilities
    return aligned


def _positions(labels: Array, classes: Array) -> Array:
    if classes.dtype == bool:
        classes = classes.astype(int)
        labels = labels.astype(float)
    positions = pd.Index(classes).get_indexer(labels)
    if (positions < 0).any():
        stray = labels[positions < 0].tolist()[0]
        raise FitError(f"The model predicted {stray!r}, which is not a class of the target.")
    return positions
