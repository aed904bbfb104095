"""Everything that a scorer may ask of a fitted model, recorded once and played back."""

from collections.abc import Sequence
from dataclasses import dataclass
from time import perf_counter
from typing import Any, TypeAlias

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.metaestimators import available_if

from biasvar.estimate import Array
from biasvar.models.training import (
    Answers,
    TrainingSet,
    check_finite,
    fit,
    from_predictions,
    from_probabilities,
)

Guesses: TypeAlias = dict[str, Array]
"""Predictions for some rows, by form: "values", "probabilities", "labels" or "margins"."""


@dataclass(frozen=True)
class Record:
    """A procedure that answers the first query in each of `forms`.

    One more answer follows them: the seconds that each further query took.
    """

    forms: tuple[str, ...]

    def __call__(self, model: Any, training: TrainingSet, queries: Sequence[Any]) -> Answers:
        start = perf_counter()
        fit(model, training)
        fit_seconds = perf_counter() - start
        answers = [_ask(model, form, queries[0], training) for form in self.forms]
        for answer in answers:
            check_finite(answer)
        times = [perf_counter()]
        for X in queries[1:]:
            _ask(model, self.forms[0], X, training)
            times.append(perf_counter())
        return Answers([*answers, np.diff(times)], fit_seconds)


def completed(guesses: Guesses) -> Guesses:
    """Add the likeliest labels to probabilities that came without any."""
    if "probabilities" not in guesses or "labels" in guesses:
        return guesses
    chances = guesses["probabilities"]
    return guesses | {"labels": np.eye(chances.shape[1], dtype=np.int8)[chances.argmax(axis=1)]}


def at_rows(guesses: Guesses, rows: Array) -> Guesses:
    return {form: answers[rows] for form, answers in guesses.items()}


def joined(parts: Sequence[Guesses]) -> Guesses:
    """Join guesses for different rows, in the forms that they all have."""
    forms = [form for form in parts[0] if all(form in part for part in parts)]
    return {form: np.concatenate([part[form] for part in parts]) for form in forms}


def played_back(guesses: Guesses, classes: Array | None) -> Any:
    """Return a stand-in for the fitted model, which gives the recorded answers for any X."""
    return _Values(guesses) if classes is None else _Classes(guesses, classes)


class _Values(RegressorMixin, BaseEstimator):
    def __init__(self, guesses: Guesses) -> None:
        self.guesses = guesses

    def predict(self, X: Any) -> Array:
        return self.guesses["values"]


class _Classes(ClassifierMixin, BaseEstimator):
    def __init__(self, guesses: Guesses, classes: Array) -> None:
        self.guesses, self.classes = guesses, classes
        self.classes_ = classes

    def predict(self, X: Any) -> Array:
        return np.asarray(self.classes[self.guesses["labels"].argmax(axis=1)])

    @available_if(lambda self: "probabilities" in self.guesses)
    def predict_proba(self, X: Any) -> Array:
        return self.guesses["probabilities"]

    @available_if(lambda self: "margins" in self.guesses)
    def decision_function(self, X: Any) -> Array:
        return self.guesses["margins"]


def _ask(model: Any, form: str, X: Any, training: TrainingSet) -> Array:
    if form == "probabilities":
        return from_probabilities(
            model.predict_proba(X), getattr(model, "classes_", None), training
        )
    if form == "margins":
        return np.asarray(model.decision_function(X), dtype=float)
    return from_predictions(model.predict(X), training)
