"""Several models, measured on the same folds."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import Any, Unpack

import numpy as np

from biasvar.assemble import breakdown_of, dropped_note
from biasvar.comparison import Comparison, Difference
from biasvar.decomposition.measurement import Measurement, measure
from biasvar.decomposition.parts import Assessment, Parts
from biasvar.diagnose import MODEL_SHARE
from biasvar.estimate import Array, Estimate
from biasvar.exceptions import InputError
from biasvar.fitting.context import Context, Options, open_context
from biasvar.fitting.dropped_columns import with_dropped_columns
from biasvar.models.spec import ModelSpec
from biasvar.noise.floor import NoiseFloor, find_floor, given_floor


@dataclass(frozen=True, eq=False)
class _OnSharedFloor(Assessment):
    noise: Array

    @cached_property
    def parts(self) -> Parts:
        own = Assessment(self.found, self.floor).parts
        return replace(own, noise=self.noise, bias=own.bias + own.noise - self.noise)


def compare(
    models: Mapping[str, Any], X: Any, y: Any, *, noise: Any = None, **options: Unpack[Options]
) -> Comparison:
    """Put several models' noise, bias and variance side by side.

    All are fitted on the same folds and blocks, so their differences are paired, and they share
    one noise floor.

    Parameters
    ----------
    models
        A name for each model. All must be classifiers, or all regressors. If any classifier has
        no probabilities, the default loss is "zero_one".
    X, y, noise
        As for `diagnose`.
    **options
        See `Options`.

    Examples
    --------
    >>> from sklearn.linear_model import Ridge
    >>> from sklearn.neighbors import KNeighborsRegressor
    >>> from biasvar import lab
    >>> models = {"line": Ridge(), "neighbours": KNeighborsRegressor(20)}
    >>> comparison = compare(models, *lab.world("sine").sample(400), noise=0.09)
    >>> print(comparison.best, comparison.models["line"].verdict)
    neighbours underfit
    """
    specs = _specs(models)
    with open_context(list(specs.values()), X, y, **options) as opened:
        named = options.get("loss") is not None
        floor = None if noise is None else given_floor(opened, noise, named)
        context = with_dropped_columns(opened, *specs.values())
        with context.runner.share(MODEL_SHARE if floor is None else 1):
            found = _measure_each(context, specs)
        best = next(iter(found.values()))
        if floor is None:
            floor = find_floor(context, best.spec)
        else:
            Assessment(best, floor).check_given_floor()
        # What any of the models shows about the noise holds for all of them.
        lowest = np.min([Assessment(one, floor).parts.noise for one in found.values()], axis=0)
        assessments = {name: _OnSharedFloor(one, floor, lowest) for name, one in found.items()}
        return Comparison(
            loss=context.loss.name,
            rows=len(context.data),
            models={name: breakdown_of(one) for name, one in assessments.items()},
            differences=tuple(
                _difference(worse, better, assessments[worse].parts, assessments[better].parts)
                for better, worse in combinations(assessments, 2)
            ),
            noise=Estimate.from_draws(lowest),
            notes=_notes(found, floor) + dropped_note(context),
            partial=context.runner.cut_short is not None,
        )


def _specs(models: Any) -> dict[str, ModelSpec]:
    if not isinstance(models, Mapping) or len({str(name) for name in models}) < max(len(models), 2):
        raise InputError(
            "compare needs two or more models with different names. Pass a dict, such as "
            "{'ridge': Ridge(), 'forest': RandomForestRegressor()}."
        )
    return {str(name): ModelSpec.of(model) for name, model in models.items()}


def _measure_each(context: Context, specs: dict[str, ModelSpec]) -> dict[str, Measurement]:
    """Return the measurements, the lowest error first."""
    found = {}
    for done, (name, spec) in enumerate(specs.items()):
        try:
            with context.runner.share(1 / (len(specs) - done)):
                found[name] = measure(context, spec, curve=True)
        except Exception as error:
            error.add_note(f"The model was {name!r}.")
            raise
    return dict(sorted(found.items(), key=lambda item: item[1].error[0]))


def _difference(first: str, second: str, one: Parts, other: Parts) -> Difference:
    names = ("error", "bias", "variance")
    gaps = {name: Estimate.from_draws(getattr(one, name) - getattr(other, name)) for name in names}
    return Difference(first=first, second=second, **gaps)


def _notes(found: dict[str, Measurement], floor: NoiseFloor | None) -> tuple[str, ...]:
    each = {name: one.notes for name, one in found.items()}
    notes = [
        note if all(note in others for others in each.values()) else f"{name}: {note}"
        for name, own in each.items()
        for note in own
    ]
    if floor is None:
        notes.append(
            "No noise floor could be measured, so each bias is only its excess over the lowest."
        )
    return tuple(dict.fromkeys(notes))
