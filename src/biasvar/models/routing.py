"""Sends weights, groups and the user's other arguments of ``fit`` to the estimator they are for.

Arguments are keyed as scikit-learn's pipelines take them, "step__name". One that names no step
goes to the final estimator, so that it still arrives after a remedy has wrapped the model.
"""

import inspect
from collections.abc import Callable
from copy import copy
from functools import cache
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import MetadataRouter, get_routing_for_object

from biasvar.estimate import Array
from biasvar.models.family import Settings, inner_model, parts


def routing_enabled() -> bool:
    return bool(get_config()["enable_metadata_routing"])


def short(key: str) -> str:
    return key.rpartition("__")[2]


def by_short_name(params: Settings) -> dict[str, Any]:
    return {short(key): value for key, value in params.items()}


def for_step(params: Settings, name: str) -> dict[str, Any]:
    """Return the arguments that a step before the last may use."""
    if routing_enabled():
        return dict(params)
    prefix = f"{name}__"
    return {key.removeprefix(prefix): v for key, v in params.items() if key.startswith(prefix)}


def for_last_step(params: Settings, names: list[str]) -> dict[str, Any]:
    """Return the arguments that are left for the last of the named steps."""
    earlier = tuple(f"{name}__" for name in names[:-1])
    rest = {key: value for key, value in params.items() if not key.startswith(earlier)}
    return {key.removeprefix(f"{names[-1]}__"): value for key, value in rest.items()}


def fit_arguments(model: Any, params: Settings) -> dict[str, Any]:
    """Return the arguments that the model's ``fit`` takes, under the names that it needs."""
    if not params or not hasattr(model, "fit"):
        return {}
    if routing_enabled() and isinstance(model, BaseEstimator):
        return _requested(model, by_short_name(params))
    if isinstance(model, Pipeline):
        names = [name for name, _ in model.steps]
        shares = [*(for_step(params, name) for name in names[:-1]), for_last_step(params, names)]
        return {
            f"{name}__{key}": value
            for (name, step), share in zip(model.steps, shares, strict=True)
            for key, value in fit_arguments(step, share).items()
        }
    named, takes_more = _signature(type(model).fit)
    own = {short(key): value for key, value in params.items() if short(key) in named}
    rest = {key: value for key, value in params.items() if short(key) not in named and takes_more}
    inner = inner_model(model)
    return own | (
        fit_arguments(inner[1], rest) if inner else {short(k): v for k, v in rest.items()}
    )


@cache
def _signature(fit: Callable[..., Any]) -> tuple[frozenset[str], bool]:
    parameters = inspect.signature(fit).parameters
    return frozenset(parameters), any(p.kind is p.VAR_KEYWORD for p in parameters.values())


def _requested(model: Any, params: Settings) -> dict[str, Any]:
    routing = get_routing_for_object(model)
    if isinstance(routing, MetadataRouter):
        return {name: params[name] for name in routing.consumes("fit", params)}
    # A request is True, False, None if it was never made, or the alias of the argument.
    keys = {
        name: name if ask in (True, None) else ask for name, ask in routing.fit.requests.items()
    }
    return {name: params[key] for name, key in keys.items() if key in params}


def request(estimator: Any, method: str, **wanted: bool) -> None:
    """Make routing requests for those arguments on which the user has made none."""
    if isinstance(estimator, BaseEstimator) and hasattr(estimator, f"set_{method}_request"):
        requests = getattr(BaseEstimator.get_metadata_routing(estimator), method).requests
        if unset := {name: ask for name, ask in wanted.items() if requests.get(name, 0) is None}:
            getattr(estimator, f"set_{method}_request")(**unset)


def request_weights(model: Any) -> None:
    """Where the user has not routed weights, send them to predictors, as without routing."""
    for part in parts(model).values():
        for method in ("fit", "score"):
            request(part, method, sample_weight=hasattr(part, "predict"))


def split_by_groups(model: Any, X: Any, y: Array, groups: Any) -> None:
    """Replace each outermost splitter that reads groups by its splits of these rows, in place.

    Without routing, most estimators have no other way to pass groups to their ``cv``.
    """
    outer: list[str] = []
    for prefix, part in sorted(parts(model).items(), key=lambda item: len(item[0])):
        if "cv" in getattr(part, "__dict__", ()) and not prefix.startswith(tuple(outer)):
            outer.append(prefix)
            if reads_groups(part.cv):
                cv = copy(part.cv)
                if getattr(cv, "n_splits", 0) > (count := len(np.unique(groups))) > 1:
                    cv.n_splits = count  # a small block has fewer groups than the whole table
                part.cv = list(cv.split(X, y, groups))


def reads_groups(cv: Any) -> bool:
    """A splitter from outside scikit-learn may read groups without saying so."""
    if isinstance(cv, str) or not hasattr(cv, "split"):
        return False
    foreign = not type(cv).__module__.startswith("sklearn")
    return foreign or bool(get_routing_for_object(cv).consumes("split", ["groups"]))
