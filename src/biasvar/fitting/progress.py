"""A progress bar for terminals and notebooks."""

import shutil
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

PATIENCE = 0.5
"""Seconds before a bar that nobody asked for appears."""
REDRAW_SECONDS = 0.1


@dataclass(eq=False)
class _Stage:
    name: str
    total: int
    began: float
    done: int = 0


class Bar:
    """Counts the fits of the oldest running stage.

    With ``wanted=None`` it shows only where someone is watching.
    """

    def __init__(self, wanted: bool | None) -> None:
        shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
        self._notebook = hasattr(shell, "kernel")
        watched = self._notebook or (sys.stderr is not None and sys.stderr.isatty())
        self._wanted = watched if wanted is None else wanted
        self._due = time.monotonic() + (0 if wanted else PATIENCE)
        self._stages: list[_Stage] = []
        self._lock = threading.Lock()
        self._output: Any = None
        self._shown = ""

    @contextmanager
    def stage(self, name: str, total: int) -> Iterator[Callable[[], None]]:
        """Give a function to call after each of `total` fits."""
        stage = _Stage(name, total, time.monotonic())

        def advance() -> None:
            stage.done += 1
            self._draw(stage)

        self._stages.append(stage)
        try:
            self._draw(stage)
            yield advance
        finally:
            self._stages.remove(stage)

    def close(self) -> None:
        self._wanted = False
        if self._shown:
            self._show("")

    def _draw(self, stage: _Stage) -> None:
        if self._wanted and stage is self._stages[0] and (now := time.monotonic()) >= self._due:
            from tqdm import tqdm

            self._due = now + REDRAW_SECONDS
            width = min(shutil.get_terminal_size().columns - 1, 100)
            counts = stage.done, stage.total, now - stage.began
            self._show(tqdm.format_meter(*counts, width, stage.name, ascii=" #", unit="fit"))

    def _show(self, text: str) -> None:
        """A notebook keeps every write to a stream, so there one display is updated in place."""
        with self._lock:
            if not self._notebook:
                print(f"\r{text:{len(self._shown)}}", end="\r", file=sys.stderr, flush=True)
            elif self._output is None:
                display = sys.modules["IPython"].display.display
                self._output = display({"text/plain": text}, raw=True, display_id=True)
            else:
                self._output.update({"text/plain": text}, raw=True)
            self._shown = text
