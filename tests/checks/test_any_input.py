"""The checks run or say why not, whatever the data; and test rows are validated."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn.dummy import DummyRegressor
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from biasvar import InputError, Report, diagnose, lab, named_model
from biasvar.checks import run
from biasvar.checks.base import Check, Evidence
from biasvar.decomposition.measurement import measure
from biasvar.decomposition.parts import Assessment
from biasvar.fitting.context import open_context
from biasvar.models.spec import ModelSpec

X, y = lab.world("linear").sample(400)
FRAME = pd.DataFrame(X).add_prefix("x")
CONTAINERS = {
    "array": np.asarray,
    "sparse array": sparse.csr_array,
    "sparse matrix": sparse.csc_matrix,
    "pandas": lambda X: pd.DataFrame(X, index=np.arange(len(X))[::-1]).add_prefix("x"),
    "polars": lambda X: pl.DataFrame(X, orient="row"),
    "arrow": lambda X: pa.table(pd.DataFrame(X).add_prefix("x")),
}


def sound(*arguments, **options):
    report = diagnose(*arguments, **{"noise": 0, "n_jobs": 1} | options)
    assert not [reason for reason in report.skipped.values() if "raised" in reason]
    assert report.dartboard is not None
    assert report.hotspots.variance_rows or report.variance.value < 0.02 * report.error.value
    return report


def codes(report):
    return {finding.code for finding in report.findings}


@pytest.mark.parametrize("container", CONTAINERS.values(), ids=CONTAINERS)
def test_every_container_gets_its_columns_read_and_shuffled(container):
    target = y + 5 * X[:, 3]
    test = container(X[300:] + 2 * np.eye(10)[5]), target[300:]
    report = sound(Ridge(), container(X[:300]), target[:300], test=test)
    assert {"dominant-feature", "data-mismatch"} <= codes(report)


@pytest.mark.parametrize("container", ["array", "pandas", "polars", "arrow"])
def test_every_dense_container_shows_its_hidden_groups(container):
    rng = np.random.default_rng(0)
    person = np.sort(rng.integers(30, size=400))
    table = CONTAINERS[container](np.column_stack([X[:, 0], person]))
    target = rng.normal(size=30)[person] + 0.2 * y
    assert "hidden-groups" in codes(sound(named_model("tree", "regression"), table, target))


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_a_leak_is_found_among_many_columns(container):
    wide = sparse.random_array((200, 1500), density=0.01, rng=0).toarray()
    wide[:, 1234] = y[:200] ** 3
    report = sound(named_model("tree", "regression", max_depth=2)[-1], container(wide), y[:200])
    assert report.findings[0].evidence["columns"] == [1234]


def test_awkward_columns_are_read():
    rng = np.random.default_rng(0)
    table = FRAME.assign(
        empty=np.nan,
        same=1,
        infinite=np.where(X[:, 0] > 1, np.inf, X[:, 1]),
        whole=pd.array(np.where(X[:, 2] > 1, None, rng.integers(30, size=400)), dtype="Int64"),
        flag=X[:, 3] > 0,
        kind=pd.Categorical(rng.choice(["a", "b", None], 400)),
        when=pd.date_range("2020-01-01", periods=400, tz="Asia/Tokyo"),
        written=pd.date_range("2020-01-01", periods=400).astype(str),
        expires=np.where(X[:, 4] > 0, "9999-12-31", "2020-01-01").astype("datetime64[s]"),
        wait=pd.to_timedelta(rng.integers(9, size=400), unit="h"),
    )
    target = y + np.sin(np.arange(400) / 9) * 4 + (np.arange(400) / 100) ** 4
    model = named_model("tree", "regression")
    report = sound(model, table[:300], target[:300], test=(table[300:], target[300:]))
    assert "hidden-time" in codes(report)


def test_cells_that_cannot_be_hashed_or_squared_crash_no_check():
    table = pd.DataFrame({"tags": [[i % 7] for i in range(400)], "huge": X[:, 0] * 1e300})
    report = sound(DummyRegressor(), table[:300], y[:300], test=(table[250:], y[250:]))
    assert report.findings[0].evidence["test_rows_in_training"] == 50


def test_text_skips_the_checks_of_columns_but_shows_a_mismatch():
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=400)
    texts = [
        f"{rng.choice(['bad', 'good'], p=[0.9 - 0.8 * k, 0.1 + 0.8 * k])} film w{i}"
        for i, k in enumerate(labels)
    ]
    model = make_pipeline(CountVectorizer(), LogisticRegression())
    test = [f"good play v{i}" for i in range(100)], labels[300:]
    report = sound(model, texts[:300], labels[:300], loss="brier", test=test)
    assert "not a table" in report.skipped["target-leak"]
    assert "data-mismatch" in codes(report)


def test_images_skip_the_checks_of_columns():
    model = make_pipeline(FunctionTransformer(lambda X: X.reshape(len(X), -1)), Ridge())
    report = sound(model, X.reshape(-1, 2, 5), y, time=np.arange(400))
    assert "not a table" in report.skipped["dominant-feature"]
    assert "drift" not in report.skipped


def test_a_leak_into_one_of_two_targets_names_it():
    targets = pd.DataFrame({"honest": y + X[:, 1] ** 2, "leaked": X[:, 4] + 1})
    test = FRAME[300:], targets[300:]
    report = sound(LinearRegression(), FRAME[:300], targets[:300], noise=None, test=test)
    assert "'x4' gives target 'leaked' away" in report.findings[0].message
    assert "label-noise" not in report.skipped


def test_named_weights_and_groups_are_dropped_from_the_test_rows():
    table = FRAME.assign(weight=np.linspace(0, 2, 400), site=np.arange(400) % 20)
    test = table[300:].iloc[:, ::-1], y[300:]
    options = {"sample_weight": "weight", "groups": "site", "test": test, "noise": 0.3}
    assert not codes(sound(Ridge(), table[:300], y[:300], **options))


def test_a_spent_budget_skips_refits_and_keeps_screens():
    spec, target = ModelSpec.of(Ridge()), y + 5 * X[:, 3]
    with open_context([spec], X, target) as context:
        evidence = Evidence.of(Assessment(measure(context, spec), None), spec=spec)
        fits, context.runner.cut_short = context.runner.fits, "interrupt"
        skipped = run.run_checks(evidence, [run.target_leak, run.dominant_feature])[1]
    assert list(skipped) == ["dominant-feature"]
    assert "budget" in skipped["dominant-feature"]
    assert context.runner.fits == fits


def test_a_bug_in_a_check_is_raised_and_not_passed_off_as_a_skip(monkeypatch):
    monkeypatch.setattr(run, "CHECKS", [Check("broken", lambda evidence: 1 / 0)])
    with pytest.raises(ZeroDivisionError):
        diagnose(Ridge(), X, y, noise=0)


def test_an_ignored_finding_is_left_out_and_a_misspelt_code_is_refused():
    leaking = FRAME.assign(copy=y)
    report = sound(Ridge(), leaking, y, ignore=["target-leak"])
    assert "target-leak" not in codes(report)
    assert "ignored" in report.skipped["target-leak"]
    with pytest.raises(InputError, match="Did you mean 'target-leak'"):
        diagnose(NeverFitted(), leaking, y > 0, ignore=["target_leek"])


def test_the_ladder_has_the_reports_verdict_and_the_real_test_error(tmp_path):
    test = X[300:] + 1, y[300:]
    report = sound(Ridge(), X[:300], y[:300], test=test)
    truth = np.mean((Ridge().fit(X[:300], y[:300]).predict(test[0]) - test[1]) ** 2)
    assert report.ladder.rungs["test"].value == pytest.approx(truth)
    assert report.ladder.verdict == report.verdict
    assert report.ladder.gaps["variance"] == report.variance
    without = sound(Ridge(), X[:300], y[:300])
    assert (without.error, without.ladder) == (report.error, None)
    assert "test=" in without.skipped["data-mismatch"]

    report.save(tmp_path / "report.json")
    loaded = Report.load(tmp_path / "report.json")
    assert (loaded.findings, loaded.hotspots) == (report.findings, report.hotspots)


def test_test_rows_that_the_model_refuses_leave_the_verdict_standing():
    report = diagnose(Ridge(), X, y, noise=0.36, test=(np.full_like(X, np.nan), y))
    assert (report.verdict, report.ladder) == ("good", None)
    assert "not scored" in report.notes[-1]
    assert "NaN" in report.skipped["data-mismatch"]


def test_test_rows_are_not_scored_without_the_offset_that_the_model_needs():
    model = pytest.importorskip("lightgbm").LGBMRegressor(n_estimators=2, verbose=-1)
    offset = 9 * X[:, 0]
    options = {"fit_params": {"init_score": offset[:300]}, "noise": 0, "n_jobs": 1}
    report = diagnose(
        model, X[:300], (y + offset)[:300], test=(X[300:], (y + offset)[300:]), **options
    )
    assert "offset" in report.skipped["dev-overfit"]
    assert report.ladder is None


class NeverFitted(LogisticRegression):
    def fit(self, X, y):
        pytest.fail("the model was fitted before the test rows were checked")


@pytest.mark.parametrize(
    ("test", "complaint"),
    [
        (FRAME, "Pass a pair"),
        ((FRAME, y[:50] > 0), "400 rows but y has 50"),
        ((FRAME.rename(columns={"x3": "X3"}), y > 0), "'x3' is in X but not.*Did you mean 'X3'"),
        ((X, y > 0), "same kind"),
        ((FRAME, np.where(y > 0, 1, 7)), "class 7, which y lacks"),
        ((FRAME[:3], y[:3] > 0), "3 usable rows"),
    ],
)
def test_bad_test_rows_are_refused_before_any_fit(test, complaint):
    with pytest.raises(InputError, match=complaint):
        diagnose(NeverFitted(), FRAME, y > 0, test=test)
