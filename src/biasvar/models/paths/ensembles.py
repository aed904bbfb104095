"""Forests and bagging: the first k members of an ensemble are the ensemble of size k."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from sklearn.tree import BaseDecisionTree
from sklearn.utils import check_array

from biasvar.estimate import Array
from biasvar.models.paths.reader import Reader, from_scores
from biasvar.models.training import TrainingSet, fit


def prefixes(model: Any, name: str, sizes: Sequence[int], training: TrainingSet) -> Reader:
    fit(model.set_params(n_estimators=sizes[-1]), training)
    seen = getattr(model, "classes_", None)

    def read(X: Any) -> Iterator[Array]:
        total: Any = 0.0
        for size, (member, columns) in enumerate(members(model, X), 1):
            total = total + _scores(member, columns, seen)
            if size in sizes:
                yield from_scores(total / size, seen, training)

    return read


def members(model: Any, X: Any) -> Iterator[tuple[Any, Any]]:
    """Yield each member of a fitted ensemble, or a lone tree, with the features that it reads."""
    fitted = getattr(model, "estimators_", [model])
    dtype = np.float32 if isinstance(fitted[0], BaseDecisionTree) else None
    X = check_array(X, accept_sparse="csr", dtype=dtype, ensure_all_finite="allow-nan")
    for index, member in enumerate(fitted):
        bagged = hasattr(model, "estimators_features_")
        yield member, X[:, model.estimators_features_[index]] if bagged else X


def node_scores(tree: Any, seen: Array | None) -> Array:
    """Return what a tree would predict at each of its nodes, shape (nodes, outputs or classes)."""
    value = tree.tree_.value
    return value[:, :, 0] if seen is None else _every_class(value[:, 0], tree, seen)


def _scores(member: Any, X: Any, seen: Array | None) -> Array:
    if isinstance(member, BaseDecisionTree):
        return node_scores(member, seen).take(member.apply(X, check_input=False), axis=0)
    if seen is None:
        return np.asarray(member.predict(X))
    if hasattr(member, "predict_proba"):
        return _every_class(member.predict_proba(X), member, seen)
    return np.eye(len(seen))[member.predict(X)]


def _every_class(probabilities: Array, member: Any, seen: Array) -> Array:
    """A member's classes are positions in `seen`, and its sample may have missed some."""
    if probabilities.shape[1] == len(seen):
        return probabilities
    aligned = np.zeros((len(probabilities), len(seen)))
    aligned[:, member.classes_.astype(int)] = probabilities
    return aligned
