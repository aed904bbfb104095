"""What neural networks need: fresh weights, a seed and one thread. No framework is imported."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from biasvar.exceptions import InputError


def is_from(model: Any, *packages: str) -> bool:
    """Say whether an object's class, or one of its bases, comes from one of the packages."""
    return any(base.__module__.split(".")[0] in packages for base in type(model).__mro__)


def built_network(model: Any) -> Any:
    """Return the network inside a wrapper, if copies of the wrapper would keep its weights."""
    if is_from(model, "skorch") and is_from(model.module, "torch"):
        return model.module
    inner = getattr(model, "model", None)
    # Keras's own wrappers rebuild the network unless they start warm; SciKeras never does.
    keeps = is_from(model, "scikeras") or (is_from(model, "keras") and model.warm_start)
    return inner if keeps and is_from(inner, "keras") else None


def refuse_built_network(network: Any) -> None:
    name = type(network).__name__
    raise InputError(
        f"The model holds a {name} that is already built, so every fit would start from its "
        "weights, which may have seen the validation rows. Give the wrapper the network's class "
        "or a function that builds it, or pass a function that returns a fresh model."
    )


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
