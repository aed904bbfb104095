"""A Gaussian process that learns a length scale for each feature, and a few oblique directions."""

import numpy as np
from scipy.linalg import eigh, lapack, solve
from scipy.optimize import minimize

from biasvar.estimate import Array
from biasvar.models.references.base import Reference

TUNING_ROWS = 300
CENTRES = 500
STEPS = 14
SCALE_PRIOR = 0.15
"""The pull of the log length scales towards their mean."""


class Kernel(Reference):
    """Kernel ridge regression, tuned by marginal likelihood on a few hundred rows."""

    columns = 60

    def learn(self, X: Array, targets: Array, weights: Array) -> None:
        few = (
            slice(None, None, -(-len(X) // TUNING_ROWS))
            if len(X) > 2 * TUNING_ROWS
            else slice(TUNING_ROWS)
        )
        width = X.shape[1]
        start = np.append(np.full(width, np.log(0.7 / np.sqrt(width))), [0.0, np.log(0.3)])
        theta = _tune(X[few], targets[few], start, STEPS)
        self.projection_ = np.diag(np.exp(theta[:-2]))
        if width <= 2 or len(X) < 100:
            self._solve(X, targets, weights, theta)
            return
        self._solve(X[:CENTRES], targets[:CENTRES], weights[:CENTRES], theta)
        # The directions in which the first fit changes most; see Radhakrishnan et al., 2024.
        scaled = X[few] @ self.projection_
        kernel = _kernel(scaled, self.centres_)
        outer = np.zeros((width, width))
        for dual in self.dual_.T[:10]:
            slopes = (kernel * dual) @ self.centres_ - (kernel @ dual)[:, None] * scaled
            outer += slopes.T @ slopes
        strengths, axes = eigh(outer + 1e-12 * np.eye(width))
        gains = (np.maximum(strengths, 0) / strengths[-1]) ** 0.25
        turned = self.projection_ @ axes
        start = np.append(np.log(gains + 0.02), theta[-2:])
        theta = _tune(X[few] @ turned, targets[few], start, STEPS // 2)
        self.projection_ = turned * np.exp(theta[:-2])
        self._solve(X, targets, weights, theta)

    def _solve(self, X: Array, targets: Array, weights: Array, theta: Array) -> None:
        ridge = np.exp(theta[-1] - theta[-2])
        scaled = X @ self.projection_
        self.centres_ = scaled[:: -(-len(X) // CENTRES)] if len(X) > 2 * CENTRES else scaled
        inner = _kernel(self.centres_, self.centres_)
        if len(self.centres_) == len(X):
            self.dual_ = solve(inner + np.diag(ridge / weights), targets, assume_a="pos")
            return
        root = np.sqrt(weights)[:, None]
        kernel = _kernel(scaled, self.centres_)
        kernel *= root
        system = kernel.T @ kernel + ridge * inner + 1e-10 * len(X) * np.eye(len(inner))
        self.dual_ = solve(system, kernel.T @ (targets * root), assume_a="pos")

    def apply(self, X: Array) -> Array:
        return np.asarray(_kernel(X @ self.projection_, self.centres_) @ self.dual_)


def _kernel(A: Array, B: Array) -> Array:
    # Two extra columns let one product give minus half of every squared distance.
    left = np.column_stack([A, (A * A).sum(axis=1) / -2, np.ones(len(A))])
    exponent = left @ np.column_stack([B, np.ones(len(B)), (B * B).sum(axis=1) / -2]).T
    return np.asarray(np.exp(np.maximum(exponent, -60, out=exponent), out=exponent))


def _tune(X: Array, targets: Array, start: Array, steps: int) -> Array:
    """Return the log inverse length scales, signal variance and noise variance."""
    rows, outputs = targets.shape
    offsets = start[:-2] - start[:-2].mean()

    def cost(theta: Array) -> tuple[float, Array]:
        scaled, signal, noise = X * np.exp(theta[:-2]), np.exp(theta[-2]), np.exp(theta[-1])
        kernel = signal * _kernel(scaled, scaled)
        factor, _ = lapack.dpotrf(kernel + noise * np.eye(rows), lower=True)
        lower, _ = lapack.dpotri(factor, lower=True)
        inverse = lower + lower.T
        inverse.flat[:: rows + 1] /= 2
        dual = inverse @ targets
        excess = inverse - dual @ dual.T / outputs
        trace = np.trace(excess)
        excess *= kernel
        by_row = excess.sum(axis=1)
        slopes = ((excess @ scaled) * scaled).sum(axis=0) - by_row @ scaled**2
        apart = theta[:-2] - theta[:-2].mean() - offsets
        value = np.log(np.diag(factor)).sum() + (dual * targets).sum() / outputs / 2
        gradient = np.append(
            slopes + 2 * SCALE_PRIOR * apart, [by_row.sum() / 2, noise * trace / 2]
        )
        return (value + SCALE_PRIOR * apart @ apart) / 20, gradient / 20

    bounds = [(-7.0, 3.0)] * X.shape[1] + [(-5.0, 4.0), (-9.0, 1.0)]
    options = {"maxfun": steps, "ftol": 2e-3}
    return np.asarray(minimize(cost, start, jac=True, bounds=bounds, options=options).x)
