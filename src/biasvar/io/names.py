"""Column names: making them unique, and finding the one that a user typed."""

import re
import unicodedata
from collections.abc import Sequence
from numbers import Integral

from biasvar.exceptions import InputError, suggest
from biasvar.io.options import Column

UNNAMED = re.compile(r"Unnamed: \d+(\.\d+)?")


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


def find_column(wanted: Column, names: Sequence[Column], source: str) -> Column:
    """Return the column with this name, in any case or spacing, or at this 0-based position."""
    if isinstance(wanted, str):
        if wanted in names:
            return wanted
        alike = [name for name in names if folded(str(name)) == folded(wanted)]
        if len(alike) == 1:
            return alike[0]
        if alike:
            raise InputError(
                f"Column {wanted!r} could be {alike[0]!r} or {alike[1]!r} in {source}. "
                "Type it as it is written there."
            )
    if isinstance(wanted, Integral) or re.fullmatch(r"\s*-?\d{1,9}\s*", str(wanted)):
        if -len(names) <= int(wanted) < len(names):
            return names[int(wanted)]
        raise InputError(
            f"Column {wanted} is not in {source}. Its columns are numbered 0 to {len(names) - 1}."
        )
    hint = suggest(wanted, names)
    if all(isinstance(name, int) for name in names):
        hint = f"It has no header, so give a number from 0 to {len(names) - 1}."
    raise InputError(f"Column {wanted!r} is not in {source}. {hint}")
