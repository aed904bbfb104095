"""References built on other references: for many levels, for recent rows and for a quantile."""

from copy import deepcopy
from typing import Any, Self

import numpy as np

from biasvar.estimate import Array
from biasvar.models.references.base import screen

PARTS = 5
"""A training row's level effect comes from the other parts, so that it never holds its target."""
MOST_OUTPUTS, MOST_ADJUSTED_COLUMNS, PASSES = 12, 50, 3
HALF_LIFE = 0.12
"""The share of the history over which a row's weight halves."""


class _Wrapper:
    def __init__(self, inner: Any) -> None:
        self.inner = inner

    def read(self, X: Array) -> Array:
        return X

    @property
    def classes_(self) -> Array:
        return np.asarray(self.inner.classes_)

    def predict(self, X: Array) -> Array:
        return np.ravel(self.inner.predict(self.read(X)))

    def predict_proba(self, X: Array) -> Array:
        return np.asarray(self.inner.predict_proba(self.read(X)))


class LevelEffects(_Wrapper):
    """Replaces the first `coded` columns, which number levels, with each level's effect.

    These are the random effects of a linear mixed model, found by backfitting. They are less noisy
    than the levels' mean targets, because the other columns' effects are taken out first.
    """

    def __init__(self, inner: Any, coded: int, classify: bool) -> None:
        super().__init__(inner)
        self.coded, self.classify = coded, classify

    def fit(self, X: Array, y: Array, sample_weight: Array | None = None) -> Self:
        weights = np.ones(len(y)) if sample_weight is None else sample_weight / sample_weight.mean()
        codes, rest = X[:, : self.coded].astype(np.intp).T, X[:, self.coded :]
        left = _unexplained(rest, self._targets(y), weights)
        parts, held_out = np.arange(len(y)) % PARTS, np.zeros((self.coded, *left.shape))
        self.effects_ = [np.zeros((column.max() + 2, left.shape[1])) for column in codes]
        for _ in range(PASSES if self.coded > 1 else 1):
            for index, column in enumerate(codes):
                left = left + self.effects_[index][column]
                self.effects_[index], held_out[index] = _effects(column, left, weights, parts)
                left = left - self.effects_[index][column]
        self.used_ = [i for i, effect in enumerate(self.effects_) if effect.any()] or [0]
        self.inner.fit(np.hstack([*held_out[self.used_], rest]), y, sample_weight)
        return self

    def read(self, X: Array) -> Array:
        effects = [
            self.effects_[i].take(X[:, i].astype(np.intp), 0, mode="clip") for i in self.used_
        ]
        return np.hstack([*effects, X[:, self.coded :]])

    def _targets(self, y: Array) -> Array:
        targets = y[:, None]
        if self.classify:
            classes, counts = np.unique(y, return_counts=True)
            common = classes[np.argsort(-counts)][: MOST_OUTPUTS if len(classes) > 2 else 1]
            targets = targets == common
        return np.asarray((targets - targets.mean(axis=0)) / (targets.std(axis=0) + 1e-300))


def _unexplained(X: Array, targets: Array, weights: Array) -> Array:
    kept = screen(X, targets, MOST_ADJUSTED_COLUMNS)
    X = X if kept is None else X[:, kept]
    X = X - X.mean(axis=0)
    weighted = X.T * weights
    return np.asarray(
        targets - X @ np.linalg.solve(weighted @ X + 10 * np.eye(X.shape[1]), weighted @ targets)
    )


def _effects(codes: Array, left: Array, weights: Array, parts: Array) -> tuple[Array, Array]:
    """Return each level's shrunk mean, with a last row of zeros, and each row's held-out one."""
    levels, cells = codes.max() + 2, codes * PARTS + parts
    counts, *totals = (
        np.bincount(cells, values, levels * PARTS).reshape(levels, PARTS)
        for values in (weights, *(left.T * weights))
    )
    sums, sizes = np.stack(totals, axis=2), counts.sum(axis=1, keepdims=True)
    # The one-way analysis of variance gives the variances between and within the levels.
    seen, squares = np.count_nonzero(sizes), float((weights @ left**2).mean())
    explained = float((sums.sum(axis=1) ** 2 / np.maximum(sizes, 1e-12)).sum(axis=0).mean())
    within = max(squares - explained, 1e-6 * squares) / max(len(codes) - int(seen), 1)
    excess = explained - seen * within
    if seen == len(codes) or excess <= within * np.sqrt(2 * seen / left.shape[1]):
        return np.zeros((levels, left.shape[1])), np.zeros_like(left)
    penalty = within * len(codes) / excess
    others = (sums.sum(axis=1, keepdims=True) - sums) / (sizes - counts + penalty)[..., None]
    return sums.sum(axis=1) / (sizes + penalty), others[codes, parts]


class Recent(_Wrapper):
    """Weighs rows less as they age, so that it follows a drift. The last column is the time."""

    def fit(self, X: Array, y: Array, sample_weight: Array | None = None) -> Self:
        age = (X[:, -1].max() - X[:, -1]) / (np.ptp(X[:, -1]) or 1)
        weights = 0.5 ** (age / HALF_LIFE) * (1 if sample_weight is None else sample_weight)
        self.inner.fit(X, y, weights)
        return self


class Quantile(_Wrapper):
    """Predicts a quantile as a mean plus a multiple of a spread, each fitted by the reference."""

    def __init__(self, inner: Any, quantile: float) -> None:
        super().__init__(inner)
        self.quantile = quantile

    def fit(self, X: Array, y: Array, sample_weight: Array | None = None) -> Self:
        self.spread_ = deepcopy(self.inner)
        residuals = y - np.ravel(self.inner.fit(X, y, sample_weight).predict(X))
        self.spread_.fit(X, np.abs(residuals), sample_weight)
        self.least_ = 0.1 * np.abs(residuals).mean() + 1e-300
        self.multiple_ = np.quantile(
            residuals / self._spread(X), self.quantile, weights=sample_weight, method="inverted_cdf"
        )
        return self

    def predict(self, X: Array) -> Array:
        return np.asarray(super().predict(X) + self.multiple_ * self._spread(X))

    def _spread(self, X: Array) -> Array:
        return np.asarray(np.maximum(np.ravel(self.spread_.predict(X)), self.least_))
