"""Every path against refitting."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse
from sklearn import ensemble, linear_model, neighbors, svm, tree
from sklearn.base import clone, is_classifier

from biasvar.models.paths.sweep import NoPathError, Sweep, follow_path, has_path
from biasvar.models.spec import ModelSpec
from biasvar.models.training import TrainingSet, fit, predict_forms

ALPHAS = [30.0, 0.001, 1.0, 0.03]
ROUNDS = [7, 1, 3, 12]
CUTS = {
    "max_depth": [3, 1, None, 2, 5],
    "min_samples_split": [40, 2, 25, 90],
    "max_leaf_nodes": [2, None, 5, 9],
    "min_impurity_decrease": [0.0, 0.004, 0.02, 0.1],
    "ccp_alpha": [0.0, 0.004, 0.02, 0.1],
}


def problem(classes=0, output=None, rows=160, columns=5, outputs=1, weighted=True, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(1, 1, (rows + 60, columns))
    signal = X[:rows, :outputs] + np.sin(2 * X[:rows, 1:2]) + rng.normal(0, 0.4, (rows, outputs))
    y, labels = signal.squeeze(), None
    if classes:
        labels = np.arange(classes)
        y = np.searchsorted(np.quantile(y, labels[1:] / classes), y)
    output = output or ("probabilities" if classes else "values")
    weights = rng.uniform(0.5, 3, rows) if weighted else None
    return TrainingSet(X[:rows], y, weights, labels, output), X[rows:]


def refit(model, training, query, **settings):
    model = ModelSpec.of(model).build(0)
    model.set_params(**settings)
    fit(model, training)
    return predict_forms(model, query, training, [training.output])[training.output]


def both_ways(model, param, values, training, query):
    read = follow_path(ModelSpec.of(model).build(0), param, values, training, [training.output])
    short = {value: forms[training.output] for value, forms in read(query)}
    refitted = [refit(model, training, query, **{param: value}) for value in short]
    return np.array(list(short.values())), np.array(refitted)


def assert_same(model, param, values, training, query, atol=1e-9):
    short, refitted = both_ways(model, param, values, training, query)
    assert np.ptp(refitted, axis=0).max() > 10 * atol
    np.testing.assert_allclose(short, refitted, atol=atol)


def thinned(training, query):
    return replace(training, X=sparse.csr_matrix(training.X * (training.X > 1))), sparse.csr_matrix(
        query
    )


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("weighted", [True, False])
@pytest.mark.parametrize("shape", [{}, {"outputs": 2}, {"rows": 30, "columns": 50}])
@pytest.mark.parametrize("thin", [False, True])
@pytest.mark.parametrize(
    "model",
    [
        linear_model.Ridge(tol=1e-12),
        linear_model.Lasso(tol=1e-10, max_iter=100_000),
        linear_model.ElasticNet(tol=1e-10, max_iter=100_000, positive=True),
    ],
)
def test_linear_paths_equal_refitting(model, thin, shape, weighted, intercept):
    data = problem(weighted=weighted, **shape)
    model = clone(model).set_params(fit_intercept=intercept)
    if thin and isinstance(model, linear_model.Ridge):
        with pytest.raises(NoPathError):
            both_ways(model, "alpha", ALPHAS, *thinned(*data))
        return
    assert_same(model, "alpha", ALPHAS, *(thinned(*data) if thin else data), atol=1e-4)


def test_ridge_copes_with_no_penalty_on_collinear_columns_of_unlike_size():
    training, query = problem()
    scale = np.array([1e5, 1, 1, 1e-3, 1])
    assert_same(
        linear_model.Ridge(), "alpha", ALPHAS, replace(training, X=training.X * scale), query
    )
    twice = replace(training, X=np.tile(training.X, 2))
    short, _ = both_ways(linear_model.Ridge(), "alpha", [0], twice, np.tile(query, 2))
    least = refit(linear_model.LinearRegression(), training, query)
    np.testing.assert_allclose(short[0], least, atol=1e-6)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("form", ["labels", "margins"])
def test_ridge_classifier_equals_refitting(classes, form):
    model = linear_model.RidgeClassifier()
    assert_same(model, "alpha", [1e3, *ALPHAS], *problem(classes, form))


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("settings", [{}, {"l1_ratio": 1, "solver": "saga", "random_state": 0}])
def test_warm_starts_equal_refitting(classes, settings):
    model = linear_model.LogisticRegression(tol=1e-7, max_iter=5000, **settings)
    assert_same(model, "C", [0.1, 3.0, 0.5], *problem(classes), atol=1e-3)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_fits_that_do_not_converge_start_cold():
    assert_same(linear_model.LogisticRegression(max_iter=3), "C", ALPHAS, *problem(3))
    lasso = linear_model.Lasso(max_iter=2, tol=1e-12)
    assert_same(lasso, "alpha", [0.001, 0.01], *problem(rows=30, columns=50))


@pytest.mark.parametrize("weights", ["uniform", "distance"])
@pytest.mark.parametrize("columns", [2, 9])
@pytest.mark.parametrize(
    "task", [{}, {"outputs": 2}, {"classes": 3}, {"classes": 3, "output": "labels"}]
)
def test_one_query_equals_refitting(task, columns, weights):
    kind = neighbors.KNeighborsClassifier if "classes" in task else neighbors.KNeighborsRegressor
    training, query = problem(weighted=False, columns=columns, **task)
    query = np.vstack([query, training.X[:9]]) + 1e7
    training = replace(training, X=training.X + 1e7)
    assert_same(kind(weights=weights), "n_neighbors", [4, 1, 30, 9], training, query, atol=1e-6)


@pytest.mark.parametrize("param", CUTS)
@pytest.mark.parametrize(
    "model",
    [
        tree.DecisionTreeRegressor(),
        tree.DecisionTreeClassifier(),
        ensemble.RandomForestRegressor(4),
        ensemble.RandomForestClassifier(4, max_features=None),
        ensemble.BaggingRegressor(tree.DecisionTreeRegressor(), 4, max_features=0.8),
        ensemble.BaggingClassifier(tree.DecisionTreeClassifier(), 4),
    ],
)
def test_cuts_equal_refitting_without_ties(model, param):
    # Large leaves and uneven weights leave no two splits equally good.
    inside = "estimator__" if "estimator" in model.get_params() else ""
    model = clone(model).set_params(random_state=0, **{f"{inside}min_samples_leaf": 10})
    training, query = problem(4 * is_classifier(model), rows=240, columns=2)
    short, refitted = both_ways(model, inside + param, CUTS[param], training, query)
    assert np.ptp(refitted, axis=0).max() > 0.1
    np.testing.assert_allclose(short, refitted, atol=1e-9)


@pytest.mark.parametrize("change", ["sparse", "missing", "outputs"])
def test_cuts_take_whatever_trees_take(change):
    training, query = problem(outputs=2 if change == "outputs" else 1)
    if change == "sparse":
        training, query = thinned(training, query)
    if change == "missing":
        training.X[::7, 0] = query[::3, 0] = np.nan
    model = tree.DecisionTreeRegressor(min_samples_leaf=10, random_state=0)
    assert_same(model, "max_depth", CUTS["max_depth"], training, query)


def test_cuts_with_random_features_stay_within_the_spread_between_seeds():
    training, query = problem(2, weighted=False)
    forests = [ensemble.ExtraTreesClassifier(15, random_state=seed) for seed in range(2)]
    (short, refitted), (_, reseeded) = (
        both_ways(forest, "max_depth", [2, 4, 6], training, query) for forest in forests
    )
    assert np.mean((short - refitted) ** 2) < 1.3 * np.mean((reseeded - refitted) ** 2)


def assert_rounds_agree(model, param, classes, output=None, atol=1e-9):
    assert_same(model, param, ROUNDS, *problem(classes, output), atol=atol)


@pytest.mark.parametrize(
    "model",
    [
        ensemble.RandomForestRegressor(),
        ensemble.ExtraTreesClassifier(),
        ensemble.BaggingRegressor(linear_model.Ridge(), max_features=0.6),
        ensemble.BaggingClassifier(svm.SVC()),
        ensemble.BaggingClassifier(neighbors.KNeighborsClassifier(2), max_samples=4),
        ensemble.GradientBoostingRegressor(subsample=0.7),
        ensemble.GradientBoostingClassifier(),
        ensemble.AdaBoostRegressor(),
        ensemble.AdaBoostClassifier(),
        ensemble.HistGradientBoostingRegressor(),
        ensemble.HistGradientBoostingClassifier(max_features=0.5),
        ensemble.HistGradientBoostingRegressor(
            early_stopping=True, n_iter_no_change=1, learning_rate=1.0
        ),
    ],
)
def test_prefixes_and_stages_equal_refitting(model):
    param = "max_iter" if "max_iter" in model.get_params() else "n_estimators"
    assert_rounds_agree(model, param, 3 * is_classifier(model))
    if is_classifier(model):
        assert_rounds_agree(model, param, 2, "labels")


LIBRARIES = {"lightgbm": "LGBM", "xgboost": "XGB", "catboost": "CatBoost"}


def booster(package, classes=0, **settings):
    name = LIBRARIES[package] + ("Classifier" if classes else "Regressor")
    if package == "catboost":
        settings = {"depth": 2, "border_count": 16, "n_estimators": 5} | settings
    return getattr(pytest.importorskip(package), name)(**settings)


@pytest.mark.parametrize("classes", [0, 2, 3])
@pytest.mark.parametrize("package", LIBRARIES)
def test_other_libraries_stages_equal_refitting(package, classes):
    model = booster(package, classes, learning_rate=0.3)
    assert_rounds_agree(model, "n_estimators", classes, atol=1e-5)


@pytest.mark.parametrize("classes", [0, 2])
@pytest.mark.parametrize("package", LIBRARIES)
def test_stages_keep_the_round_that_early_stopping_would(package, classes):
    model = booster(package, classes, learning_rate=0.9, early_stopping_rounds=6)
    assert_same(model, "n_estimators", [*range(1, 12), 60], *problem(classes), atol=1e-5)


@pytest.mark.parametrize(
    "settings",
    [
        {"colsample_bytree": 0.2, "min_split_gain": 30},
        {"subsample": 0.25, "subsample_freq": 1},
        {"min_split_gain": 1e9},
        {"objective": "poisson"},
    ],
)
def test_lightgbm_rounds_that_add_no_tree_are_counted(settings):
    training, query = problem()
    training = replace(training, y=np.abs(training.y))
    model = booster("lightgbm", **settings)
    np.testing.assert_allclose(*both_ways(model, "n_estimators", [2, 9, 30], training, query))


def test_catboost_stages_of_counts_are_not_logarithms():
    training, query = problem()
    model = booster("catboost", loss_function="Poisson")
    assert_same(model, "n_estimators", ROUNDS, replace(training, y=np.abs(training.y)), query)


def test_catboost_defaults_that_depend_on_the_rounds_are_respected():
    assert not has_path(booster("catboost"), "n_estimators", ROUNDS)
    model = booster("catboost", 2, learning_rate=0.1)
    assert_same(model, "n_estimators", [5, 20, 200], *problem(2), atol=1e-6)


@pytest.mark.parametrize(
    "settings",
    [{"reg_lambda": 3}, {"leaf_estimation_iterations": 2}, {"leaf_estimation_method": "Newton"}],
)
def test_catboost_has_a_path_wherever_it_derives_no_rate(settings):
    assert_rounds_agree(booster("catboost", **settings), "n_estimators", 0, atol=1e-6)


class DoubledRidge(linear_model.Ridge):
    def predict(self, X):
        return 2 * super().predict(X)


@pytest.mark.parametrize(
    ("model", "param", "values"),
    [
        (DoubledRidge(), "alpha", ALPHAS),
        (linear_model.Ridge(positive=True), "alpha", ALPHAS),
        (tree.DecisionTreeRegressor(max_leaf_nodes=6, random_state=0), "max_depth", [2, 4]),
        (tree.DecisionTreeRegressor(ccp_alpha=0.02, random_state=0), "max_depth", [2, 4]),
        (tree.DecisionTreeRegressor(random_state=0), "min_samples_split", [0.1, 0.5]),
    ],
)
def test_what_no_path_covers_is_refitted(model, param, values):
    training, query = problem()
    assert not has_path(model, param, values)
    swept = Sweep(param, values)(clone(model), training, [query], ["values"])
    for value, (forms,) in zip(values, swept, strict=True):
        assert (forms["values"] == refit(model, training, query, **{param: value})).all()
