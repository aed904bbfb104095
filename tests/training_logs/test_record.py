import numpy as np
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.linear_model import Ridge, SGDRegressor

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


def test_a_model_without_steps_is_refused():
    with pytest.raises(bv.InputError, match="step by step"):
        bv.training_curve(Ridge(), *bv.lab.world("linear").sample(100))
