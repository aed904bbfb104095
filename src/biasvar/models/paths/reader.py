"""What every shortcut is: one fit that returns a reader of predictions."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse
from sklearn.utils import check_array

from biasvar.estimate import Array
from biasvar.models.training import TrainingSet, from_predictions, from_probabilities

Reader: TypeAlias = Callable[[Any], Iterable[Array]]
"""Gives the predictions for some features at each value in turn, as `predict` would."""

Shortcut: TypeAlias = Callable[[Any, str, Sequence[Any], TrainingSet], Reader | None]
"""Takes an unfitted model, a parameter and its distinct values from simple to complex. It
returns None for data that it does not cover."""


def from_scores(scores: Array, seen: Array | None, training: TrainingSet) -> Array:
    """Convert values, or the probabilities of the classes `seen`, to the form that is wanted."""
    if training.output == "probabilities":
        return from_probabilities(scores, seen, training)
    if seen is None:
        return from_predictions(scores, training)
    return from_probabilities(np.eye(len(seen))[scores.argmax(axis=1)], seen, training)


def as_matrix(X: Any) -> Any:
    """Return finite doubles. Sparse features stay sparse."""
    if isinstance(X, np.ndarray) and X.ndim == 2 and X.dtype == float and np.isfinite(X.sum()):
        return X
    matrix = check_array(X, accept_sparse="csr", dtype=float)
    return sparse.csr_array(matrix) if sparse.issparse(matrix) else matrix
