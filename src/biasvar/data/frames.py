"""Rows and columns of whatever container the features come in."""

from collections.abc import Iterator
from typing import Any, Literal

import narwhals as nw
import numpy as np
import pandas as pd
from narwhals.dependencies import is_into_dataframe, is_into_series
from scipy import sparse

from biasvar.errors import InputError, suggest
from biasvar.results import Array


def indexable(X: Any) -> Any:
    """Return the features in a container whose rows can be taken: their own where possible."""
    if sparse.issparse(X):
        return X.tocsr()
    if is_into_dataframe(X) or is_into_series(X):
        return X
    if isinstance(X, list | tuple) and X and isinstance(X[0], str | bytes | dict):
        return list(X)
    try:
        array = np.asarray(X)
    except ValueError as error:
        raise InputError(f"The rows of X differ in shape. Pad them or fix them. {error}") from None
    if array.ndim == 0:
        raise InputError(f"X is a {type(X).__name__}. Pass an array, a frame or a list of rows.")
    return array


def count_rows(X: Any) -> int:
    return int(X.shape[0]) if sparse.issparse(X) else len(X)


def count_columns(X: Any) -> int:
    return int(np.prod(getattr(X, "shape", ())[1:]))


def take(X: Any, rows: Array) -> Any:
    """Return rows by position, in a container of the same type."""
    if isinstance(X, list):
        return [X[row] for row in rows]
    if isinstance(X, pd.DataFrame | pd.Series):
        return X.take(rows)
    if isinstance(X, np.ndarray):
        return X.take(rows, axis=0) if X.flags.c_contiguous else X[rows]
    if sparse.issparse(X):
        return X[rows]
    return nw.from_native(X, allow_series=True)[rows].to_native()


def pop_column(X: Any, name: str) -> tuple[Any, Any]:
    """Return a frame without the named column, and that column."""
    if not is_into_dataframe(X):
        raise InputError(f"X has no column names, so {name!r} cannot be found. Pass the values.")
    names = column_names(X)
    if name not in names:
        raise InputError(f"Column {name!r} is not in X. {suggest(name, names)}")
    if names.count(name) > 1:
        raise InputError(f"X has {names.count(name)} columns called {name!r}. Pass the values.")
    others = [place for place, its in enumerate(names) if its != name]
    return take_columns(X, others), as_pandas(take_columns(X, [names.index(name)])).iloc[:, 0]


def column_names(X: Any) -> list[Any]:
    return list(X.columns if isinstance(X, pd.DataFrame) else nw.from_native(X).columns)


def take_columns(X: Any, places: list[int]) -> Any:
    """Return a frame's columns by position. Only pandas allows names that repeat."""
    if isinstance(X, pd.DataFrame):
        return X.iloc[:, places]
    return nw.from_native(X, eager_only=True)[:, places].to_native()


def as_pandas(X: Any) -> pd.DataFrame:
    """Return dense features as a pandas frame. Images and sequences are flattened."""
    if isinstance(X, pd.DataFrame):
        return X
    if isinstance(X, np.ndarray):
        frame = pd.DataFrame(X.reshape(len(X), -1), copy=False)
        return frame.infer_objects() if X.dtype == object else frame
    if isinstance(X, list):
        return pd.DataFrame(X)
    return pd.DataFrame(nw.from_native(X, allow_series=True).to_pandas())


def columns(X: Any) -> Iterator[pd.Series]:
    """Yield the columns of dense features."""
    return (column for _, column in as_pandas(X).items())


def holds(column: pd.Series) -> Literal["numbers", "durations", "dates", "words"]:
    """Say what a column holds, looking inside one of Python objects."""
    if column.dtype.kind in "biuf":
        return "numbers"
    if column.dtype.kind == "M" or isinstance(column.dtype, pd.PeriodDtype):
        return "dates"
    if column.dtype.kind == "m":
        return "durations"
    if isinstance(column.dtype, pd.CategoricalDtype):
        return "words"
    inside = pd.api.types.infer_dtype(column)
    if inside in ("integer", "floating", "mixed-integer-float", "decimal"):
        return "numbers"
    return "dates" if inside in ("date", "datetime") else "words"


def distinct(values: pd.Series) -> tuple[Array, pd.Index]:
    """Return each row's position among the distinct values, the missing one too, and those."""
    try:
        return pd.factorize(values, use_na_sentinel=False)
    except TypeError:  # cells that hold lists or arrays
        return pd.factorize(values.map(repr))


def codes(values: pd.Series) -> Array:
    """Number the distinct values in order of appearance, the missing value among them."""
    return distinct(values)[0]
