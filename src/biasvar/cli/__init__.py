"""The command line. It imports the library only once a command runs."""

import atexit
import errno
import gc
import os
import sys
import threading
from collections.abc import Callable, Sequence

from cyclopts import App, CycloptsError, Parameter

from biasvar.cli import commands
from biasvar.cli.output import discard, tell
from biasvar.exceptions import EVERY_FIT_FAILED, BiasvarError
from biasvar.words import at_command_line

BAD_INPUT = 2
INTERRUPTED = 130

app = App(
    name="biasvar",
    help="Does your model underfit or overfit? Measure its noise, bias and variance.",
    help_epilogue="Start with: biasvar demo",
    default_parameter=Parameter(negative=(), json_list=False, json_dict=False),
    result_action="return_int_as_exit_code_else_zero",
    suppress_keyboard_interrupt=False,
)
_COMMANDS: list[Callable[..., int]] = [
    commands.demo,
    commands.diagnose,
    commands.curve,
    commands.compare,
    commands.ladder,
    commands.log,
    commands.lab,
]
for place, command in enumerate(_COMMANDS):
    app.command(command, sort_key=place)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command. Return 0 when done, 1 for ``--fail-on`` and 2 for bad input."""
    if arguments is not None:
        return _run(arguments)
    # The process is ours. Importing makes objects that all stay alive, and searching them for
    # garbage, as they are made and again at exit, would take a seventh of a short run.
    gc.set_threshold(10_000)
    statuses: list[int] = []
    atexit.register(_abandon_fits, statuses)  # registered first, so it runs last
    statuses.append(_run(None))
    gc.freeze()
    return statuses[0]


def _abandon_fits(statuses: list[int]) -> None:
    """Skip Python's shutdown, which crashes a fit that Ctrl-C left running in compiled code."""
    if statuses and threading.active_count() > 1:
        sys.stdout.flush()
        os._exit(statuses[0])


def _run(arguments: Sequence[str] | None) -> int:
    try:
        with at_command_line():
            return app(arguments, exit_on_error=False, print_error=False)
    except (BiasvarError, CycloptsError) as error:
        return _stop(str(error), BAD_INPUT)
    except KeyboardInterrupt:
        return _stop("Interrupted before there was anything to report.", INTERRUPTED)
    except MemoryError:
        return _stop("Memory ran out. Try --jobs 1, or a part of the table.", BAD_INPUT)
    except Exception as error:
        if EVERY_FIT_FAILED in getattr(error, "__notes__", ()):
            return _stop(f"{EVERY_FIT_FAILED}\n{type(error).__name__}: {error}", BAD_INPUT)
        if isinstance(error, OSError) and error.errno == errno.ENOSPC:
            discard(sys.stdout)
            return _stop(f"Cannot write: {error.strerror}.", BAD_INPUT)
        raise


def _stop(message: str, status: int) -> int:
    tell(f"biasvar: {message}")
    return status
