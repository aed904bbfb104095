"""What is known of each library, checked against what the library does."""

import inspect

import numpy as np
import pytest
from sklearn import ensemble, linear_model
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.feature_selection import SelectKBest, mutual_info_regression
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

import biasvar as bv
from biasvar.losses import Objective
from biasvar.models import family
from biasvar.models.dials import find_dial
from biasvar.models.family import family_of, objective_of, objective_settings
from biasvar.models.spec import ModelSpec

rng = np.random.default_rng(0)
X = rng.normal(size=(200, 3))
y = rng.gamma(2, np.exp(X[:, 0] / 2))
P90 = Objective(quantile=0.9)


def booster(name, **params):
    package, kind, small = {
        "lightgbm": ("lightgbm", "LGBMRegressor", {"n_estimators": 30, "num_leaves": 3}),
        "xgboost": ("xgboost", "XGBRegressor", {"n_estimators": 30, "max_depth": 1}),
        "catboost": ("catboost", "CatBoostRegressor", {"iterations": 30, "depth": 1}),
        "sklearn": (
            "sklearn.ensemble",
            "HistGradientBoostingRegressor",
            {"max_iter": 30, "max_depth": 1},
        ),
    }[name]
    return getattr(pytest.importorskip(package), kind)(**small | params)


def fitted(model):
    return ModelSpec.of(model).build(0).fit(X, y)


@pytest.mark.parametrize("name", ["lightgbm", "xgboost", "catboost", "sklearn"])
def test_an_objective_that_is_written_is_read_back_and_fitted(name):
    powers = [Objective(power=power) for power in (0, 1, 1.5, 2)]
    written = 0
    for objective in (P90, Objective(quantile=0.5), *powers):
        model = booster(name, learning_rate=0.3)
        if (changes := objective_settings(model, objective)) is None:
            continue
        written += 1
        assert objective_of(model.set_params(**changes)) == objective
        predicted = fitted(model).predict(X)
        if objective.quantile:
            assert np.mean(y <= predicted) == pytest.approx(objective.quantile, abs=0.06)
        else:
            assert predicted.mean() == pytest.approx(y.mean(), rel=0.1)
    assert written >= 5


def test_the_objective_is_found_inside_wrappers():
    p90, poisson = linear_model.QuantileRegressor(quantile=0.9), linear_model.PoissonRegressor()
    ridge, piped = linear_model.Ridge(), Pipeline([("last", linear_model.Ridge())])
    for model, objective in (
        (ensemble.BaggingRegressor(make_pipeline(StandardScaler(), p90)), P90),
        (ensemble.RandomForestRegressor(criterion="poisson"), Objective(power=1)),
        (ensemble.VotingRegressor([("a", p90), ("b", p90)]), P90),
        (ensemble.VotingRegressor([("a", p90), ("b", ridge)]), Objective()),
        (ensemble.StackingRegressor([("a", ridge)], p90), P90),
        (ensemble.StackingRegressor([("a", p90)]), Objective()),
        (GridSearchCV(piped, {"last": [p90], "last__alpha": [0, 1]}), P90),
        (GridSearchCV(p90, {"quantile": [0.1, 0.9]}), Objective()),
        (TransformedTargetRegressor(poisson, func=np.sqrt, inverse_func=np.square), Objective()),
    ):
        assert objective_of(model) == objective


@pytest.mark.parametrize("name", ["lightgbm", "xgboost", "catboost"])
def test_the_library_takes_the_arguments_of_fit_that_its_family_names(name):
    known, taken = family_of(booster(name)), inspect.signature(booster(name).fit).parameters
    # LightGBM has eval_X and eval_y only from 4.7.
    evaluation = set(known.early_stopping.replaces) - {"eval_X", "eval_y"}
    assert {known.offset, known.continues, *evaluation} <= taken.keys()


def test_several_quantiles_at_once_are_refused():
    model = booster("xgboost", objective="reg:quantileerror", quantile_alpha=[0.1, 0.9])
    with pytest.raises(bv.InputError, match="a model for each"):
        bv.diagnose(model, X, y)


@pytest.mark.parametrize("name", ["lightgbm", "xgboost", "catboost"])
def test_a_knob_turns_whichever_alias_the_user_wrote(name):
    known = family_of(booster(name))
    kind = type(booster(name))
    rounds = known.knobs[0].param
    for knob in known.knobs:
        low, high = {rounds: (1, 3), "learning_rate": (0.1, 0.9)}.get(knob.param, (2, 60))
        for alias in known.aliases.get(knob.param, ()):
            high = 4 if knob.param == "depth" else high
            model = kind(**({} if knob.param == rounds else {rounds: 3}) | {alias: low})
            path = find_dial(model, knob.param).path
            first, second = (fitted(model.set_params(**{path: v})).predict(X) for v in (low, high))
            assert (first != second).any(), alias


@pytest.mark.parametrize(
    ("name", "params"),
    [
        ("lightgbm", {"seed": 1, "num_threads": 8, "colsample_bytree": 0.4}),
        ("xgboost", {"seed": 1, "nthread": 8, "subsample": 0.5}),
        ("catboost", {"random_state": 1, "thread_count": 8, "silent": False}),
    ],
)
def test_seeds_and_threads_are_set_under_any_name(name, params):
    spec = ModelSpec.of(booster(name, **params))
    assert 8 not in spec.build(0).get_params().values()
    for one, differs in ((spec, False), (spec.reseeded(), True)):
        first, second = (one.build(seed).fit(X, y).predict(X) for seed in (2, 3))
        assert (first != second).any() == differs


def test_a_parameter_that_catboost_was_not_given_can_be_swept():
    model = type(booster("catboost"))(iterations=5)
    curve = bv.complexity_curve(model, X, y, "depth", [1, 6], cv=2, n_jobs=1)
    assert curve.train[1] < curve.train[0]


def test_registering_knobs_keeps_the_rest_of_a_family(monkeypatch):
    monkeypatch.setattr(family, "REGISTERED", {})
    bv.register_family(linear_model.PoissonRegressor, [bv.Knob("tol", [0.1, 1], "higher")])
    model = linear_model.PoissonRegressor()
    assert (find_dial(model, None).path, objective_of(model).power) == ("tol", 1)


def test_a_predictor_that_is_already_fitted_is_refused_wherever_it_hides():
    frozen = FrozenEstimator(linear_model.LogisticRegression().fit(X, y > 2))
    for model in (
        frozen,
        make_pipeline(StandardScaler(), CalibratedClassifierCV(frozen)),
        ensemble.VotingClassifier([("old", frozen), ("new", linear_model.LogisticRegression())]),
        ensemble.StackingClassifier([("old", frozen.estimator)], cv="prefit"),
        GridSearchCV(Pipeline([("last", linear_model.LogisticRegression())]), {"last": [frozen]}),
    ):
        with pytest.raises(bv.InputError, match="diagnose_fitted"):
            bv.diagnose(model, X, y > 2)


@pytest.mark.parametrize(
    "model",
    [
        linear_model.LassoCV(alphas=5, cv=KFold(2, shuffle=True)),
        make_pipeline(SelectKBest(mutual_info_regression, k=2), linear_model.Ridge()),
        GridSearchCV(
            Pipeline([("last", linear_model.Ridge())]),
            {"last": [linear_model.SGDRegressor()]},
            cv=2,
        ),
    ],
)
def test_a_model_that_draws_on_the_global_generator_is_repeatable(model):
    first, second = (bv.decompose(model, X.round(), y, n_jobs=1) for _ in range(2))
    assert (first.error, first.variance) == (second.error, second.variance)


def test_only_models_that_keep_to_their_own_seed_run_in_threads():
    class Own(linear_model.Ridge):
        pass

    assert ModelSpec.of(make_pipeline(SelectKBest(), linear_model.LassoCV(cv=KFold()))).thread_safe
    assert not ModelSpec.of(make_pipeline(StandardScaler(), Own())).thread_safe


def test_a_forest_is_of_its_own_kind_and_a_wrapper_of_its_models():
    forest = ensemble.RandomForestRegressor()
    assert family.last_estimator(make_pipeline(forest)) is forest
    assert (
        family.kind_of(forest)
        == family.kind_of(GridSearchCV(make_pipeline(forest), {}))
        == "forest"
    )
