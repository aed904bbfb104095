"""Which rows of a file are its header and its data, and which are titles, totals or notes."""

import re
from dataclasses import dataclass, replace
from itertools import pairwise
from statistics import multimode

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from biasvar.estimate import Array
from biasvar.exceptions import InputError
from biasvar.io.options import Column, Options, check_size, folded, unique_names
from biasvar.io.values import NO_NUMBER, read_numbers
from biasvar.words import counted, option

HEAD_ROWS = 200
"""How many rows are looked at. Titles may take up to half of them."""

_FIGURE = re.compile(r"[^\w<>]{0,3}\d[\d\s.,'/:+-]*([eET][\d:.+-]+Z?)?[^\w]{0,3}|[-+]?inf")

_TOTAL = r"(?i)^\s*((grand |sub[ -]?)?totals?|sum|summe|gesamt|zwischensumme)\s*:?\s*$"
_MAY_BE_TOTAL = r"(?i)^\s*((sub-?)?totals?|sum|summe|gesamt|zwischensumme)\b|total\s*:?\s*$"

Row = list[str]


@dataclass(frozen=True)
class Layout:
    """The names of the columns, and the position of the first row of data."""

    names: list[Column]
    start: int
    notes: list[str]


@dataclass(frozen=True)
class Grid:
    """A file's cells in named columns: text unless the format stores types, and null if empty."""

    columns: dict[Column, pa.ChunkedArray]
    notes: list[str]
    rows: Array
    """The place of each row in the file, from 1."""
    separator: str | None = None
    stored_numbers: frozenset[Column] = frozenset()
    """The columns of text made from stored numbers, whose decimal mark is never in doubt."""
    typed: frozenset[Column] = frozenset()
    """The columns that keep the type that the file declares."""
    index: frozenset[Column] = frozenset()
    """The columns that the file declares to be row labels without a name."""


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
    width = max(multimode(map(len, body)), key=[*map(len, rows)].count)
    check_size(name, len(rows), width)
    numeric = [j for j in range(width) if _mostly_figures(_cells(body, j))]
    top = 0 if options.skip_rows is not None else _first_row(rows, width, numeric, options.target)

    notes = []
    if top:
        notes.append(f"Skipped {counted(top, 'row')} above the table.")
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
        return Layout(list(range(width)), places[top], notes)

    if below and len(numeric) > 1 and _is_units(below[0], numeric):
        notes.append("Skipped a row of units below the header.")
        top += 1
    if len(first) == width - 1 and _cells(body, width - 1) and _labels_rows(_cells(below, 0)):
        notes.append("The header is one name short, so the first column is taken for row labels.")
        first = ["", *first]
    while len(first) > width and not first[-1].strip():
        first = first[:-1]
    if not any(filled(row[len(first) :]) for row in body):
        first = first + [""] * (width - len(first))
    return Layout(unique_names(first), places[top] + 1, notes)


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
    # Too few names may be a header over rows that split wrongly, which are then refused.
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


def left_out(rows: Array | list[int], noun: str) -> list[str]:
    """Return a note that gives the places of rows, since their content may be private."""
    if not len(rows):
        return []
    places = ", ".join(map(str, rows[:3])) + (", ..." if len(rows) > 3 else "")
    where = f"row{'s' * (len(rows) > 1)} {places} of the file"
    return [f"Left out {counted(len(rows), noun)} ({where})."]


def data_rows(grid: Grid, name: str) -> Grid:
    """Leave out empty rows, repeats of the header and their titles, totals and footnotes."""
    check_size(name, len(grid.rows), len(grid.columns))
    empty = _rows_that_read(grid, dict.fromkeys(grid.columns, ""))
    headers = _rows_that_read(grid, {c: c for c in grid.columns if isinstance(c, str)})
    rest = np.flatnonzero(~(empty | headers))
    if not len(rest):
        raise InputError(f"{name} has a header and no rows. Check that it was saved in full.")
    above = rest[np.maximum(np.searchsorted(rest, np.flatnonzero(headers)) - 1, 0)]
    titles = [i for i in np.unique(above) if _is_remark(grid, i)]
    totals = _subtotals(grid, rest)
    footers: list[int] = []
    for i in rest[:0:-1][:10]:
        if i not in totals:
            if not _is_remark(grid, i):
                break
            footers.insert(0, i)

    keep, notes = np.ones(len(grid.rows), bool), []
    found: list[tuple[Array | list[int], str]] = [
        (empty, "empty row"),
        (headers, "repeated header"),
        (titles, "title"),
        (totals, "total"),
        (footers, "closing total or footnote"),
    ]
    for rows, noun in found:
        keep[rows] = False
        notes += left_out(grid.rows[rows], noun)
    if keep.all():
        return grid
    columns = {label: column.filter(keep) for label, column in grid.columns.items()}
    return replace(grid, columns=columns, notes=grid.notes + notes, rows=grid.rows[keep])


def _rows_that_read(grid: Grid, cells: dict[Column, str]) -> Array:
    rows = np.full(len(grid.rows), bool(cells))
    for label, text in cells.items():
        if not rows.any():
            break
        column = pc.ascii_trim_whitespace(grid.columns[label])
        rows &= pc.equal(column, text).fill_null(not text).to_numpy()
    return rows


def _is_remark(grid: Grid, i: int) -> bool:
    """Tell whether a row is a lone phrase, or the only row that is labelled as a total."""
    row = [column[i].as_py() or "" for column in grid.columns.values()]
    first, *others = filled(row)
    is_phrase = not others and len(row) > 2 and " " in first.strip() and not is_figure(first)
    if not (is_phrase or re.match(_TOTAL, first)):
        return False
    column = list(grid.columns.values())[row.index(first)]
    return pc.sum(pc.equal(column, first)).as_py() == 1


def _subtotals(grid: Grid, rows: Array) -> list[int]:
    """Find the rows that are labelled as totals and whose figures add up the rows beside them."""
    labelled = np.zeros(len(grid.rows), bool)
    for column in list(grid.columns.values())[:3]:
        # Every such label has one of these letters, which spares a search through numbers.
        texts = (chunk.buffers()[2] for chunk in column.chunks)
        if any(letter in text for text in map(bytes, filter(None, texts)) for letter in b"tTmM"):
            labelled |= pc.match_substring_regex(column, _MAY_BE_TOTAL).fill_null(False).to_numpy()
    places = np.flatnonzero(labelled := labelled[rows])
    if not 0 < len(places) <= len(rows) / 2 + 1:
        return []
    readings = (read_numbers(c.take(rows).to_pandas().fillna("")) for c in grid.columns.values())
    figures = np.column_stack([its.by_mark[its.mark() or "."] for its in readings])
    figures = np.nan_to_num(figures, posinf=0, neginf=0)
    running = np.cumsum(np.where(labelled[:, None], 0, figures), axis=0)
    edges = np.vstack([0 * running[0], running[places], running[-1]])
    sizes = np.diff([-1, *places, len(rows)]) - 1
    stated = figures[places]

    def adds_up(sums: Array, size: Array | int) -> Array:
        equal = (np.isclose(stated, sums, rtol=1e-3) & (stated != 0)).sum(axis=1)
        # A total may have a year or a mean among its sums, but that of one row is its copy.
        return equal >= np.maximum((stated != 0).sum(axis=1) * np.where(size > 1, 0.5, 1), 1)

    blocks = np.diff(edges, axis=0)
    proven = adds_up(blocks[:-1], sizes[:-1]) | adds_up(blocks[1:], sizes[1:])
    proven |= adds_up(edges[1:-1], places) | adds_up(running[-1], len(rows) - len(places))
    return rows[places[proven]].tolist() if proven.mean() >= 0.5 else []
