"""`hidden-time` and `drift`: what the order of the rows does to the error."""

import numpy as np

from biasvar.checks.base import (
    TREES,
    Evidence,
    Skipped,
    check,
    needs_columns,
    needs_dense,
    needs_refits,
)
from biasvar.checks.columns import Column, level_effect, whole_column
from biasvar.checks.refits import (
    FLATTERING,
    REFIT_ROWS,
    Contrast,
    refit,
    under_stricter_split,
    usual_losses,
)
from biasvar.estimate import Array, figure
from biasvar.finding import Finding
from biasvar.resampling.splits import Fold
from biasvar.words import capital, option

FEWEST_TICKS = 10
STAMPS = {"date", "datetime", "timestamp"}
UNITS = {"time", "t", "ts", "year", "yr", "quarter", "month", "week", "day", "period", "step"}
NOT_THE_ROWS_TIME = {"birth", "born", "dob", "built"}
UNIX_SECONDS = 6e8, 2.5e9
PERIODS = 8
BY_CHANCE = 0.002
RUNS = 60
"""A large table is sampled in runs of neighbours, since it is neighbours that flatter a model."""
SPANS, SPAN_FOLDS = 15, 3
TREND = 0.5
"""The least correlation of the target with time, in a series that rises or falls."""
LAGGING = 0.1
"""The least share of the squared error that comes from trailing the trend."""


def _needs_no_time(evidence: Evidence) -> None:
    if evidence.data.time is not None:
        raise Skipped(f"{option('time')} was given, so the split is already in time order.")


def _needs_time(evidence: Evidence) -> None:
    if evidence.data.time is None:
        raise Skipped(f"It needs the order of the rows. Pass {option('time')}.")


@check("hidden-time", _needs_no_time, needs_columns, needs_dense, needs_refits, leading=True)
def hidden_time(evidence: Evidence) -> Finding | None:
    clock = evidence.once(find_clock)
    if clock is None or not _changes_along(evidence, clock.values):
        return None
    values = np.nan_to_num(whole_column(evidence.data.X, clock), nan=-np.inf)
    time = np.unique(values, return_inverse=True)[1]
    errors = under_stricter_split(evidence, _runs(time), time=time)
    if not errors.worse():
        return None
    return Finding(
        hidden_time.code,
        f"{capital(clock.title)} looks like a clock, and a random split lets the model train on "
        "rows later than those it predicts. If new rows will come after these, "
        f"{errors.in_words(evidence)}.",
        f"Will the model predict the future? If so, pass {clock.as_option('time')}. If it will "
        "fill gaps within this period, the figures here stand: pass "
        f"{option('ignore', [hidden_time.code])}.",
        {"column": clock.name} | errors.figures("forward_error", "random_error"),
        leads=True,
    )


@check("drift", _needs_time, needs_refits, explained_by=("wild-values",), reads_parts=True)
def drift(evidence: Evidence) -> Finding | None:
    time = evidence.data.time
    assert time is not None
    if finding := _cannot_extrapolate(evidence, time):
        return finding
    if not _changes_along(evidence, time[evidence.sample]):
        return None
    rows, mean = _runs(time), evidence.context.resampler.mean
    latest, losses = usual_losses(evidence, rows)
    if len(tests := _interleaved_spans(latest, time)) < 2:
        raise Skipped(
            "The validation rows span too few periods to learn from some and test others."
        )
    forward, contrasts = mean(latest, losses), []
    for pool in (np.unique(latest), rows):
        pool = pool[np.argsort(time[pool], kind="stable")]
        folds = [Fold(pool[~np.isin(time[pool], time[test])], test) for test in tests]
        contrasts.append(Contrast(forward, mean(*refit(evidence, folds)), len(rows)))
    errors = min(contrasts, key=lambda errors: errors.lenient[0])
    if not errors.worse():
        return None
    recent = errors is contrasts[0]
    counted, noise = _where_drift_counts(evidence, errors)
    return Finding(
        drift.code,
        f"The data changes over time. On the latest rows the error is {figure(forward[0])} when "
        f"the model learns from the past, but {figure(errors.lenient[0])} when it "
        f"{'learns only' if recent else 'also learns'} from the periods around them. {counted}",
        ("Train on a recent window or weight recent rows more, and " if recent else "Try to ")
        + "add features that explain the change, such as lags of the target. Refit often.",
        {"cause": "change", "drift_in_noise": noise}
        | errors.figures("forward_error", "same_period_error"),
    )


def _interleaved_spans(rows: Array, time: Array) -> list[Array]:
    """Cut rows into spans of whole periods, and give the spans to the folds in turn.

    A shock that one period's rows share is no drift, so a period is never on both sides.
    """
    rows = np.unique(rows)
    earlier = np.searchsorted(np.sort(time[rows]), time[rows])
    spans = np.unique(earlier * SPANS // len(rows), return_inverse=True)[1]
    return [rows[spans % SPAN_FOLDS == fold] for fold in range(min(SPAN_FOLDS, spans.max() + 1))]


def _where_drift_counts(evidence: Evidence, errors: Contrast) -> tuple[str, float]:
    """Return a sentence on the part that the drift falls into, and how much of the noise it is."""
    if evidence.floor is None:
        return "The difference is drift.", 0.0
    forward, error = errors.strict[0], evidence.parts.error[0]
    noise, same_period = evidence.parts.noise[0], errors.lenient[0] * error / forward
    if noise <= FLATTERING * same_period:
        return "The difference is drift that can be followed, so it counts as avoidable.", 0.0
    return (
        f"No model fitted on the past got down to that, so about {1 - same_period / noise:.0%} of "
        "what counts as noise here is drift, which fresher rows or other features could remove."
    ), float(noise - same_period)


def _cannot_extrapolate(evidence: Evidence, time: Array) -> Finding | None:
    """The target trends, and the predictions trail it without ever leaving its past range."""
    data, rows = evidence.data, evidence.rows
    if data.classes is not None:
        return None
    trees = evidence.kind in TREES
    outputs = zip(
        data.y.reshape(len(data), -1).T,
        evidence.predictions.reshape(len(rows), -1).T,
        strict=True,
    )
    for y, predictions in outputs:
        trend = np.corrcoef(time, y)[0, 1] if np.ptp(y) else 0.0
        y, predictions = np.sign(trend) * y, np.sign(trend) * predictions
        lag = y[rows] - predictions
        trailing = np.quantile(evidence.context.resampler.mean(rows, lag), 0.02) > 0
        if not (abs(trend) >= TREND and trailing and lag.mean() ** 2 > LAGGING * np.mean(lag**2)):
            continue
        highest = np.concatenate(
            [np.full(len(fold.test), y[fold.train].max()) for fold in evidence.measurement.splits]
        )
        beyond = float(np.mean(y[rows] > highest))
        if not trees and (beyond < 0.2 or (predictions > highest).any()):
            continue
        rises = trend > 0
        cause = "Trees do not extrapolate" if trees else "The model does not extrapolate"
        return Finding(
            drift.code,
            f"The target {'rises' if rises else 'falls'} over time. {cause}: predictions stay at "
            f"the levels seen in training, and are {figure(lag.mean())} too "
            f"{'low' if rises else 'high'} on average on the latest rows.",
            "Predict the change from the previous value, or fit a linear trend and let this model "
            "predict what is left. No setting of the model will cure it.",
            {
                "cause": "extrapolation",
                "trend": float(trend),
                "mean_miss": float(lag.mean()),
                "share_beyond_training_range": beyond,
            },
        )
    return None


def find_clock(evidence: Evidence) -> Column | None:
    """Return the column most like a clock: by its type, then its name, then its order."""
    ranked = [(_likeness(evidence, column), column) for column in evidence.columns]
    likeness, column = max(ranked, key=lambda pair: pair[0], default=(0, None))
    return column if likeness else None


def _likeness(evidence: Evidence, column: Column) -> int:
    if column.kind == "category" or column.words & NOT_THE_ROWS_TIME:
        return 0
    values, known, ticks = column.values, column.known, column.distinct
    if len(known) < 0.9 * len(values) or ticks < FEWEST_TICKS:
        return 0
    if column.kind == "number" and column.has_fractions and not column.words & (STAMPS | UNITS):
        return 0
    in_file_order = np.argsort(evidence.sample)
    ordered = _is_sorted(values[in_file_order])
    if column.kind == "date" or column.words & STAMPS:
        return 4 + ordered
    if column.words & UNITS and ordered:
        return 3
    unix = not column.has_fractions and UNIX_SECONDS[0] < known[0] and known[-1] < UNIX_SECONDS[1]
    if unix or (column.words in ({"time"}, {"t"}, {"year"}) and ticks >= 2 * FEWEST_TICKS):
        return 2
    # A row number in a table sorted by its target is a leak, not a clock.
    target = evidence.targets(evidence.sample[in_file_order])[:, 0]
    by_target = _is_sorted(target) or np.count_nonzero(np.diff(target)) <= 2
    return int(ordered and ticks > 0.9 * len(known) and not by_target)


def _is_sorted(values: Array) -> bool:
    steps = np.diff(values)
    return not ((steps < 0).any() and (steps > 0).any())


def _changes_along(evidence: Evidence, time: Array) -> bool:
    """Say whether the target, or its link with a column, differs between periods of the sample."""
    columns = evidence.columns
    targets = evidence.targets(evidence.sample)
    targets = targets - targets.mean(axis=0)
    shares = np.argsort(np.argsort(time, kind="stable")) / len(time)
    periods, moments = (shares * PERIODS).astype(int), (shares * len(time) / 5).astype(int)
    if min(level_effect(levels, targets).p_value for levels in (periods, moments)) < BY_CHANCE:
        return True
    links = (targets * (column.bins - column.bins.mean())[:, None] for column in columns)
    return any(level_effect(periods, link).p_value < BY_CHANCE / len(columns) for link in links)


def _runs(time: Array) -> Array:
    if len(time) <= REFIT_ROWS:
        return np.arange(len(time))
    length = REFIT_ROWS // RUNS
    starts = np.linspace(0, len(time) - length, RUNS).astype(int)
    return np.unique(np.argsort(time, kind="stable")[starts[:, None] + np.arange(length)])
