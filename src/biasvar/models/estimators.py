"""The estimators that remedies need and scikit-learn lacks."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, get_tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from biasvar.estimate import Array
from biasvar.exceptions import InputError, suggest
from biasvar.losses import Brier, Pinball
from biasvar.models.references.portfolio import portfolio
from biasvar.models.spec import unfitted_copy
from biasvar.models.training import TrainingSet, fit, predict

SMALLEST_PROBABILITY = 2e-3
"""Shared among the classes. It stops one member's certainty from overruling all the others."""


def blend_values(predictions: ArrayLike, weights: ArrayLike, centre: Array) -> Array:
    """Add the members' weighted departures from a constant. Members lie along the first axis."""
    return np.asarray(
        centre + np.tensordot(np.asarray(weights), np.asarray(predictions) - centre, 1)
    )


def log_probabilities(probabilities: ArrayLike) -> Array:
    """Return the logarithms that are blended. Classes lie along the last axis."""
    smallest = SMALLEST_PROBABILITY / np.shape(probabilities)[-1]
    return np.asarray(np.log(np.maximum(probabilities, smallest)))


def blend_probabilities(predictions: ArrayLike, weights: ArrayLike, shares: Array) -> Array:
    """Blend the members' log probabilities about those of the classes' shares."""
    logs = blend_values(log_probabilities(predictions), weights, np.log(shares + 1e-9))
    return np.asarray(softmax(logs, axis=1))


class WeightedPipeline(Pipeline):
    """A pipeline whose fit passes sample_weight to its last step."""

    def fit(
        self, X: object, y: object = None, sample_weight: object = None, **params: object
    ) -> Pipeline:
        if sample_weight is not None:
            params[f"{self.steps[-1][0]}__sample_weight"] = sample_weight
        return super().fit(X, y, **params)


def _weights(sample_weight: Any, y: Array) -> Array | None:
    if sample_weight is None:
        return None
    weights = np.asarray(sample_weight, dtype=float)
    if weights.shape != y.shape[:1] or not weights.any():
        raise InputError(f"sample_weight needs {len(y)} weights, one a row, and not all zero.")
    return weights


class _Classifier(ClassifierMixin):
    def _numbered(self, y: Array) -> Array:
        check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        return labels

    def predict(self: Any, X: Any) -> Array:
        probabilities = self.predict_proba(X)
        return np.asarray(self.classes_[probabilities.argmax(axis=1)])


class _Blend(BaseEstimator):
    def __init__(self, estimators: Sequence[Any], weights: Sequence[float]) -> None:
        self.estimators = estimators
        self.weights = weights

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        members = [get_tags(one) for one in self.estimators if hasattr(one, "__sklearn_tags__")]
        tags.input_tags.sparse = all(member.input_tags.sparse for member in members)
        tags.input_tags.allow_nan = all(member.input_tags.allow_nan for member in members)
        tags.target_tags.multi_output = all(member.target_tags.multi_output for member in members)
        return tags

    def _fit_members(self, training: TrainingSet) -> None:
        self.estimators_ = [unfitted_copy(estimator) for estimator in self.estimators]
        for estimator in self.estimators_:
            fit(estimator, training)
        # The members check the features, which may be anything that they can read.
        validate_data(self, training.X, skip_check_array=True)
        # Enough of the training set to shape predictions, without its rows.
        self.form_ = TrainingSet(None, training.y[:1], None, training.classes, training.output)

    def _members(self, X: Any) -> list[Array]:
        check_is_fitted(self)
        return [predict(estimator, X, self.form_) for estimator in self.estimators_]


class BlendRegressor(RegressorMixin, _Blend):
    """A weighted sum of regressors' departures from the mean.

    The weights need not sum to one: less shrinks the predictions, and more stretches them. With
    `bounded`, each member is held within the range of the training targets, so that one wild
    extrapolation cannot spoil the rest.

    Examples
    --------
    >>> from sklearn.linear_model import LinearRegression
    >>> BlendRegressor([LinearRegression()], [0.5]).fit([[0], [2]], [0, 4]).predict([[2]])
    array([3.])
    """

    def __init__(
        self, estimators: Sequence[Any], weights: Sequence[float], bounded: bool = False
    ) -> None:
        super().__init__(estimators, weights)
        self.bounded = bounded

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        several = get_tags(self).target_tags.multi_output
        y = validate_data(self, y=y, multi_output=several, y_numeric=True)
        weights = _weights(sample_weight, y)
        self._fit_members(TrainingSet(X, y, weights, None, "values"))
        self.bounds_ = (y.min(axis=0), y.max(axis=0)) if self.bounded else (-np.inf, np.inf)
        self.mean_ = np.average(y, axis=0, weights=weights)
        return self

    def predict(self, X: Any) -> Array:
        members = [np.clip(member, *self.bounds_) for member in self._members(X)]
        return blend_values(members, self.weights, self.mean_)


class BlendClassifier(_Classifier, _Blend):
    """A weighted sum of classifiers' log probabilities, about the classes' shares.

    The weights need not sum to one, so a blend of one classifier calibrates it.

    Examples
    --------
    >>> from sklearn.naive_bayes import GaussianNB
    >>> blend = BlendClassifier([GaussianNB()], [0.5]).fit([[0], [1], [5], [6]], list("aabb"))
    >>> blend.predict([[5.5]]).tolist()
    ['b']
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        y = validate_data(self, y=y)
        labels, weights = self._numbered(y), _weights(sample_weight, y)
        self._fit_members(TrainingSet(X, y, weights, self.classes_, "probabilities"))
        self.shares_ = Brier().constant(labels, weights, len(self.classes_))
        return self

    def predict_proba(self, X: Any) -> Array:
        return blend_probabilities(self._members(X), self.weights, self.shares_)


class _Reference(BaseEstimator):
    def __init__(self, kind: str = "splines") -> None:
        self.kind = kind

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _fit_reference(self, X: Any, y: Array, weights: Array | None, classes: int) -> Self:
        members = portfolio(classes)
        if self.kind not in members:
            raise InputError(f"There is no reference {self.kind!r}. {suggest(self.kind, members)}")
        # A reference tunes itself on its first rows, so those must not be one end of a sorted file.
        rows = np.random.default_rng(0).permutation(len(y))
        kept = np.arange(len(y)) < members[self.kind].rows
        if classes:
            kept[np.unique(y[rows], return_index=True)[1]] = True
        rows = rows[kept]
        self.model_ = members[self.kind].model
        self.model_.fit(X[rows], y[rows], sample_weight=None if weights is None else weights[rows])
        return self

    def _read(self, X: Any) -> Any:
        check_is_fitted(self)
        return validate_data(self, X, accept_sparse="csr", dtype=float, reset=False)


class ReferenceRegressor(RegressorMixin, _Reference):
    """One of the self-tuning models behind the noise floor. It needs features of about unit size.

    Parameters
    ----------
    kind
        Such as "sparse linear", "splines" (with products of pairs), "pruned tree", or "kernel"
        (a Gaussian process with a length scale for each feature).
    quantile
        A quantile to predict in place of the mean, by adding that of the out-of-fold residuals.

    Examples
    --------
    >>> X = np.linspace(-2, 2, 200)[:, None]
    >>> ReferenceRegressor("splines").fit(X, X[:, 0] ** 2).predict([[1.0]]).round(1)
    array([1.])
    """

    def __init__(self, kind: str = "splines", quantile: float | None = None) -> None:
        super().__init__(kind)
        self.quantile = quantile

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.regressor_tags.poor_score = self.quantile is not None  # R² judges a mean.
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        X, y = validate_data(self, X, y, accept_sparse="csr", dtype=float, y_numeric=True)
        weights, self.shift_ = _weights(sample_weight, y), 0.0
        if self.quantile is not None:
            folds = KFold(3, shuffle=True, random_state=0)
            params = {} if weights is None else {"sample_weight": weights}
            means = cross_val_predict(ReferenceRegressor(self.kind), X, y, cv=folds, params=params)
            self.shift_ = float(Pinball(self.quantile).constant(y - means, weights, 0))
        return self._fit_reference(X, y.astype(float), weights, 0)

    def predict(self, X: Any) -> Array:
        X = self._read(X)
        return np.ravel(self.model_.predict(X)) + self.shift_


class ReferenceClassifier(_Classifier, _Reference):
    """`ReferenceRegressor` for classes. One more kind is "normal classes", a Gaussian mixture.

    Examples
    --------
    >>> X = np.linspace(-2, 2, 200)[:, None]
    >>> ReferenceClassifier("splines").fit(X, abs(X[:, 0]) > 1).predict([[0.0], [1.8]])
    array([False,  True])
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        X, y = validate_data(self, X, y, accept_sparse="csr", dtype=float)
        labels = self._numbered(y)
        return self._fit_reference(X, labels, _weights(sample_weight, y), len(self.classes_))

    def predict_proba(self, X: Any) -> Array:
        X = self._read(X)
        scores = np.clip(self.model_.predict_proba(X), SMALLEST_PROBABILITY / len(self.classes_), 1)
        return np.asarray(scores / scores.sum(axis=1, keepdims=True))
