import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    RepeatedKFold,
    ShuffleSplit,
    TimeSeriesSplit,
)

import biasvar as bv
from biasvar.fitting.context import open_context


def table(rows):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, 2))
    return X, X[:, 0] ** 2 + rng.normal(size=rows) / 4


def context_of(rows, y=None, **options):
    X, values = table(rows)
    with open_context([], X, values if y is None else y, **options) as context:
        return context


@pytest.mark.parametrize("cv", [None, 3, TimeSeriesSplit(3)])
@pytest.mark.parametrize("gap", [1, 7])
def test_a_gap_leaves_out_that_many_periods_before_each_validation_block(cv, gap):
    day = np.random.default_rng(1).permutation(600) // 10
    for fold in context_of(600, time=day * 5, gap=gap, cv=cv).folds():
        assert day[fold.test].min() - day[fold.train].max() == gap + 1


@pytest.mark.parametrize("cv", [None, 5])
@pytest.mark.parametrize("sizes", [(100, 100), (100, 100, 100), (970, 15, 15), (30, 30, 500, 1)])
def test_few_periods_give_folds_that_never_divide_one(sizes, cv):
    year = np.repeat(np.arange(len(sizes)), sizes)
    folds = context_of(len(year), time=year, cv=cv).folds()
    assert all(year[fold.train].max() < year[fold.test].min() for fold in folds)
    assert max(year[fold.test].max() for fold in folds) == len(sizes) - 1


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"time": np.zeros(60)}, "1 distinct value,"),
        ({"time": np.arange(60) // 20, "gap": 2}, "smaller gap"),
        ({"gap": 2}, "no order"),
        ({"time": np.arange(60), "gap": "7D"}, "whole number of periods"),
        ({"time": np.arange(60), "gap": -1}, "whole number of periods"),
    ],
)
def test_a_time_or_gap_that_leaves_no_fold_is_refused(options, complaint):
    with pytest.raises(bv.InputError, match=complaint):
        context_of(60, **options).folds()


@pytest.mark.parametrize("classes", [False, True])
@pytest.mark.parametrize("sizes", [[200] * 3 + [4] * 100, [190] * 2 + [2] * 310, [500] + [5] * 100])
def test_very_uneven_groups_give_folds_as_even_as_they_allow(sizes, classes):
    groups = np.repeat(np.arange(len(sizes)), sizes)
    y = np.random.default_rng(0).random(1000) < 0.2 if classes else None
    folds = context_of(1000, y, groups=groups).folds()
    lengths = [len(fold.test) for fold in folds]
    assert sum(lengths) == 1000
    assert max(lengths) <= 1.15 * max(200, *sizes)
    assert min(lengths) >= 0.8 * (1000 - max(200, *sizes)) / 4
    for fold in folds:
        assert not set(groups[fold.train]) & set(groups[fold.test])
        assert not classes or 0.15 < y[fold.test].mean() < 0.25


@pytest.mark.filterwarnings("ignore:The groups parameter")
def test_a_splitter_that_goes_against_groups_or_time_is_noted():
    order = np.arange(100)
    assert "both sides" in context_of(100, groups=order % 10, cv=KFold()).data.notes[0]
    assert "come after" in context_of(100, time=order, cv=KFold()).data.notes[0]
    assert not context_of(100, groups=order % 10, cv=GroupKFold()).data.notes
    assert not context_of(100, time=order, cv=TimeSeriesSplit()).data.notes


def test_masks_must_cover_every_row():
    first = np.arange(100) < 70
    assert list(context_of(100, cv=[(first, ~first)]).folds()[0].test) == list(range(70, 100))
    with pytest.raises(bv.InputError, match="only 80 values"):
        context_of(100, cv=[(first[:80], ~first[:80])])


def test_a_subset_keeps_its_rows_in_the_users_folds():
    context = context_of(100, cv=KFold(2))
    part = context.subset(np.arange(0, 100, 2))
    assert (part.data.y[part.folds()[1].test] == context.data.y[50::2]).all()


@pytest.mark.parametrize(
    "cv",
    [
        2,
        RepeatedKFold(n_splits=3, n_repeats=2),
        ShuffleSplit(3, test_size=0.3),
        TimeSeriesSplit(3),
        [(np.arange(40), np.arange(40, 80))],
    ],
)
def test_a_diagnosis_runs_on_any_splitter(cv):
    assert bv.diagnose(Ridge(), *table(80), cv=cv, n_jobs=1).verdict == "underfit"


@pytest.mark.parametrize(
    ("rows", "share", "folds"),
    [(20_000, 0.5, 1), (20_000, 0.01, 5), (100_000, 0.01, 1), (100_000, 0.001, 5)],
)
def test_a_rare_class_gets_more_folds_unless_one_holds_enough_of_it(rows, share, folds):
    context = context_of(rows, np.arange(rows) < share * rows)
    assert len(context.folds(only_needed=True)) == folds
