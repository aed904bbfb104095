"""The predictions of a model that came trained: an estimator, a function, or stored values."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, is_classifier, is_regressor
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import Pipeline

from biasvar.data import frames
from biasvar.data.dataset import Dataset
from biasvar.data.fitted_inputs import (
    check_direction,
    form_of,
    read_forms,
    read_pair,
    stacked,
    with_outputs,
)
from biasvar.data.target import target_frame
from biasvar.estimate import Array
from biasvar.exceptions import InputError, suggest
from biasvar.fitting.context import Context, Options
from biasvar.losses import Loss, Output, get_loss, loss_for
from biasvar.models.family import last_estimator, objective_of
from biasvar.models.reweighting import read_fitted
from biasvar.models.spec import ModelSpec
from biasvar.models.training import Forms, TrainingSet
from biasvar.words import option

BY_ROW = ("groups", "time", "sample_weight")


@contextmanager
def _fitted_only() -> Iterator[None]:
    try:
        yield
    except NotFittedError as error:
        raise InputError(
            "The model has not been fitted. Fit it on the training rows, or use diagnose."
        ) from error


@dataclass(frozen=True, eq=False)
class TrainedModel:
    """A model in any of the three forms, with the features and target of each set of rows.

    `hidden` are the columns that give groups, time or weights and that the model never saw.
    """

    model: Any
    sets: dict[str, tuple[Any, pd.DataFrame]]
    named_loss: Loss | None
    hidden: list[str]

    @classmethod
    def of(
        cls, model: Any, train: Any, validation: Any, test: Any, options: Options
    ) -> "TrainedModel":
        X, y = read_pair("train", train)
        X_validation, y_validation = read_pair("validation", validation, X)
        y_validation = with_outputs("validation", y_validation, list(y.columns))
        sets = {"train": (X, y), "validation": (X_validation, y_validation)}
        seen = list(getattr(model, "feature_names_in_", ()))
        named = (options.get(key) for key in BY_ROW)
        hidden = [name for name in named if isinstance(name, str) and name not in seen]
        if test is not None:
            sets["test"] = read_pair("test", test, _without(X, hidden))
        _check_model(model, {name: len(y) for name, (_, y) in sets.items()})
        loss = options.get("loss")
        return cls(model, sets, None if loss is None else get_loss(loss), hidden)

    @property
    def estimator(self) -> Any:
        """The model if it is one of scikit-learn's kind, whose settings can be read."""
        return self.model if hasattr(self.model, "get_params") else None

    @property
    def name(self) -> str:
        if isinstance(self.model, Mapping):
            return "Stored predictions"
        last = last_estimator(self.model) if self.estimator is not None else self.model
        return str(getattr(last, "__name__", type(last).__name__))

    @property
    def preprocessing(self) -> ModelSpec | None:
        """An unfitted copy of a pipeline, whose first steps say which columns count and how."""
        if isinstance(getattr(self.model, "best_estimator_", self.model), Pipeline):
            with suppress(InputError):
                return ModelSpec.of(self.model)
        return None

    @cached_property
    def is_classifier(self) -> bool:
        tagged = isinstance(self.model, BaseEstimator) and is_classifier(self.model)
        return tagged or hasattr(self.model, "predict_proba")

    @cached_property
    def form(self) -> Output:
        """What the model gives: values, probabilities or only labels."""
        if self.is_classifier:
            return "probabilities" if hasattr(self.model, "predict_proba") else "labels"
        if isinstance(self.model, BaseEstimator) and is_regressor(self.model):
            return "values"
        classes = None if self.named_loss is None else self.named_loss.output != "values"
        y = stacked(self.sets["train"][1], self.sets["validation"][1])
        return form_of(self._for_validation, y, classes=classes)

    @cached_property
    def loss(self) -> Loss:
        if self.named_loss is None and self.form == "values" and self.estimator is not None:
            return loss_for(objective_of(self.estimator))
        usual = {"values": "squared", "probabilities": "brier", "labels": "zero_one"}[self.form]
        loss = self.named_loss or get_loss(usual)
        certain = self.form == "labels" and not self.is_classifier and self._are_zero_or_one
        if (loss.output == "values") != (self.form == "values") or (
            (loss.output, self.form) == ("probabilities", "labels") and not certain
        ):
            raise InputError(
                f"Loss {loss.name!r} scores {loss.output}, but the model gives {self.form}. "
                f"Use {option('loss', usual)}."
            )
        return loss

    @_fitted_only()
    def predict(self, context: Context, scored: Array, test: Dataset | None) -> dict[str, Forms]:
        """Return the predictions for the validation rows, `scored` and any test rows."""
        data, (fold,) = context.data, context.given_folds
        first_validation = len(self.sets["train"][1])
        wanted = {
            "validation": data.positions[fold.test] - first_validation,
            "train": data.positions[scored],
        } | ({} if test is None else {"test": test.positions})
        if not self.is_classifier:
            found = {
                name: read_forms(name, self._given(name, rows), self.form, data)
                for name, rows in wanted.items()
            }
            if context.metric:
                offered = (
                    ("labels", "probabilities") if self.form == "probabilities" else (self.form,)
                )
                context.metric.forms_among(offered, "these predictions")
            if self.form == "probabilities" and data.classes is not None:
                check_direction(found["train"][self.form], data.y[scored], data.classes)
            return found
        queries = [self._features(name, rows) for name, rows in wanted.items()]
        weights = None if data.fit_weights is None else data.fit_weights[scored]
        output = context.loss.output
        training = TrainingSet(queries[1], data.target(scored), weights, data.classes, output)
        forms = [output, *(context.metric.forms(self.model) if context.metric else ())]
        found_in_order = read_fitted(self.model, training, queries, list(dict.fromkeys(forms)))
        return dict(zip(wanted, found_in_order, strict=True))

    @property
    def _are_zero_or_one(self) -> bool:
        """Probabilities of exactly 0 and 1, as a tree gives, look like labels."""
        return bool(self._for_validation.isin([0, 1]).all(axis=None))

    @cached_property
    def _for_validation(self) -> pd.DataFrame:
        return self._asked("validation", np.arange(len(self.sets["validation"][1])))

    def _given(self, name: str, rows: Array) -> pd.DataFrame:
        return self._for_validation.take(rows) if name == "validation" else self._asked(name, rows)

    def _asked(self, name: str, rows: Array) -> pd.DataFrame:
        if isinstance(self.model, Mapping):
            return target_frame(self.model[name]).take(rows)
        predicted = getattr(self.model, "predict", self.model)(self._features(name, rows))
        if np.ndim(predicted) == 0 or len(predicted) != len(rows):
            raise InputError(
                f"For {len(rows):,} {name} rows the model returned shape {np.shape(predicted)}. "
                "It must return one prediction a row."
            )
        return target_frame(predicted)

    def _features(self, name: str, rows: Array) -> Any:
        X = self.sets[name][0]
        return frames.take(X if name == "test" else _without(X, self.hidden), rows)


def _check_model(model: Any, rows: dict[str, int]) -> None:
    if isinstance(model, Mapping):
        for name in model.keys() - rows.keys():
            advice = "Pass test=(X, y) too." if name == "test" else suggest(name, rows)
            raise InputError(f"There are predictions for {name!r}, but no such rows. {advice}")
        for name, count in rows.items():
            if (given := len(model[name]) if np.ndim(model.get(name, 0)) else 0) != count:
                raise InputError(
                    f"There are {given:,} {name} predictions for {count:,} rows. Pass one a row."
                )
    elif isinstance(model, type) or not (hasattr(model, "predict") or callable(model)):
        raise InputError(
            f"The model is a {type(model).__name__}. Pass a fitted estimator, a function, or "
            "predictions as {'train': ..., 'validation': ...}."
        )


def _without(X: Any, columns: list[str]) -> Any:
    for name in dict.fromkeys(columns):
        X = frames.pop_column(X, name)[0]
    return X
