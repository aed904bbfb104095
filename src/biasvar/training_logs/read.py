"""From any source of a log to one value of each quantity for each evaluation."""

from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from biasvar.estimate import Array
from biasvar.io.options import Options
from biasvar.io.source import read_bytes, source_name
from biasvar.training_logs import events, files, memory
from biasvar.training_logs.choice import Choice, choose
from biasvar.training_logs.log import Log, Metric
from biasvar.training_logs.metric_names import counts_answers, higher_is_better
from biasvar.training_logs.tracks import Track, Tracks, axis_column, from_columns


def read_log(
    source: Any,
    name: str | None = None,
    *,
    loss: str | None = None,
    train: str | None = None,
    validation: str | None = None,
    epoch: str | None = None,
    **file_options: Any,
) -> Log:
    """Read one run. The options are those of ``training_curve``."""
    if isinstance(source, Log):
        return replace(source, name=name or source.name)
    if isinstance(source, str | PathLike):
        name = name or source_name(source)
        named = [column for column in (train, validation, epoch) if column is not None]
        tracks = _from_path(Path(source), name, Options(**file_options), named, epoch)
    else:
        name = name or "the log"
        tracks = from_columns(memory.columns_of(memory.unwrap(source), name), name, epoch)
    return _aligned(tracks, choose(tracks.by_name, name, loss, train, validation), name)


def _from_path(
    path: Path, name: str, options: Options, named: list[str], epoch: str | None
) -> Tracks:
    if path.is_dir():
        path = files.log_in_folder(path) or path
    if path.is_dir() or (path.is_file() and path.match(events.PATTERN)):
        return events.read_events(path, name)
    columns, notes = files.columns_in_file(read_bytes(path), name, options, named)
    tracks = from_columns(columns, name, epoch)
    return replace(tracks, notes=(*notes, *tracks.notes))


def _aligned(tracks: Tracks, choice: Choice, name: str) -> Log:
    by_name = tracks.by_name
    leading = by_name[(choice.validation or choice.train)[0]]
    places = leading.latest().index.unique().to_numpy()
    # Trailing training values still count if they broke down after the last evaluation.
    for column in choice.train:
        last = by_name[column].latest().tail(1)
        if last.index[0] > places[-1] and np.isinf(last.iloc[0]):
            places = np.append(places, last.index[0])

    def validated(column: str) -> Array:
        by_place = by_name[column].latest().groupby(level=0)
        # A second evaluation at one step is of a reloaded best model; in one epoch, of a batch.
        values = by_place.first() if tracks.unit == "step" else by_place.mean()
        return values.reindex(places).to_numpy()

    def total(parts: list[Array]) -> Array:
        return np.sum(parts, axis=0) if parts else np.full(len(places), np.nan)

    train = total([_mean_since_last(by_name[column], places) for column in choice.train])
    validation = total([validated(column) for column in choice.validation])
    metrics = {
        stem: Metric(validated(column), bool(higher_is_better(stem)), counts_answers(stem))
        for stem, column in choice.metrics.items()
    }
    loss = choice.loss
    if higher_is_better(loss):
        scores = np.append(train, validation)
        perfect = 100 if scores[np.isfinite(scores)].max(initial=0) > 1 else 1
        train, validation = (np.where(np.isinf(v), v, perfect - v) for v in (train, validation))
        loss = f"({perfect} - {loss})"

    notes = [
        *tracks.notes,
        f"Training: {_sum(choice.train)}. Validation: {_sum(choice.validation)}.",
    ]
    if leading.superseded().any():
        notes.append(f"The log goes back to an earlier {tracks.unit}; the later entries are used.")
    epochs, unit = _labels(tracks, places)
    unit = "round" if choice.boosted and unit == "epoch" else unit
    return Log(epochs, train, validation, metrics, name, unit, loss, tuple(notes))


def _mean_since_last(track: Track, places: Array) -> Array:
    """Average the training values up to each evaluation, from the one before."""
    values = track.latest()
    evaluation = np.searchsorted(places, values.index)
    means = values.replace(np.inf, np.nan).groupby(evaluation).mean()
    # A batch that overflowed is passed over, unless the stretch ends that way.
    means = means.mask(np.isinf(values.groupby(evaluation).last()), np.inf)
    return means.reindex(range(len(places))).to_numpy()


def _labels(tracks: Tracks, places: Array) -> tuple[Array, str]:
    """Count in epochs if the log gives each evaluation its own."""
    if column := axis_column(tracks.by_name, "epoch"):
        epochs: pd.Series = tracks.by_name[column].latest().groupby(level=0).first()
        labels = epochs.reindex(places, method="ffill").to_numpy()
        if np.isfinite(labels).all() and (np.diff(labels) > 0).all():
            return labels, "epoch"
    return places, tracks.unit


def _sum(columns: list[str]) -> str:
    return " + ".join(map(repr, columns)) or "none"
