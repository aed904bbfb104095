"""Edits to a model. One description gives both the changed model and the code for it."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import Any, TypeAlias


class Call:
    """A call of a class, to be made afresh each time that it is needed."""

    def __init__(self, kind: type, /, *args: Any, **kwargs: Any) -> None:
        self.kind, self.args, self.kwargs = kind, args, kwargs


@dataclass(frozen=True)
class Part:
    """A part of the model being edited. A `code` that starts with a star is spread in its list."""

    code: str
    get: Callable[[Any], Any]


WHOLE = Part("{}", lambda model: model)
FIRST_STEPS = Part("*{}.steps[:-1]", lambda model: model.steps[:-1])
LAST_STEP = Part("{}.steps[-1]", lambda model: model.steps[-1])
LAST_MODEL = Part("{}[-1]", lambda model: model[-1])


@dataclass(frozen=True, eq=False)
class Set:
    """Sets parameters, by their full names."""

    params: dict[str, Any]


@dataclass(frozen=True, eq=False)
class Member:
    """Stands for another edited copy of the model, as an argument of a `Call`."""

    edits: Sequence["Edit"]


Edit: TypeAlias = Set | Call
"""A `Call` replaces the model."""


def edited(model: Any, edits: Sequence[Edit]) -> Any:
    """Apply the edits to an unfitted model, which may be changed in place."""
    for edit in edits:
        if isinstance(edit, Set):
            model.set_params(**_value(edit.params, model))
        else:
            model = _value(edit, model)
    return model


def _value(node: Any, model: Any) -> Any:
    if isinstance(node, Call):
        return node.kind(*_value(node.args, model), **_value(node.kwargs, model))
    if isinstance(node, Part):
        return node.get(model)
    if isinstance(node, Member):
        return edited(deepcopy(model), node.edits)
    if isinstance(node, dict):
        return {key: _value(value, model) for key, value in node.items()}
    if isinstance(node, list | tuple):
        items: list[Any] = []
        for item in node:
            spread = isinstance(item, Part) and item.code.startswith("*")
            items += _value(item, model) if spread else [_value(item, model)]
        return type(node)(items)
    return node
