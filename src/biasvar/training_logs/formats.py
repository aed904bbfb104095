"""Logs in one file, which a running job may have cut short: JSON, tables and printed output."""

import ast
import json
import re
import sqlite3
import warnings
from contextlib import closing, suppress
from dataclasses import replace
from typing import Any

import pandas as pd

from biasvar.exceptions import InputError
from biasvar.io.formats import is_text
from biasvar.io.options import Options
from biasvar.io.read_table import frame_from_bytes
from biasvar.io.source import decode
from biasvar.training_logs.console import read_console
from biasvar.training_logs.metric_names import VALIDATION, counter_unit, is_measure, parse
from biasvar.training_logs.objects import runs_in_object
from biasvar.training_logs.runs import Run, number, runs_in_frame, without_false_starts

CUT_SHORT = "The log ends part-way through an entry, which is left out."
_PICKLES = (b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05", b"\x93NUMPY")
_PRINTED_LIST = re.compile(r"(?m)^([\w ./]{1,40}?) ?[:=] ?\[((?:\s*[-\d.enaif]+,){2,}[^\]\[]*)\]$")
_MLFLOW_METRIC = re.compile(r"\d{13} \S+ -?\d+( .*)?\n")
_MLFLOW_QUERY = """
    SELECT name || ' ' || substr(run_uuid, 1, 6) AS run,
        key, step, iif(is_nan, 1e999, value) AS value
    FROM metrics JOIN runs USING (run_uuid)
    WHERE lifecycle_stage = 'active' ORDER BY timestamp, step
"""


def runs_in_file(content: bytes, name: str, options: Options) -> list[Run]:
    """Return the runs in a file, whose kind is told from its content."""
    if content.startswith(_PICKLES):
        raise InputError(
            f"{name} is a pickle or a NumPy file, and loading one can run code. If you trust it, "
            "load it in Python and pass its content to training_curve."
        )
    if content.startswith(b"SQLite format 3"):
        return _runs_in_database(content, name)
    if not is_text(content):
        return runs_in_frame(frame_from_bytes(content, name, options))
    text = decode(_without_escapes(content), name, options.encoding)[0].decode()
    if not text.strip():
        raise InputError(f"{name} is empty. Check that the run has logged something.")
    if text.startswith("version https://git-lfs"):
        raise InputError(f"{name} is a Git LFS pointer. Fetch the file itself with: git lfs pull")

    parsed, is_whole = _parse_whole(text.strip())
    if isinstance(parsed, dict) and "nbformat" in parsed:
        try:
            text = _notebook_output(parsed)
        except (AttributeError, TypeError) as error:
            raise InputError(f"{name} is a damaged notebook. Save it again.") from error
    elif parsed is not None:
        return _noted(runs_in_object(_with_header(parsed), name, 1), is_whole)
    lists = _PRINTED_LIST.findall(text)
    if any(parse(key).side == VALIDATION for key, _ in lists) and len(dict(lists)) == len(lists):
        return runs_in_object({key: values.split(",") for key, values in lists}, name)
    if _MLFLOW_METRIC.match(text):
        fields = [line.split()[:3] for line in text.split("\n") if line.count(" ") > 1]
        return runs_in_frame(pd.DataFrame(fields, columns=["timestamp", "value", "step"]))
    return _runs_in_text(text, name, replace(options, encoding="utf-8"))


def _runs_in_text(text: str, name: str, options: Options) -> list[Run]:
    """Read a table, and printed output if that gives no loss or score."""
    lines = text.split("\n")
    tables, fault = [], None
    if _may_be_table(lines) or options.separator or options.skip_rows:
        is_whole = not _row_is_cut(lines)
        try:
            tables = _noted(
                _appended_tables(lines[: None if is_whole else -1], name, options), is_whole
            )
        except InputError as error:
            # Text that names no loss is no log, whatever else is wrong with it as a table.
            head = re.findall(r"[^\W\d]{2,40}", text[:5000])
            fault = error if any(map(is_measure, head)) or options.separator else None
        if any(
            is_measure(column) or column.lower() == "value"
            for run in tables
            for column in run.columns
        ):
            return tables
    is_whole = not _line_is_cut(lines)
    printed = runs_in_object(read_console("\n".join(lines[: None if is_whole else -1])), name)
    if printed or tables:
        return _noted(printed, is_whole) or tables
    if text.lstrip().startswith(("{", '["', "[{")):
        try:
            json.loads(text)
        except (ValueError, RecursionError) as error:
            fault = InputError(
                f"{name} is JSON that is damaged or cut short: {error}. Save it again."
            )
    raise fault or InputError(
        f"No loss or score was found in {name}. It needs a table with a header, or lines that "
        "name each number, such as 'epoch 3 loss 0.52 val_loss 0.61'."
    )


def _may_be_table(lines: list[str]) -> bool:
    """Printed output names its numbers on every line; a table has rows of numbers alone."""
    rows = [line for line in lines[:200] if line.strip()]
    named = re.compile(r"(?i)[a-z]['\"]?\s*[:=]\s*-?\d|(loss|acc|epoch)\w* +\d|\|.*\|.*\|")
    return 2 * sum(bool(named.search(row[:2000])) for row in rows) < len(rows)


def _appended_tables(lines: list[str], name: str, options: Options) -> list[Run]:
    """A logger that appends writes its header again for each run, or when a run resumes."""
    headers = [
        i
        for i, line in enumerate(lines)
        if line[:1].isalpha() and counter_unit(re.split(r"[,;\t]", line, maxsplit=1)[0])
        if not re.search(r"(^|[,;\t ])[\d.]+([,;\t ]|$)", line)
    ]
    blocks = [lines[a:b] for a, b in zip([0, *headers[1:]], [*headers[1:], None], strict=True)]
    if len(blocks) == 1:
        return _runs_in_table(lines, name, options)
    runs: list[Run] = []
    for block in blocks:
        try:
            runs += _runs_in_table(block, name, options)
        except InputError:
            if sum(map(bool, block)) > 2:  # a false start may have left half a row
                raise
        options = replace(options, skip_rows=None)
    return without_false_starts(_resumed(runs)) if runs else []


def _resumed(blocks: list[Run]) -> list[Run]:
    """Join each block to the one before, unless it starts no later than that one did."""
    runs = blocks[:1]
    for block in blocks[1:]:
        first = [
            [*run.counters.values()][-1].iloc[0] if run.counters else 0 for run in (runs[-1], block)
        ]
        if first[1] > first[0]:
            frames = [pd.DataFrame(run.columns) for run in (runs.pop(), block)]
            runs += runs_in_frame(pd.concat(frames))
        else:
            runs.append(block)
    return [run.under(f"run {i}") for i, run in enumerate(runs, 1)]


def _runs_in_table(lines: list[str], name: str, options: Options) -> list[Run]:
    # In a log "nan" is a loss that broke down, which the table reader would take as missing.
    text = re.sub(r"(?i)(?<![\w/])-?nan(?![\w/])", "inf", "\n".join(lines))
    return runs_in_frame(frame_from_bytes(text.encode(), name, options))


def _runs_in_database(content: bytes, name: str) -> list[Run]:
    with closing(sqlite3.connect(":memory:")) as database:
        try:
            database.deserialize(content)
            frame = pd.read_sql_query(_MLFLOW_QUERY, database)
        except (sqlite3.Error, pd.errors.DatabaseError) as error:
            raise InputError(
                f"{name} is a database, but not MLflow's. Export it to CSV."
            ) from error
    return [
        run.under(str(label)) for label, own in frame.groupby("run") for run in runs_in_frame(own)
    ]


def _parse_whole(text: str) -> tuple[Any, bool]:
    """Return what JSON or a printed dict holds, or None; and whether that is all of the text."""
    if not text.startswith(("{", "[")):
        return None, True
    to_last_record = text[: text.rfind("}") + 1]
    for repaired in (text, to_last_record + "]}", to_last_record + "]"):
        with suppress(ValueError, RecursionError):
            return json.loads(repaired), repaired is text
    if "}\n{" not in text and len(text) < 10**7:
        literal = re.sub(r"\b(?:nan|inf)\b", "1e999", re.sub(r"np\.float\d+", "", text))
        faults = (ValueError, SyntaxError, TypeError, RecursionError, MemoryError)
        with suppress(*faults), warnings.catch_warnings(action="ignore"):
            return ast.literal_eval(literal), True
    return None, True


def _with_header(parsed: Any) -> Any:
    """TensorBoard exports a curve as rows of wall time, step and value."""
    rows = parsed if isinstance(parsed, list) else []
    if rows and all(
        isinstance(row, list) and len(row) == 3 and 1e9 < number(row[0]) < 1e10 for row in rows
    ):
        return pd.DataFrame(rows, columns=["time", "step", "value"])
    return parsed


def _notebook_output(notebook: dict[str, Any]) -> str:
    """Return what the cells printed, with the rows of HTML tables as lines."""
    texts = []
    for output in (
        output for cell in notebook.get("cells", ()) for output in cell.get("outputs", ())
    ):
        html = "".join(output.get("data", {}).get("text/html", ""))
        rows = re.sub(r"\s*</t[dh]>\s*", "|", re.sub(r">\s+<", "><", html)).replace("<tr", "\n<tr")
        texts += [
            "".join(output.get("text", "")),
            re.sub(r"<[^<>]*>", "", rows) + "\n" * bool(html),
        ]
    printed = "".join(texts).replace("\r", "\n").encode(errors="replace")
    return _without_escapes(printed).decode() + "\n"


def _without_escapes(content: bytes) -> bytes:
    """Remove a terminal's colours and backspaces."""
    return re.sub(rb"\x1b\[[\d;?]*[A-Za-z]|\x08{2,}", b"", content)


def _row_is_cut(lines: list[str]) -> bool:
    """Tell a table's last row that was cut from one that only lacks its line end."""
    *before, last = [re.split(r"[,;\t]| +", line.strip(" ")) for line in lines[-6:]]
    before = [fields for fields in before if fields != [""]]
    if not before or last == [""]:
        return False
    usual = min((len(fields[-1]) for fields in before if fields[-1]), default=0)
    too_few = len(last) < min(map(len, before))
    return too_few or len(last[-1]) < usual or last[-1].endswith((".", "e", "-"))


def _line_is_cut(lines: list[str]) -> bool:
    """A printed line was cut if earlier lines of its form all go on, or end in longer numbers."""

    def form(line: str) -> str:
        return re.sub(r"\d[\d.]*", "0", line.strip())

    last = lines[-1].strip()
    if not last or last.startswith("{"):
        return bool(last) and not last.rstrip(",").endswith("}")
    alike = [line.strip() for line in lines[-200:-1] if form(line).startswith(form(last))]
    ends = [len(line.split()[-1]) for line in alike if form(line) == form(last)]
    return bool(alike) and (not ends or len(last.split()[-1]) < min(ends) - 1)


def _noted(runs: list[Run], is_whole: bool) -> list[Run]:
    return runs if is_whole else [replace(run, notes=(CUT_SHORT, *run.notes)) for run in runs]
