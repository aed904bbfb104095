"""Which classes, parameters and settings each shortcut covers. Everything else is refitted."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

from biasvar.models.builtin import family_name
from biasvar.models.knob import is_number
from biasvar.models.paths import boosting, ensembles, linear, trees
from biasvar.models.paths import neighbors as neighbours
from biasvar.models.paths.reader import Shortcut


@dataclass(frozen=True)
class Cover:
    """A shortcut, the values that it takes and the settings under which it equals refitting."""

    shortcut: Shortcut
    takes: Callable[[Any], bool]
    falling: bool = False
    """Whether the simple end, where the shortcut begins, has the large values."""
    holds: Callable[[Any], bool] = lambda model: True

    def ordered(self, values: Sequence[Any]) -> list[Any]:
        distinct = dict.fromkeys(values)
        return sorted(distinct, key=lambda v: math.inf if v is None else v, reverse=self.falling)


def _whole(least: int, or_none: bool = False) -> Callable[[Any], bool]:
    return lambda v: or_none if v is None else isinstance(v, Integral) and int(v) >= least


def _strength(value: Any) -> bool:
    return is_number(value) and 0 <= value < math.inf


def _positive(value: Any) -> bool:
    return _strength(value) and value > 0


def _plain_ridge(model: Any) -> bool:
    exact = model.solver in ("auto", "cholesky", "svd")
    return exact and not model.positive and getattr(model, "class_weight", None) is None


def _plain_lightgbm(model: Any) -> bool:
    """Extra keywords could rename the rounds, stop early or change the link."""
    extras = model.get_params().keys() - model._get_param_names()
    known = model.objective is None or model.objective in boosting.LINKS
    return known and model.boosting_type == "gbdt" and extras <= {"verbose", "verbosity", "max_bin"}


def _plain_xgboost(model: Any) -> bool:
    extras = model.early_stopping_rounds or model.callbacks or getattr(model, "kwargs", None)
    return model.booster in (None, "gbtree") and not extras and model.objective != "multi:softmax"


def _cut(name: str, inside: bool) -> Cover:
    def holds(model: Any) -> bool:
        tree = model.estimator if inside else model
        if family_name(type(tree)) not in _names(TREES + FORESTS):
            return False
        # Pruning looks below the cut, and a limit on leaves spends what the cut saves elsewhere.
        unpruned = name == "ccp_alpha" or tree.ccp_alpha == 0
        unlimited = name in ("ccp_alpha", "max_leaf_nodes") or tree.max_leaf_nodes is None
        lone = not inside or family_name(type(tree)) in _names(TREES)
        return unpruned and unlimited and lone and tree.monotonic_cst is None

    takes = {
        "max_depth": _whole(1, or_none=True),
        "max_leaf_nodes": _whole(2, or_none=True),
        "min_samples_split": _whole(2),
    }
    return Cover(trees.cuts, takes.get(name, _strength), not name.startswith("max"), holds)


def _names(families: Sequence[str], package: str = "sklearn") -> list[str]:
    return [f"{package}.{name}{task}" for name in families for task in ("Regressor", "Classifier")]


TREES = ("DecisionTree", "ExtraTree")
FORESTS = ("RandomForest", "ExtraTrees")

_COVERS: list[tuple[list[str], str, Cover]] = [
    (
        ["sklearn.Ridge", "sklearn.RidgeClassifier"],
        "alpha",
        Cover(linear.ridge_path, _strength, True, _plain_ridge),
    ),
    (
        ["sklearn.Lasso", "sklearn.ElasticNet"],
        "alpha",
        Cover(linear.lasso_path, _positive, True, lambda model: model.copy_X),
    ),
    *(
        (
            ["sklearn.LogisticRegression"],
            name,
            Cover(
                linear.warm_starts, _positive, name == "alpha", lambda m: m.solver != "liblinear"
            ),
        )
        for name in ("C", "alpha")
    ),
    (
        _names(["KNeighbors"]),
        "n_neighbors",
        Cover(
            neighbours.one_query, _whole(1), True, lambda m: m.weights in ("uniform", "distance")
        ),
    ),
    *((_names(TREES + FORESTS), name, _cut(name, False)) for name in trees.OPENINGS),
    *((_names(["Bagging"]), f"estimator__{name}", _cut(name, True)) for name in trees.OPENINGS),
    (_names([*FORESTS, "Bagging"]), "n_estimators", Cover(ensembles.prefixes, _whole(1))),
    (
        [*_names(["GradientBoosting"]), "sklearn.AdaBoostRegressor"],
        "n_estimators",
        Cover(boosting.stages, _whole(1)),
    ),
    (_names(["HistGradientBoosting"]), "max_iter", Cover(boosting.stages, _whole(1))),
    (
        _names(["LGBM"], "lightgbm"),
        "n_estimators",
        Cover(boosting.lightgbm_stages, _whole(1), holds=_plain_lightgbm),
    ),
    (
        _names(["XGB"], "xgboost"),
        "n_estimators",
        Cover(boosting.xgboost_stages, _whole(1), holds=_plain_xgboost),
    ),
]
COVERS = {(kind, param): cover for kinds, param, cover in _COVERS for kind in kinds}


def path_for(model: Any, param: str, values: Sequence[Any]) -> Cover | None:
    """Return the shortcut for exactly this class: a subclass may fit in some other way."""
    cover = COVERS.get((family_name(type(model)), param))
    return cover if cover and all(map(cover.takes, values)) and cover.holds(model) else None
