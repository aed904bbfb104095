"""Worker processes, which outlive a call so that the next need not start them again.

Each has an executor of its own, so that one can be ended without losing the work of the others.
This module imports little: a worker must stop listening to Ctrl-C before its slow imports.
"""

from __future__ import annotations

import os
import pickle
import signal
import threading
import time
from collections import deque
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from importlib import import_module
from typing import TYPE_CHECKING, Any
from uuid import UUID, uuid4
from weakref import WeakKeyDictionary

import cloudpickle
from joblib.externals.loky import ProcessPoolExecutor

from biasvar.exceptions import FitError

if TYPE_CHECKING:
    from biasvar.data.dataset import Dataset
    from biasvar.fitting.worker import Job, Outcome

IDLE_SECONDS = 300
"""A worker that has had no job for this long exits."""
TABLES_KEPT = 2
"""The user's own table, and the references' numeric form of it."""

_idle: list[Worker] = []
_table_keys: WeakKeyDictionary[Dataset, UUID] = WeakKeyDictionary()
_tables: deque[tuple[UUID, Dataset]] = deque(maxlen=TABLES_KEPT)

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)


class CannotSend(Exception):
    """A job, its table or its result cannot cross between processes."""


class Worker:
    """One process. It starts in the background, and imports what the model of `job` needs."""

    def __init__(self, job: Job[Any]) -> None:
        self._executor = ProcessPoolExecutor(
            1, timeout=IDLE_SECONDS, initializer=_serve, initargs=(os.getpid(),)
        )
        self._started = self._executor.submit(_warm_up, _packed(job.spec))
        self._last_used = time.monotonic()

    @classmethod
    def take_idle(cls) -> Worker | None:
        """Return a worker that an earlier call left, if one is still alive."""
        with suppress(IndexError):
            while True:
                worker = _idle.pop()
                if time.monotonic() - worker._last_used < IDLE_SECONDS - 1 and worker._alive():
                    return worker
                worker.kill()
        return None

    @property
    def starting(self) -> bool:
        return not self._started.done()

    @property
    def ready(self) -> bool:
        return self._started.done() and self._started.exception() is None

    def run(self, data: Dataset, job: Job[Any], config: dict[str, Any]) -> Outcome[Any]:
        """Wait for a job's outcome. The table is sent only if the worker does not hold it."""
        key, task = _table_keys.setdefault(data, uuid4()), _packed((job, config))
        try:
            answer = self._executor.submit(_run, key, None, task).result()
            answer = answer or self._executor.submit(_run, key, _packed(data), task).result()
        except BrokenProcessPool as error:
            raise FitError(
                "A worker process died while fitting: the model crashed, or memory ran out. "
                "Try n_jobs=1, which needs less memory and shows the model's own message."
            ) from error
        finally:
            self._last_used = time.monotonic()
        return _unpacked(answer)

    def leave(self) -> None:
        """Keep the worker for a later call."""
        _idle.append(self)

    def kill(self) -> None:
        self._executor.shutdown(kill_workers=True)

    def _alive(self) -> bool:
        try:
            self._executor.submit(int)
        except BrokenProcessPool:
            return False
        return True


def _packed(value: Any) -> bytes:
    """Pickling is done here, since the executor takes a failure to unpickle for a crash."""
    try:
        return bytes(cloudpickle.dumps(value))
    except Exception as error:
        raise CannotSend from error


def _unpacked(packed: bytes) -> Any:
    try:
        return pickle.loads(packed)
    except Exception as error:
        raise CannotSend from error


def _serve(parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides what Ctrl-C ends
    for stream in (1, 2):  # compiled code writes to these directly
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    threading.Thread(target=_exit_with, args=(parent,), daemon=True).start()


def _exit_with(parent: int) -> None:
    """A parent that is killed has no chance to end its workers."""
    while os.getppid() == parent:
        time.sleep(0.25)
    os._exit(1)


def _warm_up(spec: bytes) -> None:
    import_module("biasvar.fitting.predictions")
    with suppress(CannotSend):
        _unpacked(spec)


def _run(key: UUID, table: bytes | None, task: bytes) -> bytes | None:
    """Return the packed outcome, or None to ask for the table."""
    from biasvar.fitting.worker import run_job_elsewhere

    if table is not None:
        _tables.append((key, _unpacked(table)))
    data = dict(_tables).get(key)
    return None if data is None else _packed(run_job_elsewhere(data, *_unpacked(task)))
