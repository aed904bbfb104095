"""What a user can say about a file, and how much of one is read."""

from dataclasses import dataclass
from typing import TypeAlias

from biasvar.exceptions import InputError
from biasvar.words import counted

Column: TypeAlias = str | int

MAX_BYTES = 4_000_000_000
MAX_COLUMNS = 50_000
MAX_CELLS = 500_000_000


@dataclass(frozen=True)
class Options:
    """The options of ``read_table``, which describes them."""

    target: Column | None = None
    time: Column | None = None
    decimal: str | None = None
    day_first: bool | None = None
    encoding: str | None = None
    separator: str | None = None
    header: bool | None = None
    skip_rows: int | None = None
    sheet: str | int | None = None
    missing: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise InputError(f"The decimal mark must be '.' or ',', not {self.decimal!r}.")
        if self.separator is not None and (
            len(self.separator.encode()) != 1 or self.separator in '"\r\n\0'
        ):
            raise InputError(
                f"The separator must be one character, such as ';', not {self.separator!r}."
            )
        if self.skip_rows is not None and not (
            isinstance(self.skip_rows, int) and self.skip_rows >= 0
        ):
            raise InputError(f"The rows to skip must be 0 or more, not {self.skip_rows!r}.")


def option(name: str) -> str:
    """Name an option for a message that users of the command and of the library both see."""
    return f"--{name.replace('_', '-')} ({name}= in Python)"


def check_size(name: str, rows: int, columns: int) -> None:
    """Refuse a table that is past the limits."""
    if columns > MAX_COLUMNS or rows * columns > MAX_CELLS:
        raise InputError(
            f"{name} is too large: the limits are {MAX_COLUMNS:,} columns and {MAX_CELLS:,} "
            f"cells, and it has {counted(columns, 'column')} and at least {counted(rows, 'row')}. "
            "Save a part of it."
        )
