"""Joins a model's error and variance with the noise floor, so that the parts add up."""

from dataclasses import dataclass, replace
from collections.abc import Mapping
from functools import cached_property

import numpy as np
import pandas as pd

from biasvar.decomposition.blocks import PARTS
from biasvar.decomposition.measurement import Measurement
from biasvar.decomposition.votes import variance_share_of_excess
from biasvar.decomposition.held_out import HeldOut
from biasvar.estimate import Array, Estimate, figure
from biasvar.exceptions import InputError
from biasvar.noise.floor import NoiseFloor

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


@dataclass(frozen=True, eq=False)
class Assessment:
    """Everything measured about one model. Without a floor, bias is counted as noise."""

    found: HeldOut
    floor: NoiseFloor | None
    reached: Array | float = np.inf

    def with_reached(self, error: Array | float) -> "Assessment":
        """Return the assessment given that some model reached `error`, which bounds the noise."""
        return replace(self, reached=error)

    @cached_property
    def parts(self) -> Parts:
        own = self._own_parts()
        if self.floor is not None and np.ptp(self.floor.draws) == 0:
            return own
        noise = np.minimum(own.noise, self.reached)
        return replace(own, noise=noise, bias=own.bias + own.noise - noise)

    @property
    def bias_fades(self) -> bool:
        return False

    @property
    def notes(self) -> tuple[str, ...]:
        """Say so if a model beat a floor that was given as a number."""
        best = min(self.found.error[0], np.ravel(self.reached)[0])
        if self.floor is None or not self.floor.given or best >= self.floor.value:
            return ()
        return (
            f"A model reached an error of {figure(best)}, below the given noise of "
            f"{figure(self.floor.value)}, so the true noise may be lower.",
        )

    def _own_parts(self) -> Parts:
        found = self.found
        error, variance = found.error, found.variance
        if self.floor is None:
            return Parts(error, error - variance, np.zeros_like(error), variance, found.baseline)
        doubt = (
            float(np.std((variance + self.floor.draws) / np.maximum(error, 1e-300)))
            if error[0] > 0
            else 0.0
        )
        if (share := self._label_share(self.floor)) is not None:
            noise = np.clip(self.floor.draws, 0, np.minimum(error, found.baseline))
            variance = share * (error - noise)
        return reconcile(
            error, variance, self.floor.draws, found.baseline, doubt, self.floor.headroom
        )

    def _label_share(self, floor: NoiseFloor) -> Array | None:
        if not isinstance(self.found, Measurement):
            return None
        found, context = self.found, self.found.context
        if context.loss.output != "labels" or len(found.measured.sizes) < 3:
            return None
        if floor.rows is None or floor.predictions is None:
            return None
        places = pd.Index(floor.rows).get_indexer(found.rows)
        known = places >= 0
        fits = [found.fits(count)[:, known] for count in PARTS]
        weights = context.data.weights_of(found.rows[known])
        chances = floor.predictions[places[known]]
        gap = found.measured.gap(0)
        return variance_share_of_excess(fits, chances, weights, gap, context.resampler.normal)

    def check_given_floor(self) -> None:
        """Refuse a number well above the error's interval; a true floor can be just above it."""
        error = Estimate.from_draws(self.found.error)
        given = self.floor is not None and np.ptp(self.floor.draws) == 0
        if self.floor is not None and given and self.floor.low > 2 * error.high - error.value:
            raise InputError(
                f"noise={figure(self.floor.value)} is above the model's own error, {error}, so it "
                f"is no floor. Check that it is a {self.found.context.loss.title}."
            )

    def outputs(self) -> dict[str, "Assessment"]:
        """Return the assessment of each of several targets."""
        data = self.found.context.data
        floors = self.floor.outputs if self.floor else ()
        return {
            name: Assessment(self.found.output(index), floors[index] if floors else None)
            for index, name in enumerate(data.outputs if data.y.ndim > 1 else ())
        }


def on_one_floor(
    measurements: Mapping[str, Measurement], floor: NoiseFloor | None
) -> dict[str, Assessment]:
    """Assess several models of one table. What any of them shows about the noise holds for all."""
    each = {name: Assessment(one, floor) for name, one in measurements.items()}
    lowest = np.min([one.parts.noise for one in each.values()], axis=0)
    return {name: one.with_reached(lowest) for name, one in each.items()}
