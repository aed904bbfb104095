"""Logs held in Python: dicts of lists, lists of records, frames, and objects that keep one."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from narwhals.dependencies import is_into_dataframe

from biasvar.data.frames import as_pandas
from biasvar.estimate import Array
from biasvar.exceptions import InputError
from biasvar.training_logs.metric_names import higher_is_better, parse

HOLDERS = ("log_history", "history", "evals_result_", "evals_result", "state")
"""The attributes and keys under which libraries keep a log."""
MAX_DEPTH = 6


def unwrap(source: Any) -> Any:
    """Return the log inside a Keras history, a trainer, its state or a fitted booster."""
    for _ in range(MAX_DEPTH):
        if isinstance(source, Mapping):
            inner = [source[key] for key in HOLDERS if isinstance(source.get(key), Mapping | list)]
        elif is_into_dataframe(source) or isinstance(source, list | tuple):
            break
        else:
            inner = [getattr(source, key) for key in HOLDERS if hasattr(source, key)]
        if not inner:
            break
        source = inner[0]
    return source


def is_records(source: Any) -> bool:
    """Tell a list of records such as ``{"epoch": 1, "loss": 0.5}`` from a list of runs."""
    return (
        isinstance(source, list | tuple)
        and all(isinstance(item, Mapping) for item in source)
        and not any(isinstance(item.get(key), Mapping | list) for item in source for key in HOLDERS)
        and all(not item or not all(map(is_series, _leaves(item).values())) for item in source)
    )


def is_series(value: Any) -> bool:
    return isinstance(value, list | tuple | range) or getattr(value, "ndim", 0) == 1


def columns_of(source: Any, name: str) -> dict[str, Array]:
    """Return each quantity's values: NaN where not logged, infinity where not finite."""
    if is_into_dataframe(source):
        frame = as_pandas(source)
        frame = frame.reset_index() if frame.index.name not in (None, *frame.columns) else frame
        return from_frame(frame)
    if is_records(source):
        records = [_leaves(record) for record in source]
        keys = dict.fromkeys(key for record in records for key in record)
        return from_frame(pd.DataFrame({k: [_cell(r.get(k)) for r in records] for k in keys}))
    if isinstance(source, Mapping):
        series = {key: value for key, value in _leaves(source).items() if is_series(value)}
        return {key: np.array([*map(_number, values)], float) for key, values in series.items()}
    raise InputError(
        f"{name} is a {type(source).__name__} that holds no training log. Pass a log's path, or "
        "a dict such as {'loss': [...], 'val_loss': [...]}."
    )


def from_frame(frame: pd.DataFrame) -> dict[str, Array]:
    """Return a table's columns of numbers, with one for each side if a column names the side."""
    table = {str(label): values for label, values in frame.items()}
    numbers = {
        key: values.to_numpy(float, na_value=np.nan)
        for key, values in table.items()
        if values.dtype.kind in "iuf"
    }
    for key in [key for key in table if key not in numbers]:
        labels = table[key].astype("str")
        distinct = labels.dropna().unique()
        if not 1 < len(distinct) < 1000 or not any(parse(label).side for label in distinct):
            continue
        value = [k for k in numbers if k.lower() == "value"]
        for measure in value or [k for k in numbers if higher_is_better(k) is not None]:
            values = numbers.pop(measure)
            for label in distinct:
                merged = label if value else f"{label}/{measure}"
                numbers[merged] = np.where(labels == label, values, np.nan)
    return _with_lost_tail(numbers)


def _with_lost_tail(numbers: dict[str, Array]) -> dict[str, Array]:
    """A table writes NaN as an empty cell. Losses that fill every row, then all stop, were NaN."""
    losses = [key for key in numbers if "loss" in key.lower()]
    blank = np.isnan([numbers[key] for key in losses])
    if losses and (first := int(blank.any(axis=0).argmax())) and blank[:, first:].all():
        for key in losses:
            numbers[key] = np.nan_to_num(numbers[key], nan=np.inf, posinf=np.inf)
    return numbers


def _leaves(nested: Mapping, depth: int = 0) -> dict[str, Any]:
    leaves: dict[str, Any] = {}
    for key, value in nested.items():
        if not isinstance(value, Mapping):
            leaves[str(key)] = value
        elif all(str(row).isdecimal() for row in value):  # as pandas writes a column to JSON
            leaves[str(key)] = list(value.values())
        elif depth < MAX_DEPTH:
            leaves |= {f"{key}/{inner}": v for inner, v in _leaves(value, depth + 1).items()}
    return leaves


def _cell(value: Any) -> float | str:
    number = _number(value)
    return value if isinstance(value, str) and np.isnan(number) else number


def _number(value: Any) -> float:
    try:
        number = float(value)
    except (TypeError, ValueError, RuntimeError):
        return np.nan
    except OverflowError:
        return np.inf
    return number if np.isfinite(number) else np.inf
