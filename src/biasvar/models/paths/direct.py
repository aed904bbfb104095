"""A single fit by a shortcut, where scikit-learn's own checks would cost more than the solving."""

from collections.abc import Sequence
from time import perf_counter
from typing import Any

import numpy as np
from sklearn.linear_model import Ridge

from biasvar.models.paths.linear import ridge_path
from biasvar.models.paths.table import path_for
from biasvar.models.training import Answers, Procedure, TrainingSet, fit_and_predict


def quickest_procedure(model: Any, X: Any) -> Procedure:
    """Return the fastest way to the predictions of an ordinary fit."""
    if type(model) is not Ridge or not path_for(model, "alpha", [model.alpha]):
        return fit_and_predict
    plain = isinstance(X, np.ndarray) and X.ndim == 2 and X.dtype == float
    return _solve_ridge if plain and model.alpha > 0 and np.isfinite(X.sum()) else fit_and_predict


def _solve_ridge(model: Any, training: TrainingSet, queries: Sequence[Any]) -> Answers:
    start = perf_counter()
    read = ridge_path(model, "alpha", [model.alpha], training)
    assert read is not None
    seconds = perf_counter() - start
    return Answers([next(iter(read(X))) for X in queries], seconds)
