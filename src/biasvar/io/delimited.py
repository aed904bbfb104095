"""Tables in text: fields between separators, or aligned with spaces."""

import csv
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from biasvar.exceptions import InputError
from biasvar.io.grid import Grid, gather
from biasvar.io.header import HEAD_ROWS, Layout, Row, find_layout
from biasvar.io.options import Options, check_size, option
from biasvar.io.source import not_text, text_stream

SEPARATORS = "\t;|,"

_MARKUP = re.compile(r"\s*(\[\s*[\[{]|\{\s*\"|<\?xml|<!doctype|<html)", re.IGNORECASE)
_QUOTED = re.compile(r'"[^"]*"')
_BEFORE_CLOCK = re.compile(r"(?<=\d{4}-\d\d-\d\d) (?=\d\d:\d\d:\d\d)")
_SPACED_NUMBER = re.compile(r"(?<!\S)[^\w\s,]{0,2}\d[\d.]*(,\d+|(,\d{3})+(\.\d+)?)%?(?!\S)")


def read_delimited(content: bytes, name: str, options: Options) -> Grid:
    """Return the cells of a table in text."""
    stream = text_stream(content, name, options.encoding)
    skipped = options.skip_rows or 0

    def lines() -> Iterator[str]:
        stream.seek(0)
        for line in islice(stream, skipped, None):
            yield line.lstrip("\ufeff").replace("\0", "")

    try:
        top = list(islice(lines(), HEAD_ROWS))
        if any(re.search(r"[\x01-\x08]", line) for line in top):
            raise not_text(name)
        if _MARKUP.match("".join(top[:3])):
            raise InputError(f"{name} looks like JSON, XML or HTML. Save its table as CSV.")
        separator = options.separator or _separator(top, name)
        # A spreadsheet that took a semicolon file for one with commas pads each line with them.
        padded = separator == ";" and top[0].rstrip().endswith(",") if top else False

        def rows() -> Iterator[tuple[int, Row]]:
            text = (line.rstrip(",\n") + "\n" for line in lines()) if padded else lines()
            return _split(text, separator, skipped, name)

        head = list(islice(rows(), HEAD_ROWS))
        layout = find_layout([row for _, row in head], name, options)
        grid = None
        if len(head) == HEAD_ROWS and separator != " " and not padded:
            above = head[layout.start][0] - 1
            grid = _read_regular(content, stream.encoding, separator, above, layout, name)
        grid = grid or gather(islice(rows(), layout.start, None), layout, name)
    except UnicodeError as error:
        raise not_text(name) from error
    return replace(grid, separator=separator)


def _separator(top: list[str], name: str) -> str:
    lines = [line.strip(" ") for line in _QUOTED.sub("x", "".join(top)).split("\n") if line.strip()]
    bare = [_SPACED_NUMBER.sub("0", line) if " " in line else line for line in lines]
    if not any("," in line for line in bare):
        lines = bare
    marked = [line for line in lines if any(mark in line for mark in SEPARATORS)]
    if 2 * len(marked) <= len(lines):
        return " "
    sniffer = csv.Sniffer()
    # Decimal commas can be as regular as the separator, but the header has none.
    sniffer.preferred = sorted(SEPARATORS, key=lambda mark: -sum(mark in line for line in marked))
    body = re.sub(f"[^{SEPARATORS}\n]+", "x", "\n".join(marked[len(marked) // 2 :]))
    try:
        return sniffer.sniff(body, SEPARATORS).delimiter
    except csv.Error as error:
        raise InputError(
            f"The lines of {name} have unequal numbers of fields, whatever separates them. "
            f"Pass {option('separator')} to see the first line at fault."
        ) from error


def _split(
    lines: Iterable[str], separator: str, skipped: int, name: str
) -> Iterator[tuple[int, Row]]:
    """Yield each row with the number of its first line."""
    if separator == " ":
        lines = (_BEFORE_CLOCK.sub("T", line).replace("\t", " ").strip() + "\n" for line in lines)
    else:
        padding = re.compile(f'" +(?={re.escape(separator)}|$)')
        lines = (padding.sub('"', line) for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    line = skipped + 1
    try:
        for row in reader:
            yield line, row
            line = skipped + reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"Line {line:,} of {name} has a quote that is not closed, or a field that is too "
            f"long ({error}). Correct the line."
        ) from error


def _read_regular(
    content: bytes, encoding: str, separator: str, above: int, layout: Layout, name: str
) -> Grid | None:
    """Read a long file at Arrow's speed, or return None if any line needs a closer look."""
    if f'{separator} "'.encode() in content or b"\0" in content:
        return None
    fields = [str(i) for i in range(len(layout.names))]
    batches, count = [], 0
    try:
        for batch in arrow_csv.open_csv(
            pa.BufferReader(content),
            arrow_csv.ReadOptions(
                column_names=fields,
                skip_rows=above,
                encoding="utf8" if encoding == "utf_8" else encoding,
                block_size=max(1 << 22, 4096 * len(fields)),
            ),
            arrow_csv.ParseOptions(delimiter=separator, newlines_in_values=True),
            arrow_csv.ConvertOptions(
                column_types=dict.fromkeys(fields, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
            ),
        ):
            count += len(batch)
            check_size(name, count, len(fields))
            batches.append(batch)
    except pa.ArrowInvalid:
        return None
    columns = pa.Table.from_batches(batches).columns if batches else []
    # Arrow lets a quote that is never closed swallow the lines after it.
    has_quotes = content.rfind(b'"') > content.find(b"\n")
    if not columns or (has_quotes and any(map(_spans_lines, columns))):
        return None
    return Grid(dict(zip(layout.names, columns, strict=True)), layout.notes)


def _spans_lines(column: pa.ChunkedArray) -> bool:
    return any(pc.any(pc.match_substring(column, end)).as_py() for end in "\r\n")
