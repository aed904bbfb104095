"""Columns that look like clocks, and whether anything changes along one."""

import numpy as np

from biasvar.checks.association import level_effect
from biasvar.checks.columns import Column
from biasvar.checks.samples import Samples
from biasvar.estimate import Array

FEWEST_TICKS = 10
STAMPS = {"date", "datetime", "timestamp"}
UNITS = {"time", "t", "ts", "year", "yr", "quarter", "month", "week", "day", "period", "step"}
NOT_THE_ROWS_TIME = {"birth", "born", "dob", "built"}
UNIX_SECONDS = 6e8, 2.5e9
PERIODS = 8
BY_CHANCE = 0.002


def find_clock(samples: Samples) -> Column | None:
    """Return the column most like a clock: by its type, then its name, then its order."""
    ranked = [(_likeness(samples, column), column) for column in samples.columns]
    likeness, column = max(ranked, key=lambda pair: pair[0])
    return column if likeness else None


def _likeness(samples: Samples, column: Column) -> int:
    if column.kind == "category" or column.words & NOT_THE_ROWS_TIME:
        return 0
    values = column.values
    known = values[~np.isnan(values)]
    whole = bool((known == np.floor(known)).all())
    if len(known) < 0.9 * len(values):
        return 0
    if column.kind == "number" and not (whole or column.words & (STAMPS | UNITS)):
        return 0
    if (ticks := len(np.unique(known))) < FEWEST_TICKS:
        return 0
    in_file_order = np.argsort(samples.rows)
    ordered = _is_sorted(values[in_file_order])
    if column.kind == "date" or column.words & STAMPS:
        return 4 + ordered
    if column.words & UNITS and ordered:
        return 3
    unix = whole and UNIX_SECONDS[0] < known.min() and known.max() < UNIX_SECONDS[1]
    if unix or (column.words in ({"time"}, {"t"}, {"year"}) and ticks >= 2 * FEWEST_TICKS):
        return 2
    # A row number in a table sorted by its target is a leak, not a clock.
    target = samples.targets(samples.rows[in_file_order])[:, 0]
    by_target = _is_sorted(target) or np.count_nonzero(np.diff(target)) <= 2
    return int(ordered and ticks > 0.9 * len(known) and not by_target)


def _is_sorted(values: Array) -> bool:
    steps = np.diff(values)
    return not ((steps < 0).any() and (steps > 0).any())


def changes_along(samples: Samples, time: Array, columns: list[Column]) -> bool:
    """Say whether the target, or its link with a column, differs between periods.

    `time` and `columns` are those of the sampled rows.
    """
    targets = samples.targets(samples.rows)
    targets = targets - targets.mean(axis=0)
    shares = np.argsort(np.argsort(time, kind="stable")) / len(time)
    periods, moments = (shares * PERIODS).astype(int), (shares * len(time) / 5).astype(int)
    if min(level_effect(levels, targets).chance for levels in (periods, moments)) < BY_CHANCE:
        return True
    links = (targets * (column.bins - column.bins.mean())[:, None] for column in columns)
    return any(level_effect(periods, link).chance < BY_CHANCE / len(columns) for link in links)
