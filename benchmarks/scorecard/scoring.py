"""Scores the public calls, and the peers, on samples of a problem."""

import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
from sklearn.base import clone

import biasvar as bv
from benchmarks.scorecard import peers

PARTS = ("error", "noise", "bias", "variance")
BOUNDED_NOISE = (1.0, 0.95, 0.9, 0.85)
"""A verdict on a real table is right if it holds for one of these shares of the reached error."""
ALL_LOSSES_AT = 1000
AT_EVERY_SIZE = ("squared", "brier", "zero_one")


def acceptable(true, kind):
    """Return the verdicts that are right."""
    shares = BOUNDED_NOISE if kind == "bounded" else (1.0,)
    lowered = (
        replace(true, noise=share * true.noise, bias=true.bias + (1 - share) * true.noise)
        for share in shares
    )
    return set().union(*(parts.acceptable for parts in lowered))


def score(report, true, kind="world"):
    """Compare one report with the true parts."""
    row = {"right": report.verdict in acceptable(true, kind), "confidence": report.confidence}
    row |= {"unclear": report.verdict == "unclear", "said": str(report.verdict)}
    for part in ("variance", "bias"):
        share = getattr(report, part).value / max(report.error.value, 1e-12)
        row[f"{part} miss"] = abs(share - getattr(true, part) / max(true.error, 1e-12))
    for part in PARTS:
        estimate = getattr(report, part)
        row[f"{part} covered"] = estimate.low - 1e-9 <= getattr(true, part) <= estimate.high + 1e-9
    if kind == "bounded":
        row |= {"noise covered": report.noise.low <= true.noise, "bias covered": np.nan}
    return row


def score_forecast(curve, log_gain):
    """Compare the forecast at four times the rows with the true share of the error gained."""
    if np.isnan(log_gain):
        return {}
    gain, forecast = -np.expm1(-log_gain), curve.gain(4 * curve.trend.rows)
    return {
        "forecast miss": abs(forecast.value - gain),
        "no-change miss": abs(gain),
        "forecast covered": forecast.low <= gain <= forecast.high,
    }


def run(make, sizes, samples, with_peers=False):
    """Return a row for each size, sample, model and loss. The models share a sample's floor."""
    warnings.simplefilter("ignore")
    problem, found = make(), []
    for rows, seed in _draws(sizes, samples):
        if not (cases := _cases(problem, rows)):
            continue
        chosen = problem.sample(rows, seed)
        X, y, options, floors = problem.X[chosen], problem.y[chosen], problem.options(chosen), {}
        for family, loss in cases:
            if loss not in floors:
                floors[loss] = bv.noise_floor(problem.rows_of(chosen), y, loss=loss, **options)
            model, true = problem.models[family], problem.truth[family, rows, loss]
            report = bv.diagnose(model, X, y, loss=loss, noise=floors[loss], **options)
            row = {"problem": problem.name, "rows": rows, "family": family, "loss": loss}
            row |= score(report, true, problem.kind)
            row |= score_forecast(report.learning_curve, problem.gain(family, rows, loss))
            if with_peers and rows == ALL_LOSSES_AT and seed == 0 and loss in AT_EVERY_SIZE:
                row |= _peers(clone(model), X, y, true, problem.kind)
            found.append(row)
    return pd.DataFrame(found)


def run_fitted(make, sizes, samples):
    """Score `diagnose_fitted`, with a quarter as many validation rows as training rows."""
    warnings.simplefilter("ignore")
    problem, found = make(), []
    for rows, seed in _draws(sizes, samples):
        cases = [case for case in problem.cases(rows) if case[1] in ("squared", "brier")]
        if not cases or problem.group_size > 1:
            continue
        train, validation = np.split(problem.sample(rows * 5 // 4, seed), [rows])
        sets = [(problem.X[part], problem.y[part]) for part in (train, validation)]
        for family, loss in cases:
            model = clone(problem.models[family]).fit(*sets[0])
            report = bv.diagnose_fitted(model, train=sets[0], validation=sets[1], loss=loss)
            row = {"problem": problem.name, "rows": rows, "family": family, "loss": loss}
            found.append(row | score(report, problem.truth[family, rows, loss], problem.kind))
    return pd.DataFrame(found)


def _draws(sizes, samples):
    """The largest size is dear and varies little, so it gets one sample."""
    return [(rows, seed) for rows in sizes for seed in range(samples if rows < 5000 else 1)]


def _cases(problem, rows):
    """Real tables are judged in the default loss; other losses, to save time, at one size."""
    usual = ("squared", "brier") if problem.kind != "world" else AT_EVERY_SIZE
    return [
        (family, loss)
        for family, loss in problem.cases(rows)
        if loss in usual
        or len(problem.best) == 1
        or (rows == ALL_LOSSES_AT and problem.kind != "exact")
    ]


def _peers(model, X, y, true, kind):
    plain, with_tip = peers.skore_checks(model, X, y)
    said = {"gap rule": peers.gap_rule(model, X, y), "skore": plain, "skore with its tip": with_tip}
    row = {peer: verdict in acceptable(true, kind) for peer, verdict in said.items()}
    if true.loss != "brier":
        variance, bias = peers.mlxtend_shares(model, X, y)
        row["mlxtend variance miss"] = abs(variance - true.variance / true.error)
        row["mlxtend bias miss"] = abs(bias - true.bias / true.error)
    return row
