"""The encoder keeps scikit-learn's conventions, and agrees with its transformers."""

from datetime import time

import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from biasvar.models.encoder import TableEncoder


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    size = np.where(rng.random(60) < 0.2, np.nan, rng.normal(5, 2, 60))
    kind = rng.permutation(np.repeat(["a", "b", "c"], [30, 20, 10]))
    return pd.DataFrame({"kind": kind, "size": size, "age": rng.integers(0, 90, 60)})


def test_it_passes_the_estimator_checks():
    flat = "A flat array is read as one column, as a list of texts must be."
    check_estimator(
        TableEncoder(),
        expected_failed_checks={"check_fit1d": flat, "check_fit2d_predict1d": flat},
        on_skip=None,
    )


def test_it_agrees_with_an_imputer_a_scaler_and_a_one_hot_code(table):
    peer = make_column_transformer(
        (make_pipeline(SimpleImputer(strategy="median"), StandardScaler()), ["size", "age"]),
        (OneHotEncoder(), ["kind"]),
    )
    encoder = TableEncoder().fit(table)
    assert encoder.names_ == ["size", "age", "size missing", "kind=a", "kind=b", "kind=c"]
    encoded = encoder.transform(table)
    np.testing.assert_allclose(np.delete(encoded, 2, axis=1), peer.fit_transform(table))
    np.testing.assert_array_equal(encoded[:, 2], table["size"].isna())


def test_columns_in_another_order_are_matched_by_name(table):
    encoder = TableEncoder(drop=["age"]).fit(table)
    np.testing.assert_array_equal(encoder.transform(table.iloc[:, ::-1]), encoder.transform(table))


def test_pandas_output_has_the_feature_names(table):
    with config_context(transform_output="pandas"):
        encoded = TableEncoder(one_hot=False, drop=[1]).fit_transform(table)
    assert list(encoded) == ["age", "kind"]


def test_bins_keep_their_order_for_trees():
    values = np.array([5, 5, 5, 9, 9, 1, 1, 1, 1, np.nan])
    bins = pd.DataFrame({"bin": pd.cut(values, [0, 3, 6, 10])})
    ranks = TableEncoder(one_hot=False).fit_transform(bins)
    assert ranks.ravel().tolist() == [1, 1, 1, 2, 2, 0, 0, 0, 0, 3]
    assert TableEncoder().fit_transform(bins).sum(axis=0).tolist() == [4, 3, 2]


@pytest.mark.parametrize("dtype", [object, "time64[us][pyarrow]"])
def test_a_time_of_day_is_a_number_of_hours(dtype):
    times = pd.Series([time(6, 30), time(18), None, time(12)], dtype=dtype)
    encoded = TableEncoder(scale=False).fit_transform(times.to_frame("at"))
    assert encoded.tolist() == [[6.5, 0], [18, 0], [12, 1], [12, 0]]


@pytest.mark.parametrize(
    "convert",
    [
        lambda d: d,
        lambda d: d.dt.date,
        lambda d: d.dt.to_period("D"),
        lambda d: d.dt.tz_localize("UTC"),
    ],
)
def test_an_open_ended_date_is_marked_and_leaves_the_others_their_scale(convert):
    dates = convert(pd.to_datetime(pd.Series(["1970-01-02", "1970-01-04", "9999-12-31"])))
    encoder = TableEncoder(scale=False).set_output(transform="pandas")
    encoded = encoder.fit_transform(dates.to_frame("until"))
    assert encoded["until day"].tolist() == [1, 3, 2]
    assert encoded["until day missing"].tolist() == [0, 0, 1]
