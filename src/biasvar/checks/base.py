"""What a check is, and the evidence that every check reads."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np
from scipy import sparse

from biasvar.checks.columns import OTHER, Column, choose_places, read_columns
from biasvar.data.dataset import Dataset
from biasvar.data.frames import count_columns, is_table
from biasvar.decomposition.held_out import HeldOut
from biasvar.decomposition.parts import Assessment, Parts
from biasvar.decomposition.verdict import Judgement, judge
from biasvar.estimate import Array
from biasvar.exceptions import BiasvarError
from biasvar.finding import Finding
from biasvar.fitting.context import Context
from biasvar.losses import most_likely
from biasvar.models.family import Kind, kind_of
from biasvar.models.spec import ModelSpec
from biasvar.noise.floor import NoiseFloor
from biasvar.resampling.splits import generator, sample_every_class

SAMPLE_ROWS = 3000
SCREENED_CELLS = 2_000_000
MOST_TARGETS = 8
"""Screens read the first outputs, or the commonest classes."""
MOST_NAMED, MOST_ROWS = 3, 50
"""How many things a finding's message names, and how many row positions its evidence lists."""
TREES = ("tree", "forest", "boosting")

T = TypeVar("T")


class Skipped(BiasvarError):
    """A check lacks what it needs, or cannot finish. The message says why."""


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


@dataclass(frozen=True, eq=False)
class Evidence:
    """What is known of one model on one table.

    Attributes
    ----------
    rows, predictions
        The validation rows, which may repeat, and the model's predictions for them.
    spec
        None if the model cannot be refitted.
    name
        What to call the model where a result holds several.
    assessment
        None outside a diagnosis, where only the leading checks run.
    reassess
        Returns the assessment, were the table cut down to some of its rows.
    model
        The model to look at, fitted or not. None if only its predictions are known.
    raw_predictions
        For a model that weights its classes, `predictions` before that shift was taken out.
    measured
        The answers of `once`. A copy with a revised assessment shares them.
    """

    context: Context
    rows: Array
    predictions: Array
    spec: ModelSpec | None = None
    name: str = ""
    assessment: Assessment | None = None
    reassess: Callable[[Array], Assessment] | None = None
    model: Any = None
    raw_predictions: Array | None = None
    test: Predicted | None = None
    measured: dict[Any, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, assessment: Assessment, **fields: Any) -> "Evidence":
        held_out = assessment.measurement
        return cls(
            held_out.context, held_out.rows, held_out.predictions, assessment=assessment, **fields
        )

    def once(self, measure: Callable[["Evidence"], T]) -> T:
        """Make a measurement once. It must not depend on how `parts` divides the error."""
        if measure not in self.measured:
            self.measured[measure] = measure(self)
        found: T = self.measured[measure]
        return found

    @property
    def measurement(self) -> HeldOut:
        assert self.assessment is not None
        return self.assessment.measurement

    @property
    def parts(self) -> Parts:
        assert self.assessment is not None
        return self.assessment.parts

    @cached_property
    def judgement(self) -> Judgement:
        assert self.assessment is not None
        return judge(self.assessment)

    @property
    def floor(self) -> NoiseFloor | None:
        return self.assessment.floor if self.assessment else None

    @cached_property
    def reference(self) -> Reference | None:
        return Reference.of(self.floor)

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


Run: TypeAlias = Callable[[Evidence], Finding | None]
Need: TypeAlias = Callable[[Evidence], None]


@dataclass(frozen=True)
class Check:
    """One cause to look for. Make one with `check`.

    Attributes
    ----------
    needs
        Each raises `Skipped` if the evidence lacks something.
    explained_by
        The codes of earlier findings beside which this one's advice would mislead.
    leading
        Whether its finding can lead, so that comparisons and curves run it too.
    reads_parts
        Whether it depends on the verdict or the parts, and so runs again when they are revised.
    """

    code: str
    run: Run
    needs: tuple[Need, ...] = ()
    explained_by: tuple[str, ...] = ()
    leading: bool = False
    reads_parts: bool = False

    def require(self, evidence: Evidence) -> None:
        for need in self.needs:
            need(evidence)


def check(code: str, *needs: Need, **traits: Any) -> Callable[[Run], Check]:
    """Turn the decorated function into a `Check`. `traits` are its further attributes."""
    return lambda run: Check(code, run, needs, **traits)


def needs_columns(evidence: Evidence) -> None:
    if not evidence.is_table:
        raise Skipped("X is not a table of columns, and this check reads columns.")
    if not evidence.features:
        raise Skipped("X holds only free text or objects, and this check reads columns.")


def needs_dense(evidence: Evidence) -> None:
    if sparse.issparse(evidence.data.X):
        raise Skipped("X is a sparse matrix, and this check reads dense columns.")


def needs_refits(evidence: Evidence) -> None:
    if evidence.spec is None:
        raise Skipped("It needs to refit the model.")


def listed(names: Sequence[str]) -> str:
    """Join the first few names.

    Examples
    --------
    >>> listed("abcde")
    'a, b, c and 2 more'
    """
    shown = list(names[:MOST_NAMED])
    shown += [f"{len(names) - MOST_NAMED} more"] * (len(names) > MOST_NAMED)
    return " and ".join(filter(None, [", ".join(shown[:-1]), shown[-1]]))
