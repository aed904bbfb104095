"""Laws that hold for every loss, model and table."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import biasvar as bv
from biasvar.data.dataset import make_dataset
from biasvar.decomposition.parts import reconcile
from biasvar.losses import LOSSES
from biasvar.resampling.splits import generator, make_blocks, make_folds

seeds = st.integers(0, 10_000)


def problem(loss, seed, rows=80):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 3))
    if LOSSES[loss].output == "values":
        y = rng.poisson(np.exp(1.5 + X[:, 0] / 2)).astype(float)
        return DecisionTreeRegressor(min_samples_leaf=3), X, y
    y = np.digitize(X[:, 0] + rng.normal(size=rows), [-0.5, 0.5][: 1 + seed % 2])
    return DecisionTreeClassifier(min_samples_leaf=3), X, y


@pytest.mark.parametrize("loss", LOSSES)
@settings(max_examples=3)
@given(seed=seeds)
def test_the_parts_add_up(loss, seed):
    model, X, y = problem(loss, seed)
    report = bv.diagnose(model, X, y, loss=loss, n_jobs=1)
    parts = (report.noise, report.bias, report.variance)
    assert sum(part.value for part in parts) == pytest.approx(report.error.value)
    assert all(part.low <= part.value <= part.high for part in (*parts, report.error))
    assert min(report.noise.low, report.bias.low) >= 0

    split = bv.decompose(model, X, y, loss=loss, n_jobs=1)
    assert split.variance.value + split.bias_and_noise.value == pytest.approx(split.error.value)
    assert split.by_row.mean().tolist() == pytest.approx(split.to_frame()["value"].tolist())
    assert split.error.value == pytest.approx(report.error.value)


@pytest.mark.parametrize("classes", [2, 3])
def test_class_losses_agree_with_scikit_learn(classes):
    rng = np.random.default_rng(0)
    y, chances = rng.integers(classes, size=50), rng.dirichlet(np.ones(classes), 50)
    chances[0] = np.eye(classes)[1 - min(y[0], 1)]
    labels = np.eye(classes)[chances.argmax(axis=1)]
    assert LOSSES["brier"].score(y, chances).mean() == pytest.approx(
        metrics.brier_score_loss(y, chances)
    )
    assert LOSSES["log"].score(y, chances).mean() == pytest.approx(metrics.log_loss(y, chances))
    expected = metrics.zero_one_loss(y, chances.argmax(axis=1))
    assert LOSSES["zero_one"].score(y, labels).mean() == pytest.approx(expected)


@pytest.mark.parametrize(
    ("loss", "theirs"),
    [
        ("squared", metrics.mean_squared_error),
        ("absolute", metrics.mean_absolute_error),
        ("poisson", metrics.mean_poisson_deviance),
    ],
)
def test_value_losses_agree_with_scikit_learn(loss, theirs):
    rng = np.random.default_rng(0)
    y, predicted = rng.poisson(2, 50).astype(float), rng.uniform(0.5, 4, 50)
    assert LOSSES[loss].score(y, predicted).mean() == pytest.approx(theirs(y, predicted))


def training_sets(data, seed):
    for fold in make_folds(data, seed):
        for count in (1, 2, 4):
            yield make_blocks(data, fold.train, count, generator(seed)), fold.test


@given(seed=seeds, count=st.integers(5, 40), loss=st.sampled_from(["squared", "brier"]))
def test_no_group_crosses_a_split(seed, count, loss):
    _, X, y = problem(loss, seed, rows=200)
    groups = np.random.default_rng(seed).permutation(200) % count
    data = make_dataset(X, y, groups=groups, task="regression" if loss == "squared" else None)
    for blocks, test in training_sets(data, seed):
        assert not set(groups[np.concatenate(blocks)]) & set(groups[test])
        if loss == "squared":
            assert sum(len(set(groups[b])) for b in blocks) == len(set(groups[np.hstack(blocks)]))


@given(seed=seeds, ties=st.integers(1, 12), loss=st.sampled_from(["squared", "brier"]))
def test_no_future_row_trains(seed, ties, loss):
    _, X, y = problem(loss, seed, rows=200)
    time = np.random.default_rng(seed).permutation(200) // ties
    for blocks, test in training_sets(make_dataset(X, y, time=time), seed):
        assert time[np.concatenate(blocks)].max() < time[test].min()
        assert all((np.diff(time[block]) >= 0).all() for block in blocks)


@given(seed=seeds, positives=st.integers(2, 30))
def test_every_block_holds_every_class(seed, positives):
    X = np.random.default_rng(seed).normal(size=(300, 2))
    y = np.arange(300) < positives
    for blocks, test in training_sets(make_dataset(X, y), seed):
        assert all(y[block].any() and not set(block) & set(test) for block in blocks)
        if positives >= 6:
            assert len(set(np.concatenate(blocks))) == sum(map(len, blocks))


def test_the_model_itself_sees_only_the_past():
    seen = []

    class Spy(DecisionTreeRegressor):
        def fit(self, X, y):
            self.latest_ = X[:, 0].max()
            self.known_ = set(X[:, 0])
            return super().fit(X, y)

        def predict(self, X):
            seen.extend(t > self.latest_ for t in X[:, 0] if t not in self.known_)
            return super().predict(X)

    time = np.random.default_rng(0).permutation(1200).astype(float)
    curve = bv.learning_curve(Spy(), time[:, None], np.sin(time), time=time, n_jobs=1)
    assert len(seen) > 1000
    assert all(seen)
    assert curve.values.max() > 950
    assert curve.trend.rows == 1200


def test_a_handful_of_fits_started_together_give_the_serial_result():
    X, y = bv.lab.world("pure_noise").sample(3000)
    alone, together = (
        bv.complexity_curve(DecisionTreeRegressor(), X, y, "max_depth", [1, 3], n_jobs=n_jobs)
        for n_jobs in (1, None)
    )
    assert together.to_frame().equals(alone.to_frame())


def test_only_a_bias_within_sampling_error_is_shrunk():
    ones, wobble = np.ones(3), np.array([0, 0.01, -0.01])

    def bias(floor, headroom=1):
        return reconcile(ones, 0.2 * ones, floor, 2 * ones, doubt=0.02, headroom=headroom).bias[0]

    assert bias(0.5 + wobble) == pytest.approx(0.3)
    assert bias(0.785 + wobble) == pytest.approx(0.015 / 2)
    assert bias(0.785 + wobble, headroom=0.002) == pytest.approx(0.013)
    assert bias(0.785 * ones) == pytest.approx(0.015)
