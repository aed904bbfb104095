"""Keeps fits from disturbing the program that called us, and from being disturbed by it.

Warnings, standard streams, BLAS and the global random generators belong to the whole process.
"""

import inspect
import random
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from types import FrameType
from typing import Any, TextIO

import numpy as np
from threadpoolctl import ThreadpoolController

_fit = threading.local()
"""Has the attribute `warnings` in a thread that is inside `one_fit`."""
_generators = threading.Lock()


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
        if autologging := sys.modules.get("mlflow.utils.autologging_utils"):
            stack.enter_context(autologging.disable_autologging())
        return stack.pop_all()


def _recording(show: Callable[..., None]) -> Callable[..., None]:
    def record(message: Warning | str, category: type[Warning], *rest: Any, **named: Any) -> None:
        if _in_a_fit():
            first_line = str(message).strip().partition("\n")[0]
            _fit.warnings[f"{category.__name__}: {first_line}"] = None
        else:
            show(message, category, *rest, **named)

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


@contextmanager
def one_fit() -> Iterator[dict[str, None]]:
    """Mute this thread, hold its OpenMP to one core, and collect its warnings as a dict's keys."""
    _fit.warnings = {}
    try:
        with _thread_pools(len(sys.modules)).limit(limits=1, user_api="openmp"):
            yield _fit.warnings
    finally:
        del _fit.warnings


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
    """Seed the global generators, which must have been borrowed."""
    random.seed(seed)
    np.random.seed(seed % 2**32)  # noqa: NPY002
    with _seeded_frameworks(seed):
        yield


@contextmanager
def _seeded_frameworks(seed: int) -> Iterator[None]:
    """Seed whichever frameworks are loaded, and put PyTorch's state back afterwards."""
    with ExitStack() as stack:
        if torch := sys.modules.get("torch"):
            stack.enter_context(torch.random.fork_rng(devices=[]))
            stack.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(1)
            torch.manual_seed(seed)
        if keras := sys.modules.get("keras"):
            keras.utils.set_random_seed(seed)
        yield
