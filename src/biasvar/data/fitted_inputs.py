"""Sets of rows that come apart, such as training and test rows, and predictions made for them."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from narwhals.dependencies import is_into_dataframe, is_into_series
from scipy import sparse

from biasvar.data import frames
from biasvar.data.dataset import Dataset
from biasvar.data.target import infer_task, target_frame
from biasvar.estimate import Array
from biasvar.exceptions import InputError, suggest
from biasvar.losses import Output, most_likely
from biasvar.words import option

ROUNDED = 0.02
"""How far from 1 the probabilities of a row may sum, since a file holds them to a few digits."""
BACKWARDS = -4
"""The z-score of a correlation below which a probability must be that of the other class."""


def read_pair(name: str, pair: Any, like: Any = None) -> tuple[Any, pd.DataFrame]:
    """Check a pair (X, y), and that its features have the form of those in `like`."""
    if not (isinstance(pair, tuple | list) and len(pair) == 2):
        raise InputError(
            f"{name} is a {type(pair).__name__}. Pass a pair: {name}=(X_{name}, y_{name})."
        )
    X, y = frames.indexable(pair[0]), target_frame(pair[1])
    if (rows := frames.count_rows(X)) != len(y):
        raise InputError(f"The {name} X has {rows:,} rows but y has {len(y):,}. Pass one a row.")
    return X if like is None else _with_columns_of(like, X, name), y


def with_outputs(name: str, y: pd.DataFrame, outputs: Sequence[Any]) -> pd.DataFrame:
    """Return a set's targets in the order of the training set's `outputs`."""
    if y.shape[1] != len(outputs):
        raise InputError(
            f"The {name} y has {y.shape[1]} columns but the training y has {len(outputs)}. "
            "Pass the same targets in both."
        )
    return _in_order(y, outputs)


def stacked(first: Any, second: Any) -> Any:
    """Return the rows of two tables of one form, end to end. Frames become pandas frames."""
    if sparse.issparse(first):
        return sparse.vstack([first, second], format="csr")
    if not is_into_dataframe(first):
        if isinstance(first, list) or is_into_series(first):
            return [*np.asarray(first, dtype=object), *np.asarray(second, dtype=object)]
        return np.concatenate([first, second])
    first, second = frames.as_pandas(first), frames.as_pandas(second)
    return pd.concat([first, second.set_axis(first.columns, axis=1)], ignore_index=True)


def form_of(predicted: Any, y: pd.DataFrame, *, classes: bool | None) -> Output:
    """Say whether predictions are values, probabilities or labels.

    `classes` says whether the target holds classes, or is None if only the data can tell.
    """
    if classes is False or (classes is None and y.shape[1] > 1):
        return "values"
    table, labels = target_frame(predicted), y.iloc[:, 0].dropna()
    if table.shape[1] > 1:
        return "probabilities"
    column, count = table.iloc[:, 0].dropna(), labels.nunique()
    if column.dtype.kind not in "iuf":
        return "labels"
    if column.isin(labels.unique()).all() and (classes or infer_task(y) == "classification"):
        return "labels"
    if count == 2 and not classes and not column.between(0, 1).all():
        raise InputError(
            f"The target has two values, but the predictions run from {column.min():g} to "
            f"{column.max():g}. Pass probabilities or labels; or, if the target is an amount, "
            f"{option('loss', 'squared')}."
        )
    if count == 2:
        return "probabilities"
    return "labels" if classes or labels.dtype.kind not in "iuf" else "values"


def read_forms(name: str, predicted: Any, form: Output, data: Dataset) -> dict[str, Array]:
    """Return predictions in each form that a loss can score, with a column for each class."""
    table = target_frame(predicted)
    if missing := int(table.isna().any(axis=1).sum()):
        raise InputError(
            f"The {name} predictions are missing in {missing:,} rows. Fill them in as the model "
            "would in use, or drop those rows."
        )
    if form == "labels":
        labels = np.eye(data.n_classes)[class_positions(f"The {name} predictions", table, data)]
        return {"labels": labels, "probabilities": labels}
    if any(dtype.kind not in "biuf" for dtype in table.dtypes) or np.isinf(table).any(axis=None):
        raise InputError(f"The {name} predictions are not all finite numbers. Correct them.")
    if data.classes is not None:
        probabilities = _probabilities(name, table, data.classes)
        return {"probabilities": probabilities, "labels": most_likely(probabilities)}
    if table.shape[1] != len(data.outputs):
        raise InputError(
            f"The {name} predictions have {table.shape[1]} columns but y has {len(data.outputs)}. "
            "Pass one for each target."
        )
    values = _in_order(table, data.outputs).to_numpy(dtype=float)
    return {"values": values.reshape(-1, *data.y.shape[1:])}


def check_direction(probabilities: Array, y: Array, classes: Array) -> None:
    """Refuse probabilities that, on the model's own training rows, point to the wrong class."""
    if len(classes) == 2 and np.ptp(probabilities[:, 1]) and np.ptp(y):
        first, second = map(str, classes)
        if np.corrcoef(probabilities[:, 1], y)[0, 1] * np.sqrt(len(y)) < BACKWARDS:
            raise InputError(
                f"The predictions were read as the probability of {second!r}, but they are higher "
                f"for {first!r}. Pass 1 less them, or a column for each class, named as the class."
            )


def class_positions(subject: str, labels: pd.DataFrame, data: Dataset) -> Array:
    """Return the position of each label among the classes."""
    assert data.classes is not None
    known = {label: position for position, label in enumerate(data.classes.tolist())}
    given = labels.iloc[:, 0].tolist()
    if unseen := [label for label in given if label not in known]:
        raise InputError(
            f"{subject}: there is a class {unseen[0]!r}, which y lacks. Correct it, or add "
            f"training rows of it. {suggest(unseen[0], known)}"
        )
    return np.array([known[label] for label in given])


def _probabilities(name: str, table: pd.DataFrame, classes: Array) -> Array:
    values = _in_order(table, classes.tolist()).to_numpy(dtype=float)
    if values.shape[1] == 1 and len(classes) == 2:
        values = np.column_stack([1 - values, values])
    if values.shape[1] != len(classes):
        raise InputError(
            f"The {name} predictions have {values.shape[1]} columns, but there are {len(classes)} "
            "classes. Pass a probability for each class, in sorted order or named as the class."
        )
    sums = values.sum(axis=1, keepdims=True)
    if values.min() < -1e-6 or np.abs(sums - 1).max() > ROUNDED:
        raise InputError(
            f"The {name} predictions are no probabilities: they must lie from 0 to 1 and sum to 1 "
            "over the classes. Turn scores, logits or percentages into those, or pass labels."
        )
    return np.asarray(values.clip(0) / sums)


def _in_order(table: pd.DataFrame, names: Sequence[Any]) -> pd.DataFrame:
    """Return the columns in the order of `names` if they bear those names, or else as they come."""
    own, wanted = list(map(str, table.columns)), list(map(str, names))
    if own == wanted or sorted(own) != sorted(wanted) or isinstance(table.columns, pd.RangeIndex):
        return table
    return table.iloc[:, [own.index(name) for name in wanted]]


def _with_columns_of(train: Any, X: Any, name: str) -> Any:
    """A frame loses the columns that are not features, such as that of groups."""
    if is_into_dataframe(train) and is_into_dataframe(X):
        wanted, names = frames.column_names(train), frames.column_names(X)
        if absent := list(Counter(wanted) - Counter(names)):
            spare = [column for column in names if column not in wanted]
            advice = suggest(absent[0], spare) if spare else "Pass the same columns in both."
            raise InputError(f"Column {absent[0]!r} is in X but not in the {name} X. {advice}")
        places: dict[Any, list[int]] = {}
        for place, column in enumerate(names):
            places.setdefault(column, []).append(place)
        return frames.take_columns(X, [places[column].pop(0) for column in wanted])
    if (
        is_into_dataframe(train)
        or is_into_dataframe(X)
        or sparse.issparse(train) != sparse.issparse(X)
    ):
        raise InputError(
            f"X is a {type(train).__name__} but the {name} X is a {type(X).__name__}. "
            "Pass the same kind in both."
        )
    shapes = [tuple(getattr(table, "shape", ())[1:]) for table in (train, X)]
    if shapes[0] != shapes[1]:
        raise InputError(
            f"A row of X has shape {shapes[0]} but a row of the {name} X has {shapes[1]}. "
            "Pass the same columns in both."
        )
    return X
