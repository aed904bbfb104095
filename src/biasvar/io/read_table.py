"""Read a table from a file as people have it, and say what was read."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from biasvar.exceptions import InputError
from biasvar.io.columns import ColumnReader, Conventions
from biasvar.io.formats import read_folder, read_grid
from biasvar.io.grid import Grid
from biasvar.io.options import Column, Options, find_column
from biasvar.io.source import local_path, read_bytes, source_name
from biasvar.words import counted, option, quoted

FEWEST_ROWS = 10
"""In fewer rows than this, a real measurement can run 1, 2, 3 by chance."""

_COUNTER = re.compile(
    r"#|[%#]? ?((.*[ _.])?id|index|idx|level_0|instant|obs|row|"
    r"(row|record|serial|s|sl|sr)?[ _.]*(no|nr|num|number|names?|id)\.?)",
    re.IGNORECASE,
)
_UNNAMED = re.compile(r"Unnamed: \d+(\.\d+)?")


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
    conventions : Conventions
        The decimal marks, orders of day and month, and spellings that were found.
    """

    frame: pd.DataFrame
    target: Column | None
    name: str
    kinds: dict[Column, str]
    notes: tuple[str, ...]
    file_columns: tuple[Column, ...]
    conventions: Conventions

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
    """Read a table from CSV, aligned text, JSON lines, ARFF, Parquet or a workbook, packed or not.

    The separator, the encoding, the header and each column's type are found from the content.
    A file with two readings is refused, with the option that settles it.

    Parameters
    ----------
    path : str or path
        A local file, a folder of Parquet files, or "-" for standard input.
    target : str or int, optional
        The column to predict, by name or 0-based position. Its name shows which row is the header.
    time : str or int, optional
        The column that orders the rows. Dates in it must have one reading.
    decimal : {".", ","}, optional
        The decimal mark, for numbers such as 1,234.
    day_first : bool, optional
        Whether 03/04/2021 is the 3rd of April.
    encoding : str, optional
        The encoding of a text file, where the one that is found is wrong.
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
    like: Table | None = None,
    **form: Any,
) -> Table:
    """Read a table as ``read_table`` does, and return it with the account of its reading.

    `like` is a table read earlier. Its spellings are used, it settles what is in doubt here, and
    only the columns that are asked for by name are read.
    """
    name = source_name(path)
    markers = tuple(str(marker).strip() for marker in _several(missing))
    options = Options(target=target, missing=markers, **form)
    try:
        if str(path) not in ("-", "") and local_path(path).is_dir():
            grid = read_folder(local_path(path), name)
        else:
            grid = read_grid(read_bytes(path), name, options)
        labels = tuple(grid.columns)

        def find(wanted: Iterable[Column]) -> set[Column]:
            return {find_column(column, labels, name) for column in _several(wanted)}

        target, time = (
            c if c is None else find_column(c, labels, name) for c in (target, options.time)
        )
        as_written = find(categories)
        needed = {target, time, *find(keep), *as_written}
        grid = _without(grid, (set(labels) if like else find(drop)) - needed)
        options = replace(options, target=target, time=time)
        reader = ColumnReader(grid, name, options, like.conventions if like else Conventions())
        columns = reader.read(as_written)
    except MemoryError as error:
        raise InputError(f"{name} does not fit in memory. Save a part of it.") from error

    notes = grid.notes + reader.notes + _leave_out_non_features(columns, needed, grid.index)
    notes += _suspect_markers(columns)
    if not columns:
        raise InputError(f"{name} has no column with values. Check that it was saved in full.")
    kinds = {label: _kind(values, label in reader.free_text) for label, values in columns.items()}
    frame = pd.DataFrame(columns, copy=False)
    table = Table(frame, target, name, kinds, tuple(notes), labels, reader.conventions)
    if target is not None and not frame[table.column(target)].count():
        raise InputError(f"Column {target!r} of {name} has no values. Choose another target.")
    return table


def frame_from_bytes(content: bytes, name: str, options: Options) -> pd.DataFrame:
    """Return all of a file's columns, those of mixed content as labels."""
    grid = _without(read_grid(content, name, options), set())
    return pd.DataFrame(ColumnReader(grid, name, options, forgiving=True).read())


def _without(grid: Grid, unwanted: set[Column]) -> Grid:
    """Leave out the unwanted columns, and those of lists or bytes."""
    columns, notes = {}, []
    for label, cells in grid.columns.items():
        if pa.types.is_nested(cells.type) or "binary" in str(cells.type):
            notes.append(f"Left out column {label!r}, whose cells hold {cells.type}.")
        elif label not in unwanted:
            columns[label] = cells
    return replace(grid, columns=columns, notes=grid.notes + notes)


def _leave_out_non_features(
    columns: dict[Column, pd.Series], needed: set[Column | None], index: frozenset[Column]
) -> list[str]:
    notes = []
    for label in [label for label in columns if label not in needed]:
        values, unnamed = columns[label], _UNNAMED.fullmatch(str(label))
        if pd.isna(values.iloc[0]) and not values.count():
            reason = None if unnamed else "is empty"
        elif unnamed and _labels_rows(label, values, index):
            reason = "has no name and labels the rows"
        elif _COUNTER.fullmatch(str(label)) and _counts_rows(values, gaps=len(values) // 4):
            reason = "numbers the rows"
        else:
            if _counts_rows(values, gaps=len(values) // 100) and values.min() in (0, 1):
                notes.append(
                    f"Column {label!r} counts from one row to the next. "
                    f"If it only numbers them, leave it out with {option('drop')}."
                )
            continue
        del columns[label]
        notes += [f"Left out column {label!r}, which {reason}."] if reason else []
    return notes


def _labels_rows(label: Column, values: pd.Series, index: frozenset[Column]) -> bool:
    """Tell whether a column without a name is an index. One of dates is data."""
    if values.dtype.kind == "M":
        return False
    if label in index or (label == "Unnamed: 0" and values.dtype.kind in "iu"):
        return True
    return values.dtype.kind != "f" and values.is_unique


def _counts_rows(values: pd.Series, gaps: int) -> bool:
    """Tell whether a column counts in any order, skipping no more than `gaps` values."""
    if values.dtype.kind not in "iu" or len(values) < FEWEST_ROWS:
        return False
    skipped = int(values.max()) - int(values.min()) + 1 - len(values)
    return 0 <= skipped <= gaps and values.is_unique


def _suspect_markers(columns: dict[Column, pd.Series]) -> list[str]:
    """Point out a number such as -999 that recurs far below all the others. It is left as it is."""
    found: dict[float, list[Column]] = {}
    for label, column in columns.items():
        values = column.to_numpy() if column.dtype.kind in "if" else np.zeros(1)
        if (lowest := float(np.fmin.reduce(values))) <= -9 and lowest.is_integer():
            others = values[values > lowest]
            if (values == lowest).sum() >= 3 and len(others) and others.min() > lowest / 5:
                found.setdefault(lowest, []).append(label)
    return [
        f"{marker:.0f} recurs far below the other values in {counted(len(labels), 'column')} "
        f"({quoted(labels)}). If it stands for a missing value, say so with {option('missing')}."
        for marker, labels in found.items()
    ]


def _kind(values: pd.Series, is_text: bool) -> str:
    if values.dtype.kind in "iufmM":
        return "date" if values.dtype.kind == "M" else "number"
    return "text" if is_text else "category"


def _several(values: Any) -> list:
    """Take a lone name or number for a list of one."""
    return [values] if isinstance(values, str | int | float) else list(values or ())
