"""A mixture of normal distributions for each class, with as many components as pay."""

from typing import Any

import numpy as np
from scipy.special import logsumexp, softmax

from biasvar.estimate import Array
from biasvar.models.references.base import Reference


class NormalClasses(Reference):
    """Each class as a mixture of up to four normal components."""

    columns = 64

    def learn(self, X: Array, targets: Array, weights: Array) -> None:
        self.priors_ = np.bincount(self.labels_, weights)
        self.components_ = [
            _components(X[self.labels_ == k][:3000]) for k in range(len(self.priors_))
        ]

    def apply(self, X: Array) -> Array:
        densities = [
            logsumexp(_log_densities(X, components), axis=1) for components in self.components_
        ]
        return np.asarray(softmax(np.column_stack(densities) + np.log(self.priors_), axis=1))

    def predict_proba(self, X: Any) -> Array:
        return self.apply(self.read(X))


Component = tuple[float, Array, Array]


def _component(X: Array, membership: Array) -> Component:
    """Return a share, a mean and a whitening matrix, shrunk as far as the sample is noisy."""
    count = membership.sum() + 1e-9
    mean = membership @ X / count
    centred = (X - mean) * np.sqrt(membership)[:, None]
    covariance = centred.T @ centred / count
    round_ = np.eye(len(mean)) * np.trace(covariance) / len(mean)
    variances = np.diag(covariance)
    noise = (variances.sum() ** 2 + (covariance**2).sum()) / max(count - 1, 1)
    shrinkage = np.clip(noise / (((covariance - round_) ** 2).sum() + 1e-12), 0.01, 1)
    covariance = (1 - shrinkage) * covariance + shrinkage * round_
    covariance += (0.01 + 1 / (count + 1)) * np.eye(len(mean))
    return count / len(X), mean, np.linalg.inv(np.linalg.cholesky(covariance))


def _log_densities(X: Array, components: list[Component]) -> Array:
    return np.column_stack(
        [
            np.log(share) + np.log(np.diag(white)).sum() - (((X - mean) @ white.T) ** 2).sum(1) / 2
            for share, mean, white in components
        ]
    )


def _components(X: Array) -> list[Component]:
    membership = np.ones((len(X), 1))
    best = [_component(X, membership[:, 0])]
    score = _log_densities(X, best).sum()
    while len(best) < 4 and len(X) >= 15 * (len(best) + 1):
        widest = int(np.argmax([share for share, _, _ in best]))
        _, mean, white = best[widest]
        side = (X - mean) @ np.linalg.eigh(white.T @ white)[1][:, 0] > 0
        membership = np.column_stack([membership, membership[:, widest] * side])
        membership[:, widest] *= ~side
        for _ in range(6):
            components = [_component(X, column) for column in membership.T]
            densities = _log_densities(X, components)
            membership = softmax(densities, axis=1)
        gained = logsumexp(densities, axis=1).sum() - score
        if gained < 1.5 * (X.shape[1] + 2):
            break
        best, score = components, score + gained
    return best
