"""Results as strict JSON, and back. The fields of the dataclasses are the format."""

import json
import math
from enum import Enum
from functools import cache
from typing import Any, TypeVar, get_origin

import numpy as np
import pandas as pd
from cattrs import BaseValidationError, Converter, transform_error
from cattrs.gen import make_dict_unstructure_fn, override
from cattrs.preconf.json import make_converter

from biasvar.estimate import Array, Result
from biasvar.exceptions import InputError

FORMAT_VERSION = 1
"""Raised only when a field is removed or changes its meaning."""
_NOT_FINITE = {None: math.nan, "inf": math.inf, "-inf": -math.inf}

R = TypeVar("R", bound=Result)


def to_dict(result: Result) -> dict[str, Any]:
    """Return a result's fields. NaN becomes None, and the infinities "inf" and "-inf"."""
    unstructure = make_dict_unstructure_fn(
        type(result), _converter(), best_model=override(omit=True)
    )
    header = {"format_version": FORMAT_VERSION, "kind": type(result).__name__}
    return header | _strict(unstructure(result))


def to_json(result: Result) -> str:
    return json.dumps(to_dict(result), indent=2, allow_nan=False) + "\n"


def from_json(content: bytes, kind: type[R], name: str) -> R:
    """Read what `to_json` wrote. `name` is what messages call the file."""
    try:
        fields = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{name} is not JSON, or is cut short ({error}). Load a report saved as .json."
        ) from None
    if not isinstance(fields, dict) or not isinstance(fields.get("format_version"), int):
        raise InputError(f"{name} has no format_version, so biasvar did not write it.")
    if fields["format_version"] > FORMAT_VERSION:
        raise InputError(
            f"{name} is in format {fields['format_version']}, but this biasvar reads formats up "
            f"to {FORMAT_VERSION}. Upgrade biasvar."
        )
    if fields.get("kind", kind.__name__) != kind.__name__:
        raise InputError(
            f"{name} holds a {fields['kind']!r}, not a {kind.__name__}. Read it with json.load."
        )
    fields.pop("best_model", None)
    try:
        return _converter().structure(fields, kind)
    except BaseValidationError as error:
        raise InputError(
            f"{name} is damaged: {transform_error(error)[0]}. Save the report again."
        ) from None


@cache
def _converter() -> Converter:
    converter = make_converter()
    converter.register_unstructure_hook_func(_is_array, lambda array: np.asarray(array).tolist())
    converter.register_structure_hook_func(_is_array, lambda items, _: _array(items))
    converter.register_structure_hook(float, lambda x, _: math.nan if x is None else float(x))
    converter.register_structure_hook_func(
        lambda kind: kind == float | None, lambda x, _: None if x is None else float(x)
    )
    converter.register_unstructure_hook(pd.DataFrame, lambda frame: frame.to_dict("tight"))
    converter.register_structure_hook(
        pd.DataFrame, lambda fields, _: pd.DataFrame.from_dict(fields, "tight")
    )
    return converter


def _is_array(kind: Any) -> bool:
    return np.ndarray in (kind, get_origin(kind)) or kind == Array


def _array(items: list) -> Array:
    cells = np.array(items, dtype=object)
    if not cells.ndim:
        raise TypeError("expected a list")
    numbers = np.array([_NOT_FINITE.get(cell, cell) for cell in cells.ravel()])
    return numbers.reshape(cells.shape) if numbers.dtype.kind in "biuf" else cells


def _strict(value: Any) -> Any:
    if isinstance(value, Enum):
        value = value.value
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, dict):
        return {str(key): _strict(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_strict(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    return value if value is None or isinstance(value, str | int | float) else repr(value)
