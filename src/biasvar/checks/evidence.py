"""The one record that every check reads, with the samples of it that their screens share."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np
from scipy import sparse

from biasvar.checks.columns import OTHER, Column, choose_places, read_columns
from biasvar.data.dataset import Dataset
from biasvar.data.frames import count_columns, is_table
from biasvar.decomposition.parts import Parts
from biasvar.estimate import Array
from biasvar.fitting.context import Context
from biasvar.losses import most_likely
from biasvar.models.family import Kind, kind_of
from biasvar.models.spec import ModelSpec
from biasvar.noise.floor import NoiseFloor
from biasvar.resampling.splits import Fold, generator, sample_every_class
from biasvar.rule import Verdict

SAMPLE_ROWS = 3000
SCREENED_CELLS = 2_000_000
MOST_TARGETS = 8
"""Screens read the first outputs, or the commonest classes."""

T = TypeVar("T")


class Reference(NamedTuple):
    """Sorted rows, and the reference models' held-out predictions for them."""

    rows: Array
    predictions: Array

    @classmethod
    def of(cls, floor: NoiseFloor | None) -> "Reference | None":
        if floor is None:
            return None
        if not floor.outputs:
            if floor.rows is None or floor.predictions is None:
                return None
            rows, first = np.unique(floor.rows, return_index=True)
            return cls(rows, floor.predictions[first])
        each = [known for output in floor.outputs if (known := cls.of(output))]
        if len(each) < len(floor.outputs):
            return None
        rows, counts = np.unique(np.concatenate([one.rows for one in each]), return_counts=True)
        rows = rows[counts == len(each)]
        return cls(rows, np.column_stack([one.at(rows) for one in each]))

    def at(self, rows: Array) -> Array:
        return np.asarray(self.predictions[np.searchsorted(self.rows, rows)])


class Predicted(NamedTuple):
    """The user's test rows with the model's predictions, or with the reason that it gave none."""

    data: Dataset
    predictions: Array
    failure: str | None = None


class Blocks(NamedTuple):
    """Predictions from fits on disjoint blocks of the training rows.

    Attributes
    ----------
    halves : shape (2, validation rows, ...)
    smallest : for each fold, shape (fits, its rows, ...)
        From the quarters, or from the halves where there are no quarters.
    size
        The training rows of each of the `smallest`.
    spread
        How much the fits differ at each validation row, on any scale.
    """

    halves: Array
    smallest: list[Array]
    size: int
    spread: Array


@dataclass(frozen=True, eq=False)
class Evidence:
    """What is known of one model on one table. Only held-out predictions are required.

    Attributes
    ----------
    rows, predictions
        The validation rows, which may repeat, and the model's predictions for them.
    folds
        Their validation rows, end to end, are `rows`.
    spec
        None if the model cannot be refitted.
    model
        The model to look at, fitted or not. None if only its predictions are known.
    name
        What to call the model where a result holds several.
    raw_predictions
        For a model that weights its classes, `predictions` before that shift was taken out.
    fits, warnings
        How many fits succeeded, and how many of them gave each warning.
    rejudge
        Returns the verdict and the error, were the table cut down to some of its rows.
    """

    context: Context
    rows: Array
    predictions: Array
    folds: Sequence[Fold] = ()
    spec: ModelSpec | None = None
    model: Any = None
    name: str = ""
    raw_predictions: Array | None = None
    verdict: Verdict | None = None
    parts: Parts | None = None
    floor_known: bool = False
    train_error: float = np.nan
    reference: Reference | None = None
    blocks: Blocks | None = None
    fits: int = 0
    warnings: dict[str, int] = field(default_factory=dict)
    test: Predicted | None = None
    rejudge: Callable[[Array], tuple[Verdict, float]] | None = None
    _measured: dict[Any, Any] = field(default_factory=dict, init=False)

    @property
    def data(self) -> Dataset:
        return self.context.data

    @property
    def is_table(self) -> bool:
        """Whether X has columns of features, as text, images and kernels do not."""
        return is_table(self.data.X) and self.data.kernel is None

    @property
    def kind(self) -> Kind:
        """The model's family, such as "linear"; empty if it is not known."""
        return "" if self.model is None else kind_of(self.model)

    def once(self, measure: Callable[["Evidence"], T]) -> T:
        """Return a measurement that several checks share, made the first time it is asked for.

        It must not depend on how `parts` divides the error.
        """
        if measure not in self._measured:
            self._measured[measure] = measure(self)
        found: T = self._measured[measure]
        return found

    def with_parts(self, parts: Parts, verdict: Verdict) -> "Evidence":
        """Return the evidence under another split of the same error, keeping what was measured."""
        revised = copy(self)
        vars(revised).update(parts=parts, verdict=verdict)
        return revised

    def rng(self, purpose: int) -> np.random.Generator:
        return generator(self.context.random_state, 40, purpose)

    @cached_property
    def losses(self) -> Array:
        """The model's loss at each of `rows`."""
        return self.context.loss.score(self.data.y[self.rows], self.predictions)

    @cached_property
    def constant_losses(self) -> Array:
        """The best constant's loss at each of `rows`."""
        return self.context.constant_losses(self.rows, self.rows)

    @cached_property
    def sample(self) -> Array:
        """Shuffled rows of the whole table. Rare classes are taken whole, so their leaks show."""
        return sample_every_class(self.data, SAMPLE_ROWS, self.rng(0))

    @cached_property
    def entries(self) -> Array:
        """Where the rows `validated` lie among `rows`."""
        rows, first = np.unique(self.rows, return_index=True)
        if self.reference is not None and (shared := np.isin(rows, self.reference.rows)).any():
            first = first[shared]
        return self.rng(1).permutation(first)[:SAMPLE_ROWS]

    @cached_property
    def validated(self) -> Array:
        """A shuffled sample of the distinct validation rows."""
        return np.asarray(self.rows[self.entries])

    @cached_property
    def weights(self) -> Array:
        """The weights of `validated`."""
        weights = self.data.weights_of(self.validated)
        return np.ones(len(self.validated)) if weights is None else weights

    @cached_property
    def best(self) -> Array | None:
        """The references' predictions for `validated`."""
        if self.reference is None or not np.isin(self.validated, self.reference.rows).all():
            return None
        return self.reference.at(self.validated)

    @cached_property
    def misses(self) -> Array:
        """At `validated`, the predictions less the best known, or else less the target."""
        predictions = self.as_matrix(self.predictions[self.entries])
        if self.best is None:
            return np.asarray(predictions - self.targets(self.validated))
        best = most_likely(self.best) if self.context.loss.output == "labels" else self.best
        return np.asarray(predictions - self.as_matrix(best))

    @cached_property
    def screened_outputs(self) -> Array:
        """The outputs or classes that the screens read."""
        data = self.data
        if data.classes is None:
            return np.arange(min(len(data.outputs), MOST_TARGETS))
        common = np.argsort(-np.bincount(data.y), kind="stable")[:MOST_TARGETS]
        return np.array([1]) if data.n_classes == 2 else common

    def as_matrix(self, predictions: Array) -> Array:
        return predictions.reshape(len(predictions), -1)[:, self.screened_outputs]

    def targets(self, rows: Array) -> Array:
        """Return the target in the form that `as_matrix` gives predictions."""
        y = self.data.y[rows]
        if self.data.classes is None:
            return self.as_matrix(y)
        return 1.0 * (y[:, None] == self.screened_outputs)

    @cached_property
    def columns(self) -> list[Column]:
        """The columns at `sample`. Empty if X is no table, or holds only free text or objects."""
        X, rows = self.data.X, self.sample
        if not self.is_table:
            return []
        most = None if sparse.issparse(X) else max(SCREENED_CELLS // count_columns(X), 200)
        places = choose_places(X, rows[:most], self.targets(rows[:most]))
        columns = read_columns(self.data, rows, places)
        unreadable = all(c.kind == "category" and (c.bins == OTHER).all() for c in columns)
        return [] if unreadable else columns

    @cached_property
    def features(self) -> list[Column]:
        """Those of `columns` that the model reads."""
        return [column for column in self.columns if column.place not in self.context.dropped]

    @cached_property
    def validated_columns(self) -> list[Column]:
        """The `features` at `validated`."""
        places = np.array([column.place for column in self.features], dtype=int)
        return read_columns(self.data, self.validated, places) if len(places) else []
