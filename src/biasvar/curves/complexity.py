"""The complexity curve: error against one of the model's parameters."""

from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from biasvar.curves.complexity_result import ComplexityCurve
from biasvar.curves.folds import folds_for
from biasvar.curves.param_grid import around_current, explore, given_values
from biasvar.curves.sweep import Sweeper
from biasvar.curves.sweep_scores import Layout, Scores
from biasvar.curves.sweep_summary import summarise
from biasvar.decomposition.blocks import raise_failure
from biasvar.exceptions import InputError
from biasvar.fitting.context import Context, Options, open_context
from biasvar.fitting.dropped_columns import with_dropped_columns
from biasvar.models.registry import Dial, find_dial, with_default_members
from biasvar.models.spec import ModelSpec
from biasvar.noise.floor import NoiseFloor, find_floor
from biasvar.resampling.splits import covering

__all__ = ["ComplexityCurve", "complexity_curve", "curve_in"]

SWEEP_SHARE = 0.7
"""With a decomposition, the share of a budget for the sweep. The noise floor gets the rest."""
STILL_FALLING, BRIEFLY_STILL_FALLING = 0.002, 0.01
"""The share of the error that the last step to an edge must remove for more steps to be tried."""
BRIEF_VARIANCE_ROWS = 400


def complexity_curve(
    model: Any,
    X: Any,
    y: Any,
    param: str | None = None,
    values: Any = None,
    cv: Any = None,
    decompose: bool = False,
    **options: Unpack[Options],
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
        A number of folds, a scikit-learn splitter, or pairs of training and validation rows.
    decompose
        Whether to split each validation error into noise, bias and variance.
    **options
        See `Options`.

    Examples
    --------
    >>> from sklearn.tree import DecisionTreeRegressor
    >>> from biasvar import lab
    >>> curve = complexity_curve(DecisionTreeRegressor(), *lab.world("sine").sample(1000))
    >>> curve.param, 3 <= curve.simplest <= curve.best <= 6
    ('max_depth', True)
    """
    spec = ModelSpec.of(model)
    with open_context([spec], X, y, **options) as context:
        curve = curve_in(context, spec, param=param, values=values, cv=cv, decompose=decompose)
    if curve is None:
        raise InputError(
            f"{spec.name} has no known knob for its complexity. Pass param= and values=, use "
            "a relative that has one, such as Ridge for LinearRegression, or see register_family."
        )
    return curve


def curve_in(
    context: Context,
    spec: ModelSpec,
    *,
    param: str | None = None,
    values: Any = None,
    cv: Any = None,
    decompose: bool = False,
    floor: NoiseFloor | None = None,
    brief: bool = False,
) -> ComplexityCurve | None:
    """Return the curve within an open context, or None if the family has no knob.

    A decomposition uses `floor` if there is one, and otherwise measures its own. A `brief`
    curve stops widening sooner, and measures variance on no more folds than its shape needs.
    """
    spec, dial = _locate(spec, param)
    if dial is None:
        return None
    if values is None and isinstance(dial.current, bool):
        values = [False, True]
    if values is not None:
        values = given_values(dial, values)
    elif dial.knob is None:
        around_current(dial)
    folds = folds_for(context, cv)
    blocked = covering(folds, BRIEF_VARIANCE_ROWS) if brief else len(folds)
    layout = Layout.of(context, folds, cv is not None, blocked if decompose else 0)
    sweeper = Sweeper(context, spec, dial.path, layout.tasks, keep_predictions=decompose)
    with context.runner.share(SWEEP_SHARE if decompose and floor is None else 1):
        if values is None:
            columns = explore(
                sweeper,
                dial,
                lambda c: Scores(sweeper, layout, c).comparable,
                BRIEFLY_STILL_FALLING if brief else STILL_FALLING,
            )
        else:
            columns = sweeper.run(values)
    scores = Scores(sweeper, layout, columns)
    if not scores.folds_done.any():
        raise_failure(sweeper.outcomes)
    curve = summarise(scores, dial)
    if decompose:
        return _with_parts(
            curve, scores, floor or find_floor(with_dropped_columns(context, spec), spec)
        )
    return curve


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


def _with_parts(
    curve: ComplexityCurve, scores: Scores, floor: NoiseFloor | None
) -> ComplexityCurve:
    variance = scores.variance()
    rest = curve.validation - variance
    if floor is None:
        note = "No noise floor could be measured, so the bias includes the noise."
        return replace(curve, variance=variance, bias=rest, notes=(*curve.notes, note))
    # One noisy point must not drag the floor down, so variance gives way where they overlap.
    noise = min(floor.value, float(np.nanmin(curve.validation)))
    bias = np.maximum(rest - noise, 0)
    return replace(curve, noise=noise, bias=bias, variance=curve.validation - noise - bias)
