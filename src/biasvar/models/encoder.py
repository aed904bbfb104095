"""Turns a table of mixed columns into numbers, in a few milliseconds a fit."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.feature_extraction.text import HashingVectorizer

from biasvar.data.frames import as_pandas, distinct, holds
from biasvar.estimate import Array

MAX_LEVELS = 100
TEXT_WIDTH = 64


class TableEncoder(TransformerMixin, BaseEstimator):
    """Encode numbers, dates, categories and text, with missing values, as a dense matrix.

    Missing numbers get the median and a marker column. A date gives its instant, month, weekday
    and hour. Free text gives hashed word counts. Levels seen only once are pooled.

    Parameters
    ----------
    one_hot
        Whether the 100 commonest levels of a category get a column each. Otherwise a category is
        one column of frequency ranks, which suits trees.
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
        frame = as_pandas(X)
        self.n_features_in_ = frame.shape[1]
        plain = [dtype.kind in "biuf" for dtype in frame.dtypes]
        kinds = np.array(["numbers" if p else holds(frame.iloc[:, i]) for i, p in enumerate(plain)])
        kinds[[frame.columns.get_loc(k) if isinstance(k, str) else k for k in self.drop]] = ""
        self.numbers_ = np.flatnonzero(np.isin(kinds, ["numbers", "durations"]))
        self.durations_ = np.flatnonzero(kinds[self.numbers_] == "durations")
        self.dates_ = np.flatnonzero(kinds == "dates")
        words = np.flatnonzero(kinds == "words")
        self.words_ = {int(i): _learn_words(frame.iloc[:, i], self.one_hot) for i in words}

        values = self._measurements(frame)
        missing = ~np.isfinite(values)
        self.gaps_ = np.flatnonzero(missing.any(axis=0))
        self.fill_ = _fill_values(values, missing, self.gaps_)
        if len(self.gaps_):
            values = np.where(missing, self.fill_, values)
        self.mean_ = values.mean(axis=0)
        self.spread_ = np.where(np.ptp(values, axis=0) > 0, values.std(axis=0), 1)

        names = [str(name) for name in frame.columns]
        measured = [names[i] for i in self.numbers_]
        measured += [f"{names[i]} {part}" for i in self.dates_ for part in _DATE_PARTS]
        self.names_ = measured + [f"{measured[j]} missing" for j in self.gaps_]
        self.names_ += [name for i, code in self.words_.items() for name in code.names(names[i])]
        return self

    def transform(self, X: Any) -> Array:
        frame = as_pandas(X)
        values = self._measurements(frame)
        missing = ~np.isfinite(values)
        if missing.any():
            values = np.where(missing, self.fill_, values)
        if self.scale:
            values = values - self.mean_
            values /= self.spread_
        if not self.words_ and not len(self.gaps_):
            return values
        words = [code(frame.iloc[:, i]) for i, code in self.words_.items()]
        return np.hstack([values, missing[:, self.gaps_], *words], dtype=float)

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        return np.array(self.names_, dtype=object)

    def _measurements(self, frame: pd.DataFrame) -> Array:
        numbers = frame if len(self.numbers_) == frame.shape[1] else frame.iloc[:, self.numbers_]
        if len(self.durations_):
            numbers = numbers.copy()
            for i in self.durations_:
                numbers.isetitem(i, numbers.iloc[:, i].dt.total_seconds())
        try:
            values = numbers.to_numpy(dtype=float)
        except TypeError:  # pd.NA among Python objects
            values = numbers.astype(object).to_numpy(na_value=np.nan).astype(float)
        dates = [_as_dates(frame.iloc[:, i]) for i in self.dates_]
        parts = [part(column) for column in dates for part in _DATE_PARTS.values()]
        return np.column_stack([values, *parts]) if parts else values


def _as_dates(column: pd.Series) -> pd.Series:
    if isinstance(column.dtype, pd.PeriodDtype):
        return column.dt.to_timestamp()
    if pd.api.types.is_datetime64_any_dtype(column) and not isinstance(column.dtype, pd.ArrowDtype):
        return column
    return pd.to_datetime(column.astype(object), utc=True)


_DATE_PARTS = {
    "day": lambda dates: (dates - pd.Timestamp(0, tz=dates.dt.tz)) / pd.Timedelta(days=1),
    "month": lambda dates: dates.dt.month,
    "weekday": lambda dates: dates.dt.day_of_week,
    "hour": lambda dates: dates.dt.hour,
}


def _fill_values(values: Array, missing: Array, gaps: Array) -> Array:
    """Return medians. Columns without gaps use only their first rows: it is rarely needed."""
    fill = np.median(np.where(missing[:200], 0, values[:200]), axis=0)
    for column in gaps:
        present = values[~missing[:, column], column]
        fill[column] = np.median(present) if len(present) else 0
    return fill


@dataclass(frozen=True, eq=False)
class _Levels:
    levels: pd.Index
    one_hot: bool

    def names(self, column: str) -> list[str]:
        if not self.one_hot:
            return [column]
        return [f"{column}={level}" for level in self.levels] or [column]

    def __call__(self, column: pd.Series) -> Array:
        positions, seen = distinct(column)
        ranks = self.levels.get_indexer(_as_text(seen))[positions][:, None]
        if self.one_hot:
            return ranks == np.arange(max(len(self.levels), 1))
        return np.where(ranks < 0, len(self.levels), ranks)


class _Text:
    def names(self, column: str) -> list[str]:
        return [f"{column} words {i}" for i in range(TEXT_WIDTH)]

    def __call__(self, column: pd.Series) -> Array:
        hasher = HashingVectorizer(n_features=TEXT_WIDTH, alternate_sign=False)
        return np.asarray(hasher.transform(_as_text(column)).toarray())


def _as_text(values: Any) -> pd.Index:
    return pd.Index(
        ["" if pd.isna(value) is True else str(value) for value in values.tolist()], dtype=object
    )


def _learn_words(column: pd.Series, one_hot: bool) -> _Levels | _Text:
    positions, seen = distinct(column)
    counts = np.bincount(positions)
    if len(seen) > len(column) / 2 and np.mean([" " in s for s in _as_text(seen[:100])]) > 0.5:
        return _Text()
    common = np.argsort(-counts, kind="stable")[: (counts > 1).sum()]
    levels = _as_text(seen.take(common[:MAX_LEVELS] if one_hot else common))
    return _Levels(levels.unique(), one_hot)
