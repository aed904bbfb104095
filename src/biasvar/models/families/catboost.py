"""CatBoost's estimators, whose ``get_params`` lists only what the user passed."""

import inspect
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from biasvar.estimate import Array
from biasvar.losses import Objective
from biasvar.models import knobs as k
from biasvar.models.families.lightgbm import positive_weight
from biasvar.models.families.sklearn import MEDIAN, POISSON, class_weight
from biasvar.models.family import EarlyStopping, Family, Objectives, Settings, by_class
from biasvar.models.paths.boosting import CATBOOST
from biasvar.models.training import TrainingSet

ALIASES = {
    "iterations": ("iterations", "n_estimators", "num_boost_round", "num_trees"),
    "learning_rate": ("learning_rate", "eta"),
    "depth": ("depth", "max_depth"),
    "l2_leaf_reg": ("l2_leaf_reg", "reg_lambda"),
    "rsm": ("rsm", "colsample_bylevel"),
    "border_count": ("border_count", "max_bin"),
    "max_leaves": ("max_leaves", "num_leaves"),
    "min_data_in_leaf": ("min_data_in_leaf", "min_child_samples"),
    "random_seed": ("random_seed", "random_state"),
    "loss_function": ("objective", "loss_function"),
    "early_stopping_rounds": ("early_stopping_rounds", "od_wait"),
}
SILENT = {"verbose": 0, "silent": True, "logging_level": "Silent"}
"""CatBoost accepts only one of these at a time."""


class _Objectives(Objectives):
    """An objective's parameters are part of its name, as in "Quantile:alpha=0.9"."""

    def read(self, settings: Settings) -> Objective:
        name, _, options = str(settings.get("loss_function")).partition(":")
        numbers: Settings = dict(one.split("=", 1) for one in options.split(";") if "=" in one)
        if name == "MultiQuantile":
            name, numbers = "Quantile", {"alpha": numbers.get("alpha", "").split(",")}
        return super().read({"loss_function": name, **numbers})

    def write(self, objective: Objective) -> dict[str, Any] | None:
        if (written := super().write(objective)) is None:
            return None
        name = written.pop("loss_function")
        return {"loss_function": name + "".join(f":{key}={v}" for key, v in written.items())}


def _defaults(model: Any) -> Settings:
    names = inspect.signature(type(model)).parameters
    aliases = {alias for name, known in ALIASES.items() for alias in known if alias != name}
    unset = dict.fromkeys(name for name in names if name not in aliases)
    return unset | {"iterations": 1000, "depth": 6, "l2_leaf_reg": 3.0}


def _quiet(settings: Settings) -> Settings:
    name = next((name for name in SILENT if settings.get(name) is not None), "verbose")
    return {name: SILENT[name], "allow_writing_files": False}


def _class_weights(settings: Settings, labels: Array, counts: Array) -> Array | None:
    given = settings.get("class_weights")
    if given is not None and not isinstance(given, Mapping):
        given = dict(zip(settings.get("class_names") or labels.tolist(), given, strict=False))
    if given is not None:
        return class_weight({"class_weight": given}, labels, counts)
    if power := {"Balanced": 1.0, "SqrtBalanced": 0.5}.get(
        settings.get("auto_class_weights") or ""
    ):
        return np.asarray(counts**-power)
    return positive_weight(settings, labels, counts)


def _stops_early(settings: Settings, arguments: Settings) -> bool:
    """Given any evaluation set, CatBoost keeps its best round unless it is told not to."""
    given = {**settings, **arguments}
    asked = ("early_stopping_rounds", "od_type", "od_pval", "use_best_model")
    keeps_best = "eval_set" in arguments and given.get("use_best_model") is None
    return keeps_best or any(given.get(name) for name in asked)


def _evaluation(model: Any, rows: TrainingSet) -> dict[str, Any]:
    from catboost import Pool

    columns = {
        name: model.get_params().get(name, rows.argument(name))
        for name in ("cat_features", "text_features", "embedding_features")
    }
    weights, baseline = rows.argument("sample_weight"), rows.argument("baseline")
    return {"eval_set": [Pool(rows.X, rows.y, weight=weights, baseline=baseline, **columns)]}


FAMILIES = by_class(
    "catboost",
    {
        "CatBoostRegressor CatBoostClassifier": Family(
            "boosting",
            knobs=(
                replace(k.ROUNDS, param="iterations"),
                replace(k.BOOSTED_DEPTH, param="depth", high=10),
                k.RATE,
                replace(k.LEAF_PENALTY, param="l2_leaf_reg"),
            ),
            paths=CATBOOST,
            objectives=_Objectives(
                "loss_function",
                {"RMSE": Objective(), "MAE": MEDIAN, "Poisson": POISSON},
                quantile=("Quantile", "alpha", 0.5),
                tweedie=("Tweedie", "variance_power", 1.5),
            ),
            aliases=ALIASES,
            defaults=_defaults,
            seed="random_seed",
            threads="thread_count",
            quiet=_quiet,
            early_stopping=EarlyStopping(_stops_early, _evaluation, ["eval_set"]),
            class_weights=_class_weights,
            reweighting={
                "class_weights": None,
                "auto_class_weights": "None",
                "scale_pos_weight": 1,
            },
            offset="baseline",
            continues="init_model",
            raw_stages=True,
            predict_params={"thread_count": 1},
            # get_params returns copies of lists, such as cat_features, which `clone` rejects.
            clone=lambda model: type(model)(**model.get_params()),
        )
    },
)
