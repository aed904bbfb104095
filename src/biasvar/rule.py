"""The rule that defines a verdict from the parts of the error."""

from enum import StrEnum
from itertools import product

import numpy as np
from numpy.typing import ArrayLike

from biasvar.estimate import Array

LEAST_SIGNAL = 0.01
TOLERATED_SHARE = 0.2
NEGLIGIBLE_SHARE = 0.002
COMPARABLE = 0.5
SLACK = (0.8, 1.0, 1.25)
"""Near a boundary, any verdict holds that the rule gives with bias and variance so scaled."""


class Verdict(StrEnum):
    """What holds a model back."""

    UNDERFIT = "underfit"
    OVERFIT = "overfit"
    BOTH = "both"
    GOOD = "good"
    NO_SIGNAL = "no-signal"
    UNCLEAR = "unclear"


def rule(baseline: ArrayLike, noise: ArrayLike, bias: ArrayLike, variance: ArrayLike) -> Array:
    """Return the verdict, as a string, for each set of parts. The arguments broadcast.

    Examples
    --------
    >>> rule(baseline=1.0, noise=0.2, bias=[0.01, 0.3], variance=0.01).tolist()
    ['good', 'underfit']
    """
    baseline, noise, bias, variance = np.broadcast_arrays(baseline, noise, bias, variance)
    signal, avoidable = baseline - noise, bias + variance
    tolerated = np.maximum(
        TOLERATED_SHARE * np.minimum(noise + avoidable, signal), NEGLIGIBLE_SHARE * baseline
    )
    cases = {
        Verdict.NO_SIGNAL: signal < LEAST_SIGNAL * baseline,
        Verdict.GOOD: avoidable < tolerated,
        Verdict.BOTH: np.minimum(bias, variance) >= COMPARABLE * np.maximum(bias, variance),
        Verdict.UNDERFIT: bias > variance,
    }
    return np.select(list(cases.values()), [case.value for case in cases], Verdict.OVERFIT.value)


def holding(
    baseline: ArrayLike, noise: ArrayLike, bias: ArrayLike, variance: ArrayLike
) -> dict[Verdict, Array]:
    """Mark, for each verdict, the sets of parts for which it holds within `SLACK`."""
    nearby = np.stack(
        [
            rule(baseline, noise, np.multiply(bias, a), np.multiply(variance, b))
            for a, b in product(SLACK, SLACK)
        ]
    )
    return {v: (nearby == v.value).any(axis=0) for v in Verdict if v != Verdict.UNCLEAR}
