"""Gives jobs the cores of this machine.

There is one rule. Jobs run in threads, which cost nothing to start and share the table. Whenever
threads have wasted `WASTE_PER_WORKER` more seconds, waiting for Python's lock or for their turn at
the global generators, one more core goes to a worker process. So a small call never pays for
workers, nor does one whose fits spend their time in compiled code.

Under a deadline, a job that could hold Python's lock past it always goes to a worker.
"""

import ctypes
import multiprocessing
import os
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import AbstractContextManager, ExitStack, nullcontext, suppress
from contextvars import copy_context
from dataclasses import dataclass, field
from functools import partial
from typing import Any
from weakref import WeakSet

from scipy import sparse

from biasvar.data.dataset import Dataset
from biasvar.data.frames import count_columns
from biasvar.fitting.isolation import borrow_generators
from biasvar.fitting.processes import CannotSend, Worker
from biasvar.fitting.worker import Job, Outcome, run_job
from biasvar.models.family import kind_of
from biasvar.models.spec import ModelSpec

WASTE_PER_WORKER = 0.5
"""Seconds: about a third of what a worker takes to start, which it does on an idle core."""
QUICK = 0.004
"""Seconds. Jobs shorter than this cost more to hand over than to run."""
POLL_SECONDS = 0.02
"""How often a batch that is waiting looks at the clock, and for a core that another has freed."""
LARGE_TABLE_CELLS = 5_000_000
"""From here, a table is copied to workers only for jobs that cannot run side by side in threads."""
LONG_FACTORIZATION = 2e10
"""Rows times columns squared of a matrix that takes about a second to factorize."""
UNWIND_SECONDS = 0.3
"""How long a call waits for the threads that it has stopped."""


@dataclass(eq=False)
class Running:
    """A job that has started. Its future gives None if the job must be started again."""

    future: Future[Outcome[Any] | None]
    stop: Callable[[], object] = lambda: None
    held: ExitStack = field(default_factory=ExitStack)
    explained: Callable[[], AbstractContextManager[None]] = nullcontext

    def outcome(self) -> Outcome[Any] | None:
        """Return the result of a job that is done, and give back what it held."""
        with self.held, self.explained():
            return self.future.result()

    def end(self) -> None:
        """Stop the job if it is still running, and give back what it held."""
        if not self.future.done():
            self.stop()
        self.held.close()


class Cores:
    """Starts jobs on at most `count` cores. Under a `deadline`, none runs in the calling thread."""

    def __init__(self, count: int, *, processes: bool, deadline: bool) -> None:
        self.count, self._deadline = count, deadline
        self._processes = processes and not multiprocessing.current_process().daemon
        self._lock = threading.RLock()
        self._here: list[Job[Any]] = []
        self._workers: dict[Worker, Job[Any] | None] = {}
        self._threads: WeakSet[Future[Any]] = WeakSet()
        self._wasted = 0.0
        self._blocked_since: float | None = None
        self._seconds: dict[tuple[ModelSpec, int], float] = {}
        self._unsendable: set[ModelSpec] = set()

    def start(
        self, data: Dataset, job: Job[Any], config: dict[str, Any], deadline: float
    ) -> Running | None:
        """Start a job, or return None if it must wait for a core."""
        quick = self._seconds.get(_kind(job), QUICK) < QUICK
        with self._lock:
            sendable = self._processes and not quick and job.spec not in self._unsendable
            apart = sendable and self._deadline and _may_hold_the_lock(data, job)
            sendable = apart or (sendable and _worth_a_copy(data, job))
            worker = self._free_worker(job, apart) if sendable else None
            busy = sum(one.starting or bool(its) for one, its in self._workers.items())
            if (free := self.count - busy - len(self._here)) <= 0:
                return None
            if worker is not None:
                self._blocked_since = None
                return self._in_worker(worker, data, job, config)
            if apart or (held := self._admit(job, quick)) is None:
                self._count_idle_time(free if sendable else 0)
                return None
            self._blocked_since = None
        run = partial(self._run_here, data, job, config)
        # With one core, the user's own code runs in the user's own thread.
        if not self._deadline and (quick or (self.count == 1 and not job.spec.thread_safe)):
            with held:
                done: Future[Outcome[Any] | None] = Future()
                done.set_result(run())
                return Running(done)
        future, stop = in_thread(run)
        self._threads.add(future)
        return Running(future, stop, held)

    def check(self) -> None:
        """This machine's cores cannot go away, as a cluster's can."""

    def close(self) -> None:
        wait(list(self._threads), UNWIND_SECONDS)
        for worker in list(self._workers):
            # Python waits for a starting worker before it exits, which would pass the deadline.
            if worker.ready or (worker.starting and not self._deadline):
                worker.leave()
            else:
                worker.kill()

    def _admit(self, job: Job[Any], quick: bool) -> ExitStack | None:
        """Reserve what a job needs in this process, or return None if another is in its way."""
        for other in list(self._here):
            # Python's lock would distort a timed job, and make quick jobs slower than in turn.
            if job.timed or other.timed or (quick and other.spec is job.spec):
                return None
            if not (job.spec.thread_safe or other.spec.thread_safe):
                return None
        try:
            held = ExitStack() if job.spec.thread_safe else borrow_generators(POLL_SECONDS)
        except TimeoutError:  # a call in another thread has them
            return None
        self._here.append(job)
        held.callback(self._here.remove, job)
        return held

    def _count_idle_time(self, cores: int) -> None:
        now = time.monotonic()
        self._wasted += cores * (now - (self._blocked_since or now))
        self._blocked_since = now

    def _free_worker(self, job: Job[Any], needed: bool) -> Worker | None:
        """This process keeps one core, unless the job needs a worker."""
        if not all(one.starting or one.ready for one in self._workers):
            self._processes = False  # one could not start
        elif len(self._workers) < self.count - (not needed):
            if worker := Worker.take_idle():
                self._workers[worker] = None
            elif (needed and not self._workers) or (
                self._wasted >= WASTE_PER_WORKER and not _overloaded()
            ):
                self._wasted = max(self._wasted - WASTE_PER_WORKER, 0)
                self._add_worker(job)
        return next((one for one, its in self._workers.items() if one.ready and not its), None)

    def _add_worker(self, job: Job[Any]) -> None:
        try:
            self._workers[Worker(job)] = None
        except CannotSend:
            self._unsendable.add(job.spec)
        except (OSError, NotImplementedError):  # this system allows no more processes
            self._processes = False

    def _run_here(self, data: Dataset, job: Job[Any], config: dict[str, Any]) -> Outcome[Any]:
        start = time.thread_time()
        outcome = run_job(data, job, config)
        self._seconds[_kind(job)] = outcome.seconds
        self._wasted += max(outcome.seconds - (time.thread_time() - start), 0)
        return outcome

    def _in_worker(
        self, worker: Worker, data: Dataset, job: Job[Any], config: dict[str, Any]
    ) -> Running:
        def run() -> Outcome[Any] | None:
            try:
                outcome = worker.run(data, job, config)
            except CannotSend:
                self._unsendable.add(job.spec)
                return None
            self._seconds[_kind(job)] = outcome.seconds
            return outcome

        def release() -> None:
            with self._lock:
                if future.done() and future.exception() is None:
                    self._workers[worker] = None
                else:
                    del self._workers[worker]
                    worker.kill()

        self._workers[worker] = job
        future, _ = in_thread(run)
        running = Running(future)
        running.held.callback(release)
        return running


def _overloaded() -> bool:
    """Threads wait on an overloaded machine too, but there a worker finds no idle core."""
    return hasattr(os, "getloadavg") and os.getloadavg()[0] > 2 * (os.cpu_count() or 1)


def _worth_a_copy(data: Dataset, job: Job[Any]) -> bool:
    small = len(data) * count_columns(data.X) < LARGE_TABLE_CELLS
    return small or job.timed or not job.spec.thread_safe


def _may_hold_the_lock(data: Dataset, job: Job[Any]) -> bool:
    """SciPy keeps Python's lock while it factorizes a kernel, or a linear model's features."""
    dense_columns = 0 if sparse.issparse(data.X) else min(count_columns(data.X), job.size)
    kind = kind_of(job.spec.example)
    columns = {"kernel": job.size, "linear": dense_columns}.get(kind, 0)
    return job.size * columns**2 > LONG_FACTORIZATION


def _kind(job: Job[Any]) -> tuple[ModelSpec, int]:
    """Jobs of one kind take about as long as each other."""
    return job.spec, job.size.bit_length()


class _Stopped(BaseException):
    """Raised inside a thread whose result is no longer wanted."""


def in_thread(function: Callable[[], Any]) -> tuple[Future[Any], Callable[[], None]]:
    """Start a function in a thread that will not keep Python from exiting.

    Return its future, and a function that stops it as soon as it is next in Python code.
    """
    future: Future[Any] = Future()

    def run() -> None:
        with suppress(_Stopped):
            try:
                future.set_result(function())
            except BaseException as error:
                future.set_exception(error)

    def stop() -> None:
        if thread.ident is not None and thread.is_alive():
            ident, error = ctypes.c_ulong(thread.ident), ctypes.py_object(_Stopped)
            ctypes.pythonapi.PyThreadState_SetAsyncExc(ident, error)

    thread = threading.Thread(target=copy_context().run, args=(run,), daemon=True)
    thread.start()
    return future, stop
