"""Gives jobs the cores of this machine.

A job runs in an idle worker process if there is one, and otherwise in a thread. A worker starts
whenever threads have wasted `WASTE_PER_WORKER` more seconds, waiting for Python's lock or for their
turn at the global generators. So a short program never pays for workers, nor does one whose fits
spend their time in compiled code. A job too quick to hand over is run by the caller.

Under a deadline a job waits for a worker, since only a process can be ended at any moment. Threads
stand in only if the first worker is slow to start, so that a short budget still buys some fits.
"""

import ctypes
import multiprocessing
import os
import sys
import threading
import time
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import ExitStack, suppress
from contextvars import copy_context
from dataclasses import dataclass, field
from functools import cache, partial
from importlib import import_module
from typing import Any
from weakref import WeakSet

import joblib
import sklearn

from biasvar.data.dataset import Dataset
from biasvar.data.frames import count_columns
from biasvar.exceptions import FitError
from biasvar.fitting.jobs import Job, Outcome, borrow_generators, run_job
from biasvar.fitting.processes import CannotSend, Worker
from biasvar.models.spec import ModelSpec

WASTE_PER_WORKER = 0.5
"""Seconds: about a third of what a worker takes to start, which it does on an idle core."""
QUICK = 0.004
"""Seconds. Handing a job over takes up to a millisecond, which would be a quarter of it."""
QUICK_ALONE = 0.1
"""The same on one core, where a thread serves only to keep Ctrl-C prompt."""
POLL_SECONDS = 0.02
"""How often a batch that is waiting looks at the clock, and for a core that another has freed."""
LARGE_TABLE_CELLS = 5_000_000
"""From here, rows are copied to a worker only for jobs that threads cannot serve."""
UNWIND_SECONDS = 0.3
"""How long a call waits for the threads that it has stopped."""

cpu_count = cache(joblib.cpu_count)
_starting: list[Future[None]] = []
"""The workers that any call has started and that are not yet ready."""

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_starting.clear)


@dataclass(eq=False)
class Running:
    """A job that has started. Its future gives None if the job must be started again."""

    future: Future[Outcome[Any] | None]
    stop: Callable[[], object]
    held: ExitStack = field(default_factory=ExitStack)

    def outcome(self) -> Outcome[Any] | None:
        """Return the result of a job that is done, and give back what it held."""
        with self.held:
            return self.future.result()

    def end(self) -> None:
        """Stop the job if it is still running, and give back what it held."""
        with self.held:
            if not self.future.done():
                self.stop()


class Cores:
    """Starts jobs on at most `count` cores. Under a `deadline`, none runs in the calling thread."""

    wasted = 0.0
    """Seconds since a worker was last started. All calls add to it, as all share the workers."""

    def __init__(self, count: int, *, processes: bool, deadline: bool) -> None:
        self.count, self._deadline = count, deadline
        self._most_workers = count if deadline else count - 1
        # A pool's worker has its share of the cores already, and a frozen program has no Python.
        if not processes or multiprocessing.current_process().daemon or hasattr(sys, "frozen"):
            self._most_workers = 0
        self._lock = threading.Lock()
        self._here: list[Job[Any]] = []
        self._away: list[Any] = []  # workers that are fitting, and futures of those starting
        self._threads: WeakSet[Future[Any]] = WeakSet()
        self._unsendable: set[ModelSpec] = set()
        self._quick: dict[Hashable, bool] = {}
        self._blocked_since: float | None = None
        self._awaits_first_worker = deadline

    def warm_up(self, specs: Sequence[ModelSpec], timeout: float) -> None:
        """Unless a worker is idle, start them all and wait for the first."""
        if worker := Worker.take_idle():
            worker.leave()
        elif self._most_workers:
            for _ in range(self._most_workers - len(_starting)):
                self._start_worker(specs)
            wait(list(_starting), min(timeout, threading.TIMEOUT_MAX), FIRST_COMPLETED)

    def start(self, data: Dataset, job: Job[Any], deadline: float, odd: bool) -> Running | None:
        """Start a job, or return None if it must wait for a core.

        An `odd` job would be left to run alone. It shares the cores with the others instead, if
        they are all the machine's: five folds on two cores then take 2.5 turns, not 3.
        """
        quick = self._quick.get(_kind(job)) and not self._deadline
        with self._lock:
            blocked_since, self._blocked_since = self._blocked_since, None
            away = 0 if self._awaits_first_worker else len(self._away)
            free = self.count - len(self._here) - away
            shares = odd and job.spec.thread_safe and _is_small(data) and not self._deadline
            if free < (0 if shares and 1 < self.count == cpu_count() else 1):
                return None
            if free and not quick and self._may_send(data, job):
                if worker := Worker.take_idle():
                    self._awaits_first_worker = False
                    return self._in_worker(worker, data, job)
                wanted = self._deadline or Cores.wasted >= WASTE_PER_WORKER
                if wanted and len(_starting) < self._most_workers:
                    self._start_worker([job.spec])
                    return None
                if self._deadline and not self._awaits_first_worker:
                    return None
            if (held := self._admit(job)) is None:
                self._blocked_since = now = time.monotonic()
                Cores.wasted += free * (now - (blocked_since or now))
                return None
        # With one core, the user's own code runs in the user's own thread.
        if quick or (self.count == 1 and not (self._deadline or job.spec.thread_safe)):
            with held:
                done: Future[Outcome[Any] | None] = Future()
                done.set_result(self._run_here(data, job))
                return Running(done, done.cancel)
        future, stop = in_thread(partial(self._run_here, data, job))
        self._threads.add(future)
        return Running(future, stop, held)

    def check(self) -> None:
        """This machine's cores cannot go away, as a cluster's can."""

    def close(self) -> None:
        wait(list(self._threads), UNWIND_SECONDS)

    def _may_send(self, data: Dataset, job: Job[Any]) -> bool:
        if len(self._away) >= self._most_workers or job.spec in self._unsendable:
            return False
        return _is_small(data) or self._deadline or job.timed or not job.spec.thread_safe

    def _admit(self, job: Job[Any]) -> ExitStack | None:
        """Reserve what a job needs in this process, or return None if another is in its way."""
        for other in list(self._here):
            # Python's lock would distort a timed job.
            if job.timed or other.timed or not (job.spec.thread_safe or other.spec.thread_safe):
                return None
        try:
            held = ExitStack() if job.spec.thread_safe else borrow_generators(POLL_SECONDS)
        except TimeoutError:  # a call in another thread has them
            return None
        self._here.append(job)
        held.callback(self._here.remove, job)
        return held

    def _run_here(self, data: Dataset, job: Job[Any]) -> Outcome[Any]:
        began, worked = time.perf_counter(), time.thread_time()
        outcome = run_job(job, data)
        seconds = time.perf_counter() - began
        Cores.wasted += seconds - (time.thread_time() - worked)
        self._quick[_kind(job)] = seconds < (QUICK if self.count > 1 else QUICK_ALONE)
        return outcome

    def _in_worker(self, worker: Worker, data: Dataset, job: Job[Any]) -> Running:
        def run() -> Outcome[Any] | None:
            try:
                return run_job(job, data, worker)
            except CannotSend:
                self._unsendable.add(job.spec)
                return None

        running = Running(in_thread(run)[0], worker.kill)
        self._away.append(worker)
        running.held.callback(self._away.remove, worker)
        running.held.callback(worker.leave)
        return running

    def _start_worker(self, specs: Sequence[ModelSpec]) -> None:
        """A worker holds a core while it starts, and is idle once it has made its slow imports."""

        def start() -> None:
            try:
                worker = Worker()
                worker.call(partial(import_module, "biasvar.fitting.predictions"))
                with suppress(CannotSend):
                    worker.call(partial(len, specs))  # unpickling imports the models' packages
                worker.leave()
            except (OSError, FitError, CannotSend):  # this system cannot run workers
                self._most_workers = 0

        Cores.wasted = 0.0
        future, _ = in_thread(start)
        for pending in (self._away, _starting):
            pending.append(future)
            future.add_done_callback(pending.remove)


def _is_small(data: Dataset) -> bool:
    return len(data) * count_columns(data.X) < LARGE_TABLE_CELLS


def _kind(job: Job[Any]) -> Hashable:
    """Jobs of one kind take about as long as each other."""
    return job.spec, len(job.train).bit_length()


class _Stopped(BaseException):
    """Raised inside a thread whose result is no longer wanted."""


def in_thread(function: Callable[[], Any]) -> tuple[Future[Any], Callable[[], None]]:
    """Start a function, with the caller's settings, in a thread that lets Python exit.

    Return its future, and a function that stops it as soon as it is next in Python code.
    """
    future: Future[Any] = Future()
    config = sklearn.get_config()

    def run() -> None:
        with suppress(_Stopped), sklearn.config_context(**config):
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
