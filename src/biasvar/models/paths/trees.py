"""Trees and their ensembles: grow the largest once, and cut it back for each smaller setting."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from biasvar.estimate import Array
from biasvar.models.paths.ensembles import members, node_scores
from biasvar.models.paths.reader import Reader, from_scores
from biasvar.models.training import TrainingSet, fit


def cuts(model: Any, path: str, values: Sequence[Any], training: TrainingSet) -> Reader:
    name, largest = path.rpartition("__")[2], values[-1]
    if name == "max_leaf_nodes":
        # Only a tree with a limit grows best first, which numbers its nodes in that order.
        largest = min(largest or np.inf, max(len(training.y), 2))
    fit(model.set_params(**{path: largest}), training)
    seen = getattr(model, "classes_", None)
    limits = np.array([np.inf if value is None else value for value in values], dtype=float)
    trees = getattr(model, "estimators_", [model])
    retreats = [_retreats(tree.tree_, OPENINGS[name](tree.tree_, limits)) for tree in trees]

    def read(X: Any) -> Iterator[Array]:
        totals: list[Any] = [0.0] * len(limits)
        for (tree, columns), (born, before) in zip(members(model, X), retreats, strict=True):
            scores, nodes = node_scores(tree, seen), tree.apply(columns, check_input=False)
            ages = born.take(nodes)
            for index in reversed(range(len(limits))):
                if len(late := np.flatnonzero(ages > index)):
                    nodes[late] = earlier = before.take(nodes.take(late))
                    ages[late] = born.take(earlier)
                totals[index] += scores.take(nodes, axis=0)
        return (from_scores(total / len(trees), seen, training) for total in totals)

    return read


def _retreats(tree: Any, opens: Array) -> tuple[Array, Array]:
    """Return the first setting at which each node exists, and its nearest older ancestor.

    `opens` is the first setting at which each node would be split, if it existed. Both loops
    double their reach at each step, so a deep tree takes few.
    """
    inner = np.flatnonzero(tree.children_left >= 0)
    parent = np.zeros(tree.node_count, dtype=np.intp)
    parent[tree.children_left[inner]] = parent[tree.children_right[inner]] = inner
    born, above = opens.take(parent), parent
    born[0] = 0
    while above.any():
        born, above = np.maximum(born, born.take(above)), above.take(above)
    before = parent
    while len(same := np.flatnonzero((born.take(before) == born) & (born > 0))):
        before[same] = before.take(before.take(same))
    return born, before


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
    opens = np.zeros(tree.node_count, dtype=np.intp)
    for level in range(tree.max_depth, 0, -1):
        nodes = np.flatnonzero((depth == level) & (left >= 0))
        split = cost[left[nodes]] + cost[right[nodes]]
        opens[nodes] = np.minimum((split >= cost[nodes]).sum(axis=1), len(penalties) - 1)
        cost[nodes] = np.minimum(cost[nodes], split)
    return opens


OPENINGS: dict[str, Callable[[Any, Array], Array]] = {
    "max_depth": _by_depth,
    "min_samples_split": _by_rows,
    "max_leaf_nodes": _by_leaves,
    "min_impurity_decrease": _by_gain,
    "ccp_alpha": _by_pruning,
}
