"""Fits on a Dask cluster, through joblib's back end."""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from typing import Any
from weakref import WeakKeyDictionary

import joblib

from biasvar.data.dataset import Dataset
from biasvar.exceptions import FitError, InputError

CONNECT_SECONDS = 10


@contextmanager
def on_cluster(address: str) -> Iterator[None]:
    """Send every fit inside the block to the Dask scheduler at `address`."""
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise InputError("A scheduler needs Dask. Install biasvar with its dask extra.") from None
    try:
        client = Client(address, timeout=CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answered at {address!r}. Check the address, and that it runs."
        ) from error
    with client, joblib.parallel_config(backend="dask"):
        try:
            yield
        except KilledWorker as error:
            raise FitError(
                "One fit killed every worker that tried it: the model crashed, or memory ran out. "
                "See the workers' logs, or try without --scheduler."
            ) from error


class Shipments:
    """Sends each table to the cluster once, as a task from which the workers fetch it.

    The scheduler can run a task again when a worker dies. Scattered data would be lost, even if
    broadcast, since Dask prunes the spare copies.
    """

    def __init__(self) -> None:
        self._sent: WeakKeyDictionary[Dataset, Any] = WeakKeyDictionary()

    def handle(self, data: Dataset, backend: Any) -> Any:
        """Return what a task should be given in place of `data`."""
        if not hasattr(getattr(backend, "client", None), "submit"):
            return data
        if data not in self._sent:
            self._sent[data] = backend.client.submit(copy, data, pure=False)
        return self._sent[data]
