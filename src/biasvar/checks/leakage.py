"""Columns that give the target away."""

from dataclasses import dataclass

import numpy as np
from scipy.stats import rankdata

from biasvar.checks.association import exact_sum, unexplained
from biasvar.checks.clocks import find_clock
from biasvar.checks.columns import Column
from biasvar.checks.refits import Skipped
from biasvar.checks.samples import Samples
from biasvar.data.frames import count_columns
from biasvar.estimate import Array

LEAK = {"regression": 0.015, "classification": 0.05}
"""The most that a leak leaves unexplained: noise of a tenth of the spread, or 1% wrong labels."""


@dataclass(frozen=True, eq=False)
class Leak:
    """Columns that each give an output away, or that `together` add up to it."""

    columns: list[Column]
    output: str
    unexplained: float
    together: bool = False


def probe_leak(samples: Samples) -> Leak | None:
    data, columns, rows = samples.data, samples.features, samples.rows
    if count_columns(data.X) - len(samples.assessment.found.context.dropped) == 1:
        raise Skipped("With one column, a leak cannot be told from a good feature.")
    classes, units = data.classes is not None, data.units[rows]
    time = _time(samples)
    for name, y in zip(data.outputs, data.y[rows].reshape(len(rows), -1).T, strict=True):
        # Ranks, so that the gaps in a long tail do not read as noise.
        target = y if classes else rankdata(y)
        left = np.array([unexplained(c.values, target, units, classes=classes) for c in columns])
        # In a smooth series, the clock and yesterday's value both come close with no leak.
        rival = 1.0 if time is None else unexplained(time, target, units, classes=classes)
        most = min(LEAK[data.task], 0.2 * rival)
        if leaking := [columns[i] for i in np.argsort(left) if left[i] < most]:
            return Leak(leaking, name, float(left.min()))
        if not classes and (terms := _terms(columns, y)):
            return Leak(terms, name, 0.0, together=len(terms) > 1)
    return None


def _time(samples: Samples) -> Array | None:
    if samples.data.time is not None:
        return np.asarray(samples.data.time[samples.rows])
    clock = find_clock(samples)
    return None if clock is None else clock.values


def _terms(columns: list[Column], y: Array) -> list[Column]:
    numbers = [c for c in columns if c.kind == "number" and not np.isnan(c.values).any()]
    if not numbers:
        return []
    terms = exact_sum(np.column_stack([column.values for column in numbers]), y)
    # A formula of all the columns is a problem without noise.
    return [numbers[i] for i in terms] if len(terms) < len(columns) else []
