"""What makes a validation error too good or too bad is found from held-out predictions alone."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_classification, make_regression
from sklearn.linear_model import Ridge

from biasvar import diagnose
from biasvar.checks.base import Evidence
from biasvar.checks.columns import Column
from biasvar.checks.label_noise import beyond_the_tail, stray_values
from biasvar.checks.run import CHECKS, run_checks
from biasvar.data.duplicates import find_copies
from biasvar.finding import leaked_columns
from biasvar.fitting.context import open_context


def leading(X, y, predictions=None, loss="squared"):
    """Run the leading checks, by default for a model that predicts a constant."""
    with open_context([], X, y, loss=loss) as context:
        data = context.data
        if predictions is None:
            predictions = np.array(
                [context.loss.constant(data.y, None, data.n_classes)] * len(data)
            )
        evidence = Evidence(context, np.arange(len(data)), predictions)
        findings = run_checks(evidence, [check for check in CHECKS if check.leading])[0]
    return {finding.code: finding for finding in findings}


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("parts", [2, 3, 12])
@pytest.mark.parametrize("idle", [0, 5])
@pytest.mark.parametrize("total", ["sum", "mean", "weighted", "with gaps"])
def test_a_total_that_includes_the_target_leaks(rng, parts, idle, total):
    counts = rng.poisson(100, (350, parts + 1)).astype(float)
    if total == "with gaps":
        counts[:150, 1] = np.nan
    weights = {"mean": 1 / (parts + 1), "weighted": rng.uniform(1, 3, parts + 1)}.get(total, 1)
    totals = np.nansum(counts * weights, axis=1)
    X = np.column_stack([totals, counts[:, 1:], rng.normal(size=(350, idle))])
    leak = leading(X, counts[:, 0])["target-leak"]
    assert (leak.voids, leak.evidence["column"]) == (True, 0)
    assert sorted(leaked_columns([leak])) == list(range(parts + 1))


def test_a_price_for_each_unit_leaks_with_the_units(rng):
    X = pd.DataFrame(rng.lognormal(size=(300, 3)), columns=["area", "price per area", "age"])
    leak = leading(X, X["area"] * X["price per area"])["target-leak"]
    assert leak.evidence["columns"] == ["area", "price per area"]


@pytest.mark.parametrize(("rows", "columns"), [(100, 100), (300, 10), (300, 20), (30, 60)])
def test_a_simulation_without_noise_is_no_leak(rows, columns):
    assert not leading(*make_regression(rows, columns, random_state=0))


def smote(X, count, rng):
    nearest = np.argsort(((X[:, None] - X) ** 2).sum(axis=2), axis=1)[:, 1:6]
    start = rng.integers(len(X), size=count)
    end = nearest[start, rng.integers(5, size=count)]
    return X[start] + rng.random((count, 1)) * (X[end] - X[start])


@pytest.mark.parametrize(("columns", "digits"), [(2, 12), (4, 4), (30, 4)])
@pytest.mark.parametrize("made", [60, 800])
def test_rows_made_by_smote_are_found_even_when_rounded_and_shuffled(rng, columns, digits, made):
    X, y = make_classification(1000, columns, n_redundant=0, weights=[0.92], random_state=0)
    assert not leading(X.round(digits), y, loss="brier")
    X, y = np.vstack([X, smote(X[y == 1], made, rng)]), np.append(y, np.ones(made, dtype=int))
    order = rng.permutation(len(y))
    finding = leading(X[order].round(digits), y[order], loss="brier")["oversampled-rows"]
    assert (finding.evidence["classes"], finding.leads) == (["1"], True)


def test_copies_are_oversampling_only_if_one_class_has_them(rng):
    X, y = make_classification(600, weights=[0.9], random_state=0)
    for pool, expected in [(np.flatnonzero(y), True), (np.arange(600), False)]:
        rows = np.append(np.arange(600), rng.choice(pool, 480))
        assert ("oversampled-rows" in leading(X[rows], y[rows], loss="brier")) == expected


@pytest.mark.parametrize("columns", [2, 3])
def test_rows_on_a_grid_are_not_oversampled(rng, columns):
    X = rng.normal(size=(3000, columns)).round(1)
    y = X[:, 0] + rng.normal(size=3000) > 2.5
    assert "oversampled-rows" not in leading(X, y, loss="brier")


def test_one_mistyped_target_leads_with_its_row_and_the_verdict_without_it(rng):
    X = rng.normal(size=(400, 3))
    y = 10 + 2 * X[:, 0] + 0.5 * rng.normal(size=400)
    y[:5], y[17] = np.nan, 9999
    report = diagnose(Ridge(), X, y, noise=0.25, n_jobs=1)
    first = report.findings[0]
    assert (first.code, first.leads, first.evidence["rows"]) == ("wild-values", True, [17])
    assert first.evidence["verdict_without"] == "good"
    assert first.evidence["error_without"] == pytest.approx(0.25, rel=0.25)
    assert report.verdict == "unclear"
    assert report.error.value > 9999**2 / 800


def test_a_slip_that_only_the_residuals_show_is_wild(rng):
    X = rng.normal(size=(500, 2))
    truth = X.sum(axis=1)
    y = truth + 0.1 * rng.normal(size=500)
    y[40] += 9
    assert leading(X, y, truth)["wild-values"].evidence["rows"] == [40]


def test_large_values_that_the_features_explain_are_not_wild(rng):
    X = np.column_stack([np.arange(500) < 5, rng.normal(size=500)])
    truth = 500 * X[:, 0] + X[:, 1]
    assert "wild-values" not in leading(X, truth + rng.normal(size=500), truth)


CLAIMS = {
    "lognormal": lambda rng, n: rng.lognormal(7, 1.8, n),
    "Pareto": lambda rng, n: 1000 * (1 + rng.pareto(1.3, n)),
    "mostly none": lambda rng, n: (rng.random(n) < 0.08) * rng.lognormal(7, 1.5, n),
    "with large losses": lambda rng, n: (
        rng.gamma(2, 500, n) * np.where(rng.random(n) < 0.02, 30, 1)
    ),
    "counts": lambda rng, n: 1.0 * rng.negative_binomial(0.3, 0.2, n),
}


@pytest.mark.parametrize("claims", CLAIMS.values(), ids=CLAIMS)
def test_large_claims_are_neither_wild_nor_label_noise(rng, claims):
    samples = [claims(rng, 1000) for _ in range(200)]
    wild = [len(beyond_the_tail(np.abs(y - np.median(y)))) > 0 for y in samples]
    stray = [stray_values(y, rng.normal(1, 0.05, 1000) * y.mean()) is not None for y in samples]
    assert np.mean(wild) <= 0.02
    assert np.mean(stray) <= 0.02


@pytest.mark.parametrize("idle", [0, np.nan, -1])
@pytest.mark.parametrize("share", [0.1, 0.6])
def test_dormant_rows_are_not_copies_but_copies_beside_them_are(rng, idle, share):
    X, y = rng.gamma(2, size=(1000, 12)), rng.normal(20, 3, 1000)
    dormant = rng.random(1000) < share
    X[dormant], y[dormant] = idle, 0
    X[:, 0] = rng.integers(20, 60, 1000)  # an age, which dormant accounts have too
    assert find_copies(X, y) is None
    rows = np.append(np.arange(1000), np.flatnonzero(~dormant)[:50])
    assert find_copies(X[rows], y[rows]).max() + 1 == 1000


@pytest.mark.parametrize(
    ("name", "identifies"),
    [
        *[(name, True) for name in ("subject#", "customerID", "Account No", "email_address")],
        *[(name, False) for name in ("account_age", "email_opens", "# of rooms", "PhoneService")],
    ],
)
def test_a_name_marks_an_identifier_only_if_it_names_the_thing_itself(name, identifies):
    assert Column(name, 0, pd.Series(range(5)), np.arange(5)).is_identifier == identifies
