"""Joins a model's error and variance with the noise floor, so that the parts add up."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from biasvar.decomposition.held_out import HeldOut
from biasvar.decomposition.measurement import Measurement
from biasvar.estimate import Array, Estimate, figure
from biasvar.exceptions import InputError
from biasvar.noise.floor import NoiseFloor
from biasvar.words import option

ROUNDING = 1e-14
FADING_SHARE = 0.1
"""The bias is said to fade if four times the rows would remove this share of it."""


@dataclass(frozen=True, eq=False)
class Parts:
    """Draws of the parts at full size. Noise, bias and variance sum to `error` in every draw."""

    error: Array
    noise: Array
    bias: Array
    variance: Array
    baseline: Array

    @classmethod
    def of(cls, error: Array, noise: Array, variance: Array, baseline: Array) -> "Parts":
        return cls(error, noise, *bias_and_variance(error, noise, variance), baseline)


def bias_and_variance(error: Array, noise: Array | float, variance: Array) -> tuple[Array, Array]:
    """Divide the error above the noise. The bias is the remainder, and is never below zero."""
    variance = np.minimum(variance, error - noise)
    bias, variance = (
        np.where(np.abs(part) <= ROUNDING * error, 0, part)
        for part in (error - noise - variance, variance)
    )
    return bias, variance


@dataclass(frozen=True, eq=False)
class Assessment:
    """Everything measured about one model. Without a floor, bias is counted as noise.

    `reached` is an error that some other model reached, and so bounds an estimated noise.
    """

    measurement: HeldOut
    floor: NoiseFloor | None
    reached: Array | float = np.inf

    def with_reached(self, error: Array | float) -> "Assessment":
        return replace(self, reached=error)

    @cached_property
    def parts(self) -> Parts:
        measurement, floor = self.measurement, self.floor
        error, variance, baseline = measurement.error, measurement.variance, measurement.baseline
        if floor is not None and floor.given:
            return Parts.of(error, np.minimum(floor.draws, error), variance, baseline)
        noise = error - variance
        if floor is not None:
            harder, labels = measurement.difficulty, measurement.context.loss.output == "labels"
            best = floor.best_draws * harder if labels else None
            noise = reconciled(floor.draws * harder, error, variance, baseline, best)
        return Parts.of(error, np.minimum(noise, self.reached), variance, baseline)

    @property
    def bias_fades(self) -> bool:
        """Whether the forecast promises clearly more than the variance could give."""
        if not isinstance(self.measurement, Measurement):
            return False
        parts = self.parts
        beyond = self.measurement.gain.value * parts.error[0] - 0.75 * parts.variance[0]
        return bool(beyond > FADING_SHARE * parts.bias[0])

    @property
    def notes(self) -> tuple[str, ...]:
        """Say so if a model beat a floor that was given as a number."""
        best = min(self.measurement.error[0], np.ravel(self.reached)[0])
        if self.floor is None or not self.floor.given or best >= self.floor.value:
            return ()
        return (
            f"A model reached an error of {figure(best)}, below the given noise of "
            f"{figure(self.floor.value)}, so the true noise may be lower.",
        )

    def check_given_floor(self) -> None:
        """Refuse a number well above the error's interval; a true floor can be just above it."""
        error, floor = Estimate.from_draws(self.measurement.error), self.floor
        if floor is not None and floor.given and floor.value > 2 * error.high - error.value:
            raise InputError(
                f"{option('noise', floor.value)} is above the model's own error, {error}, "
                f"so it is no floor. Check that it is a {self.measurement.context.loss.title}."
            )

    def outputs(self) -> dict[str, "Assessment"]:
        """Return the assessment of each of several targets."""
        measurement, floor = self.measurement, self.floor
        if measurement.context.data.y.ndim == 1:
            return {}
        return {
            name: Assessment(measurement.output(index), floor and floor.output(index))
            for index, name in enumerate(measurement.context.data.outputs)
        }


def on_one_floor(
    measurements: Mapping[str, Measurement], floor: NoiseFloor | None
) -> dict[str, Assessment]:
    """Assess several models of one table. What any of them shows about the noise holds for all."""
    each = {name: Assessment(one, floor) for name, one in measurements.items()}
    lowest = np.min([one.parts.noise for one in each.values()], axis=0)
    return {name: one.with_reached(lowest) for name, one in each.items()}


def reconciled(
    floor: Array, error: Array, variance: Array, baseline: Array, best_rate: Array | float | None
) -> Array:
    """Return the noise where the floor and the variance exceed the error between them.

    The less certain of the two gives way more, so a model that beats every reference lowers the
    floor. A floor at the baseline says that there is no signal, which variance does not refute.
    `best_rate` is the references' error under 0-1 loss, and None under any other.
    """
    noise = np.clip(floor, 0, np.minimum(error, baseline))
    of_noise, of_variance = (np.var(part / (error + 1e-300)) for part in (noise, variance))
    yielding = np.where(floor >= 0.999 * baseline, 0, of_noise / (of_noise + of_variance + 1e-300))
    if floor[0] - error[0] > np.std(floor - error):
        yielding[:] = 1
    noise = np.maximum(noise - yielding * np.maximum(variance + noise - error, 0), 0)
    if best_rate is None:
        return np.asarray(noise)
    # The bias is a remainder, so it collects the other parts' sampling error, which under 0-1 loss
    # is often most of it. A remainder b with standard error s keeps b² / (b² + s²) of itself.
    bias = np.maximum(error - variance - noise, 0) / (error + 1e-300)
    chance = bias * np.var(bias) / (bias**2 + np.var(bias) + 1e-300) * error
    return np.asarray(noise + np.clip(np.minimum(baseline, best_rate) - noise, 0, chance))
