"""Tables in a sheet of a workbook."""

import io
from dataclasses import replace
from itertools import islice

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook

from biasvar.data.files.grid import Grid, gather
from biasvar.data.files.header import HEAD_ROWS, Row, find_layout, is_figure
from biasvar.data.files.names import folded
from biasvar.data.files.options import Options, check_size, option, quoted
from biasvar.errors import InputError, suggest

SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def read_workbook(content: bytes, name: str, options: Options) -> Grid:
    """Return the cells of the sheet that holds the table."""
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        sheets = {title: book.get_sheet_by_name(title) for title in book.sheet_names}
    except CalamineError as error:
        raise InputError(
            f"{name} cannot be opened as a workbook ({error}). "
            "If it is an archive, unpack it; otherwise save it again."
        ) from error
    title = _choose(sheets, name, options)
    check_size(name, sheets[title].height, sheets[title].width)
    values = sheets[title].to_python(skip_empty_area=False)[options.skip_rows or 0 :]
    margin = (sheets[title].start or (0, 0))[1]
    values = [row[margin:] for row in values]

    layout = find_layout([_as_text(row) for row in values[:HEAD_ROWS]], name, options)
    body = values[layout.start :]
    grid = gather(enumerate(map(_as_text, body)), layout, name)
    stored = frozenset(
        label
        for j, label in enumerate(layout.names)
        if not any(isinstance(row[j], str) and is_figure(row[j]) for row in body)
    )
    notes = (f"Read the sheet {title!r}.",) if len(sheets) > 1 else ()
    return replace(grid, stored_numbers=stored, notes=notes + grid.notes)


def _as_text(row: list) -> Row:
    return [str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell) for cell in row]


def _choose(sheets: dict[str, CalamineSheet], name: str, options: Options) -> str:
    titles = list(sheets)
    if options.sheet is not None:
        by_name = {folded(title): title for title in titles}
        known = {str(i): title for i, title in enumerate(titles)} | by_name
        if (title := known.get(folded(str(options.sheet)))) is None:
            hint = suggest(options.sheet, titles)
            raise InputError(f"Sheet {options.sheet!r} is not in {name}. {hint}")
        return title

    tables = [title for title in titles if sheets[title].height > 1 and sheets[title].width > 1]
    if len(tables) > 1 and isinstance(options.target, str):
        tables = [t for t in tables if _heads_a_column(options.target, sheets[t], name)] or tables
    if len(tables) > 1:
        tables = [title for title in tables if _holds_figures(sheets[title])] or tables
    if len(tables) > 1:
        raise InputError(
            f"{name} has tables in the sheets {quoted(tables, 8)}. "
            f"Choose one with {option('sheet')}."
        )
    return tables[0] if tables else max(titles, key=lambda title: sheets[title].height)


def _head(sheet: CalamineSheet) -> list[Row]:
    return [_as_text(row) for row in islice(sheet.iter_rows(), HEAD_ROWS)]


def _heads_a_column(target: str, sheet: CalamineSheet, name: str) -> bool:
    names = find_layout(_head(sheet), name, Options(target=target)).names
    return folded(target) in (folded(str(label)) for label in names)


def _holds_figures(sheet: CalamineSheet) -> bool:
    """Tell data from a sheet of notes, where no column is mostly numbers."""
    columns = zip(*_head(sheet), strict=True)
    return any(2 * sum(map(is_figure, cells)) > len(cells) for cells in columns)
