"""A measurement and a noise floor, joined into noise, bias and variance."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from biasvar.errors import InputError
from biasvar.results import Estimate, figure
from biasvar.stats.parts import Parts, reconcile, sharpen_label_variance
from biasvar.studies.measure import Measurement
from biasvar.studies.noise import NoiseFloor


@dataclass(frozen=True, eq=False)
class Assessment:
    """Everything measured about one model. Without a floor, bias is counted as noise."""

    found: Measurement
    floor: NoiseFloor | None

    @cached_property
    def parts(self) -> Parts:
        found = self.found
        error, variance = found.error, found.variance
        if self.floor is None:
            return Parts(error, error - variance, np.zeros_like(error), variance, found.baseline)
        if found.measured.disagreement is not None:
            rows = len(found.study.data)
            variance = sharpen_label_variance(found.measured, rows, error, variance, self.floor.draws)
        return reconcile(error, variance, self.floor.draws, found.baseline)

    def check_given_floor(self) -> None:
        error = Estimate.from_draws(self.found.error)
        if self.floor is not None and self.floor.low > error.high:
            raise InputError(
                f"noise={figure(self.floor.value)} is above the model's own error, {error}, so it "
                f"is no floor. Check that it is a {self.found.study.loss.title}."
            )

    def outputs(self) -> dict[str, "Assessment"]:
        """Return the assessment of each of several targets."""
        data = self.found.study.data
        floors = self.floor.outputs if self.floor else ()
        return {
            name: Assessment(self.found.output(index), floors[index] if floors else None)
            for index, name in enumerate(data.outputs if data.y.ndim > 1 else ())
        }
