"""The encoder keeps scikit-learn's conventions, and agrees with its transformers."""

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
