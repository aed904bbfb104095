"""Separates the steps that a parameter cannot affect, so that they are fitted only once."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.compose import TransformedTargetRegressor
from sklearn.dummy import DummyRegressor
from sklearn.pipeline import Pipeline

from biasvar.estimate import Array
from biasvar.models.training import TrainingSet


@dataclass(frozen=True, eq=False)
class Stages:
    """The unfitted steps before a parameter, the rest of the model, and its name in that rest."""

    before: list[Any]
    rest: Any
    param: str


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


def split_at(model: Any, path: str) -> Stages:
    """Take pipelines and target transforms apart, as far as the step that owns a parameter."""
    before: list[Any] = []
    while True:
        head, _, tail = path.partition("__")
        if type(model) is TransformedTargetRegressor and head == "regressor" and tail:
            before.append(model)
            model, path = model.regressor, tail
        elif type(model) is Pipeline and head in model.named_steps:
            index = list(model.named_steps).index(head)
            before += [step for _, step in model.steps[:index] if step not in (None, "passthrough")]
            if index < len(model) - 1 or not tail:
                return Stages(before, model[index:], path)
            model, path = model[-1], tail
        else:
            return Stages(before, model, path)


def prepare(steps: Sequence[Any], training: TrainingSet, queries: Sequence[Any]) -> Prepared:
    """Fit the steps on the training set, and pass it and the queries through them."""
    X, y, transformers = training.X, training.y, []
    for step in steps:
        if type(step) is TransformedTargetRegressor:
            alone = TransformedTargetRegressor(**step.get_params(deep=False))
            transformers.append(alone.set_params(regressor=DummyRegressor()).fit(y, y).transformer_)
            y = np.reshape(transformers[-1].transform(y.reshape(len(y), -1)), y.shape)
            continue
        if hasattr(step, "fit_transform"):
            X = step.fit_transform(X, y)
        else:
            X = step.fit(X, y).transform(X)
        queries = [step.transform(query) for query in queries]
    return Prepared(replace(training, X=X, y=y), queries, tuple(transformers))
