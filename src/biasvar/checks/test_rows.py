"""The user's test rows: checked before any fit, then scored by one fit on all the training rows."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from biasvar.checks.base import Skipped
from biasvar.checks.evidence import Predicted
from biasvar.checks.refits import predict_folds
from biasvar.data import frames
from biasvar.data.dataset import Dataset, usable_rows
from biasvar.data.fitted_inputs import check_outputs, class_positions, read_pair
from biasvar.data.target import encode_values
from biasvar.exceptions import InputError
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
    X, given = read_pair("test", test, data.X if data.kernel is None else data.kernel)
    target, _, positions, notes = usable_rows(len(given), given, {}, "The test X", FEWEST_TEST_ROWS)
    check_outputs("test", target, len(data.outputs))
    y = None if data.classes is None else class_positions("The test y", target, data)
    try:
        y = encode_values(target) if y is None else y
        context.loss.check_target(y)
    except InputError as error:
        raise InputError(f"The test y cannot be used. {error}") from None
    kept = generator(context.random_state, 41).permutation(len(y))[:MAX_VALIDATION_ROWS]
    rows = Dataset.trusted(frames.take(X, positions[kept]), y[kept], data.classes)
    notes = tuple(note.replace(" row", " test row", 1) for note in notes)
    return replace(rows, outputs=data.outputs, positions=positions[kept], notes=notes)


def predict_test(context: Context, spec: ModelSpec, test: Dataset) -> Predicted:
    data, rng = context.data, generator(context.random_state, 42)
    train = rng.permutation(sample(data, np.arange(len(data)), MAX_TRAINING_ROWS, rng))
    if data.time is not None:
        train = train[np.lexsort((train, data.time[train]))]
    X = test.X if data.kernel is None else test.X[:, data.positions[train]]
    try:
        folds = [Fold(train, train[:1])]
        return Predicted(test, predict_folds(context, spec, folds, partial(_predict, X)))
    except Skipped as reason:
        return Predicted(test, np.empty(0), str(reason))


def _predict(
    X: Any, model: Any, training: TrainingSet, queries: Sequence[Any], forms: Sequence[str]
) -> list[Forms]:
    """Predict the test rows in place of the first query."""
    fit(model, training)
    return [predict_forms(model, table, training, forms) for table in (X, *queries[1:])]
