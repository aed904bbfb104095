"""Nearest neighbours: one query at the largest k holds the answer for every smaller k."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import is_classifier
from sklearn.utils import gen_batches

from biasvar.estimate import Array
from biasvar.models.paths.sweep import Path, Reader, as_matrix, whole
from biasvar.models.training import TrainingSet

BATCH_CELLS = 2_000_000
ROWS_PER_ORTHANT = 150
"""A k-d tree beats comparing all pairs once there are this many times 2**columns rows. Timed at
2,000 and 20,000 rows of 3 to 10 columns."""


def one_query(model: Any, name: str, counts: Sequence[int], training: TrainingSet) -> Reader:
    """`counts` falls, so the first is the one to ask for."""
    targets = training.y.reshape(len(training.y), -1)
    if is_classifier(model):
        classes, labels = np.unique(training.y, return_inverse=True)
        targets = np.eye(len(classes))[labels]
    X, centre = training.X, None
    if _all_pairs_is_faster(model, X):
        # All pairs are compared through products, which lose digits far from the origin.
        X = as_matrix(X)
        centre = X.mean(axis=0)
        X = X - centre
        model.set_params(algorithm="brute")
    model.set_params(n_neighbors=counts[0]).fit(X, training.y)
    ends = np.array(counts[::-1])
    starts = np.append(0, ends[:-1])

    def means(X: Any) -> Iterator[Array]:
        distances, found = model.kneighbors(X if centre is None else as_matrix(X) - centre)
        for rows in gen_batches(len(found), max(BATCH_CELLS // (ends[-1] * targets.shape[1]), 1)):
            near, totals = targets[found[rows]], ends[:, None]
            if model.weights == "distance":
                weights = _inverse(distances[rows])[..., None]
                near, totals = near * weights, np.add.reduceat(weights, starts, axis=1).cumsum(1)
            yield np.add.reduceat(near, starts, axis=1).cumsum(axis=1) / totals

    return lambda X: np.concatenate(list(means(X))).swapaxes(0, 1)[::-1]


def _all_pairs_is_faster(model: Any, X: Any) -> bool:
    euclidean = model.metric == "euclidean" or (model.metric == "minkowski" and model.p == 2)
    plain = model.algorithm == "auto" and model.weights == "uniform" and not model.metric_params
    if not (euclidean and plain) or sparse.issparse(X):
        return False
    rows, columns = np.shape(X)
    return bool(columns > 3 and rows < ROWS_PER_ORTHANT * 2**columns)


def _inverse(distances: Array) -> Array:
    """Rows at no distance share all the weight, as in scikit-learn."""
    exact = distances == 0
    return np.where(exact[:, :1], exact, 1 / np.where(exact, 1, distances))


NEIGHBORS = {
    "n_neighbors": Path(
        one_query,
        whole(1),
        lambda model: model.weights in ("uniform", "distance"),
        falling=True,
        direct=True,
    )
}
