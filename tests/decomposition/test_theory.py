"""Agreement with closed forms and published figures."""

import numpy as np
import pytest
from sklearn.datasets import load_iris
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import (
    BaggingRegressor,
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    RandomForestRegressor,
)
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsRegressor
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import biasvar as bv
from biasvar import lab
from biasvar.decomposition import blocks
from biasvar.decomposition.measurement import measure
from biasvar.fitting.context import open_context
from biasvar.models.spec import ModelSpec


def uniform(low, high):
    return lambda rng, rows: rng.uniform(low, high, (rows, 1))


def on_fixed_inputs(model, X, noise):
    rng = np.random.default_rng(0)
    mean = X.sum(axis=1)
    fits = [model.fit(X, rng.normal(mean, noise)).predict(X) for _ in range(200)]
    return bv.decompose_predictions(fits, rng.normal(mean, noise))


@pytest.mark.parametrize("k", [1, 5, 20])
def test_knn_has_variance_noise_over_k(k):
    X, y = lab.RegressionWorld(uniform(0, 1), lambda X: X[:, 0], 2.0).sample(4000)
    assert on_fixed_inputs(KNeighborsRegressor(k), X[:400], 2).variance.value == pytest.approx(
        4 / k, rel=0.05
    )
    assert bv.decompose(KNeighborsRegressor(k), X, y).variance.value == pytest.approx(
        4 / k, rel=0.15
    )


def test_least_squares_has_variance_noise_times_parameters_over_rows():
    X = np.random.default_rng(1).normal(size=(1000, 29))
    expected = 4 * 30 / 1000
    assert on_fixed_inputs(LinearRegression(), X, 2).variance.value == pytest.approx(
        expected, rel=0.05
    )
    found = [
        bv.decompose(LinearRegression(), X, np.random.default_rng(seed).normal(X.sum(axis=1), 2))
        for seed in range(6)
    ]
    assert np.mean([parts.variance.value for parts in found]) == pytest.approx(expected, rel=0.15)


def test_mlxtends_iris_figures():
    X, y = load_iris(return_X_y=True)
    X, X_test, y, y_test = train_test_split(X, y, test_size=0.3, random_state=123, stratify=y)
    rng = np.random.RandomState(123)
    samples = [rng.choice(len(y), len(y)) for _ in range(200)]
    tree = DecisionTreeClassifier(random_state=123)
    parts = bv.decompose_predictions(
        [tree.fit(X[s], y[s]).predict(X_test) for s in samples], y_test
    )
    assert parts.loss == "zero_one"
    assert round(parts.error.value, 3) == 0.062
    assert round(parts.disagreement, 3) == 0.040
    assert parts.bias_and_noise.value == pytest.approx(0.022, abs=0.001)


@pytest.mark.parametrize(
    ("model", "error", "variance"),
    [(DecisionTreeRegressor(), 0.0255, 0.0152), (BaggingRegressor(), 0.0196, 0.0092)],
)
def test_scikit_learns_single_tree_against_bagging(model, error, variance):
    def function(X):
        return np.exp(-(X[:, 0] ** 2)) + 1.5 * np.exp(-((X[:, 0] - 2) ** 2))

    world = lab.RegressionWorld(uniform(-5, 5), function, 0.1)
    parts = lab.true_parts(model, world, 50, fits=150, n_jobs=1)
    assert parts.noise == pytest.approx(0.01)
    assert parts.error == pytest.approx(error, rel=0.12)
    assert parts.variance == pytest.approx(variance, rel=0.2)
    assert parts.bias < 0.001


@pytest.mark.parametrize(
    ("model", "bias", "variance"),
    [(LinearRegression(), 0.207, 1.678), (DummyRegressor(), 0.5, 0.25)],
)
def test_learning_from_datas_two_points_on_a_sine(model, bias, variance):
    world = lab.RegressionWorld(uniform(-1, 1), lambda X: np.sin(np.pi * X[:, 0]))
    parts = lab.true_parts(model, world, 2, fits=3000, test_rows=3000, n_jobs=1)
    assert parts.noise == 0
    assert parts.bias == pytest.approx(bias, rel=0.08)
    assert parts.variance == pytest.approx(variance, rel=0.1)


@pytest.mark.parametrize(
    ("name", "bayes"), [("twonorm", 0.02275), ("ringnorm", 0.0124), ("led", 0.25998)]
)
def test_bayes_error_rates(name, bayes):
    world = lab.world(name)
    X, y = world.sample(100_000)
    chances = world.chances(X)
    assert 1 - chances.max(axis=1).mean() == pytest.approx(bayes, rel=0.04)
    assert np.mean(chances.argmax(axis=1) != y) == pytest.approx(bayes, rel=0.08)


def test_intervals_cover_the_true_error_and_variance():
    world, model = lab.world("heteroscedastic"), DecisionTreeRegressor(min_samples_leaf=8)
    truth = lab.true_parts(model, world, 400, fits=100, n_jobs=1)
    found = [bv.decompose(model, *world.sample(400, seed), n_jobs=1) for seed in range(60)]
    for part in ("error", "variance"):
        estimates = [getattr(parts, part) for parts in found]
        assert np.mean([e.low <= getattr(truth, part) <= e.high for e in estimates]) >= 0.8
        # A 90% interval for normal misses is 3.29 of their standard deviations wide.
        miss = np.sqrt(np.mean([(e.value - getattr(truth, part)) ** 2 for e in estimates]))
        assert np.mean([e.high - e.low for e in estimates]) < 1.5 * 3.29 * miss


def test_seeds_explain_the_variance_that_an_ensemble_of_seeds_removes():
    world = lab.world("friedman")
    one, many = (
        lab.true_parts(ExtraTreesRegressor(size), world, 400, fits=15, test_rows=1000, n_jobs=1)
        for size in (1, 40)
    )
    X, y = world.sample(400)
    parts = bv.decompose(ExtraTreesRegressor(1, random_state=0), X, y, seeds=True, n_jobs=1)
    assert parts.seed_variance.value == pytest.approx(one.variance - many.variance, rel=0.2)
    assert parts.seed_variance.value + parts.data_variance.value == pytest.approx(
        parts.variance.value
    )
    assert bv.decompose(LinearRegression(), X, y, seeds=True).seed_variance.value == 0


def test_the_forecast_is_near_the_truth_and_rows_needed_inverts_it():
    world, model = lab.world("friedman"), KNeighborsRegressor()
    curve = bv.learning_curve(model, *world.sample(1000), n_jobs=1)
    truth = lab.true_parts(model, world, 4000, fits=4, n_jobs=1).error
    forecast = curve.forecast(4000)
    assert forecast.low <= truth <= forecast.high < curve.forecast(1000).high
    assert curve.rows_needed(forecast.value) == pytest.approx(4000, abs=1)
    assert curve.rows_needed(curve.validation[-2]) == curve.values[-2]
    assert curve.rows_needed(0) == np.inf


@pytest.mark.parametrize(
    ("name", "forest"),
    [
        ("linear", RandomForestRegressor),
        ("twonorm", ExtraTreesClassifier),
        ("curved_classes", ExtraTreesClassifier),
    ],
)
def test_a_thinned_forest_scores_as_the_whole_one_does(name, forest, monkeypatch):
    X, y = lab.world(name).sample(2000)
    spec = ModelSpec.of(forest(40))

    def on_halves(trees, seed):
        monkeypatch.setattr(blocks, "enough_trees", lambda *_: trees)
        with open_context([spec], X, y, random_state=seed) as context:
            found = measure(context, spec)
        surplus = found.folds[0].levels[2].surplus
        return [*map(np.mean, found.by_row[2]), found.train_error(2), surplus]

    *whole, _ = on_halves(None, 0)
    *thinned, surplus = np.mean([on_halves(3, seed) for seed in range(2)], axis=0)
    assert surplus > 0.05 * whole[0]
    np.testing.assert_allclose(thinned, whole, atol=0.2 * surplus)


def test_no_mistakes_leaves_room_for_three():
    X = np.arange(200.0)[:, None] + 1000 * (np.arange(200) >= 100)[:, None]
    parts = bv.decompose(DecisionTreeClassifier(), X, X[:, 0] > 500, loss="zero_one")
    assert (parts.error.value, parts.error.high) == (0, 3 / 200)
