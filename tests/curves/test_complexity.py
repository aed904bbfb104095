from typing import ClassVar

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.io import loadmat
from sklearn import (
    config_context,
    decomposition,
    ensemble,
    linear_model,
    model_selection,
    neighbors,
    svm,
    tree,
)
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.datasets import load_iris
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, PolynomialFeatures, StandardScaler

import biasvar as bv
from biasvar import lab
from biasvar.checks.run import CODES
from biasvar.curves import complexity
from biasvar.fitting.parallel import partial_on_interrupt
from biasvar.models import family
from biasvar.models.dials import dials_of, find_dial
from biasvar.models.named_models import NAMES

X, y = lab.world("friedman").sample(203)


def curve(*args, **options):
    """Without the checks, whose own fits would be counted and timed with the sweep's."""
    return bv.complexity_curve(*args, **{"n_jobs": 1, "ignore": CODES} | options)


def cross_validated(model, X, y, param, values, folds, scoring, **params):
    train, validation = model_selection.validation_curve(
        model, X, y, param_name=param, param_range=values, cv=folds, scoring=scoring, params=params
    )
    return train.mean(axis=1), validation.mean(axis=1)


@pytest.mark.parametrize(
    ("model", "param", "values"),
    [
        (bv.named_model("lasso", "regression", tol=1e-9), "model__regressor__alpha", [0.3, 0.01]),
        (bv.named_model("svm", "regression"), "model__regressor__C", [0.1, 10]),
        (bv.named_model("polynomial", "regression"), "expand__degree", [2, 1]),
        (bv.named_model("knn", "regression"), "model__n_neighbors", [1, 9, 3]),
        (make_pipeline(SelectKBest(f_regression), svm.SVR()), "selectkbest__k", [2, 5]),
        (linear_model.Ridge(solver="lsqr"), "alpha", [1, 10]),
    ],
)
def test_given_folds_reproduce_validation_curve(model, param, values):
    folds = model_selection.KFold(4)
    train, validation = cross_validated(model, X, y, param, values, folds, "neg_mean_squared_error")
    found = curve(model, X, y, param.rpartition("__")[2], values, folds)
    assert (found.param, list(found.values)) == (param, values)
    np.testing.assert_allclose(found.train, -train, rtol=1e-6, atol=1e-12)
    np.testing.assert_allclose(found.validation, -validation, rtol=1e-6)


def test_a_step_that_overwrites_its_input_spoils_nothing():
    careless, careful = (
        curve(make_pipeline(PolynomialFeatures(), linear_model.Ridge(copy_X=copy)), X, y, "tol")
        for copy in (False, True)
    )
    np.testing.assert_allclose(careless.validation, careful.validation)


def test_ngs_exercise_5(shared_data):
    data = loadmat(shared_data / "raw" / "ex5data1.mat")
    powers = np.vstack([data["X"], data["Xval"], data["Xtest"]]) ** np.arange(1, 9)
    powers = (powers - powers[:12].mean(axis=0)) / powers[:12].std(axis=0, ddof=1)
    target = np.vstack([data["y"], data["yval"], data["ytest"]])
    alphas = [0, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10]
    ridge = linear_model.Ridge()
    assert curve(ridge, powers, target, "alpha", alphas, [(range(12), range(12, 33))]).best == 3
    tested = curve(ridge, powers, target, "alpha", [3], [(range(12), range(33, 54))])
    assert tested.validation[0] / 2 == pytest.approx(3.8599, abs=5e-5)


@pytest.mark.parametrize("task", ["regression", "classification"])
@pytest.mark.parametrize("name", NAMES)
def test_every_named_model_has_a_curve_on_a_raw_table(name, task):
    table = pd.DataFrame({"a": X[:80, 0], "b": X[:80, 3], "kind": list("xyzx") * 20})
    table.loc[::9, "a"] = np.nan
    target = y[:80] if task == "regression" else np.where(y[:80] > 14, "high", "low")
    small = {"forest": {"n_estimators": 5}, "mlp": {"max_iter": 5}}.get(name, {})
    model = bv.named_model(name, task, **small)
    if (name, task) == ("linear", "regression"):
        with pytest.raises(bv.InputError, match="no known knob"):
            curve(model, table, target)
        return
    found = curve(model, table, target, cv=2)
    assert np.isfinite(found.validation).all()
    assert found.values[found.current_index] == model.get_params().get(found.param)


@pytest.mark.parametrize("loss", ["squared", "absolute", "poisson", "brier", "log", "zero_one"])
def test_parts_add_up_and_trade_off_under_every_loss(loss):
    X, y = lab.world("sine").sample(600)
    regression = loss in ("squared", "absolute", "poisson")
    model = neighbors.KNeighborsRegressor() if regression else neighbors.KNeighborsClassifier()
    target = np.abs(y + 2) if regression else y > 0.6
    found = curve(model, X, target, values=[1, 15, 110], decompose=True, loss=loss)
    np.testing.assert_allclose(found.noise + found.bias + found.variance, found.validation)
    assert found.variance[0] > found.variance[1]
    assert found.best != 1


def test_variance_of_neighbours_is_the_noise_over_k():
    X, y = lab.world("sine").sample(2000)
    found = curve(neighbors.KNeighborsRegressor(), X, y, values=[1, 4], decompose=True)
    np.testing.assert_allclose(found.variance, [0.09, 0.09 / 4], rtol=0.25)


def test_none_is_the_most_complex_on_a_labelled_axis():
    found = curve(tree.DecisionTreeRegressor(), X, y, "max_depth", [None, 2, 4])
    assert (found.scale, found.labels, found.order) == ("labels", ("None", "2", "4"), (1, 2, 0))
    assert found.current_index == 0
    assert "None" in repr(found)


def test_words_and_models_can_be_swept():
    iris = load_iris(return_X_y=True)
    found = curve(tree.DecisionTreeClassifier(), *iris, "criterion", ["gini", "entropy"])
    assert (found.scale, found.values) == ("labels", ("gini", "entropy"))
    model = make_pipeline(StandardScaler(), linear_model.Ridge())
    others = [tree.ExtraTreeRegressor(), linear_model.Ridge()]
    first, second = (curve(model, X, y, "ridge", others) for _ in range(2))
    assert first.best == "Ridge()"
    assert (first.validation == second.validation).all()


def test_close_settings_tie_and_the_simpler_is_preferred():
    X, y = lab.world("sine").sample(300)
    found = curve(neighbors.KNeighborsRegressor(1), X, y, values=[1, 14, 16, 18, 200])
    assert found.ties == (False, True, True, True, False)
    assert found.simplest == 18
    assert found.gain.low > 0
    assert "too complex" in found.headline()


def test_rows_sorted_by_class_give_the_curve_of_shuffled_rows():
    X, y = load_iris(return_X_y=True)
    order = np.random.default_rng(0).permutation(150)
    model = neighbors.KNeighborsClassifier()
    for cv in (None, 3):
        plain, shuffled = curve(model, X, y, cv=cv), curve(model, X[order], y[order], cv=cv)
        np.testing.assert_allclose(plain.validation, shuffled.validation, atol=0.04)


class Shrunk(RegressorMixin, BaseEstimator):
    """Predicts best at ``size=5000``, and cannot be fitted at 7."""

    fits: ClassVar[list] = []

    def __init__(self, size=2):
        self.size = size

    def fit(self, X, y):
        if self.size == 7:
            raise ValueError("seven is unlucky")
        self.fits.append(np.asarray(X)[:, 0])
        self.mean_ = y.mean() * np.log(self.size) / np.log(5000)
        return self

    def predict(self, X):
        return np.full(len(X), self.mean_)


def test_a_registered_range_is_widened_past_the_optimum(monkeypatch):
    monkeypatch.setattr(family, "REGISTERED", {})
    bv.register_family(Shrunk, [bv.Knob("size", [1, 3, 9])])
    found = curve(make_pipeline(StandardScaler(), Shrunk()), X, y)
    assert 2000 < found.best < 15_000 < found.values[-1]
    assert found.values[found.current_index] == 2


def test_a_widening_that_is_cut_short_costs_the_curve_no_folds(monkeypatch):
    monkeypatch.setattr(family, "REGISTERED", {})
    bv.register_family(Shrunk, [bv.Knob("size", [1, 3, 9])])
    whole, fit = curve(Shrunk(), X, y, values=[1, 2, 3, 9]), Shrunk.fit

    def interrupted(self, X, y):
        if len(Shrunk.fits) == 4 * 5 + 3:  # after the first fold of the three further values
            raise KeyboardInterrupt
        return fit(self, X, y)

    Shrunk.fits.clear()
    monkeypatch.setattr(Shrunk, "fit", interrupted)
    with partial_on_interrupt():
        found = curve(Shrunk(), X, y)
    assert found.partial and found.validation.tolist() == whole.validation.tolist()


def test_failed_fits_are_counted_and_never_scored():
    found = curve(Shrunk(), X, y, "size", [2, 7, 9])
    assert found.failures == {"ValueError: seven is unlucky": 5}
    assert np.isnan(found.validation[1]) and found.best == 9
    too_many = curve(neighbors.KNeighborsRegressor(), X, y, values=[3, 1000])
    assert too_many.best == 3 and sum(too_many.failures.values()) == 5
    with pytest.raises(ValueError, match="unlucky"):
        curve(Shrunk(), X, y, "size", [7])


def test_a_step_that_fails_on_one_fold_leaves_the_others():
    def refusing(X):
        if len(X) == 163:
            raise ValueError("too many rows")
        return X

    model = make_pipeline(FunctionTransformer(refusing), linear_model.Ridge())
    folds = list(model_selection.KFold(5).split(X))
    found, others = (curve(model, X, y, values=[1, 9], cv=cv) for cv in (folds, folds[:3]))
    assert found.failures == {"ValueError: too many rows": 4}
    assert found.validation.tolist() == pytest.approx(others.validation)


class CountingScaler(StandardScaler):
    fits = 0

    def fit(self, X, y=None):
        CountingScaler.fits += 1
        return super().fit(X, y)


@pytest.mark.parametrize("last", [linear_model.Ridge(), svm.SVR()])
def test_preprocessing_is_fitted_once_for_each_fold(last):
    CountingScaler.fits = 0
    assert len(curve(make_pipeline(CountingScaler(), last), X, y).values) > 5
    assert CountingScaler.fits == 5


@pytest.mark.parametrize("cv", [None, 3])
def test_groups_stay_whole_and_time_runs_forward(cv):
    groups = np.arange(200) // 10
    Shrunk.fits.clear()
    curve(Shrunk(), np.c_[groups, X[:200]], y[:200], "size", [2], cv, groups=groups)
    assert all(set(np.bincount(seen.astype(int))) == {0, 10} for seen in Shrunk.fits)
    Shrunk.fits.clear()
    time = np.random.default_rng(0).permutation(200)
    curve(Shrunk(), time[:, None], y[:200], "size", [2], cv, time=time)
    assert all(seen.tolist() == list(range(len(seen))) for seen in Shrunk.fits)


def test_listed_rows_are_the_users_even_when_some_are_left_out():
    weights = np.r_[np.zeros(40), np.linspace(1, 3, 163)]
    model, spoiled = linear_model.Ridge(), np.r_[np.full(40, 1e3), y[40:]]
    folds = [(np.arange(150), np.arange(150, 203))]
    found = curve(model, X, spoiled, values=[1.0], cv=folds, sample_weight=weights)
    misses = model.fit(X[40:150], y[40:150], weights[40:150]).predict(X[150:]) - y[150:]
    assert found.validation[0] == pytest.approx(np.average(misses**2, weights=weights[150:]))


def test_sparse_text_and_several_targets():
    wide = sparse.random(200, 100_000, 2e-4, "csr", rng=np.random.default_rng(0))
    assert np.isfinite(curve(linear_model.Ridge(), wide, y[:200], values=[1, 9]).train).all()
    texts = [f"w{i % 31} {'good' if i % 2 else 'bad'} v{i}" for i in range(100)]
    model = make_pipeline(TfidfVectorizer(), linear_model.LogisticRegression())
    assert curve(model, texts, np.arange(100) % 2, param="C").best >= 100
    each = [curve(linear_model.Ridge(), X, t, values=[1], cv=3) for t in (y, -y, np.c_[y, -y])]
    assert each[2].validation == pytest.approx((each[0].validation + each[1].validation) / 2)


def test_rescaling_the_target_moves_the_range_with_it():
    small, large = (curve(linear_model.Lasso(1e-9), X, y * unit) for unit in (1e-4, 1e3))
    assert small.validation.min() * 1e14 == pytest.approx(large.validation.min(), rel=0.01)


def test_the_curve_does_not_depend_on_cores_and_the_model_is_untouched():
    model = ensemble.RandomForestRegressor(10, warm_start=True)
    one, two = (curve(model, X, y, n_jobs=n_jobs) for n_jobs in (1, 2))
    assert (one.validation == two.validation).all()
    assert not hasattr(model, "estimators_")


def test_main_knobs():
    assert find_dial(make_pipeline(PolynomialFeatures(), svm.SVR()), None).name == "degree"
    assert find_dial(make_pipeline(SelectKBest(), svm.SVR()), None).path == "svr__C"
    assert find_dial(model_selection.GridSearchCV(svm.SVR(), {"C": [1]}), None) is None
    assert find_dial(MLPRegressor(hidden_layer_sizes=(40, 20)), "width").setting(8) == (8, 4)
    assert find_dial(MLPRegressor(hidden_layer_sizes=(40, 20)), "depth").setting(3) == (40, 20, 20)


def test_a_skorch_nets_knobs_are_found_by_name():
    class Module:
        def __init__(self, hidden_units=10, dropout=0.5, inputs=3):
            pass

    params = {"module": Module, "max_epochs": 10, "module__dropout": 0.1}
    members = {
        "__module__": "skorch.net",
        "module": Module,
        "optimizer": None,
        "get_params": lambda self, deep=True: params,
    }
    net = type("NeuralNet", (), members)()
    assert {dial.path: dial.current for dial in dials_of(net)} == {
        "max_epochs": 10,
        "module__dropout": 0.1,
        "module__hidden_units": 10,
    }
    assert find_dial(net, "width").path == "module__hidden_units"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"param": "alhpa"}, "Did you mean 'alpha'"),
        ({"param": "solver"}, "Pass values="),
        ({"values": []}, "empty"),
        ({"values": 3}, "Pass a list"),
        ({"cv": 1}, "from 2 to"),
        ({"cv": "five"}, "number of folds"),
        ({"cv": [(range(100), range(90, 200))]}, "10 of its own training rows"),
        ({"cv": [(range(100), [999])]}, "only 203 rows"),
        ({"cv": model_selection.GroupKFold()}, "groups"),
    ],
)
def test_bad_input_is_explained(arguments, message):
    with pytest.raises(bv.InputError, match=message):
        curve(linear_model.Ridge(), X, y, **arguments)


@pytest.mark.parametrize(
    ("model", "param", "values", "metric"),
    [
        (linear_model.LogisticRegression(tol=1e-9), "C", [1e-7, 1], "roc_auc"),
        (svm.SVC(), "C", [0.1, 10], "average_precision"),
        (linear_model.RidgeClassifier(), "alpha", [1, 1e3], "roc_auc"),
        (linear_model.LogisticRegression(class_weight="balanced"), "C", [0.01, 1], "accuracy"),
    ],
)
def test_scores_are_those_of_validation_curve(model, param, values, metric):
    folds, high = model_selection.KFold(4), y[:200] > 17
    train, validation = cross_validated(model, X[:200], high, param, values, folds, metric)
    found = curve(model, X[:200], high, param, values, folds, metric=metric)
    np.testing.assert_allclose([found.train_score, found.score], [train, validation], atol=2e-3)
    assert (found.score_low < found.score).all() and (found.score_high <= 1).all()


def test_the_metric_chooses_the_setting():
    model, high = neighbors.KNeighborsClassifier(25), y > 19
    by_loss, by_recall = (curve(model, X, high, values=[1, 25], metric=m) for m in (None, "recall"))
    assert (by_loss.best, by_recall.best) == (25, 1)
    assert (by_loss.validation == by_recall.validation).all()
    assert by_recall.score_gain.low > 0 > by_recall.gain.value
    assert by_recall.standing == "underfit" and "recall is highest" in repr(by_recall)


@pytest.mark.parametrize("asks", [True, False])
def test_routed_weights_reach_the_steps_that_ask(asks):
    weights, folds = (
        np.random.default_rng(0).exponential(size=len(y)) ** 3,
        model_selection.KFold(3),
    )
    with config_context(enable_metadata_routing=True):
        model = make_pipeline(
            StandardScaler().set_fit_request(sample_weight=True),
            linear_model.Ridge(300.0).set_fit_request(sample_weight=asks),
        )
        found = curve(model, X, y, "alpha", [300.0], folds, sample_weight=weights)
        errors = []
        for train, test in folds.split(X):
            model.fit(X[train], y[train], sample_weight=weights[train])
            errors.append(
                np.average((model.predict(X[test]) - y[test]) ** 2, weights=weights[test])
            )
    assert found.validation[0] == pytest.approx(np.mean(errors))


@pytest.mark.parametrize(
    ("last", "param"),
    [
        (linear_model.Ridge(), "alpha"),
        (ensemble.ExtraTreesRegressor(random_state=0), "n_estimators"),
    ],
)
def test_fit_params_follow_their_rows(last, param):
    model, folds = make_pipeline(StandardScaler(), last), model_selection.KFold(3)
    step = model.steps[-1][0]
    params = {f"{step}__sample_weight": np.linspace(0.1, 5, len(y))}
    _, expected = cross_validated(
        model, X, y, f"{step}__{param}", [1, 5], folds, "neg_mean_squared_error", **params
    )
    found = curve(model, X, y, param, [1, 5], folds, fit_params=params)
    np.testing.assert_allclose(found.validation, -expected)


def test_a_sampler_changes_only_the_training_rows():
    imblearn = pytest.importorskip("imblearn")
    model = imblearn.pipeline.make_pipeline(
        StandardScaler(),
        imblearn.over_sampling.SMOTE(random_state=0),
        neighbors.KNeighborsClassifier(),
    )
    args = (model, X[:200], y[:200] > 18, "kneighborsclassifier__n_neighbors", [3, 15])
    folds = model_selection.KFold(4)
    _, expected = cross_validated(*args, folds, "accuracy")
    np.testing.assert_allclose(curve(*args, folds, metric="accuracy").score, expected)


def test_shares_stand_among_the_counts_that_they_mean():
    found = curve(make_pipeline(decomposition.PCA(0.95), svm.SVR()), X, y, "n_components", cv=2)
    assert found.order.index(found.current_index) >= len(found.values) - 2
    found = curve(tree.DecisionTreeRegressor(min_samples_leaf=0.2), X, y, "min_samples_leaf")
    simplest_first = [found.values[index] for index in found.order]
    assert (simplest_first[:4], found.scale) == ([70, 50, 0.2, 30], "labels")


def test_a_leak_is_found_before_a_setting_is_trusted():
    table = pd.DataFrame({"a": X[:, 0], "b": X[:, 3], "total": 2 * y})
    found = curve(linear_model.Ridge(), table, y, values=[1, 10], ignore=None)
    assert [finding.code for finding in found.findings] == ["target-leak"]
    dropping = make_pipeline(FunctionTransformer(lambda t: t[["a", "b"]]), linear_model.Ridge())
    assert not curve(dropping, table, y, values=[1, 10], ignore=None).findings


def test_a_wide_interval_does_not_tie_past_a_setting_that_is_measurably_worse():
    costs, least_behind = np.array([1.3, 1.1, 1.0, 1.2, 1.05]), np.array([-1, 0.01, 0, 0.1, -1])
    ties = complexity._ties(costs, least_behind, [0, 1, 2, 3, 4], 2)
    assert ties.tolist() == [False, False, True, False, True]


def test_settings_that_the_metric_refuses_are_named():
    counts, metric = np.maximum(y - 14, 0) ** 2, "neg_mean_squared_log_error"
    found = curve(linear_model.Ridge(), X, counts, values=[0.1, 1e4], metric=metric)
    assert found.best == 1e4 and "could not be scored at alpha=0.1" in found.notes[0]
