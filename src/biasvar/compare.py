"""Several models, measured on the same folds."""

from collections.abc import Mapping
from itertools import combinations
from typing import Any, Unpack

from biasvar.assemble import breakdown_of, dropped_note
from biasvar.checks.run import check_codes, leading_findings
from biasvar.comparison import Comparison, Difference
from biasvar.curves.learning import curve_of
from biasvar.curves.scores import validation_draws
from biasvar.decomposition.measurement import Measurement, measure
from biasvar.decomposition.parts import Assessment, on_one_floor
from biasvar.diagnose import ASSESSMENT_SHARE, MODEL_SHARE
from biasvar.estimate import Array, Estimate
from biasvar.exceptions import FitError, InputError
from biasvar.fitting.context import Context, Options, open_context
from biasvar.fitting.dropped_columns import with_dropped_columns
from biasvar.models.spec import ModelSpec
from biasvar.noise.floor import NoiseFloor, find_floor, given_floor
from biasvar.resampling.bootstrap import paired_difference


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
        See `Options`. With a `metric`, it ranks the models; the parts stay in the loss.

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
        check_codes(opened.ignore)
        floor = None if noise is None else given_floor(opened, noise)
        context = with_dropped_columns(opened, *specs.values())
        with context.runner.share(ASSESSMENT_SHARE):
            with context.runner.share(MODEL_SHARE if floor is None else 1):
                measured = _measure_each(context, specs)
            lowest = min(measured.values(), key=lambda one: one.error[0])
            if floor is None:
                floor = find_floor(context, lowest.spec)
            else:
                Assessment(lowest, floor).check_given_floor()
        assessments = on_one_floor(measured, floor)
        scores = {name: _score(name, one) for name, one in measured.items() if context.metric}
        costs = {name: one.parts.error[0] for name, one in assessments.items()}
        ranked = sorted(costs, key=lambda name: (-scores[name].value if scores else 0, costs[name]))
        best = measured[ranked[0]]
        draws = {
            name: _about(one, validation_draws(measured[name])) for name, one in scores.items()
        }
        return Comparison(
            loss=context.loss.name,
            rows=len(context.data),
            models={name: breakdown_of(assessments[name]) for name in ranked},
            differences=tuple(
                _difference(worse, better, assessments, draws)
                for better, worse in combinations(ranked, 2)
            ),
            noise=Estimate.from_draws(assessments[ranked[0]].parts.noise),
            metric=context.metric.title if context.metric else "",
            scores={name: scores[name] for name in ranked if scores},
            findings=leading_findings(
                context, best.spec, best.rows, best.predictions, name=repr(ranked[0])
            ),
            notes=_notes(measured, floor) + dropped_note(context),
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
    measured = {}
    for done, (name, spec) in enumerate(specs.items()):
        try:
            with context.runner.share(1 / (len(specs) - done)):
                measured[name] = measure(context, spec, curve=True)
                measured[name].folds  # noqa: B018  raises if too few fits succeeded
        except Exception as error:
            error.add_note(f"The model was {name!r}.")
            raise
    return measured


def _score(name: str, measurement: Measurement) -> Estimate:
    """Return a model's score, as its own diagnosis would give it."""
    curve = curve_of(measurement).scores
    if curve is None:
        raise FitError(
            f"The metric refuses the predictions of {name!r}. Choose another, or leave it out."
        )
    return curve.score


def _about(score: Estimate, draws: Array) -> Array:
    return draws + (score.value - float(draws[0]))


def _difference(
    first: str, second: str, assessments: dict[str, Assessment], scores: dict[str, Array]
) -> Difference:
    def gap(one: Array, other: Array) -> Estimate:
        return Estimate.from_draws(paired_difference(one, other))

    one, other = assessments[first].parts, assessments[second].parts
    return Difference(
        first=first,
        second=second,
        error=gap(one.error, other.error),
        bias=gap(one.bias, other.bias),
        variance=gap(one.variance, other.variance),
        score=gap(scores[first], scores[second]) if scores else None,
    )


def _notes(measured: dict[str, Measurement], floor: NoiseFloor | None) -> tuple[str, ...]:
    each = {name: one.notes for name, one in measured.items()}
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
