import numpy as np
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.linear_model import Ridge, SGDRegressor
from sklearn.metrics import roc_auc_score
from sklearn.neural_network import MLPClassifier

import biasvar as bv
from biasvar.data.dataset import make_dataset
from biasvar.resampling.splits import make_folds


def test_the_curve_of_boosting_passes_through_shorter_fits():
    X, y = bv.lab.world("friedman").sample(400)
    curve = bv.training_curve(HistGradientBoostingRegressor(max_iter=12), X, y)
    train, test = vars(make_folds(make_dataset(X, y), 0)[0]).values()
    shorter = HistGradientBoostingRegressor(max_iter=5).fit(X[train], y[train])
    assert curve.validation[4] == pytest.approx(np.mean((shorter.predict(X[test]) - y[test]) ** 2))
    assert curve.verdict == "improving"


def test_eager_boosting_on_noisy_labels_overfits():
    model = HistGradientBoostingClassifier(learning_rate=0.3, max_iter=60)
    curve = bv.training_curve(model, *bv.lab.world("logistic").sample(1500), loss="log")
    assert curve.verdict == "overfit"
    assert curve.best_epoch < 15


def test_models_with_epochs_are_watched_inside_their_pipelines():
    X, y = bv.lab.world("linear").sample(600)
    assert bv.training_curve(SGDRegressor(max_iter=40), X, y).verdict == "converged"
    curve = bv.training_curve(bv.named_model("mlp", "regression", max_iter=15), X, 1000 * y)
    assert curve.verdict == "improving"
    assert curve.validation[-1] > 1000**2 * 0.2


def test_a_model_that_learns_all_in_its_first_epoch_has_not_stalled():
    X, y = bv.lab.world("linear").sample(3000)
    assert bv.training_curve(SGDRegressor(max_iter=10), X, y).verdict == "converged"


def test_a_model_without_steps_is_refused():
    with pytest.raises(bv.InputError, match="step by step"):
        bv.training_curve(Ridge(), *bv.lab.world("linear").sample(100))


def test_a_network_keeps_its_early_stopping():
    X, y = bv.lab.world("logistic").sample(300)
    model = MLPClassifier((64,), learning_rate_init=0.05, max_iter=80, early_stopping=True)
    curve = bv.training_curve(model, X, y)
    assert "Early stopping kept" in curve.notes[-1]
    assert len(curve.epochs) < 80
    assert "Use early stopping" not in " ".join(curve.advice)


@pytest.mark.parametrize(
    ("package", "kind", "settings"),
    [
        ("xgboost", "XGBRegressor", {"n_estimators": 300, "early_stopping_rounds": 5}),
        ("lightgbm", "LGBMRegressor", {"n_estimators": 300, "early_stopping_rounds": 5}),
        ("catboost", "CatBoostRegressor", {"early_stopping_rounds": 5, "learning_rate": 0.3}),
    ],
)
def test_a_booster_is_recorded_up_to_where_it_stops(package, kind, settings):
    model = getattr(pytest.importorskip(package), kind)(**settings)
    X, y = bv.lab.world("linear").sample(400)
    curve = bv.training_curve(model, X, y)
    assert "Use early stopping" not in " ".join(curve.advice)
    assert "Early stopping kept" in curve.notes[-1]
    assert curve.best_loss < 0.8 * np.var(y)


def test_catboost_is_recorded_in_the_units_of_its_target():
    catboost = pytest.importorskip("catboost")
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 2))
    y = rng.poisson(np.exp(2 + X[:, 0] / 2)).astype(float)
    model = catboost.CatBoostRegressor(iterations=40, depth=2, loss_function="Poisson")
    curve = bv.training_curve(model, X, y, loss="squared")
    assert len(curve.epochs) == 40
    assert curve.validation[-1] < 2 * np.var(y) < np.mean((y - 2) ** 2) * 2


def test_the_metric_is_recorded_beside_the_loss():
    X, y = bv.lab.world("logistic").sample(400)
    curve = bv.training_curve(HistGradientBoostingClassifier(max_iter=6), X, y, metric="roc_auc")
    train, test = vars(make_folds(make_dataset(X, y), 0)[0]).values()
    whole = HistGradientBoostingClassifier(max_iter=6).fit(X[train], y[train])
    expected = roc_auc_score(y[test], whole.predict_proba(X[test])[:, 1])
    assert curve.metrics["roc_auc"][-1] == pytest.approx(expected)
    with pytest.raises(bv.InputError, match="loss='roc_auc'"):
        bv.training_curve({"val_loss": [3, 2, 1]}, metric="roc_auc")
