"""One fit: what is asked, how it is run and what comes back."""

import pickle
import random
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, Generic, TypeVar

import joblib
import numpy as np
import sklearn
from threadpoolctl import ThreadpoolController

from biasvar.data.dataset import Dataset
from biasvar.estimate import Array
from biasvar.exceptions import FitError, describe
from biasvar.losses import Output
from biasvar.models.networks import seeded_frameworks
from biasvar.models.spec import ModelSpec
from biasvar.models.training import Answers, Procedure, TrainingSet, check_finite, fit_and_predict

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Job(Generic[T]):
    """Give `procedure` a fresh model, the training set of `train` and the features of `queries`.

    The procedure must pickle, and must not return None. One that brings its own training set has
    an empty `train`, and gives its size as `rows`. A `timed` job never shares its core.
    """

    spec: ModelSpec
    train: Array
    procedure: Callable[[Any, TrainingSet, Sequence[Any]], T]
    queries: tuple[Array, ...] = ()
    seed: int = 0
    output: Output = "values"
    rows: int = 0
    timed: bool = False

    @property
    def size(self) -> int:
        return self.rows or len(self.train)


@dataclass(frozen=True, eq=False)
class Fit:
    """Fit a fresh model on the rows `train`, and predict each set of rows in `queries`.

    A procedure that brings its own training set has no `train`, and gives its size as `rows`.
    A `timed` fit never shares its core.
    """

    spec: ModelSpec
    train: Array
    queries: tuple[Array, ...]
    output: Output
    seed: int
    procedure: Procedure = fit_and_predict
    rows: int = 0
    timed: bool = False

    @property
    def size(self) -> int:
        return self.rows or len(self.train)


@dataclass(frozen=True, eq=False)
class Outcome(Generic[T]):
    """What a job returned; or nothing, with the `error`, or because time ran out."""

    value: T | None = None
    error: Exception | None = None
    warnings: tuple[str, ...] = ()
    seconds: float = 0.0
    fit_seconds: float = 0.0
    predictions: list[Array] = field(default_factory=list)

    @property
    def ok(self) -> bool:
        return self.value is not None or bool(self.predictions)

    @property
    def ran(self) -> bool:
        return self.ok or self.error is not None


_current = threading.local()
_global_generators = threading.RLock()


def run_fit(data: Dataset, fit: Fit, deadline: float, config: dict[str, Any]) -> Outcome:
    """Run a fit inside `quiet_and_single_threaded`. A failure is returned, not raised.

    `config` is the caller's scikit-learn configuration, which other threads do not inherit.
    """
    if time.time() > deadline:
        return Outcome()
    start = time.perf_counter()
    heard: dict[str, None] = {}
    _current.warnings = heard
    try:
        weights = None if data.fit_weights is None else data.fit_weights[fit.train]
        y = data.target(fit.train, as_given=fit.spec.network)
        classes = data.classes
        if fit.spec.numbered_classes and classes is not None:
            y, classes = data.y[fit.train], np.arange(len(classes))
        training = TrainingSet(data.features(fit.train), y, weights, classes, fit.output)
        queries = [data.features(rows) for rows in fit.queries]
        # OpenMP's limit belongs to the calling thread, so it cannot be set for a whole batch.
        openmp = _pools(len(sys.modules)).limit(limits=1, user_api="openmp")
        with openmp, sklearn.config_context(**config), _global_seed(fit):
            answers = fit.procedure(fit.spec.build(fit.seed), training, queries)
        if fit.procedure is fit_and_predict:
            _check(answers.predictions, fit)
    except Exception as error:
        return Outcome(error=portable(error), seconds=time.perf_counter() - start)
    seconds = time.perf_counter() - start
    if isinstance(answers, Answers):
        return Outcome(None, None, tuple(heard), seconds, answers.fit_seconds, answers.predictions)
    return Outcome(answers, None, tuple(heard), seconds)


def run_fit_elsewhere(data: Any, *task: Any) -> Outcome:
    """Run a fit in a worker process."""
    # When a cluster is down to one worker, joblib runs tasks here, with the table still a future.
    table = data if isinstance(data, Dataset) else data.result()
    with quiet_and_single_threaded(), joblib.parallel_config(backend="sequential"):
        return run_fit(table, *task)


def start_fit(*task: Any) -> Callable[[], Outcome]:
    """Start a fit in a thread, and return a function that waits for its outcome.

    Ctrl-C can break into the waiting, though not into the fit's compiled code.
    """
    outcomes: list[Outcome] = []
    thread = threading.Thread(target=lambda: outcomes.append(run_fit(*task)), daemon=True)
    thread.start()

    def wait() -> Outcome:
        thread.join()
        return outcomes[0]

    return wait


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
    if fit.spec.thread_safe:
        yield
        return
    with _global_generators:
        python_state, numpy_state = random.getstate(), np.random.get_state()  # noqa: NPY002
        random.seed(fit.seed)
        np.random.seed(fit.seed)  # noqa: NPY002
        try:
            with seeded_frameworks(fit.seed):
                yield
        finally:
            random.setstate(python_state)
            np.random.set_state(numpy_state)  # noqa: NPY002


def _check(predictions: list[Array], fit: Fit) -> None:
    for predicted, rows in zip(predictions, fit.queries, strict=True):
        if len(predicted) != len(rows):
            raise FitError(f"The model gave {len(predicted)} predictions for {len(rows)} rows.")
        check_finite(predicted)


def portable(error: Exception) -> Exception:
    """An exception that cannot cross between processes would break the whole pool."""
    try:
        pickle.loads(pickle.dumps(error))
    except Exception:
        return FitError(describe(error))
    return error
