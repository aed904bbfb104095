"""The complexity curve: error against one of the model's parameters."""

from copy import deepcopy
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from biasvar.checks.run import check_codes, leading_findings
from biasvar.curves import param_grid
from biasvar.curves.complexity_result import ComplexityCurve
from biasvar.curves.scores import stacked
from biasvar.curves.sweep import Point, Sweeper, costs
from biasvar.decomposition.parts import bias_and_variance
from biasvar.estimate import LEVEL, Array, Estimate
from biasvar.exceptions import FitError, InputError
from biasvar.finding import Finding
from biasvar.fitting.context import Context, open_context
from biasvar.fitting.dropped_columns import with_dropped_columns
from biasvar.models.dials import Dial, find_dial, with_default_members
from biasvar.models.spec import ModelSpec
from biasvar.noise.floor import NoiseFloor, find_floor
from biasvar.resampling.bootstrap import paired_difference
from biasvar.resampling.splits import covering
from biasvar.words import by_interface, option

CURVE_SHARE = 0.85
"""The share of a budget for the curve. The checks get the rest."""
SWEEP_SHARE = 0.7
"""With a decomposition, the share of that for the sweep. The noise floor gets the rest."""
STILL_FALLING, BRIEFLY_STILL_FALLING = 0.002, 0.01
"""The share of the error that the last step to an edge must remove for more steps to be tried."""
BRIEF_ROWS, BRIEF_VARIANCE_ROWS = 3000, 400
"""The validation rows from which a report's curve takes its errors, and its variance."""
BRIEF_LARGE_TABLE = 5000
"""On a larger table, a report's curve takes its variance from halves alone, and is widened only
while a step halves the error."""
NEGLIGIBLE = 0.001
"""Settings whose errors differ by less than this share tie, however sure the difference is."""


def complexity_curve(
    model: Any,
    X: Any,
    y: Any,
    param: str | None = None,
    values: Any = None,
    cv: Any = None,
    decompose: bool = False,
    **options: Any,
) -> ComplexityCurve:
    """Measure training and validation error against one parameter.

    Where the family allows, the whole sweep comes from one fit for each fold. Steps before the
    parameter are fitted once for each fold in any case.

    Parameters
    ----------
    model
        A scikit-learn-compatible model, or a function that returns one. It is not modified.
    X : shape (rows, ...)
    y : shape (rows,) or (rows, outputs)
    param
        A parameter's full or short name. The default is the family's main knob.
    values
        The settings to try. The default is the knob's usual range and the model's own setting,
        widened while the best lies at an edge.
    cv
        As in `Options`.
    decompose
        Whether to split each validation error into noise, bias and variance.
    **options
        See `Options`. With a `metric`, it chooses the best setting.

    Examples
    --------
    >>> from sklearn.tree import DecisionTreeRegressor
    >>> from biasvar import lab
    >>> curve = complexity_curve(DecisionTreeRegressor(), *lab.world("sine").sample(1000))
    >>> curve.param, 3 <= curve.simplest <= curve.best <= 6
    ('max_depth', True)
    """
    spec = ModelSpec.of(model)
    with open_context([spec], X, y, cv=cv, **options) as context:
        check_codes(context.ignore)
        spec, dial = _locate(spec, param)
        if dial is None:
            register = by_interface(", or see register_family", "")
            raise InputError(
                f"{spec.name} has no known knob for its complexity. Pass {option('param')} and "
                f"{option('values')}, or use a relative that has one, such as ridge regression "
                f"for least squares{register}."
            )
        folds = context.folds(only_needed=True)
        sweeper = Sweeper(context, spec, dial.path, folds, folds if decompose else [], {2: 2, 4: 4})
        with context.runner.share(CURVE_SHARE):
            with context.runner.share(SWEEP_SHARE if decompose else 1):
                curve, points = _sweep(sweeper, dial, values, STILL_FALLING)
            if decompose:
                floor = find_floor(with_dropped_columns(context, spec), spec)
                curve = _with_parts(curve, sweeper, points, floor)
        return replace(curve, findings=_findings(sweeper, points[curve.best_index]))


def curve_in(context: Context, spec: ModelSpec, floor: NoiseFloor | None) -> ComplexityCurve | None:
    """Return a report's curve along the main knob, if there is one. With a floor, it has parts.

    It stops widening sooner than `complexity_curve`, and uses no more folds than its shape needs.
    """
    spec, dial = _locate(spec, None)
    if dial is None:
        return None
    folds = context.folds(only_needed=True)
    folds = folds[: covering(folds, BRIEF_ROWS)]
    split = [] if floor is None else folds[: covering(folds, BRIEF_VARIANCE_ROWS)]
    large = len(context.data) > BRIEF_LARGE_TABLE
    sweeper = Sweeper(context, spec, dial.path, folds, split, {2: 2} if large else {2: 2, 4: 4})
    curve, points = _sweep(sweeper, dial, None, 1.0 if large else BRIEFLY_STILL_FALLING)
    return curve if floor is None else _with_parts(curve, sweeper, points, floor)


def _locate(spec: ModelSpec, param: str | None) -> tuple[ModelSpec, Dial | None]:
    if hasattr(spec.model, "fit") and hasattr(spec.model, "get_params"):
        # The members' seeds come from the ensemble, so the spec needs no new ones.
        spec = replace(spec, model=with_default_members(spec.fresh()))
    model = spec.fresh()
    if param is not None and not hasattr(model, "set_params"):
        raise InputError(
            f"{spec.name} has no set_params, so {param!r} cannot be varied. Derive it from "
            "scikit-learn's BaseEstimator."
        )
    return spec, find_dial(model, param)


def _sweep(
    sweeper: Sweeper, dial: Dial, values: Any, falling: float
) -> tuple[ComplexityCurve, list[Point]]:
    dial = param_grid.counting_shares(dial, sweeper)
    if values is None and isinstance(dial.current, bool):
        values = [False, True]
    if values is None:
        points = param_grid.explore(sweeper, dial, falling)
    else:
        points = sweeper.run(param_grid.given_values(dial, values))
    if not any(point.validation for point in points):
        sweeper.log.raise_failure()
    return _summarise(sweeper, dial, points), points


def _summarise(sweeper: Sweeper, dial: Dial, points: list[Point]) -> ComplexityCurve:
    """Mark the best setting and the simplest that ties with it, by the metric if there is one."""
    context, values = sweeper.context, [point.value for point in points]
    if np.isnan(cost := costs(points)).all():
        raise FitError("The metric could not be scored at any setting. Choose another metric.")
    train = np.array([point.mean_over_folds(point.training) for point in points])
    errors = np.array([point.errors for point in points])
    scores = np.array([point.score_draws() for point in points])
    order = param_grid.simplest_first(dial, values, train)
    best = order[np.nanargmin(cost[order])]
    deciding = -scores if context.metric else errors
    ties = _ties(cost, _interval(paired_difference(deciding, deciding[best]))[0], order, best)
    current = param_grid.position_of(dial.current, values)
    if current is not None and np.isnan(cost[current]):
        current = None

    def gain(draws: Array) -> Estimate | None:
        if current is None:
            return None
        return Estimate.from_draws(paired_difference(draws[current], draws[best]))

    low, high = _interval(errors)
    curve = ComplexityCurve(
        loss=context.loss.name,
        param=dial.path,
        title=(dial.knob and dial.knob.title) or dial.name,
        values=tuple(map(param_grid.plain, values)),
        labels=tuple(map(param_grid.label, values)),
        scale=param_grid.axis_scale(dial, values),
        order=tuple(order),
        train=train,
        validation=errors[:, 0],
        low=low,
        high=high,
        ties=tuple(ties.tolist()),
        best_index=best,
        simplest_index=next(index for index in order if ties[index]),
        current_index=current,
        gain=gain(errors),
        failures=sweeper.log.failures,
        notes=_notes(sweeper),
        partial=context.runner.cut_short is not None,
    )
    if context.metric is None:
        return curve
    low, high = _interval(np.minimum(scores, context.metric.bound(scores[:, 0])))
    refused = np.flatnonzero(np.isnan(scores[:, 0]) & ~np.isnan(errors[:, 0]))
    listed = ", ".join(curve.labels[index] for index in refused)
    note = f"The metric could not be scored at {curve.name}={listed}, so those cannot be the best."
    return replace(
        curve,
        notes=(*curve.notes, note) if len(refused) else curve.notes,
        metric=context.metric.title,
        score=scores[:, 0],
        train_score=np.array([point.score(point.training) for point in points]),
        score_low=low,
        score_high=high,
        score_gain=gain(-scores),
    )


def _ties(cost: Array, least_behind: Array, order: list[int], best: int) -> Array:
    """Mark the settings that are not measurably behind the best.

    One that lies beyond a measurably worse setting, and is no better than it, does not tie.
    """
    close = cost - cost[best] <= NEGLIGIBLE * cost[best]
    ties = ~np.isnan(cost) & (close | (least_behind <= 0))
    for outwards in (order[order.index(best) :], order[order.index(best) :: -1]):
        beaten = np.fmin.accumulate(np.where(ties[outwards], np.inf, cost[outwards]))
        ties[outwards] &= cost[outwards] < beaten
    return np.asarray(ties)


def _interval(draws: Array) -> tuple[Array, Array]:
    low, high = np.quantile(draws[:, 1:], [(1 - LEVEL) / 2, (1 + LEVEL) / 2], axis=1)
    return np.minimum(low, draws[:, 0]), np.maximum(high, draws[:, 0])


def _notes(sweeper: Sweeper) -> tuple[str, ...]:
    notes, log = list(sweeper.context.data.notes), sweeper.log
    for cause, count in log.failures.items():
        notes.append(f"{count} of {log.fits} fits failed and were not scored: {cause}")
    if sweeper.cut_short:
        notes.append("Fitting was cut short, so this curve is partial.")
    return tuple(notes)


def _with_parts(
    curve: ComplexityCurve, sweeper: Sweeper, points: list[Point], floor: NoiseFloor | None
) -> ComplexityCurve:
    variance = np.array([sweeper.variance(point) for point in points])
    if np.isnan(variance).all() and not sweeper.context.runner.cut_short:
        raise FitError(
            "No setting could be fitted on half of a fold, so variance cannot be measured. "
            "Pass more rows, or leave out decompose."
        )
    # The floor takes no account of the variances, lest one noisy point drag it down.
    noise = None if floor is None else min(floor.value, float(np.nanmin(curve.validation)))
    bias, variance = bias_and_variance(curve.validation, noise or 0.0, variance)
    note = "No noise floor could be measured, so the bias includes the noise."
    notes = (*curve.notes, note) if floor is None else curve.notes
    return replace(curve, noise=noise, bias=bias, variance=variance, notes=notes)


def _findings(sweeper: Sweeper, best: Point) -> tuple[Finding, ...]:
    """Check whether the best setting owes its place to a leak, or to hidden groups or time."""
    context, build = (
        sweeper.context,
        partial(_with_setting, sweeper.spec, sweeper.param, best.value),
    )
    spec = ModelSpec.of(build() if hasattr(sweeper.spec.model, "fit") else build)
    forms, rows, _ = stacked(best.validation)
    check = partial(leading_findings, name="the best setting")
    findings = check(context, spec, rows, forms[context.loss.output])
    # Finding the columns that a pipeline drops costs a fit, and matters only if one is accused.
    if findings and (context := with_dropped_columns(context, spec)).dropped:
        return check(context, spec, rows, forms[context.loss.output])
    return findings


def _with_setting(spec: ModelSpec, param: str, value: Any) -> Any:
    model = spec.fresh()
    model.set_params(**{param: deepcopy(value)})
    return model
