"""What the data, the user's model and the diagnosis say about which changes can apply."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.pipeline import Pipeline

from biasvar.curves.sweep import final_shape
from biasvar.data.dataset import Dataset
from biasvar.data.frames import column_keys, columns, drop_columns, is_table
from biasvar.estimate import Array
from biasvar.losses import Objective
from biasvar.models import routing
from biasvar.models.early_stopping import stops_early
from biasvar.models.encoder import column_kind
from biasvar.models.family import family_of, last_estimator, parts, samplers, settings
from biasvar.models.references.matrix import needs_own_preprocessing
from biasvar.models.reweighting import class_weights
from biasvar.remedies.candidates import Candidate
from biasvar.remedies.result import Against
from biasvar.remedies.scoring import Goal

OUTLIER = 5.5
"""Standard deviations that a normal sample of a few thousand rows almost never reaches."""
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


class Profile:
    """What the choice of changes to the `original` model depends on.

    The folds train on `fold_rows` rows, of which `train` is a sample. `against` is the part of the
    error that the diagnosis found too large. A `drifting` model underfits in time order, so that
    regularising it would mislead.
    """

    def __init__(
        self,
        original: Candidate,
        goal: Goal,
        train: Array,
        fold_rows: int,
        *,
        against: Against = "both",
        converged: bool = True,
        drifting: bool = False,
        keep_family: bool = False,
    ) -> None:
        self.original, self.goal = original, goal
        self.against, self.converged, self.drifting = against, converged, drifting
        self.keep_family = keep_family
        context, spec = goal.context, original.origin
        data, model = context.data, spec.example

        # The training rows as the user's final estimator receives them.
        self.shape = replace(final_shape(context, spec, train), rows=fold_rows)
        self.rows, self.classes, self.outputs = len(data), data.n_classes, data.y[0].size
        self.rarest = int(np.bincount(data.y[train]).min()) if self.classes else len(train)
        self.dropped = column_keys(data.X, context.dropped)
        self.probabilistic = context.loss.output == "probabilities"
        self.skewed = (
            not self.classes and data.y.min() >= 0 and data.y.mean() > 1.1 * np.median(data.y)
        )
        # Candidates that share a fit have no times of their own.
        self.paths = not goal.seconds

        # What a replacement must be trained on, and whether squared error will do.
        self.objective = context.loss.objective or (Objective() if self.classes else spec.objective)
        # Absolute error is a fair test of a mean, if a mean is what the user's model predicts.
        self.any_mean = self.objective == Objective() or (
            self.objective.quantile == 0.5 and spec.objective == Objective()
        )
        self.quantile = None if self.any_mean else self.objective.quantile
        self.reweighted, self.class_weight = bool(spec.reweighting), _class_weight(model, data)
        constraints = _constraints(model)
        self.constrained = bool(constraints)
        self.monotone = _monotone(constraints, model, data, self.shape.columns)
        # Nothing can wrap a model whose fit needs more than the rows.
        self.takes_arguments = (
            bool(data.fit_params)
            or stops_early(model, {})
            or (data.groups is not None and bool(routing.fit_arguments(model, {"groups": None})))
        )

        # A replacement is fed by the user's "own" first steps, by an encoder of the "table", or
        # straight from a "sparse" matrix.
        self.front = "sparse" if sparse.issparse(data.X) else "table"
        has_steps = isinstance(model, Pipeline) and len(model) > 1
        must_keep = has_steps and (constraints or samplers(model))
        if must_keep or needs_own_preprocessing(drop_columns(data.X, context.dropped), model):
            self.front = "own"
        self.table = Table.of(data.X, context.dropped) if self.front == "table" else Table()

    def by_task(self, regressor: Any, classifier: Any) -> Any:
        return classifier if self.classes else regressor

    def allows(self, against: Against) -> bool:
        return "both" in (self.against, against) or against == self.against

    def can_blend(self, candidate: Candidate) -> bool:
        """A blend passes its members nothing but the rows, and would dilute their reweighting."""
        needs_more = self.takes_arguments and "family" not in candidate.phrases
        return not (self.keep_family or needs_more or self.reweighted or candidate.spec.reweighting)

    @property
    def extrapolated(self) -> bool:
        """Whether the table is far larger than the folds' training sets."""
        return self.shape.rows < self.rows / 1.5

    @property
    def irreplaceable(self) -> str:
        """What of the user's model no other family could keep, if anything."""
        spec, data = self.original.origin, self.goal.context.data
        by_row = {"sample_weight", family_of(last_estimator(spec.example)).offset}
        if spec.pairwise:
            return "the features are a precomputed kernel or distances"
        for key in data.fit_params:
            if self.front == "own" or routing.short(key) in by_row:
                return f"none takes your fit argument {key!r}"
        if self.constrained and self.monotone is None:
            return "none can keep your model's constraints"
        if self.reweighted and not (self.class_weight or samplers(spec.example)):
            return "none can keep the way your model weights the classes"
        if self.front == "own" and not self.shape.plain:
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
