"""What the data, the user's model and the diagnosis say about which changes can apply."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.pipeline import Pipeline

from biasvar.curves.sweep import final_shape
from biasvar.data.dataset import Dataset
from biasvar.data.frames import column_keys, columns, drop_columns, is_table
from biasvar.decomposition.measurement import Measurement
from biasvar.estimate import Array
from biasvar.fitting.context import Context
from biasvar.losses import Objective
from biasvar.models import routing
from biasvar.models.encoder import column_kind
from biasvar.models.family import family_of, last_estimator, parts, settings
from biasvar.models.knob import Shape
from biasvar.models.references.matrix import needs_own_preprocessing
from biasvar.models.reweighting import class_weights, samplers
from biasvar.models.spec import ModelSpec
from biasvar.models.training import stops_early
from biasvar.remedies.candidates import Against, Candidate
from biasvar.remedies.scoring import Goal
from biasvar.rule import Verdict

OUTLIER = 5.5
"""Standard deviations that a normal sample of a few thousand rows almost never reaches."""
AGAINST: dict[Verdict, Against] = {Verdict.UNDERFIT: "bias", Verdict.OVERFIT: "variance"}
MONOTONE = ("monotonic_cst", "monotone_constraints", "monotone_constraint", "mc", "positive")
INTERACTIONS = ("interaction_cst", "interaction_constraints")


@dataclass(frozen=True)
class Table:
    """The columns of a dense table, by what scikit-learn's own encoders need to know of them.

    Attributes
    ----------
    categories, unreadable
        Names or positions. The unreadable, such as dates and text, take a `TableEncoder`.
    missing, outliers
        Whether some column of numbers has gaps, or values far from the rest.
    """

    numbers: int = 0
    categories: tuple[str | int, ...] = ()
    unreadable: tuple[str | int, ...] = ()
    missing: bool = False
    outliers: bool = False

    @classmethod
    def of(cls, X: Any, dropped: tuple[int, ...]) -> "Table":
        numbers, categories, unreadable, missing, outliers = 0, [], [], False, False
        for place, column in enumerate(columns(X)):
            if place in dropped:
                continue
            kind = column_kind(column)
            if kind == "numbers" and column.dtype.kind in "biuf" and not np.isinf(column).any():
                values = column.to_numpy(dtype=float, na_value=np.nan)
                known = values[~np.isnan(values)]
                numbers, missing = numbers + 1, missing or len(known) < len(values)
                outliers = outliers or _has_outliers(known[:: 1 + len(known) // 2000])
            elif kind == "categories" and _is_sortable(column):
                categories.append(place)
            else:
                unreadable.append(place)
        if not is_table(X):  # only `TableEncoder` flattens images and reads lists
            return cls(unreadable=(0,), outliers=outliers)
        keys = (tuple(column_keys(X, places)) for places in (categories, unreadable))
        return cls(numbers, next(keys), next(keys), missing, outliers)


@dataclass(frozen=True, kw_only=True)
class DataProfile:
    """What the choice of changes depends on.

    Attributes
    ----------
    shape
        A fold's training rows, as the user's final estimator receives them.
    rows, rarest
        The rows of the whole table, and those of its rarest class.
    against
        The part of the error that the diagnosis found to be too large.
    objective
        What a replacement must be trained on.
    any_mean
        Whether a model trained on squared error may be offered as it is.
    front
        What feeds a replacement: an encoder of the `table`, nothing where the features are
        "sparse", or the user's "own" first steps.
    dropped
        The columns that the user's own preprocessing throws away.
    skewed
        Whether the target is positive with a long upper tail.
    drifting
        Whether the model underfits in time order, so that regularising it would mislead.
    probabilistic
        Whether the loss scores probabilities.
    scored
        Whether a metric is optimised or limited, beside the loss.
    paths
        Whether candidates may share a fit. Then they have no times of their own.
    reweighted, class_weight
        Whether the user's model weights or resamples the classes, and the weights to copy.
    constrained, monotone
        Whether the user's model is constrained, and the direction of each feature if that is all.
    takes_arguments
        Whether the user's ``fit`` needs more than the rows, so that nothing can wrap it.
    keep_family, irreplaceable
        Whether the user asked for no other family; and why none can stand in, or "".
    """

    shape: Shape
    rows: int
    classes: int = 0
    rarest: int = 0
    outputs: int = 1
    against: Against = "both"
    objective: Objective = field(default_factory=Objective)
    any_mean: bool = True
    front: Literal["table", "sparse", "own"] = "table"
    table: Table = field(default_factory=Table)
    dropped: tuple[str | int, ...] = ()
    skewed: bool = False
    converged: bool = True
    drifting: bool = False
    probabilistic: bool = False
    scored: bool = False
    paths: bool = True
    reweighted: bool = False
    class_weight: str | dict[Any, float] | None = None
    constrained: bool = False
    monotone: list[int] | None = None
    takes_arguments: bool = False
    keep_family: bool = False
    irreplaceable: str = ""

    def by_task(self, regressor: Any, classifier: Any) -> Any:
        return classifier if self.classes else regressor

    def allows(self, against: Against) -> bool:
        return "both" in (self.against, against) or against == self.against

    def can_blend(self, candidate: Candidate) -> bool:
        """A blend passes its members nothing but the rows, and would dilute their reweighting."""
        needs_more = self.takes_arguments and "family" not in candidate.phrases
        return not (self.keep_family or needs_more or self.reweighted or candidate.spec.reweighting)


def profile_of(
    context: Context, spec: ModelSpec, goal: Goal, train: Array, rows: int
) -> DataProfile:
    """Describe a problem, whose folds train on `rows` rows. `train` is a sample of those."""
    data, model = context.data, spec.example
    shape = replace(final_shape(context, spec, train), rows=rows)
    objective = context.loss.objective or (Objective() if data.n_classes else spec.objective)
    constraints = _constraints(model)
    own_front = isinstance(model, Pipeline) and len(model) > 1 and (constraints or samplers(model))
    front: Literal["table", "sparse", "own"] = "sparse" if sparse.issparse(data.X) else "table"
    if own_front or needs_own_preprocessing(drop_columns(data.X, context.dropped), model):
        front = "own"
    profile = DataProfile(
        shape=shape,
        rows=len(data),
        classes=data.n_classes,
        rarest=int(np.bincount(data.y[train]).min()) if data.n_classes else len(train),
        outputs=data.y[0].size,
        objective=objective,
        # Absolute error is a fair test of a mean, if a mean is what the user's model predicts.
        any_mean=objective == Objective()
        or (objective.quantile == 0.5 and spec.objective == Objective()),
        front=front,
        table=Table() if sparse.issparse(data.X) else Table.of(data.X, context.dropped),
        dropped=tuple(column_keys(data.X, context.dropped)),
        skewed=data.classes is None
        and data.y.min() >= 0
        and data.y.mean() > 1.1 * np.median(data.y),
        probabilistic=context.loss.output == "probabilities",
        scored=goal.scored,
        paths=not goal.seconds,
        reweighted=bool(spec.reweighting),
        class_weight=_class_weight(model, data),
        constrained=bool(constraints),
        monotone=_monotone(constraints, model, data, shape.columns),
        takes_arguments=bool(data.fit_params)
        or stops_early(model, {})
        or (data.groups is not None and bool(routing.fit_arguments(model, {"groups": None}))),
    )
    return replace(profile, irreplaceable=_irreplaceable(profile, context, spec))


def with_diagnosis(profile: DataProfile, measurement: Measurement, verdict: Verdict) -> DataProfile:
    """Add what the diagnosis found. A metric may gain on either side of the loss's optimum."""
    context = measurement.context
    return replace(
        profile,
        against=AGAINST.get(verdict, "both") if context.metric is None else "both",
        converged=not any("Convergence" in text for text in measurement.blocks.log.warnings),
        drifting=context.data.time is not None and verdict == Verdict.UNDERFIT,
    )


def _irreplaceable(profile: DataProfile, context: Context, spec: ModelSpec) -> str:
    """Say what of the user's model no other family could keep, if anything."""
    data, model = context.data, spec.example
    by_row = {"sample_weight", family_of(last_estimator(model)).offset}
    arguments = [
        key for key in data.fit_params if profile.front == "own" or routing.short(key) in by_row
    ]
    if spec.pairwise:
        return "the features are a precomputed kernel or distances"
    if arguments:
        return f"none takes your fit argument {arguments[0]!r}"
    if profile.constrained and profile.monotone is None:
        return "none can keep your model's constraints"
    if profile.reweighted and not (profile.class_weight or samplers(model)):
        return "none can keep the way your model weights the classes"
    if profile.front == "own" and not profile.shape.plain:
        return "your pipeline hands its model categories or missing values"
    return ""


def _has_outliers(values: Array) -> bool:
    varied = len(np.unique(values)) > 2
    return bool(varied and np.abs(values - values.mean()).max() > OUTLIER * values.std())


def _is_sortable(column: pd.Series) -> bool:
    """scikit-learn sorts a category's levels, so they must be of one type, and pd.NA is of none."""
    levels = pd.unique(column.astype(object))
    alike = pd.api.types.infer_dtype(levels) in ("string", "integer", "floating", "boolean")
    return alike and not any(level is pd.NA for level in levels)


def _class_weight(model: Any, data: Dataset) -> str | dict[Any, float] | None:
    """Return the weights of the classes, less those of any samplers, which a replacement keeps."""
    if data.classes is None:
        return None
    counts = np.bincount(data.y)
    weights = class_weights(model[-1] if samplers(model) else model, data.classes, counts)
    if np.allclose(weights, 1):
        return None
    if np.allclose(weights, counts.max() / counts):
        return "balanced"
    return dict(zip(data.classes.tolist(), weights.round(3).tolist(), strict=True))


def _constraints(model: Any) -> list[tuple[Any, str, Any]]:
    """Return the estimator, name and value of each constraint that the user set."""
    return [
        (part, name, value)
        for part in parts(model).values()
        for name, value in settings(part).items()
        if name in (*MONOTONE, *INTERACTIONS) and value is not None and value is not False
    ]


def _monotone(
    constraints: list[tuple[Any, str, Any]], model: Any, data: Dataset, width: int
) -> list[int] | None:
    """Return the direction of each feature of the last step, if they are the only constraint."""
    last = model[-1] if isinstance(model, Pipeline) else model
    if len(constraints) != 1 or data.n_classes > 2 or data.y.ndim > 1:
        return None
    ((part, name, value),) = constraints
    if part is not last or name not in MONOTONE or (isinstance(value, str) and ":" in value):
        return None
    if isinstance(value, Mapping):
        names = column_keys(data.X, range(width)) if part is model else list(range(width))
        if not value.keys() <= {*names, *range(width)}:
            return None
        value = [value.get(key, value.get(place, 0)) for place, key in enumerate(names)]
    elif isinstance(value, str):
        value = re.findall(r"-?\d", value)
    directions = [1] * width if value is True else [int(direction) for direction in value]
    return directions + [0] * (width - len(directions))
