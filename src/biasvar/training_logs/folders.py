"""Logs on disk: a file, a run's folder, a file for each metric, or a folder of many runs."""

import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pandas as pd

from biasvar.exceptions import InputError
from biasvar.io.options import Options
from biasvar.io.source import read_bytes, source_name
from biasvar.training_logs.formats import runs_in_file
from biasvar.training_logs.metric_names import SIDE, VALIDATION, counter_unit, is_measure, parse
from biasvar.training_logs.runs import Run, number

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
_LIKE_A_LOG = re.compile(
    r"(?i)(?=.*(hist|log|metric|loss|acc|error|result|scalar|summary|progress|fold|run|\.out$))"
    r".*\.(csv|tsv|jsonl?|log|txt|out)"
)


def runs_at(path: Path, options: Options) -> list[Run]:
    """Return the runs in a file or under a folder."""
    path = path.expanduser() if path.parts[:1] == ("~",) else path
    if not path.is_dir():
        return _runs_in(path, options)
    if runs := _runs_in_folder(path, options, 0):
        return runs
    raise InputError(f"No training log was found in the folder {path.name}. Pass the log's path.")


def halves_of_one_run(paths: list[Path], options: Options) -> Run | None:
    """Join files such as train_loss.csv and val_loss.csv, which each hold one side of a run."""
    files = [path for path in paths if path.is_file() and parse(path.stem).side]
    if len(files) < len(paths) or len({parse(path.stem).side for path in files}) < 2:
        return None
    return _joined([run for path in files for run in _runs_in(path, options)])


def _runs_in(path: Path, options: Options, title: str = "") -> list[Run]:
    """Read a file. Its name completes those of columns that lack a quantity or a side."""
    if path.match(EVENTS) and path.is_file():
        return _runs_in_events([path], path.parent)
    runs = runs_in_file(read_bytes(path), source_name(path), options)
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
            wanted = [f for f in files if is_measure(titles[f]) or counter_unit(titles[f])]
            if run := _joined(_readable(wanted, options, titles)):
                return [run]

    entries = sorted(path for path in folder.iterdir() if not path.name.startswith("."))
    below = [path for path in entries if path.is_dir() and not path.is_symlink()]
    sides = _side_folders(below)
    events = [file for place in (folder, *sides) for file in place.glob(EVENTS) if file.is_file()]
    files = [path for path in entries if path.is_file() and _LIKE_A_LOG.fullmatch(path.name)]
    runs = _runs_in_events(events, folder) if events else []
    if not runs:
        runs = _readable(files, options, {})
        runs = [
            run for run in runs if len(run.evaluations) > 1 and any(map(is_measure, run.columns))
        ]
        runs = [joined] if len(runs) > 1 and (joined := _joined(runs)) else runs
    for inner in [path for path in below if path not in sides and depth < MAX_DEPTH]:
        found = _runs_in_folder(inner, options, depth + 1)
        runs += [replace(run, name=f"{inner.name}/{run.name}".rstrip("/")) for run in found]
    return runs


def _readable(files: Iterable[Path], options: Options, titles: dict[Path, str]) -> list[Run]:
    """A folder holds other files too, so those that are no logs are passed over."""
    runs = []
    for file in files:
        with suppress(InputError):
            runs += [run.under(file.name) for run in _runs_in(file, options, titles.get(file, ""))]
    return runs


def _joined(parts: list[Run]) -> Run | None:
    """Merge files into one run in the order of writing, unless two hold the same measure."""
    measures = [column for part in parts for column in part.columns if is_measure(column)]
    if not measures or len(set(measures)) < len(measures):
        return None
    timed = all("timestamp" in part.columns for part in parts)
    frames = [pd.DataFrame(part.columns) for part in parts]
    clocks = [
        frame["timestamp"] if timed else next(iter(part.counters.values()), frame.index.to_series())
        for part, frame in zip(parts, frames, strict=True)
    ]
    times = pd.concat(dict(enumerate(clocks)))
    rows = times.fillna(0).rank(method="first").astype(int)
    columns = defaultdict(list)
    for i, part in enumerate(parts):
        for column, values in part.columns.items():
            columns[column].append(values.set_axis(rows[i][values.index].to_numpy()))
    notes = tuple(dict.fromkeys(note for part in parts for note in part.notes))
    return Run({c: pd.concat(pieces).sort_index() for c, pieces in columns.items()}, notes=notes)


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
