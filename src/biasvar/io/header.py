"""Which of a file's first rows is the header, and where its data start."""

import re
from dataclasses import dataclass
from itertools import pairwise
from statistics import mode

from biasvar.exceptions import InputError
from biasvar.io.blanks import NO_NUMBER
from biasvar.io.names import folded, unique_names
from biasvar.io.options import Column, Options, check_size, option
from biasvar.words import counted, quoted

HEAD_ROWS = 200
"""How many rows are looked at. Titles may take up to half of them."""

_FIGURE = re.compile(r"[^\w<>]{0,3}\d[\d\s.,'/:+-]*([eET][\d:.+-]+Z?)?[^\w]{0,3}|[-+]?inf")

Row = list[str]


@dataclass(frozen=True)
class Layout:
    """The names of the columns, and the position of the first row of data."""

    names: list[Column]
    start: int
    notes: tuple[str, ...]


def filled(row: Row) -> list[str]:
    """Return the cells that hold anything."""
    return [cell for cell in row if cell.strip()]


def is_figure(cell: str) -> bool:
    """Tell whether a cell looks like a number or a date."""
    return len(cell) < 100 and _FIGURE.fullmatch(cell.strip()) is not None


def find_layout(head: list[Row], name: str, options: Options) -> Layout:
    """Tell titles, the header and a row of units from the data, in a file's first rows."""
    places = [i for i, row in enumerate(head) if filled(row)]
    if not places:
        after = (
            f" after the {counted(options.skip_rows, 'row')} skipped" if options.skip_rows else ""
        )
        raise InputError(f"{name} is empty{after}. Check that it was saved in full.")
    rows = [head[i] for i in places]
    body = rows[len(rows) // 2 :]
    width = mode(map(len, body))
    check_size(name, len(rows), width)
    numeric = [j for j in range(width) if _mostly_figures(_cells(body, j))]
    top = 0 if options.skip_rows is not None else _first_row(rows, width, numeric, options.target)

    notes = []
    if top:
        title = quoted(" ".join(filled(row)) for row in rows[:top])
        notes.append(f"Skipped {counted(top, 'row')} above the table: {title}.")
    first, below = rows[top], rows[top + 1 :]
    has_header = options.header
    if has_header is None:
        has_header = _names(first, options.target) or _is_header(first, below, numeric)
        if not has_header:
            notes.append(
                "The first row looks like data, so the columns are numbered from 0. "
                f"If it holds their names, pass {option('header')}."
            )
    if not has_header:
        return Layout(list(range(width)), places[top], tuple(notes))

    if below and len(numeric) > 1 and _is_units(below[0], numeric):
        notes.append(f"Skipped a row of units below the header: {quoted(filled(below[0]))}.")
        top += 1
    if len(first) == width - 1 and _cells(body, width - 1) and _labels_rows(_cells(below, 0)):
        notes.append("The header is one name short, so the first column is taken for row labels.")
        first = ["", *first]
    while len(first) > width and not first[-1].strip():
        first = first[:-1]
    if not any(filled(row[len(first) :]) for row in body):
        first = first + [""] * (width - len(first))
    return Layout(unique_names(first), places[top] + 1, tuple(notes))


def _cells(rows: list[Row], column: int) -> list[str]:
    cells = (row[column].strip() for row in rows if column < len(row))
    return [cell for cell in cells if cell.lower() not in NO_NUMBER]


def _mostly_figures(cells: list[str]) -> bool:
    return 2 * sum(map(is_figure, cells)) > len(cells)


def _words(row: Row, numeric: list[int]) -> int:
    """Count the cells that hold words where the data hold figures."""
    return sum(not is_figure(cell) for j in numeric for cell in _cells([row], j))


def _names(row: Row, target: Column | None) -> bool:
    return isinstance(target, str) and not is_figure(target) and folded(target) in map(folded, row)


def _first_row(rows: list[Row], width: int, numeric: list[int], target: Column | None) -> int:
    """Find the header, or without one the first row of data."""

    def rank(i: int) -> tuple[bool, int, bool]:
        row = rows[i]
        # The name of an index column is blank, and R leaves its place out altogether.
        size = len(filled(row[1:width])) + 1 + (len(row) == width - 1 == len(filled(row)) > 1)
        return size > 1 and _names(row, target), size, len(row) >= width

    def is_data(i: int) -> bool:
        figures = sum(len(_cells([rows[i]], j)) for j in numeric)
        return len(rows[i]) >= width and figures > 0 and not _words(rows[i], numeric)

    places = range(min(len(rows), HEAD_ROWS // 2))
    # One row can pass for data, as 'Exported, 2024-01-31' does, so the next must too.
    data = next((i for i in places if is_data(i) and is_data(min(i + 1, len(rows) - 1))), None)
    if data is None:
        # Without figures to go by, anything with more than a title's one cell is the table.
        best = max(places, key=rank)
        starts = (i for i in places if 2 * rank(i)[1] > rank(best)[1] and len(rows[i]) >= width)
        return best if rank(best)[0] and best < 10 else next(starts, best)
    best = max(range(data), key=rank, default=data)
    is_title = 2 * rank(best)[1] <= rank(data)[1] and not rank(best)[0]
    # Too few names are more likely a header over rows that split wrongly: refused further on.
    is_title &= not 1 < len(rows[best]) < width
    return data if is_title else best


def _is_header(first: Row, below: list[Row], numeric: list[int]) -> bool:
    if not below or _words(first, numeric):
        return True
    labels = [j for j in range(len(first)) if j not in numeric and _cells([first], j)]
    repeated = [first[j].strip() in _cells(below, j) for j in labels]
    if not numeric:
        return 2 * sum(repeated) <= len(repeated)
    return not any(repeated) and _counts_up(first, numeric) and not _counts_up(below[0], numeric)


def _counts_up(row: Row, numeric: list[int]) -> bool:
    """Tell whether the figures are names such as 0, 1, 2 or 2019, 2020, 2021."""
    cells = [cell for j in numeric for cell in _cells([row], j)]
    if len(cells) < 2 or not all(cell.isdecimal() and len(cell) < 5 for cell in cells):
        return False
    steps = all(int(b) - int(a) == 1 for a, b in pairwise(cells))
    return steps and (int(cells[0]) == 0 or int(cells[0]) >= 1900 or len(cells) > 4)


def _is_units(row: Row, numeric: list[int]) -> bool:
    """Tell a row such as 'kg, -, %' from a row of data whose numbers are all missing."""
    if any(map(is_figure, row)):
        return False
    words = _words(row, numeric)
    return words > 1 or (words == 1 and "-" in row) or set(filled(row)) == {"-"}


def _labels_rows(cells: list[str]) -> bool:
    return len(set(cells)) == len(cells) and all(c.isdecimal() or not is_figure(c) for c in cells)
