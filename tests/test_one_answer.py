"""Every figure of a report agrees with every other, whatever the task, the loss and the model."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import linear_model, neighbors, tree

import biasvar as bv
from biasvar.losses import LOSSES, get_loss


class Costly(bv.Loss):
    """A prediction that is too low costs three times as much."""

    def score(self, y, prediction):
        return np.where(prediction < y, 3, 1) * (y - prediction) ** 2


EVERY_LOSS = [*LOSSES.values(), bv.Tweedie(1.5), bv.Pinball(0.8), Costly()]
REGRESSORS = [
    linear_model.GammaRegressor(),
    tree.DecisionTreeRegressor(),
    neighbors.KNeighborsRegressor(9),
]
CLASSIFIERS = [
    linear_model.LogisticRegression(),
    tree.DecisionTreeClassifier(min_samples_leaf=3),
    neighbors.KNeighborsClassifier(9),
]


def problem(loss, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(700, 3))
    signal = rng.choice([0, 0.3, 1]) * (X[:, 0] + np.sin(2 * X[:, 1]))
    if get_loss(loss).output == "values":
        return REGRESSORS[seed % 3], X, rng.gamma(4, np.exp(signal / 2))
    y = np.digitize(2 * signal + rng.normal(size=700), [-0.5, 0.5][: 1 + seed % 2])
    return CLASSIFIERS[seed % 3], X, y


def check_laws(report):
    error, noise, curve = report.error.value, report.noise.value, report.learning_curve
    parts, slack = (report.noise, report.bias, report.variance), 1e-9 * error
    assert sum(part.value for part in parts) == pytest.approx(error)
    assert all(part.low <= part.value <= part.high for part in (*parts, report.error))
    assert min(report.noise.low, report.bias.low) >= 0
    assert noise <= error + slack
    if report.loss == "squared":
        assert report.familiar["RMSE"] ** 2 == pytest.approx(error)

    forecasts = [curve.forecast(times * curve.trend.rows) for times in (1, 4, 100, 1e6)]
    assert forecasts[0].value == pytest.approx(error)
    assert np.all(np.diff([forecast.value for forecast in forecasts]) <= slack)
    assert forecasts[-1].value >= noise - slack
    assert min(forecast.low for forecast in forecasts) >= report.noise.low - slack
    assert "at least" not in report.message.lower()


@pytest.mark.parametrize("loss", EVERY_LOSS, ids=repr)
@settings(max_examples=3)
@given(seed=st.integers(0, 10_000))
def test_a_diagnosis_agrees_with_itself_and_with_the_other_calls(loss, seed):
    model, X, y = problem(loss, seed)
    report = bv.diagnose(model, X, y, loss=loss, n_jobs=1)
    check_laws(report)

    split = bv.decompose(model, X, y, loss=loss, n_jobs=1)
    assert split.error.value == pytest.approx(report.error.value)
    assert split.variance.value + split.bias_and_noise.value == pytest.approx(split.error.value)
    assert split.by_row.mean().tolist() == pytest.approx(split.to_frame()["value"].tolist())
    if report.bias.value > 1e-9:
        assert split.variance.value == pytest.approx(report.variance.value)


@pytest.mark.parametrize(("loss", "seed"), [("squared", 1), ("brier", 4), ("pinball(0.8)", 5)])
def test_a_remedy_has_one_gain_and_removes_no_more_than_there_is(loss, seed):
    model, X, y = problem(loss, seed)
    report = bv.improve(model, X[:250], y[:250], loss=loss, n_jobs=1)
    check_laws(report)
    error = report.error.value
    assert report.noise.value <= error - report.gain.value + 1e-9
    for remedy in report.remedies:
        if remedy.chosen:
            assert remedy.gain.value == pytest.approx(report.gain.value)
        for change, part in (
            (remedy.bias_change, report.bias),
            (remedy.variance_change, report.variance),
        ):
            assert change is None or -change <= part.value + 1e-9


def test_noise_floor_and_diagnose_give_the_same_floor():
    X, y = bv.lab.world("friedman").sample(700)
    floor = bv.noise_floor(X, y, n_jobs=1)
    for model in (linear_model.Ridge(), neighbors.KNeighborsRegressor()):
        assert bv.diagnose(model, X, y, n_jobs=1).noise.value == pytest.approx(floor.value)


def test_a_given_noise_stays_put_and_the_report_says_when_it_is_beaten():
    X, y = bv.lab.world("linear").sample(700)
    model = linear_model.LinearRegression()
    noise = 1.02 * bv.decompose(model, X, y).error.value
    report = bv.diagnose(model, X, y, noise=noise, n_jobs=1)
    assert any("below the given noise" in note for note in report.notes)


def test_the_calls_stay_callable_once_their_modules_are_imported():
    from biasvar.diagnose import diagnose

    assert bv.diagnose is diagnose
