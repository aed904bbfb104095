"""Tables in a sheet of a workbook."""

import io
from dataclasses import replace

import pandas as pd
from python_calamine import CalamineError

from biasvar.estimate import Array
from biasvar.exceptions import InputError, suggest
from biasvar.io.grid import Grid, gather
from biasvar.io.header import HEAD_ROWS, Row, find_layout, is_figure
from biasvar.io.names import folded
from biasvar.io.options import Options, option
from biasvar.words import quoted

SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def read_workbook(content: bytes, name: str, options: Options) -> Grid:
    """Return the cells of the sheet that holds the table."""
    try:
        book = pd.read_excel(
            io.BytesIO(content), None, header=None, dtype=object, na_filter=False, engine="calamine"
        )
    except CalamineError as error:
        raise InputError(
            f"{name} cannot be opened as a workbook ({error}). "
            "If it is an archive, unpack it; otherwise save it again."
        ) from error
    sheets = {title: frame.to_numpy(object) for title, frame in book.items()}
    title = _choose(sheets, name, options)
    cells = sheets[title][options.skip_rows or 0 :]
    cells = cells[:, (cells != "").any(axis=0)]

    layout = find_layout(_head(cells), name, options)
    body = cells[layout.start :]
    grid = gather(enumerate([*map(str, row)] for row in body), layout, name)
    stored = frozenset(
        label
        for label, column in zip(layout.names, body.T, strict=True)
        if not any(isinstance(cell, str) and is_figure(cell) for cell in column)
    )
    notes = (f"Read the sheet {title!r}.",) if len(sheets) > 1 else ()
    return replace(grid, stored_numbers=stored, notes=notes + grid.notes)


def _choose(sheets: dict[str, Array], name: str, options: Options) -> str:
    titles = list(sheets)
    if not titles:
        raise InputError(f"{name} has no sheets. Check that it was saved in full.")
    if options.sheet is not None:
        by_name = {folded(title): title for title in titles}
        known = {str(i): title for i, title in enumerate(titles)} | by_name
        if (title := known.get(folded(str(options.sheet)))) is None:
            hint = suggest(options.sheet, titles)
            raise InputError(f"Sheet {options.sheet!r} is not in {name}. {hint}")
        return title

    tables = [title for title in titles if min(sheets[title].shape) > 1]
    if len(tables) > 1 and isinstance(options.target, str):
        tables = [t for t in tables if _heads_a_column(options.target, sheets[t], name)] or tables
    if len(tables) > 1:
        tables = [title for title in tables if _holds_figures(sheets[title])] or tables
    if len(tables) > 1:
        raise InputError(
            f"{name} has tables in the sheets {quoted(tables, 8)}. "
            f"Choose one with {option('sheet')}."
        )
    return tables[0] if tables else max(titles, key=lambda title: len(sheets[title]))


def _head(cells: Array) -> list[Row]:
    return [[*map(str, row)] for row in cells[:HEAD_ROWS]]


def _heads_a_column(target: str, cells: Array, name: str) -> bool:
    names = find_layout(_head(cells), name, Options(target=target)).names
    return folded(target) in (folded(str(label)) for label in names)


def _holds_figures(cells: Array) -> bool:
    """Tell data from a sheet of notes, where no column is mostly numbers."""
    columns = zip(*_head(cells), strict=True)
    return any(2 * sum(map(is_figure, column)) > len(column) for column in columns)
