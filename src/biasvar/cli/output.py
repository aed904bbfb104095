"""Prints and saves a command's result, and gives the exit status."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from biasvar.estimate import Result


def check_outputs(out: Sequence[str], *inputs: str | None) -> None:
    from biasvar.saving import check_output

    for path in out:
        check_output(path, inputs)


def deliver(
    result: Result, out: Sequence[str], verdicts: Iterable[str] = (), fail_on: Sequence[str] = ()
) -> int:
    """Print and save a result, and return the exit status."""
    from biasvar.render.document import document_of
    from biasvar.render.terminal import show
    from biasvar.saving import save

    try:
        show(document_of(result))
        sys.stdout.flush()
    except BrokenPipeError:
        # A reader such as head has seen enough. That must not cost the files or the status.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    for path in out:
        save(result, path)
        print(f"Wrote {path}", file=sys.stderr)
    return int(any(verdict in fail_on for verdict in verdicts))
