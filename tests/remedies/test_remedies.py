import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import ensemble, linear_model, metrics, neighbors, neural_network, svm, tree
from sklearn.base import clone
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

import biasvar as bv
from biasvar import lab
from biasvar.fitting.context import open_context
from biasvar.models.estimators import BlendClassifier, ReferenceClassifier
from biasvar.models.knob import Shape
from biasvar.models.spec import ModelSpec
from biasvar.remedies import other_families
from biasvar.remedies.candidates import Candidate, DataProfile
from biasvar.remedies.own_family import own_groups
from biasvar.remedies.screening import SearchFolds

HOSTILE = "x'\"); raise SystemExit #\n\u2028"


@pytest.fixture(autouse=True)
def few_rounds(monkeypatch):
    monkeypatch.setattr(other_families, "ROUNDS", (5, 10, 15, 20))


def improve(model, X, y, **options):
    return bv.improve(model, X, y, **{"n_jobs": 1} | options)


def run(code, model):
    names = {"model": model}
    exec(code, names)
    return names["model"]


def described(model):
    return {name: repr(value) for name, value in model.get_params().items()}


def chosen(report):
    (remedy,) = [remedy for remedy in report.remedies if remedy.chosen]
    return remedy


@pytest.fixture(scope="module")
def overfit():
    X, y = lab.world("sine").sample(400)
    model = tree.DecisionTreeRegressor(random_state=0)
    return model, X, y, improve(model, X, y)


def test_the_best_model_gains_on_fresh_rows_what_was_claimed(overfit):
    model, X, y, report = overfit
    assert not hasattr(model, "tree_")
    fresh, truth = lab.world("sine").sample(20_000, 1)
    before, after = (
        metrics.mean_squared_error(truth, clone(one).fit(X, y).predict(fresh))
        for one in (model, report.best_model)
    )
    assert after < 0.09 + 0.1 * (before - 0.09)
    assert 0 < report.gain.low < before - after < report.gain.high


def test_remedies_are_ranked_with_their_effects_and_costs(overfit):
    *tried, more_data = overfit[-1].remedies
    assert more_data.forecast and not more_data.code
    gains = [remedy.gain.value for remedy in tried]
    assert gains == sorted(gains, reverse=True)
    assert any(remedy.keeps_family and remedy.helps for remedy in tried)
    for remedy in tried:
        assert remedy.variance_change < -abs(remedy.bias_change)
        assert remedy.bias_change + remedy.variance_change == pytest.approx(-remedy.gain.value)
        assert remedy.fit_seconds > 0 and remedy.predict_seconds > 0
    assert overfit[-1].complexity_curve.param == "max_depth"


def test_the_pasted_code_gives_the_best_model(overfit):
    model, X, y, report = overfit
    for remedy in report.remedies[:-1]:
        assert run(remedy.code, model).fit(X, y).score(X, y) > 0.7
    assert described(run(chosen(report).code, model)) == described(report.best_model)


def test_a_saved_report_keeps_its_remedies_and_curve(overfit, tmp_path):
    report = overfit[-1]
    report.save(tmp_path / "report.json")
    loaded = bv.Report.load(tmp_path / "report.json")
    assert [vars(r) for r in loaded.remedies] == [vars(r) for r in report.remedies]
    assert loaded.complexity_curve.values == report.complexity_curve.values


def test_the_result_does_not_depend_on_cores(overfit):
    model, X, y, report = overfit
    first, second = (improve(model, X[:100], y[:100], noise=0.09, n_jobs=n) for n in (1, 2))
    assert first.gain == second.gain != report.gain
    assert [r.code for r in first.remedies] == [r.code for r in second.remedies]


def test_a_right_model_is_kept():
    model = linear_model.LinearRegression()
    report = improve(model, *lab.world("linear").sample(300), noise=0.3)
    assert report.gain == bv.Estimate(0, 0, 0)
    assert report.best_model is not model and repr(report.best_model) == repr(model)
    assert not any(remedy.chosen for remedy in report.remedies)


@pytest.mark.parametrize(
    "model",
    [
        linear_model.LinearRegression(fit_intercept=False),
        linear_model.LogisticRegression(),
        svm.SVR(kernel="poly"),
        tree.DecisionTreeClassifier(),
        ensemble.BaggingRegressor(),
        neural_network.MLPClassifier((8, 4)),
        bv.named_model("lasso", "regression"),
        Pipeline([("expand", StandardScaler()), (HOSTILE, linear_model.Ridge())]),
        lambda: neighbors.KNeighborsClassifier(),
    ],
)
def test_every_candidates_code_builds_it_and_leaves_the_users_model(model):
    spec = ModelSpec.of(model)
    classes = 2 * (spec.task == "classification")
    loss = "brier" if classes else "squared"
    profile = DataProfile(
        Shape(500, 6, 1, 50), classes, 1, loss, "both", "table", True, False, True, True, True
    )
    original, before = Candidate(spec), repr(model)
    groups = own_groups(original, profile) + other_families.other_groups(original, profile)
    candidates = [group.candidates[0] for group in groups]
    candidates += [group.candidates[0] for group in own_groups(candidates[2], profile)]
    candidates.append(other_families.blend_of([original, *candidates[-3:]], [0.1] * 4, classes))
    for candidate in candidates:
        assert described(run(candidate.code, model)) == described(candidate.model())
        assert "SystemExit" not in candidate.title
    assert repr(model) == before


@pytest.mark.parametrize(("against", "larger"), [("variance", True), ("bias", False)])
def test_the_diagnosis_sets_the_direction(against, larger):
    profile = DataProfile(Shape(500, 6), 0, 1, "squared", against, "table", *[False] * 3, True)
    original = Candidate(ModelSpec.of(tree.DecisionTreeRegressor(min_samples_leaf=10)))
    (group,) = [group for group in own_groups(original, profile) if group.key == "min_samples_leaf"]
    tried = {candidate.model().min_samples_leaf for candidate in group.candidates}
    assert {leaf > 10 for leaf in tried} == {larger}


@pytest.mark.parametrize("rows", [20, 1000, 4000, 200_000])
@pytest.mark.parametrize("split", ["groups", "time"])
def test_rows_that_judge_the_winner_did_not_validate_the_heats(rows, split):
    X, y = lab.world("sine").sample(rows)
    with open_context([], X, y, **{split: np.arange(rows) // 2}) as context:
        plan = SearchFolds.of(context)
    clean = plan.rows[plan.parts > 0]
    assert len(clean) >= len(plan.rows) / 3
    for screening_fold in plan.screening:
        assert not np.isin(clean, screening_fold.test).any()
        assert len(screening_fold.train) <= 2000


def test_a_metric_is_optimised_within_a_floor_on_another():
    X, y = lab.world("imbalanced").sample(400)
    labels = np.where(y, "yes", "no")
    recall = metrics.make_scorer(metrics.recall_score, pos_label="yes")
    report = improve(
        svm.LinearSVC(), X, labels, metric="roc_auc", limits={recall: 0.7}, noise=0.01,
        loss="zero_one",
    )  # fmt: skip
    assert report.metric == "roc_auc"
    assert any("recall_score" in note for note in report.notes)
    assert chosen(report).meets_limits and chosen(report).metric_gain is not None
    fresh, truth = lab.world("imbalanced").sample(5000, 1)
    assert recall(report.best_model.fit(X, labels), fresh, np.where(truth, "yes", "no")) > 0.65


def test_limits_that_nothing_meets_keep_the_users_model():
    X, y = lab.world("sine").sample(100)
    report = improve(linear_model.Ridge(), X, y, limits={"fit_time": 1e-9}, noise=0.09)
    assert report.gain.value == 0 and repr(report.best_model) == "Ridge()"
    assert not any(remedy.meets_limits for remedy in report.remedies[:-1])


def test_a_forest_on_a_rising_series_is_not_told_to_regularise():
    time, noise = np.arange(300), np.random.default_rng(0).normal(0, 0.3, (2, 300))
    model = ensemble.RandomForestRegressor(5)
    report = improve(model, np.c_[time, noise[0]], time / 10 + noise[1], time=time, noise=0.09)
    assert report.best_model.fit(np.c_[time, noise[0]], time / 10).predict([[400, 0]]) > 38
    assert not [r for r in report.remedies if r.title.startswith(("min_", "max_depth", "ccp"))]


def raw_table():
    X, y = lab.world("sine").sample(150)
    table = pd.DataFrame({"x": X[:, 0], HOSTILE: list("abc") * 50}, index=np.arange(150)[::-1])
    table.iloc[::25, 0] = np.nan
    options = {"sample_weight": 1 + np.arange(150) % 3, "groups": np.arange(150) // 3}
    return bv.named_model("linear", "regression"), table, y, options


def several_targets():
    X, y = lab.world("sine").sample(150)
    return linear_model.Ridge(), X, np.c_[y, X[:, 0] ** 2], {"loss": "absolute"}


def counts_in_time():
    X, y = lab.world("sine").sample(300)
    options = {"loss": "poisson", "time": np.arange(300)}
    return neighbors.KNeighborsRegressor(1), X, np.abs(y + 2), options


def sparse_matrix():
    X, y = lab.world("logistic").sample(150)
    return tree.DecisionTreeClassifier(), sparse.csr_matrix(X), y, {"loss": "log"}


def texts():
    lines = [f"w{i % 31} {'good' if i % 2 else 'bad'} v{i}" for i in range(100)]
    model = make_pipeline(TfidfVectorizer(), linear_model.LogisticRegression(C=0.01))
    return model, lines, np.arange(100) % 2 == 1, {"loss": "brier"}


@pytest.mark.parametrize("case", [raw_table, several_targets, counts_in_time, sparse_matrix, texts])
def test_the_best_model_takes_the_users_features(case):
    model, X, y, options = case()
    report = improve(model, X, y, noise=0.0, **options)
    assert report.gain.low > 0
    assert not any("could not be fitted" in note for note in report.notes)
    best = pickle.loads(pickle.dumps(clone(report.best_model).fit(X, y)))
    assert best.predict(X).shape == y.shape


def test_a_blend_of_one_changes_only_its_confidence():
    X, y = lab.world("led").sample(300)
    alone = ReferenceClassifier("splines").fit(X, y)
    softened = BlendClassifier([alone], [0.5]).fit(X, y).predict_proba(X)
    np.testing.assert_allclose(softened.sum(axis=1), 1)
    assert softened.max(axis=1).mean() < alone.predict_proba(X).max(axis=1).mean()
    assert np.mean(softened.argmax(axis=1) == alone.predict(X)) > 0.9


class Unfittable(linear_model.Ridge):
    def fit(self, X, y):
        raise AssertionError("The arguments were not checked first.")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"metric": "r3"}, "no scorer"),
        ({"metric": "accuracy"}, "cannot score"),
        ({"limits": [1]}, "Pass a dict"),
        ({"limits": {"fit_tiem": 1}}, "Did you mean 'fit_time'"),
        ({"limits": {"fit_time": -1}}, "seconds above 0"),
        ({"limits": {"r2": "high"}}, "lowest score"),
    ],
)
def test_bad_goals_are_refused_before_fitting(arguments, message):
    with pytest.raises(bv.InputError, match=message):
        improve(Unfittable(), *lab.world("sine").sample(50), **arguments)
