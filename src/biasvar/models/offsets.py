"""Adds to a boosting model's predictions the offset, such as log exposure, that it was fitted on.

The libraries take the offset in ``fit`` but leave it out of ``predict``.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import softmax

from biasvar.data.dataset import Dataset
from biasvar.estimate import Array
from biasvar.losses import most_likely
from biasvar.models.family import known_families, objective_of
from biasvar.models.routing import by_short_name
from biasvar.models.training import Forms, Path, TrainingSet


def offset_columns(data: Dataset) -> list[Array]:
    """Return any offset among the fit arguments, standardised, for reference models to read."""
    given = by_short_name(data.params_of(np.arange(len(data))))
    names = dict.fromkeys(family.offset for family in known_families().values())
    offsets = [np.asarray(given[n], dtype=float) for n in names if given.get(n) is not None]
    return [(one - one.mean()) / one.std() for one in offsets if one.ndim and np.ptp(one) > 0]


def with_offsets(
    path: Path, model: Any, training: TrainingSet, queries: Sequence[Any], forms: Sequence[str]
) -> Sequence[list[Forms] | Exception]:
    """Call `path`, and add each query's offset on the scale of the model's raw score."""
    if not training.offsets:
        return path(model, training, queries, forms)
    logarithmic = training.classes is None and objective_of(model).power > 0
    asked = forms if training.classes is None else [*dict.fromkeys([*forms, "probabilities"])]

    def moved(found: Forms, offset: Array | None) -> Forms:
        if offset is None:
            return found
        if training.classes is None:
            values = found["values"]
            return found | {"values": values * np.exp(offset) if logarithmic else values + offset}
        by_class = offset if offset.ndim > 1 else np.column_stack([0 * offset, offset])
        probabilities = softmax(np.log(found["probabilities"].clip(1e-300)) + by_class, axis=1)
        changed = {"probabilities": probabilities, "labels": most_likely(probabilities)}
        changed |= {"margins": found["margins"] + offset} if "margins" in found else {}
        return {form: changed.get(form, old) for form, old in found.items()}

    offsets = [*training.offsets, *[None] * len(queries)]
    return [
        found if isinstance(found, Exception) else list(map(moved, found, offsets))
        for found in path(model, training, queries, asked)
    ]
