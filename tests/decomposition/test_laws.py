"""Laws that hold for every loss, model and table."""

from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import biasvar as bv
from biasvar.data.dataset import make_dataset
from biasvar.decomposition.blocks import CURVE
from biasvar.decomposition.parts import reconciled
from biasvar.losses import LOSSES, get_loss
from biasvar.resampling.blocks import plan_blocks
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
        ("gamma", metrics.mean_gamma_deviance),
        ("tweedie(1.3)", partial(metrics.mean_tweedie_deviance, power=1.3)),
        ("pinball(0.9)", partial(metrics.mean_pinball_loss, alpha=0.9)),
    ],
)
def test_value_losses_agree_with_scikit_learn(loss, theirs):
    rng = np.random.default_rng(0)
    y, predicted = rng.poisson(2, 50) + float(loss == "gamma"), rng.uniform(0.5, 4, 50)
    assert get_loss(loss).score(y, predicted).mean() == pytest.approx(theirs(y, predicted))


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


def test_a_remainder_within_its_sampling_error_is_mostly_taken_for_noise():
    ones, sampling_error = np.ones(3), np.array([0, 1, -1]) * 0.02 * 1.5**0.5

    def bias(noise, highest=1):
        return 0.8 - reconciled(noise + sampling_error, ones, 0.2 * ones, 2 * ones, highest)[0]

    assert bias(0.5) == pytest.approx(0.3, rel=0.01)
    assert bias(0.76) == pytest.approx(0.04 * 0.8)
    assert bias(0.76, highest=0.762) == pytest.approx(0.038)


@given(seed=seeds, rows=st.sampled_from([300, 9000, 21_000]), repeat=st.integers(0, 2))
@settings(max_examples=8)
def test_shared_blocks_are_disjoint_and_never_train_on_what_they_predict(seed, rows, repeat):
    _, X, y = problem("brier", seed, rows)
    data = make_dataset(X, y, groups=np.arange(rows) // 2 if repeat else None)
    folds = make_folds(data, seed, repeat, only_needed=True)
    blocks = plan_blocks(data, folds, CURVE, generator(seed))
    assert len(blocks) <= 19
    for index, fold in enumerate(folds):
        for count in (1, 2, 4):
            own = [block for block in blocks if block.count == count and index in block.folds]
            trained = np.concatenate([block.train for block in own])
            assert len(own) >= min(count, 3)
            assert len(set(trained)) == len(trained)
            assert set(trained) <= set(fold.train)
    for block in blocks:
        assert not set(block.train) & set(block.test(folds))
        assert len(block.train) == pytest.approx(0.8 * rows / block.count, rel=0.1)
