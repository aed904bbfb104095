"""Awkward models and features give a usable error figure through every call that fits."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.ensemble import RandomForestRegressor
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import biasvar as bv

X, y = bv.lab.world("linear").sample(100)
ALONE = {"n_jobs": 1}


def improved(model, X, y, param):
    report = bv.improve(model, X, y, **ALONE)
    if report.gain.value:
        report.best_model.fit(X, y)
        assert np.isfinite(report.best_model.predict(X)).all()
    return report.error.value


def swept(model, X, y, param):
    return bv.complexity_curve(model, X, y, param=param, values=[2, 3], **ALONE).validation[0]


CALLS = {
    "decompose": lambda m, X, y, _: bv.decompose(m, X, y, **ALONE).error.value,
    "learning_curve": lambda m, X, y, _: bv.learning_curve(m, X, y, **ALONE).validation[-1],
    "complexity_curve": swept,
    "compare": lambda m, X, y, _: (
        bv.compare({"a": m, "b": m}, X, y, **ALONE).models["a"].error.value
    ),
    "improve": improved,
}


@pytest.fixture(params=CALLS)
def error(request):
    return lambda model, X, y, param="alpha": CALLS[request.param](model, X, y, param)


class Odd(Ridge):
    def fit(self, X, y):
        super().fit(X, y)
        return "history"

    def predict(self, X):
        return super().predict(X)[:, None]


class Fragile(Ridge):
    def fit(self, X, y):
        if len(y) < 25 or self.tol > 1:
            raise ArithmeticError("too small")
        return super().fit(X, y)


def test_odd_fragile_and_rescaled_cases_equal_the_plain_one(error):
    plain = error(Ridge(), X, y)
    assert error(Odd(), X, y) == pytest.approx(plain)
    assert error(Ridge(), X, y * 1e-4) == pytest.approx(plain * 1e-8)
    assert error(Ridge(), X, y + 1e9) == pytest.approx(plain, rel=1e-4)
    assert error(Fragile(), X, y) == pytest.approx(plain, rel=0.1)
    with pytest.raises(ArithmeticError, match="too small"):
        error(Fragile(tol=2), X, y)


def test_two_targets_are_averaged(error):
    assert error(Ridge(), X, np.c_[y, 3 * y]) == pytest.approx(5 * error(Ridge(), X, y), rel=0.02)


def test_sparse_text_and_missing_features_reach_the_model(error, monkeypatch):
    toarray = sparse.csr_matrix.toarray

    def guarded(matrix, *given, **named):
        assert matrix.shape[1] < 5000
        return toarray(matrix, *given, **named)

    monkeypatch.setattr(sparse.csr_matrix, "toarray", guarded)
    wide = sparse.hstack([X, sparse.random(100, 20_000, density=1e-4, rng=0)], format="csr")
    texts = [" ".join(f"{'up' if v > 0 else 'down'}{i}" for i, v in enumerate(row)) for row in X]
    holes = np.where(X > 2, np.nan, X)
    assert error(Ridge(), wide, y) < 0.7 * y.var()
    assert error(make_pipeline(CountVectorizer(), Ridge()), texts, y) < 0.9 * y.var()
    assert error(make_pipeline(SimpleImputer(), Ridge()), holes, y) < 0.7 * y.var()


def test_a_fitted_warm_model_and_a_search_are_refitted_afresh(error):
    warm = RandomForestRegressor(2, warm_start=True).fit(X, y)
    before = warm.predict(X)
    assert error(warm, X, y, "max_depth") == error(RandomForestRegressor(2), X, y, "max_depth")
    assert (warm.predict(X) == before).all()
    search = GridSearchCV(Ridge(), {"alpha": [1.0]}, cv=2)
    assert error(search, X, y, "cv") == pytest.approx(error(Ridge(), X, y), rel=0.05)
