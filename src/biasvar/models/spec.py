"""A user's model as a specification for fresh, seeded copies of it."""

from __future__ import annotations

import inspect
from collections.abc import Iterator, Mapping
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.ensemble import StackingClassifier, StackingRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from biasvar.data.dataset import Dataset
from biasvar.data.target import Task
from biasvar.exceptions import InputError
from biasvar.losses import Objective, loss_for
from biasvar.models import routing
from biasvar.models.family import (
    Settings,
    family_of,
    known_families,
    last_estimator,
    objective_of,
    package_of,
    parameters,
    parts,
    searched,
    settings,
    spelling,
)
from biasvar.models.reweighting import described

STACKS = (StackingClassifier, StackingRegressor)


@dataclass(frozen=True, eq=False)
class ModelSpec:
    """An unfitted model, and what is needed to copy it for each fit.

    Attributes
    ----------
    model
        An unfitted copy of the user's model, or the user's function that returns one.
    seeds
        The seed parameters left open. A seed that the user set is part of the model.
    overrides
        Settings that hold each fit to one core, since the runner owns the cores, and silence it.
    thread_safe, target
        As in `Family`, for the whole model.
    pairwise
        Whether the features are a precomputed kernel or distances.
    takes_fit_params
        Whether the user's ``fit_params`` are meant for this model.
    """

    model: Any
    seeds: tuple[str, ...] = ()
    overrides: Any = field(default_factory=dict)
    thread_safe: bool = False
    target: str = "labels"
    pairwise: bool = False
    takes_fit_params: bool = False

    @classmethod
    def of(cls, model: Any) -> ModelSpec:
        """Check a model, or a function that returns one, and leave it untouched."""
        if inspect.isclass(model):
            raise InputError(
                f"{model.__name__} is a class, not a model. Pass an instance: {model.__name__}()."
            )
        factory = callable(model) and not hasattr(model, "fit")
        example = model() if factory else unfitted_copy(model)
        inside = parts(example)
        for part in inside.values():
            # Until its default is spelled out, an unfitted stack hides its predict methods.
            if isinstance(part, STACKS) and part.final_estimator is None:
                part.final_estimator = LogisticRegression() if is_classifier(part) else RidgeCV()
        for method in ("fit", "predict"):
            if not hasattr(example, method):
                raise InputError(
                    f"The model is a {type(example).__name__}, which has no {method} method. "
                    "Pass a scikit-learn-compatible model, or a function that returns one."
                )
        _refuse_fitted_predictors(inside)
        _refuse_shared_state(inside, model() if factory else None)
        tags = _tags(example)
        return cls(
            model=model if factory else example,
            seeds=tuple(key for key, seed in _seeds(inside).items() if seed is None),
            overrides={
                prefix + spelling(part, name): value
                for prefix, part in inside.items()
                for name, value in _overrides(part).items()
            },
            thread_safe=not factory and all(map(_self_contained, inside.values())),
            target=family_of(last_estimator(example)).target,
            pairwise=bool(tags and tags.input_tags.pairwise),
            takes_fit_params=True,
        )

    def fresh(self) -> Any:
        """Return an unfitted copy with the user's own settings."""
        return deepcopy(self.model) if hasattr(self.model, "fit") else self.model()

    def build(self, seed: int) -> Any:
        """Return an unfitted copy for one fit."""
        model = self.fresh()
        if changes := dict.fromkeys(self.seeds, seed) | dict(self.overrides):
            model.set_params(**changes)
        if routing.routing_enabled():
            routing.request_weights(model)
        return model

    def reseeded(self) -> ModelSpec:
        """Return the spec with the user's own seeds opened too."""
        return replace(self, seeds=tuple(_seeds(parts(self.example))))

    @cached_property
    def example(self) -> Any:
        """A copy to look at, never to change or fit."""
        return self.model if hasattr(self.model, "fit") else self.model()

    @property
    def name(self) -> str:
        return type(final_step(self.example)).__name__

    @property
    def task(self) -> Task | None:
        """The task that the model declares, if it declares one."""
        return _task(self.example)

    @property
    def has_probabilities(self) -> bool:
        return hasattr(self.example, "predict_proba")

    @property
    def objective(self) -> Objective:
        """What the model minimises, if it is a regressor."""
        return objective_of(self.example)

    @property
    def reweighting(self) -> tuple[str, ...]:
        """The settings and samplers that weight the classes, in words."""
        return described(self.example)

    def default_loss(self, task: Task) -> str:
        if task == "regression":
            return loss_for(self.objective).name
        return "brier" if self.has_probabilities else "zero_one"

    def check(self, data: Dataset) -> None:
        """Raise an `InputError` if the model cannot take the data's weights or fit arguments."""
        if data.fit_weights is None and not data.fit_params:
            return
        model = self.build(0)
        if data.fit_weights is not None and not weight_parameter(model):
            raise InputError(
                f"{self.name} cannot be fitted with weights. Leave them out, use only weights "
                "of 0 and 1, or choose a model whose fit takes sample_weight."
            )
        continued = {family.continues for family in known_families().values()}
        for key, value in data.fit_params.items():
            if routing.short(key) in continued and value is not None:
                raise _already_fitted(f"fit_params holds {key}, a model that is already fitted")
            if routing.short(key) != "groups" and not routing.fit_arguments(model, {key: value}):
                asks = "requests" if routing.routing_enabled() else "takes"
                raise InputError(
                    f"fit_params holds {key!r}, but no fit method of {self.name} {asks} it. "
                    "Check the name; for a step before the last, write 'step__name'."
                )


def unfitted_copy(model: Any) -> Any:
    """Return scikit-learn's ``clone`` of a model, also where a part of it breaks ``clone``."""
    if any(family_of(part).clone for part in parts(model).values()):
        model = deepcopy(model)
        for part in parts(model).values():
            if copy := family_of(part).clone:
                part.__sklearn_clone__ = partial(copy, part)
    return clone(model, safe=False)


def final_step(model: Any) -> Any:
    """Return the model at the end of any nest of pipelines."""
    return final_step(model[-1]) if isinstance(model, Pipeline) else model


def weight_parameter(model: Any) -> str | None:
    """Return the argument of ``fit`` that takes row weights, or None if there is none."""
    if routing.routing_enabled():
        routing.request_weights(model := deepcopy(model))
    return next(iter(routing.fit_arguments(model, {"sample_weight": None})), None)


def _tags(model: Any) -> Any:
    try:
        return get_tags(model)
    except AttributeError:
        return None


def _task(model: Any) -> Task | None:
    tasks: dict[str, Task] = {"classifier": "classification", "regressor": "regression"}
    return tasks.get(getattr(_tags(model), "estimator_type", ""))


def _seeds(inside: Settings) -> dict[str, Any]:
    """Return every seed parameter's value, by its full name."""
    return {
        prefix + spelling(part, name): own[name]
        for prefix, part in inside.items()
        if (name := family_of(part).seed) in (own := settings(part))
    }


def _overrides(part: Any) -> dict[str, Any]:
    family, own = family_of(part), settings(part)
    changes = dict(family.quiet(own)) if family.quiet else {}
    if not family.quiet and own.get("verbose"):
        changes["verbose"] = False
    # None means one core to scikit-learn, but every core to the boosting libraries.
    serial = (1, None) if package_of(type(part)) == "sklearn" else (1,)
    if own.get(family.threads, 1) not in serial:
        changes[family.threads] = 1
    return changes


def _held(value: Any) -> Iterator[Any]:
    """Yield what a setting holds, however deep in lists and dicts."""
    if isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _held(item)
    else:
        yield value


def _searched_estimators(part: Any) -> list[Any]:
    values = [value for value in _held(searched(part)) if hasattr(value, "get_params")]
    return [inner for value in values for inner in parts(value).values()]


def _self_contained(part: Any) -> bool:
    """Say whether an estimator is sure to leave the global random generators alone."""
    if isinstance(part, FrozenEstimator):
        return all(map(_self_contained, parts(part.estimator).values()))
    if not family_of(part).thread_safe or _searched_estimators(part):
        return False
    return not any(map(_may_draw, _held(parameters(part))))


def _may_draw(value: Any) -> bool:
    """Say whether a setting is a function or a splitter that may shuffle without a seed."""
    if hasattr(value, "get_params") or isinstance(value, type | np.ufunc | str):
        return False
    if hasattr(value, "split"):
        unseeded = getattr(value, "random_state", 0) is None and getattr(value, "shuffle", True)
        return bool(unseeded) or package_of(type(value)) != "sklearn"
    if inspect.isfunction(value) and value.__module__.startswith("sklearn"):
        return "random_state" in inspect.signature(value).parameters
    return callable(value) and package_of(type(value)) != "sklearn"


def _refuse_fitted_predictors(inside: Settings) -> None:
    """A frozen transformer, such as a pretrained encoder, is fine."""
    everything = [*inside.values(), *(e for p in inside.values() for e in _searched_estimators(p))]
    steps = [step for p in everything if isinstance(p, Pipeline) for _, step in p.steps[:-1]]
    for part in everything:
        if isinstance(part, FrozenEstimator) and not any(part is step for step in steps):
            if _task(part) or part is last_estimator(inside[""]):
                name = type(final_step(part.estimator)).__name__
                raise _already_fitted(f"The model holds a FrozenEstimator of a {name}")
        elif str(getattr(part, "cv", None)) == "prefit":
            raise _already_fitted(f"{type(part).__name__} has cv='prefit'")


def _already_fitted(what: str) -> InputError:
    return InputError(
        f"{what}. It cannot be refitted, and may have seen the validation rows. Pass the model "
        "unfitted, or judge it as it is with diagnose_fitted(model, train=..., validation=...)."
    )


def _refuse_shared_state(inside: Settings, twin: Any) -> None:
    """`twin` is a second product of the user's function, if the model came as one."""
    if twin is inside[""]:
        raise InputError("The function returns the same object each time. Build a new model in it.")
    twins = inside if twin is None else parts(twin)
    for prefix, part in inside.items():
        built = family_of(part).built_network
        if built and (network := built(part)) is not None and built(twins[prefix]) is network:
            raise InputError(
                f"The model holds a {type(network).__name__} that is already built, so every fit "
                "would start from its weights, which may have seen the validation rows. Give the "
                "wrapper the network's class or a function that builds it, or pass a function "
                "that returns a fresh model."
            )
