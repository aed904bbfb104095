"""Columns of a sample of rows as numbers and bins, and the effect of their levels on a target."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd
from narwhals.dependencies import is_into_dataframe
from scipy import sparse
from scipy.special import fdtrc

from biasvar.data import frames
from biasvar.data.dataset import Dataset
from biasvar.estimate import Array
from biasvar.models.references.base import screen
from biasvar.words import option

MOST_COLUMNS = 100
"""A wider table is cut to the columns that follow the target best, and its other-typed ones."""
LARGEST = 1e100
"""Larger numbers are read as missing, like infinity, since their squares could overflow."""
LARGEST_SCREENED = 1e30
BINS = 12
OTHER, MISSING = BINS, BINS + 1
KEYS = {"id", "uid", "uuid", "guid"}
ENTITIES = {
    *("subject", "patient", "participant", "person", "user", "customer", "client", "account"),
    *("speaker", "writer", "author", "student", "player", "device", "session", "batch", "site"),
    *("serial", "email", "phone", "ssn", "mrn", "iban"),
}
SUFFIXES = {"#", "no", "nr", "nbr", "num", "number", "code", "key", "name", "ref", "address"}
"""``patient`` and ``patient_no`` are identifiers; ``patient_age`` and ``n_users`` are not."""
PERSONAL = {"name", "surname", "username", "address", "comment", "note", "notes", "text"}
MOST_QUOTED_LEVELS, LONGEST_QUOTED = 12, 30
"""A column with more levels, or longer ones, may hold names or remarks."""
_PREFIX = "|".join(["[a-z]{0,2}", *sorted(KEYS | ENTITIES)])
_CODE = re.compile(rf"(?:{_PREFIX})[-_ #]?\d+|[0-9a-f-]{{8,}}|\S+@\S+", re.IGNORECASE)
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")


@dataclass(frozen=True, eq=False)
class Column:
    """One column at the sampled rows. `place` is its position in X.

    `positions` are those of the rows in the table that the user passed.
    """

    name: str | int
    place: int
    cells: pd.Series
    positions: Array

    @property
    def title(self) -> str:
        return repr(self.name) if isinstance(self.name, str) else f"column {self.name}"

    def as_option(self, name: str) -> str:
        """Write the argument that passes this column as `groups` or `time`."""
        if isinstance(self.name, str):
            return option(name, column=self.name)
        return f"{self.title} as {option(name)}"

    @cached_property
    def words(self) -> set[str]:
        """The words of the name, in lower case: ``subjectID`` has two."""
        return {word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+|#", str(self.name))}

    @cached_property
    def named_as_identifier(self) -> bool:
        rest = self.words - KEYS - SUFFIXES
        return bool(self.words & KEYS) or (bool(rest) and rest <= ENTITIES)

    @cached_property
    def is_identifier(self) -> bool:
        """Whether the name, or values such as P017, mark the column as an identifier."""
        if self.named_as_identifier or self.kind != "category":
            return self.named_as_identifier
        head = self.cells.iloc[:30].dropna()
        return len(head) > 0 and all(_CODE.fullmatch(str(cell)) for cell in head)

    @cached_property
    def is_private(self) -> bool:
        """Whether a report, which may be shared, must give a row's position and not its cell."""
        if self.named_as_identifier or self.kind != "category":
            return self.named_as_identifier
        if self.distinct > MOST_QUOTED_LEVELS or self.words & PERSONAL:
            return True
        texts = [str(level) for level in frames.distinct(self.cells.dropna())[1]]
        # Grades such as 1 or B2 look like codes, but are too short to identify anyone.
        longest = 2 if self.is_identifier else LONGEST_QUOTED
        return any(len(text) > longest or "@" in text for text in texts)

    @cached_property
    def kind(self) -> Literal["number", "date", "category"]:
        if self.cells.dtype.kind in "iufM":
            return "date" if self.cells.dtype.kind == "M" else "number"
        if self.cells.dtype == object and frames.holds(self.cells) == "numbers":
            return "number"
        head = self.cells.iloc[:20].dropna()
        dated = len(head) and all(_ISO_DATE.match(str(cell)) for cell in head)
        return "date" if dated else "category"

    def read(self, cells: pd.Series) -> Array:
        """Return cells of this column as floats, NaN where missing. Dates become seconds."""
        if self.kind == "category":
            return np.where(cells.isna(), np.nan, frames.codes(cells))
        if self.kind == "date":
            text = cells if cells.dtype.kind == "M" else cells.astype(str)
            dates = pd.to_datetime(text, format="ISO8601", errors="coerce", utc=True)
            stamps = dates.dt.tz_localize(None).to_numpy("datetime64[us]")
            return np.asarray((stamps - np.datetime64(0, "s")) / np.timedelta64(1, "s"))
        numbers = cells if cells.dtype.kind in "iuf" else pd.to_numeric(cells, errors="coerce")
        values = numbers.to_numpy(dtype=float, na_value=np.nan)
        return np.where(np.abs(values) < LARGEST, values, np.nan)

    @cached_property
    def values(self) -> Array:
        return self.read(self.cells)

    @cached_property
    def known(self) -> Array:
        """The `values` that are not missing, sorted."""
        return np.sort(self.values[~np.isnan(self.values)])

    @cached_property
    def distinct(self) -> int:
        return int(np.count_nonzero(np.diff(self.known, prepend=-np.inf)))

    @cached_property
    def has_fractions(self) -> bool:
        return bool((self.known != np.floor(self.known)).any())

    @cached_property
    def levels(self) -> Array:
        """The `values` of the commonest levels of a category."""
        counts = np.bincount(self.known.astype(int))
        return np.argsort(-counts, kind="stable")[: min(np.count_nonzero(counts > 1), BINS)]

    @cached_property
    def edges(self) -> Array:
        """The upper end of each bin but the last: quantiles, rounded so that they read well."""
        known = self.known
        if self.distinct <= BINS:
            return np.unique(known)[:-1]
        edges = known[np.arange(1, BINS) * len(known) // BINS]
        if self.kind == "number" and (width := edges[-1] - edges[0]):
            places = 2 - np.floor(np.log10(np.minimum(width, np.abs(edges) + (edges == 0))))
            edges = np.array(list(map(round, edges.tolist(), places.astype(int).tolist())))
        return np.unique(edges[edges < known[-1]])

    @cached_property
    def bins(self) -> Array:
        if self.kind == "category":
            found = pd.Index(self.levels).get_indexer(self.values)
            bins = np.where(found < 0, OTHER, found)
        else:
            bins = np.searchsorted(self.edges, self.values)
        return np.where(np.isnan(self.values), MISSING, bins)

    def spans(self) -> Array:
        """Mark the pairs of a first and a last bin that make a readable condition."""
        allowed = np.zeros((MISSING + 1, MISSING + 1), dtype=bool)
        allowed[MISSING, MISSING] = True
        if self.kind == "category":
            allowed[np.diag_indices(len(self.levels))] = True
        elif not self.is_private:
            allowed[np.triu_indices(len(self.edges) + 1)] = True
            allowed[0, len(self.edges)] = False
        return allowed

    def condition(self, first: int, last: int) -> str:
        """Say in words that a row lies in one of the bins `first` to `last`."""
        name = self.name if isinstance(self.name, str) else self.title
        if first in (MISSING, OTHER):
            return f"{name} is {'missing' if first == MISSING else 'a rare level'}"
        if self.kind == "category":
            return f"{name} is {self.level(int(np.argmax(self.bins == first)))}"
        within = (self.bins >= first) & (self.bins <= last)
        if self.is_private:
            return f"{name} is close to that of row {self.positions[within.argmax()]}"
        inside = self.values[within]
        if len(inside) > 1 and np.ptp(inside) == 0:
            return f"{name} is {self.show(inside[0])}"
        if last == len(self.edges):
            return f"{name} > {self.show(self.edges[first - 1])}"
        upper = f"{name} ≤ {self.show(self.edges[last])}"
        return f"{self.show(self.edges[first - 1])} < {upper}" if first else upper

    def level(self, index: int) -> str:
        """Write one of the cells, or where it is private, the first sampled row that shares it."""
        if self.is_private:
            return f"as in row {self.positions[self.values == self.values[index]].min()}"
        return str(self.cells.iloc[index])

    def show(self, value: float) -> str:
        if self.kind == "date":
            return str(np.datetime64(round(value), "s")).replace("T", " ").removesuffix(" 00:00:00")
        return f"{value + 0.0:.10g}"


def read_columns(data: Dataset, rows: Array, places: Array) -> list[Column]:
    """Return the columns at `places`. Only these, at these rows, are ever made dense."""
    # Cut first along the axis that leaves the smaller copy.
    if len(rows) / len(data) <= len(places) / data.X.shape[1]:
        part = frames.take_columns(frames.take(data.X, rows), places.tolist())
    else:
        part = frames.take(frames.take_columns(data.X, places.tolist()), rows)
    frame = frames.as_pandas(part.toarray() if sparse.issparse(part) else part)
    labels = frame.columns if is_into_dataframe(part) else places.tolist()
    names = [name if isinstance(name, int) else str(name) for name in labels]
    positions = data.positions[rows]
    columns = zip(names, places.tolist(), frames.columns(frame), strict=True)
    return [Column(name, place, cells, positions) for name, place, cells in columns]


def choose_places(X: Any, rows: Array, targets: Array) -> Array:
    """Return the positions of the columns worth reading."""
    if X.shape[1] <= MOST_COLUMNS:
        return np.arange(X.shape[1])
    part, centred = frames.take(X, rows), targets - targets.mean(axis=0)
    centred /= centred.std() or 1
    if sparse.issparse(part):
        return np.asarray(screen(part.astype(float), centred, MOST_COLUMNS))
    frame = frames.as_pandas(part)
    kinds = np.array([dtype.kind for dtype in frame.dtypes])
    numbers = np.flatnonzero(np.isin(kinds, list("biuf")))
    matrix = frame.iloc[:, numbers].to_numpy(dtype=float, na_value=0)
    best = screen(np.where(np.abs(matrix) < LARGEST_SCREENED, matrix, 0), centred, MOST_COLUMNS)
    others = np.flatnonzero(kinds != "f")[: MOST_COLUMNS // 2]
    return np.union1d(numbers if best is None else numbers[best], others)


def whole_column(X: Any, column: Column) -> Array:
    """Return the values of every row of a dense table."""
    return column.read(frames.as_pandas(frames.take_columns(X, [column.place])).iloc[:, 0])


@dataclass(frozen=True, eq=False)
class LevelEffect:
    """A one-way analysis of variance. Variances are summed over the target's columns.

    Attributes
    ----------
    means, sizes
        For each level that occurs, in order.
    between
        The variance of the levels' true means: their sampling error has been taken out.
    p_value
        The p-value of there being no effect.
    """

    means: Array
    sizes: Array
    between: float
    within: float
    p_value: float

    @property
    def share(self) -> float:
        return self.between / (self.between + self.within) if self.between else 0.0


def level_effect(levels: Array, values: Array) -> LevelEffect:
    """Compare the means of `values`, shape (rows, columns), among levels numbered from 0."""
    sizes = np.bincount(levels)
    centre = values.mean(axis=0)
    centred = values - centre
    sums = np.column_stack([np.bincount(levels, column) for column in centred.T])[sizes > 0]
    sizes = sizes[sizes > 0]
    means, rows, count = sums / sizes[:, None], len(levels), len(sizes)
    explained, total = float((sums * means).sum()), float((centred**2).sum())
    if count in (1, rows) or not total:
        return LevelEffect(means + centre, sizes, 0.0, total / rows, 1.0)
    within = max(total - explained, 1e-12 * total) / (rows - count)
    between = max(explained - (count - 1) * within, 0) / rows
    p_value = float(fdtrc(count - 1, rows - count, explained / (count - 1) / within))
    return LevelEffect(means + centre, sizes, between, within, p_value)
