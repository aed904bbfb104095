"""Tables in Parquet, whose columns already have types."""

from collections.abc import Collection

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from biasvar.exceptions import InputError
from biasvar.io.columns import ColumnReader, without_markers
from biasvar.io.grid import Grid
from biasvar.io.labels import merge_spellings
from biasvar.io.names import unique_names
from biasvar.io.options import Column, Options, check_size

SIGNATURE = b"PAR1"


def read_parquet(content: bytes, name: str) -> dict[Column, pa.ChunkedArray]:
    """Return the columns as they are stored. An index without a name is an unnamed column."""
    try:
        file = pq.ParquetFile(pa.BufferReader(content))
        check_size(name, file.metadata.num_rows, file.metadata.num_columns)
        table = file.read()
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise InputError(f"{name} is a damaged Parquet file ({error}). Save it again.") from error
    if not table.num_rows:
        raise InputError(f"{name} has no rows. Check that it was saved in full.")
    names = ["" if field.startswith("__index_level_") else field for field in table.column_names]
    return dict(zip(unique_names(names), table.columns, strict=True))


def convert_stored(
    stored: dict[Column, pa.ChunkedArray],
    name: str,
    options: Options,
    time: Column | None,
    as_written: Collection[Column],
) -> tuple[dict[Column, pd.Series], list[str]]:
    """Return the columns for pandas, with notes. Only a time column changes its stored type."""
    columns, notes = {}, []
    for label, cells in stored.items():
        if pa.types.is_dictionary(cells.type):
            cells = cells.cast(cells.type.value_type)
        if pa.types.is_nested(cells.type) or "binary" in str(cells.type):
            notes.append(f"Left out column {label!r}, whose cells hold {cells.type}.")
            continue
        if pa.types.is_decimal(cells.type):
            cells = cells.cast(pa.float64())
        values = cells.to_pandas(date_as_object=False)
        if label in as_written or values.dtype == object:
            values = values.astype("str")
        said: list[str] = []
        if values.dtype.kind in "iuf":
            values, said = without_markers(values, label, options.missing)
        elif values.dtype == "str" and label == time:
            reader = ColumnReader(Grid({label: cells}, ()), name, options, time)
            values, said = reader.read()[label], reader.notes
        elif values.dtype == "str":
            values = values.str.strip()
            values = values.mask(values.isin(["", *options.missing]))
            if label not in as_written:
                values, said = merge_spellings(values, label)
        columns[label] = values
        notes += said
    return columns, notes
