"""Which models stop early, on which rows, and how to reach them inside wrappers."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from typing import Any

import numpy as np
from sklearn.compose import TransformedTargetRegressor
from sklearn.pipeline import Pipeline

from biasvar.data.dataset import Dataset
from biasvar.estimate import Array
from biasvar.exceptions import FitError
from biasvar.models.family import (
    PACKAGES,
    Settings,
    children,
    family_of,
    known_families,
    last_estimator,
    members,
    predictors,
    searched,
    settings,
)
from biasvar.models.routing import by_short_name, short
from biasvar.resampling.splits import assign_folds, generator

EVALUATION_PARTS = 5
"""Early stopping holds out one of this many parts of a training set."""


def stops_early(model: Any, params: Settings) -> bool:
    """Say whether a model, or any inside it, needs an evaluation set from outside."""
    given = by_short_name(params)
    # A fit method that the user wrote holds out its own rows, unless the user passes it some.
    if _own_fit(model) and "eval_set" not in given:
        return False
    if stopping := family_of(model).early_stopping:
        return bool(stopping.wanted(settings(model), given))
    return any(stops_early(child, params) for child in children(model))


def _own_fit(model: Any) -> bool:
    author = str(getattr(getattr(model, "fit", None), "__module__", "")).partition(".")[0]
    return author not in PACKAGES


def stopping_model(model: Any) -> Any:
    """Return the estimator whose evaluation set ``model.fit`` takes.

    A wrapper that the user wrote, and passes such a set, takes it for the estimator inside.
    """
    return last_estimator(model) if _own_fit(model) else model


def sharing_rows(model: Any) -> list[Any]:
    """Return the children to which a model's evaluation set can be passed on.

    Bagging may draw columns, for example, and a stack's last model reads the others' predictions.
    """
    transparent = isinstance(model, Pipeline | TransformedTargetRegressor)
    if transparent or searched(model) or family_of(model).recalibrates:
        return list(predictors(model).values())
    return list(members(model).values())


def takes_evaluation(model: Any, params: Settings) -> bool:
    """Say whether rows that are held out of the table can reach an estimator that stops on them."""
    return stops_early(model, params) and (
        family_of(stopping_model(model)).early_stopping is not None
        or any(takes_evaluation(child, params) for child in sharing_rows(model))
    )


def evaluation_split(data: Dataset, rows: Array, gap: int = 0) -> tuple[Array, Array]:
    """Return the rows that train, and the whole groups or latest rows that say when to stop."""
    if data.time is None:
        held = assign_folds(data, rows, EVALUATION_PARTS, generator(len(rows))) == 0
        kept = ~held
    else:
        time, units = data.time[rows], data.units[rows]
        start = np.quantile(time, 1 - 1 / EVALUATION_PARTS, method="higher")
        held = time >= start
        kept = (time < start - gap) & ~np.isin(units, units[held])
    if data.classes is not None and kept.any():  # the model must see every class
        absent = ~np.isin(data.y[rows], data.y[rows[kept]])
        kept, held = kept | absent, held & ~absent
    if not (kept.any() and held.any()):
        raise FitError(
            f"Early stopping needs an evaluation set, but these {len(rows):,} training rows hold "
            "too few groups or periods to split. Turn it off, or pass more rows."
        )
    return rows[kept], rows[held]


def without_evaluation(params: Settings) -> dict[str, Any]:
    """The user's own evaluation set gives way, since it may hold validation rows."""
    stoppings = [family.early_stopping for family in known_families().values()]
    names = {name for stopping in stoppings if stopping for name in stopping.replaces}
    return {key: value for key, value in params.items() if short(key) not in names}


@contextmanager
def fit_redirected(model: Any, fit: Callable[..., None]) -> Iterator[None]:
    """Have ``fit(model, X, y, weights, params)`` do the next fit of a model and of its clones.

    The model keeps its class, so a wrapper can still set and read all that it could before.
    """

    def restore(one: Any) -> Any:
        for name in ("fit", "__sklearn_clone__"):
            vars(one).pop(name, None)
        return one

    def redirect(one: Any) -> Any:
        def redirected(X: Any, y: Any, sample_weight: Any = None, **params: Any) -> Any:
            fit(restore(one), X, y, sample_weight, params)
            return one

        one.fit, one.__sklearn_clone__ = redirected, lambda: redirect(deepcopy(one))
        return one

    redirect(model)
    try:
        yield
    finally:
        restore(model)
