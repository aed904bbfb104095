"""The user's metric: a scikit-learn scorer, applied to stored predictions."""

from __future__ import annotations

import re
import warnings
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import stdtrit
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import get_scorer, get_scorer_names, r2_score, roc_auc_score
from sklearn.utils.metaestimators import available_if

from biasvar.data.dataset import Dataset
from biasvar.estimate import LEVEL, Array, Z
from biasvar.exceptions import InputError, describe, suggest
from biasvar.losses import Output
from biasvar.models.reweighting import raw
from biasvar.models.training import Forms
from biasvar.resampling.bootstrap import DEPENDENCE, DRAWS, make_buckets

JACKKNIFE_GROUPS = 20
LARGE_GROUP = 100
"""With this many rows of every class, a group's own score is as good as its pseudo-value."""
OF_ONE_CLASS = ("f1", "precision", "recall", "jaccard", "average_precision")
OF_AMOUNTS = re.compile("error|deviance|variance|r2")
"""These scorers do arithmetic on the labels, such as grades, so class numbers will not do."""
FAMILIAR = {"roc_auc": "AUC", "roc_auc_ovr": "AUC", "accuracy": "accuracy", "r2": "R²"}
"""The familiar figure that a metric repeats."""
POSITIVE_LABELS = ("1", "1.0", "true", "yes", "y", "positive")


@dataclass(frozen=True, eq=False)
class Metric:
    """A scorer, bound to the rows of one call. Higher is better.

    Attributes
    ----------
    name
        The scorer's name, or that of its function.
    classes
        The labels as the scorer sees them.
    positive
        The class that a metric such as "f1" is about, where the user's labels hold no 1.
    """

    name: str
    scorer: Any
    data: Dataset
    random_state: int
    classes: Array | None
    positive: str | None = None
    _forms: dict[tuple[str, ...], tuple[str, ...]] = field(default_factory=dict)

    @classmethod
    def of(cls, given: Any, data: Dataset, random_state: int = 0) -> Metric:
        """Take a scorer's name, the result of `make_scorer`, or a function of (model, X, y)."""
        if callable(given):
            made = re.match(r"make_scorer\((\w+)", repr(given))
            name = made[1] if made else getattr(given, "__name__", "score")
            sign = "neg_" if made and "greater_is_better=False" in repr(given) else ""
            return cls(sign + name, given, data, random_state, data.classes)
        if not isinstance(given, str) or given not in get_scorer_names():
            raise InputError(f"The metric {given!r} is no scorer. {_suggestion(given)}")
        if data.classes is None or OF_AMOUNTS.search(given):
            return cls(given, get_scorer(given), data, random_state, data.classes)
        classes, positive = np.arange(data.n_classes), None
        if data.n_classes == 2 and given in OF_ONE_CLASS:
            index = _positive_class(data.classes, data.y)
            classes = np.array([0, 1] if index else [1, 2])  # these scorers look for a 1
            positive = None if data.classes[index] == 1 else str(data.classes[index])
        return cls(given, get_scorer(given), data, random_state, classes, positive)

    @property
    def title(self) -> str:
        """What a sentence calls the metric."""
        return self.name if self.positive is None else f"{self.name} of class {self.positive!r}"

    def forms(self, model: Any) -> tuple[str, ...]:
        """Return the forms to store from a model, or raise if the scorer cannot score it."""
        methods = {"probabilities": "predict_proba", "margins": "decision_function"}
        offered = ("labels", *(form for form in methods if hasattr(model, methods[form])))
        offered = ("values",) if self.classes is None else offered
        return self.forms_among(offered, type(model).__name__)

    def forms_among(self, offered: tuple[str, ...], subject: str) -> tuple[str, ...]:
        """Return the offered forms that the scorer reads. `subject` names their source."""
        if offered not in self._forms:
            try:
                self._forms[offered] = self._on_truth(offered)[1]
            except Exception as error:
                raise InputError(
                    f"The scorer {self.name!r} cannot score {subject} on this target: "
                    f"{describe(error).rstrip('.')}. Choose another, or build one with make_scorer."
                ) from error
        return self._forms[offered]

    @cached_property
    def best(self) -> float:
        """The score of perfect predictions."""
        offered = ("values",) if self.classes is None else ("labels", "probabilities", "margins")
        return round(self._on_truth(offered)[0], 6) + 0.0

    def bound(self, scores: Array) -> float:
        """Return `best`, unless one of `scores` shows that it is no bound; then a higher value."""
        top = float(np.max(scores, initial=-np.inf, where=~np.isnan(scores)))
        return self.best if top <= self.best < np.inf else top + max(abs(top), 1.0)

    def score(self, predictions: Forms, rows: Array, folds: Array | None = None) -> float:
        """Return the score of predictions for `rows`; NaN if the scorer refuses them.

        `folds` numbers the fit that predicted each row. The probabilities and margins of separate
        fits need not share a scale, so metrics of those are averaged over folds. Others are pooled.
        """
        try:
            pooled, asked = self._call(predictions, rows)
        except (ValueError, ZeroDivisionError):  # as for negative counts
            return np.nan
        if folds is None or asked.isdisjoint(("probabilities", "margins")):
            return pooled if np.isfinite(pooled) else np.nan
        masks = _separate_fits(folds, self.data.y[rows])
        scores = [self._among(predictions, rows, mask) for mask in masks]
        return float(np.average(scores, weights=[self._weight(rows[mask]) for mask in masks]))

    def draws(self, predictions: Forms, rows: Array, folds: Array | None = None) -> Array:
        """Return the score, then draws of its sampling error; those for the same rows are paired.

        A metric need not be a mean over rows, so this is a grouped jackknife, which keeps groups,
        copies and spans of time whole.
        """
        value = self.score(predictions, rows, folds)
        buckets = np.unique(self._buckets[rows], return_inverse=True)[1]
        count = min(JACKKNIFE_GROUPS, int(buckets.max()) + 1)
        if count < 2 or np.isnan(value):
            return np.full(DRAWS + 1, value)
        groups = buckets * count // (buckets.max() + 1)
        student = stdtrit(count - 1, (1 + LEVEL) / 2) / Z * (count / (count - 1)) ** 0.5
        normal = np.random.default_rng([self.random_state, 31]).standard_normal((DRAWS, count))
        influence = self._influence(predictions, rows, groups, value, folds)
        return value + np.append(0.0, DEPENDENCE * student * normal @ influence)

    def _influence(
        self, predictions: Forms, rows: Array, groups: Array, score: float, folds: Array | None
    ) -> Array:
        """Return how far each group of rows moves the score."""
        masks = [groups == group for group in range(groups.max() + 1)]
        shares = np.array([self._weight(rows[mask]) for mask in masks]) / self._weight(rows)
        classes = np.zeros(len(rows), int) if self.classes is None else self.data.y[rows]
        width = max(self.data.n_classes, 1)
        fewest = np.bincount(groups * width + classes, minlength=len(masks) * width).min()
        if fewest >= LARGE_GROUP:
            alone = np.array([self._among(predictions, rows, mask) for mask in masks])
            # A total or a maximum depends on the number of rows, and so fails this test.
            if abs(shares @ alone - score) <= alone.std():
                return np.asarray((alone - shares @ alone) * shares)
        without = np.array([self._among(predictions, rows, ~mask) for mask in masks])
        # Pooling the folds saves most of the calls, but fails where their scales are far apart.
        if folds is not None and abs(without.mean() - score) > 2 * without.std():
            without = np.array([self._among(predictions, rows, ~mask, folds) for mask in masks])
        if np.isnan(without).all():
            return np.zeros(len(masks))
        return np.nan_to_num((np.nanmean(without) - without) * (1 - shares))

    @cached_property
    def _buckets(self) -> Array:
        return make_buckets(self.data.units, self.data.time, self.random_state)

    def _weight(self, rows: Array) -> float:
        return len(rows) if self.data.weights is None else float(self.data.weights[rows].sum())

    def _among(
        self, predictions: Forms, rows: Array, mask: Array, folds: Array | None = None
    ) -> float:
        some = {form: values[mask] for form, values in predictions.items()}
        return self.score(some, rows[mask], None if folds is None else folds[mask])

    def _call(self, predictions: Forms, rows: Array) -> tuple[float, set[str]]:
        """Return the score, and the forms that the scorer asked for."""
        data, classes = self.data, self.classes
        # A scorer from make_scorer only hands X on to the model, so slicing it would be wasted.
        X = rows if repr(self.scorer).startswith("make_scorer(") else data.features(rows)
        y = data.y[rows] if classes is None else classes[data.y[rows]]
        model = (_StoredRegressor if classes is None else _StoredClassifier)(
            predictions, X, classes
        )
        weights = {} if data.weights is None else {"sample_weight": data.weights[rows]}
        with warnings.catch_warnings(action="ignore"):
            return float(self.scorer(model, X, y, **weights)), model.asked

    def _on_truth(self, offered: tuple[str, ...]) -> tuple[float, tuple[str, ...]]:
        """Score the true targets of some rows. Margins are offered only if nothing else will do."""
        data = self.data
        rows = np.arange(0, len(data), -(-len(data) // 2000))
        if self.classes is None:
            # Deviances refuse a prediction of exactly zero.
            truth = {"values": np.where(data.y[rows] == 0, 1e-30, data.y[rows])}
        else:
            rows = np.union1d(rows, np.unique(data.y, return_index=True)[1])
            labels = np.eye(data.n_classes)[data.y[rows]]
            margins = 100 * (labels[:, 1] if data.n_classes == 2 else labels) - 50
            truth = {"labels": labels, "probabilities": labels, "margins": margins}
        try:
            score, asked = self._call({f: truth[f] for f in offered if f != "margins"}, rows)
        except AttributeError:
            score, asked = self._call({form: truth[form] for form in offered}, rows)
        return score, tuple(form for form in offered if form in asked)


def _suggestion(given: Any) -> str:
    """Offer the scorer with these initials, as for "MAPE", or else the nearest name."""
    for name in get_scorer_names():
        if "".join(word[0] for word in name.removeprefix("neg_").split("_")) == str(given).lower():
            return f"Did you mean {name!r}?"
    return suggest(given, get_scorer_names())


def _separate_fits(folds: Array | None, y: Array) -> list[Array]:
    """Return a mask for each fold; or one for all the rows, if some fold lacks a class."""
    masks = [] if folds is None else [folds == fold for fold in np.unique(folds)]
    complete = masks and all(len(np.unique(y[mask])) == len(np.unique(y)) for mask in masks)
    return masks if complete else [np.ones(len(y), dtype=bool)]


def _positive_class(classes: Array, y: Array) -> int:
    """Return the position of the class that reads as "yes", or else of the rarer one."""
    for index, label in enumerate(classes):
        if str(label).strip().lower() in POSITIVE_LABELS:
            return index
    return int(y.mean() <= 0.5)


class _Stored(BaseEstimator):
    """Stands in for a fitted model, and notes which forms the scorer asks for."""

    def __init__(self, predictions: Forms, X: Any, classes: Array | None) -> None:
        self.predictions, self.X, self.classes = raw(predictions), X, classes
        self.asked: set[str] = set()

    def _stored(self, form: str, X: Any) -> Array:
        if X is not self.X:
            raise TypeError("Predictions are stored, so a scorer must predict the X it was given.")
        self.asked.add(form)
        if form == "labels" and form not in self.predictions:
            return self.predictions["probabilities"]
        return self.predictions[form]


class _StoredRegressor(RegressorMixin, _Stored):
    def predict(self, X: Any) -> Array:
        return self._stored("values", X)


class _StoredClassifier(ClassifierMixin, _Stored):
    @property
    def classes_(self) -> Array:
        return np.asarray(self.classes)

    def predict(self, X: Any) -> Array:
        return np.asarray(self.classes_[self._stored("labels", X).argmax(axis=1)])

    @available_if(lambda self: "probabilities" in self.predictions)
    def predict_proba(self, X: Any) -> Array:
        return self._stored("probabilities", X)

    @available_if(lambda self: "margins" in self.predictions)
    def decision_function(self, X: Any) -> Array:
        return self._stored("margins", X)


def familiar_figures(
    y: Array,
    predictions: Array,
    weights: Array | None,
    output: Output,
    squared_error: float | None = None,
    folds: Array | None = None,
) -> dict[str, float]:
    """Return RMSE and R²; or accuracy beside the majority class's, and one-against-rest AUC.

    A `squared_error` that was measured on more fits than `predictions` takes their place.
    With `folds`, AUC is averaged over them as in `Metric.score`.
    """
    if output == "values":
        own = float(np.average((y - predictions) ** 2, axis=0, weights=weights).mean())
        error = own if squared_error is None else squared_error
        unexplained = 1 - r2_score(y, predictions, sample_weight=weights)
        return {"RMSE": error**0.5, "R²": float(1 - unexplained * (error / own if own else 1))}
    counts = np.bincount(y, weights)
    figures = {
        "accuracy": float(np.average(predictions.argmax(axis=1) == y, weights=weights)),
        "majority accuracy": float(counts.max() / counts.sum()),
    }
    present = np.flatnonzero(counts)
    if output == "probabilities" and len(present) > 1:
        weights = np.ones(len(y)) if weights is None else weights
        masks, labels = _separate_fits(folds, y), present[1:] if len(present) == 2 else present
        areas = [
            [roc_auc_score(y[m] == c, predictions[m, c], sample_weight=weights[m]) for c in labels]
            for m in masks
        ]
        totals = [weights[mask].sum() for mask in masks]
        figures["AUC"] = float(np.average(np.mean(areas, axis=1), weights=totals))
    return figures
