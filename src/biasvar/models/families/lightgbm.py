"""LightGBM's estimators."""

import inspect
import math
from dataclasses import replace
from typing import Any

import numpy as np

from biasvar.estimate import Array
from biasvar.losses import Objective
from biasvar.models import knobs as k
from biasvar.models.families.sklearn import GAMMA, MEDIAN, POISSON, class_weight
from biasvar.models.family import EarlyStopping, Family, Objectives, Settings, by_class
from biasvar.models.paths.boosting import LIGHTGBM
from biasvar.models.training import TrainingSet

# LightGBM prefers a parameter's main name, then its shortest alias. Every alias overrules
# n_estimators and objective, which its scikit-learn wrapper handles itself.
ALIASES = {
    "n_estimators": "num_iterations n_iter nrounds max_iter num_tree num_round num_trees "
    "num_rounds num_iteration num_boost_round n_estimators",
    "learning_rate": "learning_rate eta shrinkage_rate",
    "num_leaves": "num_leaves max_leaf num_leaf max_leaves max_leaf_nodes",
    "min_child_samples": "min_data_in_leaf min_data min_samples_leaf min_child_samples "
    "min_data_per_leaf",
    "min_child_weight": "min_sum_hessian_in_leaf min_hessian min_sum_hessian min_child_weight "
    "min_sum_hessian_per_leaf",
    "min_split_gain": "min_gain_to_split min_split_gain",
    "reg_lambda": "lambda_l2 lambda reg_lambda l2_regularization",
    "reg_alpha": "lambda_l1 reg_alpha l1_regularization",
    "colsample_bytree": "feature_fraction sub_feature colsample_bytree",
    "subsample": "bagging_fraction bagging sub_row subsample",
    "subsample_freq": "bagging_freq subsample_freq",
    "subsample_for_bin": "bin_construct_sample_cnt subsample_for_bin",
    "boosting_type": "boosting boost boosting_type",
    "objective": "app loss application objective_type objective",
    "random_state": "seed random_seed random_state",
    "n_jobs": "num_threads n_jobs nthread nthreads num_thread",
    "verbose": "verbosity verbose",
    "early_stopping_rounds": "early_stopping_round early_stopping n_iter_no_change "
    "early_stopping_rounds",
    "is_unbalance": "is_unbalance unbalance unbalanced_sets",
}
BAGGED_BY_CLASS = ("neg_bagging_fraction", "pos_bagging_fraction")
EVALUATION = ("eval_set", "eval_X", "eval_y", "eval_sample_weight", "eval_init_score")
OBJECTIVES = Objectives(
    "objective",
    {"regression": Objective(), "poisson": POISSON, "gamma": GAMMA}
    | dict.fromkeys(("regression_l1", "l1", "mae", "mean_absolute_error"), MEDIAN),
    quantile=("quantile", "alpha", 0.9),
    tweedie=("tweedie", "tweedie_variance_power", 1.5),
)


def positive_weight(settings: Settings, labels: Array, counts: Array) -> Array | None:
    """Read ``scale_pos_weight``, which only a binary objective uses."""
    weight = settings.get("scale_pos_weight")
    return None if weight is None or len(labels) != 2 else np.array([1.0, weight])


def _class_weights(settings: Settings, labels: Array, counts: Array) -> Array | None:
    weights = [class_weight(settings, labels, counts), positive_weight(settings, labels, counts)]
    if str(settings.get("is_unbalance")).lower() == "true" and len(labels) == 2:
        weights.append(1 / counts)
    if settings.get("subsample_freq") and len(labels) == 2:
        weights.append(np.array([settings.get(name, 1.0) for name in BAGGED_BY_CLASS]))
    given = [weight for weight in weights if weight is not None]
    return np.prod(given, axis=0) if given else None


def _stops_early(settings: Settings, arguments: Settings) -> bool:
    callbacks = arguments.get("callbacks") or ()
    by_callback = any(hasattr(callback, "stopping_rounds") for callback in callbacks)
    return by_callback or (settings.get("early_stopping_rounds") or 0) > 0


def _evaluation(model: Any, rows: TrainingSet) -> dict[str, Any]:
    by_row = {f"eval_{name}": rows.argument(name) for name in ("sample_weight", "init_score")}
    given = {name: [values] for name, values in by_row.items() if values is not None}
    # From 4.7 eval_set is deprecated, but eval_y takes only labels that are numbered from 0.
    numbered = rows.classes is None or rows.classes.tolist() == list(range(len(rows.classes)))
    if numbered and "eval_X" in inspect.signature(model.fit).parameters:
        return {"eval_X": rows.X, "eval_y": rows.y, **given}
    return {"eval_set": [(rows.X, rows.y)], **given}


FAMILIES = by_class(
    "lightgbm",
    {
        "LGBMRegressor LGBMClassifier LGBMModel": Family(
            "boosting",
            knobs=(
                k.ROUNDS,
                replace(k.BOOSTED_LEAVES, param="num_leaves"),
                replace(k.BOOSTED_DEPTH, read=lambda depth: depth if depth > 0 else math.inf),
                k.RATE,
                replace(k.LEAF, param="min_child_samples"),
                k.LEAF_PENALTY,
            ),
            paths=LIGHTGBM,
            objectives=OBJECTIVES,
            aliases={name: known.split() for name, known in ALIASES.items()},
            quiet=lambda settings: {"verbose": -1},
            early_stopping=EarlyStopping(_stops_early, _evaluation, EVALUATION),
            class_weights=_class_weights,
            reweighting={"class_weight": None, "scale_pos_weight": 1, "is_unbalance": False}
            | dict.fromkeys(BAGGED_BY_CLASS, 1),
            offset="init_score",
            continues="init_model",
            thread_safe=True,
        )
    },
)
