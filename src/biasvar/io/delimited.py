"""Tables in text: fields between separators, or aligned with spaces. Arrow splits every line."""

import io
import re
from collections import defaultdict
from itertools import islice
from statistics import mode

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from biasvar.exceptions import InputError
from biasvar.io.grid import HEAD_ROWS, Grid, Row, filled, find_layout, is_figure, left_out
from biasvar.io.options import MAX_CELLS, Options, check_size
from biasvar.words import counted, option, quoted

SEPARATORS = "\t;|,"
"""In order of preference, since decimal commas can be as regular as the separator."""

_ALIGNED_FIELD = re.compile(rb'"(?:[^"]|"")*"(?!\S)|\d{4}-\d\d-\d\d \d\d:\d\d:\S+|\S+')
_SPACED_NUMBER = re.compile(rb"(?<!\S)[^\w\s,]{0,3}\d[\d.]*(,\d+|(,\d{3})+(\.\d+)?)%?(?!\S)")
_ALIGNMENT = re.compile(rb"\S {2,}\S|\.\d+ -?\d+\.\d")


def read_delimited(text: bytes, name: str, options: Options) -> Grid:
    """Return the cells of a table in UTF-8 text whose lines end in a line feed."""
    skipped = options.skip_rows or 0
    text = text[sum(map(len, islice(io.BytesIO(text), skipped))) :]
    top = list(islice(io.BytesIO(text), HEAD_ROWS))
    written = options.separator or _separator(top)
    separator = "\t" if written == " " else written
    if written == " ":
        text = _with_tabs(text)
    elif written == ";" and top and top[0].rstrip().endswith(b","):
        # A spreadsheet that took a semicolon file for one with commas pads each line with them.
        text = re.sub(rb"(?m),+$", b"", text)
    text, line = _standard_quotes(text, separator)
    if line and separator != "\t":
        raise InputError(
            f"Line {skipped + line:,} of {name} has a quote that is not closed. Correct the line."
        )

    head = _rows(b"".join(islice(io.BytesIO(text), HEAD_ROWS)), separator)
    if written == " ":
        head = [_names_between_commas(row, len(head[-1])) for row in head]
    layout = find_layout(head, name, options)
    width = len(layout.names)
    if len(text) > MAX_CELLS:  # Every cell takes a byte, so no shorter text can have too many.
        check_size(name, text.count(b"\n"), width)
    table, ragged = _parse(text, separator, width)
    numbers = np.delete(np.arange(len(table) + len(ragged)), [row.number - 1 for row in ragged])
    above = int((numbers < layout.start).sum())
    table, numbers = table.slice(above), numbers[above:]

    remarks, longer = [], {}
    ragged = [row for row in ragged if row.number > layout.start]
    for row, cells in zip(ragged, _fields(ragged, separator), strict=True):
        if len(cells) > width and not filled(cells[width:]):
            longer[row.number - 1] = [cell or None for cell in cells[:width]]
        elif len(cells) == 1 and filled(cells) and not is_figure(cells[0]):
            remarks.append(skipped + row.number)
        elif filled(cells):
            at = (text + b"\n").find(f"\n{row.text}\n".encode())
            line = skipped + text.count(b"\n", 0, at + 1) + 1
            raise InputError(
                f"Line {line:,} of {name} has {counted(len(cells), 'field')} where the table has "
                f"{width}: {quoted(cells, 6)}. Correct the line, or if the table starts lower "
                f"down, pass {option('skip_rows')}."
            )
    if longer:
        numbers = np.append(numbers, list(longer))
        extra = pa.table(list(map(list, zip(*longer.values(), strict=True))), schema=table.schema)
        table = pa.concat_tables([table, extra]).take(np.argsort(numbers))
    columns = dict(zip(layout.names, table.columns, strict=True))
    notes = layout.notes + left_out(remarks, "text line")
    return Grid(columns, notes, np.sort(numbers) + skipped + 1, written)


def _parse(text: bytes, separator: str, width: int) -> tuple[pa.Table, list[csv.InvalidRow]]:
    """Return the rows that have `width` fields, as text, and the other rows unsplit."""
    fields, ragged = [str(i) for i in range(width)], []

    def set_aside(row: csv.InvalidRow) -> str:
        ragged.append(row)
        return "skip"

    longest_row = max(1 << 20, 256 * width)
    table = csv.read_csv(
        pa.BufferReader(text or b"\n"),
        csv.ReadOptions(column_names=fields, use_threads=False, block_size=longest_row),
        csv.ParseOptions(
            delimiter=separator,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        csv.ConvertOptions(
            check_utf8=False,
            column_types=dict.fromkeys(fields, pa.string()),
            null_values=[""],
            strings_can_be_null=True,
        ),
    )
    return table, ragged


def _fields(ragged: list[csv.InvalidRow], separator: str) -> list[Row]:
    """Split rows of unequal widths, one width at a time."""
    by_width = defaultdict(list)
    split: dict[int, Row] = {}
    for row in ragged:
        by_width[row.actual_columns].append(row)
    for width, rows in by_width.items():
        table, _ = _parse("\n".join(row.text for row in rows).encode(), separator, width)
        cells = zip(*(column.to_pylist() for column in table.columns), strict=True)
        split |= {row.number: [c or "" for c in its] for row, its in zip(rows, cells, strict=False)}
    return [split.get(row.number, []) for row in ragged]


def _rows(text: bytes, separator: str) -> list[Row]:
    """Split a few lines, whatever their widths."""
    single, ragged = _parse(text, separator, 1)
    rows = [[cell or ""] for cell in single[0].to_pylist()]
    for row, cells in zip(ragged, _fields(ragged, separator), strict=True):
        rows.insert(row.number - 1, cells)
    return rows


def _separator(top: list[bytes]) -> str:
    """Return the character that gives most of the first lines one width, or else a space."""
    top = [line for line in top if line.strip()]
    # In aligned text, the only commas may be those inside numbers.
    bare = b"".join(_SPACED_NUMBER.sub(b"0", row) if b" " in row.strip() else row for row in top)
    scores = {}
    for mark in (mark for mark in SEPARATORS if mark.encode() in bare):
        single, split = _parse(_standard_quotes(b"".join(top), mark)[0], mark, 1)
        if len(split) > len(single) - single[0].null_count:
            widths = [row.actual_columns for row in split[len(split) // 2 :]]
            scores[mark] = round(widths.count(mode(widths)) / len(widths), 1), len(split)
    best = max(scores, key=scores.__getitem__, default=" ")
    if best == "\t" and 2 * sum(bool(_ALIGNMENT.search(line)) for line in top) > len(top):
        aligned = {len(_ALIGNED_FIELD.findall(line)) for line in top if b"\t" in line}
        return " " if len(aligned) == 1 else best
    return best


def _with_tabs(aligned: bytes) -> bytes:
    return b"\n".join(b"\t".join(_ALIGNED_FIELD.findall(line)) for line in aligned.split(b"\n"))


def _names_between_commas(row: Row, width: int) -> Row:
    """Split a header that someone typed with commas above aligned columns."""
    names = " ".join(row).split(",")
    return names if len(names) == width and not any(map(is_figure, row)) else row


def _standard_quotes(text: bytes, separator: str) -> tuple[bytes, int | None]:
    """Rewrite loose quoting as Arrow expects it, and give the first line with an open quote.

    Spaces round a quoted field are dropped. A quote that encloses no whole field is kept as text,
    where Arrow would delete it or let it swallow the lines below.
    """
    if (last := text.rfind(b'"')) < 0:
        return text, None
    mark = f"\\x{ord(separator):02x}"
    inside = '(?:[^"]|"")*'
    field = f'(?:"(?:[^"\\n]|"")*"| *(?:[^" {mark}\\n][^{mark}\\n]*)?)'
    whole = pa.array([text[: text.find(b"\n", last) + 1 or None]], pa.large_binary())
    if pc.match_substring_regex(whole, f"^{field}(?:[{mark}\\n]{field})*$")[0].as_py():
        return text, None

    opening = re.compile(
        f'(?<![^{mark}\\n]) *(?:("{inside}+") *(?![^{mark}\\n])|("[^{mark}\\n]*))'.encode()
    )
    # One cell of several lines can look like whole rows by chance, but hardly every such cell.
    spanning = (match for match in opening.finditer(text) if b"\n" in match[0])
    swallowed = all(_holds_whole_rows(match, separator.encode()) for match in spanning)
    pieces, done, unclosed = [], 0, None
    while match := opening.search(text, done):
        cell, end = match[1], match.end()
        if cell is None or (swallowed and b"\n" in cell):
            stray = re.split(f"[{mark}\\n]".encode(), match[0], maxsplit=1)[0]
            cell, end = b'"%b"' % stray.replace(b'"', b'""'), match.start() + len(stray)
            if unclosed is None and stray.count(b'"') % 2:
                unclosed = text.count(b"\n", 0, end) + 1
        pieces += [text[done : match.start()], cell]
        done = end
    return b"".join([*pieces, text[done:]]), unclosed


def _holds_whole_rows(match: re.Match[bytes], separator: bytes) -> bool:
    """Tell two stray quotes from a cell of several lines: each line they span is a full row."""
    text = match.string
    if match[0].count(b"\n") < (1 if separator == b"\t" else 2):
        return False
    start = text.rfind(b"\n", 0, match.start())
    start = text.rfind(b"\n", 0, max(start, 0)) + 1
    end = text.find(b"\n", match.end())
    counts = {line.count(separator) for line in text[start : end if end > 0 else None].split(b"\n")}
    return len(counts) == 1 and counts != {0}
