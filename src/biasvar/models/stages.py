"""Separates the steps that a parameter cannot affect, so that they are fitted only once."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.compose import TransformedTargetRegressor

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


def split_at(model: Any, path: str = "") -> Stages:
    """Take pipelines and target transforms apart, as far as the step that owns a parameter.

    With no parameter, go as far as the final estimator.
    """
    before: list[Any] = []
    while _separable(model) and (inner := inner_model(model)):
        if path and not path.startswith(f"{inner[0]}__"):
            break
        if len(getattr(model, "steps", ())) != 1:
            before.append(getattr(model, "steps", model))
        model, path = inner[1], path.partition("__")[2]
    names, owner = list(getattr(model, "named_steps", ())), path.partition("__")[0]
    if _separable(model) and owner in names[1:]:
        index = names.index(owner)
        return Stages([*before, [*model.steps[:index], ("", None)]], model[index:], path)
    return Stages(before, model, path)


def _separable(model: Any) -> bool:
    pipeline = family_name(type(model)) in PIPELINES and not model.transform_input
    return pipeline or type(model) is TransformedTargetRegressor
