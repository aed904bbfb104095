"""Real tables as problems with a bounded or an exact truth."""

import json

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier, LGBMRegressor, early_stopping
from scipy.optimize import nnls
from sklearn import ensemble, linear_model, neural_network
from sklearn.model_selection import KFold
from sklearn.preprocessing import QuantileTransformer, scale

from benchmarks.scorecard.cases import families
from benchmarks.scorecard.problem import Problem, cached
from biasvar.models.encoder import TableEncoder

TUNING = (
    *("work_weeks", "earnings_1978", "pharmacy_visits", "chemistry_scores", "check_times"),
    *("weekly_income", "robot_arm", "power_plant", "diamonds", "california_housing"),
    *("bike_hourly", "bird_strikes", "road_injuries", "nursery", "ponderosa", "adult"),
    *("credit_default", "letter", "pendigits", "shuttle", "mammography"),
)
HELD_OUT = (
    *("vocabulary", "food_share", "daily_drinks", "teen_weight", "cpu_activity", "kc_house"),
    *("liver_deaths", "rodent_species", "satellite", "bank_marketing"),
)
"""No constant is fitted on these. Tables with several rows a person are in neither list."""
MOST_ROWS, RAREST_CLASS, FOLDS, LIKE_ROWS = 30_000, 0.01, 4, 200


def read(folder, name):
    """Return the shuffled features, and the target as class numbers or standardised."""
    (file,) = folder.glob(f"*/{name}.parquet")
    about = json.loads(file.with_name("index.json").read_text())[name]
    frame = pd.read_parquet(file).sample(frac=1, random_state=0).head(MOST_ROWS)
    frame = frame.drop(columns=about.get("time") or []).dropna(subset=about["target"])
    y = frame.pop(about["target"])
    if about["task"] == "regression":
        return frame, scale(y.to_numpy(float))
    common = (y.map(y.value_counts(normalize=True)).astype(float) >= RAREST_CLASS).to_numpy()
    return frame[common], pd.factorize(y[common], sort=True)[0]


def table(folder, name, kind="bounded"):
    """Return a table with its own targets, or with exact ones drawn from the blend."""
    frame, y = read(folder, name)
    X = cached(f"encoded/{name}", lambda: TableEncoder().fit_transform(frame))
    held_out, function, median = cached(f"blend/{name}", lambda: _blend(X, y))
    task = "classification" if y.dtype.kind == "i" else "regression"
    if kind == "exact":
        y, held_out, median = *_redrawn(y, held_out, function), None
    if task == "classification":
        best = dict.fromkeys(("brier", "zero_one", "log"), held_out)
    else:
        best = {"squared": held_out} | ({} if median is None else {"absolute": median})
    models = families(task, X.shape[1])
    models["lightgbm"] = _lightgbm(y)
    return Problem(name, kind, frame, X, y, best, models)


def _lightgbm(y, **params):
    kind = LGBMClassifier if y.dtype.kind == "i" else LGBMRegressor
    return kind(verbose=-1, n_jobs=1, **params)


def _boosted(X, y, **params):
    model = _lightgbm(y, n_estimators=600, learning_rate=0.08, colsample_bytree=0.7, **params)
    cut, stop = len(y) // 10, [early_stopping(20, verbose=False)]
    return model.fit(X[cut:], y[cut:], eval_set=[(X[:cut], y[:cut])], callbacks=stop)


def _blend(X, y):
    """Return a blend's out-of-fold predictions, its mean over the folds, and the same for L1."""
    classify = y.dtype.kind == "i"
    ranks = QuantileTransformer(n_quantiles=200, subsample=None).fit_transform(X)
    smooth = np.hstack([np.clip(X, -5, 5), scale(ranks)]) if X.shape[1] < 40 else scale(ranks)
    trees = ensemble.ExtraTreesClassifier if classify else ensemble.ExtraTreesRegressor
    network = neural_network.MLPClassifier if classify else neural_network.MLPRegressor
    members = [
        (trees(40, min_samples_leaf=2, max_features=0.4, random_state=0), X),
        (network(hidden_layer_sizes=(96, 48), learning_rate_init=0.004, max_iter=60), smooth),
        (linear_model.LogisticRegression() if classify else linear_model.Ridge(), smooth),
    ]
    members[1][0].set_params(early_stopping=True, n_iter_no_change=6, random_state=0)
    targets = np.eye(y.max() + 1)[y] if classify else y
    held_out, overall = np.zeros((2, len(members) + 1, *targets.shape))
    median = np.zeros(len(y))
    for train, test in KFold(FOLDS).split(X):
        fitted = [(model.fit(inputs[train], y[train]), inputs) for model, inputs in members]
        fitted.append((_boosted(X[train], y[train], reg_lambda=1.0), X))
        each = np.array([getattr(m, "predict_proba", m.predict)(inputs) for m, inputs in fitted])
        held_out[:, test], overall = each[:, test], overall + each / FOLDS
        if not classify:
            median[test] = _boosted(X[train], y[train], objective="l1").predict(X[test])
    weights = nnls(held_out.reshape(len(held_out), -1).T, targets.ravel())[0]
    held_out, overall = (np.tensordot(weights / weights.sum(), p, 1) for p in (held_out, overall))
    if classify:
        return held_out, overall, None
    mixes = [share * median + (1 - share) * held_out for share in np.linspace(0, 1, 11)]
    return held_out, overall, min(mixes, key=lambda mix: np.abs(y - mix).mean())


def _redrawn(y, held_out, function):
    """Return new targets and their true mean. Residuals come from rows with a like prediction."""
    rng = np.random.default_rng(0)
    if y.dtype.kind == "i":
        return (rng.random((len(y), 1)) > function.cumsum(axis=1)[:, :-1]).sum(axis=1), function
    drawn = function.copy()
    for rows in np.array_split(np.argsort(function), len(y) // LIKE_ROWS):
        residuals = y[rows] - held_out[rows]
        drawn[rows] += rng.permutation(residuals - residuals.mean())
    return drawn, function
