"""A seed and one thread for the neural network frameworks that are loaded."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager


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
