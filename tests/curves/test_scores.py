"""The learning curve in the user's metric."""

import math

import numpy as np
import pytest
from sklearn import linear_model, metrics, model_selection, neighbors, svm, tree
from sklearn.base import clone

import biasvar as bv
from biasvar import lab

X, y = lab.world("friedman").sample(1000)


@pytest.fixture(scope="module")
def auc_curve():
    return bv.learning_curve(
        neighbors.KNeighborsClassifier(9), X, y > 17, metric="roc_auc", n_jobs=1
    )


@pytest.mark.parametrize(
    ("metric", "power"), [("neg_mean_squared_error", 1), ("neg_root_mean_squared_error", 0.5)]
)
def test_a_metric_that_is_a_power_of_the_loss_has_the_same_forecast(metric, power):
    curve = bv.learning_curve(neighbors.KNeighborsRegressor(), X, y, metric=metric, n_jobs=1)
    for rows in (1000, 4000, 50_000):
        expected = curve.forecast(rows).value ** power
        assert -curve.forecast_score(rows).value == pytest.approx(expected, rel=1e-3)


def test_the_forecast_rises_and_stays_below_the_best_score(auc_curve):
    forecasts = [auc_curve.forecast_score(rows) for rows in np.geomspace(10, 1e9, 40)]
    assert (np.diff([one.value for one in forecasts]) >= 0).all()
    assert all(one.low < one.value < one.high <= 1 for one in forecasts)
    assert auc_curve.forecast_score(1000) == auc_curve.scores.score
    assert auc_curve.rows_for_score(1.0) == auc_curve.rows_for_score(1.5) == math.inf


@pytest.mark.parametrize("rows", [150, 900, 1000, 2500, 30_000])
def test_rows_for_a_score_invert_the_forecast(auc_curve, rows):
    score = auc_curve.forecast_score(rows).value
    assert auc_curve.rows_for_score(score) == pytest.approx(rows, abs=1)


def test_forecasts_hold_the_true_score():
    world, model = lab.world("friedman"), tree.DecisionTreeRegressor(random_state=0)
    name, fresh = "neg_mean_absolute_error", world.sample(4000, random_state=99)
    fits = (clone(model).fit(*world.sample(2000, random_state=seed)) for seed in range(50, 55))
    truth = np.mean([metrics.get_scorer(name)(fitted, *fresh) for fitted in fits])
    samples = (world.sample(500, random_state=seed) for seed in range(16))
    curves = [bv.learning_curve(model, *sample, metric=name, n_jobs=1) for sample in samples]
    forecasts = [curve.forecast_score(2000) for curve in curves]
    # Intervals that cover 90% would do worse than this once in sixty times.
    assert sum(one.low < truth < one.high for one in forecasts) >= 12
    today = np.mean([curve.scores.score.value for curve in curves])
    assert abs(np.mean([one.value for one in forecasts]) - truth) < 0.5 * abs(today - truth)


def test_the_largest_fits_score_as_in_cross_validation():
    model, folds = linear_model.RidgeClassifier(), model_selection.KFold(5)
    options = {"metric": "average_precision", "cv": folds, "n_jobs": 1}
    scores = bv.learning_curve(model, X, y > 17, **options).scores
    expected = model_selection.cross_validate(
        model, X, y > 17, cv=folds, scoring="average_precision", return_train_score=True
    )
    assert scores.validation[-1] == pytest.approx(expected["test_score"].mean())
    assert scores.train[-1] == pytest.approx(expected["train_score"].mean())


def test_a_score_that_the_truth_does_not_bound_still_has_a_curve():
    mean = metrics.make_scorer(lambda y, predicted: -predicted.std())
    curve = bv.learning_curve(linear_model.Ridge(), X, y, metric=mean, n_jobs=1)
    assert curve.scores.score.low < curve.scores.score.value < curve.scores.score.high
    assert np.isfinite(curve.forecast_score(4000).value)


def test_a_ranking_improves_while_the_error_rate_stands_still():
    rare = y > np.quantile(y, 0.93)
    curve = bv.learning_curve(svm.SVC(C=0.01), X, rare, metric="roc_auc", n_jobs=1)
    assert np.ptp(curve.validation) == 0
    later = curve.forecast_score(4000).value
    assert curve.scores.score.value + 0.005 < later < 1
    assert curve.rows_for_score(later) == pytest.approx(4000, abs=1)
