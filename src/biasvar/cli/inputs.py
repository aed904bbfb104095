"""From the words of a command line to what the public functions take: a table and models."""

import ast
import importlib
import inspect
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from operator import attrgetter
from pathlib import Path
from typing import Any

import pandas as pd

from biasvar.cli.options import Model
from biasvar.data.target import Task
from biasvar.exceptions import InputError, describe, suggest
from biasvar.io.options import Column
from biasvar.io.read_table import Table, load_table
from biasvar.models.named_models import find_parameter, named_model, set_parameters
from biasvar.models.spec import ModelSpec
from biasvar.remedies.result import Remedy
from biasvar.saving import FilePath
from biasvar.words import option, quoted

_ROLES = {"groups": "groups", "time": "time", "weights": "sample_weight"}
_WORDS = {"true": True, "false": False, "none": None, "null": None}


@dataclass(frozen=True, eq=False)
class Problem:
    """Features, a target, and an account of where they came from.

    Attributes
    ----------
    row_options
        The values of ``groups``, ``time`` and ``sample_weight``, where a column was named for them.
    kinds
        Each column's type, or its role if it is not a feature or the target.
    aside
        The columns that were asked for by name and are no features, such as stored predictions.
    """

    X: pd.DataFrame
    y: pd.Series
    source: str
    kinds: dict[str, str]
    notes: tuple[str, ...]
    row_options: dict[str, Any]
    test: tuple[pd.DataFrame, pd.Series] | None = None
    aside: pd.DataFrame = field(default_factory=pd.DataFrame)

    def account(self) -> tuple[str, ...]:
        """Say what was read, for a result that has no provenance of its own."""
        kinds = "; ".join(
            f"{kind}: {quoted((name for name, its in self.kinds.items() if its == kind), most=8)}"
            for kind in dict.fromkeys(self.kinds.values())
        )
        return (f"Read {len(self.y):,} rows from {self.source} ({kinds}).", *self.notes)


def read_problem(
    path: FilePath,
    *,
    target: Column,
    groups: Column | None = None,
    time: Column | None = None,
    weights: Column | None = None,
    drop: Sequence[Column] = (),
    keep: Sequence[Column] = (),
    categories: Sequence[Column] = (),
    aside: Sequence[Column] = (),
    test: FilePath | None = None,
    **reading: Any,
) -> Problem:
    """Read a table, and part it into features, target and the columns that guide the splits."""
    named = {"target": target, "groups": groups, "time": time, "weights": weights}
    wanted = {role: name for role, name in named.items() if name is not None}
    keep = [*keep, *aside, *wanted.values()]
    table = load_table(
        path, target, time=time, drop=drop, keep=keep, categories=categories, **reading
    )
    labels = {role: table.column(name) for role, name in wanted.items()}
    target = labels.pop("target")
    if clash := [role for role, label in labels.items() if label == target]:
        raise InputError(f"Column {target!r} is both the target and --{clash[0]}. Choose another.")
    apart = [table.column(name) for name in aside]
    X = table.frame.drop(columns=[target, *labels.values(), *apart])
    roles = dict.fromkeys(apart, "set aside") | {label: role for role, label in labels.items()}
    notes = list(table.notes)
    if drop:
        notes.append(f"Left out on request: {quoted(drop, most=20)}.")
    held_out = None
    if test is not None:
        columns = [*X.columns, target]
        as_written = [label for label in map(table.column, categories) if label in columns]
        other = _read_alike(test, table, columns, reading | {"categories": as_written})
        held_out = other.frame[X.columns], other.frame[target]
        notes += [f"In {other.name}: {note}" for note in other.notes]
    return Problem(
        X=X,
        y=table.frame[target].rename(str(target)),
        source=table.name,
        kinds={str(label): roles.get(label, kind) for label, kind in table.kinds.items()},
        notes=tuple(notes),
        row_options={_ROLES[role]: table.frame[label] for role, label in labels.items()},
        test=held_out,
        aside=table.frame[apart],
    )


def demo_problem() -> Problem:
    """Return the diabetes table of Efron and others (2004), which ships with scikit-learn."""
    from sklearn.datasets import load_diabetes

    X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
    y = y.rename("progression")
    kinds = dict.fromkeys([*X.columns, y.name], "number")
    return Problem(X, y, "scikit-learn's diabetes table", kinds, (), {})


def is_imported(choice: Model) -> bool:
    """Tell whether the name is ``module:attribute`` and not one of the named models."""
    return ":" in choice.model


def several_models(words: Sequence[str], settings: Sequence[str]) -> dict[str, Model]:
    """Read names that may carry settings of their own, as in "tree max_depth=3"."""
    labels = listed(words)
    if len(set(labels)) < max(len(labels), 2):
        raise InputError(f"--model got {quoted(labels)}. Name two or more different models.")
    split = {label: re.split(r"\s+(?=\w+=)", label) for label in labels}
    return {
        label: Model(model=name, set=(*settings, *own)) for label, (name, *own) in split.items()
    }


def model_from(choice: Model, task: Task | None) -> Any:
    """Return the model with its settings applied. Only an imported one can do without `task`."""
    name, params = choice.model, dict(map(_setting, choice.set))
    if not is_imported(choice):
        assert task is not None
        return named_model(name, task, **params)
    model = _imported(name)
    try:
        # A class or a function is called here, so that its failure is put down to --model.
        instance = model() if _needs_calling(model) else model
    except Exception as error:
        raise _not_loaded(name, error) from error
    spec = ModelSpec.of(instance if inspect.isclass(model) else model)
    if task and spec.task not in (None, task):
        raise InputError(f"--task is {task}, but {name} does {spec.task}. Leave --task out.")
    if params:
        instance = spec.fresh()
        set_parameters(instance, params)
    return instance if params or inspect.isclass(model) else model


def with_origin(remedy: Remedy, choice: Model, task: str) -> Remedy:
    """Start code that changes `model` with the lines that make it, so that it runs as pasted."""
    names = [node for node in ast.walk(ast.parse(remedy.code)) if isinstance(node, ast.Name)]
    if not any(node.id == "model" and isinstance(node.ctx, ast.Load) for node in names):
        return remedy
    name, params = choice.model, dict(map(_setting, choice.set))
    if is_imported(choice):
        return replace(remedy, code=f"{_import_code(name, params)}\n\n{remedy.code}")
    arguments = [repr(name), repr(task), *(f"{key}={value!r}" for key, value in params.items())]
    origin = f"from biasvar import named_model\n\nmodel = named_model({', '.join(arguments)})"
    return replace(remedy, code=f"{origin}\n\n{remedy.code}", needs_biasvar=True)


def listed(words: Sequence[str]) -> list[str]:
    """Split words at their commas, except inside brackets."""
    parts = (part.strip() for word in words for part in re.split(r",(?![^(\[]*[)\]])", word))
    return [part for part in parts if part]


def literal(text: str) -> Any:
    """Read a number, tuple, truth value or None; anything else is a string.

    Examples
    --------
    >>> [literal(text) for text in ("3", "1e-2", "none", "(64, 32)", "gini")]
    [3, 0.01, None, (64, 32), 'gini']
    """
    text = text.strip()
    try:
        return _WORDS[text.lower()] if text.lower() in _WORDS else ast.literal_eval(text)
    except (ValueError, SyntaxError, TypeError):
        return text


def _read_alike(path: FilePath, first: Table, columns: list[Column], reading: dict) -> Table:
    """Read a second file so that `columns` have the names, types and spellings of the first."""
    table = load_table(path, first.target, keep=columns, like=first, **reading)
    frame = pd.DataFrame({label: table.frame[table.column(label)] for label in columns})
    faults = []
    for label in columns:
        kind, other = first.kinds[label], table.kinds[table.column(label)]
        if first.frame[label].dtype == bool and frame[label].dtype == "str":
            truth = frame[label].str.lower().map({"true": 1.0, "false": 0.0})
            if truth.count() == frame[label].count():
                frame[label] = truth
            else:
                kind = "true or false"
        if kind not in ("category", "text") and other != kind and frame[label].count():
            faults.append(
                f"Column {label!r} is read as {kind} in {first.name} but as {other} in "
                f"{table.name}. Correct it, or name its blanks with {option('missing')}."
            )
    if faults:
        raise InputError("\n".join(faults))
    return replace(table, frame=frame)


def _setting(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not (name.strip() and equals):
        raise InputError(f"--set got {text!r}. Write name=value, as in --set max_depth=5.")
    return name.strip(), literal(value)


def _module_and_attribute(name: str) -> tuple[str, str]:
    module, _, attribute = name.rpartition(":")
    return module.removesuffix(".py"), attribute


def _needs_calling(model: Any) -> bool:
    return inspect.isclass(model) or (callable(model) and not hasattr(model, "fit"))


def _imported(name: str) -> Any:
    module, attribute = _module_and_attribute(name)
    if (here := str(Path.cwd())) not in sys.path:
        sys.path.insert(0, here)
    try:
        loaded = importlib.import_module(module)
        if hasattr(loaded, attribute.partition(".")[0]):
            return attrgetter(attribute)(loaded)
    except Exception as error:
        raise _not_loaded(name, error) from error
    public = [each for each in vars(loaded) if not each.startswith("_")]
    hint = suggest(attribute, public) if public else "Define the model there."
    raise InputError(f"Module {module!r} has nothing called {attribute!r}. {hint}")


def _not_loaded(name: str, error: Exception) -> InputError:
    return InputError(
        f"Cannot load the model {name!r}: {describe(error)}. Write module:attribute, for a "
        "module that can be imported from this folder."
    )


def _import_code(name: str, params: dict[str, Any]) -> str:
    """Return Python that makes what `model_from` does, and leaves the user's object unchanged."""
    module, attribute = _module_and_attribute(name)
    model, first = _imported(name), attribute.partition(".")[0]
    if all(part.isidentifier() for part in module.split(".")):
        imports, made = [f"from {module} import {first}"], attribute
    else:  # such as my-models.py
        imports = ["from importlib import import_module"]
        made = f"import_module({module!r}).{attribute}"
    if params and not _needs_calling(model):
        imports, made = ["from copy import deepcopy", *imports], f"deepcopy({made})"
    elif params or inspect.isclass(model):
        made += "()"
    lines = imports if made == "model" else [*imports, "", f"model = {made}"]
    if params:
        instance = model() if _needs_calling(model) else model
        paths = [f"{find_parameter(instance, key)[0]}={value!r}" for key, value in params.items()]
        lines.append(f"model.set_params({', '.join(paths)})")
    return "\n".join(lines)
