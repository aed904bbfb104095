"""scikit-learn's estimators."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from biasvar.estimate import Array
from biasvar.losses import Objective
from biasvar.models import knobs as k
from biasvar.models.family import EarlyStopping, Family, Kind, Objectives, Settings, by_class
from biasvar.models.knobs import Knob, decades
from biasvar.models.paths import boosting, linear, neighbors, trees


def class_weight(settings: Settings, labels: Array, counts: Array) -> Array | None:
    """Read ``class_weight``, as scikit-learn and the libraries that follow it write it."""
    given = settings.get("class_weight")
    if isinstance(given, Mapping):
        return np.array([given.get(label, 1.0) for label in labels.tolist()], dtype=float)
    return 1 / counts if isinstance(given, str) else None


def _priors(settings: Settings, labels: Array, counts: Array) -> Array | None:
    given = settings.get("priors", settings.get("class_prior"))
    if given is not None and len(given) == len(counts):
        return np.asarray(given / counts)
    return 1 / counts if settings.get("fit_prior") is False else None


def _fewer_folds(settings: Settings, rarest: int) -> Settings:
    folds = 5 if settings["cv"] is None else settings["cv"]
    return {"cv": max(rarest, 2)} if isinstance(folds, int) and folds > rarest else {}


def _layers(setting: Any) -> tuple[int, ...]:
    return tuple(np.atleast_1d(setting).tolist())


def _width(setting: Any) -> int:
    return max(_layers(setting), default=0)


def _depth(setting: Any) -> int:
    return len(_layers(setting))


def _with_width(width: int, setting: Any) -> tuple[int, ...]:
    layers = _layers(setting) or (1,)
    return tuple(max(round(width * units / max(layers)), 1) for units in layers)


def _with_depth(depth: int, setting: Any) -> tuple[int, ...]:
    layers = _layers(setting) or (100,)
    return (layers + layers[-1:] * depth)[:depth]


BASE = Family(thread_safe=True, class_weights=class_weight, reweighting={"class_weight": None})
PRIORS = replace(
    BASE,
    class_weights=_priors,
    reweighting={"priors": None, "class_prior": None, "fit_prior": True},
)


def _family(kind: Kind, *knobs: Knob, **more: Any) -> Family:
    return replace(BASE, kind=kind, knobs=knobs, **more)


def _only(objective: Objective) -> Objectives:
    return Objectives(named={None: objective})


MEDIAN, POISSON, GAMMA = Objective(quantile=0.5), Objective(power=1), Objective(power=2)
LOSSES = {"squared_error": Objective(), "absolute_error": MEDIAN}
CRITERIA = Objectives("criterion", LOSSES | {"poisson": POISSON})
FEATURES_SELECTED = replace(k.FEATURES_KEPT, param="n_features_to_select", share_of="columns")

FOREST = _family("forest", *k.TREE, k.SIZE, paths=trees.FOREST, objectives=CRITERIA)
BAGGING = _family(
    "forest", replace(k.DEPTH, param="estimator__max_depth"), k.SIZE, paths=trees.BAGGING
)
ADABOOST = _family("boosting", k.ROUNDS, k.RATE, paths=boosting.ADABOOST)

FAMILIES = by_class(
    "sklearn",
    {
        "BaseEstimator": BASE,
        "CalibratedClassifierCV": replace(BASE, recalibrates=True, for_rare_class=_fewer_folds),
        "DummyRegressor": replace(
            BASE,
            objectives=Objectives(
                "strategy", {"mean": Objective(), "median": MEDIAN}, ("quantile", "quantile", 0.5)
            ),
        ),
        "PolynomialFeatures": _family("", k.DEGREE),
        "SplineTransformer": _family("", k.KNOTS),
        "SelectKBest": _family("", k.FEATURES_KEPT),
        "RFE": _family("", FEATURES_SELECTED),
        "SequentialFeatureSelector": _family(
            "", replace(FEATURES_SELECTED, high=lambda shape: shape.columns - 1)
        ),
        "SelectFromModel": _family("", replace(k.FEATURES_KEPT, param="max_features")),
        "SelectPercentile": _family(
            "", Knob("percentile", k.COUNTS[1:], "lower", "features kept (%)", low=1, high=100)
        ),
        "PCA": _family("", replace(k.COMPONENTS, share_of="variance")),
        "TruncatedSVD": _family("", k.COMPONENTS),
        "PLSRegression": _family("linear", k.COMPONENTS),
        "LinearRegression RidgeCV RidgeClassifierCV LassoCV ElasticNetCV Lars BayesianRidge "
        "ARDRegression OrthogonalMatchingPursuit TheilSenRegressor Perceptron": _family("linear"),
        "Ridge RidgeClassifier": _family("linear", k.RIDGE, paths=linear.RIDGE),
        "Lasso": _family("linear", k.LASSO, paths=linear.LASSO),
        "LassoLars": _family("linear", k.LASSO),
        "ElasticNet": _family(
            "linear", replace(k.LASSO, title="penalty strength"), k.L1_SHARE, paths=linear.LASSO
        ),
        "HuberRegressor": _family("linear", k.PENALTY),
        "PoissonRegressor": _family("linear", k.PENALTY, objectives=_only(POISSON)),
        "GammaRegressor": _family("linear", k.PENALTY, objectives=_only(GAMMA)),
        "TweedieRegressor": _family(
            "linear", k.PENALTY, objectives=Objectives(named={}, tweedie=(None, "power", 0.0))
        ),
        "QuantileRegressor": _family(
            "linear", k.PENALTY, objectives=Objectives(named={}, quantile=(None, "quantile", 0.5))
        ),
        "LogisticRegression": _family(
            "linear",
            k.LOGISTIC_PENALTY,
            k.INVERSE_PENALTY,
            k.ITERATIONS,
            k.L1_SHARE,
            paths=linear.LOGISTIC,
        ),
        "SGDRegressor SGDClassifier": _family("linear", k.PENALTY, k.STEP, k.ITERATIONS),
        "LinearSVR LinearSVC": _family("linear", replace(k.MARGIN, values=decades(1e-3, 30))),
        "GaussianNB LinearDiscriminantAnalysis QuadraticDiscriminantAnalysis": PRIORS,
        "MultinomialNB BernoulliNB ComplementNB CategoricalNB": replace(
            PRIORS, knobs=[Knob("alpha", decades(1e-3, 100), "higher", "smoothing")]
        ),
        "KNeighborsRegressor KNeighborsClassifier": _family(
            "neighbors", k.NEIGHBOURS, paths=neighbors.NEIGHBORS
        ),
        "RadiusNeighborsRegressor RadiusNeighborsClassifier": _family("neighbors"),
        "KernelRidge": _family("kernel", replace(k.RIDGE, values=decades(1e-4, 100)), k.GAMMA),
        "SVR SVC": _family("kernel", k.MARGIN, k.GAMMA),
        "NuSVR NuSVC": _family("kernel", k.GAMMA),
        "GaussianProcessRegressor GaussianProcessClassifier": _family("kernel"),
        "DecisionTreeRegressor DecisionTreeClassifier ExtraTreeRegressor ExtraTreeClassifier": (
            _family("tree", *k.TREE, paths=trees.TREE, objectives=CRITERIA)
        ),
        "RandomForestRegressor RandomForestClassifier ExtraTreesRegressor ExtraTreesClassifier": (
            FOREST
        ),
        "BaggingRegressor BaggingClassifier": BAGGING,
        "AdaBoostRegressor AdaBoostClassifier": ADABOOST,
        "GradientBoostingRegressor GradientBoostingClassifier": _family(
            "boosting",
            *(k.ROUNDS, k.BOOSTED_DEPTH, k.RATE, k.LEAF),
            paths=boosting.GRADIENT_BOOSTING,
            objectives=Objectives("loss", LOSSES, ("quantile", "alpha", 0.9)),
        ),
        "HistGradientBoostingRegressor HistGradientBoostingClassifier": _family(
            "boosting",
            replace(k.ROUNDS, param="max_iter"),
            *(k.BOOSTED_LEAVES, k.BOOSTED_DEPTH, k.RATE, k.LEAF),
            replace(k.LEAF_PENALTY, param="l2_regularization"),
            paths=boosting.HISTOGRAM_BOOSTING,
            early_stopping=EarlyStopping(
                lambda settings, arguments: "X_val" in arguments,
                lambda model, rows: {
                    "X_val": rows.X,
                    "y_val": rows.y,
                    "sample_weight_val": rows.weights,
                },
                replaces=("X_val", "y_val", "sample_weight_val"),
            ),
            objectives=Objectives(
                "loss", LOSSES | {"poisson": POISSON, "gamma": GAMMA}, ("quantile", "quantile", 0.5)
            ),
        ),
        "MLPRegressor MLPClassifier": _family(
            "network",
            k.DECAY,
            replace(k.WIDTH, param="hidden_layer_sizes", write=_with_width, read=_width),
            replace(k.LAYERS, param="hidden_layer_sizes", write=_with_depth, read=_depth),
            *(k.ITERATIONS, k.NETWORK_RATE),
            objectives=Objectives("loss", {"squared_error": Objective(), "poisson": POISSON}),
        ),
    },
)
