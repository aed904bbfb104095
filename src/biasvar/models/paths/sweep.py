"""Predictions at several values of one parameter: along a path, or else by refitting."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils import check_array

from biasvar.estimate import Array
from biasvar.models.family import family_of
from biasvar.models.knobs import is_number
from biasvar.models.reweighting import fit_and_read, unshifted
from biasvar.models.spec import ModelSpec
from biasvar.models.stages import Prepared, split_at
from biasvar.models.training import (
    Forms,
    TrainingSet,
    check_finite,
    from_predictions,
    from_probabilities,
)

Reader: TypeAlias = Callable[[Any], Iterable[Array]]
"""Gives the scores for some features at each value in turn: a regressor's predictions, or a column
of probabilities for each of the training set's sorted classes. A classifier that has no
probabilities gives its `decision_function`."""


class NoPathError(Exception):
    """One fit would not give what refitting gives."""


@dataclass(frozen=True)
class Path:
    """Predictions at many values of one parameter for about the price of one, as in `lasso_path`.

    Attributes
    ----------
    fit
        Takes an unfitted model, the parameter, its distinct values from simple to complex, and the
        training set. It raises `NoPathError` where it would differ from refitting.
    takes, holds
        Whether it covers a value, and a model.
    falling
        Whether the simple end, where the path begins, has the large values.
    direct
        Whether it bypasses the usual `fit`, and so would miss its further arguments.
    """

    fit: Callable[[Any, str, Sequence[Any], TrainingSet], Reader]
    takes: Callable[[Any], bool]
    holds: Callable[[Any], bool] = lambda model: True
    falling: bool = False
    direct: bool = False


def has_path(model: Any, param: str, values: Sequence[Any]) -> bool:
    """Say whether one fit can serve all these values of a parameter, given by its full name."""
    stages = split_at(model, param)
    return _path_for(stages.rest, stages.param, values) is not None


def follow_path(
    estimator: Any, param: str, values: Sequence[Any], training: TrainingSet, forms: Sequence[str]
) -> Callable[[Any], Iterator[tuple[Any, Forms]]]:
    """Fit once. Return a function from features to each value and its forms, simplest first."""
    path = _path_for(estimator, param, values)
    native = "probabilities" if hasattr(estimator, "predict_proba") else "margins"
    known = set(forms) <= {"values", "labels", native}
    if path is None or not known or (path.direct and not training.plain):
        raise NoPathError
    ordered = sorted(set(values), key=lambda v: math.inf if v is None else v, reverse=path.falling)
    read = path.fit(deepcopy(estimator), param, ordered, training)
    seen = np.unique(training.y) if is_classifier(estimator) else None

    def convert(scores: Array, form: str) -> Array:
        check_finite(scores := np.asarray(scores, dtype=float))
        if form == "values":
            return from_predictions(scores, training)
        if form == "labels" and seen is not None:
            top = scores.argmax(axis=1) if scores.ndim > 1 else (scores > 0).astype(int)
            scores = np.eye(len(seen))[top]
        return scores if form == "margins" else from_probabilities(scores, seen, training)

    return lambda X: (
        (value, {form: convert(scores, form) for form in forms})
        for value, scores in zip(ordered, read(X), strict=True)
    )


@dataclass(frozen=True, eq=False)
class Sweep:
    """The `path` of a request: for each of `values`, the forms for each query or else an error.

    Attributes
    ----------
    seed
        For values that are themselves models.
    prepared
        The output of the steps before the parameter. It stands in for the training set and queries.
    train_error
        Reduces the predictions for the second query, so that only their "error" is sent back.
    """

    param: str
    values: Sequence[Any]
    seed: int = 0
    prepared: Prepared | None = None
    train_error: Callable[[Forms], float] | None = None

    def __call__(
        self, model: Any, training: TrainingSet, queries: Sequence[Any], forms: Sequence[str]
    ) -> list[list[Forms] | Exception]:
        stages = split_at(model, self.param)
        prepared = self.prepared or stages.prepare(training, queries)
        follow = partial(self._follow, stages.param)
        try:
            found = unshifted(follow, stages.rest, prepared.training, prepared.queries, forms)
            return [f if isinstance(f, Exception) else self._finish(f, prepared) for f in found]
        except Exception:
            # Whatever the cause, refitting tells which values are at fault, in the model's words.
            return [self._refit(stages.rest, stages.param, v, prepared, forms) for v in self.values]

    def _follow(
        self,
        param: str,
        model: Any,
        training: TrainingSet,
        queries: Sequence[Any],
        forms: Sequence[str],
    ) -> list[list[Forms]]:
        read = follow_path(model, param, self.values, training, forms)
        by_query = [dict(read(X)) for X in queries]
        return [[answers[value] for answers in by_query] for value in self.values]

    def _refit(
        self, model: Any, param: str, value: Any, prepared: Prepared, forms: Sequence[str]
    ) -> list[Forms] | Exception:
        try:
            changed = deepcopy(model)
            changed.set_params(**{param: deepcopy(value)})
            if hasattr(value, "fit"):
                changed = ModelSpec.of(changed).build(self.seed)
            found = fit_and_read(changed, prepared.training, prepared.queries, forms)
            return self._finish(found, prepared)
        except Exception as error:
            return error

    def _finish(self, found: list[Forms], prepared: Prepared) -> list[Forms]:
        if prepared.target_transformers:
            found = [{"values": prepared.restore(forms["values"])} for forms in found]
            for forms in found:
                check_finite(forms["values"])
        if self.train_error is not None:
            return [found[0], {"error": np.array(self.train_error(found[1]))}]
        return found


def _path_for(estimator: Any, param: str, values: Sequence[Any]) -> Path | None:
    family = family_of(estimator)
    path: Path | None = family.paths.get(family.usual_name(param))
    return path if path and all(map(path.takes, values)) and path.holds(estimator) else None


def whole(least: int, or_none: bool = False) -> Callable[[Any], bool]:
    """Return a test for whole numbers from `least` up."""
    return lambda v: or_none if v is None else isinstance(v, Integral) and int(v) >= least


def non_negative(value: Any) -> bool:
    return is_number(value) and 0 <= value < math.inf


def positive(value: Any) -> bool:
    return non_negative(value) and value > 0


def scores_of(model: Any, X: Any, **options: Any) -> Array:
    return np.asarray(getattr(model, "predict_proba", model.predict)(X, **options))


def as_matrix(X: Any) -> Array:
    """Return dense, finite doubles."""
    if isinstance(X, np.ndarray) and X.ndim == 2 and X.dtype == float and np.isfinite(X.sum()):
        return X
    return np.asarray(check_array(X, dtype=float))
