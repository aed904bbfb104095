"""`target-leak`: columns that give the target away."""

from dataclasses import dataclass

import numpy as np
from scipy.stats import rankdata

from biasvar.checks.association import unexplained
from biasvar.checks.base import Check, listed, needs_columns
from biasvar.checks.columns import Column
from biasvar.checks.evidence import Evidence
from biasvar.checks.groups import is_flattering_identifier
from biasvar.checks.time import find_clock
from biasvar.data.frames import count_columns
from biasvar.estimate import Array
from biasvar.finding import Finding
from biasvar.words import by_interface, capital, option

LEAK = {"regression": 0.015, "classification": 0.05}
"""The most that a leak leaves unexplained: noise of a tenth of the spread, or 1% wrong labels."""
EXACT = 1e-5
"""The share of variance that rounding to about three digits leaves unexplained."""
MOST_FREE_TERMS = 3
"""A formula with more terms is a leak only if it looks like bookkeeping."""
HOLDS_ITS_PARTS = 0.3
"""The least correlation of a total with the sum of its other parts."""
SELDOM_MISSING, SPARE_ROWS = 0.1, 10


@dataclass(frozen=True, eq=False)
class Leak:
    """Columns that each give an output away, or that give it together by a `formula`."""

    columns: list[Column]
    output: str
    unexplained: float
    formula: str = ""


def _needs_several_columns(evidence: Evidence) -> str | None:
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
    if leak.formula:
        seen = f"{target} is exactly {leak.formula} of {names}."
    else:
        explained = f"{1 - leak.unexplained:.1%}" if leak.unexplained >= 0.0005 else "all"
        verb, which = ("each give", "the first") if several else ("gives", "it")
        seen = f"{names} {verb} {target} away: alone, {which} explains {explained} of it."
    first = leak.columns[0].name
    how = by_interface("", f", as with {option('drop', column=first)}")
    return Finding(
        TARGET_LEAK.code,
        f"{capital(seen)} If that is not known at the time of predicting, every figure here is "
        "too good.",
        f"Check when {names} {'are' if several else 'is'} recorded. Drop what is recorded with or "
        f"after the target{how}, and diagnose again. If it will be known in time, pass "
        f"{option('ignore', [TARGET_LEAK.code])}.",
        {
            "column": first,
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
        if not classes and (found := _formula(columns, y)):
            terms, formula = found
            return Leak(terms, name, 0.0, formula if len(terms) > 1 else "")
    return None


def _time(evidence: Evidence) -> Array | None:
    if evidence.data.time is not None:
        return np.asarray(evidence.data.time[evidence.sample])
    clock = evidence.once(find_clock)
    return None if clock is None else clock.values


def _formula(columns: list[Column], y: Array) -> tuple[list[Column], str] | None:
    """Return the columns from which the target can be worked out exactly, and by what formula."""
    numbers = [column for column in columns if column.kind == "number"]
    if not numbers:
        return None
    values = np.column_stack([column.values for column in numbers])
    # A total either leaves out a part that is missing, or is missing with it.
    missing = np.isnan(values)
    complete = ~missing[:, missing.mean(axis=0) < SELDOM_MISSING].any(axis=1)
    if complete.mean() > 0.5:
        values, y = values[complete], y[complete]
    values = np.nan_to_num(values)
    terms, weights = exact_sum(values, y)
    # Any other long formula, or one of all the columns, is a simulation without noise.
    most = min(MOST_FREE_TERMS, len(columns) - 1)
    if 0 < len(terms) <= most or _is_account(values[:, terms], weights, len(terms) < len(columns)):
        # A total is the one column that is added, and the one to drop.
        return [
            numbers[term] for term in terms[np.argsort(weights < 0, stable=True)]
        ], "a weighted sum"
    if y.min() > 0 and len(positive := np.flatnonzero(values.min(axis=0) > 0)):
        terms = positive[exact_sum(np.log(values[:, positive]), np.log(y))[0]]
        if 0 < len(terms) <= most:
            return [numbers[term] for term in terms], "a product or ratio"
    return None


def _is_account(values: Array, weights: Array, others_exist: bool) -> bool:
    """Say whether a formula is a total less its other parts, or a plain sum of some columns."""
    if len(weights) < 2:
        return False
    alike = np.allclose(np.abs(weights), abs(weights[0]), rtol=0.02)
    if np.count_nonzero(added := weights > 0) != 1 or len(weights) == 2:
        return alike and others_exist
    parts = values[:, ~added] @ -weights[~added]
    return alike or np.corrcoef(values[:, added][:, 0], parts)[0, 1] > HOLDS_ITS_PARTS


def exact_sum(columns: Array, target: Array) -> tuple[Array, Array]:
    """Return the columns of which the target is a weighted sum, and their weights; or none.

    Columns are added greedily, by Gaussian elimination on the matrix of correlations.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(50, 6))
    >>> terms, weights = exact_sum(X, X[:, 4] - 2 * X[:, 1] + 7)
    >>> terms.tolist(), weights.round(6).tolist()
    ([1, 4], [-2.0, 1.0])
    """
    table = np.column_stack([columns, target])
    spread = table.std(axis=0)
    table = (table - table.mean(axis=0)) / np.where(spread > 0, spread, np.inf)
    correlations = table.T @ table / len(table)
    left = correlations.copy()
    chosen: list[int] = []
    while left[-1, -1] >= EXACT:
        lengths = np.diag(left)[:-1]
        gains = left[-1, :-1] ** 2 / np.where(lengths > EXACT**2, lengths, np.inf)
        if not gains.max() > 0 or 2 * len(chosen) + SPARE_ROWS > len(table):
            return np.array([], dtype=int), np.array([])
        chosen.append(best := int(gains.argmax()))
        left -= np.outer(left[best], left[best] / left[best, best])
    terms = np.array(sorted(chosen), dtype=int)
    inverse = np.linalg.pinv(correlations[np.ix_(terms, terms)])
    weights = inverse @ correlations[terms, -1]
    # An early choice may be needless once the later ones are in.
    needed = weights**2 > EXACT / 10 * np.diag(inverse)
    return terms[needed], (weights * spread[-1] / spread[terms])[needed]


TARGET_LEAK = Check(
    "target-leak", target_leak, (needs_columns, _needs_several_columns), leading=True
)
