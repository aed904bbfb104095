"""Findings on groups and time."""

import re

import numpy as np

from biasvar.checks.case import Case
from biasvar.checks.columns import Column
from biasvar.checks.refits import Contrast
from biasvar.checks.wording import both_errors, not_but
from biasvar.estimate import figure
from biasvar.finding import Finding
from biasvar.words import capital

FLATTERING = 1.2
"""How many times larger the error must be under the stricter split."""
TREND = 0.5
"""The least correlation of the target with time, in a series that rises or falls."""
LAGGING = 0.1
"""The least share of the squared error that comes from trailing the trend."""
_TREES = re.compile("Tree|Forest|GradientBoosting|LGBM|XGB|CatBoost|AdaBoost")


def flatters(errors: Contrast) -> bool:
    return errors.worse(FLATTERING)


def hidden_groups(case: Case) -> Finding | None:
    groups = case.probes.groups.get()
    if groups is None or not flatters(groups.errors):
        return None
    column = groups.column
    if groups.labelled:
        seen = f"{column.title} looks like an identifier of {groups.groups:,} groups"
        step = f"If so, pass {_option('groups', column)}."
    else:
        seen = (
            f"{column.title} acts as an identifier: each of its {groups.groups:,} values marks "
            "rows with a target of their own, as a person or a site would"
        )
        step = f"If so, pass groups= with the real identifier, or else {_option('groups', column)}."
    return Finding(
        "hidden-groups",
        f"{capital(seen)}. A random split puts each group on both sides. If new rows will come "
        f"from new groups, {not_but(groups.errors, len(case.data))}.",
        f"Will the model predict for groups that it has not seen? {step} If they will be the same "
        "groups, the figures here stand.",
        {"column": column.name, "groups": groups.groups}
        | both_errors(groups.errors, "grouped_error", "random_error"),
    )


def hidden_time(case: Case) -> Finding | None:
    clock = case.probes.clock.get()
    if clock is None or not flatters(clock.errors):
        return None
    return Finding(
        "hidden-time",
        f"{capital(clock.column.title)} looks like a clock, and a random split lets the model "
        "train on rows later than those it predicts. If new rows will come after these, "
        f"{not_but(clock.errors, len(case.data))}.",
        f"Will the model predict the future? If so, pass {_option('time', clock.column)}. If it "
        "will fill gaps within this period, the figures here stand.",
        {"column": clock.column.name} | both_errors(clock.errors, "forward_error", "random_error"),
    )


def drift(case: Case) -> Finding | None:
    if case.data.time is not None and (finding := _cannot_extrapolate(case)):
        return finding
    if (measured := case.probes.drift.get()) is None:
        return None
    errors = min(measured.interleaved, measured.recent, key=lambda errors: errors.kind[0])
    if not flatters(errors):
        return None
    strict, kind = errors.estimates()
    recent = errors is measured.recent
    return Finding(
        "drift",
        f"The data changes over time. On the latest rows the error is {figure(strict.value)} when "
        f"the model learns from the past, but {figure(kind.value)} when it "
        f"{'learns only' if recent else 'also learns'} from their own period. The difference "
        "counts as bias.",
        ("Train on a recent window or weight recent rows more, and " if recent else "Try to ")
        + "add features that explain the change, such as lags of the target. Refit often.",
        {"cause": "change"} | both_errors(errors, "forward_error", "same_period_error"),
    )


def _cannot_extrapolate(case: Case) -> Finding | None:
    """The target trends, and the predictions trail it without ever leaving its past range."""
    found, data = case.found, case.data
    if data.classes is not None or data.time is None:
        return None
    trees = bool(_TREES.search(found.spec.name))
    outputs = zip(
        data.y.reshape(len(data), -1).T,
        found.predictions.reshape(len(found.rows), -1).T,
        strict=True,
    )
    for y, predictions in outputs:
        trend = np.corrcoef(data.time, y)[0, 1]
        y, predictions = np.sign(trend) * y, np.sign(trend) * predictions
        lag = y[found.rows] - predictions
        trailing = np.quantile(found.draws(lag), 0.02) > 0
        if not (abs(trend) >= TREND and trailing and lag.mean() ** 2 > LAGGING * np.mean(lag**2)):
            continue
        highest = np.concatenate(
            [np.full(len(t.fold.test), y[t.fold.train].max()) for t in found.folds]
        )
        beyond = float(np.mean(y[found.rows] > highest))
        if not trees and (beyond < 0.2 or (predictions > highest).any()):
            continue
        rises = trend > 0
        cause = "Trees do not extrapolate" if trees else "The model does not extrapolate"
        return Finding(
            "drift",
            f"The target {'rises' if rises else 'falls'} over time. {cause}: predictions stay at "
            f"the levels seen in training, and are {figure(lag.mean())} too "
            f"{'low' if rises else 'high'} on average on the latest rows. That miss is bias.",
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


def _option(name: str, column: Column) -> str:
    return (
        f"{name}={column.name!r}" if isinstance(column.name, str) else f"{column.title} as {name}="
    )
