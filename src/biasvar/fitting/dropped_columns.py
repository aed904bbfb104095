"""The columns that a model's own first steps throw away.

Such a column is often an identifier or a leak, so no reference or remedy may read it either.
Columns that a feature selector learns to drop are another matter: its choice may be the bias.
"""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd
from narwhals.dependencies import is_into_dataframe
from scipy import sparse
from sklearn.compose import ColumnTransformer
from sklearn.feature_selection import SelectorMixin
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.preprocessing import FunctionTransformer

from biasvar.data import frames
from biasvar.data.frames import count_columns, is_table
from biasvar.estimate import Array
from biasvar.fitting.context import Context
from biasvar.fitting.jobs import Job
from biasvar.models.family import family_of, inner_model, members
from biasvar.models.spec import ModelSpec
from biasvar.models.training import TrainingSet, through
from biasvar.resampling.splits import generator, sample_every_class

TRIAL_ROWS = 1000
MOST_TRIED_COLUMNS = 500
"""A function's choice is found by shuffling each column in turn, which is too slow beyond this."""
NONE = np.zeros(0, dtype=int)


def with_dropped_columns(context: Context, *specs: ModelSpec) -> Context:
    """Return the context with the columns that every model's first steps throw away."""
    if not is_table(context.data.X) or context.data.kernel is not None:
        return context
    dropped = _dropped_by_all(context, specs).tolist()
    if 0 < len(dropped) < count_columns(context.data.X):
        return replace(context, dropped=tuple(dropped))
    return context


def _dropped_by_all(context: Context, specs: Iterable[ModelSpec]) -> Array:
    return reduce(np.intersect1d, (_dropped_by(context, spec) for spec in specs))


def _dropped_by(context: Context, spec: ModelSpec) -> Array:
    data, model = context.data, spec.fresh()
    if (voters := members(model)) and not getattr(model, "passthrough", False):
        return _dropped_by_all(context, map(ModelSpec.of, voters.values()))
    steps = _choosing_steps(model)
    if steps and type(steps[0]) is ColumnTransformer:
        # A key that names no column is for the model's own fit to report.
        with suppress(KeyError, IndexError, TypeError, ValueError):
            return _unlisted(steps[0], data.X)
    if not steps or sparse.issparse(data.X) or count_columns(data.X) > MOST_TRIED_COLUMNS:
        return NONE
    rows = sample_every_class(data, TRIAL_ROWS, generator(0, 8))
    (outcome,) = context.run([Job(spec, rows, _find_idle)], "Preparing")
    return NONE if outcome.value is None else outcome.value


def _choosing_steps(model: Any) -> list[Any]:
    """Return the first steps, up to the last in which the user might have chosen columns."""
    steps = _first_steps(model)
    learned = [isinstance(step, SelectorMixin) for step in steps]
    steps = steps[: learned.index(True)] if any(learned) else steps
    while steps and not _may_choose(steps[-1]):
        steps.pop()
    return steps


def _unlisted(transformer: ColumnTransformer, X: Any) -> Array:
    """Return the positions of the columns that a ColumnTransformer passes to no transformer."""
    names = frames.column_names(X) if is_into_dataframe(X) else range(X.shape[1])
    places = pd.Series(np.arange(len(names)), index=names)
    listed, read = np.zeros((2, len(places)), dtype=bool)
    for _, step, key in transformer.transformers:
        key = key(X) if callable(key) else key
        key = list(key) if isinstance(key, tuple) else key
        parts = (key.start, key.stop) if isinstance(key, slice) else np.ravel(key)
        chosen = (places.loc if any(isinstance(p, str) for p in parts) else places.iloc)[key]
        listed[chosen] = True
        read[chosen] |= step != "drop"
    return np.flatnonzero(~read & (listed | (transformer.remainder == "drop")))


def _find_idle(model: Any, training: TrainingSet, queries: Sequence[Any]) -> Array:
    """A procedure whose answer is the columns that can be shuffled with no effect on the steps."""
    steps = _choosing_steps(model)
    through([*(("", step) for step in steps), ("", None)], replace(training, params={}))
    steps = [step for step in steps if not hasattr(step, "fit_resample")]

    def output(X: Any) -> Any:
        for step in steps:
            X = step.transform(frames.copied(X))
        return frames.indexable(X)

    usual, rows = output(training.X), np.arange(len(training.y))
    order = np.random.default_rng(0).permutation(rows)
    columns = enumerate(frames.columns(training.X))
    varied = np.array([place for place, column in columns if frames.codes(column).any()])
    # One pass clears most columns: each row has just one of them changed.
    mixed, turn = training.X, varied[rows % len(varied)]
    for place in varied:
        mixed = frames.with_column_reordered(mixed, place, np.where(turn == place, order, rows))
    idle = []
    for place in np.setdiff1d(varied, turn[frames.differ(usual, output(mixed))]):
        shuffled = frames.with_column_reordered(training.X, place, order)
        if not frames.differ(usual, output(shuffled)).any():
            idle.append(place)
    return np.array(idle, dtype=int)


def _first_steps(model: Any) -> list[Any]:
    if isinstance(model, Pipeline):
        return [*_flattened(model.steps[:-1]), *_first_steps(model[-1])]
    # Bagging may hand each member other columns, so that their positions mean nothing here.
    inner = None if family_of(model).kind == "forest" else inner_model(model)
    return _first_steps(inner[1]) if inner else []


def _flattened(steps: Sequence[tuple[str, Any]]) -> list[Any]:
    real = [step for _, step in steps if step is not None and step != "passthrough"]
    return [s for one in real for s in (_flattened(one.steps) if type(one) is Pipeline else [one])]


def _may_choose(step: Any) -> bool:
    general = isinstance(step, ColumnTransformer | FeatureUnion | FunctionTransformer)
    if hasattr(step, "fit_resample"):  # a sampler chooses rows
        return False
    return general or type(step).__module__.split(".")[0] not in ("sklearn", "biasvar")
