"""The named models: ready for mixed columns, dates and missing values."""

from typing import Any

from sklearn import ensemble, linear_model, neighbors, neural_network, svm, tree
from sklearn.compose import TransformedTargetRegressor
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

from biasvar.data.target import Task
from biasvar.exceptions import InputError, suggest
from biasvar.models.encoder import TableEncoder
from biasvar.models.family import family_of, parameters, parts, spelling
from biasvar.models.logistic import logistic

_ITERATIONS = 1000


def _on_standard_target(model: Any) -> TransformedTargetRegressor:
    """These defaults assume a target of unit size; in dollars they would learn nothing."""
    return TransformedTargetRegressor(model, transformer=StandardScaler(), check_inverse=False)


def _regressors() -> dict[str, Any]:
    return {
        "linear": linear_model.LinearRegression(),
        "ridge": linear_model.Ridge(),
        "lasso": _on_standard_target(linear_model.Lasso(alpha=0.01)),
        "polynomial": linear_model.Ridge(),
        "knn": neighbors.KNeighborsRegressor(),
        "tree": tree.DecisionTreeRegressor(),
        "bagging": ensemble.BaggingRegressor(),
        "forest": ensemble.RandomForestRegressor(),
        "boosting": ensemble.HistGradientBoostingRegressor(),
        "svm": _on_standard_target(svm.SVR()),
        "mlp": _on_standard_target(neural_network.MLPRegressor()),
    }


def _classifiers() -> dict[str, Any]:
    return {
        "linear": linear_model.LogisticRegression(max_iter=_ITERATIONS),
        "ridge": logistic(C=0.1, max_iter=_ITERATIONS),
        "lasso": linear_model.LogisticRegression(l1_ratio=1, solver="saga", tol=1e-3),
        "polynomial": linear_model.LogisticRegression(max_iter=_ITERATIONS),
        "knn": neighbors.KNeighborsClassifier(),
        "tree": tree.DecisionTreeClassifier(),
        "bagging": ensemble.BaggingClassifier(),
        "forest": ensemble.RandomForestClassifier(),
        "boosting": ensemble.HistGradientBoostingClassifier(),
        "svm": svm.SVC(),
        "mlp": neural_network.MLPClassifier(),
    }


NAMES = tuple(_regressors())
_TREES = ("tree", "bagging", "forest", "boosting")


def named_model(name: str, task: Task, /, **params: Any) -> Pipeline:
    """Return one of the command line's models, as a pipeline that takes a raw table.

    Parameters
    ----------
    name
        "linear", "ridge", "lasso", "polynomial", "knn", "tree", "bagging", "forest", "boosting",
        "svm" or "mlp".
    task
        "regression" or "classification".
    **params
        Parameters of any step, by their short names.

    Examples
    --------
    >>> named_model("tree", "regression", max_depth=3)[-1]
    DecisionTreeRegressor(max_depth=3)
    """
    if task not in ("regression", "classification"):
        raise InputError(f"The task is {task!r}. Pass 'regression' or 'classification'.")
    if name not in NAMES:
        raise InputError(f"There is no model called {name!r}. {suggest(name, NAMES)}")
    linear = name not in _TREES
    steps: list[tuple[str, Any]] = [("encode", TableEncoder(one_hot=linear, scale=linear))]
    if name == "polynomial":
        steps.append(("expand", PolynomialFeatures(include_bias=False)))
    steps.append(("model", (_regressors() if task == "regression" else _classifiers())[name]))
    model = Pipeline(steps)
    set_parameters(model, params)
    return model


def find_parameter(model: Any, name: str) -> tuple[str, Any]:
    """Return the full name under which to set a parameter, and its value. Later steps come first.

    `name` may be a full name, a short one or an alias.
    """
    found = {}
    for prefix, part in parts(model).items():
        own, family = parameters(part), family_of(part)
        known = [a for usual, all_ in family.aliases.items() if usual in own for a in all_]
        for key in [*own, *known]:
            in_force = spelling(part, family.usual_name(key))
            found[prefix + key] = prefix + in_force, own.get(in_force)
    found = {path: (path, value) for path, value in parameters(model, deep=True).items()} | found
    inner = [path for path in found if path.endswith(f"__{name}")]
    if name in found and not (inner and isinstance(model, Pipeline)):
        return found[name]
    if not inner:
        short = dict.fromkeys(path.rpartition("__")[2] for path in reversed(found))
        raise InputError(f"The model has no parameter {name!r}. {suggest(name, short)}")
    return found[inner[-1]]


def set_parameters(model: Any, params: dict[str, Any]) -> None:
    """Set parameters in place, by their short or full names."""
    for name, value in params.items():
        model.set_params(**{find_parameter(model, name)[0]: value})
