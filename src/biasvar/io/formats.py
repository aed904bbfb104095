"""From the bytes of a file in any format to a grid of its cells."""

import io
import json
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, MergedCellsNotSupported

from biasvar.exceptions import InputError
from biasvar.io.delimited import read_delimited
from biasvar.io.grid import HEAD_ROWS, Grid, Row, data_rows, filled, find_layout, is_figure
from biasvar.io.options import Column, Options, check_size, find_column, folded, unique_names
from biasvar.io.source import check_length, decode
from biasvar.words import option, quoted

_PARQUET = b"PAR1"
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_JSON = re.compile(rb'(?:\s|(?:```|#|//).*)*+(\[\s*[\[{]|\{\s*")')
_MARKUP = re.compile(rb"(?i)\s*<(\?xml|!doctype|html)")
_ARFF = re.compile(rb"(?i)(\s|%.*)*+@relation\s")
_ARFF_DATE = re.compile(r"""(?im)^(\s*@attribute\s+('.*?'|".*?"|\S+)\s+)date\b.*""")


def is_text(content: bytes) -> bool:
    """Tell whether the bytes are neither Parquet nor a workbook."""
    return not content.startswith((_PARQUET, *_WORKBOOKS))


def read_grid(content: bytes, name: str, options: Options) -> Grid:
    """Return the rows of data in a file, whose content decides its format."""
    if content.startswith(_PARQUET):
        return _read_parquet(pa.BufferReader(content), name)
    if content.startswith(_WORKBOOKS):
        return data_rows(_read_workbook(content, name, options), name)
    text, notes = decode(content, name, options.encoding)
    if _MARKUP.match(text):
        raise InputError(f"{name} looks like XML or HTML. Save its table as CSV.")
    if _JSON.match(text):
        grid = _read_json(text, name)
    elif _ARFF.match(text):
        grid = _read_arff(text.decode(), name)
    else:
        try:
            grid = data_rows(read_delimited(text, name, options), name)
        except pa.ArrowInvalid as error:
            raise InputError(f"{name} has a row of over a megabyte. Correct it.") from error
    return replace(grid, notes=notes + grid.notes)


def read_folder(folder: Path, name: str) -> Grid:
    """Return the rows of a folder of Parquet files. Subfolders such as year=2024 add a column."""
    sizes = [path.stat().st_size for path in folder.rglob("*") if path.is_file()]
    if not sizes:
        raise InputError(f"{name} is an empty folder. Name a file, or a folder of Parquet files.")
    check_length(sum(sizes), name)
    return _read_parquet(folder.resolve(), name)


def _read_parquet(source: Path | pa.BufferReader, name: str) -> Grid:
    from pyarrow.dataset import dataset  # These two take longer to import than most files to read.
    from pyarrow.parquet import ParquetFile

    try:
        if isinstance(source, Path):
            parts = dataset(source, partitioning="hive")
            check_size(name, parts.count_rows(), len(parts.schema))
            # Arrow would take the first file's columns for all, and drop the others silently.
            schemas = [parts.schema, *(part.physical_schema for part in parts.get_fragments())]
            schema = pa.unify_schemas(schemas, promote_options="permissive")
            table = dataset(source, schema, partitioning="hive").to_table()
        else:
            file = ParquetFile(source)
            check_size(name, file.metadata.num_rows, file.metadata.num_columns)
            table = file.read()
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise InputError(
            f"{name} is a damaged Parquet file, or a folder with other files in it ({error}). "
            "Save it again, or name one file."
        ) from error
    # pandas stores an evenly spaced index as its range alone.
    for index in (table.schema.pandas_metadata or {}).get("index_columns", []):
        if isinstance(index, dict) and index["name"] is not None:
            values = np.arange(index["start"], index["stop"], index["step"])
            if len(values) == len(table):
                table = table.append_column(str(index["name"]), pa.array(values))
    names = ["" if field.startswith("__index_level_") else field for field in table.column_names]
    grid = _grid(names, table.columns, name)
    unnamed = (label for label, field in zip(grid.columns, names, strict=True) if not field)
    return replace(grid, typed=frozenset(grid.columns), index=frozenset(unnamed))


def _read_json(text: bytes, name: str) -> Grid:
    """Read records, one on each line or all in a list."""
    text = re.sub(rb"(?m)^(```|#|//).*", b"", text)
    if not text.lstrip().startswith(b"["):
        text = b"[%b]" % re.sub(rb"}(?=[ \t]*\n\s*{)", b"},", text)
    try:
        records = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{name} is not valid JSON ({error}). Correct it.") from error
    if len(records) < 2 or not all(isinstance(record, dict) for record in records):
        raise InputError(f"{name} is JSON, but not a record for each row. Save it as JSON lines.")
    keys = list(dict.fromkeys(key for record in records for key in record))
    check_size(name, len(records), len(keys))
    cells = {key: [record.get(key) for record in records] for key in keys}
    nested = [key for key in keys if any(isinstance(cell, dict | list) for cell in cells[key])]
    flat = [key for key in keys if key not in nested]
    notes = [f"Left out column {key!r}, whose cells hold lists or records." for key in nested]
    return replace(_grid_of_values(flat, [cells[key] for key in flat], name), notes=notes)


def _read_arff(text: str, name: str) -> Grid:
    import arff

    try:
        # The library knows no dates, so they are read as text and typed like any other.
        content = arff.loads(_ARFF_DATE.sub(r"\1string", text))
    except (arff.ArffException, ValueError) as error:
        raise InputError(f"{name} is not valid ARFF ({error}). Correct it.") from error
    names, types = zip(*content["attributes"], strict=True)
    grid = _grid_of_values(list(names), list(zip(*content["data"], strict=True)), name)
    nominal = (c for c, its in zip(grid.columns, types, strict=True) if isinstance(its, list))
    return replace(grid, typed=frozenset(nominal))


def _grid(names: list[Any], columns: list[pa.ChunkedArray], name: str) -> Grid:
    if not columns or not len(columns[0]):
        raise InputError(f"{name} has no rows of data. Check that it was saved in full.")
    labels = names if names[0] == 0 else unique_names(names)
    return Grid(dict(zip(labels, columns, strict=True)), [], np.arange(len(columns[0])) + 1)


def _grid_of_values(names: list[Any], columns: list[Any], name: str) -> Grid:
    """Write stored values as text, since a column may mix numbers with words such as 'n/a'."""
    texts = [pa.chunked_array([[_text(v) or None for v in its]], pa.string()) for its in columns]
    grid = _grid(names, texts, name)
    stored: list[Column] = [
        label
        for label, values in zip(grid.columns, columns, strict=True)
        if not any(isinstance(value, str) and is_figure(value) for value in values)
    ]
    return replace(grid, stored_numbers=frozenset(stored))


def _text(value: Any) -> str:
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    return "" if value is None else str(value)


def _read_workbook(content: bytes, name: str, options: Options) -> Grid:
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        sheets = {title: _sheet(book, title) for title in book.sheet_names}
    except CalamineError as error:
        raise InputError(
            f"{name} cannot be opened as a workbook ({error}). Save it again."
        ) from error
    title = _choose(sheets, name, options)
    skipped = options.skip_rows or 0
    cells = np.array(sheets[title].to_python(skip_empty_area=False), object, ndmin=2)
    used = (cells[skipped:] != "").any(axis=0)
    layout = find_layout(_head(cells[skipped:, used]), name, options)
    start = skipped + layout.start
    for (top, left), (bottom, right) in sheets[title].merged_cell_ranges or ():
        # A cell that is alone in its row and merged across it is a title or a footnote.
        if start <= top < len(cells) and (bottom > top or (cells[top] != "").sum() > 1):
            cells[top : bottom + 1, left : right + 1] = cells[top : top + 1, left : left + 1]
    grid = _grid_of_values(layout.names, list(cells[start:, used].T), name)
    notes = [f"Read the sheet {title!r}."] if len(sheets) > 1 else []
    return replace(grid, notes=notes + layout.notes, rows=grid.rows + start)


def _sheet(book: CalamineWorkbook, title: str) -> CalamineSheet:
    try:
        return book.get_sheet_by_name(title, load_merged_cells=True)
    except MergedCellsNotSupported:  # ods and xlsb
        return book.get_sheet_by_name(title, load_merged_cells=False)


def _choose(sheets: dict[str, CalamineSheet], name: str, options: Options) -> str:
    titles = list(sheets)
    if not titles:
        raise InputError(f"{name} has no sheets. Check that it was saved in full.")
    if options.sheet is not None:
        return str(find_column(options.sheet, titles, name, "Sheet"))

    tables = [title for title in titles if min(sheets[title].height, sheets[title].width) > 1]
    heads = {title: _head(sheets[title].to_python(nrows=HEAD_ROWS)) for title in tables}
    if len(tables) > 1 and isinstance(options.target, str):
        tables = [t for t in tables if _heads_a_column(options.target, heads[t], name)] or tables
    if len(tables) > 1:
        tables = [title for title in tables if _holds_figures(heads[title])] or tables
    if len(tables) > 1:
        raise InputError(
            f"{name} has tables in the sheets {quoted(tables, 8)}. "
            f"Choose one with {option('sheet')}."
        )
    return tables[0] if tables else max(titles, key=lambda title: sheets[title].height)


def _head(cells: Any) -> list[Row]:
    return [[*map(_text, row)] for row in cells[:HEAD_ROWS]]


def _heads_a_column(target: str, head: list[Row], name: str) -> bool:
    names = find_layout(head, name, Options(target=target)).names if any(map(filled, head)) else []
    return folded(target) in (folded(str(label)) for label in names)


def _holds_figures(head: list[Row]) -> bool:
    """Tell data from a sheet of notes, where no column is mostly numbers."""
    return any(2 * sum(map(is_figure, column)) > len(column) for column in zip(*head, strict=True))
