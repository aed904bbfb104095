"""`target-leak` and `dominant-feature`: columns that give the target away, or carry the model."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy.stats import rankdata

from biasvar.checks.base import Evidence, Skipped, check, listed, needs_columns, needs_refits
from biasvar.checks.columns import BINS, Column
from biasvar.checks.groups import is_flattering_identifier
from biasvar.checks.refits import REFIT_ROWS, Contrast, refit
from biasvar.checks.time import find_clock
from biasvar.data.frames import count_columns, with_column_reordered
from biasvar.estimate import Array, figure
from biasvar.finding import Finding
from biasvar.models.training import Forms, TrainingSet, fit, predict_forms
from biasvar.resampling.splits import Fold, generator, sample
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
FEWEST_CHANCE_CHANGES = 10
"""With fewer changes of class expected by chance, seeing none proves nothing."""

FEWEST_COLUMNS = 4
SOME_GAIN = 0.1
"""The share of a constant's error that the model must remove for anything to carry it."""
FOLLOWS = 0.65
"""A column that explains this much of what the model learnt is worth a refit."""
STANDS_IN = 0.3
"""If another column explains this much, it would stand in for the first."""
RARE, FEWEST_ROWS, MOST_OF_THE_GAIN = 0.05, 5, 0.7
ENOUGH_VALIDATION = 300
CARRIES = 0.8
"""The share of its gain over a constant that the model must lose with the column."""


@check("target-leak", needs_columns, leading=True)
def target_leak(evidence: Evidence) -> Finding | None:
    data, columns, rows = evidence.data, evidence.features, evidence.sample
    if count_columns(data.X) - len(evidence.context.dropped) == 1:
        raise Skipped("With one column, a leak cannot be told from a good feature.")
    classes, units = data.classes is not None, data.units[rows]
    time = None if data.time is None else data.time[rows]
    if time is None and (clock := evidence.once(find_clock)):
        time = clock.values
    for name, y in zip(data.outputs, data.y[rows].reshape(len(rows), -1).T, strict=True):
        # Ranks, so that the gaps in a long tail do not read as noise.
        target = y if classes else rankdata(y)
        left = np.array([unexplained(c.values, target, units, classes=classes) for c in columns])
        # In a smooth series, the clock and yesterday's value both come close with no leak.
        rival = 1.0 if time is None else unexplained(time, target, units, classes=classes)
        most = min(LEAK[data.task], 0.2 * rival)
        if leaking := [columns[i] for i in np.argsort(left) if left[i] < most]:
            return _leak(evidence, name, leaking, left=float(left.min()))
        if not classes and (found := _formula(columns, y)):
            return _leak(evidence, name, *found)
    return None


def _leak(
    evidence: Evidence, output: str, columns: list[Column], formula: str = "", left: float = 0.0
) -> Finding | None:
    """The columns give an output away by a `formula`; or each does, but for the share `left`."""
    # An identifier gives the target away only for groups that were seen; that has its own finding.
    if any(is_flattering_identifier(evidence, column) for column in columns):
        return None
    names, several = listed([column.title for column in columns]), len(columns) > 1
    target = f"target {output!r}" if len(evidence.data.outputs) > 1 else "the target"
    if formula and several:
        seen = f"{target} is exactly {formula} of {names}."
    else:
        explained = f"{1 - left:.1%}" if left >= 0.0005 else "all"
        verb, which = ("each give", "the first") if several else ("gives", "it")
        seen = f"{names} {verb} {target} away: alone, {which} explains {explained} of it."
    first = columns[0].name
    how = by_interface("", f", as with {option('drop', column=first)}")
    return Finding(
        target_leak.code,
        f"{capital(seen)} If that is not known at the time of predicting, every figure here is "
        "too good.",
        f"Check when {names} {'are' if several else 'is'} recorded. Drop what is recorded with or "
        f"after the target{how}, and diagnose again. If it will be known in time, pass "
        f"{option('ignore', [target_leak.code])}.",
        {
            "column": first,
            "columns": [column.name for column in columns],
            "column_positions": [column.place for column in columns],
            "explained": 1 - left,
        },
        leads=True,
        voids=True,
    )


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
        terms = terms[np.argsort(weights < 0, stable=True)]
        return [numbers[term] for term in terms], "a weighted sum"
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


def unexplained(column: Array, target: Array, units: Array, *, classes: bool = False) -> float:
    """Return the share of the target's variance that no function of the column explains.

    Rows that are neighbours in the column's order differ by noise alone. The rows must come
    shuffled. Neighbours from one unit are not compared, since they are alike for other reasons.

    Examples
    --------
    >>> x = np.random.default_rng(0).uniform(-1, 1, 500)
    >>> round(unexplained(x, x**2, np.arange(500)), 2)
    0.0
    """
    order = np.argsort(column, kind="stable")
    apart = units[order[1:]] != units[order[:-1]]
    first, second = target[order[:-1]][apart], target[order[1:]][apart]
    if classes:
        shares = np.bincount(target) / len(target)
        expected = len(first) * (1 - shares @ shares)
        borders = int(np.count_nonzero(shares)) - 1
        if expected < FEWEST_CHANCE_CHANGES + borders:
            return 1.0
        return float(max(int((first != second).sum()) - borders, 0) / expected)
    expected = 2 * len(first) * target.var(axis=0).sum()
    if len(first) < FEWEST_CHANCE_CHANGES or not expected:
        return 1.0
    return float(((first - second) ** 2).sum() / expected)


@check("dominant-feature", needs_columns, needs_refits, explained_by=("target-leak",))
def dominant_feature(evidence: Evidence) -> Finding | None:
    columns, entries, weights = evidence.validated_columns, evidence.entries, evidence.weights
    constant = evidence.constant_losses[entries]
    gains = weights * (constant - evidence.losses[entries])
    if gains.sum() <= SOME_GAIN * (weights @ constant):
        return None
    if levels := [found for column in columns if (found := _rare_level(column, gains, weights))]:
        return max(levels, key=lambda finding: finding.evidence["gain_share"])
    if count_columns(evidence.data.X) < FEWEST_COLUMNS:
        raise Skipped(f"With fewer than {FEWEST_COLUMNS} columns, it is no surprise if one leads.")

    # A noisy model's predictions follow no column, so the references' are screened too.
    predicted = [p for p in (evidence.predictions[entries], evidence.best) if p is not None]
    units = evidence.data.units[evidence.validated]
    left = [
        [unexplained(column.values, matrix, units) for column in columns]
        for matrix in map(evidence.as_matrix, predicted)
    ]
    explained = 1 - np.min(left, axis=0)
    *_, second, first = np.sort(np.append(explained, 0))
    if first < FOLLOWS or second > STANDS_IN:
        return None
    return _carrying_column(evidence, columns[explained.argmax()])


def _carrying_column(evidence: Evidence, column: Column) -> Finding | None:
    context, folds = evidence.context, _few_folds(evidence)
    tested, shuffled = refit(evidence, folds, partial(_fit_with_shuffled, column.place))
    mean = context.resampler.mean
    baseline = evidence.data.mean(context.constant_losses(tested, tested), tested)
    # With all the rows the model does no worse, so that error often settles it with no second fit.
    usual = baseline * evidence.losses.mean() / evidence.constant_losses.mean()
    if evidence.data.mean(shuffled, tested) - usual < CARRIES * (baseline - usual):
        return None
    errors = Contrast(mean(tested, shuffled), mean(*refit(evidence, folds)), len(folds[0].train))
    without, intact = errors.strict[0], errors.lenient[0]
    if not (0 < CARRIES * (baseline - intact) <= without - intact and errors.worse(1)):
        return None
    return Finding(
        dominant_feature.code,
        f"{capital(column.title)} carries the model. Refitted on {errors.rows:,} rows with it "
        f"shuffled, the error goes from {figure(intact)} to {figure(without)}; a constant's is "
        f"{figure(baseline)}.",
        _next_step(column),
        {"column": column.name, "baseline": baseline}
        | errors.figures("error_without", "error_with"),
    )


def _rare_level(column: Column, gains: Array, weights: Array) -> Finding | None:
    if column.kind != "category" and len(column.edges) >= BINS // 2:
        return None
    _, first, levels, sizes = np.unique(column.values, True, True, True)
    row_shares = np.bincount(levels, weights) / weights.sum()
    shares = np.bincount(levels, gains) / gains.sum()
    shares[(row_shares > RARE) | (sizes < FEWEST_ROWS)] = 0
    if shares[top := shares.argmax()] < MOST_OF_THE_GAIN:
        return None
    level = column.level(first[top])
    row_share, gain_share = float(row_shares[top]), float(shares[top])
    return Finding(
        dominant_feature.code,
        f"The {row_share:.1%} of rows where {column.title} is {level} give "
        f"{min(gain_share, 1):.0%} of the model's gain over a constant.",
        f"{_next_step(column)} Score the other rows apart.",
        {"column": column.name, "level": level, "row_share": row_share, "gain_share": gain_share},
    )


def _next_step(column: Column) -> str:
    return (
        f"Check that {column.title} will be known, and will mean the same, when the model is used. "
        "If so this is no fault, but watch that column."
    )


def _few_folds(evidence: Evidence) -> list[Fold]:
    """Half-size training sets keep the two refits to the cost of one."""
    folds: list[Fold] = []
    data, rng = evidence.data, evidence.rng(3)
    for usual in evidence.measurement.splits:
        train, test = usual.train, usual.test
        size = min(max(len(train) // 2, ENOUGH_VALIDATION), REFIT_ROWS // 2)
        folds.append(Fold(sample(data, train, size, rng), sample(data, test, REFIT_ROWS // 4, rng)))
        if sum(len(fold.test) for fold in folds) >= ENOUGH_VALIDATION:
            break
    return folds


def _fit_with_shuffled(
    place: int, model: Any, training: TrainingSet, queries: Sequence[Any], forms: Sequence[str]
) -> list[Forms]:
    """Shuffle the column rather than drop it: the model may ask for it by name."""
    rng = generator(0, place)
    X, *asked = (
        with_column_reordered(table, place, rng.permutation(table.shape[0]))
        for table in (training.X, *queries)
    )
    fit(model, replace(training, X=X))
    return [predict_forms(model, table, training, forms) for table in asked]
