"""Logs in files: JSON, JSON lines and tables, any of which a running job may have cut short."""

import json
import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from biasvar.estimate import Array
from biasvar.exceptions import InputError
from biasvar.io import parquet, workbook
from biasvar.io.columns import ColumnReader
from biasvar.io.numbers import plain_numbers
from biasvar.io.options import Options
from biasvar.io.read_table import read_grid
from biasvar.io.source import not_text, text_stream
from biasvar.training_logs.memory import columns_of, from_frame, unwrap
from biasvar.training_logs.metric_names import higher_is_better, parse
from biasvar.training_logs.tracks import is_axis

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
