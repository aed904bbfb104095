"""Finds the knobs of a model, however deep in pipelines and wrappers they lie."""

import math
from dataclasses import dataclass
from typing import Any

from sklearn.base import is_classifier
from sklearn.ensemble import BaggingClassifier, BaggingRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from biasvar.exceptions import InputError
from biasvar.models.family import family_of, parameters, parts, searched, spelling
from biasvar.models.knobs import DEGREE, Knob, is_number
from biasvar.models.logistic import overruled
from biasvar.models.named_models import find_parameter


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
        if self.knob and self.knob.share_of and isinstance(setting, float):
            return None  # the count that a share stands for depends on the data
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
    listed = parameters(model, deep=True)
    for dial in dials:
        if param not in listed and param in (dial.name, dial.knob and dial.knob.alias):
            return dial
    path, current = find_parameter(model, param)
    return next((dial for dial in dials if dial.path == path), Dial(path, None, current))


def with_default_members(model: Any) -> Any:
    """Spell out the tree that bagging uses by default, in place, so that its knobs have names."""
    for part in parts(model).values():
        bagging = isinstance(part, BaggingRegressor | BaggingClassifier)
        if bagging and family_of(part).kind == "forest" and part.estimator is None:
            tree = DecisionTreeClassifier if is_classifier(part) else DecisionTreeRegressor
            part.set_params(estimator=tree())
    return model


def _dials(model: Any, prefix: str) -> list[Dial]:
    if searched(model) or isinstance(model, FrozenEstimator):
        return []  # whatever was set inside would be overwritten or ignored
    params = parameters(model, deep=True)
    spelled = [(spelling(model, knob.param), knob) for knob in family_of(model).knobs]
    own = [
        Dial(prefix + name, knob, params[name])
        for name, knob in spelled
        if name in params and not overruled(name, params)
    ]
    inner = [name for name, part in params.items() if "__" not in name and hasattr(part, "fit")]
    return own + [
        dial for name in inner[::-1] for dial in _dials(params[name], f"{prefix}{name}__")
    ]
