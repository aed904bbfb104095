"""What is optimised, and the limits that a model must meet."""

import math
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from time import perf_counter
from typing import Any, TypeAlias

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import get_scorer, get_scorer_names
from sklearn.utils.metaestimators import available_if

from biasvar.estimate import Array, figure
from biasvar.exceptions import InputError, describe, suggest
from biasvar.fitting.context import Context
from biasvar.models.knob import is_number
from biasvar.models.spec import ModelSpec
from biasvar.models.training import (
    Answers,
    TrainingSet,
    check_finite,
    fit,
    from_predictions,
    from_probabilities,
)
from biasvar.resampling.splits import assign_folds, generator

Forms: TypeAlias = dict[str, Array]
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


def completed(predictions: Forms) -> Forms:
    """Add the likeliest labels to probabilities that came without any."""
    if "probabilities" not in predictions or "labels" in predictions:
        return predictions
    probabilities = predictions["probabilities"]
    return predictions | {
        "labels": np.eye(probabilities.shape[1], dtype=np.int8)[probabilities.argmax(axis=1)]
    }


def at_rows(predictions: Forms, rows: Array) -> Forms:
    return {form: answers[rows] for form, answers in predictions.items()}


def joined(parts: Sequence[Forms]) -> Forms:
    """Join predictions for different rows, in the forms that they all have."""
    forms = [form for form in parts[0] if all(form in part for part in parts)]
    return {form: np.concatenate([part[form] for part in parts]) for form in forms}


def played_back(predictions: Forms, classes: Array | None) -> Any:
    """Return a stand-in for the fitted model, which gives the recorded answers for any X."""
    return _Values(predictions) if classes is None else _Classes(predictions, classes)


class _Values(RegressorMixin, BaseEstimator):
    def __init__(self, predictions: Forms) -> None:
        self.predictions = predictions

    def predict(self, X: Any) -> Array:
        return self.predictions["values"]


class _Classes(ClassifierMixin, BaseEstimator):
    def __init__(self, predictions: Forms, classes: Array) -> None:
        self.predictions, self.classes = predictions, classes
        self.classes_ = classes

    def predict(self, X: Any) -> Array:
        return np.asarray(self.classes[self.predictions["labels"].argmax(axis=1)])

    @available_if(lambda self: "probabilities" in self.predictions)
    def predict_proba(self, X: Any) -> Array:
        return self.predictions["probabilities"]

    @available_if(lambda self: "margins" in self.predictions)
    def decision_function(self, X: Any) -> Array:
        return self.predictions["margins"]


def _ask(model: Any, form: str, X: Any, training: TrainingSet) -> Array:
    if form == "probabilities":
        return from_probabilities(
            model.predict_proba(X), getattr(model, "classes_", None), training
        )
    if form == "margins":
        return np.asarray(model.decision_function(X), dtype=float)
    return from_predictions(model.predict(X), training)


TIMES = ("fit_time", "predict_time")
JACKKNIFE_GROUPS = 20


@dataclass(frozen=True, eq=False)
class Scorer:
    """A scikit-learn scorer, applied to recorded predictions. Higher is better."""

    name: str
    function: Any

    @classmethod
    def of(cls, given: Any, argument: str) -> "Scorer":
        names = [*get_scorer_names(), *(TIMES if argument == "limits" else ())]
        if isinstance(given, str) and given in names:
            return cls(given, get_scorer(given))
        if callable(given):
            inner = getattr(given, "_score_func", given)
            return cls(getattr(inner, "__name__", "score"), given)
        raise InputError(f"{argument} names {given!r}, which is no scorer. {suggest(given, names)}")

    def __call__(self, context: Context, predictions: Forms, rows: Array) -> float:
        data = context.data
        weights = {} if data.weights is None else {"sample_weight": data.weights[rows]}
        model = played_back(predictions, data.classes)
        with warnings.catch_warnings(action="ignore"):
            return float(self.function(model, data.features(rows), data.target(rows), **weights))


@dataclass(frozen=True, eq=False)
class Goal:
    """One thing to optimise, the loss unless there is a `metric`, and limits to satisfy."""

    context: Context
    metric: Scorer | None
    floors: dict[Scorer, float]
    seconds: dict[str, float]

    @classmethod
    def of(cls, context: Context, spec: ModelSpec, metric: Any, limits: Any) -> "Goal":
        """Check the user's arguments, trying each scorer on the true answers."""
        if not isinstance(limits, Mapping | None):
            raise InputError(f"limits is {limits!r}. Pass a dict, such as {{'fit_time': 2}}.")
        floors, seconds = {}, {}
        for key, bound in (limits or {}).items():
            if not (is_number(bound) and math.isfinite(bound)) or (key in TIMES and bound <= 0):
                wanted = "seconds above 0" if key in TIMES else "the lowest score to accept"
                raise InputError(f"The limit on {key!r} is {bound!r}. Pass {wanted}.")
            if key in TIMES:
                seconds[key] = float(bound)
            else:
                floors[Scorer.of(key, "limits")] = float(bound)
        scorer = None if metric in (None, context.loss.name) else Scorer.of(metric, "metric")
        goal = cls(context, scorer, floors, seconds)
        goal._try_scorers(spec)
        return goal

    @property
    def name(self) -> str:
        return self.metric.name if self.metric else self.context.loss.name

    @property
    def scorers(self) -> list[Scorer]:
        return [*self.floors, *([self.metric] if self.metric else [])]

    def forms(self, spec: ModelSpec) -> tuple[str, ...]:
        """Return the forms of answer to record from a model."""
        if self.context.data.classes is None:
            return ("values",)
        if spec.has_probabilities:
            labelled = self.scorers or self.context.loss.output == "labels"
            return ("probabilities", "labels") if labelled else ("probabilities",)
        margins = self.scorers and hasattr(spec.fresh(), "decision_function")
        return ("labels", "margins") if margins else ("labels",)

    def losses(self, predictions: Forms, rows: Array) -> Array:
        loss = self.context.loss
        return loss.score(self.context.data.y[rows], predictions[loss.output])

    def cost(self, predictions: Forms, rows: Array) -> float:
        """Return the mean loss, or minus the metric."""
        if self.metric is None:
            return self.context.data.mean(self.losses(predictions, rows), rows)
        return -self._score(self.metric, predictions, rows)

    def room(self, cost: float) -> float:
        """Return how much of a cost is left to remove. A score above zero usually tops at one."""
        if not math.isfinite(cost):
            return 0.0
        return 1 + cost if -1 <= cost < 0 else abs(cost)

    def broken(self, predictions: Forms, rows: Array, seconds: dict[str, float]) -> tuple[str, ...]:
        """Return a phrase for each limit that is not met."""
        phrases = [
            f"{key} {figure(seconds[key])} s is over {bound:g} s"
            for key, bound in self.seconds.items()
            if seconds[key] > bound
        ]
        for scorer, bound in self.floors.items():
            if (score := self._score(scorer, predictions, rows)) < bound:
                phrases.append(f"{scorer.name} {figure(score)} is under {bound:g}")
        return tuple(phrases)

    def gain(self, old: Forms, new: Forms, rows: Array) -> Array:
        """Return draws of the fall in cost. A metric need be no mean, so it is jackknifed."""
        context = self.context
        if self.metric is None:
            return context.resampler.mean(rows, self.losses(old, rows) - self.losses(new, rows))
        numbers = assign_folds(
            context.data, rows, JACKKNIFE_GROUPS, generator(context.random_state, 31)
        )
        subsets = [
            numbers >= 0,
            *(numbers != number for number in np.unique(numbers) if numbers.any()),
        ]
        whole, *without = (
            self.cost(at_rows(old, kept), rows[kept]) - self.cost(at_rows(new, kept), rows[kept])
            for kept in subsets
        )
        known = [gain for gain in without if math.isfinite(gain)]
        if len(known) < 2 or not math.isfinite(whole):
            return 0 * context.resampler.normal(31)
        return whole + np.std(known) * np.sqrt(len(known) - 1) * context.resampler.normal(31)

    def _score(self, scorer: Scorer, predictions: Forms, rows: Array) -> float:
        """A scorer may refuse some predictions, such as negative counts. They rank last."""
        try:
            score = scorer(self.context, predictions, rows)
        except ValueError:
            return -math.inf
        return score if math.isfinite(score) else -math.inf

    def _try_scorers(self, spec: ModelSpec) -> None:
        data = self.context.data
        rows = np.arange(0, len(data), -(-len(data) // 2000))
        truth = {"values": data.y[rows] + 1e-9}
        if data.classes is not None:
            rows = np.union1d(rows, np.unique(data.y, return_index=True)[1])
            labels = np.eye(data.n_classes)[data.y[rows]]
            margins = labels[:, 1] if data.n_classes == 2 else labels
            truth = {"labels": labels, "probabilities": labels, "margins": margins}
        for scorer in self.scorers:
            try:
                scorer(self.context, {form: truth[form] for form in self.forms(spec)}, rows)
            except Exception as error:
                raise InputError(
                    f"The scorer {scorer.name!r} cannot score {spec.name} on this target: "
                    f"{describe(error)} Choose another, or build one with make_scorer."
                ) from error
