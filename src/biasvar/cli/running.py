"""The steps before and after a command's own work."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import asdict
from typing import TYPE_CHECKING

from biasvar.cli.options import Columns, Fitting, Reading
from biasvar.exceptions import BudgetError

if TYPE_CHECKING:
    from biasvar.cli.inputs import Problem
    from biasvar.cli.jobs import Job
    from biasvar.estimate import Result


def check_outputs(out: Sequence[str], *inputs: str | None) -> None:
    from biasvar.saving import check_output

    for path in out:
        check_output(path, inputs)


def read(file: str, columns: Columns, reading: Reading | None, test: str | None = None) -> Problem:
    from biasvar.cli.inputs import read_problem

    return read_problem(file, test=test, **vars(columns), **vars(reading or Reading()))


@contextmanager
def job_on(problem: Problem, fitting: Fitting | None) -> Iterator[Job]:
    from biasvar.cli.jobs import Job
    from biasvar.fitting.cluster import on_cluster
    from biasvar.fitting.parallel import partial_on_interrupt

    options = asdict(fitting or Fitting())
    address = options.pop("scheduler")
    with on_cluster(address) if address else nullcontext(), partial_on_interrupt():
        try:
            yield Job(problem, **options)
        except BudgetError:
            if options["budget"] is None:  # so it was Ctrl-C that stopped the fitting
                raise KeyboardInterrupt from None
            raise


def deliver(
    result: Result, out: Sequence[str], verdicts: Iterable[str] = (), fail_on: Sequence[str] = ()
) -> int:
    """Print and save a result, and return the exit status."""
    from biasvar.render.documents import document_of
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
