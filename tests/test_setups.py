"""Models as practitioners write them, on small tables that were built to have a clear verdict."""

from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from scipy.stats import norm
from sklearn import config_context
from sklearn import linear_model as linear
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import (
    GradientBoostingRegressor,
    HistGradientBoostingRegressor,
    StackingClassifier,
    VotingRegressor,
)
from sklearn.feature_selection import SelectKBest, mutual_info_regression
from sklearn.frozen import FrozenEstimator
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics import pairwise_distances, recall_score
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import biasvar as bv
from biasvar.losses import get_loss
from biasvar.models.spec import ModelSpec

ROWS = 500
GROUPS, TIME = np.arange(ROWS) // 10, np.arange(ROWS) // 5
EXPOSURE = np.random.default_rng(1).uniform(0.2, 5, ROWS)


@cache
def table(name, rows=ROWS):
    """Return features, target, loss and the loss of the true function."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, 2))
    line = 1.5 * X[:, 0] + X[:, 1]
    rate, noisy = np.exp(0.5 * line), line + rng.normal(size=rows)
    chance = expit(1.5 * line - 3.5)
    labels = (rng.random(rows) < chance).astype(int)
    exposed = rate * np.resize(EXPOSURE, rows)
    y, loss, best = {
        "line": (noisy, "squared", line),
        "median": (noisy, "absolute", line),
        "p90": (noisy, "pinball(0.9)", line + norm.ppf(0.9)),
        "counts": (rng.poisson(rate), "poisson", rate),
        "exposed counts": (rng.poisson(exposed), "poisson", exposed),
        "costs": (rng.gamma(4, rate / 4), "gamma", rate),
        "claims": (rng.gamma(rng.poisson(2 * rate**0.5), rate**0.5 / 2), "tweedie(1.5)", rate),
        "rare": (labels, "brier", np.column_stack([1 - chance, chance])),
        "rare labels": (labels, "zero_one", np.eye(2)[(chance > 0.5).astype(int)]),
    }[name]
    return X, y, loss, float(get_loss(loss).score(y, best).mean())


def lgbm(kind="Regressor", **params):
    small = {"n_estimators": 40, "num_leaves": 4, "learning_rate": 0.2}
    return getattr(pytest.importorskip("lightgbm"), f"LGBM{kind}")(**small | params)


def xgb(kind="Regressor", **params):
    small = {"n_estimators": 20, "max_depth": 2, "max_bin": 32}
    return getattr(pytest.importorskip("xgboost"), f"XGB{kind}")(**small | params)


def cat(kind="Regressor", **params):
    small = {"iterations": 5, "depth": 1, "learning_rate": 0.02}
    return getattr(pytest.importorskip("catboost"), f"CatBoost{kind}")(**small | params)


def imb(module, name, **params):
    return getattr(pytest.importorskip(f"imblearn.{module}"), name)(**params)


def sampled(*steps):
    return pytest.importorskip("imblearn.pipeline").make_pipeline(*steps)


def scaled(model, **params):
    return make_pipeline(StandardScaler(**params), model)


def with_category(X):
    return pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "c": np.resize(list("xyz"), len(X))})


@dataclass
class Setup:
    table: str
    verdict: str
    model: Any
    options: dict = field(default_factory=dict)
    features: Any = np.asarray
    routing: bool = False


SLOW = {"n_estimators": 5, "learning_rate": 0.02}
LINEAR = {"booster": "gblinear", "max_depth": None, "max_bin": None}
MEMORISING = {"n_estimators": 8, "max_depth": 12, "learning_rate": 1, "reg_lambda": 0}
Logistic = linear.LogisticRegression
SETUPS = {
    # The model's own objective
    "quantile regression": Setup(
        "p90", "good", lambda: linear.QuantileRegressor(quantile=0.9, alpha=0)
    ),
    "median regression": Setup("median", "good", lambda: scaled(linear.QuantileRegressor(alpha=0))),
    "quantile of a transformed target": Setup(
        "p90",
        "good",
        lambda: TransformedTargetRegressor(
            linear.QuantileRegressor(quantile=0.9, alpha=0), transformer=StandardScaler()
        ),
    ),
    "quantile boosting": Setup(
        "p90", "underfit", lambda: GradientBoostingRegressor(loss="quantile", **SLOW)
    ),
    "Poisson regression": Setup("counts", "good", lambda: linear.PoissonRegressor(alpha=0)),
    "penalised Poisson regression": Setup(
        "counts", "underfit", lambda: linear.PoissonRegressor(alpha=20)
    ),
    "Poisson tree": Setup(
        "counts",
        "underfit",
        lambda: DecisionTreeRegressor(criterion="poisson", min_samples_leaf=0.45),
    ),
    "gamma regression": Setup("costs", "good", lambda: linear.GammaRegressor(alpha=0)),
    "gamma histogram boosting": Setup(
        "costs",
        "underfit",
        lambda: HistGradientBoostingRegressor(loss="gamma", max_iter=2, max_depth=1),
    ),
    "Tweedie regression in a search": Setup(
        "claims",
        "good",
        lambda: GridSearchCV(linear.TweedieRegressor(), {"power": [1.5], "alpha": [0, 10]}, cv=2),
    ),
    "LightGBM quantile": Setup("p90", "underfit", lambda: lgbm(objective="quantile", **SLOW)),
    "LightGBM Tweedie by alias": Setup(
        "claims", "underfit", lambda: lgbm(application="tweedie", num_iterations=1)
    ),
    "XGBoost Poisson": Setup("counts", "good", lambda: xgb(objective="count:poisson", **LINEAR)),
    "XGBoost quantile": Setup(
        "p90", "underfit", lambda: xgb(objective="reg:quantileerror", quantile_alpha=0.9, **SLOW)
    ),
    "CatBoost quantile": Setup("p90", "underfit", lambda: cat(loss_function="Quantile:alpha=0.9")),
    "CatBoost Tweedie": Setup(
        "claims", "underfit", lambda: cat(objective="Tweedie:variance_power=1.5")
    ),
    # Reweighted classes
    "balanced logistic": Setup("rare", "good", lambda: Logistic(class_weight="balanced")),
    "weights by label": Setup("rare", "good", lambda: scaled(Logistic(class_weight={1: 20}))),
    "weights in a search": Setup(
        "rare",
        "good",
        lambda: GridSearchCV(
            Logistic(), {"class_weight": [None, "balanced"]}, scoring="recall", cv=2
        ),
    ),
    "weights for fitting alone": Setup(
        "rare", "good", Logistic, {"fit_params": {"sample_weight": 1 + 9 * table("rare")[1]}}
    ),
    "balanced and calibrated": Setup(
        "rare", "good", lambda: CalibratedClassifierCV(Logistic(class_weight="balanced"), cv=2)
    ),
    "balanced and penalised": Setup(
        "rare", "underfit", lambda: Logistic(class_weight="balanced", C=1e-3)
    ),
    "balanced tree": Setup(
        "rare", "overfit", lambda: DecisionTreeClassifier(class_weight="balanced")
    ),
    "balanced margins": Setup("rare labels", "good", lambda: LinearSVC(class_weight={1: 10})),
    "equal priors": Setup("rare", "good", lambda: LinearDiscriminantAnalysis(priors=[0.5, 0.5])),
    "SMOTE": Setup(
        "rare",
        "good",
        lambda: sampled(StandardScaler(), imb("over_sampling", "SMOTE", k_neighbors=1), Logistic()),
    ),
    "undersampling": Setup(
        "rare",
        "good",
        lambda: sampled(
            imb("under_sampling", "RandomUnderSampler", sampling_strategy=0.7), Logistic()
        ),
    ),
    "undersampled and penalised": Setup(
        "rare",
        "underfit",
        lambda: sampled(imb("under_sampling", "RandomUnderSampler"), Logistic(C=1e-3)),
    ),
    "balanced bagging": Setup(
        "rare",
        "good",
        lambda: imb(
            "ensemble", "BalancedBaggingClassifier", estimator=Logistic(C=10), n_estimators=3
        ),
    ),
    "XGBoost scale_pos_weight": Setup(
        "rare", "good", lambda: xgb("Classifier", scale_pos_weight=10, **LINEAR)
    ),
    "LightGBM is_unbalance": Setup(
        "rare", "underfit", lambda: lgbm("Classifier", is_unbalance=True, **SLOW)
    ),
    "CatBoost auto_class_weights": Setup(
        "rare", "underfit", lambda: cat("Classifier", auto_class_weights="Balanced")
    ),
    # Early stopping and the arguments of fit
    "XGBoost stops early": Setup("line", "good", lambda: xgb(early_stopping_rounds=3, **LINEAR)),
    "XGBoost stops early in a search": Setup(
        "line",
        "underfit",
        lambda: GridSearchCV(
            scaled(xgb(early_stopping_rounds=3, **SLOW)), {"xgbregressor__max_depth": [1]}, cv=2
        ),
        routing=True,
    ),
    "boosting stops early in a vote": Setup(
        "line",
        "underfit",
        lambda: VotingRegressor(
            [(m.__name__, m(early_stopping_rounds=3, **SLOW)) for m in (lgbm, xgb)]
        ),
    ),
    "LightGBM stops early, by group": Setup(
        "line", "underfit", lambda: scaled(lgbm(early_stopping_round=3, **SLOW)), {"groups": GROUPS}
    ),
    "CatBoost stops early, in time": Setup(
        "line", "underfit", lambda: cat(early_stopping_rounds=3), {"time": TIME}
    ),
    "XGBoost with exposure": Setup(
        "exposed counts",
        "good",
        lambda: xgb(objective="count:poisson", **LINEAR),
        {"fit_params": {"base_margin": np.log(EXPOSURE)}},
    ),
    "CatBoost categories": Setup(
        "line", "underfit", lambda: make_pipeline(cat(cat_features=["c"])), features=with_category
    ),
    "CatBoost categories in fit": Setup(
        "line", "underfit", cat, {"fit_params": {"cat_features": ["c"]}}, with_category
    ),
    "XGBoost memorises": Setup("line", "overfit", lambda: xgb(max_bin=256, **MEMORISING)),
    "inner groups": Setup(
        "line",
        "good",
        lambda: scaled(linear.LassoCV(alphas=3, cv=GroupKFold(2))),
        {"groups": GROUPS},
    ),
    "inner groups, routed": Setup(
        "line",
        "good",
        lambda: GridSearchCV(linear.Ridge(), {"alpha": [1, 1e4]}, cv=GroupKFold(2)),
        {"groups": GROUPS},
        routing=True,
    ),
    "routed weights": Setup(
        "line", "good", lambda: scaled(linear.Ridge()), {"sample_weight": EXPOSURE}, routing=True
    ),
    # Features and steps
    "precomputed kernel": Setup(
        "line", "good", lambda: KernelRidge(kernel="precomputed"), features=lambda X: X @ X.T
    ),
    "precomputed distances": Setup(
        "line",
        "overfit",
        lambda: KNeighborsRegressor(1, metric="precomputed"),
        features=pairwise_distances,
    ),
    "a stack with its default last model": Setup(
        "rare", "good", lambda: StackingClassifier([("only", LinearSVC())], cv=2)
    ),
    "frozen encoder": Setup(
        "line",
        "good",
        lambda: make_pipeline(FrozenEstimator(PCA().fit(table("line", 50)[0])), linear.Ridge()),
    ),
    "steps that work in place": Setup(
        "line",
        "good",
        lambda: scaled(linear.Ridge(copy_X=False), copy=False),
        {"metric": "r2"},
        lambda X: 5 * X + 3,
    ),
    "a share of the variance": Setup(
        "line", "good", lambda: make_pipeline(PCA(0.95), linear.Ridge())
    ),
    "an unseeded splitter": Setup(
        "line", "good", lambda: linear.LassoCV(alphas=3, cv=KFold(2, shuffle=True))
    ),
    "an unseeded score": Setup(
        "line",
        "underfit",
        lambda: make_pipeline(SelectKBest(mutual_info_regression, k=1), linear.Ridge()),
    ),
}


def run(call, name, **more):
    setup = SETUPS[name]
    X, y, loss, noise = table(setup.table)
    with config_context(enable_metadata_routing=setup.routing):
        model = setup.model()
        spec = ModelSpec.of(model)
        assert spec.default_loss(spec.task) == loss
        return call(
            model, setup.features(X), y, loss=loss, noise=noise, n_jobs=1, **setup.options | more
        )


@pytest.mark.parametrize("name", SETUPS)
def test_the_verdict_is_right(name, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    report = run(bv.diagnose, name)
    assert report.verdict == SETUPS[name].verdict
    assert not report.failures
    assert not list(tmp_path.iterdir())
    assert capfd.readouterr() == ("", "")


def test_the_default_loss_is_the_models_own():
    X, y, *_ = table("p90")
    assert "pinball" in bv.decompose(SETUPS["quantile boosting"].model(), X, y, n_jobs=1).loss


def test_a_remedy_for_a_quantile_model_keeps_its_coverage():
    report = run(bv.improve, "LightGBM quantile")
    X, y, *_ = table("p90", 3000)
    predicted = report.best_model.fit(X[:ROWS], y[:ROWS]).predict(X[ROWS:])
    assert report.gain.value > 0.2 * report.error.value
    assert np.mean(y[ROWS:] <= predicted) == pytest.approx(0.9, abs=0.06)


@pytest.mark.parametrize("name", ["balanced and penalised", "undersampled and penalised"])
def test_a_remedy_keeps_the_reweighting(name):
    report = run(bv.improve, name, keep_family=name.startswith("balanced"))
    X, y, *_ = table("rare", 3000)
    predicted = report.best_model.fit(X[:ROWS], y[:ROWS]).predict(X[ROWS:])
    assert "reweighted-classes" in [finding.code for finding in report.findings]
    assert report.gain.value > 0.2 * report.error.value
    assert recall_score(y[ROWS:], predicted) > 0.75
