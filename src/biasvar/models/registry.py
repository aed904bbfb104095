"""Finds the knobs of a model, however deep in pipelines and wrappers they lie."""

import inspect
import math
from dataclasses import dataclass
from typing import Any

from sklearn.base import is_classifier
from sklearn.ensemble import BaggingClassifier, BaggingRegressor
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from biasvar.exceptions import InputError
from biasvar.models.builtin import DEGREE, knobs_of
from biasvar.models.knob import Knob, is_number
from biasvar.models.logistic import overruled
from biasvar.models.named_models import parameter_path


@dataclass(frozen=True, eq=False)
class Dial:
    """A parameter of one model: its full name, its knob if it has one, and the present setting."""

    path: str
    knob: Knob | None
    current: Any

    @property
    def name(self) -> str:
        return self.path.rpartition("__")[2]

    def setting(self, number: Any) -> Any:
        """Return what ``set_params`` takes for one of the knob's numbers."""
        if self.knob and self.knob.write and is_number(number):
            return self.knob.write(number, self.current)
        return number

    def number(self, setting: Any) -> float | None:
        """Return the place of a setting on the knob, or None if it has none."""
        if setting is None:
            return -math.inf if self.knob and self.knob.simpler == "higher" else math.inf
        if self.knob and self.knob.read:
            return self.knob.read(setting)
        return setting if is_number(setting) else None

    def complexity(self, setting: Any) -> float | None:
        """Return a number that rises with complexity, or None if that is not known."""
        if self.knob is None or (number := self.number(setting)) is None:
            return None
        return number if self.knob.simpler == "lower" else -number


def dials_of(model: Any) -> list[Dial]:
    """Return the model's knobs, the main one first.

    A polynomial's degree leads, then the last step's knobs, then those of earlier steps.
    """
    found: dict[tuple[str, str], Dial] = {}
    for dial in _dials(model, ""):
        found.setdefault((dial.path, dial.knob.alias if dial.knob else ""), dial)
    return sorted(found.values(), key=lambda dial: dial.knob is not DEGREE)


def find_dial(model: Any, param: str | None) -> Dial | None:
    """Return the parameter of that full name, short name or alias; or else the main knob."""
    dials = dials_of(model)
    if param is None:
        return next(iter(dials), None)
    if not isinstance(param, str):
        raise InputError(f"param is {param!r}. Pass the name of one parameter.")
    params = _parameters(model)
    for dial in dials:
        alias = dial.knob and dial.knob.alias
        if dial.path == param or (param not in params and param in (dial.name, alias)):
            return dial
    path = param if param in params else parameter_path(model, param)
    return Dial(path, None, params[path])


def with_default_members(model: Any) -> Any:
    """Spell out the tree that bagging uses by default, in place, so that its knobs have names."""
    for part in (model, *_parameters(model).values()):
        if isinstance(part, BaggingRegressor | BaggingClassifier) and part.estimator is None:
            tree = DecisionTreeClassifier if is_classifier(part) else DecisionTreeRegressor
            part.set_params(estimator=tree())
    return model


def _dials(model: Any, prefix: str) -> list[Dial]:
    params = _parameters(model)
    if "param_grid" in params or "param_distributions" in params:
        return []  # a search would overwrite whatever was set inside it
    own = [
        Dial(prefix + k.param, k, params[k.param])
        for k in knobs_of(model)
        if k.param in params and not overruled(k.param, params)
    ]
    parts = [name for name, part in params.items() if "__" not in name and hasattr(part, "fit")]
    return own + [
        dial for name in parts[::-1] for dial in _dials(params[name], f"{prefix}{name}__")
    ]


def _parameters(model: Any) -> dict[str, Any]:
    """A skorch net lists only the arguments that were passed, so add its module's defaults."""
    params = dict(model.get_params()) if hasattr(model, "get_params") else {}
    for owner in ("module", "optimizer"):
        if inspect.isclass(params.get(owner)):
            for name, argument in inspect.signature(params[owner]).parameters.items():
                if argument.default is not argument.empty:
                    params.setdefault(f"{owner}__{name}", argument.default)
    return params
