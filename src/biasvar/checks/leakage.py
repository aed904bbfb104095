"""`target-leak`: columns that give the target away."""

from dataclasses import dataclass

import numpy as np
from scipy.stats import rankdata

from biasvar.checks.association import unexplained
from biasvar.checks.base import Check, has_columns, listed
from biasvar.checks.columns import Column
from biasvar.checks.evidence import Evidence
from biasvar.checks.groups import is_flattering_identifier
from biasvar.checks.time import find_clock
from biasvar.data.frames import count_columns
from biasvar.estimate import Array
from biasvar.finding import Finding
from biasvar.words import capital, option

LEAK = {"regression": 0.015, "classification": 0.05}
"""The most that a leak leaves unexplained: noise of a tenth of the spread, or 1% wrong labels."""
EXACT = 1e-5
"""The share of variance that rounding to about three digits leaves unexplained."""


@dataclass(frozen=True, eq=False)
class Leak:
    """Columns that each give an output away, or that `together` add up to it."""

    columns: list[Column]
    output: str
    unexplained: float
    together: bool = False


def _has_several_columns(evidence: Evidence) -> str | None:
    if count_columns(evidence.data.X) - len(evidence.context.dropped) == 1:
        return "With one column, a leak cannot be told from a good feature."
    return None


def target_leak(evidence: Evidence) -> Finding | None:
    if (leak := _find_leak(evidence)) is None:
        return None
    # An identifier gives the target away only for groups that were seen; that has its own finding.
    if any(is_flattering_identifier(evidence, column) for column in leak.columns):
        return None
    names, several = listed([column.title for column in leak.columns]), len(leak.columns) > 1
    target = f"target {leak.output!r}" if len(evidence.data.outputs) > 1 else "the target"
    if leak.together:
        seen = f"{target} is exactly a weighted sum of {names}."
    else:
        explained = f"{1 - leak.unexplained:.1%}" if leak.unexplained >= 0.0005 else "all"
        verb, which = ("each give", "the first") if several else ("gives", "it")
        seen = f"{names} {verb} {target} away: alone, {which} explains {explained} of it."
    return Finding(
        TARGET_LEAK.code,
        f"{capital(seen)} If that is not known at the time of predicting, every figure here is "
        "too good.",
        f"Check when {names} {'are' if several else 'is'} recorded. Drop what is recorded with or "
        "after the target, and diagnose again. If it will be known in time, pass "
        f"{option('ignore', [TARGET_LEAK.code])}.",
        {
            "column": leak.columns[0].name,
            "columns": [column.name for column in leak.columns],
            "column_positions": [column.place for column in leak.columns],
            "explained": 1 - leak.unexplained,
        },
        leads=True,
        voids=True,
    )


def _find_leak(evidence: Evidence) -> Leak | None:
    data, columns, rows = evidence.data, evidence.features, evidence.sample
    classes, units = data.classes is not None, data.units[rows]
    time = _time(evidence)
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


def _time(evidence: Evidence) -> Array | None:
    if evidence.data.time is not None:
        return np.asarray(evidence.data.time[evidence.sample])
    clock = evidence.once(find_clock)
    return None if clock is None else clock.values


def _terms(columns: list[Column], y: Array) -> list[Column]:
    numbers = [c for c in columns if c.kind == "number" and not np.isnan(c.values).any()]
    if not numbers:
        return []
    terms = exact_sum(np.column_stack([column.values for column in numbers]), y)
    # A formula of all the columns is a problem without noise.
    return [numbers[i] for i in terms] if len(terms) < len(columns) else []


def exact_sum(columns: Array, target: Array, most: int = 3) -> list[int]:
    """Return up to `most` columns of which the target is a weighted sum, or none."""
    left, rest = columns - columns.mean(axis=0), target - target.mean()
    total, sizes = rest @ rest, (left**2).sum(axis=0)
    chosen: list[int] = []
    for _ in range(min(most, left.shape[1])):
        lengths = (left**2).sum(axis=0)
        gains = (rest @ left) ** 2 / np.where(lengths > EXACT * sizes, lengths, np.inf)
        if not gains.max() > 0:
            break
        chosen.append(best := int(gains.argmax()))
        axis = left[:, best] / np.sqrt(lengths[best])
        left, rest = left - np.outer(axis, axis @ left), rest - axis * (axis @ rest)
        if rest @ rest < EXACT * total:
            return chosen
    return []


TARGET_LEAK = Check("target-leak", target_leak, (has_columns, _has_several_columns), leading=True)
