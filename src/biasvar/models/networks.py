"""A seed and one thread for the neural network frameworks that are loaded."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any


def is_from(model: Any, *packages: str) -> bool:
    """Say whether an object's class, or one of its bases, comes from one of the packages."""
    return any(base.__module__.split(".")[0] in packages for base in type(model).__mro__)


@contextmanager
def seeded_frameworks(seed: int) -> Iterator[None]:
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
