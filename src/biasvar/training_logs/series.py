"""A training run, and the logged series that it is made from."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from biasvar.estimate import Array
from biasvar.exceptions import InputError
from biasvar.io.names import find_column
from biasvar.training_logs.metric_names import VALIDATION, parse, words


@dataclass(frozen=True, eq=False)
class Metric:
    """A validation metric. It `counts_answers` if, like accuracy, it ignores confidence."""

    values: Array
    higher_is_better: bool
    counts_answers: bool = False

    @property
    def sign(self) -> int:
        return 1 if self.higher_is_better else -1


@dataclass(frozen=True, eq=False)
class Log:
    """Arrays of shape (evaluations,): NaN where nothing was logged, infinity where not finite."""

    epochs: Array
    train: Array
    validation: Array
    metrics: dict[str, Metric] = field(default_factory=dict)
    name: str = "the log"
    unit: str = "epoch"
    loss: str = "loss"
    notes: tuple[str, ...] = ()

    def epoch(self, evaluation: int) -> float:
        """Return the epoch of an evaluation, as an integer if it is whole."""
        epoch = round(float(self.epochs[evaluation]), 4)
        return int(epoch) if epoch.is_integer() else epoch


HUGE = 1e100
"""Beyond this a value has blown up, and sums of such values would overflow."""

_AXES = {
    "step": ("step", "steps", "global step", "trainer global step"),
    "round": ("round", "iteration", "iter", "iterations"),
    "epoch": ("epoch", "epochs", "train epoch"),
}


def capped(values: Array) -> Array:
    """Return the values with infinity for any that has blown up, in either direction."""
    return np.where(np.abs(values) > HUGE, np.inf, values)


@dataclass(frozen=True, eq=False)
class Track:
    """The values of one quantity in the order written, with infinity for any not finite."""

    places: Array
    values: Array

    def superseded(self) -> Array:
        """Mark the values that a restarted run went back and wrote again."""
        following = np.append(self.places[1:], np.inf)
        restarts = np.where(following < self.places, following, np.inf)
        return self.places >= np.minimum.accumulate(restarts[::-1])[::-1]

    def latest(self) -> pd.Series:
        """Return the values that stand, indexed by place."""
        kept = ~self.superseded()
        return pd.Series(self.values[kept], self.places[kept])


@dataclass(frozen=True, eq=False)
class Tracks:
    """All that a log holds. Places count `unit`s."""

    by_name: dict[str, Track]
    unit: str
    notes: tuple[str, ...] = ()


def axis_column(names: Mapping[str, object], unit: str) -> str | None:
    """Return the column that counts this unit, if there is one."""
    return next((name for name in names if " ".join(words(name)) in _AXES[unit]), None)


def from_columns(columns: dict[str, Array], name: str, epoch: str | None) -> Tracks:
    """Place columns of numbers, in which NaN means not logged, by their step or epoch column."""
    columns = {key: capped(v) for key, v in columns.items() if not np.isnan(v).all()}
    if not columns:
        raise InputError(f"{name} holds no numbers. Check that the run has logged something.")
    axes = {unit: key for unit in _AXES if (key := axis_column(columns, unit))}
    if epoch is not None:
        chosen = str(find_column(epoch, list(columns), name))
        axes = {next((unit for unit, key in axes.items() if key == chosen), "epoch"): chosen}
        columns = {k: v for k, v in columns.items() if k == chosen or not is_axis(k)}
    counts = {
        unit: pd.Series(columns[key]).replace(np.inf, np.nan).ffill().bfill().fillna(0)
        for unit, key in axes.items()
    }
    # A step that starts again in each epoch is no place along the run.
    ordered = [unit for unit, count in counts.items() if count.is_monotonic_increasing]
    unit = next(iter(ordered or counts), "epoch")
    length = len(columns[axes[unit]]) if axes else _evaluations(columns)
    places = counts[unit].to_numpy() if axes else np.arange(length, dtype=float)

    backwards = length > 2 and places[0] > places[-1] and (np.diff(places) <= 0).all()
    tracks, notes = {}, []
    for key, values in columns.items():
        own = places if len(values) == length else _spread(places, len(values))
        logged = np.flatnonzero(~np.isnan(values))[:: -1 if backwards else 1]
        tracks[key] = Track(own[logged], values[logged])
        if len(values) != length:
            notes = ["The lists differ in length, so each is spread evenly over the run."]
    return Tracks(tracks, unit, tuple(notes))


def is_axis(column: str) -> bool:
    return any(axis_column({column: None}, unit) for unit in _AXES)


def _evaluations(columns: dict[str, Array]) -> int:
    """Count the epochs: the training list's length, unless it is many times the validation's."""
    longest = max(map(len, columns.values()))
    held_out = [len(values) for key, values in columns.items() if parse(key).side == VALIDATION]
    return max(held_out) if held_out and longest > 10 * max(held_out) else longest


def _spread(places: Array, count: int) -> Array:
    if count == len(places) - 1:  # the last epoch has yet to be evaluated
        return places[:-1]
    return places[np.ceil(np.arange(1, count + 1) * len(places) / count - 1e-9).astype(int) - 1]
