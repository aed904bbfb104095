"""Timing and tables that the benchmarks share."""

import time
from collections.abc import Callable, Iterable, Sequence


def best_time(
    job: Callable[[], object],
    *,
    repeats: int = 5,
    patience: float = 1.5,
    clock: Callable[[], float] = time.perf_counter,
) -> float:
    """Return the shortest of up to `repeats` runs. No run starts after `patience` seconds."""
    times: list[float] = []
    while not times or (len(times) < repeats and sum(times) < patience):
        start = clock()
        job()
        times.append(clock() - start)
    return min(times)


def markdown_row(cells: Iterable[object]) -> str:
    return f"| {' | '.join(map(str, cells))} |"


def markdown_header(names: Sequence[str]) -> str:
    return f"{markdown_row(names)}\n|{'---|' * len(names)}"
