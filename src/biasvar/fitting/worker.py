"""One job: what is asked, how it is run and what comes back."""

import pickle
import signal
import time
import traceback
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import joblib
import sklearn

from biasvar.data.dataset import Dataset
from biasvar.estimate import Array
from biasvar.exceptions import FitError, describe
from biasvar.fitting.isolation import borrow_generators, isolation, one_fit, seeded_generators
from biasvar.losses import Output
from biasvar.models.spec import ModelSpec
from biasvar.models.training import (
    TrainingSet,
    query_features,
    training_set,
)

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Job(Generic[T]):
    """Give `procedure` a fresh model, the training set of `train` and the features of `queries`.

    The procedure must pickle, and must not return None. One that brings its own training set has
    an empty `train`, and gives its size as `rows`. A `timed` job never shares its process. `gap`
    is the context's, for any evaluation set that is held out of `train`.
    """

    spec: ModelSpec
    train: Array
    procedure: Callable[[Any, TrainingSet, Sequence[Any]], T]
    queries: tuple[Array, ...] = ()
    seed: int = 0
    output: Output = "values"
    rows: int = 0
    timed: bool = False
    gap: int = 0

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

    @property
    def ok(self) -> bool:
        return self.value is not None

    @property
    def ran(self) -> bool:
        return self.ok or self.error is not None


def run_job(data: Dataset, job: Job[T], config: dict[str, Any]) -> Outcome[T]:
    """Run a job inside `isolation`. A failure is returned, not raised.

    `config` is the caller's scikit-learn configuration, which other threads do not inherit.
    Unless the model is thread-safe, the caller must have borrowed the global generators.
    """
    start = time.perf_counter()
    seeded = nullcontext() if job.spec.thread_safe else seeded_generators(job.seed)
    try:
        with one_fit() as heard, sklearn.config_context(**config), seeded:
            training = training_set(data, job.train, job.spec, job.output, job.gap, job.queries)
            queries = [query_features(data, rows, job.train, job.spec) for rows in job.queries]
            value = job.procedure(job.spec.build(job.seed), training, queries)
    except Exception as error:
        return Outcome(error=portable(error), seconds=time.perf_counter() - start)
    except SystemExit as error:
        if _from_a_signal_handler(error):
            raise
        failure = FitError(f"The model called sys.exit({error.code!r}). Make it raise an error.")
        return Outcome(error=failure, seconds=time.perf_counter() - start)
    return Outcome(value, None, tuple(heard), time.perf_counter() - start)


def run_job_elsewhere(data: Dataset, job: Job[T], config: dict[str, Any]) -> Outcome[T]:
    """Run a job in a worker process, where no runner has prepared for it."""
    generators = nullcontext() if job.spec.thread_safe else borrow_generators()
    with generators, isolation, joblib.parallel_config(backend="sequential"):
        return run_job(data, job, config)


def _from_a_signal_handler(error: SystemExit) -> bool:
    """A program that exits from its handler of SIGTERM does so inside whatever is running."""
    handlers = [signal.getsignal(number) for number in signal.valid_signals()]
    codes = {getattr(handler, "__code__", None) for handler in handlers}
    return any(frame.f_code in codes for frame, _ in traceback.walk_tb(error.__traceback__))


def portable(error: Exception) -> Exception:
    """An exception that cannot cross between processes would break the whole pool."""
    try:
        pickle.loads(pickle.dumps(error))
    except Exception:
        return FitError(describe(error))
    return error
