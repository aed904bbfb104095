"""Runs batches of fits: serially, in threads or in processes, within a budget."""

import math
import time
import warnings
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures.process import BrokenProcessPool
from contextlib import closing, contextmanager
from contextvars import ContextVar
from typing import Literal, Self

import joblib
from joblib.externals.loky import reusable_executor

from biasvar.data.dataset import Dataset
from biasvar.engine.fits import Fit, Outcome, quiet_and_single_threaded, run_fit, run_fit_elsewhere
from biasvar.engine.progress import Bar
from biasvar.errors import FitError

# Seconds, measured on two cores with scikit-learn as the only heavy import.
START_WORKERS = 1.0
WARM_WORKERS = 0.06
SHORTEST_THREADED_FIT = 0.004
"""Shorter fits are mostly Python, and threads would only fight over its lock."""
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


class Engine:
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
        self._deadline = math.inf if budget is None else time.time() + budget
        self._bar = Bar(progress)
        self._spent_here = 0.0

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

    def run(self, data: Dataset, fits: Sequence[Fit], stage: str) -> list[Outcome]:
        """Return an outcome for each fit. They start in order, so put the vital ones first."""
        outcomes: list[Outcome] = []
        try:
            if fits and self.remaining:
                self._bar.show(stage, 0, len(fits))
                with quiet_and_single_threaded(), closing(self._stream(data, fits)) as stream:
                    for outcome in stream:
                        outcomes.append(outcome)
                        self._bar.show(stage, len(outcomes), len(fits))
        except KeyboardInterrupt:
            if not _partial.get():
                raise
            self.cut_short = "interrupt"
        except BrokenProcessPool as error:
            raise FitError(
                "A worker process died while fitting: the model crashed, or memory ran out. "
                "Try n_jobs=1, which needs less memory and shows the model's own message."
            ) from error
        outcomes += [Outcome()] * (len(fits) - len(outcomes))
        ran = sum(outcome.ok or outcome.error is not None for outcome in outcomes)
        self.fits += ran
        if ran < len(fits):
            self.cut_short = self.cut_short or "budget"
        return outcomes

    def _stream(self, data: Dataset, fits: Sequence[Fit]) -> Generator[Outcome]:
        backend: str | None = None
        done = 0
        if not _on_users_backend():
            backend, seconds = "serial", 0.0
            while done < len(fits) and (
                (backend := self._choose(data, fits[done:], seconds / max(done, 1))) == "serial"
            ):
                outcome = run_fit(data, fits[done], self._deadline)
                done, seconds = done + 1, seconds + outcome.seconds
                self._spent_here += outcome.seconds
                yield outcome
        if done == len(fits):
            return
        run = run_fit if backend == "threading" else run_fit_elsewhere
        parallel = joblib.Parallel(self._n_jobs, backend=backend, return_as="generator")
        outcomes = parallel(joblib.delayed(run)(data, fit, self._deadline) for fit in fits[done:])
        try:
            for outcome in outcomes:
                self._spent_here += outcome.seconds
                yield outcome
        finally:
            with warnings.catch_warnings(action="ignore"):
                outcomes.close()

    def _choose(self, data: Dataset, fits: Sequence[Fit], typical: float) -> str:
        """Pick a back end for the fits that are left, from the mean time of those done."""
        workers = min(joblib.effective_n_jobs(self._n_jobs), len(fits))
        if workers < 2:
            return "serial"
        threads = all(fit.recipe.thread_safe for fit in fits)
        if threads and math.prod(getattr(data.X, "shape", ())) >= LARGE_TABLE_CELLS:
            return "threading"
        saving = typical * len(fits) * (1 - 1 / workers)
        if _workers_are_warm():
            return "loky" if saving > WARM_WORKERS and typical > SHORTEST_THREADED_FIT else "serial"
        # Work already done stands in for the batches still to come.
        if saving + self._spent_here / 2 > 2 * START_WORKERS and self.remaining > 6 * START_WORKERS:
            return "loky"
        return "threading" if threads and typical > SHORTEST_THREADED_FIT else "serial"


def _on_users_backend() -> bool:
    backend, _ = joblib.parallel.get_active_backend()
    return not isinstance(backend, joblib.parallel.LokyBackend)


def _workers_are_warm() -> bool:
    return bool(getattr(reusable_executor._executor, "_processes", None))
