"""Joins a model's error and variance with the noise floor, so that the parts add up."""

from dataclasses import dataclass

import numpy as np

from biasvar.results import Array

ROUNDING = 1e-14
CLEAR_BIAS = 3
"""Standard errors from which a bias is kept whole. Chosen on the tuning worlds."""


@dataclass(frozen=True, eq=False)
class Parts:
    """Draws of the parts at full size. Noise, bias and variance sum to `error` in every draw."""

    error: Array
    noise: Array
    bias: Array
    variance: Array
    baseline: Array


def reconcile(
    error: Array, variance: Array, floor: Array, baseline: Array, doubt: float, headroom: float
) -> Parts:
    """Split off the noise, leaving the bias.

    Where variance and floor exceed the error between them, the less certain gives way more. So a
    model that beats every reference lowers the floor, and a floor given as a number stands.
    `doubt` is the standard error of the bias's share of the error, and `headroom` is how far
    above the floor the references' own error lies: the noise cannot be raised past that.
    """
    scale = np.maximum(error, 1e-300)
    noise = np.clip(floor, 0, error)
    yielding, no_signal = np.ones_like(error), floor >= 0.999 * baseline
    if np.ptp(floor) > 0:
        noise = np.minimum(noise, baseline)
        doubts = [np.var(part / scale) for part in (variance, noise)]
        # A floor at the baseline says that there is no signal, which variance does not refute.
        yielding[~no_signal] = doubts[0] / (sum(doubts) + 1e-300)
        if floor[0] - error[0] > np.std(floor - error):
            yielding[:] = 0
    excess = np.maximum(variance + noise - error, 0)
    variance = variance - yielding * excess
    noise = np.maximum(noise - (1 - yielding) * excess, 0)
    bias = np.maximum(error - variance - noise, 0)
    if np.ptp(floor) > 0:
        chance = bias * (1 - _belief(bias / scale, doubt))
        as_noise = np.minimum(chance, np.clip(baseline - noise, 0, headroom))
        as_variance = np.where(no_signal, chance - as_noise, 0)
        noise, variance = noise + as_noise, variance + as_variance
        bias = bias - as_noise - as_variance
    bias, variance = (np.where(np.abs(p) > ROUNDING * error, p, 0) for p in (bias, variance))
    return Parts(error, noise, bias, variance, baseline)


def _belief(bias: Array, doubt: float) -> Array:
    """The bias is a remainder, so it collects the other parts' sampling error. Return how much of
    it to keep.
    """
    return np.asarray(np.sqrt(np.minimum(bias / (CLEAR_BIAS * doubt + 1e-300), 1)))
