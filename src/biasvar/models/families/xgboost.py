"""XGBoost's estimators."""

from dataclasses import replace
from typing import Any

from biasvar.losses import Objective
from biasvar.models import knobs as k
from biasvar.models.families.lightgbm import positive_weight
from biasvar.models.families.sklearn import GAMMA, MEDIAN, POISSON
from biasvar.models.family import EarlyStopping, Family, Objectives, Settings, by_class
from biasvar.models.paths.boosting import XGBOOST
from biasvar.models.training import TrainingSet

EVALUATION = ("eval_set", "sample_weight_eval_set", "base_margin_eval_set")
OBJECTIVES = Objectives(
    "objective",
    {
        "reg:squarederror": Objective(),
        "reg:absoluteerror": MEDIAN,
        "count:poisson": POISSON,
        "reg:gamma": GAMMA,
    },
    quantile=("reg:quantileerror", "quantile_alpha", 0.5),
    tweedie=("reg:tweedie", "tweedie_variance_power", 1.5),
)


def _stops_early(settings: Settings, arguments: Settings) -> bool:
    callbacks = settings.get("callbacks") or ()
    by_callback = any(hasattr(callback, "stopping_history") for callback in callbacks)
    return by_callback or bool(settings.get("early_stopping_rounds"))


def _evaluation(model: Any, rows: TrainingSet) -> dict[str, Any]:
    by_row = {f"{name}_eval_set": rows.argument(name) for name in ("sample_weight", "base_margin")}
    given = {name: [values] for name, values in by_row.items() if values is not None}
    return {"eval_set": [(rows.X, rows.y)], "verbose": False, **given}


BOOSTING = Family(
    "boosting",
    knobs=(k.ROUNDS, k.BOOSTED_DEPTH, k.RATE, k.LEAF_PENALTY),
    paths=XGBOOST,
    objectives=OBJECTIVES,
    aliases={
        "learning_rate": ("eta", "learning_rate"),
        "reg_lambda": ("lambda", "reg_lambda"),
        "reg_alpha": ("alpha", "reg_alpha"),
        "gamma": ("min_split_loss", "gamma"),
        "random_state": ("seed", "random_state"),
        "n_jobs": ("nthread", "n_jobs"),
    },
    quiet=lambda settings: {"verbosity": 1} if (settings.get("verbosity") or 0) > 1 else {},
    early_stopping=EarlyStopping(_stops_early, _evaluation, EVALUATION),
    class_weights=positive_weight,
    reweighting={"scale_pos_weight": 1},
    offset="base_margin",
    intercept="base_score",
    continues="xgb_model",
    thread_safe=True,
    target="numbers",
)
FAMILIES = by_class(
    "xgboost",
    {
        "XGBRegressor XGBClassifier XGBModel": BOOSTING,
        "XGBRFRegressor XGBRFClassifier": replace(
            BOOSTING, kind="forest", knobs=(k.BOOSTED_DEPTH, k.SIZE), paths={}
        ),
    },
)
