import pickle
from importlib import import_module
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import ensemble, linear_model, metrics, neighbors, svm, tree
from sklearn.base import clone
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline

import biasvar as bv
from biasvar import lab
from biasvar.remedies import other_families


@pytest.fixture(autouse=True, scope="module")
def few_rounds():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(other_families, "ROUNDS", (5, 10, 15, 20))
        yield


def improve(model, X, y, **options):
    """Leave out the complexity curve, which has its own tests."""
    with mock.patch.object(import_module("biasvar.improve"), "curve_in", return_value=None):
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
    return model, X, y, bv.improve(model, X, y, n_jobs=1)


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
    table = pd.DataFrame(
        {"x": X[:, 0], "kind of 'x'": list("abc") * 50}, index=np.arange(150)[::-1]
    )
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
    weights = {key: value for key, value in options.items() if key == "sample_weight"}
    best = pickle.loads(pickle.dumps(clone(report.best_model).fit(X, y, **weights)))
    assert best.predict(X).shape == y.shape
    for remedy in report.remedies[:-1]:
        if remedy.params is None:
            run(remedy.code, model).fit(X, y, **weights)


def test_one_set_of_figures(overfit):
    report = overfit[-1]
    assert report.gain == chosen(report).gain
    for remedy in report.remedies[:-1]:
        assert remedy.gain.value == pytest.approx(remedy.share.value * report.error.value)
        assert report.noise.value <= report.error.value - remedy.gain.value + 1e-12
        assert -remedy.bias_change <= report.bias.value
        assert -remedy.variance_change <= report.variance.value


def test_new_settings_are_a_dict_and_a_standard_model_is_always_shown(overfit):
    model, _, _, report = overfit
    own = next(remedy for remedy in report.remedies if remedy.params)
    assert described(clone(model).set_params(**own.params)) == described(run(own.code, model))
    other = next(r for r in report.remedies if not (r.keeps_family or r.needs_biasvar))
    assert other.params is None and "biasvar" not in other.code


def test_keep_family_tries_nothing_else(overfit):
    model, X, y, _ = overfit
    report = improve(model, X, y, keep_family=True, noise=0.09)
    assert all(remedy.keeps_family for remedy in report.remedies)
    assert report.gain.low > 0 and type(report.best_model) is type(model)


def test_where_ridge_is_right_no_model_of_ours_wins():
    X, y = lab.world("linear").sample(300)
    report = improve(linear_model.Ridge(alpha=3000), X, y, noise=0.3)
    assert list(chosen(report).params) == ["alpha"]


def test_a_lucky_remedy_does_not_make_signal_out_of_noise():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(300, 3)), rng.normal(size=300)
    report = improve(tree.DecisionTreeRegressor(), X, y, keep_family=True)
    assert report.verdict == "no-signal" and report.gain.low > 0


def test_no_remedy_learns_from_a_leak():
    X, y = lab.world("friedman").sample(200)
    report = improve(tree.DecisionTreeRegressor(), np.c_[X, y + 1], y)
    assert not report.remedies and report.gain.value == 0
    assert any("leak" in note for note in report.notes)


def test_a_quantile_model_is_replaced_only_by_quantile_models():
    world = lab.world("sine")
    X, y = world.sample(300)
    fresh, truth = world.sample(4000, 1)
    report = improve(linear_model.QuantileRegressor(quantile=0.9, alpha=0), X, y)
    assert report.gain.low > 0
    for remedy in report.remedies[:4]:
        model = run(remedy.code, linear_model.QuantileRegressor(quantile=0.9, alpha=0))
        assert np.mean(truth <= model.fit(X, y).predict(fresh)) > 0.8, remedy.title


def test_remedies_keep_a_sampler_and_the_recall_that_it_buys():
    pipeline = pytest.importorskip("imblearn.pipeline")
    from imblearn.over_sampling import SMOTE

    rng = np.random.default_rng(0)
    X = rng.normal(size=(5000, 2))
    y = (rng.random(5000) < 1 / (1 + np.exp(4 - 1.5 * X[:, 0] ** 2))).astype(int)
    model = pipeline.make_pipeline(SMOTE(random_state=0), linear_model.LogisticRegression())
    report = improve(model, X[:500], y[:500], noise=0.01, loss="brier")
    assert report.gain.low > 0 and not any("fitted" in note for note in report.notes)
    for remedy in report.remedies[:-1]:
        changed = run(remedy.code, model)
        assert type(changed) is pipeline.Pipeline and isinstance(changed[0], SMOTE)
    assert metrics.recall_score(y, report.best_model.fit(X[:500], y[:500]).predict(X)) > 0.7


def test_early_stopping_and_native_categories_leave_no_candidate_unfitted():
    lightgbm = pytest.importorskip("lightgbm")
    _, table, y, _ = raw_table()
    table = table.set_axis(["x", "kind"], axis=1).astype({"kind": "category"})
    model = lightgbm.LGBMRegressor(n_estimators=20, early_stopping_rounds=3, min_data_in_leaf=50)
    report = improve(model, table, y, noise=0.09)
    assert report.gain.low > 0 and not any("fitted" in note for note in report.notes)
    own = next(remedy for remedy in report.remedies if remedy.keeps_family)
    assert own.params["min_data_in_leaf"] < 50 and "min_child_samples" not in own.params


def patients(slope=0):
    """Forty people with levels of their own, which say nothing about the next person."""
    rng = np.random.default_rng(0)
    person, x = np.repeat(np.arange(40), 10), rng.normal(size=400)
    y = slope * x + rng.normal(0, 2, 40)[person] + rng.normal(0, 0.3, 400)
    return pd.DataFrame({"patient_id": person, "x": x}), y


def test_a_winner_that_only_recognises_the_groups_is_not_adopted():
    model = linear_model.Ridge()  # It cannot learn the groups, so its own diagnosis finds none.
    report = improve(model, *patients(), noise=0.09)
    assert report.remedies[0].share.low > 0.2
    assert report.gain.value == 0 and repr(report.best_model) == repr(model)
    assert report.findings[0].code == "hidden-groups"
    assert "the error of the best fix" in report.findings[0].message
    assert "hidden-groups puts in doubt" in report.remedies[0].headline()

    trusted = improve(model, *patients(), noise=0.09, ignore=["hidden-groups"])
    assert trusted.gain.low > 0 and not any(remedy.doubt for remedy in trusted.remedies)


def test_a_winner_that_also_helps_on_new_groups_is_adopted_but_its_gain_is_in_doubt():
    model = neighbors.KNeighborsRegressor(60)
    report = improve(model, *patients(slope=4), noise=0.09, keep_family=True)
    assert report.gain.low > 0 and chosen(report).doubt == "hidden-groups"
    assert [finding.code for finding in report.findings].count("hidden-groups") == 1


def test_no_winner_is_adopted_for_memorising_copies_across_the_users_splits():
    X, y = (np.repeat(part, 3, axis=0) for part in lab.world("friedman").sample(100))
    model, cv = neighbors.KNeighborsRegressor(20), KFold(5, shuffle=True, random_state=0)
    report = improve(model, X, y, cv=cv, noise=0.0, keep_family=True)
    assert report.remedies[0].share.low > 0.5 and report.remedies[0].doubt == "duplicate-rows"
    assert report.gain.value == 0 and repr(report.best_model) == repr(model)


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
