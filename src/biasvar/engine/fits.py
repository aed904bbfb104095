"""One fit: what is asked, how it is run and what comes back."""

import pickle
import random
import sys
import threading
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from biasvar.data.dataset import Dataset
from biasvar.errors import FitError
from biasvar.losses import Output
from biasvar.models.predictions import Lesson, Procedure, fit_and_predict
from biasvar.models.recipe import Recipe
from biasvar.results import Array


@dataclass(frozen=True, eq=False)
class Fit:
    """Fit a fresh model on the rows `train`, and predict each set of rows in `queries`."""

    recipe: Recipe
    train: Array
    queries: tuple[Array, ...]
    output: Output
    seed: int
    procedure: Procedure = fit_and_predict


@dataclass(frozen=True, eq=False)
class Outcome:
    """The predictions for each query; or none, with the `error`, or because time ran out."""

    predictions: list[Array] = field(default_factory=list)
    error: Exception | None = None
    warnings: tuple[str, ...] = ()
    seconds: float = 0.0
    fit_seconds: float = 0.0

    @property
    def ok(self) -> bool:
        return bool(self.predictions)


_current = threading.local()


def run_fit(data: Dataset, fit: Fit, deadline: float) -> Outcome:
    """Run a fit inside `quiet_and_single_threaded`. A failure is returned, not raised."""
    if time.time() > deadline:
        return Outcome()
    start = time.perf_counter()
    _current.warnings = heard = {}
    try:
        weights = None if data.fit_weights is None else data.fit_weights[fit.train]
        lesson = Lesson(
            data.features(fit.train), data.target(fit.train), weights, data.classes, fit.output
        )
        queries = [data.features(rows) for rows in fit.queries]
        # OpenMP's limit belongs to the calling thread, so it cannot be set for a whole batch.
        with _pools(len(sys.modules)).limit(limits=1, user_api="openmp"), _global_seed(fit):
            answers = fit.procedure(fit.recipe.build(fit.seed), lesson, queries)
        if fit.procedure is fit_and_predict:
            _check(answers.predictions, fit)
    except Exception as error:
        return Outcome(error=_portable(error), seconds=time.perf_counter() - start)
    seconds = time.perf_counter() - start
    return Outcome(answers.predictions, None, tuple(heard), seconds, answers.fit_seconds)


def run_fit_elsewhere(data: Dataset, fit: Fit, deadline: float) -> Outcome:
    """Run a fit in a worker process."""
    with quiet_and_single_threaded():
        return run_fit(data, fit, deadline)


@contextmanager
def quiet_and_single_threaded() -> Iterator[None]:
    """Send warnings to the fit that caused them, and hold BLAS to one thread.

    One thread inside every fit keeps sums in one order, so results do not depend on ``n_jobs``.
    """
    with warnings.catch_warnings(), _pools(len(sys.modules)).limit(limits=1, user_api="blas"):
        warnings.simplefilter("always")
        warnings.showwarning = _record
        yield


def _record(message: Warning | str, category: type[Warning], *_: Any, **__: Any) -> None:
    first_line = str(message).strip().partition("\n")[0]
    getattr(_current, "warnings", {})[f"{category.__name__}: {first_line}"] = None


@lru_cache(maxsize=1)
def _pools(modules: int) -> ThreadpoolController:
    """Finding the thread pools takes milliseconds, so look again only after new imports."""
    return ThreadpoolController()


@contextmanager
def _global_seed(fit: Fit) -> Iterator[None]:
    """Seed the global generators for a model that may draw on them, and put them back."""
    if fit.recipe.thread_safe:
        yield
        return
    python_state, numpy_state = random.getstate(), np.random.get_state()  # noqa: NPY002
    random.seed(fit.seed)
    np.random.seed(fit.seed)  # noqa: NPY002
    try:
        yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)  # noqa: NPY002


def _check(predictions: list[Array], fit: Fit) -> None:
    for predicted, rows in zip(predictions, fit.queries, strict=True):
        if len(predicted) != len(rows):
            raise FitError(f"The model gave {len(predicted)} predictions for {len(rows)} rows.")
        if not (np.abs(predicted) < 1e75).all():
            raise FitError("The model predicted NaN or infinity. Check its inputs and step size.")


def _portable(error: Exception) -> Exception:
    """An exception that cannot cross between processes would break the whole pool."""
    try:
        pickle.loads(pickle.dumps(error))
    except Exception:
        return FitError(f"{type(error).__name__}: {error}")
    return error
