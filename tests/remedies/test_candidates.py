import numpy as np
import pandas as pd
import pytest
from sklearn import ensemble, linear_model, naive_bayes, neighbors, neural_network, svm, tree
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

import biasvar as bv
from biasvar import lab
from biasvar.fitting.context import open_context
from biasvar.models.spec import ModelSpec, final_step
from biasvar.remedies.candidates import Candidate
from biasvar.remedies.other_families import other_groups
from biasvar.remedies.own_family import own_groups
from biasvar.remedies.profile import Profile, Table
from biasvar.remedies.ranking import Choice
from biasvar.remedies.scoring import Goal
from biasvar.remedies.search import SearchFolds

AWKWARD = "x'\"); raise SystemExit #\n\u2028"


def run(code, model):
    names = {"model": model}
    exec(code, names)
    return names["model"]


def described(model):
    return repr(model), {name: repr(value) for name, value in model.get_params().items()}


def profile_of(model, X, y, limits=None, weighted=False, **diagnosis):
    spec = ModelSpec.of(model)
    with open_context([spec], X, y, n_jobs=1) as context:
        goal, rows = Goal.of(context, spec, limits), np.arange(len(y))
        return Profile(Candidate(spec, weighted), goal, rows, len(y), **diagnosis)


def candidates_for(model, X, y):
    """Return the last candidate of every group that a search would screen."""
    profile = profile_of(model, X, y)
    groups = own_groups(profile.original, profile) + other_groups(profile)
    return [group.candidates[-1] for group in groups]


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
        Pipeline([("expand", StandardScaler()), (AWKWARD, linear_model.Ridge())]),
        lambda: neighbors.KNeighborsClassifier(),
    ],
)
def test_every_candidates_code_builds_it_and_leaves_the_users_model(model):
    X, y = lab.world("friedman").sample(200)
    X, limits = pd.DataFrame(X[:, :6], columns=list("abcdef")), None
    if ModelSpec.of(model).task == "classification":
        y, limits = y > np.median(y), {"recall": 0.5}
    profile = profile_of(model, X, y, limits, isinstance(model, Pipeline), converged=False)
    profile.table = Table(3, (AWKWARD,), missing=True, outliers=True)
    original, before = profile.original, repr(model)
    own = [group.candidates[0] for group in own_groups(original, profile)]
    candidates = own + [group.candidates[0] for group in own_groups(own[-1], profile)[:3]]
    if isinstance(model, Pipeline | tree.DecisionTreeClassifier):
        candidates += [group.candidates[0] for group in other_groups(profile)]
    members = [original, own[0], candidates[-1]]
    candidates += [Choice(members, [5, 3, 2]).candidate, Choice(members, [0.1] * 3, 0).candidate]
    for candidate in candidates:
        assert described(run(candidate.code, model)) == described(candidate.final_model())
        assert "SystemExit" not in candidate.title
    assert repr(model) == before


@pytest.mark.parametrize(("against", "larger"), [("variance", True), ("bias", False)])
def test_the_diagnosis_sets_the_direction(against, larger):
    model = tree.DecisionTreeRegressor(min_samples_leaf=10)
    profile = profile_of(model, *lab.world("sine").sample(500), against=against)
    groups = own_groups(profile.original, profile)
    (group,) = [one for one in groups if one.key == "min_samples_leaf"]
    assert {one.model().min_samples_leaf > 10 for one in group.candidates} == {larger}


@pytest.mark.parametrize("rows", [20, 1000, 4000, 60_000])
@pytest.mark.parametrize("split", ["groups", "time"])
def test_rows_that_judge_the_winner_were_not_used_in_screening(rows, split):
    X, y = lab.world("sine").sample(rows)
    with open_context([], X, y, **{split: np.arange(rows) // 2}) as context:
        folds = SearchFolds.of(context)
    tested = np.concatenate([fold.test for fold in folds.final])
    held_out = tested[folds.parts[tested] > 0]
    assert len(held_out) >= len(tested) / 3
    for fold in folds.screening:
        assert not np.isin(held_out, fold.test).any()
        assert len(fold.train) <= 2000


@pytest.mark.parametrize(
    "model",
    [
        ensemble.HistGradientBoostingRegressor(max_iter=10, monotonic_cst={"b": 1}),
        make_pipeline(StandardScaler(), linear_model.LinearRegression(positive=True)),
    ],
)
def test_every_candidate_stays_monotone_against_the_data(model):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(100, 4)), columns=list("abcd"))
    y = X.a + np.sin(3 * X.b)
    rising = X.iloc[[0] * 30].assign(b=np.linspace(-2, 2, 30))
    candidates = candidates_for(model, X, y)
    assert any(one.is_standard_alternative for one in candidates)
    for one in candidates:
        assert np.diff(one.model().fit(X, y).predict(rising)).min() > -1e-9, one.title


def test_other_families_take_the_class_weights():
    X, y = lab.world("logistic").sample(100)
    labels, weights = np.where(y, "yes", "no"), {"no": 1, "yes": 5}
    for one in candidates_for(linear_model.LogisticRegression(class_weight=weights), X, labels):
        assert final_step(one.model()).class_weight in (weights, {0: 1, 1: 5}), one.title
        if "family" in one.phrases:
            run(one.code, None).fit(X, labels)


def test_under_a_deviance_every_other_family_predicts_above_zero():
    X, y = lab.world("sine").sample(120)
    counts = np.random.default_rng(0).poisson(np.exp(2 * y - 1))
    others = [
        c
        for c in candidates_for(linear_model.PoissonRegressor(), X, counts)
        if c.phrases.get("family")
    ]
    assert len(others) >= 4
    for one in others:
        assert one.model().fit(X, counts).predict(3 * X).min() > 0, one.title


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_standard_models_read_a_mixed_table_without_biasvar():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "count": pd.array([*rng.integers(9, size=59), None], dtype="Int64"),
            "flag": rng.random(60) < 0.5,
            "kind": [*rng.choice(list("abc"), 59), None],
            "grade": pd.Categorical(rng.choice([1, 2], 60)),
            "day": pd.date_range("2020-01-01", periods=60),
        }
    )
    y = rng.random(60) < 0.5
    for table in (X, X.drop(columns="day")):
        found = candidates_for(bv.named_model("linear", "classification"), table, y)
        standard = [one for one in found if one.is_standard_alternative]
        assert standard
        for one in standard:
            run(one.code, None).fit(table, y).predict(table.assign(kind="unseen", flag=np.nan))


def test_counts_are_not_centred_for_a_model_that_needs_them_positive():
    X = np.random.default_rng(0).poisson(2, (60, 5))
    for one in candidates_for(naive_bayes.MultinomialNB(), X, X[:, 0] > 1):
        if one.keeps_family:
            one.model().fit(X, X[:, 0] > 1)


@pytest.mark.parametrize(
    ("model", "reason"),
    [
        (svm.SVR(kernel="precomputed"), "precomputed kernel"),
        (ensemble.HistGradientBoostingRegressor(interaction_cst="pairwise"), "constraints"),
    ],
)
def test_no_other_family_stands_in_for_what_it_cannot_keep(model, reason):
    X, y = lab.world("friedman").sample(60)
    profile = profile_of(model, X @ X.T, y)
    assert reason in profile.irreplaceable
    assert other_groups(profile) == other_groups(profile, slow=True) == []


def test_a_reference_that_reads_part_of_the_table_says_so():
    profile = profile_of(linear_model.Ridge(), *lab.world("sine").sample(25_000))
    titles = [group.candidates[0].title for group in other_groups(profile)]
    assert "a Gaussian process that reads 20,000 rows" in titles
