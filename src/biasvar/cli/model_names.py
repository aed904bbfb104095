"""From the words of a command line to a model."""

import ast
import importlib
import inspect
import sys
from collections.abc import Sequence
from functools import reduce
from pathlib import Path
from typing import Any

from biasvar.data.target import Task, infer_task
from biasvar.exceptions import InputError, describe, suggest
from biasvar.losses import get_loss
from biasvar.models.named_models import named_model, set_parameters
from biasvar.models.spec import ModelSpec

_WORDS = {"true": True, "false": False, "none": None, "null": None}


def is_imported(name: str) -> bool:
    """Whether a name is ``module:attribute`` rather than one of the catalogue's."""
    return ":" in name


def model_from(
    name: str, settings: Sequence[str], y: Any, task: Task | None, loss: str | None
) -> Any:
    """Return a named or imported model, with each ``name=value`` of `settings` applied."""
    params = dict(map(_setting, settings))
    if not is_imported(name):
        return named_model(name, task or _implied_task(y, loss), **params)
    model = _imported(name)
    spec = ModelSpec.of(model)
    if task and spec.task not in (None, task):
        raise InputError(f"--task is {task}, but {name} does {spec.task}. Leave --task out.")
    if params:
        model = spec.fresh()
        set_parameters(model, params)
    return model


def with_origin(code: str, name: str, settings: Sequence[str], task: str) -> str:
    """Start code that changes `model` with the line that makes it, which no command's user has."""
    names = [node for node in ast.walk(ast.parse(code)) if isinstance(node, ast.Name)]
    if is_imported(name) or not any(n.id == "model" and isinstance(n.ctx, ast.Load) for n in names):
        return code
    arguments = [
        repr(name),
        repr(task),
        *(f"{k}={v!r}" for k, v in dict(map(_setting, settings)).items()),
    ]
    imports, _, rest = code.partition("\n\n") if code.startswith("from ") else ("", "", code)
    lines = ["from biasvar import named_model", *imports.splitlines(), ""]
    return "\n".join([*lines, f"model = named_model({', '.join(arguments)})", rest])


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


def _setting(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not (name.strip() and equals):
        raise InputError(f"--set got {text!r}. Write name=value, as in --set max_depth=5.")
    return name.strip(), literal(value)


def _implied_task(y: Any, loss: str | None) -> Task:
    if loss is None:
        return infer_task(y)
    return "regression" if get_loss(loss).output == "values" else "classification"


def _imported(name: str) -> Any:
    module, _, attribute = name.rpartition(":")
    if (here := str(Path.cwd())) not in sys.path:
        sys.path.insert(0, here)
    try:
        found = importlib.import_module(module.removesuffix(".py"))
        if hasattr(found, attribute.partition(".")[0]):
            model = reduce(getattr, attribute.split("."), found)
            if callable(model) and not hasattr(model, "fit"):
                model()
            return model() if inspect.isclass(model) else model
    except Exception as error:
        raise InputError(
            f"Cannot load the model {name!r}: {describe(error)}. Write module:attribute, for a "
            "module that can be imported from this folder."
        ) from error
    public = [each for each in vars(found) if not each.startswith("_")]
    hint = suggest(attribute, public) if public else "Define the model there."
    raise InputError(f"Module {module!r} has nothing called {attribute!r}. {hint}")
