"""The models of the scorecard, and the lab's worlds."""

from sklearn import ensemble, linear_model, naive_bayes, neighbors, neural_network, svm, tree
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

from benchmarks.scorecard.problem import Problem
from biasvar import lab
from biasvar.losses import get_loss

HELD_OUT = (
    "interactions",
    "heavy_tailed",
    "correlated_wide",
    "bumps",
    "ringnorm",
    "rules",
    "clusters",
    "rare_pocket",
    "sparse_logistic",
)
"""No constant of the estimators was tuned on these."""
TUNING = tuple(name for name in lab.WORLDS if name not in HELD_OUT)
ROWS = 24_000


def families(task, columns):
    """Ten models. The ensembles and the network are small so that the truth takes minutes."""
    regression = task == "regression"

    def pick(regressor, classifier, **params):
        return (regressor if regression else classifier)(**params)

    def scaled(*steps):
        return make_pipeline(StandardScaler(), *steps)

    def logistic(**params):
        return linear_model.LogisticRegression(max_iter=300, **params)

    trees = (tree.DecisionTreeRegressor, tree.DecisionTreeClassifier)
    models = {
        "linear": linear_model.LinearRegression() if regression else logistic(),
        "rigid": scaled(linear_model.Lasso(0.2)) if regression else naive_bayes.GaussianNB(),
        "polynomial": scaled(
            PolynomialFeatures(3 if columns < 7 else 2),
            linear_model.Ridge() if regression else logistic(),
        ),
        "knn": scaled(pick(neighbors.KNeighborsRegressor, neighbors.KNeighborsClassifier)),
        "tree": pick(*trees),
        "short tree": pick(*trees, max_depth=3),
        "forest": pick(
            ensemble.RandomForestRegressor,
            ensemble.RandomForestClassifier,
            n_estimators=30,
            max_features=0.4 if regression else "sqrt",
        ),
        "boosting": pick(
            ensemble.HistGradientBoostingRegressor,
            ensemble.HistGradientBoostingClassifier,
            max_iter=40,
            max_leaf_nodes=12,
            learning_rate=0.15,
            max_bins=63,
        ),
        "svm": scaled(pick(svm.SVR, svm.SVC)),
        "mlp": scaled(
            pick(
                neural_network.MLPRegressor,
                neural_network.MLPClassifier,
                hidden_layer_sizes=(32,),
                learning_rate_init=0.01,
                max_iter=80,
            )
        ),
    }
    if columns > 30:
        del models["polynomial"]
    return models


def lab_world(name):
    """Return one of the lab's worlds as a problem."""
    world = lab.world(name)
    X, y = world.sample(ROWS, 1000)
    losses = ("squared", "absolute") if world.task == "regression" else ("brier", "zero_one", "log")
    best = dict.fromkeys(losses, world.best_prediction(X, get_loss(losses[0])))
    return Problem(name, "world", X, X, y, best, families(world.task, X.shape[1]))
