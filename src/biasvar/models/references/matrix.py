"""The matrix that the references read, made from whatever the features are."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, time, timedelta
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import Pipeline

from biasvar.data.frames import (
    as_pandas,
    codes,
    count_columns,
    drop_columns,
    holds,
    indexable,
    take,
)
from biasvar.estimate import Array
from biasvar.models.encoder import TableEncoder
from biasvar.models.training import TrainingSet

FEW_LEVELS = 12
"""A category with more levels is read through its levels' effects, not a column for each."""
_ORDINARY = (date, time, timedelta, pd.Interval, pd.Period)


@dataclass(frozen=True, eq=False)
class Matrix:
    """Features as numbers. The first `coded` columns number the levels of categories."""

    values: Any
    coded: int = 0


def needs_own_preprocessing(X: Any, model: Any) -> bool:
    """Say whether the model's own first steps read the features better than a table encoder can."""
    if not isinstance(model, Pipeline) or len(model) < 2 or sparse.issparse(X):
        return False
    if isinstance(X, np.ndarray) and X.ndim > 2:
        return True
    return not isinstance(model[0], TableEncoder) and (_is_text(X) or _is_opaque(X))


def preprocess(model: Any, training: TrainingSet, queries: Sequence[Any]) -> Any:
    """Run a pipeline's first steps. They see shuffled targets, so that none can leak."""
    shuffled = np.random.default_rng(0).permutation(training.y)
    return indexable(model[:-1].fit_transform(training.X, shuffled))


def _sample_cells(X: Any) -> list[list[Any]]:
    head = as_pandas(take(X, np.arange(min(len(X), 50))))
    return [column.dropna().tolist() for _, column in head.items() if column.dtype.kind in "OSU"]


def _is_text(X: Any) -> bool:
    return any(
        len(set(map(str, cells))) > 25
        and np.mean([isinstance(c, str) and " " in c for c in cells]) > 0.5
        for cells in _sample_cells(X)
    )


def _is_opaque(X: Any) -> bool:
    """Cells that are containers or objects; or lone names, such as paths to images."""
    columns = _sample_cells(X)
    if count_columns(X) == 1 and columns and len(set(map(str, columns[0]))) > 45:
        return True
    return not all(np.isscalar(cell) or isinstance(cell, _ORDINARY) for c in columns for cell in c)


def reference_matrix(X: Any, groups: Array | None) -> Matrix | None:
    """Return what the references read, or None if the features cannot be read."""
    if sparse.issparse(X) or (count_columns(X) == 1 and _is_text(X)) or _is_opaque(X):
        values = numeric_matrix(X)
        return None if values is None else Matrix(values)
    frame = as_pandas(X)
    words = [place for place, dtype in enumerate(frame.dtypes) if dtype.kind in "OSU"]
    levels = {p: numbers for p in words if (numbers := _many_levels(frame.iloc[:, p])) is not None}
    if not levels:
        return Matrix(numeric_matrix(frame))
    rest = drop_columns(frame, list(levels))
    values = numeric_matrix(rest) if rest.shape[1] else None
    # A level that lies within one group is never seen again in a new group.
    coded = [
        numbers
        for numbers in levels.values()
        if groups is None
        or len(np.unique(numbers * (groups.max() + 1) + groups)) > numbers.max() + 1
    ]
    values = np.zeros((len(frame), 1)) if values is None else values
    return Matrix(np.column_stack([*coded, values]), len(coded))


def _many_levels(column: pd.Series) -> Array | None:
    """Return the number of each row's level, if the column is a category with many."""
    named = isinstance(column.dtype, pd.CategoricalDtype) and not column.dtype.ordered
    if holds(column) != "words" or not (named or pd.api.types.infer_dtype(column) == "string"):
        return None
    numbers = codes(column)
    free_text = numbers.max() > len(column) / 2 and _is_text(column)
    return numbers if numbers.max() >= FEW_LEVELS and not free_text else None


def numeric_matrix(X: Any) -> Any:
    """Return the features as numbers of about unit size, or None if they cannot be read.

    No target is involved, so none leaks.
    """
    if not sparse.issparse(X) and count_columns(X) == 1 and _is_text(X):
        X = TfidfVectorizer(sublinear_tf=True).fit_transform(as_pandas(X).iloc[:, 0].fillna(""))
    elif not sparse.issparse(X) and _is_opaque(X):
        return None
    if sparse.issparse(X):
        X = X.astype(float)
        X.data[~np.isfinite(X.data)] = 0
        return X / max(np.sqrt(X.multiply(X).sum() / X.shape[0]), 1e-300)
    frame = as_pandas(X)
    steps = max(1, frame.size // 2_000_000)
    encoder = TableEncoder().fit(frame.iloc[::steps])
    matrix = np.empty((len(frame), len(encoder.names_)), dtype=np.float32 if steps > 5 else float)
    for rows in np.array_split(np.arange(len(frame)), steps):
        matrix[rows] = encoder.transform(take(frame, rows))
    return matrix
