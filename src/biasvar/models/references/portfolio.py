"""Which references run, and those that scikit-learn provides, sized for the rows at hand."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn import ensemble, linear_model, tree

from biasvar.estimate import Array
from biasvar.losses import Objective
from biasvar.models.logistic import logistic
from biasvar.models.references.base import Reference
from biasvar.models.references.basis import SparseLinear, Splines
from biasvar.models.references.kernel import Kernel
from biasvar.models.references.mixture import NormalClasses
from biasvar.models.references.wrappers import LevelEffects, Quantile, Recent

MAX_BOOSTED_CLASSES = 12
BIN_EDGES = 254
"""One fewer than the most bins that scikit-learn's boosting takes."""


class Borrowed(Reference):
    """A scikit-learn regressor of the target matrix."""

    def make(self, rows: int, outputs: int) -> Any:
        raise NotImplementedError

    def learn(self, X: Array, targets: Array, weights: Array) -> None:
        self.model_ = self.make(*targets.shape)
        given = None if np.ptp(weights) == 0 else weights
        self.model_.fit(X, targets[:, 0] if targets.shape[1] == 1 else targets, sample_weight=given)

    def apply(self, X: Array) -> Array:
        return np.asarray(self.model_.predict(X)).reshape(len(X), -1)


class ExtraTrees(Borrowed):
    def make(self, rows: int, outputs: int) -> Any:
        return ensemble.ExtraTreesRegressor(
            20, min_samples_leaf=1 if outputs > 2 else 3, max_features=0.6, random_state=rows
        )


class PrunedTree(Borrowed):
    def make(self, rows: int, outputs: int) -> Any:
        # A split must gain more than the best of many idle splits would.
        return tree.DecisionTreeRegressor(
            min_samples_leaf=3, max_depth=14, ccp_alpha=6 / rows / outputs**0.5, random_state=rows
        )


class Boosting(Reference):
    """Boosted trees trained on the objective, or the nearest that scikit-learn has."""

    def __init__(self, classify: bool, objective: Objective) -> None:
        super().__init__(classify)
        self.objective = objective

    def learn(self, X: Array, targets: Array, weights: Array) -> None:
        rows, outputs = targets.shape
        settings = {
            # A high rate on purpose: the floor allows for variance, but cannot see bias.
            "max_iter": int(np.clip(2 * rows**0.5, 40, 100) / outputs**0.5),
            "learning_rate": 0.25,
            "max_leaf_nodes": int(np.clip(rows**0.5 / 6, 8, 48)),
            "min_samples_leaf": int(np.clip(rows // 300, 3, 20)),
            "l2_regularization": 1.0,
            "early_stopping": False,
            "random_state": 0,
        }
        given, self.edges_ = None, None
        if np.ptp(weights):
            # scikit-learn's weighted binning sorts a column once for each bin, so it is given bins.
            shares = np.linspace(0, 1, BIN_EDGES)
            given, self.edges_ = weights, np.quantile(X, shares, axis=0, method="inverted_cdf").T
        X = self._binned(X)
        if self.classify:
            self.model_ = ensemble.HistGradientBoostingClassifier(**settings)
            self.model_.fit(X, self.labels_, given)
            return
        quantile, power = self.objective.quantile, self.objective.power
        self.shift_ = self.mean_ / self.scale_ if power else 0
        values = np.maximum(targets[:, 0] + self.shift_, 1e-12 if power else -np.inf)
        deviance = "gamma" if power >= 2 else "poisson" if power else "squared_error"
        self.model_ = ensemble.HistGradientBoostingRegressor(
            "quantile" if quantile else deviance, quantile=quantile, **settings
        ).fit(X, values, given)

    def apply(self, X: Array) -> Array:
        return np.asarray(self.model_.predict(self._binned(X)) - self.shift_)[:, None]

    def predict_proba(self, X: Any) -> Array:
        return np.asarray(self.model_.predict_proba(self._binned(self.read(X))))

    def _binned(self, X: Array) -> Array:
        if self.edges_ is None:
            return X
        return np.column_stack(list(map(np.searchsorted, self.edges_, X.T)))


class Linear:
    """Ridge or logistic regression on every column, sparse or dense."""

    def __init__(self, classify: bool) -> None:
        self.classify = classify

    def fit(self, X: Any, y: Array, sample_weight: Array | None = None) -> Self:
        weights = None if sample_weight is None else sample_weight / sample_weight.mean()
        if self.classify:
            strength = 10.0 if sparse.issparse(X) else min(len(y) / X.shape[1] / 20, 10)
            self.model_ = logistic(C=strength, tol=1e-3, max_iter=60)
        elif sparse.issparse(X) or min(X.shape) > 2000:
            self.model_ = linear_model.Ridge(1.0, solver="sparse_cg", tol=1e-3)
        else:
            self.model_ = linear_model.RidgeCV(np.logspace(-3, 4, 12))
        self.model_.fit(X, y, sample_weight=weights)
        self.classes_ = getattr(self.model_, "classes_", None)
        return self

    def predict(self, X: Any) -> Array:
        return np.asarray(self.model_.predict(X))

    def predict_proba(self, X: Any) -> Array:
        return np.asarray(self.model_.predict_proba(X))


class LogLinear(Reference):
    """A generalised linear model with a log link, for counts and amounts."""

    def __init__(self, power: float) -> None:
        super().__init__(classify=False)
        self.power = power

    def learn(self, X: Array, targets: Array, weights: Array) -> None:
        self.bounds_ = X.min(axis=0), X.max(axis=0)
        relative = np.maximum(1 + targets[:, 0] * self.scale_ / self.mean_, 1e-12)
        self.model_ = linear_model.TweedieRegressor(power=self.power, alpha=10 / len(X), tol=1e-3)
        self.model_.fit(X, relative, weights)

    def apply(self, X: Array) -> Array:
        relative = self.model_.predict(np.clip(X, *self.bounds_))
        return np.asarray((relative - 1) * self.mean_ / self.scale_)[:, None]


@dataclass(frozen=True)
class Member:
    """A reference model, and the most rows that it is worth fitting it on."""

    model: Any
    rows: int


def portfolio(
    classes: int, objective: Objective | None = None, *, coded: int = 0, timed: bool = False
) -> dict[str, Member]:
    """Return unlike models, the cheapest first.

    Parameters
    ----------
    classes
        0 in regression.
    objective
        What those that can are trained on. The others predict the mean.
    coded, timed
        How many of the first columns number levels, and whether the last one is the time.
    """
    classify, objective = (
        classes > 0,
        objective if isinstance(objective, Objective) else Objective(),
    )
    members = {
        "linear": Member(Linear(classify), 100_000),
        "sparse linear": Member(SparseLinear(classify), 100_000),
        "splines": Member(Splines(classify), 40_000),
        "pruned tree": Member(PrunedTree(classify), 20_000),
        "normal classes": Member(NormalClasses(classify), 40_000),
        "boosting": Member(Boosting(classify, objective), 200_000 // max(classes - 1, 1)),
        "extra trees": Member(ExtraTrees(classify), min(30_000, 600_000 // max(classes, 1))),
        "kernel": Member(Kernel(classify), 20_000),
    }
    if not classify:
        del members["normal classes"]
    if classes > MAX_BOOSTED_CLASSES:
        del members["boosting"]
    if objective.power:
        members["log-linear"] = Member(LogLinear(objective.power), 100_000)
    if objective.quantile:
        members["quantile splines"] = Member(Quantile(Splines(False), objective.quantile), 40_000)
    if timed:
        members["recent splines"] = Member(Recent(Splines(classify)), 40_000)
    if not coded:
        return members
    return {
        name: Member(LevelEffects(member.model, coded, classify), member.rows)
        for name, member in members.items()
    }
