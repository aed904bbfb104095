"""What real tables do and smooth simulations do not."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.datasets import load_iris
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsClassifier

import biasvar as bv


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("seed", range(4))
def test_a_rare_outcome_is_not_called_no_signal(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(1000, 4))
    y = rng.logistic(size=1000) < 1.1 * X[:, 0] - (3.7 if seed % 2 else 5.2)
    assert bv.diagnose(LogisticRegression(), X, y, n_jobs=1).verdict != "no-signal"


def test_a_dozen_positives_cannot_show_that_there_is_no_signal(rng):
    report = bv.diagnose(LogisticRegression(), rng.normal(size=(800, 3)), np.arange(800) < 12)
    assert report.verdict == "unclear"
    assert "12 rows outside the commonest class" in report.message


def test_one_dominant_weight_cannot_show_that_there_is_no_signal(rng):
    X, weights = rng.normal(size=(400, 3)), np.append(1e6, np.ones(399))
    report = bv.diagnose(Ridge(), X, 2 * X[:, 0] + rng.normal(size=400), sample_weight=weights)
    assert report.verdict != "no-signal"


def test_a_shock_that_all_stores_share_is_noise_until_it_has_happened(rng):
    day = np.repeat(np.arange(150), 10)
    X = np.column_stack([rng.normal(size=1500), day, day % 7])
    y = -10 * X[:, 0] + rng.normal(0, 8, 150)[day] + rng.normal(0, 4, 1500)
    report = bv.diagnose(LinearRegression(), X, y, time=day, n_jobs=1)
    assert report.verdict == "good"
    assert report.noise.low < 8**2 + 4**2 < report.noise.high


def test_a_drift_that_can_be_followed_is_bias(rng):
    X, time = rng.normal(size=(1500, 2)), np.linspace(-1, 1, 1500)
    y = 2 * time * X[:, 0] + 0.5 * rng.normal(size=1500)
    report = bv.diagnose(LinearRegression(), X, y, time=time, n_jobs=1)
    assert report.verdict == "underfit"
    assert report.noise.value == pytest.approx(0.25, rel=0.4)


@pytest.mark.parametrize("periods", [2, 4, 10])
def test_few_periods_still_give_intervals_that_cover(periods):
    covered = []
    for rng in map(np.random.default_rng, range(25)):
        X, time = rng.normal(size=(1000, 2)), np.arange(1000) * periods // 1000
        error = bv.decompose(Ridge(), X, X[:, 0] + rng.normal(size=1000), time=time, n_jobs=1).error
        covered.append(error.low <= 1.003 <= error.high)
    assert np.mean(covered) >= 0.8


def test_the_floor_reads_a_category_with_hundreds_of_levels(rng):
    level = rng.integers(200, size=2000)
    X = pd.DataFrame({"zip": [f"z{i}" for i in level], "x": rng.normal(size=2000)})
    y = 2 * rng.normal(size=200)[level] + X["x"] + 0.5 * rng.normal(size=2000)
    floor = bv.noise_floor(X, y, n_jobs=1)
    assert floor.low < 0.25 < floor.high < 0.33


def test_the_floor_finds_one_interaction_among_many_columns(rng):
    X = rng.normal(size=(1000, 250))
    y = X[:, 0] + 2 * X[:, 101] * X[:, 202] + 0.5 * rng.normal(size=1000)
    assert bv.noise_floor(X, y, n_jobs=1).value == pytest.approx(0.25, rel=0.25)


def test_the_floor_reads_bins_periods_times_and_open_ended_dates(rng):
    moments = pd.date_range("2021-03-01", periods=300, freq="7h")
    X = pd.DataFrame({"x": rng.normal(size=300), "month": moments.to_period("M")})
    X["bin"], X["clock"] = pd.cut(rng.normal(size=300), 4), moments.time
    X["valid_to"] = pd.to_datetime(rng.choice(["2021-03-04", "9999-12-31"], 300))
    noise = 0.5 * rng.normal(size=300)
    floor = bv.noise_floor(X, X["x"] ** 2 + noise, n_jobs=1)
    assert floor.value == pytest.approx(np.mean(noise**2), rel=0.2)


def test_sizes_too_small_for_the_model_are_skipped():
    report = bv.diagnose(KNeighborsClassifier(60), *load_iris(return_X_y=True), n_jobs=1)
    assert report.verdict in ("underfit", "both")
    assert report.learning_curve.values.min() >= 60


class Unstable(RegressorMixin, BaseEstimator):
    """Least squares that diverges on fewer than `fewest` rows."""

    def __init__(self, fewest=0):
        self.fewest = fewest

    def fit(self, X, y):
        self.line_, self.scale_ = LinearRegression().fit(X, y), 1e20 if len(y) < self.fewest else 1
        return self

    def predict(self, X):
        return self.scale_ * self.line_.predict(X)


@pytest.mark.parametrize("fewest", [300, 500])
def test_small_fits_that_explode_are_reported_and_kept_out_of_the_trend(fewest):
    X, y = bv.lab.world("linear").sample(1000)
    report = bv.diagnose(Unstable(fewest), X, y, n_jobs=1)
    assert report.verdict == "good"
    assert report.error.value == pytest.approx(0.365, rel=0.12)
    assert report.learning_curve.gain(4000).value < 0.05
    assert report.learning_curve.validation.max() < 1
    assert any("exploded" in note for note in report.notes)


def test_variance_that_grows_towards_an_interpolation_peak_is_not_called_bias(rng):
    X = rng.normal(size=(600, 750))
    y = X[:, :10].sum(axis=1) / 2 + rng.normal(size=600)
    assert bv.diagnose(Ridge(), X, y, noise=1, n_jobs=1).verdict == "overfit"


def test_bias_from_a_fixed_penalty_is_forecast_to_fade():
    world, model = bv.lab.world("dense_wide"), Ridge(alpha=3000)
    report = bv.diagnose(model, *world.sample(1000), n_jobs=1)
    now, later = (bv.lab.true_parts(model, world, n, fits=3, n_jobs=1).error for n in (1000, 4000))
    gain = report.learning_curve.gain(4000)
    assert report.verdict == "underfit"
    assert "more data would help" in report.message
    assert gain.low < 1 - later / now < gain.high
