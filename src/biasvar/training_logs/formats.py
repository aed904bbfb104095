"""Reads logs from Python objects, files and TensorBoard folders."""

import json
import re
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.compute as pc
from narwhals.dependencies import is_into_dataframe

from biasvar.data.frames import as_pandas
from biasvar.estimate import Array
from biasvar.exceptions import InputError
from biasvar.io import parquet, workbook
from biasvar.io.columns import ColumnReader
from biasvar.io.numbers import plain_numbers
from biasvar.io.options import Options
from biasvar.io.read_table import read_grid
from biasvar.io.source import not_text, text_stream
from biasvar.training_logs.metric_names import higher_is_better, parse
from biasvar.training_logs.series import Track, Tracks, capped, is_axis
from biasvar.words import quoted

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


def several_runs(source: Any) -> dict[str, Any] | None:
    """Return the runs by name if the source is a list or dict of runs, and otherwise None."""
    if isinstance(source, Mapping):
        if not source or unwrap(source) is not source or any(map(_is_column, source.items())):
            return None
        return {str(name): run for name, run in source.items()}
    if not isinstance(source, list | tuple) or is_records(source):
        return None
    if any(isinstance(run, int | float) for run in source):
        return None
    return dict(zip(_names(source), source, strict=True))


def _is_column(item: tuple[Any, Any]) -> bool:
    """Tell {"loss": [...]}, {"train": {"rmse": [...]}} and {"loss": {"val": [...]}} from a run."""
    key, value = parse(str(item[0])), item[1]
    if isinstance(value, Mapping):
        inner = [parse(str(column)) for column in value]
        if key.side and not key.stem:
            return not any(name.side for name in inner)
        no_quantity = all(not name.stem or name.stem.isdecimal() for name in inner)
        return no_quantity and higher_is_better(key.stem) is not None
    return is_series(value) and not (len(value) and is_records(value))


def _names(runs: list | tuple) -> list[str]:
    """Name files by as much of the end of their paths as tells them apart."""
    if all(isinstance(run, str | PathLike) for run in runs):
        paths = [Path(run).parts for run in runs]
        for depth in range(1, max(map(len, paths)) + 1):
            names = ["/".join(parts[-depth:]) for parts in paths]
            if len(set(names)) == len(names):
                return names
    return [f"run {i}" for i in range(1, len(runs) + 1)]


PATTERN = "*tfevents*"


def read_events(path: Path, name: str) -> Tracks:
    """Return the scalars in an event file, or in the event files of one run's folder."""
    try:
        # EventAccumulator would keep only a sample of the points.
        from tensorboard.backend.event_processing.event_file_loader import EventFileLoader
        from tensorboard.util.tensor_util import make_ndarray
    except ImportError as error:
        raise InputError(
            f"Reading {name} needs TensorBoard. Install it with: pip install tensorboard"
        ) from error

    points = defaultdict(list)
    for file, prefix in _files(path, name).items():
        for event in EventFileLoader(str(file.resolve())).Load():
            for value in event.summary.value:
                if value.metadata.plugin_data.plugin_name in ("scalars", ""):
                    scalar = make_ndarray(value.tensor) if value.tensor.dtype else np.empty(0)
                    if scalar.size == 1 and scalar.dtype.kind in "iuf":
                        points[prefix + value.tag].append((event.step, scalar.item()))
    if not points:
        raise InputError(f"{name} holds no scalars. Check that the run has logged something.")
    tracks = {}
    for tag, pairs in points.items():
        steps, values = np.array(pairs, float).T
        tracks[tag] = Track(steps, capped(np.where(np.isnan(values), np.inf, values)))
    # Keras writes one event for each epoch, under tags that say so.
    return Tracks(tracks, "epoch" if any("/epoch_" in tag for tag in tracks) else "step")


def _files(path: Path, name: str) -> dict[Path, str]:
    """Return the files, oldest first, each with its folder's name if that names a side."""
    if path.is_file():
        return {path: ""}
    files = sorted((f for f in path.rglob(PATTERN) if f.is_file()), key=lambda file: file.name)
    sided = {file: file.parent != path and parse(file.parent.name).side for file in files}
    runs = sorted({file.parents[1] if sided[file] else file.parent for file in files})
    if not runs:
        raise InputError(f"No training log was found in the folder {name}. Pass the log's path.")
    if len(runs) > 1:
        listed = quoted((str(run.relative_to(path)) for run in runs), 6)
        raise InputError(f"{name} holds several runs: {listed}. Pass one, or each to overlay them.")
    return {file: f"{sided[file]}/" if sided[file] else "" for file in files}


USUAL_NAMES = ("trainer_state.json", "results.csv", "metrics.csv")
CUT_SHORT = "The log ends part-way through an entry, which is left out."


def log_in_folder(folder: Path) -> Path | None:
    """Return the log that a framework keeps in a run's folder, or in its last checkpoint."""
    for name in USUAL_NAMES:
        if (folder / name).is_file():
            return folder / name
    saved = folder.glob("checkpoint-*/trainer_state.json")
    return max(saved, key=lambda path: (len(path.parent.name), path.parent.name), default=None)


def columns_in_file(
    content: bytes, name: str, options: Options, named: list[str]
) -> tuple[dict[str, Array], list[str]]:
    """Return a file's columns of numbers, and notes. The user asked for those `named`."""
    if content.startswith(parquet.SIGNATURE):
        stored = parquet.read_parquet(content, name)
        return from_frame(pd.DataFrame({k: v.to_pandas() for k, v in stored.items()})), []
    notes = []
    if not content.startswith(workbook.SIGNATURES):
        try:
            text = text_stream(content, name, options.encoding).read().lstrip("\ufeff")
        except UnicodeError as error:
            raise not_text(name) from error
        if text.lstrip().startswith(("{", "[")):
            parsed, whole = _parse_json(text, name)
            return columns_of(unwrap(parsed), name), [] if whole else [CUT_SHORT]
        if _ends_mid_line(text):
            text, notes = text.rpartition("\n")[0], [CUT_SHORT]
        content, options = text.encode(), replace(options, encoding="utf_8")
    return _table_columns(content, name, options, named), notes


def _table_columns(
    content: bytes, name: str, options: Options, named: list[str]
) -> dict[str, Array]:
    grid = read_grid(content, name, options)
    asked = {column.strip().lower() for column in named}
    unused = [
        label
        for label in grid.columns
        if not (is_axis(str(label)) or str(label).lower() in {"value", *asked})
        and parse(str(label)).side is None
        and higher_is_better(str(label)) is None
        and plain_numbers(grid.columns[label]) is None
    ]
    # Whatever else a log holds, such as '3s' for the time taken, must not get it refused.
    frame = pd.DataFrame(ColumnReader(grid, name, options).read(as_written=unused))
    for label in frame.select_dtypes("number"):
        written_nan = pc.match_substring_regex(grid.columns[label], r"(?i)^\s*-?nan\s*$")
        frame[label] = frame[label].mask(written_nan.fill_null(False).to_numpy(), np.inf)
    return from_frame(frame)


def _ends_mid_line(text: str) -> bool:
    """Tell a last line that was cut from one that only lacks its line end."""
    *before, last = [re.split(r"[,;\t]| +", line.strip(" ")) for line in text.split("\n")[-6:]]
    before = [fields for fields in before if fields != [""]]
    if not before or last == [""]:
        return False
    usual = min((len(fields[-1]) for fields in before if fields[-1]), default=0)
    too_few = len(last) < min(map(len, before))
    return too_few or len(last[-1]) < usual or last[-1].endswith((".", "e", "-"))


def _parse_json(text: str, name: str) -> tuple[Any, bool]:
    """Return what the text holds, and whether that is all of it."""
    try:
        return json.loads(text), True
    except (ValueError, RecursionError) as error:
        fault = error
    lines = [line for line in text.split("\n") if line.strip()]
    to_last_record = text[: text.rfind("}") + 1]
    repairs = [f"[{','.join(lines)}]", f"[{','.join(lines[:-1])}]"]
    for i, repaired in enumerate([*repairs, to_last_record + "]}", to_last_record + "]"]):
        with suppress(ValueError, RecursionError):
            if parsed := json.loads(repaired):
                return parsed, i == 0
    raise InputError(f"{name} is not valid JSON ({fault}). If it is being written, try again.")
