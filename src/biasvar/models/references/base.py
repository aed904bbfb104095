"""What the numerical references share: standardised targets, screening and class scores."""

from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.special import chdtri

from biasvar.estimate import Array

NEGLIGIBLE_WEIGHT = 0.01
PAIRED_COLUMNS, PAIRED_ROWS = 500, 3000
"""The most that are searched for pairs of columns that act together."""


class Reference(ABC):
    """A model of a target matrix: one column of values, or an indicator for each class."""

    columns = 200
    """The most feature columns that the model reads. The rest are screened out."""

    def __init__(self, classify: bool) -> None:
        self.classify = classify

    @abstractmethod
    def learn(self, X: Array, targets: Array, weights: Array) -> None:
        """Fit centred `targets` of unit mean square. The weights have mean one."""

    @abstractmethod
    def apply(self, X: Array) -> Array:
        """Predict the standardised targets."""

    def fit(self, X: Any, y: Array, sample_weight: Array | None = None) -> Self:
        weights = np.ones(len(y)) if sample_weight is None else sample_weight / sample_weight.mean()
        if (counted := weights > NEGLIGIBLE_WEIGHT).mean() < 1:
            # Tuning and screening do not read the weights.
            return self.fit(X[counted], y[counted], weights[counted])
        targets = y[:, None]
        if self.classify:
            self.classes_, self.labels_ = np.unique(y, return_inverse=True)
            targets = np.eye(len(self.classes_))[self.labels_]
            targets = targets[:, 1:] if len(self.classes_) == 2 else targets
        self.mean_ = np.average(targets, axis=0, weights=weights)
        self.scale_ = float(np.sqrt(np.mean((targets - self.mean_) ** 2))) or 1.0
        targets = (targets - self.mean_) / self.scale_
        self.kept_ = screen(X, targets, self.columns)
        self.learn(self.read(X), targets, weights)
        return self

    def read(self, X: Any) -> Array:
        X = X if self.kept_ is None else X[:, self.kept_]
        if sparse.issparse(X):
            dense = np.zeros(X.shape)
            entries = X.tocoo()
            dense[entries.row, entries.col] = entries.data
            return dense
        return np.asarray(X, dtype=float)

    def predict(self, X: Any) -> Array:
        return np.asarray(self.apply(self.read(X)) * self.scale_ + self.mean_)

    def predict_proba(self, X: Any) -> Array:
        """Return class scores. They may stray outside 0 to 1; the stack calibrates them."""
        scores = self.predict(X)
        return np.hstack([1 - scores, scores]) if len(self.classes_) == 2 else scores


def screen(X: Any, targets: Array, most: int) -> Array | None:
    """Return the `most` columns that best follow the targets, or None for all of them.

    A dense column may follow them alone, squared, or in a product with another.
    """
    if X.shape[1] <= most:
        return None
    targets = targets / (np.abs(targets).max() or 1)
    squares = X.multiply(X) if sparse.issparse(X) else X * X
    strength = _squared_correlation(X, squares, targets)
    if not sparse.issparse(X):
        strength = np.maximum(strength, 0.8 * _squared_correlation(squares, squares**2, targets))
        # The factors of a product spread the targets, even where they do not move their mean.
        spread = (targets**2).sum(axis=1, keepdims=True)
        spreading = _squared_correlation(squares, squares**2, spread - spread.mean())
        likely = np.argsort(-spreading, kind="stable")[:PAIRED_COLUMNS]
        some = X[:PAIRED_ROWS, likely].astype(np.float32)
        pairs = strong_pairs(some, targets[:PAIRED_ROWS, :2].astype(np.float32), most // 8)
        strength[likely[np.ravel(pairs)]] = np.inf
    return np.sort(np.argsort(-strength, kind="stable")[:most])


def strong_pairs(X: Array, residuals: Array, most: int) -> tuple[Array, ...]:
    """Return the two columns of each product that follows the residuals beyond chance."""
    squares = X * X
    chi_square = sum(((X.T * column) @ X) ** 2 for column in residuals.T)
    chi_square /= np.maximum((squares.T * (residuals**2).mean(axis=1)) @ squares, 1e-9)
    largest_by_chance = chdtri(residuals.shape[1], min(3 / chi_square.size, 0.3))
    strong = np.flatnonzero(np.triu(chi_square > largest_by_chance))
    strongest = strong[np.argsort(-chi_square.flat[strong], kind="stable")[:most]]
    return np.unravel_index(strongest, chi_square.shape)


def _squared_correlation(X: Any, squares: Any, targets: Array) -> Array:
    variance = np.ravel(squares.mean(axis=0)) - np.ravel(X.mean(axis=0)) ** 2
    return np.asarray((np.asarray(X.T @ targets) ** 2).sum(axis=1) / np.maximum(variance, 1e-12))
