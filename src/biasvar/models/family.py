"""What is known about each kind of model, and how to find it inside pipelines and wrappers."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from biasvar.estimate import Array
from biasvar.exceptions import InputError
from biasvar.losses import Objective
from biasvar.models.knobs import Knob

if TYPE_CHECKING:
    from biasvar.models.paths.sweep import Path
    from biasvar.models.training import TrainingSet

PACKAGES = {
    "sklearn": "sklearn",
    "lightgbm": "lightgbm",
    "xgboost": "xgboost",
    "catboost": "catboost",
    "imblearn": "imblearn",
    "skorch": "networks",
    "keras": "networks",
    "scikeras": "networks",
}
"""The module of `biasvar.models.families` that lists each package's classes in ``FAMILIES``."""

WRAPPED = ("regressor", "classifier", "estimator", "base_estimator", "model")
"""What wrappers call the model inside them."""

Settings: TypeAlias = Mapping[str, Any]
Kind: TypeAlias = Literal[
    "", "linear", "tree", "forest", "boosting", "neighbors", "kernel", "network"
]


@dataclass(frozen=True)
class Objectives:
    """How a regressor's settings state its objective. The default knows only squared error.

    Attributes
    ----------
    param
        The parameter that names the objective, or None if the family has only one kind.
    named
        The objectives that a name alone gives. The first name of each is the one to write.
    quantile, tweedie
        The objective's name, the parameter that holds its quantile or power, and its default.
    """

    param: str | None = None
    named: Mapping[Any, Objective] = field(default_factory=lambda: {None: Objective()})
    quantile: tuple[str | None, str, float] | None = None
    tweedie: tuple[str | None, str, float] | None = None

    def read(self, settings: Settings) -> Objective:
        """Return the objective. One that no loss here matches, such as Huber's, aims at a mean."""
        name = settings.get(self.param or "")
        for what, stated in (("quantile", self.quantile), ("power", self.tweedie)):
            if stated and name == stated[0]:
                number = settings.get(stated[1])
                return Objective(**{what: _one_number(stated[2] if number is None else number)})
        return self.named.get(name if isinstance(name, str) else None, Objective())

    def write(self, objective: Objective) -> dict[str, Any] | None:
        """Return the settings that give an objective, or None if there are none."""
        for name, known in self.named.items():
            if known == objective:
                return {self.param: name} if self.param else {}
        mean = objective.quantile is None
        stated = self.tweedie if mean else self.quantile
        # The boosting libraries, which name their objective, take only powers between 1 and 2.
        if stated is None or (mean and self.param and not 1 < objective.power < 2):
            return None
        number = {stated[1]: objective.power if mean else objective.quantile}
        return {self.param: stated[0], **number} if self.param else number


def _one_number(value: Any) -> float:
    if len(numbers := np.ravel(value).tolist()) != 1:
        raise InputError(f"The model predicts the quantiles {numbers}. Pass a model for each.")
    return float(numbers[0])


@dataclass(frozen=True)
class EarlyStopping:
    """How a family takes the rows on which it decides when to stop.

    Attributes
    ----------
    wanted
        Says, from the settings and the arguments of ``fit``, whether the model needs such rows.
    arguments
        Returns the arguments of ``fit`` that pass them, given the model and the rows.
    replaces
        The arguments of ``fit`` in which a user would pass such rows.
    """

    wanted: Callable[[Settings, Settings], Any]
    arguments: Callable[[Any, TrainingSet], dict[str, Any]]
    replaces: Sequence[str]


@dataclass(frozen=True)
class Family:
    """One kind of model. The defaults suit an estimator about which nothing is known.

    Attributes
    ----------
    knobs
        The parameters that set complexity, the main one first.
    paths
        By parameter, how one fit gives the predictions at many values.
    aliases
        Every spelling of a parameter, by its usual name. An earlier spelling overrules a later.
    defaults
        Returns the parameters that ``get_params`` lists only if the user passed them.
    seed, threads
        The names of those parameters.
    quiet
        Returns, from the settings, those that stop the model from printing or writing files.
    class_weights
        Returns, from the settings, the labels and their counts, the weight that training gives
        to each class, or None if it gives none.
    reweighting
        The parameters that ask for such weights, each with the value that asks for none. If there
        are no parameters, the class itself resamples.
    for_rare_class
        Returns the settings to lower so that a block with so few rows of a class can be fitted.
    recalibrates
        Whether a wrapper undoes any reweighting inside it.
    offset, intercept
        The argument of ``fit`` for a value that each row's raw score starts from, and the
        parameter, if any, whose value ``predict`` starts from in its place.
    continues
        The argument of ``fit`` for a fitted model to continue from.
    raw_stages
        Whether ``staged_predict`` gives raw scores, which are logarithms for counts and amounts.
    predict_params
        Arguments for every prediction.
    clone
        Returns an unfitted copy, where scikit-learn's ``clone`` cannot.
    built_network
        Returns the network inside a wrapper, if copies of the wrapper would keep its weights.
    thread_safe
        Whether fits draw only on their own seed, and so can run side by side in threads.
    target
        What the model needs: the labels, class numbers from 0, or the user's own type and shape.
    """

    kind: Kind = ""
    knobs: Sequence[Knob] = ()
    paths: Mapping[str, Path] = field(default_factory=dict)
    objectives: Objectives = field(default_factory=Objectives)
    aliases: Mapping[str, Sequence[str]] = field(default_factory=dict)
    defaults: Callable[[Any], Settings] | None = None
    seed: str = "random_state"
    threads: str = "n_jobs"
    quiet: Callable[[Settings], Settings] | None = None
    early_stopping: EarlyStopping | None = None
    class_weights: Callable[[Settings, Array, Array], Array | None] | None = None
    reweighting: Settings = field(default_factory=dict)
    for_rare_class: Callable[[Settings, int], Settings] | None = None
    recalibrates: bool = False
    offset: str = ""
    intercept: str = ""
    continues: str = ""
    raw_stages: bool = False
    predict_params: Settings = field(default_factory=dict)
    clone: Callable[[Any], Any] | None = None
    built_network: Callable[[Any], Any] | None = None
    thread_safe: bool = False
    target: Literal["labels", "numbers", "as given"] = "labels"

    def usual_name(self, param: str) -> str:
        return next((name for name, known in self.aliases.items() if param in known), param)


REGISTERED: dict[type | str, tuple[Knob, ...]] = {}


def register_family(family: type | str, knobs: Sequence[Knob]) -> None:
    """Say which parameters set the complexity of a class of models, and of its subclasses.

    Curves then choose their own range for the family, and `improve` tunes it.

    Parameters
    ----------
    family
        The class, or its top-level package and name, as in "ngboost.NGBRegressor".
    knobs
        The main knob first. They replace any that the class had.

    Examples
    --------
    >>> from sklearn.neighbors import RadiusNeighborsRegressor
    >>> radius = Knob("radius", [0.5, 1.0, 2.0, 4.0], simpler="higher")
    >>> register_family(RadiusNeighborsRegressor, [radius])
    """
    if not (isinstance(family, type) or (isinstance(family, str) and "." in family)):
        raise InputError(f"The family is {family!r}. Pass a class, or text like 'package.Class'.")
    if not (isinstance(knobs, Sequence) and knobs and all(isinstance(k, Knob) for k in knobs)):
        raise InputError(f"knobs is {knobs!r}. Pass a list of one Knob or more.")
    if isinstance(family, str):
        family = f"{family.partition('.')[0]}.{family.rpartition('.')[2]}"
    REGISTERED[family] = tuple(knobs)


def by_class(package: str, families: Mapping[str, Family]) -> dict[str, Family]:
    """Key families by "package.Class", given keys that list class names."""
    return {f"{package}.{name}": one for names, one in families.items() for name in names.split()}


def package_of(kind: type) -> str:
    return kind.__module__.partition(".")[0]


def family_name(kind: type) -> str:
    return f"{package_of(kind)}.{kind.__name__}"


@cache
def known_families() -> dict[str, Family]:
    """Return the built-in families, by "package.Class"."""
    modules = [import_module(f"biasvar.models.families.{name}") for name in PACKAGES.values()]
    return {name: family for module in modules for name, family in module.FAMILIES.items()}


def family_of(estimator: Any) -> Family:
    """Return the family of the nearest known class that one estimator is an instance of."""
    own: type = type(estimator)
    family = _built_in(own)
    for kind in own.__mro__ if REGISTERED else ():
        if knobs := REGISTERED.get(kind) or REGISTERED.get(family_name(kind)):
            return replace(family, knobs=knobs)
        if known_families().get(family_name(kind), Family()).knobs:
            break
    return family


@cache
def _built_in(kind: type) -> Family:
    for base in kind.__mro__:
        if family := known_families().get(family_name(base)):
            if base is kind:
                return family
            # A subclass may fit in some other way.
            trusted = package_of(kind) in (package_of(base), "biasvar")
            return replace(family, paths={}, thread_safe=family.thread_safe and trusted)
    return Family()


def parameters(estimator: Any, *, deep: bool = False) -> dict[str, Any]:
    """Return what ``get_params`` lists, and the defaults that it leaves out."""
    if not hasattr(estimator, "get_params"):
        return {}
    params = estimator.get_params(deep=deep)
    defaults = family_of(estimator).defaults
    return {**defaults(estimator), **params} if defaults else params


def spelling(estimator: Any, name: str) -> str:
    """Return the name under which a parameter must be set, since an alias may overrule it."""
    family = family_of(estimator)
    known = family.aliases.get(family.usual_name(name), ())
    passed = estimator.get_params(deep=False) if known else {}
    return next((alias for alias in known if passed.get(alias) is not None), name)


def settings(estimator: Any) -> dict[str, Any]:
    """Return the settings in force, each under its usual name alone."""
    params = parameters(estimator)
    passed = estimator.get_params(deep=False) if family_of(estimator).aliases else {}
    for name, known in family_of(estimator).aliases.items():
        given = [passed[alias] for alias in known if passed.get(alias) is not None]
        params = {key: value for key, value in params.items() if key == name or key not in known}
        params |= {name: given[0]} if given else {}
    return params


def parts(model: Any) -> dict[str, Any]:
    """Return the model and every estimator inside it, by the prefix of its parameters."""
    params = model.get_params() if hasattr(model, "get_params") else {}
    frozen = tuple(f"{key}__" for key, part in params.items() if isinstance(part, FrozenEstimator))
    return {"": model} | {
        f"{key}__": part
        for key, part in params.items()
        if hasattr(part, "fit") and not isinstance(part, type) and not key.startswith(frozen)
    }


def inner_model(model: Any) -> tuple[str, Any] | None:
    """Return the name and the model to which a pipeline or wrapper leaves its predictions."""
    if isinstance(model, Pipeline):
        return tuple(model.steps[-1])
    # A forest's `estimator` is a blank tree, which it fills in with its own `estimator_params`.
    if isinstance(model, FrozenEstimator) or getattr(model, "estimator_params", None):
        return None
    for name in WRAPPED:
        if hasattr(inner := getattr(model, name, None), "fit") and hasattr(inner, "get_params"):
            return name, inner
    return None


def members(model: Any) -> dict[str, Any]:
    """Return the members of a vote or a stack, by name."""
    named = model.estimators if hasattr(type(model), "named_estimators") else ()
    return {name: member for name, member in named if member != "drop"}


def predictors(model: Any) -> dict[str, Any]:
    """Return the estimators just inside a model whose predictions become its own, by name."""
    if hasattr(model, "final_estimator"):
        return {"final_estimator": model.final_estimator}
    inner = inner_model(model)
    return dict([inner]) if inner else members(model)


def children(model: Any) -> list[Any]:
    """Return the estimators that a pipeline, an ensemble or a wrapper fits itself."""
    if isinstance(model, FrozenEstimator):
        return []
    named = dict(model.steps) if isinstance(model, Pipeline) else members(model) | predictors(model)
    return [child for child in named.values() if hasattr(child, "fit")]


def samplers(model: Any) -> list[tuple[str, Any]]:
    """Return the named steps of a pipeline that resample its rows."""
    return [step for step in getattr(model, "steps", ()) if hasattr(step[1], "fit_resample")]


def last_estimator(model: Any) -> Any:
    """Return the estimator at the end of any nest of pipelines, searches and wrappers."""
    inner = inner_model(model)
    return model if inner is None else last_estimator(inner[1])


def kind_of(model: Any) -> Kind:
    """Return the kind of the outermost model that has one: bagging's, not that of its trees."""
    kind, inner = family_of(model).kind, inner_model(model)
    return kind or ("" if inner is None else kind_of(inner[1]))


def searched(model: Any) -> list[Settings]:
    """Return the grids of a search, or none if the model is not one."""
    names = ("param_grid", "param_distributions", "search_spaces")
    own = getattr(model, "__dict__", {})
    grids: Any = next((own[name] for name in names if name in own), [])
    return [grids] if isinstance(grids, Mapping) else list(grids)


def objective_settings(estimator: Any, objective: Objective) -> dict[str, Any] | None:
    """Return what ``set_params`` needs to make a regressor fit an objective, or None."""
    written = family_of(estimator).objectives.write(objective)
    return written and {spelling(estimator, name): value for name, value in written.items()}


def objective_of(model: Any, overrides: Settings | None = None) -> Objective:
    """Return what a regressor is trained to minimise. Members that disagree aim at a mean.

    `overrides` are settings, by their full names, that a search would give the model.
    """
    overrides = overrides or {}
    if grids := searched(model):
        found = {objective_of(model.estimator, one) for grid in grids for one in _varied(grid)}
    elif inside := predictors(model):
        found = {_objective_within(name, inner, overrides) for name, inner in inside.items()}
        if hasattr(model, "inverse_func"):  # only a quantile survives a change of the target
            found = {objective for objective in found if objective.quantile is not None}
    else:
        family = family_of(model)
        changed = {family.usual_name(name): value for name, value in overrides.items()}
        found = {family.objectives.read(settings(model) | changed)}
    objective = found.pop() if len(found) == 1 else Objective()
    return objective if objective.power >= 1 else replace(objective, power=0.0)


def _objective_within(name: str, inner: Any, overrides: Settings) -> Objective:
    prefix = f"{name}__"
    own = {key.removeprefix(prefix): v for key, v in overrides.items() if key.startswith(prefix)}
    return objective_of(overrides.get(name, inner), own)


def _varied(grid: Settings) -> list[Settings]:
    """Return a grid's first point, and those that differ from it in one parameter."""
    listed = {name: list(values) for name, values in grid.items() if hasattr(values, "__len__")}
    first = {name: values[0] for name, values in listed.items() if values}
    return [first, *({**first, name: v} for name, values in listed.items() for v in values[1:])]
