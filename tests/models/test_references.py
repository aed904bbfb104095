"""The hand-written references against their scikit-learn counterparts, and their screening."""

import numpy as np
import pytest
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel
from sklearn.linear_model import ARDRegression

import biasvar as bv
from biasvar import lab
from biasvar.losses import Objective
from biasvar.models.references import basis
from biasvar.models.references.basis import SparseLinear
from biasvar.models.references.kernel import Kernel
from biasvar.models.references.mixture import NormalClasses
from biasvar.models.references.portfolio import Boosting
from biasvar.noise import references


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def gaussian_process(columns):
    kernel = ConstantKernel() * RBF(np.ones(columns)) + WhiteKernel(0.1)
    return GaussianProcessRegressor(kernel, normalize_y=True)


def test_the_gaussian_process_predicts_as_scikit_learns_does(rng):
    X, fresh = rng.uniform(-1.7, 1.7, (2, 150, 2))
    y = np.sin(2 * X[:, 0]) + X[:, 1] ** 2 / 2 + rng.normal(0, 0.3, len(X))
    ours, theirs = Kernel(False).fit(X, y), gaussian_process(2).fit(X, y)
    assert np.ravel(ours.predict(fresh)) == pytest.approx(theirs.predict(fresh), abs=0.05)


def test_the_gaussian_process_finds_an_oblique_direction_that_scikit_learns_cannot(rng):
    X, fresh = rng.uniform(-1.7, 1.7, (2, 200, 5))
    y = np.sin(X.sum(axis=1)) + rng.normal(0, 0.2, len(X))
    ours, theirs = (
        np.mean((np.ravel(model.fit(X, y).predict(fresh)) - np.sin(fresh.sum(axis=1))) ** 2)
        for model in (Kernel(False), gaussian_process(5))
    )
    assert ours < theirs / 2


def test_the_sparse_linear_model_is_relevance_determination_with_a_charge(rng, monkeypatch):
    X, fresh = rng.standard_normal((2, 500, 30))
    slopes = np.append([2, -1, 0.5], np.zeros(27))
    y = X @ slopes + rng.standard_normal(len(X))
    theirs = ARDRegression().fit(X, y).predict(fresh)
    charged = np.ravel(SparseLinear(False).fit(X, y).predict(fresh))
    assert np.std(charged - fresh @ slopes) < np.std(theirs - fresh @ slopes)
    monkeypatch.setattr(basis, "GROUP_COST", 0)
    assert np.std(np.ravel(SparseLinear(False).fit(X, y).predict(fresh)) - theirs) < 0.03


def test_one_component_a_class_is_quadratic_discriminant_analysis(rng):
    y = rng.integers(2, size=4000)
    X = rng.standard_normal((len(y), 3)) * np.where(y[:, None], [1.5, 0.7, 1], 1) + y[:, None] / 2
    ours, theirs = NormalClasses(True).fit(X, y), QuadraticDiscriminantAnalysis().fit(X, y)
    assert np.abs(ours.predict_proba(X) - theirs.predict_proba(X)).mean() < 0.01


def test_weighted_boosting_still_sees_a_rare_flag(rng):
    X = np.column_stack([rng.random(3000), np.arange(3000) < 10])
    model = Boosting(False, Objective()).fit(X, X @ [1, 5], rng.uniform(0.5, 2, len(X)))
    assert np.ravel(model.predict(np.array([[0.5, 0], [0.5, 1]]))) == pytest.approx(
        [0.5, 5.5], abs=0.2
    )


def test_screening_on_a_half_leaves_the_floor_where_it_was(monkeypatch):
    X, y = lab.world("steps").sample(2500)
    unscreened = bv.noise_floor(X, y, n_jobs=1)
    monkeypatch.setattr(references, "ROWS_TO_SCREEN", 1000)
    sizes, fit = [], references.fit_predict

    def recorded(context, requests, stage):
        sizes.append({len(request.train) for request in requests.values()})
        return fit(context, requests, stage)

    monkeypatch.setattr(references, "fit_predict", recorded)
    assert bv.noise_floor(X, y, n_jobs=1).value == pytest.approx(unscreened.value, rel=0.02)
    assert sizes[0] == {1000}
