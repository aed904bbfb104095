import numpy as np
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from biasvar import lab
from biasvar.models.estimators import (
    BlendClassifier,
    BlendRegressor,
    ReferenceClassifier,
    ReferenceRegressor,
    WeightedPipeline,
)
from biasvar.remedies.other_families import REFERENCE_TITLES


def failed_checks(estimator):
    results = check_estimator(estimator, on_fail=None, on_skip=None)
    return {one["check_name"] for one in results if one["status"] == "failed"}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "blend",
    [
        BlendRegressor([Ridge(), LinearRegression()], [0.5, 0.4], bounded=True),
        BlendClassifier([LogisticRegression(tol=1e-10)], [0.8]),
    ],
)
def test_blends_keep_scikit_learns_conventions(blend):
    assert failed_checks(blend) == set()


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "reference",
    [
        *(ReferenceRegressor(kind) for kind in REFERENCE_TITLES if kind != "normal classes"),
        ReferenceRegressor("sparse linear", quantile=0.9),
        *map(ReferenceClassifier, REFERENCE_TITLES),
    ],
    ids=repr,
)
def test_references_keep_scikit_learns_conventions(reference):
    # They tune themselves on the number of rows, so a weight of 2 is not a repeated row.
    weight_as_repeats = {
        f"check_sample_weight_equivalence_on_{form}_data" for form in ("dense", "sparse")
    }
    assert failed_checks(reference) <= weight_as_repeats


@pytest.mark.filterwarnings("ignore")
def test_a_weighted_pipeline_keeps_every_convention_that_a_pipeline_does():
    assert failed_checks(WeightedPipeline([("model", LinearRegression())])) <= failed_checks(
        Pipeline([("model", LinearRegression())])
    )


def test_a_weighted_pipeline_weights_its_last_step():
    model = WeightedPipeline([("scale", StandardScaler()), ("model", LinearRegression())])
    model.fit([[0], [1], [2]], [0, 1, 50], sample_weight=[1, 1, 0])
    assert model.predict([[2]]) == pytest.approx(2)


def test_a_blend_of_one_changes_only_its_confidence():
    X, y = lab.world("led").sample(300)
    alone = ReferenceClassifier("splines").fit(X, y)
    softened = BlendClassifier([alone], [0.5]).fit(X, y).predict_proba(X)
    np.testing.assert_allclose(softened.sum(axis=1), 1)
    assert softened.max(axis=1).mean() < alone.predict_proba(X).max(axis=1).mean()
    assert np.mean(softened.argmax(axis=1) == alone.predict(X)) > 0.9


def test_a_reference_shifted_to_a_quantile_covers_that_share():
    world = lab.world("sine")
    fresh, truth = world.sample(5000, 1)
    model = ReferenceRegressor("splines", quantile=0.9).fit(*world.sample(4000))
    assert np.mean(truth <= model.predict(fresh)) == pytest.approx(0.9, abs=0.015)
