"""A file's cells as text, in named columns, before any is given a type."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from biasvar.exceptions import InputError
from biasvar.io.header import Layout, Row, filled, is_figure
from biasvar.io.options import Column, check_size, option
from biasvar.words import counted, quoted

_TOTAL = re.compile(r"\s*(grand )?(totals?|sum|summe|gesamt)\s*:?\s*", re.IGNORECASE)
_BATCH_CELLS = 500_000


@dataclass(frozen=True)
class Grid:
    """Columns of text, in which an empty cell is null."""

    columns: dict[Column, pa.ChunkedArray]
    notes: tuple[str, ...]
    separator: str | None = None
    stored_numbers: frozenset[Column] = frozenset()
    """The columns whose numbers a workbook stored as numbers, so that no mark is in doubt."""


def gather(rows: Iterable[tuple[int, Row]], layout: Layout, name: str) -> Grid:
    """Turn numbered rows into columns, refusing a row whose cells cannot be placed."""
    width, remarks = len(layout.names), []

    def placed(line: int, row: Row) -> Row | None:
        if len(row) == width:
            return row
        cells = filled(row)
        if len(row) > width and not filled(row[width:]):
            return row[:width]
        if len(row) == 1 and cells and not is_figure(row[0]):
            remarks.append(row[0])
        elif cells:
            raise InputError(
                f"Line {line:,} of {name} has {counted(len(row), 'field')} where the table has "
                f"{width}: {quoted(row, 6)}. Correct the line, or if the table starts lower "
                f"down, pass {option('skip_rows')}."
            )
        return None

    kept = filter(None, (placed(line, row) for line, row in rows))
    chunks: list[list[pa.Array]] = [[] for _ in range(width)]
    count = 0
    while batch := list(islice(kept, max(_BATCH_CELLS // width, 1))):
        count += len(batch)
        check_size(name, count, width)
        for chunk, cells in zip(chunks, zip(*batch, strict=True), strict=True):
            chunk.append(pa.array([cell or None for cell in cells], pa.string()))
    columns = [pa.chunked_array(chunk, pa.string()) for chunk in chunks]
    notes = layout.notes
    if remarks:
        notes += (f"Left out {counted(len(remarks), 'line')} of plain text: {quoted(remarks)}.",)
    return Grid(dict(zip(layout.names, columns, strict=True)), notes)


def data_rows(grid: Grid, name: str) -> Grid:
    """Leave out empty rows, repeats of the header, and totals or footnotes at the end."""
    length = len(next(iter(grid.columns.values())))
    check_size(name, length, len(grid.columns))
    empty = _rows_that_read(grid, dict.fromkeys(grid.columns, ""))
    headers = _rows_that_read(grid, {c: c for c in grid.columns if isinstance(c, str)})
    keep = ~(empty | headers)
    notes = [
        f"Left out {counted(int(rows.sum()), noun)}{rest}."
        for rows, noun, rest in [(empty, "empty row", ""), (headers, "repeat", " of the header")]
        if rows.any()
    ]
    for i in np.flatnonzero(keep)[:0:-1][:10]:
        row = [column[i].as_py() or "" for column in grid.columns.values()]
        if not _is_footer(row, grid):
            break
        keep[i] = False
        notes.append(f"Left out a row below the table: {quoted(filled(row))}.")
    if not keep.any():
        raise InputError(f"{name} has a header and no rows. Check that it was saved in full.")
    if keep.sum() == length:
        return grid
    mask = pa.array(keep)
    columns = {label: column.filter(mask) for label, column in grid.columns.items()}
    return replace(grid, columns=columns, notes=(*grid.notes, *notes))


def _rows_that_read(grid: Grid, cells: dict[Column, str]) -> np.ndarray:
    rows = np.full(len(next(iter(grid.columns.values()))), bool(cells))
    for label, text in cells.items():
        if not rows.any():
            break
        column = pc.utf8_trim_whitespace(grid.columns[label].fill_null(""))
        rows &= pc.equal(column, text).to_numpy()
    return rows


def _is_footer(row: Row, grid: Grid) -> bool:
    cells = filled(row)
    column = list(grid.columns.values())[row.index(cells[0])]
    if pc.sum(pc.equal(column, cells[0])).as_py() > 1:
        return False
    if _TOTAL.fullmatch(cells[0]):
        return True
    return len(cells) == 1 and len(row) > 2 and " " in cells[0] and not is_figure(cells[0])
