"""The columns of one run, and how the runs or folds that share a table are told apart."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from biasvar.estimate import Array
from biasvar.training_logs.metric_names import VALIDATION, counter_unit, is_measure, parse
from biasvar.words import counted

HUGE = 1e100
"""Beyond this a value has blown up, and sums of such values would overflow."""
NEAR_THE_START = 0.15
"""A counter that goes back into this first share of a run starts another; later, it resumes."""

_WRAPPED_NUMBER = re.compile(
    r"(?:[\w.]+\(|\[|epoch[ _]?)*([-+]?[\d.]+(?:e[-+]?\d+)?|-?nan|-?inf)"
    r"(?: ?%|/\d+|[\])]+|, [a-z].*| ?±.*)?",
    re.IGNORECASE,
)
_RUN_COLUMN = re.compile(
    r"(?i)(k?fold|run|seed|trial|model|experiment|exp|version|config|name)([ _]?(id|uuid|name|no))?"
)
_RUN_IN_NAME = re.compile(
    r"(?i)^(?P<exported>.+) - (?=\S)|(?<![a-z])(?P<numbered>(?:fold|run|seed|trial)[ _-]?\d+)"
)


@dataclass(frozen=True, eq=False)
class Run:
    """Logged quantities, each indexed by the rows that logged it, with infinity if not finite.

    `name` tells the run from the others in its source, and is empty if there are none.
    """

    columns: dict[str, pd.Series]
    name: str = ""
    notes: tuple[str, ...] = ()

    @property
    def rows(self) -> range:
        return range(max(values.index[-1] for values in self.columns.values()) + 1)

    @cached_property
    def counters(self) -> dict[str, Array]:
        """The step, round and epoch at every row, finest first, for those that are logged."""
        logged = {counter_unit(column): v for column, v in reversed(self.columns.items())}
        counters: dict[str, Array] = {}
        for unit in ("step", "round", "epoch"):
            if unit in logged and np.isfinite(logged[unit].to_numpy()).any():
                count = logged[unit].replace(np.inf, np.nan).reindex(self.rows)
                if "step" in counters and count.hasnans:
                    # Trackers may write the epoch after the other values of its step.
                    new_step = logged["step"].reindex(self.rows) != np.roll(counters["step"], 1)
                    count = count.groupby(new_step.cumsum()).bfill()
                counters[unit] = count.ffill().bfill().to_numpy()
        return counters

    @property
    def epochs(self) -> Array | None:
        """The coarsest counter."""
        return next(reversed(self.counters.values()), None)

    @cached_property
    def evaluations(self) -> pd.Index:
        """The rows of the fullest validation column, or failing that of any measure."""

        def rank(column: str) -> tuple[bool, bool, bool, int]:
            name, count = parse(column), len(self.columns[column])
            held_out = name.side == VALIDATION and count > 1
            return is_measure(column), held_out, not name.by_batch, count

        return self.columns[max(self.columns, key=rank)].index

    def part(self, name: str, rows: pd.Index) -> "Run":
        """Return some of the rows, numbered afresh."""
        kept = {column: v[v.index.isin(rows)] for column, v in self.columns.items()}
        columns = {c: v.set_axis(rows.get_indexer(v.index)) for c, v in kept.items() if len(v)}
        return replace(self, columns=columns).within(name)

    def within(self, name: str) -> "Run":
        """Return the run under a name that is more specific by `name`."""
        return replace(self, name=", ".join(filter(None, [self.name, name])))

    def under(self, name: str) -> "Run":
        """Return the run under the name of what holds it."""
        return replace(self, name=name).within(self.name)

    def noting(self, note: str) -> "Run":
        return replace(self, notes=(*self.notes, note))


def number(value: Any) -> float:
    """Read a number, a tensor or text such as "85%": NaN if it is none, infinity if not finite."""
    if isinstance(value, list | tuple) and len(value) == 1:
        value = value[0]
    elif isinstance(value, np.ndarray) and value.size == 1:
        value = value.item()
    elif isinstance(value, str) and (wrapped := _WRAPPED_NUMBER.fullmatch(value.strip())):
        value = wrapped[1]
    try:
        read = float(value)
    except (TypeError, ValueError, RuntimeError):
        return np.nan
    except OverflowError:
        return np.inf
    return read if abs(read) < HUGE else np.inf


def runs_in_frame(frame: pd.DataFrame) -> list[Run]:
    """Return the runs of a wide or long table, in which NaN means that nothing was logged."""
    numbers, labels = {}, {}
    for column, cells in frame.items():
        rows = np.flatnonzero(pd.notna(cells.array))
        if cells.dtype.kind in "iuf":
            values = cells.to_numpy(float, na_value=np.nan)[rows]
            values[np.abs(values) >= HUGE] = np.inf
        else:
            values = np.array([number(cell) for cell in cells.iloc[rows]])
        read = ~np.isnan(values)
        if read.any() and (read.mean() > 0.5 or is_measure(str(column))):
            numbers[str(column)] = pd.Series(values[read], rows[read])
        elif len(rows):
            labels[str(column)] = cells.iloc[rows].astype(str).set_axis(rows)
    numbers = _widen(numbers, labels)
    if not numbers:
        return []
    run = Run(numbers)
    # Where epochs are counted, closing rows with no number in them are remarks.
    length = len(run.rows) if run.counters else len(frame)
    return _split_by_rows(_with_lost_tail(run, length), labels)


def separate(runs: list[Run]) -> list[Run]:
    """Split runs that are side by side or end to end, and leave out false starts."""
    parts = [part for run in runs for one in _split_by_names(run) for part in _split_restarts(one)]
    return without_false_starts(parts)


def without_false_starts(runs: list[Run]) -> list[Run]:
    whole = [run for run in runs if len(run.evaluations) > 1] or runs
    if len(whole) == len(runs):
        return runs
    note = f"Left out {counted(len(runs) - len(whole), 'run')} with one evaluation or none."
    return [run.noting(note) for run in whole]


def _widen(numbers: dict[str, pd.Series], labels: dict[str, pd.Series]) -> dict[str, pd.Series]:
    """Give each quantity its own column, where text columns name a row's phase or metric."""
    value = [column for column in numbers if column.lower() == "value"]
    naming = []
    for column in list(labels):
        distinct = labels[column].unique()[:1000]
        phases = any(parse(label).is_side for label in distinct)
        metrics = value and any(map(is_measure, distinct))
        if phases or (metrics and not column.lower().startswith(("run", "model", "exp"))):
            naming.append(labels.pop(column))
    if not naming:
        return numbers
    names = pd.concat(naming, axis=1).ffill().fillna("").agg("/".join, axis=1)
    for column in value or [c for c in numbers if is_measure(c) and not parse(c).side]:
        values = numbers.pop(column)
        for label, own in values.groupby(names.reindex(values.index).fillna(""), sort=False):
            numbers[str(label) if value else f"{label}/{column}"] = own
    return numbers


def _with_lost_tail(run: Run, rows: int) -> Run:
    """A table writes NaN as an empty cell. Losses that fill every row, then all stop, were NaN."""
    losses = {column: v for column, v in run.columns.items() if parse(column).key.endswith("loss")}
    ends = {len(v) if v.index[-1] == len(v) - 1 else 0 for v in losses.values()}
    if len(ends) != 1 or (end := ends.pop()) == rows:
        return run
    # Rows that go on to log test scores close a run that ended well.
    if any(values.index[0] >= end for values in run.columns.values()):
        return run
    filled = {column: v.reindex(range(rows), fill_value=np.inf) for column, v in losses.items()}
    return replace(run, columns=run.columns | filled)


def _split_by_rows(run: Run, labels: dict[str, pd.Series]) -> list[Run]:
    """Split by a column such as "fold", or by any setting under which the same epochs recur."""
    rows = run.evaluations
    epochs = None if run.epochs is None else pd.Series(run.epochs[rows], rows)
    if epochs is not None and epochs.is_unique:
        return [run]
    settings = {c: v for c, v in run.columns.items() if not is_measure(c) and not counter_unit(c)}
    candidates = {c: v.reindex(run.rows).ffill() for c, v in (labels | settings).items()}
    for column in sorted(candidates, key=lambda column: not _RUN_COLUMN.fullmatch(column)):
        values = candidates[column][rows]
        if values.hasnans or not 1 < values.nunique() <= len(rows) / 2:
            continue
        splits = bool(_RUN_COLUMN.fullmatch(column))
        if epochs is not None:
            grouped = epochs.groupby(values)
            start_together = grouped.min().nunique() == 1 and grouped.size().min() > 1
            splits = (splits or start_together) and grouped.nunique().sum() > epochs.nunique()
        if splits:
            runs = []
            for key, own in candidates[column].groupby(candidates[column], sort=False):
                part = run.part(key if isinstance(key, str) else f"{column} {key:g}", own.index)
                own_labels = {c: candidates[c][own.index].reset_index(drop=True) for c in labels}
                runs += _split_by_rows(part, own_labels)
            return runs
    return [run]


def _split_by_names(run: Run) -> list[Run]:
    """Split columns such as "run-a - val_loss" or "fold2_val_loss". The others are shared."""
    shared, own = {}, dict[str, dict[str, pd.Series]]()
    for column, values in run.columns.items():
        found = _RUN_IN_NAME.search(column)
        rest = _RUN_IN_NAME.sub("", column, count=1).strip(" _-/.")
        label = found and (found["exported"] or found["numbered"])
        # Neither "Loss - train" nor "val - loss" names a run.
        halves = label and " - " in column and not parse(rest).side and not parse(label).key
        if not label or halves or not (parse(rest).key or counter_unit(rest)):
            shared[column] = values
        elif not rest.endswith(("__MIN", "__MAX")):
            own.setdefault(label, {})[rest] = values
    own = {label: columns for label, columns in own.items() if any(map(is_measure, columns))}
    return [replace(run, columns=shared | own[label]).within(label) for label in own] or [run]


def _split_restarts(run: Run) -> list[Run]:
    """Split where the epoch goes back to the start."""
    epochs = run.epochs
    if epochs is None or pd.Index(epochs[run.evaluations]).is_unique:
        return [run]
    measures = [v for column, v in run.columns.items() if not counter_unit(column)]
    starts = [0]
    for row in (np.flatnonzero(np.diff(epochs) < 0) + 1).tolist():
        # Each series is compared with itself, since training and validation may count apart.
        series = next((values for values in measures if row in values.index), None)
        if series is not None and len(before := epochs[series.loc[starts[-1] : row - 1].index]):
            first, last = before.min(), before.max()
            if last > epochs[row] <= first + NEAR_THE_START * (last - first):
                starts.append(row)
    spans = [pd.RangeIndex(start, end) for start, end in pairwise([*starts, len(epochs)])]
    # A count of batches starts again in every epoch, and leaves one evaluation in each part.
    if len(spans) == 1 or all(rows.isin(run.evaluations).sum() <= 1 for rows in spans):
        return [run]
    return [_with_lost_tail(run.part(f"run {i}", r), len(r)) for i, r in enumerate(spans, 1)]
