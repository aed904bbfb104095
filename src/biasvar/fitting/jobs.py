"""One job: what is asked, what comes back, and how it runs without disturbing the program.

Warnings, standard streams, BLAS and the global random generators belong to the whole process.
"""

import inspect
import pickle
import random
import signal
import sys
import threading
import traceback
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from functools import lru_cache, partial
from types import FrameType
from typing import Any, Generic, TextIO, TypeVar

import joblib
import numpy as np
import sklearn
from threadpoolctl import ThreadpoolController

from biasvar.data.dataset import Dataset
from biasvar.estimate import Array
from biasvar.exceptions import FitError, describe
from biasvar.fitting.processes import Worker
from biasvar.losses import Output
from biasvar.models.spec import ModelSpec
from biasvar.models.training import TrainingSet, query_features, training_set

T = TypeVar("T")

_fit = threading.local()
"""Has the attribute `warnings` in a thread that is running a job."""
_generators = threading.Lock()


@dataclass(frozen=True, eq=False)
class Job(Generic[T]):
    """Give `procedure` a fresh model, the training set of `train` and the features of `queries`.

    The procedure must pickle, and must not return None. One that brings its own training set has
    an empty `train`. A `timed` job never shares its process. `gap` is the context's, for any
    evaluation set that is held out of `train`.
    """

    spec: ModelSpec
    train: Array
    procedure: Callable[[Any, TrainingSet, Sequence[Any]], T]
    queries: Sequence[Array] = ()
    seed: int = 0
    output: Output = "values"
    timed: bool = False
    gap: int = 0


@dataclass(frozen=True, eq=False)
class Outcome(Generic[T]):
    """What a job returned; or nothing, with the `error`, or because time ran out."""

    value: T | None = None
    error: Exception | None = None
    warnings: tuple[str, ...] = ()

    @property
    def ok(self) -> bool:
        return self.value is not None

    @property
    def ran(self) -> bool:
        return self.ok or self.error is not None


def run_job(job: Job[T], data: Dataset, worker: Worker | None = None) -> Outcome[T]:
    """Run a job in this thread, or send it with its rows to `worker`. A failure is returned.

    This thread must be inside `isolation` and, to run a model that is not thread-safe, must have
    borrowed the global generators.
    """
    try:
        training = training_set(data, job.train, job.spec, job.output, job.gap, job.queries)
        queries = [query_features(data, rows, job.train, job.spec) for rows in job.queries]
    except Exception as error:
        return Outcome(error=portable(error))
    if worker is None:
        return _run(job, training, queries)
    return worker.call(partial(elsewhere, sklearn.get_config(), _run, job, training, queries))


def elsewhere(
    config: dict[str, Any], run: Callable[..., Outcome[T]], job: Job[T], *rows: Any
) -> Outcome[T]:
    """Call `run` in a process that no runner has prepared, with scikit-learn's `config`."""
    with (
        nullcontext() if job.spec.thread_safe else borrow_generators(),
        isolation,
        sklearn.config_context(**config),
        joblib.parallel_config(backend="sequential"),
    ):
        return run(job, *rows)


def _run(job: Job[T], training: TrainingSet, queries: Sequence[Any]) -> Outcome[T]:
    _fit.warnings = {}
    try:
        with (
            _thread_pools(len(sys.modules)).limit(limits=1, user_api="openmp"),
            nullcontext() if job.spec.thread_safe else seeded_generators(job.seed),
        ):
            value = job.procedure(job.spec.build(job.seed), training, queries)
        return Outcome(value, warnings=tuple(_fit.warnings))
    except Exception as error:
        return Outcome(error=portable(error))
    except SystemExit as error:
        if _from_a_signal_handler(error):
            raise
        message = f"The model called sys.exit({error.code!r}). Make it raise an error."
        return Outcome(error=FitError(message))
    finally:
        del _fit.warnings


def _from_a_signal_handler(error: SystemExit) -> bool:
    """A program that exits from its handler of SIGTERM does so inside whatever is running."""
    handlers = [signal.getsignal(number) for number in signal.valid_signals()]
    codes = {getattr(handler, "__code__", None) for handler in handlers}
    return any(frame.f_code in codes for frame, _ in traceback.walk_tb(error.__traceback__))


def portable(error: Exception) -> Exception:
    """Return the error, or its description if it cannot cross between processes."""
    try:
        pickle.loads(pickle.dumps(error))
    except Exception:
        return FitError(describe(error))
    return error


def _in_a_fit() -> bool:
    return hasattr(_fit, "warnings")


class _MatchesInAFit(type):
    def __subclasscheck__(cls, category: type) -> bool:
        return _in_a_fit()


class _FromAFit(Warning, metaclass=_MatchesInAFit):
    """As the category of a filter, this matches every warning from a fit and no others."""


def _from_keras_callbacks(write: FrameType | None) -> bool:
    """Keras draws a fit's progress from a pool of threads of its own."""
    caller = write and write.f_back
    pooled = threading.current_thread().name.startswith("ThreadPoolExecutor")
    return bool(pooled and caller and caller.f_globals.get("__name__", "").startswith("keras."))


class _MutedInFits:
    """A standard stream that drops what fits write, and passes on what other threads write."""

    def __init__(self, stream: TextIO) -> None:
        self.stream = stream

    def write(self, text: str) -> int:
        dropped = _in_a_fit() or _from_keras_callbacks(inspect.currentframe())
        return len(text) if dropped else self.stream.write(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.stream, name)


class _Isolation:
    """Entered by every call, in any thread. The first sets it up and the last takes it down."""

    def __init__(self) -> None:
        self._lock, self._calls, self._undo = threading.Lock(), 0, ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._calls:
                self._undo = _isolate()
            self._calls += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._calls -= 1
            if not self._calls:
                self._undo.close()


isolation = _Isolation()


def _isolate() -> ExitStack:
    """One BLAS thread keeps sums in one order, so that results do not depend on ``n_jobs``."""
    with ExitStack() as stack:
        stack.enter_context(_thread_pools(len(sys.modules)).limit(limits=1, user_api="blas"))
        stack.enter_context(warnings.catch_warnings())
        warnings.simplefilter("always", _FromAFit)
        warnings.showwarning = _recording(warnings.showwarning)
        for name in ("stdout", "stderr"):
            stack.enter_context(_muted(name))
        # MLflow's documented switch, autolog(disable=True), forgets the user's settings. This
        # one is what its own integrations use, but is undocumented, so it may go away.
        autologging: Any = sys.modules.get("mlflow.utils.autologging_utils")
        if hasattr(autologging, "disable_autologging"):
            stack.enter_context(autologging.disable_autologging())
        return stack.pop_all()


def _recording(show: Callable[..., None]) -> Callable[..., None]:
    def record(message: Warning, *rest: Any, **named: Any) -> None:
        if _in_a_fit():
            _fit.warnings[describe(message)] = None
        else:
            show(message, *rest, **named)

    return record


@contextmanager
def _muted(name: str) -> Iterator[None]:
    muted = _MutedInFits(getattr(sys, name))
    if muted.stream is not None:
        setattr(sys, name, muted)
    try:
        yield
    finally:
        if getattr(sys, name) is muted:  # else another thread has redirected it since
            setattr(sys, name, muted.stream)


@lru_cache(maxsize=1)
def _thread_pools(modules: int) -> ThreadpoolController:
    """Finding the thread pools takes milliseconds, so look again only after new imports."""
    return ThreadpoolController()


def borrow_generators(timeout: float = -1) -> ExitStack:
    """Take sole use of the global generators. Closing the result puts them back as they were.

    It may be closed while a fit still runs, so that a hung fit does not hold up the next.
    """
    if not _generators.acquire(timeout=timeout):
        raise TimeoutError
    stack = ExitStack()
    stack.callback(_generators.release)
    stack.callback(random.setstate, random.getstate())
    stack.callback(np.random.set_state, np.random.get_state())  # noqa: NPY002
    return stack


@contextmanager
def seeded_generators(seed: int) -> Iterator[None]:
    """Seed the global generators, which must have been borrowed, and those of any framework."""
    random.seed(seed)
    np.random.seed(seed % 2**32)  # noqa: NPY002
    with ExitStack() as stack:
        if torch := sys.modules.get("torch"):
            stack.enter_context(torch.random.fork_rng(devices=[]))
            stack.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(1)
            torch.manual_seed(seed)
        if keras := sys.modules.get("keras"):
            keras.utils.set_random_seed(seed)
        yield
