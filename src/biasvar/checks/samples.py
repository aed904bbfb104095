"""The capped samples that all the screens share."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from biasvar.checks.columns import OTHER, Column, choose_places, read_columns
from biasvar.checks.refits import Skipped
from biasvar.data.dataset import Dataset
from biasvar.data.frames import count_columns, is_table
from biasvar.decomposition.parts import Assessment
from biasvar.estimate import Array
from biasvar.noise.floor import NoiseFloor
from biasvar.resampling.splits import generator, sample_every_class

SAMPLE_ROWS = 3000
SCREENED_CELLS = 2_000_000
MOST_TARGETS = 8
"""Screens read the first outputs, or the commonest classes."""


@dataclass(frozen=True, eq=False)
class Samples:
    """Two shuffled samples: `rows` from the whole table, and `validated` from the folds."""

    assessment: Assessment

    @property
    def data(self) -> Dataset:
        return self.assessment.found.context.data

    def rng(self, purpose: int) -> np.random.Generator:
        return generator(self.assessment.found.context.random_state, 40, purpose)

    @cached_property
    def rows(self) -> Array:
        """Rare classes are taken whole, or a leak of one would not show."""
        return sample_every_class(self.data, SAMPLE_ROWS, self.rng(0))

    @cached_property
    def entries(self) -> Array:
        """Where the sample `validated` lies among the measurement's rows."""
        rows, first = np.unique(self.assessment.found.rows, return_index=True)
        if self.reference is not None and (shared := np.isin(rows, self.reference[0])).any():
            first = first[shared]
        return self.rng(1).permutation(first)[:SAMPLE_ROWS]

    @cached_property
    def validated(self) -> Array:
        return np.asarray(self.assessment.found.rows[self.entries])

    @cached_property
    def weights(self) -> Array:
        """The weights of `validated`."""
        weights = self.data.weights_of(self.validated)
        return np.ones(len(self.validated)) if weights is None else weights

    @cached_property
    def reference(self) -> tuple[Array, Array] | None:
        """Sorted rows, and the reference stack's out-of-fold predictions there."""
        floor = self.assessment.floor
        return None if floor is None else _reference(floor)

    @cached_property
    def best(self) -> Array | None:
        """The best predictions known for `validated`."""
        if self.reference is None or not np.isin(self.validated, self.reference[0]).all():
            return None
        rows, predictions = self.reference
        return np.asarray(predictions[np.searchsorted(rows, self.validated)])

    @cached_property
    def kept(self) -> Array:
        """The outputs or classes that the screens read."""
        data = self.data
        if data.classes is None:
            return np.arange(min(len(data.outputs), MOST_TARGETS))
        common = np.argsort(-np.bincount(data.y), kind="stable")[:MOST_TARGETS]
        return np.array([1]) if data.n_classes == 2 else common

    def as_matrix(self, predictions: Array) -> Array:
        return predictions.reshape(len(predictions), -1)[:, self.kept]

    def targets(self, rows: Array) -> Array:
        """Return the target in the form that `as_matrix` gives predictions."""
        y = self.data.y[rows]
        return self.as_matrix(y) if self.data.classes is None else 1.0 * (y[:, None] == self.kept)

    @cached_property
    def columns(self) -> list[Column]:
        """The columns at `rows`."""
        X = self.data.X
        if not is_table(X):
            raise Skipped("X is not a table of columns, and this check reads columns.")
        most = None if sparse.issparse(X) else max(SCREENED_CELLS // count_columns(X), 200)
        places = choose_places(X, self.rows[:most], self.targets(self.rows[:most]))
        columns = read_columns(X, self.rows, places)
        if all(c.kind == "category" and (c.bins == OTHER).all() for c in columns):
            raise Skipped("X holds only free text or objects, and this check reads columns.")
        return columns

    @cached_property
    def features(self) -> list[Column]:
        """Those of `columns` that the model reads."""
        dropped = self.assessment.found.context.dropped
        return [column for column in self.columns if column.place not in dropped]

    @cached_property
    def validated_columns(self) -> list[Column]:
        """The `features` at `validated`."""
        places = np.array([column.place for column in self.features], dtype=int)
        return read_columns(self.data.X, self.validated, places)


def _reference(floor: NoiseFloor) -> tuple[Array, Array] | None:
    if not floor.outputs:
        if floor.rows is None or floor.predictions is None:
            return None
        rows, first = np.unique(floor.rows, return_index=True)
        return rows, floor.predictions[first]
    each = [known for output in floor.outputs if (known := _reference(output))]
    if len(each) < len(floor.outputs):
        return None
    rows, counts = np.unique(np.concatenate([own for own, _ in each]), return_counts=True)
    rows = rows[counts == len(each)]
    return rows, np.column_stack([values[np.searchsorted(own, rows)] for own, values in each])
