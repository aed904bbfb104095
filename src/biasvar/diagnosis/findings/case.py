"""What every finding is judged from."""

from dataclasses import dataclass

from biasvar.data.dataset import Dataset
from biasvar.diagnosis.locate import Location
from biasvar.stats.parts import Parts
from biasvar.stats.rule import Verdict
from biasvar.studies.measure import Measurement
from biasvar.studies.probes.run import Probes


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
