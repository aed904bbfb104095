"""What a path is, and which values and settings it covers."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np
from sklearn.utils import check_array

from biasvar.estimate import Array
from biasvar.models.knob import is_number
from biasvar.models.training import TrainingSet

Reader: TypeAlias = Callable[[Any], Iterable[Array]]
"""Gives the scores for some features at each value in turn: a regressor's predictions, or a column
of probabilities for each of the training set's sorted classes. A classifier that has no
probabilities gives its `decision_function`."""


@dataclass(frozen=True)
class Path:
    """Predictions at many values of one parameter for about the price of one, as in `lasso_path`.

    Attributes
    ----------
    fit
        Takes an unfitted model, the parameter, its distinct values from simple to complex, and the
        training set. It returns None where it would differ from refitting.
    takes, holds
        Whether it covers a value, and a model.
    falling
        Whether the simple end, where the path begins, has the large values.
    direct
        Whether it bypasses the usual `fit`, and so would miss its further arguments.
    """

    fit: Callable[[Any, str, Sequence[Any], TrainingSet], Reader | None]
    takes: Callable[[Any], bool]
    holds: Callable[[Any], bool] = lambda model: True
    falling: bool = False
    direct: bool = False


def whole(least: int, or_none: bool = False) -> Callable[[Any], bool]:
    """Return a test for whole numbers from `least` up."""
    return lambda v: or_none if v is None else isinstance(v, Integral) and int(v) >= least


def non_negative(value: Any) -> bool:
    return is_number(value) and 0 <= value < math.inf


def positive(value: Any) -> bool:
    return non_negative(value) and value > 0


def scores_of(model: Any, X: Any) -> Array:
    return np.asarray(getattr(model, "predict_proba", model.predict)(X))


def as_matrix(X: Any) -> Array:
    """Return dense, finite doubles."""
    if isinstance(X, np.ndarray) and X.ndim == 2 and X.dtype == float and np.isfinite(X.sum()):
        return X
    return np.asarray(check_array(X, dtype=float))
