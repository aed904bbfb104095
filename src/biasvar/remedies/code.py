"""Edits to a model. One description gives both the changed model and the Python for it.

Whatever the user named appears in the code only inside string literals.
"""

import inspect
import keyword
import math
import textwrap
from collections.abc import Callable, Iterable, Sequence
from copy import deepcopy
from dataclasses import dataclass
from itertools import takewhile
from typing import Any, TypeAlias

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from biasvar.models.estimators import WeightedPipeline


class Call:
    """A call of a class or function, to be made afresh each time that it is needed."""

    def __init__(self, kind: Callable[..., Any], /, *args: Any, **kwargs: Any) -> None:
        self.kind, self.args, self.kwargs = kind, args, kwargs

    def with_params(self, **params: Any) -> "Call":
        return Call(self.kind, *self.args, **self.kwargs | params)


@dataclass(frozen=True)
class Part:
    """A part of the model being edited. A `code` that starts with a star is spread in its list."""

    code: str
    get: Callable[[Any], Any]


WHOLE = Part("{}", lambda model: model)
STEPS = Part("{}.steps", lambda model: model.steps)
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


def new_steps(pipeline: Pipeline, steps: Iterable[tuple[str, Call]]) -> list[tuple[str, Call]]:
    """Return steps to add to a pipeline, under names that it does not use."""
    taken = pipeline.named_steps
    return [(f"{name}{len(taken)}" if name in taken else name, step) for name, step in steps]


def plain_settings(edits: Sequence[Edit]) -> dict[str, Any] | None:
    """Return the edits as one dict for ``set_params``, or None if any builds or moves a model."""
    params: dict[str, Any] = {}
    for edit in edits:
        if not isinstance(edit, Set) or not _is_plain(list(edit.params.values())):
            return None
        params |= edit.params
    return params


def _is_plain(node: Any) -> bool:
    if isinstance(node, list | tuple):
        return all(map(_is_plain, node))
    return not isinstance(node, Call | Part | Member)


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


WIDTH = 68
"""The longest expression on one line. It leaves room for an indent or an assignment."""
COPIERS: dict[str, Callable[..., Any]] = {"clone(model)": clone, "deepcopy(model)": deepcopy}


def code_for(edits: Sequence[Edit], copy: str = "clone(model)") -> str:
    """Return code that rebinds `model` to the edited model, and leaves the old one as it was.

    `copy` is the expression for an unfitted copy of the old one.

    Examples
    --------
    >>> print(code_for([Set({"max_depth": 3})]))
    from sklearn.base import clone
    <BLANKLINE>
    model = clone(model)
    model.set_params(max_depth=3)
    """
    script = _Script(copy)
    script.assign("model", edits)
    imports = [
        f"from {module} import {', '.join(sorted(names))}"
        for module, names in sorted(script.imports.items())
    ]
    return "\n".join([*imports, "", *script.definitions, *script.lines]).strip()


class _Script:
    def __init__(self, copy: str) -> None:
        self.copy = copy
        self.imports: dict[str, set[str]] = {}
        self.definitions: list[str] = []
        self.lines: list[str] = []
        self.members = 0
        self.owned: set[str] = set()

    def assign(self, name: str, edits: Sequence[Edit]) -> None:
        for edit in _merged(edits):
            if isinstance(edit, Set):
                self._own(name)
                line = _bracketed(f"{name}.set_params(", self._keywords(edit.params, name), ")")
            else:
                line = f"{name} = {self._write(edit, name)}"
            self.lines.append(line)
            self.owned.add(name)
        self._own(name)

    def _own(self, name: str) -> None:
        """Make `name` a copy of the user's model, unless it already holds one of ours."""
        if name not in self.owned:
            if function := COPIERS.get(self.copy):
                self._imported(function)
            self.lines.append(f"{name} = {self.copy}")
            self.owned.add(name)

    def _write(self, node: Any, name: str) -> str:
        if isinstance(node, Call):
            arguments = [self._write(argument, name) for argument in node.args]
            arguments += self._keywords(node.kwargs, name)
            return _bracketed(f"{self._imported(node.kind)}(", arguments, ")")
        if isinstance(node, Part):
            self._own(name)
            return node.code.format(name)
        if isinstance(node, Member):
            self.members += 1
            self.assign(member := f"member_{self.members}", node.edits)
            return member
        if isinstance(node, dict):
            pairs = [f"{_literal(key)}: {self._write(value, name)}" for key, value in node.items()]
            return _bracketed("{", pairs, "}")
        if isinstance(node, list):
            return _bracketed("[", [self._write(item, name) for item in node], "]")
        if isinstance(node, tuple):
            items = [self._write(item, name) for item in node]
            return f"({items[0]},)" if len(items) == 1 else _bracketed("(", items, ")")
        return self._imported(node) if callable(node) else _literal(node)

    def _keywords(self, params: dict[str, Any], name: str) -> list[str]:
        written = {key: self._write(value, name) for key, value in params.items()}
        return [
            f"{key}={value}"
            if key.isascii() and key.isidentifier() and not keyword.iskeyword(key)
            else f"**{{{_literal(key)}: {value}}}"
            for key, value in written.items()
        ]

    def _imported(self, thing: Any) -> str:
        if thing is WeightedPipeline:  # Its few lines are not worth a dependency on biasvar.
            self._imported(Pipeline)
            self.definitions = [inspect.getsource(thing)]
            return str(thing.__name__)
        public = takewhile(lambda part: not part.startswith("_"), thing.__module__.split("."))
        self.imports.setdefault(".".join(public), set()).add(thing.__name__)
        return str(thing.__name__)


def _merged(edits: Sequence[Edit]) -> list[Edit]:
    """Join neighbouring settings, unless the later ones read the model that the earlier left."""
    merged: list[Edit] = []
    for edit in edits:
        last = merged[-1] if merged else None
        params = plain_settings([edit])
        if params and isinstance(last, Set):
            merged[-1] = Set(last.params | params)
        elif params and (call := _built_with(last, params)):
            merged[-1] = call
        else:
            merged.append(edit)
    return merged


def _built_with(call: Any, params: dict[str, Any]) -> Call | None:
    """Write settings into the call that makes the model, if all are of its last estimator."""
    if not isinstance(call, Call):
        return None
    if call.kind is not Pipeline:
        plain = not any("__" in key for key in params)
        return call.with_params(**params) if plain else None
    *first, last = call.args[0]
    if not isinstance(last, tuple) or not all(key.startswith(f"{last[0]}__") for key in params):
        return None
    inner = _built_with(last[1], {key.partition("__")[2]: value for key, value in params.items()})
    return inner and Call(Pipeline, [*first, (last[0], inner)])


def _literal(value: Any) -> str:
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, float) and not math.isfinite(value):
        return f"float('{value}')"
    if not isinstance(value, str | int | float | None):
        raise TypeError(f"A {type(value).__name__} cannot be written as code.")
    return ascii(str(value) if isinstance(value, str) else value)


def _bracketed(opening: str, items: Sequence[str], closing: str) -> str:
    line = f"{opening}{', '.join(items)}{closing}"
    short = len(line) <= WIDTH and "\n" not in line
    if short or not items or (len(items) == 1 and items[0].startswith("[")):
        return line
    lines = [f"{items[0]},"]
    packed = opening == "[" and not any("(" in item or "\n" in item for item in items)
    for item in items[1:]:
        if packed and len(lines[-1]) + len(item) < WIDTH - 8:
            lines[-1] += f" {item},"
        else:
            lines.append(f"{item},")
    body = textwrap.indent("".join(f"{line}\n" for line in lines), "    ")
    return f"{opening}\n{body}{closing}"
