"""Linear models on an expanded basis, which learn how much each group of terms matters.

The penalties follow MacKay's evidence updates ("Bayesian interpolation", 1992).
"""

from typing import Any

import numpy as np
from scipy.linalg import lapack
from sklearn.linear_model import LogisticRegression

from biasvar.estimate import Array
from biasvar.models.references.base import Reference, strong_pairs

UPDATES = 12
GROUP_COST = 0.45
"""Degrees of freedom charged to a group of terms for being there at all."""
MAX_LOGISTIC_CELLS = 3_000_000


class SparseLinear(Reference):
    """A linear model that switches off the features it does not need."""

    columns = 400

    def prepare(self, X: Array, targets: Array) -> None:
        """Learn the basis."""

    def expand(self, X: Array) -> tuple[Array, Array]:
        """Return the terms, and the group of each."""
        return X, np.arange(X.shape[1])

    def learn(self, X: Array, targets: Array, weights: Array) -> None:
        self.prepare(X, targets)
        terms, groups = self.expand(X)
        self.centre_ = weights @ terms / len(terms)
        terms = terms - self.centre_
        root = np.sqrt(weights)[:, None]
        self.used_, self.coef_, prior = relevance_fit(terms * root, targets * root, groups)
        self.logistic_: Any = None
        cells = len(X) * len(self.used_) * targets.shape[1]
        if self.classify and 0 < cells <= MAX_LOGISTIC_CELLS:
            # A log-odds scale is about four times a probability's, and more for sharp classes.
            self.gains_ = 6 * self.scale_ * np.sqrt(prior)
            self.logistic_ = LogisticRegression(tol=1e-3, max_iter=40)
            self.logistic_.fit(terms[:, self.used_] * self.gains_, self.labels_, weights)

    def _terms(self, X: Array) -> Array:
        return np.asarray(self.expand(X)[0][:, self.used_] - self.centre_[self.used_])

    def apply(self, X: Array) -> Array:
        return np.asarray(self._terms(X) @ self.coef_)

    def predict_proba(self, X: Any) -> Array:
        if self.logistic_ is None:
            return super().predict_proba(X)
        return np.asarray(self.logistic_.predict_proba(self._terms(self.read(X)) * self.gains_))


class Splines(SparseLinear):
    """A sum of smooth curves, and of the products of pairs that explain what they leave."""

    columns = 120
    CURVED = 25
    PAIRS = 60

    def prepare(self, X: Array, targets: Array) -> None:
        sample = np.sort(X[:2000], axis=0)
        varied = np.flatnonzero((np.diff(sample, axis=0) > 0).sum(axis=0) >= 2)
        self.waves_ = int(np.clip(np.sqrt(len(X)) / 2, 6, 16))
        self.grid_ = sample[np.linspace(0, len(sample) - 1, 24).astype(int)]
        self.curved_ = varied
        if len(varied) > self.CURVED:
            first = self._curves(X[:5000], 3).reshape(len(X[:5000]), -1)
            strength = ((first - first.mean(axis=0)).T @ targets[:5000]) ** 2
            best = np.argsort(-strength.reshape(len(varied), -1).sum(axis=1))[: self.CURVED]
            self.curved_ = varied[np.sort(best)]

        X, targets = self._bounded(X[:5000]), targets[:5000]
        gram = X.T @ X + 0.05 * len(X) * np.eye(X.shape[1])
        left = targets - X @ np.linalg.solve(gram, X.T @ targets)
        self.pairs_ = strong_pairs(X, left[:, :10], min(self.PAIRS, len(X) // 8))

    def _bounded(self, X: Array) -> Array:
        return np.asarray(np.clip(X, self.grid_[0], self.grid_[-1]))

    def _curves(self, X: Array, waves: int) -> Array:
        """Cosines of a blend of each feature's rank and value, fading as a spline's terms do."""
        grid = self.grid_[:, self.curved_]
        ranks = np.linspace(0, 1, len(grid))[:, None]
        places = (ranks + (grid - grid[0]) / np.ptp(grid, axis=0)) / 2
        angles = np.empty((len(X), len(self.curved_)), dtype=np.float32)
        for index, column in enumerate(self.curved_):
            angles[:, index] = np.interp(X[:, column], grid[:, index], np.pi * places[:, index])
        orders = np.arange(1, waves + 1, dtype=np.float32)
        return np.asarray(np.cos(angles[:, :, None] * orders) * np.minimum(1, (2 / orders) ** 1.5))

    def expand(self, X: Array) -> tuple[Array, Array]:
        X = self._bounded(X)
        curves = self._curves(X, self.waves_).reshape(len(X), -1)
        products = X[:, self.pairs_[0]] * X[:, self.pairs_[1]]
        single = np.arange(X.shape[1] + products.shape[1])
        shared = len(single) + np.repeat(np.arange(len(self.curved_)), self.waves_)
        return np.hstack([X, products, curves]), np.append(single, shared)


def relevance_fit(terms: Array, targets: Array, groups: Array) -> tuple[Array, Array, Array]:
    """Return the terms that are kept, their coefficients and their prior variances."""
    rows, outputs = targets.shape
    gram, moments, total = terms.T @ terms, terms.T @ targets, float((targets**2).sum())
    used = np.flatnonzero(np.diag(gram) > 1e-9)
    prior = np.full(len(used), rows / max(np.trace(gram), 1e-9))
    noise, coef = 0.5, np.zeros((0, outputs))
    for update in range(UPDATES + 1):
        if not len(used):
            return used, np.zeros((0, outputs)), prior
        block = gram[np.ix_(used, used)]
        factor, _ = lapack.dpotrf(block + np.diag(noise / prior + 1e-10 * rows), lower=True)
        inverse, _ = lapack.dtrtri(factor, lower=True)
        coef = inverse.T @ (inverse @ moments[used])
        if update == UPDATES:
            break
        freedom = np.maximum(1 - noise * (inverse**2).sum(axis=0) / prior, 1e-9)
        residual = total - 2 * (coef * moments[used]).sum() + (coef * (block @ coef)).sum()
        noise = max(residual / outputs / max(rows - freedom.sum(), 1), 1e-9)
        member = groups[used]
        charge = GROUP_COST / outputs * min(update / 3, 1)
        size = np.bincount(member, (coef**2).mean(axis=1))[member]
        prior = size / (np.bincount(member, freedom)[member] + charge)
        alive = np.bincount(member, prior * np.diag(block))[member] > 0.02 * noise
        used, prior = used[alive], prior[alive]
    return used, coef, prior
