"""The calls that fit a model and read its predictions in the form that a loss scores."""

from collections.abc import Sequence
from dataclasses import dataclass
from time import perf_counter
from typing import Any, Protocol

import numpy as np
import pandas as pd

from biasvar.estimate import Array
from biasvar.exceptions import FitError
from biasvar.losses import Output
from biasvar.models.spec import weight_parameter

LARGEST_PREDICTION = 1e75
"""Beyond this, the variance of a squared error overflows."""


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """One training set, and the form in which predictions are wanted.

    `y` holds the user's own labels or values; `classes` are those of the whole dataset.
    """

    X: Any
    y: Array
    weights: Array | None
    classes: Array | None
    output: Output


@dataclass(frozen=True, eq=False)
class Answers:
    """Predictions for each set of features that was asked about, and the time spent fitting."""

    predictions: list[Array]
    fit_seconds: float = 0.0


class Procedure(Protocol):
    """A way from an unfitted model to predictions. The runner runs it; it must pickle."""

    def __call__(self, model: Any, training: TrainingSet, queries: Sequence[Any]) -> Answers: ...


def fit_and_predict(model: Any, training: TrainingSet, queries: Sequence[Any]) -> Answers:
    """The ordinary procedure: one fit, then predictions for each query."""
    start = perf_counter()
    fit(model, training)
    seconds = perf_counter() - start
    return Answers([predict(model, X, training) for X in queries], seconds)


def fit(model: Any, training: TrainingSet) -> None:
    """Fit in place, since not every ``fit`` returns its model."""
    if training.weights is None:
        model.fit(training.X, training.y)
    else:
        model.fit(training.X, training.y, **{str(weight_parameter(model)): training.weights})


def predict(model: Any, X: Any, training: TrainingSet) -> Array:
    """Return values in the shape of the target, or a column for each class of the dataset."""
    if training.output == "probabilities":
        return from_probabilities(
            model.predict_proba(X), getattr(model, "classes_", None), training
        )
    return from_predictions(model.predict(X), training)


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
