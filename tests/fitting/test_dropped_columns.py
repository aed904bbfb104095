import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.compose import ColumnTransformer, make_column_selector, make_column_transformer
from sklearn.ensemble import BaggingRegressor, VotingRegressor
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.tree import DecisionTreeRegressor

import biasvar as bv
from biasvar.fitting.context import open_context
from biasvar.fitting.dropped_columns import with_dropped_columns
from biasvar.models.spec import ModelSpec

rng = np.random.default_rng(0)
X = pd.DataFrame(rng.normal(size=(400, 3)), columns=["a", "leak", "b"])
y = X["a"] - X["b"] + rng.normal(size=400)
X["leak"] = y + 0.01 * X["leak"]


def picking(key, **options):
    return ColumnTransformer([("kept", StandardScaler(), key)], **options)


def unread(table, *steps, wrap=lambda model: model):
    spec = ModelSpec.of(wrap(make_pipeline(*steps, Ridge())))
    with open_context([spec], table, y) as context:
        return list(with_dropped_columns(context, spec).dropped)


@pytest.mark.parametrize(
    "step",
    [
        picking(["a", "b"]),
        picking([0, -1]),
        picking(slice(0, 3, 2)),
        picking([True, False, True]),
        picking(make_column_selector("^[ab]")),
        make_column_transformer(("drop", ["leak"]), remainder="passthrough"),
        FunctionTransformer(lambda table: table[["a", "b"]]),
        FunctionTransformer(lambda table: (table["a"] - table["b"]).to_frame()),
        make_pipeline(FunctionTransformer(lambda t: t.assign(c=t["b"])), picking(["a", "c"])),
    ],
)
def test_every_way_of_dropping_a_column_is_seen(step):
    assert unread(X, step) == [1]


def test_a_dropped_column_is_seen_in_any_container_or_wrapper():
    assert unread(X.to_numpy(), picking([0, 2])) == [1]
    assert unread(pl.from_pandas(X), FunctionTransformer(lambda t: t.drop("leak"))) == [1]
    assert unread(X, picking(["a", "b"]), wrap=lambda model: GridSearchCV(model, {})) == [1]
    assert unread(X, picking(["a", "b"]), wrap=lambda m: VotingRegressor([("m", m)])) == [1]


def test_positions_inside_bagging_drop_no_column():
    assert unread(X.to_numpy(), picking([0]), wrap=BaggingRegressor) == []


@pytest.mark.parametrize(
    "step",
    [
        SelectKBest(f_regression, k=1),
        FunctionTransformer(np.tanh),
        picking(["a"], remainder="passthrough"),
    ],
)
def test_columns_that_are_passed_on_or_lose_a_selection_are_read(step):
    assert unread(X, step) == []


def test_a_dropped_leak_does_not_lower_the_floor():
    report = bv.diagnose(make_pipeline(picking(["a", "b"]), Ridge()), X, y)
    assert report.verdict == "good"
    assert report.noise.low < 1 < report.noise.high
    assert not report.findings
    assert "'leak'" in report.notes[0]


@pytest.mark.parametrize("table", [X, sparse.csr_array(X.to_numpy())])
def test_no_remedy_reads_a_dropped_leak(table):
    kept = make_column_transformer(("passthrough", [0, 2]))
    report = bv.improve(make_pipeline(kept, DecisionTreeRegressor()), table, y, noise=1, n_jobs=1)
    assert not all(remedy.keeps_family for remedy in report.remedies)
    assert 0.2 < max(remedy.share.value for remedy in report.remedies) < 0.65


def test_a_comparison_keeps_a_column_that_any_model_reads():
    models = {"some": make_pipeline(picking(["a", "b"]), Ridge()), "all": Ridge()}
    assert bv.compare(models, X, y).noise.value < 0.01
