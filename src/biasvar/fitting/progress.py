"""A progress bar for terminals and notebooks."""

import sys
import time
from typing import Any

PATIENCE = 0.5
"""Seconds before a bar that nobody asked for appears."""


class Bar:
    """Counts fits. With ``wanted=None`` it shows only where someone is watching."""

    def __init__(self, wanted: bool | None) -> None:
        self._notebook = "ipykernel" in sys.modules
        self._wanted = (self._notebook or sys.stderr.isatty()) if wanted is None else wanted
        self._due = time.monotonic() + (0 if wanted else PATIENCE)
        self._bar: Any = None

    def show(self, stage: str, done: int, total: int) -> None:
        if not self._wanted or time.monotonic() < self._due:
            return
        if self._bar is None:
            from tqdm import tqdm

            # Plain text in notebooks too: the widget bar needs ipywidgets.
            stream = sys.stdout if self._notebook else sys.stderr
            self._bar = tqdm(desc=stage, total=total, unit="fit", leave=False, file=stream)
        if done < self._bar.n or (stage, total) != (self._bar.desc, self._bar.total):
            self._bar.set_description_str(stage, refresh=False)
            self._bar.reset(total)
        self._bar.update(done - self._bar.n)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
