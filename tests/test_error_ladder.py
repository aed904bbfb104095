import numpy as np
import pytest

from biasvar import InputError, Verdict, error_ladder
from biasvar.decomposition.parts import Parts
from biasvar.error_ladder import measured_ladder


@pytest.mark.parametrize(
    ("floor", "train", "dev", "verdict"),
    [
        (1, 15, 16, "underfit"),
        (1, 2, 10, "overfit"),
        (0, 15, 30, "both"),
        (1, 3, 4, "both"),
        (14, 15, 16, "good"),
        (0, 0, 0, "good"),
        (10, 0, 11, "good"),
        (10, 0, 20, "overfit"),
        (1, 15, 12, "underfit"),
        (5, 1, 2, "unclear"),
    ],
)
@pytest.mark.parametrize("write", [float, "{}%".format, lambda error: error * 1e-9])
def test_the_larger_gap_decides_in_any_units(floor, train, dev, verdict, write):
    assert error_ladder(floor=write(floor), train=write(train), dev=write(dev)).verdict == verdict


def test_five_rungs_give_four_gaps_and_the_largest_leads():
    ladder = error_ladder(floor=4, train=4.5, train_dev=5, dev=10, test=13)
    gaps = {name: gap.value for name, gap in ladder.gaps.items()}
    assert gaps == {"avoidable bias": 0.5, "variance": 0.5, "data mismatch": 5, "dev overfit": 3}
    assert list(ladder.advice) == ["data mismatch", "dev overfit"]
    assert ladder.message.startswith("The largest gap is data mismatch")
    assert "rough guide" in ladder.message


def test_the_same_gap_is_surer_on_more_rows():
    few, many = (error_ladder(floor=0.1, train=0.1, dev=0.15, sizes=n) for n in (40, 20_000))
    assert few.confidence < 0.8 < 0.99 < many.confidence
    assert few.gaps["variance"].low < 0 < many.gaps["variance"].low


def test_a_gaps_interval_covers_the_truth():
    rng, sizes = np.random.default_rng(0), {"train": 800, "dev": 300}
    gaps = [
        error_ladder(floor=0, train=train / 800, dev=dev / 300, sizes=sizes).gaps["variance"]
        for train, dev in rng.binomial([800, 300], [0.05, 0.15], (200, 2))
    ]
    assert 0.85 <= np.mean([gap.low <= 0.1 <= gap.high for gap in gaps]) <= 0.95


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"train": -0.1}, "train is -0.1"),
        ({"dev": float("nan")}, "dev is nan"),
        ({"floor": "low"}, "floor is 'low'"),
        ({"dev": 16, "sizes": 100}, "error rates only"),
        ({"sizes": {"deb": 100}}, "Did you mean 'dev'"),
        ({"sizes": 0}, "number of rows"),
    ],
)
def test_bad_numbers_are_refused(changes, message):
    with pytest.raises(InputError, match=message):
        error_ladder(**{"floor": 0.01, "train": 0.15, "dev": 0.16} | changes)


@pytest.mark.parametrize(
    ("width", "advice"), [(0.3, ["data mismatch", "variance"]), (9, ["variance"])]
)
def test_a_measured_ladder_keeps_its_verdict_and_doubts_a_noisy_test_set(width, advice):
    # Draws whose 90% interval is from -1 to 1.
    own, other = np.random.default_rng(0).normal(0, 1 / 1.645, (2, 20_000))
    own[0] = other[0] = 0
    error = 3 + 0.4 * own
    parts = Parts.of(error, 1 + 0 * own, 1.75 + 0.4 * own, 9 + 0 * own)
    ladder = measured_ladder(parts, Verdict.OVERFIT, None, test=6 + width * other)
    assert (ladder.verdict, list(ladder.advice)) == ("overfit", advice)
    assert [rung.value for rung in ladder.rungs.values()] == [1, 1.25, 3, 6]
    assert ladder.gaps["data mismatch"].low == pytest.approx(3 - np.hypot(width, 0.4), abs=0.1)
    # All the doubt about the error is doubt about the variance, so none is left below it.
    assert ladder.rungs["floor + bias"].high == pytest.approx(1.25)


@pytest.mark.parametrize(
    ("floor", "train", "dev", "verdict"),
    [
        (0.99, 0.99, 0.80, "overfit"),
        (0.95, 0.72, 0.70, "underfit"),
        (0.86, 0.85, 0.84, "good"),
        (0.9, 0.9, -0.4, "overfit"),
        (-1.0, -1.05, -1.1, "good"),
        (-1.0, -3.0, -3.1, "underfit"),
        (95, 94, 80, "overfit"),
        ("86%", "85%", "84%", "good"),
        (32, 32, 28, "unclear"),
        (0.7, 0.9, 0.85, "unclear"),
    ],
)
def test_scores_are_judged_by_their_distance_from_a_perfect_one(floor, train, dev, verdict):
    assert error_ladder(floor=floor, train=train, dev=dev, higher_is_better=True).verdict == verdict


def test_accuracies_give_the_gaps_and_intervals_of_their_error_rates():
    scores = error_ladder(floor=0.99, train=0.97, dev=0.9, sizes=500, higher_is_better=True)
    errors = error_ladder(floor=0.01, train=0.03, dev=0.1, sizes=500)
    assert scores.to_frame().to_numpy() == pytest.approx(errors.to_frame().to_numpy())
    assert scores.rungs["dev"].low == pytest.approx(1 - errors.rungs["dev"].high)
    assert scores.message == f"Overfit (99% sure). {scores.explanation}"


def test_scores_passed_as_errors_are_pointed_out():
    assert "higher_is_better=True" in error_ladder(floor=0, train=0.99, dev=0.8).message
