"""The dartboard and the hotspots agree with the parts, and point at the right rows."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.svm import LinearSVC

from biasvar import diagnose, lab
from biasvar.checks.columns import Column, level_effect
from biasvar.checks.dartboard import lay_out
from biasvar.checks.hotspots import find_regions
from biasvar.checks.label_noise import flipped_labels, stray_values
from biasvar.checks.test_set import shift


@pytest.fixture(scope="module")
def stepped():
    """A line fitted to a target with a step in a sixth of the rows, the first ten unlabelled."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"age": rng.integers(20, 80, 600), "dose": rng.random(600)})
    y = X["dose"] + 3.0 * X["age"].between(45, 54) + rng.normal(0, 0.3, 600)
    y[:10] = np.nan
    return X, y, diagnose(LinearRegression(), X, y, n_jobs=1)


def test_the_darts_centre_is_the_bias_and_their_scatter_the_variance(stepped):
    report = stepped[2]
    points = report.dartboard.points
    assert points.shape == (40, 2)
    assert (points.mean(axis=0) ** 2).sum() == pytest.approx(report.bias.value)
    assert points.var(axis=0).sum() == pytest.approx(report.variance.value)


def test_bias_hotspots_lie_on_the_step(stepped):
    X, y, report = stepped
    rows = report.hotspots.bias_rows
    assert len(rows) == 10
    assert X["age"][[row.position for row in rows]].between(45, 54).all()
    assert float(rows[0].target) == pytest.approx(y[rows[0].position], abs=0.01)
    region = report.hotspots.bias_regions[0]
    inside = X.eval(str(region).replace("≤", "<="))
    assert X["age"][inside].between(40, 59).all()
    assert region.row_share == pytest.approx(inside.mean(), abs=0.04)
    assert region.part_share > 0.6


def test_predicted_labels_have_hotspots_and_a_missed_interaction():
    report = diagnose(LinearSVC(), *lab.world("xor").sample(400), n_jobs=1)
    assert all(row.prediction in "01" for row in report.hotspots.variance_rows)
    assert report.hotspots.bias_rows
    found = {finding.code: finding for finding in report.findings}
    assert found["missed-pattern"].evidence["columns"] == [0, 1]


def test_fits_that_predict_alike_land_together():
    fits = np.random.default_rng(0).normal(size=(3, 50))[[0, 0, 1, 2]]
    points = lay_out([fits], 1.0)
    assert points[0] == pytest.approx(points[1])
    ratios = [
        np.linalg.norm(points[i] - points[j]) / np.linalg.norm(fits[i] - fits[j])
        for i, j in ((0, 2), (0, 3), (2, 3))
    ]
    assert ratios == pytest.approx([ratios[0]] * 3)


def test_an_even_amount_rarely_has_a_region():
    rng = np.random.default_rng(0)
    rows, found = np.arange(500), []
    columns = [Column(i, i, pd.Series(rng.integers(12, size=500)), rows) for i in range(20)]
    for _ in range(60):
        found.append(find_regions(columns, rng.chisquare(3, 500), np.ones(500), rows < 250, 3))
    assert np.mean(list(map(bool, found))) < 0.15


def test_a_level_effect_is_scipys_analysis_of_variance():
    from scipy.stats import f_oneway

    rng = np.random.default_rng(0)
    levels = rng.choice([0, 2, 5], 90)
    values = rng.normal(size=90) + 0.1 * levels
    expected = f_oneway(*(values[levels == level] for level in (0, 2, 5))).pvalue
    assert level_effect(levels, values[:, None]).p_value == pytest.approx(expected)


def test_overlapping_classes_are_not_flipped_labels():
    world = lab.world("logistic")
    X, y = world.sample(3000)
    assert flipped_labels(y, world.chances(X)) is None


def test_wild_values_are_told_from_heavy_tails():
    rng = np.random.default_rng(0)
    truth = rng.normal(size=2000)
    y = truth + 0.5 * rng.standard_t(5, 2000)
    assert stray_values(y, truth) is None
    y[:20] += 30
    assert sorted(stray_values(y, truth).rows[:20]) == list(range(20))


@pytest.mark.parametrize(("rows", "others"), [(20, 10), (300, 30), (100, 500)])
def test_a_shift_is_rarely_seen_by_chance_at_any_size(rows, others):
    rng = np.random.default_rng(0)
    chances = [
        shift(rng.integers(12, size=rows), rng.integers(12, size=others))[1] for _ in range(500)
    ]
    assert np.mean(np.array(chances) < 0.01) <= 0.025
    assert shift(rng.integers(6, size=rows), 6 + rng.integers(6, size=others))[1] < 1e-3
