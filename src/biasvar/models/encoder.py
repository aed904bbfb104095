"""Turns a table of mixed columns into numbers, in a few milliseconds a fit.

A `ColumnTransformer` fits a transformer to each kind of column. Those for numbers and categories
are written here because scikit-learn's imputer, scaler and encoders take about 8 ms a fit to check
their input, which is several times what a linear model takes to fit.
"""

from collections.abc import Callable, Sequence
from datetime import time
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import config_context
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.compose import ColumnTransformer
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from biasvar.data.frames import as_pandas, columns, distinct, holds, indexable
from biasvar.estimate import Array
from biasvar.exceptions import InputError

MAX_LEVELS = 100
TEXT_WIDTH = 64
_DATE_PARTS = ("day", "month", "weekday", "hour")


class TableEncoder(TransformerMixin, BaseEstimator):
    """Encode numbers, dates, categories and text, with missing values, as a dense matrix.

    Missing numbers get the median and a marker column. A date gives its instant, month, weekday
    and hour; a placeholder such as 9999-12-31 counts as a missing instant. A time of day is a
    number. Free text gives hashed word counts. Levels seen only once are pooled.

    Parameters
    ----------
    one_hot
        Whether the 100 commonest levels of a category get a column each. Otherwise a category is
        one column of ranks, which suits trees: by frequency, or in its own order if it has one.
    scale
        Whether to standardise numbers and dates.
    drop
        The names or positions of columns to leave out.

    Examples
    --------
    >>> table = pd.DataFrame({"size": [1.0, None, 3.0], "kind": ["a", "a", "b"]})
    >>> TableEncoder(scale=False).fit_transform(table)
    array([[1., 0., 1.],
           [2., 1., 1.],
           [3., 0., 0.]])
    """

    def __init__(
        self, one_hot: bool = True, scale: bool = True, drop: Sequence[str | int] = ()
    ) -> None:
        self.one_hot = one_hot
        self.scale = scale
        self.drop = drop

    def fit(self, X: Any, y: Any = None) -> Self:
        self.fit_transform(X)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Array:
        frame = _as_table(X)
        names = [str(name) for name in frame.columns.tolist()]
        self.n_features_in_, self.columns_ = len(names), frame.columns
        kinds = [
            "numbers" if dtype.kind in "biuf" else column_kind(frame.iloc[:, i])
            for i, dtype in enumerate(frame.dtypes)
        ]
        for key in self.drop:
            kinds[names.index(key) if isinstance(key, str) else key] = "dropped"

        def where(*wanted: str) -> list[int]:
            return [i for i, kind in enumerate(kinds) if kind in wanted]

        measured = where("numbers", "durations", "times") + where("dates")
        blocks: list[tuple[str, Any, list[int]]] = [
            ("measurements", _Measurements([kinds[i] for i in measured], self.scale), measured),
            ("categories", _Categories(self.one_hot), where("categories")),
            ("text", _Text(), where("text")),
        ]
        self.blocks_ = [block for block in blocks if block[2]] or blocks[:1]
        if len(self.blocks_) == 1:
            _, transformer, places = self.blocks_[0]
            matrix = transformer.fit_transform(_selected(frame, places))
        else:
            router = ColumnTransformer(self.blocks_, n_jobs=1)
            with config_context(transform_output="default"):
                # Positions stand in for the names, which may repeat or be of mixed types.
                matrix = router.fit_transform(frame.set_axis(range(len(names)), axis=1))
            self.blocks_ = router.transformers_[: len(self.blocks_)]
        self.names_ = [
            name
            for _, transformer, places in self.blocks_
            for name in transformer.names([names[i] for i in places])
        ]
        return np.asarray(matrix, dtype=float)

    def transform(self, X: Any) -> Array:
        check_is_fitted(self)
        frame = _as_table(X)
        if frame.shape[1] != self.n_features_in_:
            raise InputError(
                f"X has {frame.shape[1]} features, but TableEncoder is expecting "
                f"{self.n_features_in_} features as input. Pass the columns that it was fitted on."
            )
        if not frame.columns.equals(self.columns_) and set(frame.columns) == set(self.columns_):
            frame = frame[self.columns_]
        # Through the ColumnTransformer, checking the columns again would double the time.
        parts = [block.transform(_selected(frame, places)) for _, block, places in self.blocks_]
        return np.asarray(np.hstack(parts) if len(parts) > 1 else parts[0], dtype=float)

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        check_is_fitted(self)
        return np.array(self.names_, dtype=object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags


def _selected(frame: pd.DataFrame, places: list[int]) -> pd.DataFrame:
    return frame if places == list(range(frame.shape[1])) else frame.iloc[:, places]


def _as_table(X: Any) -> pd.DataFrame:
    if sparse.issparse(X):
        raise InputError(
            "TableEncoder does not take a sparse matrix. Pass it to the model as it is."
        )
    X = indexable(X)
    if 0 in (shape := tuple(getattr(X, "shape", [1]))):
        raise InputError(
            f"X is empty: it has {shape[-1]} feature(s) (shape={shape}) while a minimum of 1 is "
            "required, and at least one row."
        )
    return as_pandas(X)


def column_kind(column: pd.Series) -> str:
    """Return "numbers", "durations", "times", "dates", "categories" or "text"."""
    if column.dtype.kind == "c":
        raise InputError("Complex data not supported. Pass the real and imaginary parts apart.")
    if (kind := holds(column)) != "words":
        return kind
    if _is_ordered(column):
        return "categories"
    seen = distinct(column)[1]
    first = seen[:100].dropna().tolist()
    if first and all(isinstance(value, time) for value in first):
        return "times"
    spaced = sum(" " in str(value) and not isinstance(value, pd.Interval) for value in first)
    return "text" if len(seen) > len(column) / 2 and spaced > len(first) / 2 else "categories"


def _is_ordered(column: pd.Series) -> bool:
    return isinstance(column.dtype, pd.CategoricalDtype) and bool(column.dtype.ordered)


class _Measurements(BaseEstimator):
    """Numbers, durations and times, then the parts of dates, then markers of their gaps."""

    def __init__(self, kinds: list[str], scale: bool) -> None:
        self.kinds = kinds
        self.scale = scale

    def fit_transform(self, frame: pd.DataFrame, y: Any = None) -> Array:
        values = self._values(frame)
        missing = ~np.isfinite(values)
        self.gaps_ = np.flatnonzero(missing.any(axis=0))
        # A column without gaps rarely needs its median, so its first rows are enough.
        self.fill_ = np.median(np.where(missing[:200], 0, values[:200]), axis=0)
        for j in self.gaps_:
            present = values[~missing[:, j], j]
            self.fill_[j] = np.median(present) if len(present) else 0
        filled = np.where(missing, self.fill_, values) if len(self.gaps_) else values
        self.mean_ = filled.mean(axis=0)
        self.std_ = np.where(np.ptp(filled, axis=0) > 0, filled.std(axis=0), 1)
        return self._encode(values)

    def transform(self, frame: pd.DataFrame) -> Array:
        return self._encode(self._values(frame))

    def names(self, inputs: list[str]) -> list[str]:
        names = []
        for name, kind in zip(inputs, self.kinds, strict=True):
            names += [f"{name} {part}" for part in _DATE_PARTS] if kind == "dates" else [name]
        return names + [f"{names[j]} missing" for j in self.gaps_]

    def _values(self, frame: pd.DataFrame) -> Array:
        if set(self.kinds) <= {"numbers"}:
            return _floats(frame)
        pairs = zip(self.kinds, columns(frame), strict=True)
        return np.column_stack([_CONVERT[kind](column) for kind, column in pairs])

    def _encode(self, values: Array) -> Array:
        missing = ~np.isfinite(values)
        if missing.any():
            values = np.where(missing, self.fill_, values)
        if self.scale:
            values = values - self.mean_
            values /= self.std_
        return np.hstack([values, missing[:, self.gaps_]]) if len(self.gaps_) else values


def _floats(numbers: pd.DataFrame | pd.Series) -> Array:
    try:
        return numbers.to_numpy(dtype=float)
    except TypeError:  # pd.NA among Python objects
        return numbers.astype(object).to_numpy(na_value=np.nan).astype(float)


def _seconds(column: pd.Series) -> Array:
    return column.dt.total_seconds().to_numpy(dtype=float)


def _hours(times: pd.Series) -> Array:
    positions, seen = distinct(times)
    hours = [np.nan if pd.isna(t) else t.hour + t.minute / 60 + t.second / 3600 for t in seen]
    return np.array(hours)[positions]


def _date_parts(dates: pd.Series) -> Array:
    if isinstance(dates.dtype, pd.PeriodDtype):
        dates = dates.dt.to_timestamp()
    elif dates.dtype.kind != "M" or isinstance(dates.dtype, pd.ArrowDtype):
        dates = pd.to_datetime(dates.astype(object), utc=True)
    instants = dates if dates.dt.tz is None else dates.dt.tz_convert(None)
    day = (instants.to_numpy() - np.datetime64(0, "s")) / np.timedelta64(1, "D")
    # Databases write "never" as their first or last day, which would dwarf the real dates.
    day[np.isin(dates.dt.year, (1, 9999))] = np.nan
    return np.column_stack([day, dates.dt.month, dates.dt.day_of_week, dates.dt.hour])


_CONVERT: dict[str, Callable[[pd.Series], Array]] = {
    "numbers": _floats,
    "durations": _seconds,
    "times": _hours,
    "dates": _date_parts,
}


class _Categories(TransformerMixin, BaseEstimator):
    """One column for each common level, or one column of ranks."""

    def __init__(self, one_hot: bool) -> None:
        self.one_hot = one_hot

    def fit(self, frame: pd.DataFrame, y: Any = None) -> Self:
        self.levels_ = [self._levels(column) for column in columns(frame)]
        return self

    def transform(self, frame: pd.DataFrame) -> Array:
        return np.hstack(list(map(self._encode, columns(frame), self.levels_)))

    def names(self, inputs: list[str]) -> list[str]:
        if not self.one_hot:
            return inputs
        pairs = zip(inputs, self.levels_, strict=True)
        return [n for name, levels in pairs for n in [f"{name}={v}" for v in levels] or [name]]

    def _levels(self, column: pd.Series) -> pd.Index:
        if not self.one_hot and _is_ordered(column):
            return _as_text(column.cat.categories).unique()
        positions, seen = _distinct_texts(column)
        counts = np.bincount(positions)
        common = np.argsort(-counts, kind="stable")[: (counts > 1).sum()]
        return seen.take(common[:MAX_LEVELS] if self.one_hot else common).unique()

    def _encode(self, column: pd.Series, levels: pd.Index) -> Array:
        positions, seen = _distinct_texts(column)
        ranks = levels.get_indexer(seen)[positions][:, None]
        if self.one_hot:
            return ranks == np.arange(max(len(levels), 1))
        return np.where(ranks < 0, len(levels), ranks)


class _Text(TransformerMixin, BaseEstimator):
    """Hashed word counts."""

    def fit(self, frame: pd.DataFrame, y: Any = None) -> Self:
        return self

    def transform(self, frame: pd.DataFrame) -> Array:
        hasher = HashingVectorizer(n_features=TEXT_WIDTH, alternate_sign=False)
        return sparse.hstack([hasher.transform(_as_text(c)) for c in columns(frame)]).toarray()

    def names(self, inputs: list[str]) -> list[str]:
        return [f"{name} words {i}" for name in inputs for i in range(TEXT_WIDTH)]


def _distinct_texts(column: pd.Series) -> tuple[Array, pd.Index]:
    if not isinstance(column.dtype, pd.CategoricalDtype):
        positions, seen = distinct(column)
        return positions, _as_text(seen)
    # Through the codes, since pandas writes the level 1 as 1.0 wherever another row is missing.
    positions, codes = pd.factorize(column.array.codes)
    names = [*map(str, column.dtype.categories.tolist()), ""]
    return positions, pd.Index([names[code] for code in codes], dtype=object)


def _as_text(values: Any) -> pd.Index:
    return pd.Index(
        ["" if pd.isna(value) is True else str(value) for value in values.tolist()], dtype=object
    )
