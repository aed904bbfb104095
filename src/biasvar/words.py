"""Counts, lists, names and options as messages write them."""

import re
import shlex
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
_FLAGS = {
    "sample_weight": "--weights",
    "random_state": "--seed",
    "n_jobs": "--jobs",
    "cv": "--folds",
}
_at_command_line = False


def counted(number: int, noun: str) -> str:
    """Write '1 row' or '2 rows'."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def quoted(values: Iterable[object], most: int = 3) -> str:
    """List the first few of a user's values, each cut to a length that fits a message."""
    shown = [repr(v[:60] + "..." if isinstance(v, str) and len(v) > 60 else v) for v in values]
    more = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + more


def capital(text: str) -> str:
    """Raise the first letter and leave the others, which may be a name's."""
    return text[:1].upper() + text[1:]


def harmless(text: str) -> str:
    """Spell out control characters, which could drive a terminal or break an SVG."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


@contextmanager
def at_command_line() -> Iterator[None]:
    """Word every message made inside for someone who types options, not Python."""
    global _at_command_line
    before, _at_command_line = _at_command_line, True
    try:
        yield
    finally:
        _at_command_line = before


def by_interface(python: str, command: str) -> str:
    """Choose the wording that suits the way biasvar was called."""
    return command if _at_command_line else python


def option(name: str, value: object = None, *, column: object = None) -> str:
    """Write an argument as the user would give it, with a value or a column of the table.

    Examples
    --------
    >>> option("noise"), option("loss", "absolute"), option("groups", column="ward no")
    ('noise=', "loss='absolute'", "groups=X['ward no']")
    >>> with at_command_line():
    ...     option("sample_weight"), option("groups", column="ward no")
    ('--weights', "--groups 'ward no'")
    """
    flag = _FLAGS.get(name, f"--{name.replace('_', '-')}")
    if column is not None:
        return by_interface(f"{name}=X[{column!r}]", f"{flag} {shlex.quote(str(column))}")
    if value is None:
        return by_interface(f"{name}=", flag)
    words = value if isinstance(value, list) else [value]
    return by_interface(f"{name}={value!r}", f"{flag} {shlex.join(map(str, words))}")
