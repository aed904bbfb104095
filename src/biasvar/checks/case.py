"""What every finding is judged from."""

from dataclasses import dataclass

from biasvar.checks.error_regions import Location
from biasvar.checks.probes import Probes
from biasvar.data.dataset import Dataset
from biasvar.decomposition.measurement import Measurement
from biasvar.decomposition.parts import Parts
from biasvar.rule import Verdict


@dataclass(frozen=True, eq=False)
class Case:
    """The verdict, the probes' evidence, and where the error lies."""

    verdict: Verdict
    probes: Probes
    location: Location

    @property
    def found(self) -> Measurement:
        return self.probes.samples.assessment.found

    @property
    def parts(self) -> Parts:
        return self.probes.samples.assessment.parts

    @property
    def data(self) -> Dataset:
        return self.probes.samples.data
