"""Whole numbers are amounts where their order means something, and classes where it does not."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from biasvar import InputError
from biasvar.data.target import infer_task


@pytest.fixture
def rng():
    return np.random.default_rng(1)


@pytest.mark.parametrize("container", [np.asarray, pd.DataFrame, sparse.csr_array])
def test_codes_with_a_rare_class_are_classes(rng, container):
    y = np.append([7, 7, 7], rng.integers(0, 7, 400))
    X = 2 * rng.normal(size=(8, 4))[y] + rng.normal(size=(403, 4))
    assert infer_task(y, container(X)) == "classification"


@pytest.mark.parametrize("shape", [lambda x: x, lambda x: (2 * x - 1) ** 2])
def test_a_count_that_follows_a_feature_is_an_amount(rng, shape):
    X = pd.DataFrame({"x": rng.random(400), "town": rng.choice(["a", "b"], 400)})
    y = (1 + 24 * shape(X["x"]) + rng.normal(size=400)).round().clip(1, 25)
    assert infer_task(y.mask(X.index == 3), X) == "regression"


def test_without_signal_smooth_frequencies_show_an_amount(rng):
    y = rng.binomial(12, 0.5, 2000)
    assert infer_task(y, rng.normal(size=(2000, 3))) == infer_task(y) == "regression"


def test_with_no_evidence_either_way_the_user_is_asked(rng):
    with pytest.raises(InputError, match=r"10 whole numbers, from 0 to 9.*loss='squared'"):
        infer_task(rng.integers(0, 10, 400), rng.normal(size=(400, 3)))


@pytest.mark.parametrize(
    ("y", "task"),
    [
        (list("abcdefgh"), "classification"),
        ([0, 1, 2] * 9, "classification"),
        ([0.5, 1] * 9, "regression"),
        (list(range(40)), "regression"),
    ],
)
def test_plain_cases_need_no_features(y, task):
    assert infer_task(y) == task
