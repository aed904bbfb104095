"""Situations that a threshold on the gap gets wrong."""

import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeRegressor

import biasvar as bv
from biasvar import lab
from biasvar.fitting.jobs import Outcome
from biasvar.fitting.predictions import Predictions, fit_predict
from biasvar.noise import references


def test_heavy_noise_is_not_called_bias():
    report = bv.diagnose(LinearRegression(), *lab.world("faint_linear").sample(2000))
    assert report.verdict == "good"
    assert report.noise.value == pytest.approx(4, rel=0.1)


def test_a_line_through_a_curve_underfits_without_any_gap():
    world = lab.RegressionWorld(lab.world("sine").inputs, lab.world("sine").function, 0.16)
    report = bv.diagnose(LinearRegression(), *world.sample(600))
    assert report.train_error == pytest.approx(report.error.value, rel=0.05)
    assert report.verdict == "underfit"
    assert "nearly all of it bias" in report.message


def test_a_forest_that_fits_its_training_rows_can_be_good():
    world = lab.ClassificationWorld(
        lambda rng, rows: rng.normal(size=(rows, 5)), lambda X: np.where(X[:, 0] > 0, 0.9, 0.1)
    )
    report = bv.diagnose(RandomForestClassifier(50), *world.sample(1200), loss="zero_one")
    assert report.train_error < 0.005
    assert report.verdict == "good"
    assert "harmless" in report.message


def test_an_independent_target_has_no_signal_but_xor_is_underfit():
    assert (
        bv.diagnose(LinearRegression(), *lab.world("pure_noise").sample(2000)).verdict
        == "no-signal"
    )
    assert bv.diagnose(LogisticRegression(), *lab.world("xor").sample(1000)).verdict == "underfit"


def test_one_neighbour_overfits_under_zero_one_loss():
    X, y = lab.world("wavy_boundary").sample(2000)
    assert bv.diagnose(KNeighborsClassifier(1), X, y, loss="zero_one").verdict == "overfit"


def test_confidence_grows_with_the_rows():
    def confidence(rows, seed):
        X, y = lab.world("logistic").sample(rows, seed)
        return bv.diagnose(LogisticRegression(), X, y, loss="zero_one").confidence

    assert np.mean([confidence(50, seed) for seed in range(4)]) < 0.75
    assert confidence(8000, 0) > 0.95


def test_an_unclear_verdict_names_its_candidates_and_the_rows_that_would_settle_it():
    reports = [
        bv.diagnose(LinearRegression(), *lab.world("pure_noise").sample(30, seed), n_jobs=1)
        for seed in range(4)
    ]
    assert "no-signal" not in [report.verdict for report in reports]
    unclear = next(report for report in reports if report.verdict == "unclear")
    assert "may be" in unclear.message
    assert "rows would settle it" in unclear.message


def test_a_floor_can_be_reused_or_given_as_a_number():
    X, y = lab.world("sine").sample(400)
    model = DecisionTreeRegressor()
    reused = bv.diagnose(model, X, y, noise=bv.noise_floor(X, y))
    assert reused.to_frame().equals(bv.diagnose(model, X, y).to_frame())
    assert bv.diagnose(LinearRegression(), X, y, noise=0.09).noise == bv.Estimate(0.09, 0.09, 0.09)
    with pytest.raises(bv.InputError, match="above the model's own error"):
        bv.diagnose(model, X, y, noise=5)
    with pytest.raises(bv.InputError, match="zero_one"):
        bv.diagnose(LogisticRegression(), X, y > 0, noise=0.1)


def test_without_references_bias_is_not_told_from_noise():
    class Reader:
        def fit(self, X, y):
            self.line = np.polyfit([row["x"][0] for row in X], y, 1)

        def predict(self, X):
            return np.polyval(self.line, [row["x"][0] for row in X])

    x = np.random.default_rng(0).normal(size=300)
    report = bv.diagnose(Reader(), [{"x": [value]} for value in x], x + np.sin(1000 * x))
    assert report.verdict == "unclear"
    assert "noise=" in report.message


def test_more_rows_are_not_promised_to_cure_a_trend():
    time = np.arange(1000.0)
    y = 0.05 * time + np.random.default_rng(0).normal(0, 0.5, 1000)
    curve = bv.learning_curve(DecisionTreeRegressor(), time[:, None], y, time=time)
    assert curve.gain(4000).value < 0.2


def test_a_tree_that_predicts_counts_of_zero_overfits_under_poisson_loss():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 3))
    y = rng.poisson(np.exp(X[:, 0] - 1))
    report = bv.diagnose(DecisionTreeRegressor(), X, y, loss="poisson")
    assert report.verdict == "overfit"
    assert any("clipping decides" in note for note in report.notes)


def test_no_signal_among_a_few_groups_is_unclear_however_many_rows_they_have():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(20), 30)
    X, y = rng.normal(size=(600, 3)), rng.normal(size=20)[groups] + rng.normal(size=600)
    report = bv.diagnose(LinearRegression(), X, y, groups=groups)
    assert report.verdict == "unclear"
    assert "20 independent groups" in report.message


def test_a_line_is_not_called_good_because_only_lines_had_time_to_set_the_floor(monkeypatch):
    def only_lines(context, requests, stage):
        run = {key: one for key, one in requests.items() if "linear" in key[0]}
        return Predictions(dict.fromkeys(requests, Outcome())) | fit_predict(context, run, stage)

    monkeypatch.setattr(references, "fit_predict", only_lines)
    report = bv.diagnose(LinearRegression(), *lab.world("sine").sample(500), n_jobs=1)
    assert report.verdict == "unclear"
    assert report.confidence < 0.5
    assert "Time ran out" in report.message
