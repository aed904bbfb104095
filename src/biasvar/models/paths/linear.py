"""Penalised linear models: one Gram matrix for ridge and the lasso, warm starts for the rest."""

from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import linalg, sparse
from sklearn.base import is_classifier
from sklearn.linear_model import enet_path

from biasvar.estimate import Array
from biasvar.models.paths.reader import Reader, as_matrix, from_scores
from biasvar.models.training import TrainingSet, fit, predict

LARGEST_SPARSE_GRAM = 1_500
"""Beyond this side, an iterative solver on the sparse matrix is faster than a dense system."""


@dataclass(frozen=True, eq=False)
class _Centred:
    """A weighted least-squares problem without its intercept.

    Its matrix is ``X - outer(root, shift)``. The shift is zero unless `X` is sparse.
    """

    X: Any
    y: Array
    root: Array
    shift: Array
    x_mean: Array
    y_mean: Array

    @classmethod
    def of(cls, X: Any, y: Array, weights: Array | None, intercept: bool) -> "_Centred":
        given = np.ones(len(y)) if weights is None else weights
        shares, root = given / given.sum() * intercept, np.sqrt(given)
        y = y.reshape(len(y), -1)
        x_mean, y_mean = shares @ X, shares @ y
        if sparse.issparse(X):
            X, shift = sparse.diags_array(root) @ X, x_mean
        else:
            X, shift = X - x_mean, np.zeros_like(x_mean)
            if weights is not None:
                X *= root[:, None]
        return cls(X, (y - y_mean) * root[:, None], root, shift, x_mean, y_mean)

    def gram(self) -> Array:
        return _dense(self.X.T @ self.X) - (self.root @ self.root) * np.outer(*[self.shift] * 2)

    def kernel(self) -> Array:
        along = self.X @ self.shift - self.root * (self.shift @ self.shift) / 2
        return _dense(self.X @ self.X.T) - np.outer(along, self.root) - np.outer(self.root, along)

    def moments(self, columns: Array) -> Array:
        return np.asarray(self.X.T @ columns - np.outer(self.shift, self.root @ columns))

    def reader(self, coefficients: Array, seen: Array | None, training: TrainingSet) -> Reader:
        """`coefficients` has shape (values, columns, outputs)."""
        flat = np.hstack(list(coefficients)).T
        intercepts = (self.y_mean - self.x_mean @ coefficients).reshape(-1, 1)

        def read(X: Any) -> Iterator[Array]:
            every = flat @ as_matrix(X).T
            every += intercepts
            for scores in every.reshape(len(coefficients), -1, every.shape[1]):
                yield from_scores(scores.T, seen, training)

        return read


def ridge_path(
    model: Any, name: str, alphas: Sequence[float], training: TrainingSet
) -> Reader | None:
    """Form the normal equations once. Solving them costs little beside that."""
    X, y, seen = as_matrix(training.X), training.y, None
    if sparse.issparse(X) and min(X.shape) > LARGEST_SPARSE_GRAM:
        return None
    if is_classifier(model):
        seen, labels = np.unique(y, return_inverse=True)
        y = 2 * np.eye(len(seen))[labels] - 1
    problem = _Centred.of(X, y, training.weights, model.fit_intercept)
    if X.shape[1] <= X.shape[0]:
        gram, moments = problem.gram(), problem.moments(problem.y)
        coefficients = [_solve(gram, alpha, moments) for alpha in alphas]
    else:
        kernel = problem.kernel()
        coefficients = [problem.moments(_solve(kernel, alpha, problem.y)) for alpha in alphas]
    return problem.reader(np.array(coefficients), seen, training)


def lasso_path(
    model: Any, name: str, alphas: Sequence[float], training: TrainingSet
) -> Reader | None:
    """Follow the path from the strongest penalty down, on the Gram matrix where that is smaller."""
    X = as_matrix(training.X)
    if sparse.issparse(X):
        return warm_starts(model, name, alphas, training)
    weights = None if training.weights is None else training.weights / training.weights.mean()
    problem = _Centred.of(X, training.y, weights, model.fit_intercept)
    tall = X.shape[0] > X.shape[1]
    # Given a Gram matrix, the solver reads only the shape of the features.
    features, gram = (problem.X, problem.gram()) if tall else (np.asfortranarray(problem.X), False)
    settings = {key: getattr(model, key) for key in ("l1_ratio", "tol", "max_iter", "positive")}
    paths, stalled = [], np.zeros(len(alphas), dtype=bool)
    for target in np.ascontiguousarray(problem.y.T):
        _, path, _, iterations = enet_path(
            features,
            target,
            alphas=np.array(alphas, dtype=float),
            precompute=gram,
            Xy=target @ features if tall else None,
            check_input=False,
            return_n_iter=True,
            **settings,
        )
        paths.append(path)
        stalled |= np.array(iterations) >= model.max_iter
    coefficients = np.array(paths).T
    for index in np.flatnonzero(stalled).tolist():
        cold = _fitted(model, name, alphas[index], training)
        coefficients[index] = np.atleast_2d(cold.coef_).T
    return problem.reader(coefficients, None, training)


def warm_starts(model: Any, name: str, values: Sequence[float], training: TrainingSet) -> Reader:
    """Start each fit from the last.

    A fit that runs out of iterations depends on where it began, so from the first that does,
    each starts cold, as the user's own would.
    """
    warm = deepcopy(model).set_params(warm_start=True)
    fitted: list[Any] = []
    for value in values:
        fit(warm.set_params(**{name: value}), training)
        if np.max(warm.n_iter_) >= model.max_iter:
            break
        fitted.append(deepcopy(warm))
    fitted += [_fitted(model, name, value, training) for value in values[len(fitted) :]]
    return lambda X: (predict(one, X, training) for one in fitted)


def _fitted(model: Any, name: str, value: float, training: TrainingSet) -> Any:
    model = deepcopy(model).set_params(**{name: value})
    fit(model, training)
    return model


def _solve(gram: Array, alpha: float, right: Array) -> Array:
    system = gram.copy()
    system.flat[:: len(gram) + 1] += alpha
    _, solution, singular = linalg.lapack.dposv(system, right)
    if singular or alpha == 0:
        return np.asarray(linalg.lstsq(system, right, cond=1e-14)[0])
    return np.asarray(solution)


def _dense(product: Any) -> Array:
    return np.asarray(product.toarray() if sparse.issparse(product) else product)
