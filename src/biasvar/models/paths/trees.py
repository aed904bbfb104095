"""Trees and their ensembles: grow the largest once, and cut it back for each smaller setting."""

from collections.abc import Callable, Iterator, Sequence
from copy import copy
from functools import partial
from itertools import accumulate
from typing import Any

import numpy as np
from sklearn import tree as sklearn_trees
from sklearn.utils import check_array

from biasvar.estimate import Array
from biasvar.models.paths.sweep import Path, Reader, non_negative, scores_of, whole
from biasvar.models.training import TrainingSet, fit

PLAIN_TREES = (
    sklearn_trees.DecisionTreeRegressor,
    sklearn_trees.DecisionTreeClassifier,
    sklearn_trees.ExtraTreeRegressor,
    sklearn_trees.ExtraTreeClassifier,
)


def prefixes(model: Any, name: str, sizes: Sequence[int], training: TrainingSet) -> Reader:
    """The first k members of an ensemble are the ensemble of size k."""
    fit(model.set_params(n_estimators=sizes[-1]), training)
    seen = getattr(model, "classes_", None)

    def read(X: Any) -> Iterator[Array]:
        # Looking up leaves saves the ensemble's overhead, which is large beside a small tree.
        if type(model.estimators_[0]) in PLAIN_TREES:
            each = (node_scores(tree, seen)[leaves] for tree, leaves in _leaves(model, X))
        else:
            each = (scores_of(some_members(model, k, k + 1), X) for k in range(sizes[-1]))
        return (total / size for size, total in enumerate(accumulate(each), 1) if size in sizes)

    return read


def _leaves(model: Any, X: Any) -> Iterator[tuple[Any, Array]]:
    """Yield each tree of a fitted ensemble, or a lone tree, with the leaf of each row."""
    X = check_array(X, accept_sparse="csr", dtype=np.float32, ensure_all_finite="allow-nan")
    for index, tree in enumerate(getattr(model, "estimators_", [model])):
        bagged = hasattr(model, "estimators_features_")
        own = X[:, model.estimators_features_[index]] if bagged else X
        yield tree, tree.apply(own, check_input=False)


def some_members(model: Any, start: int, end: int) -> Any:
    """Return a fitted ensemble that holds only a run of another's members."""
    part = copy(model).set_params(n_estimators=end - start)
    for name in ("estimators_", "estimators_features_", "estimator_weights_"):
        if hasattr(model, name):
            setattr(part, name, getattr(model, name)[start:end])
    return part


def node_scores(tree: Any, seen: Array | None) -> Array:
    """Return what a tree would predict at each of its nodes, shape (nodes, outputs or classes)."""
    value: Array = tree.tree_.value
    if seen is None:
        return value[:, :, 0]
    if value.shape[2] == len(seen):
        return value[:, 0]
    # A member's classes are positions in `seen`, and its sample may have missed some.
    aligned = np.zeros((len(value), len(seen)))
    aligned[:, tree.classes_.astype(int)] = value[:, 0]
    return aligned


def cuts(model: Any, path: str, values: Sequence[Any], training: TrainingSet) -> Reader:
    name, largest = path.rpartition("__")[2], values[-1]
    if name == "max_leaf_nodes":
        # Only a tree with a limit grows best first, which numbers its nodes in that order.
        largest = min(largest or np.inf, max(len(training.y), 2))
    fit(model.set_params(**{path: largest}), training)
    seen = getattr(model, "classes_", None)
    limits = np.array([np.inf if value is None else value for value in values], dtype=float)
    trees = getattr(model, "estimators_", [model])
    ancestries = [_ancestry(tree.tree_, _FIRST_SPLIT[name](tree.tree_, limits)) for tree in trees]

    def read(X: Any) -> Iterator[Array]:
        totals: list[Any] = [0.0] * len(limits)
        for (tree, nodes), (first, older) in zip(_leaves(model, X), ancestries, strict=True):
            scores, needed = node_scores(tree, seen), first.take(nodes)
            for index in reversed(range(len(limits))):
                if len(late := np.flatnonzero(needed > index)):
                    nodes[late] = earlier = older.take(nodes.take(late))
                    needed[late] = first.take(earlier)
                totals[index] += scores.take(nodes, axis=0)
        return (total / len(trees) for total in totals)

    return read


def _ancestry(tree: Any, splits: Array) -> tuple[Array, Array]:
    """Return the first setting at which each node exists, and its nearest ancestor to predate it.

    `splits` is the first setting at which each node would be split, if it existed. Both loops
    use pointer jumping, so their steps grow only with the logarithm of the depth.
    """
    inner = np.flatnonzero(tree.children_left >= 0)
    parent = np.zeros(tree.node_count, dtype=np.intp)
    parent[tree.children_left[inner]] = parent[tree.children_right[inner]] = inner
    first, above = splits.take(parent), parent
    first[0] = 0
    while above.any():
        first, above = np.maximum(first, first.take(above)), above.take(above)
    older = parent
    while len(same := np.flatnonzero((first.take(older) == first) & (first > 0))):
        older[same] = older.take(older.take(same))
    return first, older


def _by_depth(tree: Any, depths: Array) -> Array:
    return np.searchsorted(depths, tree.compute_node_depths())


def _by_rows(tree: Any, fewest: Array) -> Array:
    return np.searchsorted(-fewest, -tree.n_node_samples)


def _by_leaves(tree: Any, most: Array) -> Array:
    return np.searchsorted(most, tree.children_right // 2 + 1)


def _risk(tree: Any) -> Array:
    return np.asarray(
        tree.impurity * tree.weighted_n_node_samples / tree.weighted_n_node_samples[0]
    )


def _by_gain(tree: Any, least: Array) -> Array:
    risk = _risk(tree)
    gain = np.maximum(risk - risk[tree.children_left] - risk[tree.children_right], 0)
    return np.searchsorted(-least, -gain - np.finfo(float).eps)


def _by_pruning(tree: Any, penalties: Array) -> Array:
    """A split survives if its best subtree costs less than a leaf would (Breiman et al., 1984)."""
    left, right, depth = tree.children_left, tree.children_right, tree.compute_node_depths()
    cost = _risk(tree)[:, None] + penalties
    splits = np.zeros(tree.node_count, dtype=np.intp)
    for level in range(tree.max_depth, 0, -1):
        nodes = np.flatnonzero((depth == level) & (left >= 0))
        split = cost[left[nodes]] + cost[right[nodes]]
        splits[nodes] = np.minimum((split >= cost[nodes]).sum(axis=1), len(penalties) - 1)
        cost[nodes] = np.minimum(cost[nodes], split)
    return splits


_FIRST_SPLIT: dict[str, Callable[[Any, Array], Array]] = {
    "max_depth": _by_depth,
    "min_samples_split": _by_rows,
    "max_leaf_nodes": _by_leaves,
    "min_impurity_decrease": _by_gain,
    "ccp_alpha": _by_pruning,
}


def _can_be_cut(name: str, model: Any) -> bool:
    """Pruning and a limit on leaves both depend on the nodes below a cut."""
    if "estimator" in model.get_params(deep=False):  # bagging
        return type(model.estimator) in PLAIN_TREES and _can_be_cut(name, model.estimator)
    unpruned = name == "ccp_alpha" or model.ccp_alpha == 0
    unlimited = name in ("ccp_alpha", "max_leaf_nodes") or model.max_leaf_nodes is None
    return unpruned and unlimited and model.monotonic_cst is None


_COUNTS = {
    "max_depth": whole(1, or_none=True),
    "max_leaf_nodes": whole(2, or_none=True),
    "min_samples_split": whole(2),
}
TREE = {
    name: Path(
        cuts,
        _COUNTS.get(name, non_negative),
        partial(_can_be_cut, name),
        falling=not name.startswith("max"),
    )
    for name in _FIRST_SPLIT
}
_SIZE = {"n_estimators": Path(prefixes, whole(1))}
FOREST = TREE | _SIZE
BAGGING = {f"estimator__{name}": path for name, path in TREE.items()} | _SIZE
