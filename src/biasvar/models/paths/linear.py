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
from biasvar.models.paths.sweep import (
    NoPathError,
    Path,
    Reader,
    as_matrix,
    non_negative,
    positive,
    scores_of,
)
from biasvar.models.training import TrainingSet, fit


@dataclass(frozen=True, eq=False)
class _Centred:
    """A weighted least-squares problem, with its weights multiplied in and its means taken out."""

    X: Array
    y: Array
    x_mean: Array
    y_mean: Array

    @classmethod
    def of(cls, X: Array, y: Array, weights: Array | None, intercept: bool) -> "_Centred":
        given = np.ones(len(y)) if weights is None else weights
        shares, root = given / given.sum() * intercept, np.sqrt(given)[:, None]
        y = y.reshape(len(y), -1)
        x_mean, y_mean = shares @ X, shares @ y
        X = X - x_mean
        if weights is not None:
            X *= root
        return cls(X, (y - y_mean) * root, x_mean, y_mean)

    def reader(self, coefficients: Array) -> Reader:
        """`coefficients` has shape (values, columns, outputs)."""
        intercepts = self.y_mean - self.x_mean @ coefficients

        def read(X: Any) -> Iterator[Array]:
            every = np.tensordot(coefficients, as_matrix(X), (1, 1))
            every += intercepts[..., None]
            return (scores[0] if len(scores) == 1 else scores.T for scores in every)

        return read


def ridge_path(model: Any, name: str, alphas: Sequence[float], training: TrainingSet) -> Reader:
    """Form the normal equations once. Solving them costs little beside that."""
    if sparse.issparse(training.X):
        raise NoPathError  # scikit-learn then iterates, and can stop far from the exact solution
    X, y = as_matrix(training.X), training.y
    if is_classifier(model):
        classes, labels = np.unique(y, return_inverse=True)
        y = 2.0 * (labels if len(classes) == 2 else np.eye(len(classes))[labels]) - 1
    centred = _Centred.of(X, y, training.weights, model.fit_intercept)
    X, y = centred.X, centred.y
    if X.shape[1] <= X.shape[0]:
        gram, moments = X.T @ X, X.T @ y
        return centred.reader(np.array([_solve(gram, alpha, moments) for alpha in alphas]))
    kernel = X @ X.T
    return centred.reader(np.array([X.T @ _solve(kernel, alpha, y) for alpha in alphas]))


def lasso_path(model: Any, name: str, alphas: Sequence[float], training: TrainingSet) -> Reader:
    """Follow the path from the strongest penalty down, on the Gram matrix where that is smaller."""
    if sparse.issparse(training.X):
        return warm_starts(model, name, alphas, training)
    weights = None if training.weights is None else training.weights / training.weights.mean()
    centred = _Centred.of(as_matrix(training.X), training.y, weights, model.fit_intercept)
    X, tall = centred.X, centred.X.shape[0] > centred.X.shape[1]
    # Given a Gram matrix, the solver reads only the shape of the features.
    features, gram = (X, X.T @ X) if tall else (np.asfortranarray(X), False)
    settings = {key: getattr(model, key) for key in ("l1_ratio", "tol", "max_iter", "positive")}
    paths, stalled = [], np.zeros(len(alphas), dtype=bool)
    for target in np.ascontiguousarray(centred.y.T):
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
        coefficients[index] = np.atleast_2d(_fitted(model, name, alphas[index], training).coef_).T
    return centred.reader(coefficients)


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
    return lambda X: (scores_of(one, X) for one in fitted)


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


def _solved_exactly(model: Any) -> bool:
    exact = model.solver in ("auto", "cholesky", "svd")
    return exact and not model.positive and getattr(model, "class_weight", None) is None


RIDGE = {"alpha": Path(ridge_path, non_negative, _solved_exactly, falling=True, direct=True)}
LASSO = {"alpha": Path(lasso_path, positive, lambda m: m.copy_X, falling=True, direct=True)}
LOGISTIC = {
    name: Path(warm_starts, positive, lambda m: m.solver != "liblinear", falling=name == "alpha")
    for name in ("C", "alpha")
}
