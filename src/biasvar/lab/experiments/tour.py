"""Every experiment, at its defaults."""

from typing import Unpack

from biasvar.lab.experiments import complexity, earthquakes, ingredients, one_sample
from biasvar.lab.experiments.bench import Running
from biasvar.lab.experiments.boundaries import decision_boundaries
from biasvar.lab.experiments.darts import dartboards
from biasvar.lab.experiments.ensemble_size import ensembles
from biasvar.lab.experiments.experiment import Experiment
from biasvar.lab.experiments.lunch import no_free_lunch
from biasvar.lab.experiments.splits import cross_validation


def all_experiments(**options: Unpack[Running]) -> list[Experiment]:
    """Run the experiments that ``biasvar lab`` shows, in the order of its page."""
    return [
        one_sample.smoothing(**options),
        complexity.polynomial_degree(**options),
        complexity.ridge_strength(**options),
        one_sample.moved_point(**options),
        dartboards(**options),
        decision_boundaries(**options),
        ingredients.more_rows(**options),
        ingredients.label_noise(**options),
        ingredients.useless_features(**options),
        ingredients.engineered_feature(**options),
        ensembles(**options),
        cross_validation(**options),
        no_free_lunch(**options),
        *(earthquakes.fukushima(name, **options) for name in earthquakes.CATALOGUES),
        complexity.double_descent(**options),
    ]
