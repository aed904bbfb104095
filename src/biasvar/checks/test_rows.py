"""The user's test rows: checked before any fit, then scored by one fit on all the training rows."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from narwhals.dependencies import is_into_dataframe
from scipy import sparse

from biasvar.checks.base import Skipped
from biasvar.checks.evidence import HeldOut
from biasvar.checks.refits import predict_folds
from biasvar.data import frames
from biasvar.data.dataset import Dataset, usable_rows
from biasvar.data.target import encode_values
from biasvar.estimate import Array
from biasvar.exceptions import InputError, suggest
from biasvar.fitting.context import Context
from biasvar.models.spec import ModelSpec
from biasvar.models.training import Forms, TrainingSet, fit, predict_forms
from biasvar.resampling.splits import (
    MAX_TRAINING_ROWS,
    MAX_VALIDATION_ROWS,
    Fold,
    generator,
    sample,
)

FEWEST_TEST_ROWS = 10


def read_test(context: Context, test: Any) -> Dataset:
    """Return the test rows, shuffled, with the training rows' columns and classes."""
    data = context.data
    if not (isinstance(test, tuple | list) and len(test) == 2):
        raise InputError(f"test is a {type(test).__name__}. Pass a pair: test=(X_test, y_test).")
    X = _like(data.X if data.kernel is None else data.kernel, frames.indexable(test[0]))
    target, _, positions, notes = usable_rows(
        frames.count_rows(X), test[1], {}, "The test X", FEWEST_TEST_ROWS
    )
    if target.shape[1] != len(data.outputs):
        raise InputError(
            f"The test y has {target.shape[1]} columns but y has {len(data.outputs)}. "
            "Pass the same targets in both."
        )
    y = _values(target) if data.classes is None else _positions(target, data.classes)
    try:
        context.loss.check_target(y)
    except InputError as error:
        raise InputError(f"The test y cannot be used. {error}") from None
    kept = generator(context.random_state, 41).permutation(len(y))[:MAX_VALIDATION_ROWS]
    rows = Dataset.trusted(frames.take(X, positions[kept]), y[kept], data.classes)
    notes = tuple(note.replace(" row", " test row", 1) for note in notes)
    return replace(rows, outputs=data.outputs, positions=positions[kept], notes=notes)


def predict_test(context: Context, spec: ModelSpec, test: Dataset) -> HeldOut:
    data, rng = context.data, generator(context.random_state, 42)
    train = rng.permutation(sample(data, np.arange(len(data)), MAX_TRAINING_ROWS, rng))
    if data.time is not None:
        train = train[np.lexsort((train, data.time[train]))]
    X = test.X if data.kernel is None else test.X[:, data.positions[train]]
    try:
        folds = [Fold(train, train[:1])]
        return HeldOut(test, predict_folds(context, spec, folds, partial(_predict, X)))
    except Skipped as reason:
        return HeldOut(test, np.empty(0), str(reason))


def _predict(
    X: Any, model: Any, training: TrainingSet, queries: Sequence[Any], forms: Sequence[str]
) -> list[Forms]:
    """Predict the test rows in place of the first query."""
    fit(model, training)
    return [predict_forms(model, table, training, forms) for table in (X, *queries[1:])]


def _like(train: Any, X: Any) -> Any:
    """Check the form. A frame loses the columns that are not features, such as that of groups."""
    if is_into_dataframe(train) and is_into_dataframe(X):
        wanted, names = frames.column_names(train), frames.column_names(X)
        if absent := list(Counter(wanted) - Counter(names)):
            spare = [name for name in names if name not in wanted]
            advice = suggest(absent[0], spare) if spare else "Pass the same columns in both."
            raise InputError(f"Column {absent[0]!r} is in X but not in the test X. {advice}")
        places: dict[Any, list[int]] = {}
        for place, name in enumerate(names):
            places.setdefault(name, []).append(place)
        return frames.take_columns(X, [places[name].pop(0) for name in wanted])
    if (
        is_into_dataframe(train)
        or is_into_dataframe(X)
        or sparse.issparse(train) != sparse.issparse(X)
    ):
        raise InputError(
            f"X is a {type(train).__name__} but the test X is a {type(X).__name__}. "
            "Pass the same kind in both."
        )
    shapes = [tuple(getattr(table, "shape", ())[1:]) for table in (train, X)]
    if shapes[0] != shapes[1]:
        raise InputError(
            f"A row of X has shape {shapes[0]} but a row of the test X has {shapes[1]}. "
            "Pass the same columns in both."
        )
    return X


def _values(target: pd.DataFrame) -> Array:
    try:
        return encode_values(target)
    except InputError as error:
        raise InputError(f"The test y cannot be used. {error}") from None


def _positions(target: pd.DataFrame, classes: Array) -> Array:
    known = {label: position for position, label in enumerate(classes.tolist())}
    labels = target.iloc[:, 0].tolist()
    if unseen := [label for label in labels if label not in known]:
        raise InputError(
            f"The test y has class {unseen[0]!r}, which y lacks. Drop its test rows, add some to "
            f"the training rows, or correct it. {suggest(unseen[0], known)}"
        )
    return np.array([known[label] for label in labels])
