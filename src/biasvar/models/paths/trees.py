"""Trees and their ensembles: grow the largest once, and cut it back for each smaller setting."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from sklearn import tree as sklearn_trees
from sklearn.utils import check_array

from biasvar.estimate import Array
from biasvar.models.paths.base import Path, Problem, Reader, non_negative, whole

PLAIN_TREES = (
    sklearn_trees.DecisionTreeRegressor,
    sklearn_trees.DecisionTreeClassifier,
    sklearn_trees.ExtraTreeRegressor,
    sklearn_trees.ExtraTreeClassifier,
)


def prefixes(model: Any, name: str, sizes: Sequence[int], problem: Problem) -> Reader:
    """The first k members of an ensemble are the ensemble of size k."""
    problem.fit(model.set_params(n_estimators=sizes[-1]))
    seen = getattr(model, "classes_", None)

    def read(X: Any) -> Iterator[Array]:
        total: Any = 0.0
        for size, (member, columns) in enumerate(_members(model, X), 1):
            total = total + _scores(member, columns, seen)
            if size in sizes:
                yield total / size

    return read


def _members(model: Any, X: Any) -> Iterator[tuple[Any, Any]]:
    """Yield each member of a fitted ensemble, or a lone tree, with the features that it reads."""
    fitted = getattr(model, "estimators_", [model])
    dtype = np.float32 if type(fitted[0]) in PLAIN_TREES else None
    X = check_array(X, accept_sparse="csr", dtype=dtype, ensure_all_finite="allow-nan")
    for index, member in enumerate(fitted):
        bagged = hasattr(model, "estimators_features_")
        yield member, X[:, model.estimators_features_[index]] if bagged else X


def node_scores(tree: Any, seen: Array | None) -> Array:
    """Return what a tree would predict at each of its nodes, shape (nodes, outputs or classes)."""
    value = tree.tree_.value
    return value[:, :, 0] if seen is None else _every_class(value[:, 0], tree, seen)


def _scores(member: Any, X: Any, seen: Array | None) -> Array:
    if type(member) in PLAIN_TREES:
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


def cuts(model: Any, path: str, values: Sequence[Any], problem: Problem) -> Reader:
    name, largest = path.rpartition("__")[2], values[-1]
    if name == "max_leaf_nodes":
        # Only a tree with a limit grows best first, which numbers its nodes in that order.
        largest = min(largest or np.inf, max(len(problem.y), 2))
    problem.fit(model.set_params(**{path: largest}))
    seen = getattr(model, "classes_", None)
    limits = np.array([np.inf if value is None else value for value in values], dtype=float)
    trees = getattr(model, "estimators_", [model])
    ancestries = [_ancestry(tree.tree_, _FIRST_SPLIT[name](tree.tree_, limits)) for tree in trees]

    def read(X: Any) -> Iterator[Array]:
        totals: list[Any] = [0.0] * len(limits)
        for (tree, columns), (first, older) in zip(_members(model, X), ancestries, strict=True):
            scores, nodes = node_scores(tree, seen), tree.apply(columns, check_input=False)
            needed = first.take(nodes)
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


def _can_be_cut(name: str, settings: Mapping[str, Any]) -> bool:
    """Pruning and a limit on leaves both depend on the nodes below a cut."""
    if "estimator" in settings:
        if type(settings["estimator"]) not in PLAIN_TREES:
            return False
        settings = settings["estimator"].get_params()
    unpruned = name == "ccp_alpha" or settings["ccp_alpha"] == 0
    unlimited = name in ("ccp_alpha", "max_leaf_nodes") or settings["max_leaf_nodes"] is None
    return unpruned and unlimited and settings["monotonic_cst"] is None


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
