"""Forests: a few trees tell how the whole forest would score.

Given its training rows, a forest's trees are independent. If they vary by s² at a row, the mean of
k of them has a squared error that is s² (1/k - 1/n) above that of n of them, and as much more
variance. So a small forest, with that surplus taken off, is an unbiased stand-in for a large one.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sklearn import ensemble
from sklearn.pipeline import Pipeline

from biasvar.estimate import Array
from biasvar.losses import Loss
from biasvar.models.knobs import is_number
from biasvar.models.paths.trees import node_scores
from biasvar.models.training import TrainingSet, fit, from_probabilities

FEWEST_TREES = 16
TREES_BY_ROWS = 40_000
"""Trees times validation rows. Thinning then moves the variance's share by about 0.01."""
_FORESTS = (
    ensemble.RandomForestRegressor,
    ensemble.RandomForestClassifier,
    ensemble.ExtraTreesRegressor,
    ensemble.ExtraTreesClassifier,
)


def enough_trees(model: Any, loss: Loss, y: Array, validated: int) -> int | None:
    """Return how many trees can stand in for the model's, or None if it must be fitted whole."""
    forest = model[-1] if type(model) is Pipeline else model
    if type(forest) not in _FORESTS or not loss.quadratic or y.ndim > 1:
        return None
    trees = max(TREES_BY_ROWS // validated, FEWEST_TREES)
    # A setting that is no number is left for the forest's own fit to refuse.
    return trees if is_number(forest.n_estimators) and trees < forest.n_estimators else None


@dataclass(frozen=True)
class Thinned:
    """A predictor that grows only `trees`, and gives each row's "surplus" beside its prediction.

    It has its own seed: one shared by all fits would give their trees a common error.
    """

    trees: int
    seed: int

    def __call__(
        self, model: Any, training: TrainingSet, queries: Sequence[Any], forms: Sequence[str]
    ) -> list[dict[str, Array]]:
        steps = model.steps if type(model) is Pipeline else [("", model)]
        forest = steps[-1][1]
        excess = 1 / self.trees - 1 / forest.n_estimators
        forest.set_params(n_estimators=self.trees, random_state=self.seed, oob_score=False)
        fit(model, training)
        seen = getattr(forest, "classes_", None)
        scores = [node_scores(tree, seen) for tree in forest.estimators_]
        answers = []
        for X in queries:
            for _, step in steps[:-1]:
                X = X if step in (None, "passthrough") else step.transform(X)
            leaves = list(zip(scores, forest.apply(X).T, strict=True))
            mean: Any = sum(score[leaf] for score, leaf in leaves) / self.trees
            squares: Any = sum((score[leaf] - mean) ** 2 for score, leaf in leaves)
            spread = squares.sum(axis=1) / (self.trees - 1)
            # The Brier score of two classes counts only one of them.
            halved = training.classes is not None and len(training.classes) == 2
            surplus = excess * spread / (1 + halved)
            mean = mean[:, 0] if seen is None else from_probabilities(mean, seen, training)
            answers.append({training.output: mean, "surplus": surplus})
        return answers
