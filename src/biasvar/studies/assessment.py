"""A measurement and a noise floor, joined into noise, bias and variance."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from biasvar.errors import InputError
from biasvar.results import Array, Estimate, figure
from biasvar.stats.parts import Parts, reconcile
from biasvar.stats.votes import variance_share_of_excess
from biasvar.studies.measure import Measurement
from biasvar.studies.noise import NoiseFloor
from biasvar.studies.trials import PARTS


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
        found, study = self.found, self.found.study
        if study.loss.output != "labels" or len(found.measured.sizes) < 3:
            return None
        if floor.rows is None or floor.predictions is None:
            return None
        places = pd.Index(floor.rows).get_indexer(found.rows)
        known = places >= 0
        fits = [found.fits(count)[:, known] for count in PARTS]
        weights = study.data.weights_of(found.rows[known])
        chances = floor.predictions[places[known]]
        gap = found.measured.gap(0)
        return variance_share_of_excess(fits, chances, weights, gap, study.resampler.normal)

    def check_given_floor(self) -> None:
        """Refuse a number well above the error's interval; a true floor can be just above it."""
        error = Estimate.from_draws(self.found.error)
        given = self.floor is not None and np.ptp(self.floor.draws) == 0
        if self.floor is not None and given and self.floor.low > 2 * error.high - error.value:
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
