"""Runs batches of jobs within a budget, on this machine's cores or on a cluster, with progress."""

import itertools
import math
import shutil
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, wait
from contextlib import ExitStack, closing, contextmanager
from contextvars import ContextVar
from typing import Any, Literal, Self, TypeVar

import joblib

from biasvar.data.dataset import Dataset
from biasvar.fitting.cluster import Cluster
from biasvar.fitting.cores import POLL_SECONDS, Cores, Running, cpu_count, in_thread
from biasvar.fitting.jobs import Job, Outcome, isolation
from biasvar.models.spec import ModelSpec
from biasvar.resampling.splits import FOLDS

T = TypeVar("T")
U = TypeVar("U")

START_ALLOWANCE = 1.5
"""Seconds of waiting for the first worker that a budget does not count, lest a small one buy no
fits. It comes out of the two seconds by which a call may overrun."""
BAR_DELAY = 0.5
"""Seconds before a bar that nobody asked for appears."""
REDRAW_SECONDS = 0.1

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
    """Runs the jobs of one call of the public interface. Use it as a context manager.

    Attributes
    ----------
    cut_short
        Why some jobs were not run, if any were not.
    fits
        How many jobs have been run.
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
        self._deadline = math.inf if budget is None else time.time() + budget
        self._last_start = self._deadline
        self._bar = Bar(progress)
        self._place = _place_for(n_jobs or -1, deadline=math.isfinite(self._deadline))

    def __enter__(self) -> Self:
        self._undo = ExitStack()
        self._undo.enter_context(isolation)
        self._undo.enter_context(closing(self._bar))
        self._undo.enter_context(closing(self._place))
        return self

    def __exit__(self, *_: object) -> None:
        self._undo.close()

    @property
    def remaining(self) -> float:
        """Seconds left in which to start jobs; infinite without a budget."""
        return 0.0 if self.cut_short == "interrupt" else max(self._last_start - time.time(), 0.0)

    def warm_up(self, specs: Sequence[ModelSpec]) -> None:
        """Under a budget, have a worker ready for these models before the time is shared out."""
        if math.isfinite(self._deadline) and isinstance(self._place, Cores):
            began = time.time()
            self._place.warm_up(specs, self.remaining / 4 + START_ALLOWANCE)
            self._deadline += min(time.time() - began, START_ALLOWANCE)
            self._last_start = self._deadline

    @contextmanager
    def share(self, fraction: float) -> Iterator[None]:
        """Let a stage use only a fraction of the time that is left."""
        whole = self._last_start
        if math.isfinite(whole):
            self._last_start = time.time() + fraction * self.remaining
        try:
            yield
        finally:
            self._last_start = whole

    def together(
        self, first: Callable[[], T], second: Callable[[], U], share: float
    ) -> tuple[T, U]:
        """Run two independent stages, so that each uses the cores which the other leaves idle.

        Under a budget they take turns, and `first` gets that `share` of the time.
        """
        one_core = isinstance(self._place, Cores) and self._place.count == 1
        if one_core or math.isfinite(self._deadline):
            with self.share(share):
                found = first()
            return found, second()
        other, _ = in_thread(second)
        try:
            found = first()
            with self._interruptible():
                wait([other])
            return found, other.result()
        except BaseException:
            self.cut_short = "interrupt"  # which ends the other stage's jobs
            wait([other], timeout=1)
            raise

    def run(self, data: Dataset, jobs: Sequence[Job[T]], stage: str) -> list[Outcome[T]]:
        """Return an outcome for each job. They start in order, so put the vital ones first."""
        outcomes: list[Outcome[T]] = [Outcome()] * len(jobs)
        if jobs and self.remaining:
            with (
                self._interruptible(),
                self._bar.stage(stage, len(jobs)) as advance,
                closing(self._as_completed(data, jobs)) as completed,
            ):
                for index, outcome in completed:
                    outcomes[index] = outcome
                    self.fits += outcome.ran
                    advance()
        if not all(outcome.ran for outcome in outcomes):
            self.cut_short = self.cut_short or "budget"
        return outcomes

    @contextmanager
    def _interruptible(self) -> Iterator[None]:
        try:
            yield
        except KeyboardInterrupt:
            if not _partial.get():
                raise
            self.cut_short = "interrupt"

    def _as_completed(
        self, data: Dataset, jobs: Sequence[Job[T]]
    ) -> Generator[tuple[int, Outcome[T]]]:
        waiting = deque(range(len(jobs)))
        started: dict[int, Running] = {}
        # A stage that has results may run over its share, but leaves the next half of its own.
        end, end_with_results = self._deadline, (self._last_start + self._deadline) / 2
        try:
            while started or (waiting and self.remaining):
                if self.cut_short == "interrupt" or time.time() >= end:
                    return
                job = jobs[waiting[0]] if waiting and self.remaining else None
                odd = len(waiting) == 1 and len(jobs) <= FOLDS
                if job and (running := self._place.start(data, job, self._last_start, odd)):
                    started[waiting.popleft()] = running
                    if not running.future.done():
                        continue
                if started:
                    wait([one.future for one in started.values()], POLL_SECONDS, FIRST_COMPLETED)
                else:
                    time.sleep(POLL_SECONDS / 4)
                self._place.check()
                for index in [index for index, one in started.items() if one.future.done()]:
                    if (outcome := started.pop(index).outcome()) is None:
                        waiting.appendleft(index)
                        continue
                    end = end_with_results if outcome.ok else end
                    yield index, outcome
        finally:
            for running in started.values():
                running.end()


def _place_for(n_jobs: int, *, deadline: bool) -> Cores | Cluster:
    """Follow `joblib.parallel_config` where it names a cluster, or rules out processes."""
    with joblib.parallel_config() as config:
        backend: Any = config["backend"]
    if hasattr(getattr(backend, "client", None), "get_executor"):
        return Cluster(backend.client, backend.wait_for_workers_timeout)
    count = n_jobs if n_jobs > 0 else max(cpu_count() + 1 + n_jobs, 1)
    return Cores(count, processes=not getattr(backend, "uses_threads", False), deadline=deadline)


class Bar:
    """Counts the fits of the oldest running stage, by default only in a terminal or a notebook."""

    def __init__(self, wanted: bool | None) -> None:
        shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
        self._notebook = hasattr(shell, "kernel")
        watched = self._notebook or (sys.stderr is not None and sys.stderr.isatty())
        self._wanted = watched if wanted is None else wanted
        self._due = time.monotonic() + (0 if wanted else BAR_DELAY)
        self._stages: list[object] = []
        self._lock = threading.Lock()
        self._output: Any = None
        self._shown = ""

    @contextmanager
    def stage(self, name: str, total: int) -> Iterator[Callable[[], None]]:
        """Give a function to call after each of `total` fits."""
        began, counter = time.monotonic(), itertools.count()

        def advance() -> None:
            done, now = next(counter), time.monotonic()
            if self._wanted and counter is self._stages[0] and now >= self._due:
                from tqdm import tqdm

                self._due = now + REDRAW_SECONDS
                width = min(shutil.get_terminal_size().columns - 1, 100)
                self._show(
                    tqdm.format_meter(done, total, now - began, width, name, ascii=" #", unit="fit")
                )

        self._stages.append(counter)
        try:
            advance()  # draws the empty bar
            yield advance
        finally:
            self._stages.remove(counter)

    def close(self) -> None:
        self._wanted = False
        if self._shown:
            self._show("")

    def _show(self, text: str) -> None:
        """A notebook keeps every write to a stream, so there one display is updated in place."""
        with self._lock:
            if not self._notebook:
                print(f"\r{text:{len(self._shown)}}", end="\r", file=sys.stderr, flush=True)
            elif self._output is None:
                display = sys.modules["IPython"].display.display
                self._output = display({"text/plain": text}, raw=True, display_id=True)
            else:
                self._output.update({"text/plain": text}, raw=True)
            self._shown = text
