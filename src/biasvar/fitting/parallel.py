"""Runs batches of fits: serially, in threads or in processes, within a budget."""

import math
import time
import warnings
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures.process import BrokenProcessPool
from contextlib import closing, contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any, Literal, Self

import joblib
import numpy as np
import sklearn
from joblib.externals.loky import reusable_executor

from biasvar.data.dataset import Dataset
from biasvar.data.frames import count_columns
from biasvar.exceptions import FitError
from biasvar.fitting.cluster import Shipments
from biasvar.fitting.progress import Bar
from biasvar.fitting.worker import (
    Fit,
    Outcome,
    quiet_and_single_threaded,
    run_fit,
    run_fit_elsewhere,
    start_fit,
)

# Seconds, measured on two cores with scikit-learn as the only heavy import.
START_WORKERS = 1.0
WARM_WORKERS = 0.06
SHORTEST_SHARED_FIT = 0.004
"""Shorter fits cost more to hand over than to run."""
LONG_FIT, LONG_FIT_ROWS = 0.03, 4_000
"""Fits of so many seconds and rows run as fast in threads, which need no start and no copies."""
LONGEST_IN_THREADS = 8.0
"""A longer batch is worth processes, which Ctrl-C can end."""
WORK_EXPONENT = 0.7
"""How a fit's time grows with its rows: between a fixed overhead and a pass over them."""
SMALL_TABLE_ROWS = 500
"""Up to here, no call into compiled code lasts long enough to hold up Ctrl-C."""
HANDFUL = 8
MIDDLING_TABLE_CELLS = 50_000
LARGE_TABLE_CELLS = 5_000_000
"""From here, threads win: they share the table, and fits spend their time outside Python."""

_partial = ContextVar("partial", default=False)


@contextmanager
def partial_on_interrupt() -> Iterator[None]:
    """Make Ctrl-C end the fitting as a spent budget does, keeping what was measured."""
    token = _partial.set(True)
    try:
        yield
    finally:
        _partial.reset(token)


class Runner:
    """Fits models for one call of the public interface. Use it as a context manager.

    Attributes
    ----------
    cut_short
        Why some fits were not run, if any were not.
    fits
        How many fits have been run.
    """

    def __init__(
        self,
        *,
        n_jobs: int | None = None,
        budget: float | None = None,
        progress: bool | None = None,
    ) -> None:
        self.cut_short: Literal["budget", "interrupt"] | None = None
        self.fits = 0
        self._n_jobs = -1 if n_jobs is None else n_jobs
        self._workers = _count_workers(self._n_jobs)
        self._deadline = math.inf if budget is None else time.time() + budget
        self._bar = Bar(progress)
        self._spent = 0.0
        self._shipments = Shipments()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._bar.close()

    @property
    def remaining(self) -> float:
        """Seconds left; infinite without a budget."""
        return 0.0 if self.cut_short == "interrupt" else max(self._deadline - time.time(), 0.0)

    @contextmanager
    def share(self, fraction: float) -> Iterator[None]:
        """Let a stage use only a fraction of the time that is left."""
        whole = self._deadline
        self._deadline = time.time() + fraction * self.remaining
        try:
            yield
        finally:
            self._deadline = whole

    def run(self, data: Dataset, fits: Sequence[Any], stage: str) -> list[Outcome[Any]]:
        """Return an outcome for each fit. They start in order, so put the vital ones first."""
        outcomes = [Outcome()] * len(fits)
        try:
            if fits and self.remaining:
                self._bar.show(stage, 0, len(fits))
                with quiet_and_single_threaded(), closing(self._stream(data, fits)) as stream:
                    for done, (index, outcome) in enumerate(stream, 1):
                        outcomes[index] = outcome
                        self._spent += outcome.seconds
                        self._bar.show(stage, done, len(fits))
        except KeyboardInterrupt:
            if not _partial.get():
                raise
            self.cut_short = "interrupt"
        except BrokenProcessPool as error:
            raise FitError(
                "A worker process died while fitting: the model crashed, or memory ran out. "
                "Try n_jobs=1, which needs less memory and shows the model's own message."
            ) from error
        ran = sum(outcome.ok or outcome.error is not None for outcome in outcomes)
        self.fits += ran
        if ran < len(fits):
            self.cut_short = self.cut_short or "budget"
        return outcomes

    def _stream(self, data: Dataset, fits: Sequence[Fit]) -> Generator[tuple[int, Outcome]]:
        task = (self._deadline, sklearn.get_config())
        threads = all(fit.spec.thread_safe for fit in fits)
        cells = len(data) * count_columns(data.X)
        compiled = threads and _leave_python(data, fits)
        waiting = deque(range(len(fits)))
        active, _ = joblib.parallel.get_active_backend()
        backend = None
        if isinstance(active, joblib.parallel.LokyBackend):  # the user has chosen none
            aside = threads and len(data) > SMALL_TABLE_ROWS
            if aside and self._all_at_once(fits, cells):
                started = [start_fit(data, fit, *task) for fit in fits]
                yield from enumerate(wait() for wait in started)
                return
            work = [fit.size**WORK_EXPONENT for fit in fits]
            left, timed, seconds = sum(work), 0.0, 0.0
            waiting.remove(cheapest := work.index(min(work)))
            waiting.appendleft(cheapest)
            while waiting:
                estimate = seconds * left / timed if timed else 0.0
                if backend := self._choose(len(waiting), estimate, threads, cells, compiled):
                    break
                index = waiting.popleft()
                given = (data, fits[index], *task)
                outcome = start_fit(*given)() if aside else run_fit(*given)
                left, timed = left - work[index], timed + work[index]
                seconds += outcome.seconds
                yield index, outcome
        if not waiting:
            return
        run = run_fit if backend == "threading" else run_fit_elsewhere
        table = self._shipments.handle(data, active)
        parallel = joblib.Parallel(self._n_jobs, backend, return_as="generator", batch_size=1)
        outcomes = parallel(joblib.delayed(run)(table, fits[index], *task) for index in waiting)
        try:
            yield from zip(waiting, outcomes, strict=True)
        finally:
            with warnings.catch_warnings(action="ignore"):
                outcomes.close()

    def _all_at_once(self, fits: Sequence[Fit], cells: int) -> bool:
        """A handful of fits share the cores best together: a timed first one idles the rest."""
        if len(fits) > HANDFUL or any(fit.timed or fit.spec.mostly_python for fit in fits):
            return False
        unlimited = self._n_jobs == -1 and self._workers > 1 and self._deadline == math.inf
        return unlimited and MIDDLING_TABLE_CELLS <= cells < LARGE_TABLE_CELLS

    def _choose(
        self, fits: int, seconds: float, threads: bool, cells: int, compiled: bool
    ) -> str | None:
        """Pick a back end for fits that would take `seconds` in turn, or None to go on in turn."""
        if self._workers < 2 or fits < 2:
            return None
        if threads and cells >= LARGE_TABLE_CELLS:
            return "threading"
        if seconds / fits < SHORTEST_SHARED_FIT:
            return None
        if compiled and fits * LONG_FIT < seconds < LONGEST_IN_THREADS:
            return "threading"
        saving = seconds * (1 - 1 / min(self._workers, fits))
        if _workers_are_warm():
            return "loky" if saving > WARM_WORKERS else None
        # Work already done stands in for the batches still to come.
        if saving + self._spent / 2 > 2 * START_WORKERS and self.remaining > 6 * START_WORKERS:
            return "loky"
        return "threading" if threads else None


def _leave_python(data: Dataset, fits: Sequence[Fit]) -> bool:
    """Say whether the fits work on enough plain numbers to spend their time in compiled code."""
    if not isinstance(data.X, np.ndarray) or data.X.dtype.kind not in "biuf":
        return False
    long = np.mean([fit.size for fit in fits]) >= LONG_FIT_ROWS
    return bool(long) and not any(fit.spec.mostly_python for fit in fits)


@cache
def _count_workers(n_jobs: int) -> int:
    return n_jobs if n_jobs > 0 else max(joblib.cpu_count() + 1 + n_jobs, 1)


def _workers_are_warm() -> bool:
    return bool(getattr(reusable_executor._executor, "_processes", None))
