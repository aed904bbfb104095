"""A user's model as a spec for fresh, seeded copies of it."""

from __future__ import annotations

import inspect
from copy import deepcopy
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

from sklearn import get_config
from sklearn.base import BaseEstimator, clone
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from biasvar.data.target import Task
from biasvar.exceptions import InputError
from biasvar.models.networks import built_network, is_from, refuse_built_network

SELF_CONTAINED = ("sklearn", "lightgbm", "xgboost", "biasvar")
"""Packages whose models draw only on their own seed, and so can be fitted in threads."""
MOSTLY_PYTHON = ("HistGradientBoosting", "MLP", "GridSearch", "RandomizedSearch")


@dataclass(frozen=True, eq=False)
class ModelSpec:
    """An unfitted model, and what is needed to copy it for each fit.

    Attributes
    ----------
    model
        An unfitted copy of the user's model, or the user's function that returns one.
    seeds
        The ``random_state`` parameters left open. A seed that the user set is part of the model.
    workers
        The ``n_jobs`` parameters, held at one because the runner owns the cores.
    mostly_python
        Whether fitting holds Python's lock so often that threads gain nothing.
    network, numbered_classes
        Whether the model needs the target in the user's own type and shape, or as 0, 1, 2...
    """

    model: Any
    seeds: tuple[str, ...]
    workers: tuple[str, ...]
    thread_safe: bool
    mostly_python: bool = False
    network: bool = False
    numbered_classes: bool = False

    @classmethod
    def of(cls, model: Any) -> ModelSpec:
        """Check a model, or a function that returns one, and leave it untouched."""
        if inspect.isclass(model):
            raise InputError(
                f"{model.__name__} is a class, not a model. Pass an instance: {model.__name__}()."
            )
        factory = callable(model) and not hasattr(model, "fit")
        example = model() if factory else model
        for method in ("fit", "predict"):
            if not hasattr(example, method):
                raise InputError(
                    f"The model is a {type(example).__name__}, which has no {method} method. "
                    "Pass a scikit-learn-compatible model, or a function that returns one."
                )
        params = example.get_params() if hasattr(example, "get_params") else {}
        if isinstance(final_step(example), FrozenEstimator):
            raise InputError("A FrozenEstimator cannot be refitted. Pass the model inside it.")
        parts = [example, *(value for value in params.values() if hasattr(value, "fit"))]
        _check_fresh(parts, model() if factory else None)
        named = {key: key.rpartition("__")[2] for key in params}
        return cls(
            model=model if factory else clone(model, safe=False),
            seeds=tuple(k for k in params if named[k] == "random_state" and params[k] is None),
            workers=tuple(
                key
                for key in params
                if named[key] == "n_jobs" and params[key] != 1 and _uses_cores(example, params, key)
            ),
            thread_safe=not factory
            and all(type(part).__module__.split(".")[0] in SELF_CONTAINED for part in parts),
            mostly_python=any(type(part).__name__.startswith(MOSTLY_PYTHON) for part in parts),
            network=is_from(final_step(example), "skorch"),
            numbered_classes=is_from(final_step(example), "xgboost"),
        )

    def fresh(self) -> Any:
        """Return an unfitted copy with the user's own settings."""
        return deepcopy(self.model) if hasattr(self.model, "fit") else self.model()

    def build(self, seed: int) -> Any:
        """Return an unfitted copy for one fit."""
        model = self.fresh()
        if settings := dict.fromkeys(self.seeds, seed) | dict.fromkeys(self.workers, 1):
            model.set_params(**settings)
        if self.network:
            final_step(model).verbose = 0
        if _routing():
            _request_weights(model)
        return model

    def reseeded(self) -> ModelSpec:
        """Return the spec with the user's own seeds opened too."""
        model = self.fresh()
        params = model.get_params() if hasattr(model, "get_params") else {}
        return replace(self, seeds=tuple(k for k in params if k.split("__")[-1] == "random_state"))

    @property
    def name(self) -> str:
        return type(final_step(self.fresh())).__name__

    @property
    def task(self) -> Task | None:
        """The task that the model declares, if it declares one."""
        try:
            kind = get_tags(self.fresh()).estimator_type
        except AttributeError:
            return None
        tasks: dict[str, Task] = {"classifier": "classification", "regressor": "regression"}
        return tasks.get(kind)

    @property
    def has_probabilities(self) -> bool:
        return hasattr(self.fresh(), "predict_proba")

    def default_loss(self, task: Task) -> str:
        if task == "regression":
            return "squared"
        return "brier" if self.has_probabilities else "zero_one"


def final_step(model: Any) -> Any:
    """Return the model at the end of any nest of pipelines."""
    return final_step(model[-1]) if isinstance(model, Pipeline) else model


def weight_parameter(model: Any) -> str | None:
    """Return the argument of ``fit`` that takes row weights, or None if there is none."""
    if isinstance(model, Pipeline):
        inner = weight_parameter(model[-1])
        return inner and (inner if _routing() else f"{model.steps[-1][0]}__{inner}")
    parameters = inspect.signature(model.fit).parameters
    if "sample_weight" in parameters:
        return "sample_weight"
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
        inner = getattr(model, "estimator", None) or getattr(model, "regressor", None)
        return "sample_weight" if inner is None else weight_parameter(inner)
    return None


def _routing() -> bool:
    return bool(get_config()["enable_metadata_routing"])


def _request_weights(model: Any) -> None:
    """Where the user has not routed weights, send them to predictors, as without routing."""
    parts = model.get_params().values() if hasattr(model, "get_params") else ()
    for part, method in product(parts, ("fit", "score")):
        if isinstance(part, BaseEstimator) and hasattr(part, f"set_{method}_request"):
            requests = getattr(part._get_metadata_request(), method).requests
            if requests.get("sample_weight", False) is None:
                getattr(part, f"set_{method}_request")(sample_weight=hasattr(part, "predict"))


def _check_fresh(parts: list[Any], twin: Any) -> None:
    """`twin` is a second product of the user's function, if the model came as one."""
    if twin is parts[0]:
        raise InputError("The function returns the same object each time. Build a new model in it.")
    for network in (built_network(part) for part in parts):
        if network is not None and (twin is None or built_network(final_step(twin)) is network):
            refuse_built_network(network)


def _uses_cores(model: Any, params: dict[str, Any], key: str) -> bool:
    """None means one core to scikit-learn, but every core to LightGBM and XGBoost."""
    owner = params.get(key.rpartition("__")[0], model)
    return params[key] is not None or not type(owner).__module__.startswith("sklearn")
