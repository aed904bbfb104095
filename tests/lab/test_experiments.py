import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsRegressor
from sklearn.tree import DecisionTreeClassifier

import biasvar as bv
from biasvar import lab


@pytest.mark.parametrize(("name", "years"), [("jma", [1258, 29145]), ("usgs", [459, 281])])
def test_return_periods_match_the_published_table(name, years):
    found = lab.fukushima(name, resamples=40, n_jobs=1)
    assert found.figures["years"][:2].tolist() == pytest.approx(years, rel=0.002)
    periods = found.details["periods"]
    spread = np.log(periods["years"]).groupby(periods["model"]).std()
    assert spread["Kinked line"] > spread["Straight line"]


def test_a_users_catalogue_that_obeys_the_law_gives_its_period():
    # Ten thousand events a century above 4.95, a tenth as many for each unit of magnitude.
    magnitudes = 4.95 - np.log10((np.arange(10_000) + 0.5) / 10_000)
    catalogue = lab.Catalogue.from_magnitudes(magnitudes, years=100)
    years = lab.fukushima(catalogue, magnitude=8, resamples=2, n_jobs=1).figures["years"]
    assert years[0] == pytest.approx(10, rel=0.15)


def test_no_learner_has_a_free_lunch():
    models = {"bayes": GaussianNB(), "stump": DecisionTreeClassifier(max_depth=1)}
    accuracy = lab.no_free_lunch(models, n_jobs=1).to_frame()["accuracy"]
    assert accuracy["256"].tolist() == [0.5, 0.5]
    assert accuracy["18"].min() > 0.6


def test_neighbours_have_the_variance_that_theory_gives():
    flat = lab.RegressionWorld(lambda rng, n: rng.random((n, 1)), lambda X: 0 * X[:, 0], noise=2)
    found = lab.trade_off(KNeighborsRegressor(), flat, "n_neighbors", [1, 4], rows=60, n_jobs=1)
    assert found.figures["variance"].tolist() == pytest.approx([4, 1], rel=0.15)
    parts = found.figures[["noise", "bias", "variance"]].sum(axis=1)
    assert parts.tolist() == pytest.approx(found.figures["error"].tolist())


def test_useless_features_cost_what_theory_gives():
    found = lab.useless_features(counts=[19], rows=60, fits=60, n_jobs=1)
    assert found.figures["variance"][0] == pytest.approx(0.25 * 21 / (60 - 22), rel=0.15)


def test_wrong_labels_raise_the_floor_by_their_share():
    sure = lab.ClassificationWorld(lambda rng, n: rng.random((n, 1)), lambda X: X[:, 0] > 0.5)
    found = lab.label_noise(LogisticRegression(), sure, shares=[0, 0.2], fits=2, n_jobs=1)
    assert found.figures["noise"].tolist() == pytest.approx([0, 0.2 * 0.8])


def test_experiments_take_a_users_classifier_and_world():
    tree, world = DecisionTreeClassifier(), lab.world("curved_classes")
    few = {"fits": 3, "n_jobs": 1}
    for found in [
        lab.more_rows(tree, world, sizes=[30, 60], **few),
        lab.useless_features(tree, world, counts=[0, 2], **few),
        lab.engineered_feature(tree, world, feature=lambda X: X[:, 2] ** 2, **few),
        lab.decision_boundaries({"mine": tree}, world, **few),
        lab.ensembles({"mine": tree}, world, sizes=[1, 2], **few),
        lab.cross_validation(tree, world, sizes=[40], repeats=2, n_jobs=1),
    ]:
        assert len(found.readings) == len(found.labels) == found.figures["step"].nunique()
        assert np.isfinite(found.figures.select_dtypes("number")).all(axis=None)
        assert bv.chart(found).to_dict(validate=False)["params"][0]["name"] == "step"


def test_only_the_seed_changes_an_experiment():
    first, again, other = (
        lab.dartboards(sizes=[20], fits=4, n_jobs=jobs, random_state=seed).figures
        for jobs, seed in [(1, 0), (2, 0), (1, 1)]
    )
    pd.testing.assert_frame_equal(first, again)
    assert not first.equals(other)


@pytest.mark.parametrize(
    ("run", "complaint"),
    [
        (lambda: lab.more_rows(LinearRegression(), lab.world("xor")), "of one kind"),
        (lambda: lab.smoothing(world=lab.world("xor")), "needs a regression world"),
        (lambda: lab.polynomial_degree(degrees=[]), "no settings"),
        (lambda: lab.polynomial_degree(fits=1), "fits=2 or more"),
        (lambda: lab.no_free_lunch(bits=5), "at most 4 bits"),
        (lambda: lab.fukushima(kink=8.5), "runs from 5 to 7.9"),
        (lambda: lab.Catalogue("mine", 10, 5, (1, 2, 3)), "never rise"),
    ],
)
def test_unusable_settings_are_explained(run, complaint):
    with pytest.raises(bv.InputError, match=complaint):
        run()
