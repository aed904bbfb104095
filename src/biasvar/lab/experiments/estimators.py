"""The two default models of the experiments."""

from itertools import combinations_with_replacement
from typing import Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from biasvar.estimate import Array


class Polynomial(RegressorMixin, BaseEstimator):
    """Least squares on the products of up to `degree` features, with a ridge penalty `alpha`.

    It fits what a pipeline of ``PolynomialFeatures`` and ``Ridge`` does. The course makes some
    12,000 tiny fits, and on each the pipeline takes ten times as long, mostly to check its input.
    """

    def __init__(self, degree: int = 1, alpha: float = 0.0) -> None:
        self.degree = degree
        self.alpha = alpha

    def fit(self, X: Array, y: Array) -> Self:
        if self.degree < 1 or self.alpha < 0:
            raise ValueError(f"{self!r} needs a degree of 1 or more and a penalty of 0 or more.")
        plain = _is_plain(X, 2) and _is_plain(y, 1) and len(X) == len(y)
        X, y = validate_data(self, X, y, dtype=float, y_numeric=True, skip_check_array=plain)
        terms = self._terms(X)
        means = terms.mean(axis=0)
        u, singular, vt = np.linalg.svd(terms - means, full_matrices=False)
        # Leaving out the directions that are only rounding error gives the fit of least norm.
        kept = singular > singular[0] * max(terms.shape) * np.finfo(float).eps
        gains = singular[kept] / (singular[kept] ** 2 + self.alpha)
        self.coef_ = (y @ u[:, kept] * gains) @ vt[kept]
        self.intercept_ = y.mean() - means @ self.coef_
        return self

    def predict(self, X: Array) -> Array:
        return self._terms(_to_predict(self, X)) @ self.coef_ + self.intercept_

    def _terms(self, X: Array) -> Array:
        products = [
            X[:, factors].prod(axis=1)
            for degree in range(2, self.degree + 1)
            for factors in combinations_with_replacement(range(X.shape[1]), degree)
        ]
        return np.column_stack([X, *products])


class Lowess(RegressorMixin, BaseEstimator):
    """Cleveland's local lines on the first feature. Each sees a share `span` of the rows."""

    def __init__(self, span: float = 0.3) -> None:
        self.span = span

    def fit(self, X: Array, y: Array) -> Self:
        from statsmodels.nonparametric.smoothers_lowess import lowess

        X, y = validate_data(self, X, y, dtype=float, y_numeric=True)
        self.curve_ = lowess(y, X[:, 0], frac=self.span, it=0)
        return self

    def predict(self, X: Array) -> Array:
        return np.interp(_to_predict(self, X)[:, 0], *self.curve_.T)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.regressor_tags.poor_score = True  # it reads only one feature
        return tags


def _to_predict(model: BaseEstimator, X: Array) -> Array:
    check_is_fitted(model)
    return validate_data(model, X, dtype=float, reset=False, skip_check_array=_is_plain(X, 2))


def _is_plain(values: object, dimensions: int) -> bool:
    """Whether scikit-learn's checks, which cost more than the fit, would have nothing to do."""
    if type(values) is not np.ndarray or values.dtype != float:
        return False
    return values.ndim == dimensions and values.size > 0 and bool(np.isfinite(values).all())
