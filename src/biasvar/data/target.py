"""The target: its task, its classes and what makes it unusable."""

from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse

from biasvar.data.frames import as_pandas, indexable
from biasvar.estimate import Array
from biasvar.exceptions import InputError

Task: TypeAlias = Literal["regression", "classification"]

MAX_CLASSES = 1_000
MAX_MAGNITUDE = 1e70
"""Beyond this, the variance of a squared error overflows."""
FEW_LABELS = 5
MOST_NUMBERED_LABELS = 30


def target_frame(y: Any) -> pd.DataFrame:
    """Return the target as a frame with one column for each output."""
    if sparse.issparse(y) or y is None or np.isscalar(y):
        raise InputError(f"y is a {type(y).__name__}. Pass one value for each row of X.")
    if isinstance(y, pd.Categorical | pd.Index):
        y = pd.Series(y)
    return as_pandas(indexable(y)).infer_objects().reset_index(drop=True)


def infer_task(y: Any) -> Task:
    """Take words, two values, or a few whole numbers that all recur as class labels."""
    frame = target_frame(y).dropna()
    if frame.shape[1] != 1:
        return "regression"
    column = frame.iloc[:, 0]
    if column.dtype.kind not in "iuf":
        return "classification"
    counts = column.value_counts()
    whole = bool((np.floor(counts.index) == counts.index).all())
    recurring = len(counts) <= MOST_NUMBERED_LABELS and counts.min() >= FEW_LABELS
    return "classification" if whole and (len(counts) <= FEW_LABELS or recurring) else "regression"


def encode_values(frame: pd.DataFrame) -> Array:
    """Return a regression target as floats, shape (rows,) or (rows, outputs)."""
    try:
        if any(dtype.kind in "Mmc" for dtype in frame.dtypes):
            raise ValueError(f"it holds {frame.dtypes.iloc[0]}")
        y = frame.to_numpy(dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"Regression needs a target of numbers, but {error}. "
            "Correct the values, or use a classifier if they are labels."
        ) from None
    if unusable := int((~(np.abs(y) < MAX_MAGNITUDE)).sum()):
        raise InputError(
            f"The target has {unusable} infinite or huge values. Drop those rows or rescale it."
        )
    for name, column in zip(frame.columns, y.T, strict=True):
        if np.ptp(column) == 0:
            raise _constant(
                float(column[0]), f"Target {name!r}" if y.shape[1] > 1 else "The target"
            )
    return y[:, 0] if y.shape[1] == 1 else y


def encode_labels(frame: pd.DataFrame) -> tuple[Array, Array]:
    """Return each row's class position, and the sorted classes."""
    if frame.shape[1] > 1:
        raise InputError(
            f"A classifier's target has {frame.shape[1]} columns; one is needed. "
            "Pass labels rather than a one-hot code, or diagnose one column at a time."
        )
    try:
        positions, classes = pd.factorize(np.asarray(frame.iloc[:, 0]))
        order = np.argsort(classes)
    except TypeError:
        raise InputError("The labels mix words and numbers. Convert them to one type.") from None
    positions, classes = np.argsort(order)[positions], classes[order]
    names, counts = classes.tolist(), np.bincount(positions)
    if len(names) == 1:
        raise _constant(names[0], "The target")
    if len(names) > MOST_NUMBERED_LABELS and len(names) > len(positions) / 2:
        raise InputError(
            f"The target has {len(names):,} different values in {len(positions):,} rows, like an "
            "identifier or a measurement. Choose another target, or treat it as regression."
        )
    if len(names) > MAX_CLASSES:
        raise InputError(
            f"The target has {len(names):,} classes; the limit is {MAX_CLASSES:,}. "
            "Merge the rare ones, or treat it as regression."
        )
    if counts.min() < 2:
        raise InputError(
            f"Class {names[counts.argmin()]!r} has 1 row; at least 2 are needed. "
            "Merge it with another class or drop it."
        )
    return positions, classes


def _constant(value: object, subject: str) -> InputError:
    return InputError(
        f"{subject} is constant: every row has {value!r}, so there is nothing to predict. "
        "Check that it is the right column."
    )
