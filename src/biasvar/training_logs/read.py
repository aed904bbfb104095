"""Chooses a log's columns and aligns them, one value for each evaluation."""

from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from biasvar.estimate import Array
from biasvar.exceptions import InputError, suggest
from biasvar.io.names import find_column
from biasvar.io.options import Options, option
from biasvar.io.source import read_bytes, source_name
from biasvar.training_logs import formats
from biasvar.training_logs.metric_names import (
    TRAIN,
    VALIDATION,
    counts_answers,
    higher_is_better,
    parse,
    words,
)
from biasvar.training_logs.series import (
    Log,
    Metric,
    Track,
    Tracks,
    axis_column,
    from_columns,
    is_axis,
)
from biasvar.words import quoted

MAX_METRICS = 12
"""A log with more has one for each class, and the overall ones say enough."""

_THE_LOSS = ("loss", "losses", "total loss", "loss total", "cost", "")
_OVERALL = {"overall", "macro", "micro", "weighted"}


@dataclass(frozen=True)
class Choice:
    """The columns to add up for each side's loss, and the column of each metric."""

    loss: str
    train: list[str]
    validation: list[str]
    metrics: dict[str, str]
    boosted: bool


def choose(
    tracks: dict[str, Track], name: str, loss: str | None, train: str | None, validation: str | None
) -> Choice:
    """Pair the columns by name. `loss`, `train` and `validation` are the user's own choices."""
    sides = _by_side(tracks)
    given = {
        side: str(find_column(column, list(tracks), name))
        for side, column in {VALIDATION: validation, TRAIN: train}.items()
        if column is not None
    }
    if given:
        keys = [parse(next(iter(given.values()))).key]
    else:
        keys = _loss_keys(sides) if loss is None else [_wanted_key(loss, sides, name)]
    columns = {side: [found[k] for k in keys if k in found] for side, found in sides.items()}
    for side in columns:
        others = [column for column in columns[side] if column not in given.values()]
        columns[side] = [given[side]] if side in given else others
    used = columns[VALIDATION] + columns[TRAIN]
    if not used:
        raise InputError(
            f"No loss was found in {name}, among {quoted(tracks, 8)}. "
            f"Name its columns with {option('train')} and {option('validation')}."
        )
    stem = parse(used[0]).stem
    label = stem if len(keys) == 1 and higher_is_better(stem) is not None else "loss"
    metrics = {
        parse(column).stem: column
        for key, column in sides[VALIDATION].items()
        if higher_is_better(key) is not None and [column] != columns[VALIDATION]
    }
    metrics.pop(label, None)
    boosted = parse(used[0]).number is not None or any("logloss" in key for key in keys)
    return Choice(label, columns[TRAIN], columns[VALIDATION], _few(metrics), boosted)


def _by_side(tracks: dict[str, Track]) -> dict[str, dict[str, str]]:
    """Return, for each side, the best column for each quantity."""
    names = {column: parse(column) for column in tracks if not is_axis(column)}
    numbers = {name.number for name in names.values() if name.number is not None}
    # Boosting libraries number their evaluation sets, and by custom the first one trained.
    unlabelled = len(numbers) > 1 and not any(name.side == TRAIN for name in names.values())
    sides: dict[str, dict[str, str]] = {TRAIN: {}, VALIDATION: {}}
    # A lone value is a summary of the run, as Hugging Face's closing train_loss is.
    for column in sorted(names, key=lambda c: (len(tracks[c].values) == 1, names[c].preference)):
        name = names[column]
        first = unlabelled and name.number == min(numbers)
        if name.side or name.key:
            sides[TRAIN if first else name.side or TRAIN].setdefault(name.key, column)
    return sides


def _loss_keys(sides: dict[str, dict[str, str]]) -> list[str]:
    """Return the quantity to judge, or several that add up to it."""
    paired = [key for key in sides[VALIDATION] if key in sides[TRAIN]]
    for keys in (paired, list(sides[VALIDATION]), list(sides[TRAIN])):
        if total := [key for key in _THE_LOSS if key in keys]:
            return total[:1]
        if parts := [key for key in keys if key.endswith(" loss") and " log loss" not in f" {key}"]:
            return parts
        if lower := [key for key in keys if higher_is_better(key) is False]:
            return [next((key for key in lower if "loss" in key), lower[0])]
        # A loss on both sides says more than a score, unless only the score was validated.
        if keys is not paired and (scores := [key for key in keys if higher_is_better(key)]):
            return [next((key for key in scores if key in paired), scores[0])]
    return paired[:1]


def _wanted_key(loss: str, sides: dict[str, dict[str, str]], name: str) -> str:
    keys = [key for found in sides.values() for key in found]
    wanted = parse(loss).key
    for key in (wanted, {"accuracy": "acc", "acc": "accuracy"}.get(wanted)):
        if key in keys:
            return key
    raise InputError(f"{name} does not log {loss!r}. {suggest(loss, keys)}")


def _few(metrics: dict[str, str]) -> dict[str, str]:
    if len(metrics) <= MAX_METRICS:
        return metrics
    overall = [stem for stem in metrics if len(words(stem)) == 1 or _OVERALL & set(words(stem))]
    return {stem: metrics[stem] for stem in (overall or list(metrics))[:MAX_METRICS]}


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
        tracks = from_columns(formats.columns_of(formats.unwrap(source), name), name, epoch)
    return _aligned(tracks, choose(tracks.by_name, name, loss, train, validation), name)


def _from_path(
    path: Path, name: str, options: Options, named: list[str], epoch: str | None
) -> Tracks:
    if path.is_dir():
        path = formats.log_in_folder(path) or path
    if path.is_dir() or (path.is_file() and path.match(formats.PATTERN)):
        return formats.read_events(path, name)
    columns, notes = formats.columns_in_file(read_bytes(path), name, options, named)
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
