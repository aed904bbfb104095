"""Every experiment, at its defaults."""

from typing import Unpack

from biasvar.lab.experiments import case_studies, data_effects, model_complexity
from biasvar.lab.experiments.base import Experiment
from biasvar.lab.experiments.case_studies import no_free_lunch
from biasvar.lab.experiments.data_effects import cross_validation
from biasvar.lab.experiments.model_complexity import ensembles
from biasvar.lab.experiments.pictures import dartboards, decision_boundaries
from biasvar.lab.experiments.sampling import Running


def all_experiments(**options: Unpack[Running]) -> list[Experiment]:
    """Run the experiments that ``biasvar lab`` shows, in the order of its page."""
    return [
        model_complexity.smoothing(**options),
        model_complexity.polynomial_degree(**options),
        model_complexity.ridge_strength(**options),
        model_complexity.moved_point(**options),
        dartboards(**options),
        decision_boundaries(**options),
        data_effects.more_rows(**options),
        data_effects.label_noise(**options),
        data_effects.useless_features(**options),
        data_effects.engineered_feature(**options),
        ensembles(**options),
        cross_validation(**options),
        no_free_lunch(**options),
        *(case_studies.fukushima(name, **options) for name in case_studies.CATALOGUES),
        model_complexity.double_descent(**options),
    ]
