"""Separates the steps that a parameter cannot affect, so that they are fitted only once."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.compose import TransformedTargetRegressor
from sklearn.pipeline import Pipeline

from biasvar.estimate import Array
from biasvar.models.family import family_name, inner_model
from biasvar.models.routing import fit_arguments
from biasvar.models.training import TrainingSet, through, with_transformed_target

PIPELINES = ("sklearn.Pipeline", "imblearn.Pipeline")
"""A subclass may fit its steps in some other way, so it is left whole."""


@dataclass(frozen=True, eq=False)
class Prepared:
    """A training set and its queries, as the rest of the model receives them."""

    training: TrainingSet
    queries: Sequence[Any]
    target_transformers: tuple[Any, ...] = ()

    def restore(self, predictions: Array) -> Array:
        """Return predictions in the target's own units."""
        for transformer in reversed(self.target_transformers):
            columns = predictions.reshape(len(predictions), -1)
            predictions = np.reshape(transformer.inverse_transform(columns), predictions.shape)
        return predictions


@dataclass(frozen=True, eq=False)
class Stages:
    """What comes before a parameter, the rest of the model, and the parameter's name in that rest.

    Each item of `before` is a target transform, or a pipeline's named steps up to the rest.
    """

    before: list[Any]
    rest: Any
    param: str

    def prepare(self, training: TrainingSet, queries: Sequence[Any]) -> Prepared:
        """Fit what comes before on the training set, and pass it and the queries through."""
        transformers = []
        for stage in self.before:
            if isinstance(stage, TransformedTargetRegressor):
                training, transformer = with_transformed_target(stage, training)
                transformers.append(transformer)
            else:
                training, queries = through(stage, training, queries)
        if training.weights is not None and not fit_arguments(self.rest, {"sample_weight": None}):
            training = replace(training, weights=None)  # routed to earlier steps only
        return Prepared(training, queries, tuple(transformers))


def split_at(model: Any, path: str) -> Stages:
    """Take pipelines and target transforms apart, as far as the step that owns a parameter."""
    before: list[Any] = []
    while True:
        head, _, tail = path.partition("__")
        if type(model) is TransformedTargetRegressor and head == "regressor" and tail:
            before.append(model)
            model, path = model.regressor, tail
        elif _separable(model) and head in model.named_steps:
            index = list(model.named_steps).index(head)
            if index < len(model) - 1 or not tail:
                before += [[*model.steps[:index], ("", None)]] if index else []
                return Stages(before, model[index:], path)
            before += [model.steps] if index else []
            model, path = model[-1], tail
        else:
            return Stages(before, model, path)


def split_at_last(model: Any) -> Stages:
    """Take them apart as far as the final estimator."""
    before: list[Any] = []
    while type(model) is TransformedTargetRegressor or _separable(model):
        if (inner := inner_model(model)) is None:
            break
        if len(getattr(model, "steps", ())) != 1:
            before.append(getattr(model, "steps", model))
        model = inner[1]
    return Stages(before, model, "")


def _separable(model: Any) -> bool:
    plain = isinstance(model, Pipeline) and family_name(type(model)) in PIPELINES
    return plain and not model.transform_input
