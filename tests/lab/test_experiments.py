import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.utils.estimator_checks import check_estimator

import biasvar as bv
from biasvar import lab
from biasvar.lab.course import HILL
from biasvar.lab.experiments.estimators import Lowess, Polynomial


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
        lab.learning_curves({"mine": tree}, world, sizes=[30, 60], **few),
        lab.cross_validation(tree, world, sizes=[40], repeats=2, n_jobs=1),
    ]:
        assert len(found.readings) == len(found.labels) == found.figures["step"].nunique()
        assert np.isfinite(found.figures.select_dtypes("number")).all(axis=None)
        assert bv.chart(found).to_dict(validate=False)["params"][0]["name"] == "step"


@pytest.mark.parametrize(
    ("degree", "alpha", "columns"), [(9, 0, 1), (3, 0.5, 2), (1, 0, 60), (1, 3, 60)]
)
def test_the_polynomial_fits_what_scikit_learn_does(degree, alpha, columns):
    rng = np.random.default_rng(0)
    (X, new), y = rng.uniform(-1, 1, (2, 40, columns)), rng.normal(size=40)
    terms = PolynomialFeatures(degree, include_bias=False)
    peer = make_pipeline(terms, Ridge(alpha) if alpha else LinearRegression()).fit(X, y)
    assert Polynomial(degree, alpha).fit(X, y).predict(new) == pytest.approx(peer.predict(new))


@pytest.mark.parametrize("model", [Polynomial(), Lowess()], ids=repr)
def test_the_default_models_keep_scikit_learns_conventions(model):
    check_estimator(model, on_skip=None)


def test_a_dartboard_reads_the_same_in_any_unit():
    sine = lab.world("sine")
    small = lab.RegressionWorld(sine.inputs, lambda X: sine.function(X) / 10, noise=0.03)
    usual, scaled = (
        lab.dartboards({"line": Polynomial()}, world, sizes=[30], fits=4, n_jobs=1).readings[0]
        for world in (sine, small)
    )
    assert scaled == usual.replace(" 0.", " 0.00")


def test_one_of_several_settings_that_tie_is_marked_lowest(tmp_path):
    tree, sine = DecisionTreeRegressor(), lab.world("sine")
    found = lab.trade_off(tree, sine, "max_depth", [50, None], rows=9, fits=2, n_jobs=1)
    bv.chart(found).save(tmp_path / "chart.svg")
    assert found.figures["error"].nunique() == 1
    assert (tmp_path / "chart.svg").read_text(encoding="utf-8").count(">lowest<") == 1


def test_the_best_degree_rises_with_the_rows_and_falls_with_the_noise():
    found = lab.polynomial_degree(
        HILL, degrees=[3, 5, 7], rows=[20, 500], noise=[0.15, 1.0], fits=30, n_jobs=1
    )
    best = found.to_frame()["error"].unstack("degree").idxmin(axis=1).astype(int)
    assert best["20", "1"] < best["20", "0.15"] < best["500", "0.15"]
    assert best["20", "1"] < best["500", "1"]
    readings = dict(zip(found.to_frame().index, found.readings, strict=True))
    assert "underfits" in readings["3", "500", "0.15"]
    assert "good fit" in readings["7", "500", "0.15"]
    assert "overfits" in readings["7", "20", "1"]


def test_learning_curves_lie_either_side_of_the_noise_as_theory_gives():
    models, plane = {"line": LinearRegression()}, lab.world("linear")
    found = lab.learning_curves(models, plane, sizes=[40], noise=1, fits=150, n_jobs=1)
    errors = found.figures.loc[0, ["train", "noise", "test"]].tolist()
    assert errors == pytest.approx([1 - 11 / 40, 1, 41 / 40 * 38 / 28], rel=0.06)


def test_the_lines_drawn_for_useless_features_spread_as_the_variance_says():
    found = lab.useless_features(counts=[0, 25], n_jobs=1)
    drawn = found.details["curves"].groupby(["step", "x"])["y"].var().groupby("step").mean()
    assert drawn.tolist() == pytest.approx(found.figures["variance"].tolist(), rel=0.4)


def test_a_drawn_boundary_lies_where_the_classes_are_equally_likely():
    truth = lab.decision_boundaries(depths=[1], fits=2, n_jobs=1).details["truth"]
    assert np.ptp(truth.x) > 1.9
    for x, y in [(truth.x, truth.y), (truth.x2, truth.y2)]:
        assert y.tolist() == pytest.approx(0.55 * np.sin(4.5 * x.to_numpy()), abs=0.005)


def test_a_learner_is_wrong_on_a_twin_wherever_it_is_right_on_the_concept():
    corners = lab.no_free_lunch({"bayes": GaussianNB()}, n_jobs=1).details["corners"]
    concept, twin = (one.reset_index() for _, one in corners.groupby("twin"))
    hidden = concept["answer"] != "seen"
    assert hidden.mean() == 3 / 8
    assert ((concept["label"] != twin["label"]) == hidden).all()
    assert ((concept["answer"] != twin["answer"]) == hidden).all()


def test_forecasts_beyond_the_axis_are_counted_on_the_chart(tmp_path):
    found = lab.fukushima(n_jobs=1)
    beyond = (found.details["periods"]["years"] > 1e8).sum()
    bv.chart(found).save(tmp_path / "chart.svg")
    picture = (tmp_path / "chart.svg").read_text(encoding="utf-8")
    assert f">{beyond} more beyond the axis" in picture
    assert "11 March 2011" in picture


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
        (lambda: lab.dartboards({"a": GaussianNB()}), "of one kind"),
        (lambda: lab.polynomial_degree(degrees=[]), "no settings"),
        (lambda: lab.polynomial_degree(fits=1), "fits=2 or more"),
        (lambda: lab.polynomial_degree(noise=[-1]), "noise is -1"),
        (lambda: lab.learning_curves({"a": GaussianNB()}, lab.world("xor"), noise=1), "regression"),
        (lambda: lab.decision_boundaries({"a": GaussianNB()}, depths=[1]), "default models"),
        (lambda: lab.decision_boundaries(penalties=[0]), "above 0"),
        (lambda: lab.cross_validation(repeats=1), "2 or more"),
        (lambda: lab.no_free_lunch(bits=5), "at most 4 bits"),
        (lambda: lab.fukushima(kink=8.5), "runs from 5 to 7.9"),
        (lambda: lab.Catalogue("mine", 10, 5, (1, 2, 3)), "never rise"),
    ],
)
def test_unusable_settings_are_explained(run, complaint):
    with pytest.raises(bv.InputError, match=complaint):
        run()
