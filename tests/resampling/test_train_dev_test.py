from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from biasvar import InputError, split
from biasvar.resampling.train_dev_test import DISAGREEMENT, held_out_share


def table(rows):
    return np.random.default_rng(0).normal(size=(rows, 2))


def test_shares_move_from_a_fifth_to_a_hundredth():
    shares = [held_out_share(rows) for rows in (50, 10_000, 100_000, 10**6, 10**7)]
    assert shares == pytest.approx([0.2, 0.2, 0.0447, 0.01, 0.01], rel=0.01)
    X = table(100_000)
    assert len(split(X, X[:, 0]).rows["dev"]) == pytest.approx(4470, rel=0.03)


def test_classes_keep_their_shares_and_rows_keep_their_targets():
    y = pd.Series(["rare"] * 15 + ["common"] * 285, index=np.arange(300)[::-1])
    X = pd.DataFrame(table(300), index=y.index)
    result = split(X, y)
    assert [(len(y), (y == "rare").sum()) for _, y in result] == [(180, 9), (60, 3), (60, 3)]
    assert all(X.index.equals(y.index) for X, y in result)
    assert sorted(np.concatenate(list(result.rows.values()))) == list(range(300))
    assert not np.array_equal(split(X, y, random_state=1).rows["dev"], result.rows["dev"])


@pytest.mark.parametrize("timed", [False, True])
def test_no_group_crosses_a_split(timed):
    X, groups = table(300), np.arange(300) // 7
    result = split(X, X[:, 0], groups=groups, time=np.arange(300) if timed else None)
    for one, other in combinations(result.rows.values(), 2):
        assert not set(groups[one]) & set(groups[other])
    assert ("Left out" in result.message) == timed
    assert result.detectable > 2 * split(X, X[:, 0]).detectable


def test_later_sets_hold_later_rows():
    X, time = table(200), np.random.default_rng(1).permutation(200) // 3
    train, dev, test = (time[rows] for rows in split(X, X[:, 0], time=time).rows.values())
    assert train.max() < dev.min() <= dev.max() < test.min()
    assert [len(train), len(dev), len(test)] == pytest.approx([120, 40, 40], abs=3)
    with pytest.raises(InputError, match="three periods"):
        split(X, X[:, 0], time=np.arange(200) // 100)


def test_rows_without_a_target_and_absent_classes_are_reported():
    result = split(table(100), [None, "c", "c"] + ["a", "b"] * 48 + ["a"])
    assert "Left out 1 row" in result.message
    assert "has no row of 'c'" in result.message
    assert not any(0 in rows for rows in result.rows.values())


def test_the_stated_difference_is_detected_four_times_in_five():
    result = split(table(5000), np.arange(5000) % 2)
    wins, losses = (DISAGREEMENT + result.detectable) / 2, (DISAGREEMENT - result.detectable) / 2
    counts = np.random.default_rng(0).multinomial(1000, [wins, losses, 1 - DISAGREEMENT], 2000)
    z = (counts[:, 0] - counts[:, 1]) / np.sqrt(counts[:, :2].sum(axis=1))
    assert np.mean(z > stats.norm.ppf(0.95)) == pytest.approx(0.8, abs=0.04)


@pytest.mark.parametrize("seed", [None, -1])
def test_a_seed_that_is_no_whole_number_is_refused(seed):
    with pytest.raises(InputError, match="random_state is"):
        split(table(100), np.arange(100) % 2, random_state=seed)
