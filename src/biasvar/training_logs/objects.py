"""Logs held in Python or JSON: dicts of lists, lists of records, frames, trainers and boosters."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
from narwhals.dependencies import is_into_dataframe

from biasvar.exceptions import InputError
from biasvar.training_logs.metric_names import VALIDATION, counter_unit, is_measure, parse
from biasvar.training_logs.runs import Run, number, runs_in_frame

HOLDERS = ("log_history", "history", "evals_result_", "evals_result", "state")
"""The attributes and keys under which libraries keep a log."""
SPREAD = "The lists differ in length, so each is spread evenly over the run."
MAX_DEPTH = 6
SMOOTH = 0.75
"""A training loss that falls at this share of its points is logged by epoch, not by batch."""


def runs_in_object(source: Any, name: str, depth: int = 0) -> list[Run]:
    """Return the runs that an object holds. Text in it is never taken for a path."""
    source = _unwrap(source)
    if is_into_dataframe(source):
        frame = source if isinstance(source, pd.DataFrame) else nw.from_native(source).to_pandas()
        named = [level for level in frame.index.names if level not in (None, *frame.columns)]
        return runs_in_frame(frame.reset_index(named) if named else frame)
    if (runs := several_runs(source)) is not None and depth < MAX_DEPTH:
        found = {label: runs_in_object(run, name, depth + 1) for label, run in runs.items()}
        # Settings and summaries may be saved beside the log.
        logs = {k: own for k, own in found.items() if any(len(r.evaluations) > 1 for r in own)}
        logs = {k: own for k, own in logs.items() if any(map(is_measure, own[0].columns))} or found
        return [run.under(label * (len(logs) > 1)) for label, own in logs.items() for run in own]
    if (records := _as_records(source)) is not None:
        rows = [{k: _cell(v) for k, v in _leaves(record).items()} for record in records]
        return runs_in_frame(pd.DataFrame(rows))
    if isinstance(source, Mapping):
        return _runs_in_lists({k: v for k, v in _leaves(source).items() if _is_list(v)}, name)
    if depth:
        return []
    raise InputError(
        f"{name} is a {type(source).__name__} that holds no training log. Pass a log's path, or "
        "a dict such as {'loss': [...], 'val_loss': [...]}."
    )


def several_runs(source: Any) -> dict[str, Any] | None:
    """Return the runs by name if the source is a list or dict of runs, and otherwise None."""
    if _as_records(source) is not None or _unwrap(source) is not source:
        return None
    if isinstance(source, Mapping):
        runs = {str(label): run for label, run in source.items()}
        columns = [label for label, run in runs.items() if _is_column(label, run)]
        others = [run for label, run in runs.items() if label not in columns]
        # A list of class names may be saved beside a log, and is no column of it.
        holds_logs = any(isinstance(run, Mapping) or _is_records(run) for run in others)
        one_log = not runs or any(map(is_measure, columns)) or (columns and not holds_logs)
        return None if one_log else runs
    if not isinstance(source, list | tuple) or any(isinstance(run, int | float) for run in source):
        return None
    return {f"run {i}": run for i, run in enumerate(source, 1)}


def _unwrap(source: Any) -> Any:
    """Return the log inside a Keras history, a trainer, its state or a fitted booster."""
    for _ in range(MAX_DEPTH):
        if isinstance(source, Mapping):
            if isinstance(source.get("meta"), Mapping) and _is_records(source.get("iterations")):
                return [_named_metrics(row, source["meta"]) for row in source["iterations"]]
            inner = [source[key] for key in HOLDERS if isinstance(source.get(key), Mapping | list)]
        elif isinstance(source, list | tuple) or is_into_dataframe(source):
            break
        else:
            inner = [_with_counter(source, key) for key in HOLDERS if hasattr(source, key)]
        if not inner:
            break
        source = inner[0]
    return source


def _with_counter(holder: Any, attribute: str) -> Any:
    """Add the epochs that Keras keeps beside its history, or the rounds that CatBoost logged."""
    log = getattr(holder, attribute)
    if not isinstance(log, Mapping) or not log:
        return log
    if _is_list(epochs := getattr(holder, "epoch", ())) and len(epochs):
        return {"epoch": epochs, **log}
    if "learn" not in log or not hasattr(holder, "get_params"):
        return log
    settings, lists = holder.get_params(), _leaves(log)
    period, longest = settings.get("metric_period") or 1, max(map(len, lists.values()))
    # Under early stopping, validation is logged at every round whatever the period.
    every_round = len(set(map(len, lists.values()))) > 1
    last = longest - 1 if every_round or period == 1 else holder.get_all_params()["iterations"] - 1
    rows: dict[int, dict[str, float]] = {}
    for key, values in lists.items():
        for i, value in enumerate(values):
            at = i if len(values) == last + 1 else min(i * period, last)
            rows.setdefault(at, {"round": at})[key] = value
    return [rows[at] for at in sorted(rows)]


def _named_metrics(row: Mapping, meta: Mapping) -> dict[str, Any]:
    """CatBoost's JSON lists each set's values, and names them once in its head."""
    named = dict(row)
    for side in ("learn", "test"):
        names = [metric["name"] for metric in meta.get(f"{side}_metrics", ())]
        for label in set(meta.get(f"{side}_sets", ())) & set(row):
            named[label] = dict(zip(names, row[label], strict=False))
    return named


def _as_records(source: Any) -> Sequence[Mapping] | None:
    """Return the records of a list, of a dict by epoch, or of a list for each side."""
    if _is_records(source):
        return source
    if not isinstance(source, Mapping) or not source:
        return None
    epochs = [re.fullmatch(r"(?i)(?:epoch[ _]?)?(\d{1,9})", str(key)) for key in source]
    if all(epochs) and _is_records(records := list(source.values())):
        return [{"epoch": int(at[1]), **row} for at, row in zip(epochs, records, strict=True) if at]
    sides = {
        key: rows for key, rows in source.items() if parse(str(key)).is_side and _is_records(rows)
    }
    if len(sides) < 2 or any(
        parse(str(k)).side for rows in sides.values() for r in rows for k in r
    ):
        return None
    return [
        ({} if any(counter_unit(str(key)) for key in row) else {"epoch": i})
        | {key if counter_unit(str(key)) else f"{side}/{key}": value for key, value in row.items()}
        for side, rows in sides.items()
        for i, row in enumerate(rows)
    ]


def _is_records(source: Any) -> bool:
    """Tell a list of records such as ``{"epoch": 1, "loss": 0.5}`` from a list of runs."""

    def is_run(item: Mapping) -> bool:
        leaves = _leaves(item)
        lists = [key for key, value in leaves.items() if _is_list(value) and len(value) > 1]
        single = any(is_measure(key) or counter_unit(key) for key in leaves.keys() - lists)
        held = any(isinstance(item.get(key), Mapping | list) for key in HOLDERS)
        return held or (bool(lists) and not single)

    return (
        isinstance(source, list | tuple)
        and all(isinstance(item, Mapping) for item in source)
        and not any(map(is_run, source[:50]))
    )


def _is_column(key: str, value: Any) -> bool:
    """Tell {"loss": [...]}, {"train": {"rmse": [...]}} and {"loss": {"val": [...]}} from a run."""
    if not isinstance(value, Mapping):
        return _is_list(value) and not (len(value) and _is_records(value))
    inner = [parse(str(column)) for column in value]
    if parse(key).is_side:
        return not any(name.side for name in inner) and any(map(_is_list, _leaves(value).values()))
    return is_measure(key) and all(not name.key or name.key.isdecimal() for name in inner)


def _is_list(value: Any) -> bool:
    return isinstance(value, list | tuple | range) or getattr(value, "ndim", 0) > 0


def _runs_in_lists(lists: dict[str, Any], name: str) -> list[Run]:
    """Spread lists of different lengths over one run."""
    for key, values in lists.items():
        first = next(iter(values), ())
        if parse(key).key == "loss" and _is_list(first) and len(first) > 1:
            raise InputError(
                f"{key!r} in {name} is a list of lists, which may be runs or epochs. Pass a list "
                "with a dict for each run, or one number for each epoch."
            )
    cells = {key: [*map(_cell, values)] for key, values in lists.items() if len(values)}
    lengths = {key: len(values) for key, values in cells.items()}
    if len(set(lengths.values())) <= 1:
        return runs_in_frame(pd.DataFrame(cells))

    measured = [key for key in cells if is_measure(key)] or list(cells)
    longest = max(measured, key=lengths.__getitem__)
    rows = lengths[longest]
    columns = {key: _spread(v, rows) for key, v in cells.items() if lengths[key] <= rows}
    held_out = max(
        (lengths[key] for key in measured if parse(key).side == VALIDATION), default=rows
    )
    falls = pd.Series(map(number, cells[longest])).diff() < 0
    if rows > 10 * held_out and falls.mean() < SMOOTH and not any(map(counter_unit, columns)):
        columns["epoch"] = pd.Series(np.arange(rows) * held_out // rows)
    runs = runs_in_frame(pd.DataFrame(columns, index=range(rows)))
    if len({lengths[key] for key in measured}) == 1:
        return runs
    return [run.noting(SPREAD) for run in runs]


def _spread(values: list, rows: int) -> pd.Series:
    count = len(values)
    if count == rows - 1:  # the last epoch has yet to be evaluated
        return pd.Series(values)
    return pd.Series(values, -(-np.arange(1, count + 1) * rows // count) - 1)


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
    read = number(value)
    return value if isinstance(value, str) and np.isnan(read) else read
