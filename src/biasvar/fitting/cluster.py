"""Gives jobs to a Dask cluster."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from typing import Any
from weakref import WeakKeyDictionary

import joblib
import sklearn

from biasvar.data.dataset import Dataset
from biasvar.exceptions import FitError, InputError, describe
from biasvar.fitting.cores import Running
from biasvar.fitting.jobs import Job, Outcome, elsewhere, run_job

CONNECT_SECONDS = 10


@contextmanager
def on_cluster(address: str) -> Iterator[None]:
    """Send every fit inside the block to the Dask scheduler at `address`."""
    try:
        from distributed import Client
    except ImportError:
        raise InputError("A scheduler needs Dask. Install biasvar with its dask extra.") from None
    try:
        client = Client(address, timeout=CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answered at {address!r}. Check the address, and that it runs."
        ) from error
    with client, joblib.parallel_config(backend="dask"):
        yield


class Cluster:
    """Starts jobs through a Dask client, and waits `patience` seconds for it to have a worker."""

    def __init__(self, client: Any, patience: float) -> None:
        self._client, self._patience = client, patience
        self._executor = client.get_executor(pure=False)
        self._tables: WeakKeyDictionary[Dataset, Any] = WeakKeyDictionary()
        self._looked, self._seconds_empty = time.monotonic(), 0

    def start(self, data: Dataset, job: Job[Any], deadline: float, odd: bool) -> Running:
        """Queue a job, which is skipped if no worker has begun it by `deadline`."""
        # Each table is sent once, as a task, which the scheduler can run again when a worker
        # dies. Scattered data would be lost, even if broadcast, since Dask prunes spare copies.
        with _explained():
            if data not in self._tables:
                self._tables[data] = self._client.submit(copy, data, pure=False)
            config = sklearn.get_config()
            future = self._executor.submit(_run_by, deadline, self._tables[data], job, config)
        running = Running(future, future.cancel)
        running.held.enter_context(_explained())
        return running

    def check(self) -> None:
        """Raise if the cluster has been without workers for too long."""
        if (now := time.monotonic()) - self._looked < 1:
            return
        with _explained():
            self._seconds_empty = 0 if self._client.nthreads() else self._seconds_empty + 1
        self._looked = now
        if self._patience and self._seconds_empty >= self._patience:
            raise FitError(
                f"The cluster has had no workers for {self._patience:g} seconds. Start some, or if "
                "they died while fitting, see their logs."
            )

    def close(self) -> None:
        self._executor.shutdown(wait=False)


@contextmanager
def _explained() -> Iterator[None]:
    """A model's own errors come back as outcomes, so any that is raised is the cluster's."""
    from distributed import KilledWorker

    try:
        yield
    except KilledWorker as error:
        raise FitError(
            "One fit killed every worker that tried it: the model crashed, or memory ran out. "
            "See the workers' logs, or try without the cluster."
        ) from error
    except Exception as error:
        raise FitError(
            f"The cluster could not run a fit: {describe(error)} Check that the scheduler is up, "
            "and that the workers have biasvar and the model's packages."
        ) from error


def _run_by(deadline: float, data: Dataset, job: Job[Any], config: dict[str, Any]) -> Outcome[Any]:
    return Outcome() if time.time() > deadline else elsewhere(config, run_job, job, data)
