"""What a user can say about a file, how its columns are named, and how much of it is read."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

from biasvar.exceptions import InputError, suggest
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


def check_size(name: str, rows: int, columns: int) -> None:
    """Refuse a table that is past the limits."""
    if columns > MAX_COLUMNS or rows * columns > MAX_CELLS:
        raise InputError(
            f"{name} is too large: the limits are {MAX_COLUMNS:,} columns and {MAX_CELLS:,} "
            f"cells, and it has {counted(columns, 'column')} and at least {counted(rows, 'row')}. "
            "Save a part of it."
        )


def folded(text: str) -> str:
    """Return text without its differences of case, spacing and Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def unique_names(cells: Sequence[str]) -> list[Column]:
    """Name blank and repeated columns as pandas does: 'Unnamed: 0', and 'a', 'a.1', 'a.2'."""
    written = [" ".join(cell.split()) or f"Unnamed: {i}" for i, cell in enumerate(cells)]
    taken, repeats = set(written), dict[str, int]()
    names: list[Column] = []
    for base in written:
        name = base
        while base in repeats and name in taken:
            repeats[base] += 1
            name = f"{base}.{repeats[base]}"
        repeats.setdefault(base, 0)
        taken.add(name)
        names.append(name)
    return names


def find_column(
    wanted: Column, names: Sequence[Column], source: str, noun: str = "Column"
) -> Column:
    """Return the name that is `wanted` in any case or spacing, or at that 0-based position."""
    if isinstance(wanted, str):
        if wanted in names:
            return wanted
        alike = [name for name in names if folded(str(name)) == folded(wanted)]
        if len(alike) == 1:
            return alike[0]
        if alike:
            raise InputError(
                f"{noun} {wanted!r} could be {alike[0]!r} or {alike[1]!r} in {source}. "
                "Type it as it is written there."
            )
    last = len(names) - 1
    if re.fullmatch(r"\s*-?\d{1,9}\s*", str(wanted)):
        if -len(names) <= int(wanted) <= last:
            return names[int(wanted)]
        hint = f"Its {noun.lower()}s are numbered 0 to {last}."
    elif all(isinstance(name, int) for name in names):
        hint = f"It has no header, so give a number from 0 to {last}."
    else:
        hint = suggest(wanted, names)
    raise InputError(f"{noun} {wanted!r} is not in {source}. {hint}")
