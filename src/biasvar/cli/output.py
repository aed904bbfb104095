"""Prints and saves a command's result, and gives the exit status."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, TextIO

from biasvar.exceptions import InputError
from biasvar.words import harmless

if TYPE_CHECKING:
    from biasvar.estimate import Result


def check_outputs(out: Sequence[str], *inputs: str | None) -> None:
    from biasvar.saving import check_output

    for path in out:
        check_output(path, inputs)


def deliver(
    result: Result, out: Sequence[str], outcomes: Iterable[str] = (), fail_on: Sequence[str] = ()
) -> int:
    """Print and save a result, and return the exit status. No failed output costs another.

    `outcomes` is what `fail_on` may name, besides the codes of the result's own findings.
    """
    from biasvar.render.document import document_of
    from biasvar.render.terminal import show
    from biasvar.saving import save

    failures = []
    try:
        show(document_of(result))
    except OSError as error:
        discard(sys.stdout)
        if not isinstance(error, BrokenPipeError):  # a reader such as head has seen enough
            failures.append(f"Cannot write to standard output: {error.strerror}.")
    for path in sorted(out, key=lambda path: path.lower().endswith(".html")):  # pages are slowest
        try:
            save(result, path)
            tell(f"Wrote {path}")
        except InputError as error:
            failures.append(str(error))
    if failures:
        raise InputError(" ".join(failures))
    if reasons := _reasons_to_fail(result, outcomes, fail_on):
        tell(f"biasvar: --fail-on stops at: {', '.join(reasons)}.")
    return int(bool(reasons))


def tell(message: str) -> None:
    """Write a line to standard error, if it can be written."""
    try:
        print(harmless(message), file=sys.stderr, flush=True)
    except OSError:
        discard(sys.stderr)


def discard(stream: TextIO) -> None:
    """Point a stream that failed at the null device, or Python would fail on it again at exit."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def _reasons_to_fail(result: Result, outcomes: Iterable[str], fail_on: Sequence[str]) -> list[str]:
    """A gate fails closed: a void or unfinished result has not shown that the model passes."""
    if not fail_on:
        return []
    reasons = [str(outcome) for outcome in outcomes if outcome in fail_on]
    reasons += [f.code for f in getattr(result, "findings", ()) if f.voids or f.code in fail_on]
    if getattr(result, "partial", False):
        reasons.append("an unfinished run")
    return list(dict.fromkeys(reasons))
