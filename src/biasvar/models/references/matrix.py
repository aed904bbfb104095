"""The matrix that the references read, made from whatever the features are."""

from collections.abc import Sequence
from datetime import date
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import Pipeline

from biasvar.data.frames import as_pandas, count_columns, indexable, take
from biasvar.models.encoder import TableEncoder
from biasvar.models.training import Answers, TrainingSet


def needs_own_preprocessing(X: Any, model: Any) -> bool:
    """Say whether the model's own first steps read the features better than a table encoder can."""
    if not isinstance(model, Pipeline) or len(model) < 2 or sparse.issparse(X):
        return False
    if isinstance(X, np.ndarray) and X.ndim > 2:
        return True
    return not isinstance(model[0], TableEncoder) and (_is_text(X) or _is_opaque(X))


def preprocess(model: Any, training: TrainingSet, queries: Sequence[Any]) -> Answers:
    """Run a pipeline's first steps. They see shuffled targets, so that none can leak."""
    shuffled = np.random.default_rng(0).permutation(training.y)
    return Answers([indexable(model[:-1].fit_transform(training.X, shuffled))])


def _sample_cells(X: Any) -> list[list[Any]]:
    head = as_pandas(take(X, np.arange(min(len(X), 50))))
    return [column.dropna().tolist() for _, column in head.items() if column.dtype.kind in "OSU"]


def _is_text(X: Any) -> bool:
    return any(
        len(set(map(str, cells))) > 25 and np.mean([" " in str(cell) for cell in cells]) > 0.5
        for cells in _sample_cells(X)
    )


def _is_opaque(X: Any) -> bool:
    """Cells that are containers or objects; or lone names, such as paths to images."""
    columns = _sample_cells(X)
    if count_columns(X) == 1 and columns and len(set(map(str, columns[0]))) > 45:
        return True
    return not all(np.isscalar(cell) or isinstance(cell, date) for c in columns for cell in c)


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
