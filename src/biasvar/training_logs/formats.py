"""Logs on disk: folders, tables, JSON, printed output and the stores of trackers.

A running job may have cut any of them short.
"""

import ast
import json
import re
import warnings
from contextlib import closing, suppress
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import pandas as pd

from biasvar.exceptions import InputError
from biasvar.io.formats import is_text
from biasvar.io.options import Options
from biasvar.io.read_table import frame_from_bytes
from biasvar.io.source import decode, local_path, read_bytes, source_name
from biasvar.training_logs.console import read_console
from biasvar.training_logs.metric_names import (
    SIDE,
    TRAIN,
    VALIDATION,
    counter_unit,
    is_measure,
    parse,
)
from biasvar.training_logs.objects import runs_in_object
from biasvar.training_logs.runs import Run, number, runs_in_frame, without_false_starts

USUAL_FILES = (
    "trainer_state.json",
    "results.csv",
    "metrics.csv",
    "catboost_training.json",
    "vis_data/scalars.json",
    "mlflow.db",
)
EVENTS = "*tfevents*"
MAX_DEPTH = 5
CUT_SHORT = "The log ends part-way through an entry, which is left out."

_LIKE_A_LOG = re.compile(
    r"(?i)(?=.*(hist|log|metric|loss|acc|error|result|scalar|summary|progress|fold|run|\.out$))"
    r".*\.(csv|tsv|jsonl?|log|txt|out)"
)
_PICKLES = (b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05", b"\x93NUMPY")
_PRINTED_LIST = re.compile(r"(?m)^([\w ./]{1,40}?) ?[:=] ?\[((?:\s*[-\d.enaif]+,){2,}[^\]\[]*)\]$")
_NAMED_NUMBER = re.compile(r"[a-z]['\"]?\s*[:=]\s*-?\d|(loss|acc|epoch)\w* +\d|\|.*\|.*\|")
_LINE_WITHOUT_NUMBERS = re.compile(r'\n(?!\d|.*?(?<=[\s,;"])[\d.]+(?![^\s,;"])).+')
_MLFLOW_METRIC = re.compile(r"\d{13} \S+ -?\d+( .*)?\n")
_MLFLOW_QUERY = """
    SELECT name || ' ' || substr(run_uuid, 1, 6) AS run,
        key, step, iif(is_nan, 1e999, value) AS value
    FROM metrics JOIN runs USING (run_uuid)
    WHERE lifecycle_stage = 'active' ORDER BY timestamp, step
"""


def runs_at(path: Path, options: Options) -> list[Run]:
    """Return the runs in a file or under a folder."""
    path = local_path(path)
    if not path.is_dir():
        return _runs_in(path, options)
    if runs := _runs_in_folder(path, options, 0):
        return runs
    raise InputError(f"No training log was found in the folder {path.name}. Pass the log's path.")


def halves_of_one_run(paths: list[Path], options: Options) -> Run | None:
    """Join files such as train_loss.csv and val_loss.csv, which each hold one side of a run."""
    sides = {parse(path.stem).side if path.is_file() else None for path in paths}
    if sides != {TRAIN, VALIDATION}:
        return None
    return _joined([run for path in paths for run in _runs_in(path, options)])


def _runs_in(path: Path, options: Options, title: str = "") -> list[Run]:
    """Read a file. Its name completes those of columns that lack a quantity or a side."""
    if path.match(EVENTS) and path.is_file():
        return _runs_in_events([path], path.parent)
    runs = _runs_in_bytes(read_bytes(path), source_name(path), options)
    title = title or re.sub(
        r"\.(csv|tsv|json|txt)$|^run[-_].*?(?=train|val|tag)|tag-", "", path.name
    )
    side = SIDE.search(title)

    def completed(run: Run) -> Run:
        own = [column for column in run.columns if is_measure(column)]
        names = {column: title for column in run.columns if column.lower() == "value" and not own}
        # A file called train.log or eval_results.csv may hold anything, so only metrics count.
        if side and is_measure(parse(title).key) and not any(parse(c).side for c in own):
            names |= {column: f"{side[0]}/{column}" for column in own}
        return replace(run, columns={names.get(c, c): v for c, v in run.columns.items()})

    return [*map(completed, runs)]


def _runs_in_folder(folder: Path, options: Options, depth: int) -> list[Run]:
    checkpoints = folder.glob("checkpoint-*/trainer_state.json")
    last = sorted(checkpoints, key=lambda path: (len(path.parent.name), path.parent.name))[-1:]
    for path in [*(folder / name for name in USUAL_FILES), *last]:
        if path.is_file():
            return _runs_in(path, options)

    for metrics in (folder / "plots" / "metrics", folder / "metrics", folder):
        if metrics.name == "metrics" and metrics.is_dir():
            files = [f for f in sorted(metrics.rglob("*")) if f.is_file()]
            titles = {f: f.relative_to(metrics).as_posix().removesuffix(".tsv") for f in files}
            wanted = {f: t for f, t in titles.items() if is_measure(t) or counter_unit(t)}
            if run := _joined(_readable(wanted, options)):
                return [run]

    entries = sorted(path for path in folder.iterdir() if not path.name.startswith("."))
    below = [path for path in entries if path.is_dir() and not path.is_symlink()]
    sides = _side_folders(below)
    events = [file for place in (folder, *sides) for file in place.glob(EVENTS) if file.is_file()]
    files = [path for path in entries if path.is_file() and _LIKE_A_LOG.fullmatch(path.name)]
    runs = _runs_in_events(events, folder) if events else []
    if not runs:
        runs = _readable(dict.fromkeys(files, ""), options)
        runs = [
            run for run in runs if len(run.evaluations) > 1 and any(map(is_measure, run.columns))
        ]
        runs = [joined] if len(runs) > 1 and (joined := _joined(runs)) else runs
    for inner in [path for path in below if path not in sides and depth < MAX_DEPTH]:
        found = _runs_in_folder(inner, options, depth + 1)
        runs += [replace(run, name=f"{inner.name}/{run.name}".rstrip("/")) for run in found]
    return runs


def _readable(titles: dict[Path, str], options: Options) -> list[Run]:
    """A folder holds other files too, so those that are no logs are passed over."""
    runs = []
    for file, title in titles.items():
        with suppress(InputError):
            runs += [run.under(file.name) for run in _runs_in(file, options, title)]
    return runs


def _joined(parts: list[Run]) -> Run | None:
    """Merge files into one run in the order of writing, unless two hold the same measure."""
    measures = [column for part in parts for column in part.columns if is_measure(column)]
    if not measures or len(set(measures)) < len(measures):
        return None
    timed = all("timestamp" in part.columns for part in parts)
    frames = []
    for part in parts:
        frame = pd.DataFrame(part.columns, index=part.rows)
        clock = frame["timestamp"] if timed else next(iter(part.counters.values()), part.rows)
        frames.append(frame.set_axis(clock))
    merged = pd.concat(frames).sort_index(kind="stable", na_position="first", ignore_index=True)
    notes = tuple(dict.fromkeys(note for part in parts for note in part.notes))
    return Run({str(column): values.dropna() for column, values in merged.items()}, notes=notes)


def _side_folders(folders: list[Path]) -> list[Path]:
    """Return the folders, such as "train" and "validation", that each hold one side of a run."""
    names = {f: parse(f.name) for f in folders if parse(f.name).side and any(f.glob(EVENTS))}
    keys = {name.key for name in names.values() if name.side == VALIDATION}
    paired = keys & {name.key for name in names.values() if name.side != VALIDATION}
    runs = [key for key in paired if key and not is_measure(key)]
    wanted = keys & {""} | (paired - set(runs) if len(runs) > 1 else paired)
    return [folder for folder, name in names.items() if name.key in wanted]


def _runs_in_events(files: list[Path], folder: Path) -> list[Run]:
    """Read TensorBoard's scalars. A subfolder gives its side to the tags that have none."""
    try:
        # EventAccumulator would keep only a sample of the points.
        from tensorboard.backend.event_processing.event_file_loader import EventFileLoader
        from tensorboard.util.tensor_util import make_ndarray
    except ImportError as error:
        raise InputError(
            f"Reading {files[0].name} needs TensorBoard. Install it with: pip install tensorboard"
        ) from error

    points = []
    for file in sorted(files, key=lambda file: file.name):
        side = SIDE.search(file.parent.name) if file.parent != folder else None
        for event in EventFileLoader(str(file.resolve())).Load():
            for value in event.summary.value:
                if value.metadata.plugin_data.plugin_name in ("scalars", "") and value.tensor.dtype:
                    scalar, tag = make_ndarray(value.tensor), value.tag
                    if scalar.size == 1 and scalar.dtype.kind in "iuf":
                        tag = f"{side[0]}/{tag}" if side and not parse(tag).side else tag
                        points.append((event.wall_time, tag, event.step, number(scalar.item())))
    frame = pd.DataFrame(points, columns=["time", "tag", "step", "value"])
    frame = frame.sort_values("time", kind="stable", ignore_index=True)
    columns = {str(tag): own["value"] for tag, own in frame.groupby("tag", sort=False)}
    # Keras writes one event for each epoch, under tags that say so.
    by_epoch = [tag for tag in columns if re.search(r"(^|/)epoch_", tag)]
    if by_epoch and any("vs_iterations" in tag for tag in columns):
        columns = {tag: columns[tag] for tag in by_epoch}
    steps = frame["step"][frame["tag"].isin(columns)].astype(float)
    unit = "epoch" if len(by_epoch) == len(columns) else "step"
    return [Run({unit: steps, **columns})] if columns else []


def _runs_in_bytes(content: bytes, name: str, options: Options) -> list[Run]:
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
    # Escapes would make the text look binary, but in UTF-16 they show only once it is decoded.
    text = _without_escapes(decode(_without_escapes(content), name, options.encoding)[0]).decode()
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
    lists = _PRINTED_LIST.findall(text) if "[" in text else []
    if any(parse(key).side == VALIDATION for key, _ in lists) and len(dict(lists)) == len(lists):
        return runs_in_object({key: values.split(",") for key, values in lists}, name)
    if _MLFLOW_METRIC.match(text):
        fields = [line.split()[:3] for line in text.split("\n") if line.count(" ") > 1]
        return runs_in_frame(pd.DataFrame(fields, columns=["timestamp", "value", "step"]))
    return _runs_in_text(text, name, replace(options, encoding="utf-8"))


def _runs_in_text(text: str, name: str, options: Options) -> list[Run]:
    """Read a table, and printed output if that gives no loss or score."""
    tables, fault = [], None
    whole_lines = text[: text.rfind("\n") + 1]
    if _may_be_table(text) or options.separator or options.skip_rows:
        is_whole = not _row_is_cut(text)
        try:
            tables = _appended_tables(text if is_whole else whole_lines, name, options)
            tables = _noted(tables, is_whole)
        except InputError as error:
            # Text that names no loss is no log, whatever else is wrong with it as a table.
            head = re.findall(r"[^\W\d]{2,40}", text[:5000])
            fault = error if any(map(is_measure, head)) or options.separator else None
        if any(is_measure(c) or c.lower() == "value" for run in tables for c in run.columns):
            return tables
    is_whole = not _line_is_cut(text)
    printed = runs_in_object(read_console(text if is_whole else whole_lines), name)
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


def _may_be_table(text: str) -> bool:
    """Printed output names its numbers on every line; a table has rows of numbers alone."""
    rows = [line for line in text.split("\n", 200)[:200] if line.strip()]
    return 2 * sum(bool(_NAMED_NUMBER.search(row[:2000].lower())) for row in rows) < len(rows)


def _appended_tables(text: str, name: str, options: Options) -> list[Run]:
    """A logger that appends writes its header again for each run, or when a run resumes."""
    # In a log "nan" is a loss that broke down, which the table reader would take as missing.
    if "nan" in text.lower():
        text = re.sub(r"(?i)(?<![\w/])-?nan(?![\w/])", "inf", text)
    headers = [
        line.start()
        for line in _LINE_WITHOUT_NUMBERS.finditer("\n" + text)
        if any(map(counter_unit, re.split(r"[,;\t]", line[0])))
    ]
    if len(headers) < 2:
        return runs_in_frame(frame_from_bytes(text.encode(), name, options))
    runs: list[Run] = []
    for header, end in pairwise([*headers, len(text)]):
        block = text[:end] if header == headers[0] else text[header:end]
        try:
            runs += runs_in_frame(frame_from_bytes(block.encode(), name, options))
        except InputError:
            if text[header:end].strip().count("\n") > 1:  # a false start may have left half a row
                raise
        options = replace(options, skip_rows=None)
    return without_false_starts(_resumed(runs))


def _resumed(blocks: list[Run]) -> list[Run]:
    """Join each block to the one before, unless it starts no later than that one did."""
    runs = blocks[:1]
    for block in blocks[1:]:
        earlier, own = (0 if run.epochs is None else run.epochs[0] for run in (runs[-1], block))
        if own > earlier:
            frames = [pd.DataFrame(run.columns) for run in (runs.pop(), block)]
            runs += runs_in_frame(pd.concat(frames))
        else:
            runs.append(block)
    return [run.under(f"run {i}") for i, run in enumerate(runs, 1)]


def _runs_in_database(content: bytes, name: str) -> list[Run]:
    import sqlite3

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
    return re.sub(rb"\x08\x08+", b"", re.sub(rb"\x1b\[[\d;?]*[A-Za-z]", b"", content))


def _row_is_cut(text: str) -> bool:
    """Tell a table's last row that was cut from one that only lacks its line end."""
    *before, last = [re.split(r"[,;\t]| +", row.strip(" ")) for row in text.rsplit("\n", 6)[-6:]]
    before = [fields for fields in before if fields != [""]]
    if not before or last == [""]:
        return False
    # An empty last field is whole if other rows end in one, and a number may be a digit shorter.
    ends = [len(fields[-1]) for fields in before if fields[-1] or not last[-1]]
    too_short = len(last[-1]) < min(ends, default=0) - bool(last[-1])
    return too_short or len(last) < min(map(len, before)) or last[-1].endswith((".", "e", "-"))


def _line_is_cut(text: str) -> bool:
    """A printed line was cut if earlier lines of its form all go on, or end in longer numbers."""

    def form(line: str) -> str:
        return re.sub(r"\d[\d.]*", "0", line)

    *before, last = [line.strip() for line in text.rsplit("\n", 200)[-200:]]
    if not last or last.startswith("{"):
        return bool(last) and not last.rstrip(",").endswith("}")
    alike = [line for line in before if form(line).startswith(form(last))]
    ends = [len(line.split()[-1]) for line in alike if form(line) == form(last)]
    return bool(alike) and (not ends or len(last.split()[-1]) < min(ends) - 1)


def _noted(runs: list[Run], is_whole: bool) -> list[Run]:
    return runs if is_whole else [run.noting(CUT_SHORT) for run in runs]
