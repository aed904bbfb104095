"""Read a table from a file as people have it, and say what was read."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from os import PathLike
from typing import Any

import pandas as pd

from biasvar.exceptions import InputError
from biasvar.io import parquet, workbook
from biasvar.io.columns import ColumnReader
from biasvar.io.delimited import read_delimited
from biasvar.io.disguises import restore_dates, suspect_markers
from biasvar.io.grid import Grid, data_rows
from biasvar.io.labels import label_kind
from biasvar.io.names import UNNAMED, find_column
from biasvar.io.options import Column, Options, option
from biasvar.io.row_numbers import counts_rows, why_left_out
from biasvar.io.source import not_text, read_bytes, source_name, text_stream


@dataclass(frozen=True, eq=False)
class Table:
    """A file's table, with an account of how it was read.

    Attributes
    ----------
    frame : pandas.DataFrame
        The rows in the file's order. Without a header, the column labels are 0, 1, 2, ...
    target : str, int or None
        The label of the target column.
    name : str
        The file's name.
    kinds : dict
        For each column, "number", "category", "date" or "text".
    notes : tuple of str
        What was left out, merged or read as missing, and why.
    file_columns : tuple
        The labels of all the file's columns, those left out included.
    """

    frame: pd.DataFrame
    target: Column | None
    name: str
    kinds: dict[Column, str]
    notes: tuple[str, ...]
    file_columns: tuple[Column, ...]

    def column(self, wanted: Column) -> Column:
        """Return the label for a name in any case or spacing, or a 0-based place in the file."""
        label = find_column(wanted, self.file_columns, self.name)
        if label not in self.kinds:
            said = [note for note in self.notes if note.startswith(f"Left out column {label!r}")]
            raise InputError(" ".join([f"Column {label!r} of {self.name} cannot be used.", *said]))
        return label


def read_table(
    path: str | PathLike[str], target: Column | None = None, **options: Any
) -> pd.DataFrame:
    """Read a table from CSV, TSV, aligned text, Parquet or a workbook, gzipped or not.

    The separator, the encoding, the header and each column's type are found from the content.
    A file with two readings is refused, with the option that settles it.

    Parameters
    ----------
    path : str or path
        A local file, or "-" for standard input.
    target : str or int, optional
        The column to predict, by name or 0-based position. Its name shows which row is the header.
    time : str or int, optional
        The column that orders the rows. Dates in it must have one reading.
    decimal : {".", ","}, optional
        The decimal mark, for numbers such as 1,234.
    day_first : bool, optional
        Whether 03/04/2021 is the 3rd of April.
    encoding : str, optional
        Needed for text that is not UTF-8, UTF-16 or cp1252.
    separator : str, optional
        The character between fields; " " for any run of spaces.
    header : bool, optional
        Whether the table's first row holds names.
    skip_rows : int, optional
        The number of lines above the table.
    sheet : str or int, optional
        A workbook's sheet, by name or 0-based position.
    missing : sequence, optional
        More values that stand for a missing one, such as -999.
    categories, drop, keep : sequence of str or int, optional
        Columns to read as labels just as written, to leave out unread, and to keep even though
        they only number the rows.

    Returns
    -------
    pandas.DataFrame
        The table, target included. ``attrs["notes"]`` says what was left out or merged.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "flats.csv")
    ...     _ = path.write_text("Flats sold\\narea;price\\n54,5;1.200,50\\n71;n/a\\n")
    ...     read_table(path, target="Price")
       area   price
    0  54.5  1200.5
    1  71.0     NaN
    """
    table = load_table(path, target, **options)
    table.frame.attrs["notes"] = table.notes
    return table.frame


def load_table(
    path: str | PathLike[str],
    target: Column | None = None,
    *,
    missing: Iterable[object] = (),
    categories: Iterable[Column] = (),
    drop: Iterable[Column] = (),
    keep: Iterable[Column] = (),
    **form: Any,
) -> Table:
    """Read a table as ``read_table`` does, and return it with the account of its reading."""
    name = source_name(path)
    markers = tuple(str(marker).strip() for marker in _several(missing))
    options = Options(target=target, missing=markers, **form)
    try:
        return _load(path, name, options, _several(categories), _several(drop), _several(keep))
    except MemoryError as error:
        raise InputError(f"{name} does not fit in memory. Save a part of it.") from error


def read_grid(content: bytes, name: str, options: Options) -> Grid:
    """Return the rows of data in a text file or a workbook, with every cell as text."""
    if content.startswith(workbook.SIGNATURES):
        return data_rows(workbook.read_workbook(content, name, options), name)
    try:
        text = text_stream(content, name, options.encoding).read()
    except UnicodeError as error:
        raise not_text(name) from error
    if re.search(r"[\x01-\x08]", text[:10_000]):
        raise not_text(name)
    if re.match(r'(?i)\s*(\[\s*[\[{]|\{\s*"|<\?xml|<!doctype|<html)', text):
        raise InputError(f"{name} looks like JSON, XML or HTML. Save its table as CSV.")
    text = text.replace("\ufeff", "").replace("\0", "")
    return data_rows(read_delimited(text.encode(), name, options), name)


def _load(
    path: str | PathLike[str], name: str, options: Options, categories: list, drop: list, keep: list
) -> Table:
    content = read_bytes(path)
    grid = None if content.startswith(parquet.SIGNATURE) else read_grid(content, name, options)
    cells = grid.columns if grid else parquet.read_parquet(content, name)
    del content
    labels = tuple(cells)

    def find(wanted: Column | None) -> Column | None:
        return None if wanted is None else find_column(wanted, labels, name)

    target, time = find(options.target), find(options.time)
    as_written = {find_column(wanted, labels, name) for wanted in categories}
    needed = {target, time, *map(find, keep), *as_written}
    for label in {find_column(wanted, labels, name) for wanted in drop} - needed:
        del cells[label]
    if grid:
        reader = ColumnReader(grid, name, options, time)
        columns, notes = reader.read(as_written), [*grid.notes, *reader.notes]
        notes += restore_dates(columns, target)
    else:
        columns, notes = parquet.convert_stored(cells, name, options, time, as_written)

    notes += _leave_out_non_features(columns, needed)
    notes += suspect_markers(columns)
    if not columns:
        raise InputError(f"{name} has no column with values. Check that it was saved in full.")
    kinds = {label: _kind(values) for label, values in columns.items()}
    table = Table(pd.DataFrame(columns, copy=False), target, name, kinds, tuple(notes), labels)
    if target is not None and not table.frame[table.column(target)].count():
        raise InputError(f"Column {target!r} of {name} has no values. Choose another target.")
    return table


def _leave_out_non_features(columns: dict[Column, pd.Series], needed: set) -> list[str]:
    notes = []
    for label in [label for label in columns if label not in needed]:
        if reason := why_left_out(label, columns[label]):
            if columns.pop(label).count() or not UNNAMED.fullmatch(str(label)):
                notes.append(f"Left out column {label!r}, which {reason}.")
        elif counts_rows(columns[label]):
            notes.append(
                f"Column {label!r} counts from one row to the next. "
                f"If it only numbers them, leave it out with {option('drop')}."
            )
    return notes


def _kind(values: pd.Series) -> str:
    if values.dtype.kind in "iufm":
        return "number"
    return "date" if values.dtype.kind == "M" else label_kind(values)


def _several(values: Any) -> list:
    """Take a lone name or number for a list of one."""
    return [values] if isinstance(values, str | int | float) else list(values or ())
