"""A fit here equals the fit that the model's own documentation describes."""

import pickle

import numpy as np
import pytest
from scipy.special import expit
from sklearn import config_context, ensemble
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.feature_selection import SelectFromModel, SelectKBest, f_regression
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, cross_val_predict
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale
from sklearn.svm import SVR

import biasvar as bv
from biasvar.data.dataset import make_dataset
from biasvar.models.early_stopping import evaluation_split
from biasvar.models.offsets import offset_columns
from biasvar.models.reweighting import fit_and_read, raw
from biasvar.models.spec import ModelSpec
from biasvar.models.training import fit, training_set

rng = np.random.default_rng(0)
X = rng.normal(5, 3, size=(300, 3))
y = X[:, 0] + rng.normal(size=300)
weights = rng.exponential(size=300) ** 2
ROWS, GROUPS = np.arange(300), np.arange(300) // 10
FOLDS = list(KFold(3).split(X))


def read(model, X, y, output, train, test, **options):
    spec, data = ModelSpec.of(model), make_dataset(X, y, **options)
    training = training_set(data, train, spec, output, queries=[test])
    return fit_and_read(spec.build(0), training, [X[test]], [output])[0]


def swept(model, X, y, param, value, **options):
    return bv.complexity_curve(
        model, X, y, param, [value], cv=FOLDS, n_jobs=1, **options
    ).validation[0]


def test_an_evaluation_set_keeps_groups_whole_and_follows_training_in_time():
    kept, held = evaluation_split(make_dataset(X, y, groups=GROUPS), ROWS)
    assert (len(kept), len(held)) == (240, 60)
    assert not set(GROUPS[kept]) & set(GROUPS[held])
    kept, held = evaluation_split(make_dataset(X, y, time=GROUPS), ROWS, gap=2)
    assert (GROUPS[kept].max(), GROUPS[held].min()) == (21, 24)


@pytest.mark.parametrize("wrapped", [False, True])
def test_the_evaluation_set_passes_through_the_earlier_steps(wrapped):
    booster = pytest.importorskip("xgboost").XGBRegressor(early_stopping_rounds=2, max_depth=2)
    model = make_pipeline(StandardScaler(), booster)
    if wrapped:
        model = TransformedTargetRegressor(
            model, func=lambda y: y + 99, inverse_func=lambda y: y - 99
        )
    kept, held = evaluation_split(make_dataset(X, y), ROWS[:200])
    Z = StandardScaler().fit(X[kept]).transform(X)
    by_hand = clone(booster).fit(Z[kept], y[kept], eval_set=[(Z[held], y[held])], verbose=False)
    assert 3 < by_hand.best_iteration < 90
    found = read(model, X, y, "values", ROWS[:200], ROWS[200:])["values"]
    np.testing.assert_allclose(found, by_hand.predict(Z[200:]), atol=1e-3)


def stopping(package, kind="Classifier"):
    name = {"xgboost": "XGB", "lightgbm": "LGBM", "catboost": "CatBoost"}[package] + kind
    settings = {"n_estimators": 300, "max_depth": 2, "learning_rate": 0.3}
    return getattr(pytest.importorskip(package), name)(early_stopping_rounds=2, **settings)


def rounds_kept(booster):
    names = ("best_iteration", "best_iteration_")
    return next(getattr(booster, name) for name in names if hasattr(booster, name))


WRAPPERS = {
    "vote": lambda m: ensemble.VotingClassifier([("m", m), ("nb", GaussianNB())], voting="soft"),
    "stack": lambda m: ensemble.StackingClassifier([("m", m)], cv=2),
    "last of a stack": lambda m: ensemble.StackingClassifier([("nb", GaussianNB())], m, cv=2),
    "bagging": lambda m: ensemble.BaggingClassifier(m, 2, max_features=5),
    "one against the rest": OneVsRestClassifier,
    "selector": lambda m: make_pipeline(SelectFromModel(m), LogisticRegression()),
}


@pytest.mark.parametrize(
    ("wrapper", "package", "routing"),
    [
        *((wrapper, "lightgbm", routing) for wrapper in WRAPPERS for routing in (False, True)),
        *((wrapper, "xgboost", False) for wrapper in WRAPPERS),
        ("stack", "catboost", False),
    ],
)
def test_a_model_stops_early_inside_any_wrapper(wrapper, package, routing):
    twice, labels = np.tile(X, 2), (y > 5).astype(int)
    with config_context(enable_metadata_routing=routing):
        spec = ModelSpec.of(WRAPPERS[wrapper](stopping(package)))
        training = training_set(make_dataset(twice, labels), ROWS[:200], spec, "probabilities")
        fit(model := spec.build(0), training)
    if wrapper == "selector":
        booster = model[0].estimator_
    else:
        booster = model.final_estimator_ if wrapper == "last of a stack" else model.estimators_[0]
    assert rounds_kept(booster) < 100
    predicted = pickle.loads(pickle.dumps(model)).predict(twice[200:])
    assert np.mean(predicted == labels[200:]) > 0.8


def test_the_members_of_a_vote_stop_on_whole_groups_as_they_would_alone():
    member, labels = make_pipeline(StandardScaler(), stopping("lightgbm")), np.where(y > 5, 7, 3)
    options = {"groups": GROUPS, "sample_weight": weights}
    alone, in_a_vote = (
        read(model, X, labels, "probabilities", ROWS[:200], ROWS[200:], **options)["probabilities"]
        for model in (member, ensemble.VotingClassifier([("only", member)], voting="soft"))
    )
    np.testing.assert_allclose(in_a_vote, alone)


def test_the_evaluation_set_passes_through_the_steps_that_a_search_sets():
    model = make_pipeline(SelectKBest(f_regression, k=3), stopping("xgboost", "Regressor"))
    search = GridSearchCV(model, {"selectkbest__k": [1]}, cv=2)
    found, expected = (
        read(one, X, y, "values", ROWS[:200], ROWS[200:])["values"]
        for one in (search, clone(model).set_params(selectkbest__k=1))
    )
    np.testing.assert_allclose(found, expected)


def test_a_users_evaluation_set_gives_way_to_training_rows():
    lightgbm = pytest.importorskip("lightgbm")
    labels = np.where(y > 5, "yes", "no")
    params = {"eval_set": [(X, labels)], "callbacks": [lightgbm.early_stopping(2, verbose=False)]}
    spec = ModelSpec.of(lightgbm.LGBMClassifier(min_child_samples=1, learning_rate=0.3))
    data, model = make_dataset(X, labels, fit_params=params), spec.build(0)
    fit(model, training_set(data, ROWS, spec, "probabilities"))
    assert 1 < model.best_iteration_ < 20  # on its own rows it would never stop


@pytest.mark.parametrize(
    ("package", "kind", "params", "argument"),
    [
        ("lightgbm", "LGBMRegressor", {"objective": "poisson"}, "init_score"),
        ("xgboost", "XGBRegressor", {"objective": "count:poisson"}, "base_margin"),
        ("catboost", "CatBoostRegressor", {"objective": "Poisson"}, "baseline"),
    ],
)
@pytest.mark.parametrize("searched", [False, True])
def test_an_offset_is_added_to_the_predictions(package, kind, params, argument, searched):
    exposure = np.random.default_rng(0).uniform(20, 200, 300)
    counts = np.random.default_rng(1).poisson(0.8 * exposure)
    model = getattr(pytest.importorskip(package), kind)(
        n_estimators=60, max_depth=1, learning_rate=0.2, early_stopping_rounds=5, **params
    )
    model = GridSearchCV(model, {"max_depth": [1]}, cv=2) if searched else model
    options = {"fit_params": {argument: np.log(exposure)}, "task": "regression"}
    found = read(model, X, counts, "values", ROWS[:200], ROWS[200:], **options)["values"]
    np.testing.assert_allclose(found, 0.8 * exposure[200:], rtol=0.1)


def test_fit_arguments_follow_their_rows_to_their_step():
    model = make_pipeline(StandardScaler(), Ridge(300))
    params = {"standardscaler__sample_weight": weights, "ridge__sample_weight": list(weights**2)}
    error = np.mean((cross_val_predict(model, X, y, cv=FOLDS, params=params) - y) ** 2)
    assert swept(model, X, y, "alpha", 300, fit_params=params) == pytest.approx(error)
    # A row with no target is left out of the arguments too.
    padded = {name: np.r_[1e9, values] for name, values in params.items()}
    found = bv.decompose(model, X[[0, *ROWS]], np.r_[np.nan, y], fit_params=padded, n_jobs=1)
    assert found.error == bv.decompose(model, X, y, fit_params=params, n_jobs=1).error


@pytest.mark.parametrize("params", [{"sample_wieght": weights}, {"init_model": "old.txt"}, [1]])
def test_fit_arguments_that_cannot_be_used_are_refused(params):
    with pytest.raises(bv.InputError, match="fit_params"):
        bv.decompose(Ridge(), X, y, fit_params=params)


@pytest.mark.parametrize("asks", [True, False])
def test_a_sweep_routes_weights_as_each_step_requests(asks):
    with config_context(enable_metadata_routing=True):
        scaler = StandardScaler().set_fit_request(sample_weight=True)
        model = make_pipeline(scaler, Ridge(300).set_fit_request(sample_weight=asks))
        errors = (
            cross_val_predict(model, X, y, cv=FOLDS, params={"sample_weight": weights}) - y
        ) ** 2
        expected = np.mean([np.average(errors[test], weights=weights[test]) for _, test in FOLDS])
        assert swept(model, X, y, "alpha", 300, sample_weight=weights) == pytest.approx(
            expected, rel=0.02
        )


def test_an_inner_splitter_gets_the_groups_of_its_own_rows():
    spec = ModelSpec.of(
        make_pipeline(StandardScaler(), GridSearchCV(Ridge(), {}, cv=GroupKFold(3)))
    )
    model, rows = spec.build(0), np.random.default_rng(0).permutation(300)[:200]
    fit(model, training_set(make_dataset(X, y, groups=GROUPS), rows, spec, "values"))
    Z = model[0].transform(X[rows])
    by_hand = GridSearchCV(Ridge(), {}, cv=GroupKFold(3)).fit(Z, y[rows], groups=GROUPS[rows])
    assert model[-1].best_score_ == by_hand.best_score_


def test_a_precomputed_kernel_equals_the_same_kernel_by_name():
    target, small = np.r_[np.nan, y[1:100]], X[:100] / 10
    named = bv.decompose(SVR(kernel="linear"), small, target, n_jobs=1)
    given = bv.decompose(SVR(kernel="precomputed"), small @ small.T, target, n_jobs=1)
    assert given.error.value == pytest.approx(named.error.value, rel=1e-3)
    with pytest.raises(bv.InputError, match="square"):
        bv.decompose(SVR(kernel="precomputed"), X, y)


def test_a_step_that_works_in_place_sees_each_query_once():
    spec = ModelSpec.of(make_pipeline(StandardScaler(copy=False), LogisticRegression()))
    training = training_set(make_dataset(X, y > 5), ROWS, spec, "probabilities")
    (found,) = fit_and_read(spec.build(0), training, [X.copy()], ["probabilities", "labels"])
    assert (found["labels"].argmax(axis=1) == found["probabilities"].argmax(axis=1)).all()


def test_a_step_that_works_in_place_leaves_the_class_shift_measurable():
    found = [
        read(
            make_pipeline(StandardScaler(copy=copy), LogisticRegression(class_weight="balanced")),
            *(X, y > 9, "probabilities", ROWS[:200], ROWS[200:]),
        )["probabilities"]
        for copy in (True, False)
    ]
    np.testing.assert_allclose(*found)


def rare_class(classes=2):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 3))
    chance = expit(1.5 * X[:, 0] - 3)
    labels = (rng.random(3000) < chance) * rng.integers(1, classes, 3000)
    return X, labels, np.arange(1500), np.arange(1500, 3000)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    "model",
    [
        LogisticRegression(),
        RandomForestClassifier(20, min_samples_leaf=30),
        ExtraTreesClassifier(20),  # takes up almost none of the shift
    ],
)
def test_with_the_shift_taken_out_a_weighted_model_scores_like_its_plain_twin(model, classes):
    X, labels, train, test = rare_class(classes)
    plain, weighted = (
        read(clone(model).set_params(class_weight=weight), X, labels, "probabilities", train, test)
        for weight in (None, "balanced")
    )
    errors = [
        np.mean((found["probabilities"] - np.eye(classes)[labels[test]]) ** 2)
        for found in (plain, weighted)
    ]
    assert errors[1] == pytest.approx(errors[0], rel=0.04)
    own = clone(model).set_params(class_weight="balanced", random_state=0)
    expected = own.fit(X[train], labels[train]).predict_proba(X[test])
    np.testing.assert_allclose(raw(weighted)["probabilities"], expected)


def test_taking_out_weights_does_not_mend_a_models_own_miscalibration():
    X, labels, train, test = rare_class()
    X = np.tile(X, 4)  # naive Bayes counts each copy of a feature anew
    plain, weighted = (
        read(GaussianNB(priors=priors), X, labels, "probabilities", train, test)["probabilities"]
        for priors in (None, [0.5, 0.5])
    )
    assert plain[:, 1].mean() > 1.5 * labels.mean()
    np.testing.assert_allclose(weighted, plain, atol=1e-9)


def test_a_sampler_that_cleans_the_border_has_all_of_its_shift_taken_out():
    imblearn = pytest.importorskip("imblearn")
    X, labels, train, _ = rare_class()
    cleaning = imblearn.under_sampling.EditedNearestNeighbours()
    model = imblearn.pipeline.make_pipeline(
        cleaning, imblearn.combine.SMOTEENN(), LogisticRegression()
    )
    found = read(model, X, labels, "probabilities", train, train)["probabilities"]
    assert found[:, 1].mean() == pytest.approx(labels[train].mean(), rel=0.02)


def test_the_shift_is_not_confused_with_a_change_in_the_rows():
    X, labels, train, test = rare_class()
    model, calm = LogisticRegression(class_weight="balanced"), X[test, 0] < 0
    everyone, few = (
        read(model, X, labels, "probabilities", train, rows)["probabilities"]
        for rows in (test, test[calm])
    )
    np.testing.assert_allclose(few, everyone[calm])


def test_a_sweep_takes_the_shift_out_too():
    imblearn = pytest.importorskip("imblearn")
    X, labels, *_ = rare_class()
    sampler = imblearn.over_sampling.RandomOverSampler()
    plain, *weighted = (
        bv.complexity_curve(model, X, labels, "C", [0.1, 1], cv=2, n_jobs=1).validation
        for model in (
            LogisticRegression(),
            LogisticRegression(class_weight="balanced"),
            imblearn.pipeline.make_pipeline(sampler, StandardScaler(), LogisticRegression()),
        )
    )
    np.testing.assert_allclose(weighted, [plain, plain], rtol=0.02)


def test_a_model_that_holds_out_its_own_evaluation_set_gets_every_row():
    class Stopping(pytest.importorskip("xgboost").XGBRegressor):
        def fit(self, X, y, **arguments):
            self.rows_ = len(X)
            return super().fit(X[30:], y[30:], eval_set=[(X[:30], y[:30])], verbose=False)

    spec = ModelSpec.of(Stopping(n_estimators=3, early_stopping_rounds=2))
    fit(model := spec.build(0), training_set(make_dataset(X, y), ROWS, spec, "values"))
    assert model.rows_ == 300


def test_a_wrapper_that_asks_for_an_evaluation_set_gets_one_from_its_own_rows():
    class Wrapper(RegressorMixin, BaseEstimator):
        def __init__(self, model):
            self.model = model

        def fit(self, X, y, eval_set):
            self.sizes_ = len(X), len(eval_set[0][0])
            return self.model.fit(X, y, eval_set=eval_set, verbose=False)

        def predict(self, X):
            return self.model.predict(X)

    booster = pytest.importorskip("xgboost").XGBRegressor(n_estimators=3, early_stopping_rounds=2)
    spec = ModelSpec.of(Wrapper(booster))
    data = make_dataset(X, y, fit_params={"eval_set": [(X, y)]})
    fit(model := spec.build(0), training_set(data, ROWS, spec, "values"))
    assert model.sizes_ == (240, 60)


def test_small_blocks_are_fitted_with_the_neighbours_and_folds_that_they_allow():
    imblearn = pytest.importorskip("imblearn")
    samplers = imblearn.over_sampling.SMOTE(), imblearn.combine.SMOTETomek()
    twelve = y.argsort().argsort() < 12
    block = np.r_[np.flatnonzero(twelve)[:3], np.flatnonzero(~twelve)[:70]]
    for model in (
        *(imblearn.pipeline.make_pipeline(sampler, LogisticRegression()) for sampler in samplers),
        CalibratedClassifierCV(RidgeClassifier()),
        WRAPPERS["vote"](imblearn.pipeline.make_pipeline(samplers[0], LogisticRegression())),
    ):
        found = read(model, X, twelve, "probabilities", block, ROWS)["probabilities"][:, 1]
        assert found[twelve].mean() > 2 * found[~twelve].mean()
    search = GridSearchCV(Ridge(), {}, cv=GroupKFold(5))
    assert not bv.decompose(search, X, y, groups=ROWS // 20, n_jobs=1).failures


def test_reference_models_can_read_an_offset_at_the_rows_that_were_kept():
    data = make_dataset(X, np.r_[np.nan, y[1:]], fit_params={"model__init_score": 3 * ROWS})
    np.testing.assert_allclose(offset_columns(data), [scale(ROWS[1:])], atol=1e-12)
