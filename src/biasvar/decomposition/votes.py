"""Under 0-1 loss, how much of the avoidable error is variance.

A vote of three fits, scored against a few hundred labels, is a noisy guide. Scoring the fits
against the references' class probabilities removes the labels' noise. The weights are those of a
logistic regression of the true share on the tuning worlds.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit

from biasvar.estimate import Array
from biasvar.losses import LOSSES, most_likely
from biasvar.resampling.bootstrap import Normal

INTERCEPT = -2.02
WEIGHTS = np.array([3.15, 2.0, 0.9, 0.61])
WIDTH = 0.95
"""The doubt in the log odds of the share."""
LEAST_WIDTH = 0.06
"""The doubt in the share itself, which can be below zero: changes may also mend wrong answers."""


def variance_share_of_excess(
    fits: Sequence[Array], chances: Array, weights: Array | None, gap: float, normal: Normal
) -> Array:
    """Return draws of the variance's share of the error above the Bayes rate.

    Parameters
    ----------
    fits : three arrays of shape (fits, rows, classes)
        The labels predicted by the whole fit, the halves and the quarters.
    chances : shape (rows, classes)
    gap
        The share of the validation error that the training error lacks.
    """

    def excess(labels: Array) -> Array:
        return np.asarray(chances.max(axis=1) - (labels * chances).sum(axis=-1))

    def mean(values: Array) -> float:
        return float(np.average(values, axis=-1, weights=weights).mean()) + 1e-9

    def cured(votes: Array, voters: Array) -> float:
        return 1 - mean(excess(most_likely(votes))) / mean(voters)

    whole, halves, quarters = map(excess, fits)
    everyone = 1.1 * fits[0][0] + 0.8 * fits[1].sum(axis=0) + 0.6 * fits[2].sum(axis=0)
    removed = 1 - LOSSES["zero_one"].leftover(len(quarters))
    signs = [
        np.clip(np.log(mean(np.abs(halves[0] - halves[1])) / mean(halves)), -3, 1.5),
        np.clip(cured(fits[2].sum(axis=0), quarters) / removed, -0.5, 1.5),
        np.clip(cured(everyone, whole), -1, 1),
        gap,
    ]
    share = expit(INTERCEPT + WEIGHTS @ signs + WIDTH * normal(0))
    return np.asarray(np.minimum(share + LEAST_WIDTH * normal(2), 1))
