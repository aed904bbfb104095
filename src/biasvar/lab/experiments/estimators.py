"""The two default models of the experiments."""

from itertools import combinations_with_replacement
from typing import Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin

from biasvar.estimate import Array


class Polynomial(RegressorMixin, BaseEstimator):
    """Least squares on the products of up to `degree` features, with a ridge penalty `alpha`.

    It fits what a pipeline of ``PolynomialFeatures`` and ``Ridge`` does. The lab makes some ten
    thousand tiny fits, on which the pipeline would spend most of its time checking its input.
    """

    def __init__(self, degree: int = 1, alpha: float = 0.0) -> None:
        self.degree = degree
        self.alpha = alpha

    def fit(self, X: Array, y: Array) -> Self:
        if self.degree < 1 or self.alpha < 0:
            raise ValueError(f"{self!r} needs a degree of 1 or more and a penalty of 0 or more.")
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
        return self._terms(X) @ self.coef_ + self.intercept_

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

        self.curve_ = lowess(y, X[:, 0], frac=self.span, it=0)
        return self

    def predict(self, X: Array) -> Array:
        return np.interp(X[:, 0], *self.curve_.T)
