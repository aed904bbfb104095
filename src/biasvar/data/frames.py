"""Rows and columns of whatever container the features come in."""

from collections.abc import Iterator, Sequence
from typing import Any, Literal

import narwhals as nw
import numpy as np
import pandas as pd
from narwhals.dependencies import is_into_dataframe, is_into_series
from scipy import sparse

from biasvar.estimate import Array
from biasvar.exceptions import InputError, suggest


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


def is_table(X: Any) -> bool:
    return len(getattr(X, "shape", ())) == 2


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


def copied(X: Any) -> Any:
    """Return features that a step working in place cannot spoil for the next."""
    return X.copy() if hasattr(X, "copy") else X


def pop_column(X: Any, name: str) -> tuple[Any, Any]:
    """Return a frame without the named column, and that column."""
    if not is_into_dataframe(X):
        raise InputError(f"X has no column names, so {name!r} cannot be found. Pass the values.")
    names = column_names(X)
    if name not in names:
        raise InputError(f"Column {name!r} is not in X. {suggest(name, names)}")
    if names.count(name) > 1:
        raise InputError(f"X has {names.count(name)} columns called {name!r}. Pass the values.")
    place = names.index(name)
    return drop_columns(X, [place]), as_pandas(take_columns(X, [place])).iloc[:, 0]


def column_names(X: Any) -> list[Any]:
    return list(X.columns if isinstance(X, pd.DataFrame) else nw.from_native(X).columns)


def take_columns(X: Any, places: list[int]) -> Any:
    """Return a table's columns by position. Only pandas allows names that repeat."""
    if isinstance(X, pd.DataFrame):
        return X.iloc[:, places]
    if isinstance(X, np.ndarray) or sparse.issparse(X):
        return X[:, places]
    return nw.from_native(X, eager_only=True)[:, places].to_native()


def drop_columns(X: Any, places: Sequence[int]) -> Any:
    if not places:
        return X
    return take_columns(X, np.delete(np.arange(X.shape[1]), list(places)).tolist())


def column_keys(X: Any, places: Sequence[int]) -> list[str | int]:
    """Return the names of some columns where words name them all, and else their positions."""
    names = column_names(X) if is_into_dataframe(X) else []
    named = names and all(isinstance(name, str) for name in names) and len(set(names)) == len(names)
    return [names[place] if named else place for place in places]


def with_column_reordered(X: Any, place: int, order: Array) -> Any:
    """Return a copy of a table, of the same type, with one column's cells taken in `order`."""
    if sparse.issparse(X):
        only = sparse.coo_array(([1], ([place], [place])), (X.shape[1],) * 2, dtype=X.dtype)
        return X - X @ only + X[order] @ only
    if isinstance(X, np.ndarray):
        X = X.copy()
        X[:, place] = X[order, place]
        return X
    if isinstance(X, pd.DataFrame):
        X = X.copy()
        X.isetitem(place, X.iloc[:, place].array.take(order))
        return X
    frame = nw.from_native(X, eager_only=True)
    return frame.with_columns(frame[frame.columns[place]][order]).to_native()


def differ(first: Any, second: Any) -> Array:
    """Mark the rows in which two tables of one shape hold different cells."""
    if sparse.issparse(first):
        return np.ravel((first != second).sum(axis=1)) > 0
    hashes = [pd.util.hash_pandas_object(as_pandas(X), index=False) for X in (first, second)]
    return np.asarray(hashes[0]) != np.asarray(hashes[1])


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
