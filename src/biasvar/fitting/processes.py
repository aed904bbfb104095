"""Worker processes, which outlive a call so that the next need not start them again.

The usual pools do not serve. joblib cannot end one fit and keep the others, the standard library
runs the user's script again in each worker, and importing loky takes over joblib's start method.
This module imports little: a worker must stop listening to Ctrl-C before its slow imports.
"""

import atexit
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue
from typing import IO, Any, TypeVar

import cloudpickle

from biasvar.exceptions import FitError

T = TypeVar("T")

IDLE_SECONDS = 300
"""A worker that has had no job for this long exits."""

_idle: list["Worker"] = []

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)


class CannotSend(Exception):
    """A function or its result cannot cross between processes."""


class Worker:
    """A Python process that calls the functions which it is sent, one at a time."""

    def __init__(self) -> None:
        self._process: Any = subprocess.Popen(
            [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
        )
        self._expires = time.time() + IDLE_SECONDS

    @staticmethod
    def take_idle() -> "Worker | None":
        """Return a worker that is ready, if there is one. Give it back with `leave`."""
        with suppress(IndexError):
            while worker := _idle.pop():
                if time.time() < worker._expires - 1 and worker._process.poll() is None:
                    return worker
                worker._close()
        return None

    def leave(self) -> None:
        """Offer the worker to the next job, of this call or another."""
        if self._process.poll() is None:
            _idle.append(self)

    def call(self, function: Callable[[], T]) -> T:
        """Wait for a function's result. It gets this process's folder and import path."""
        try:
            request = sys.path, os.getcwd(), cloudpickle.dumps(function)  # noqa: PTH109
        except Exception as error:
            raise CannotSend from error
        try:
            _send(request, self._process.stdin)
            answer = pickle.load(self._process.stdout)
        except (OSError, EOFError, pickle.UnpicklingError) as error:
            self._close()
            raise FitError(
                "A worker process died while fitting: the model crashed, or memory ran out. "
                "Try n_jobs=1 and no budget, which needs less memory and shows the model's own "
                "message."
            ) from error
        self._expires = time.time() + IDLE_SECONDS
        try:
            return pickle.loads(answer)
        except Exception as error:
            raise CannotSend from error

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()

    def _close(self) -> None:
        with suppress(OSError), self._process:
            self.kill()


@atexit.register
def close_idle() -> None:
    while worker := Worker.take_idle():
        worker._close()


def serve() -> None:
    """Be a worker, until the parent goes away or has sent nothing for `IDLE_SECONDS`."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides what Ctrl-C ends
    incoming, outgoing = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    for stream in (0, 1):  # so that nothing which a model reads or prints touches the pipes
        os.dup2(os.open(os.devnull, os.O_RDWR), stream)
    requests: SimpleQueue[Any] = SimpleQueue()
    threading.Thread(target=_listen, args=(incoming, requests), daemon=True).start()
    try:
        while True:
            _send(_answer(*requests.get(timeout=IDLE_SECONDS)), outgoing)
    finally:
        os._exit(0)


def _listen(incoming: IO[bytes], requests: SimpleQueue[Any]) -> None:
    """The pipe closes however the parent ends, and this thread sees it even during a fit."""
    try:
        while True:
            requests.put(pickle.load(incoming))
    finally:
        os._exit(0)


def _answer(path: list[str], folder: str, function: bytes) -> bytes:
    """An empty answer cannot be unpickled, so the parent calls the function itself."""
    try:
        sys.path[:] = path
        os.chdir(folder)
        return bytes(cloudpickle.dumps(pickle.loads(function)()))
    except BaseException:
        return b""


def _send(message: Any, pipe: IO[bytes]) -> None:
    pickle.dump(message, pipe)
    pipe.flush()
