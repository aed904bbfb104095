import numpy as np
import pytest

from biasvar import Estimate
from biasvar.remedies.selection import Gain


def gain(value, error):
    return Gain(value + error * np.append(0, np.random.default_rng(0).normal(size=1000)), None)


@pytest.mark.parametrize(
    ("seen", "held_out", "adopted"),
    [
        (gain(0.3, 0.05), gain(0.2, 0.2), True),  # six standard errors survive any choosing
        (gain(0.1, 0.05), gain(0.05, 0.07), False),  # the best of twenty often reaches two
        (gain(0.3, 0.05), gain(-0.1, 0.2), False),
    ],
)
def test_a_noisy_held_out_gain_counts_only_beside_overwhelming_evidence(seen, held_out, adopted):
    supported = held_out.supported_by(seen)
    assert supported.worthwhile == adopted
    assert Estimate.from_draws(supported.share).value == held_out.share[0]
