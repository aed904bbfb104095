"""The type of each column: numbers, dates or labels."""

import re
import unicodedata
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from biasvar.estimate import Array
from biasvar.exceptions import InputError
from biasvar.io.grid import Grid
from biasvar.io.options import Column, Options, folded
from biasvar.io.values import (
    MISSING,
    NO_NUMBER,
    all_match,
    padded_with_zeros,
    plain_numbers,
    read_dates,
    read_numbers,
)
from biasvar.words import counted, option, quoted

STRAY_RATIO = 5
"""With this many distinct numbers to each distinct word, the words are slips and not labels.

Levels such as 0, 1, 2, 3+ and the ranks of cards stay below it, and so do most mixed codes.
"""

MANY_LABELS = 50
"""With more distinct values than this, most of them seen once, a column is text."""
EXACT = 2**53
"""From here on, floats no longer tell whole numbers apart."""
SERIAL_DAYS = 10_959, 73_051
"""The years 1930 to 2099, in a spreadsheet's count of days."""

_STRINGS = (pa.string(), pa.large_string(), pa.string_view())
_MAY_BE_GROUPED = r"^[-+]?[1-9][0-9]{0,2}\.[0-9]{3}$|^[^.]*$"
_DATE_NAME = re.compile(r"(?<!\bto )(?<!\bat )(?<!\bby )(?<!\bon )\bdate(time)?$|^date of ")
_BIRTH_NAME = re.compile(r"birth|\b(dob|born)\b")


@dataclass
class Conventions:
    """How a file writes each column, so that a second file can be read in the same way."""

    decimal: dict[str, str] = field(default_factory=dict)
    day_first: dict[str, bool] = field(default_factory=dict)
    labels: dict[str, dict[str, str]] = field(default_factory=dict)
    """For each column of labels, the spelling that stands for each group of spellings."""


class Distinct:
    """A column as its distinct texts, trimmed, so that each is read once."""

    def __init__(self, cells: pa.ChunkedArray) -> None:
        self._cells = cells
        self._written, counts = pc.value_counts(cells).flatten()
        trimmed = pc.utf8_trim_whitespace(_normalized(self._written, "NFC"))
        coded = pc.if_else(pc.equal(trimmed, ""), None, trimmed).dictionary_encode()
        self._places = coded.indices
        self.texts: pa.Array = coded.dictionary
        self.counts = np.bincount(coded.indices.fill_null(-1).to_numpy() + 1, counts)[1:]

    def spread(self, values: pa.Array | Array | pd.Series) -> pa.ChunkedArray:
        """Give each row the value for its text."""
        taken = pa.array(values).take(self._places)
        if taken.equals(self._written):
            return self._cells
        return pc.take(taken, pc.index_in(self._cells, self._written))

    def among(self, texts: Iterable[str]) -> Array:
        """Mark the column's texts that are among these."""
        return np.asarray(pc.is_in(self.texts, pa.array(texts, self.texts.type)))

    def listed(self, chosen: Array) -> list[str]:
        """Return the chosen texts."""
        return self.texts.filter(chosen).to_pylist()

    def count(self, chosen: Array) -> int:
        """Count the rows whose text is among the chosen."""
        return int(self.counts[chosen].sum())


@dataclass
class ColumnReader:
    """Types a grid's columns. What one shows of the decimal mark holds for those in doubt."""

    grid: Grid
    name: str
    options: Options
    like: Conventions = field(default_factory=Conventions)
    forgiving: bool = False
    """Whether a column of mixed content becomes labels, where it would be refused."""
    notes: list[str] = field(default_factory=list)
    conventions: Conventions = field(default_factory=Conventions)
    free_text: set[Column] = field(default_factory=set)
    """The columns of labels that mostly do not repeat."""
    _faults: list[str] = field(default_factory=list)

    def read(self, as_written: Collection[Column] = ()) -> dict[Column, pd.Series]:
        """Return every column with its type, or refuse all the bad ones together."""
        typed = {label: self._column(label, label in as_written) for label in self.grid.columns}
        marks = set(self.conventions.decimal.values())
        for label in [label for label, values in typed.items() if values is None]:
            typed[label] = self._written(label, Distinct(self.grid.columns[label]), marks)
        if (more := len(self._faults) - 20) > 0:
            self._faults[20:] = [f"{more} more columns are at fault."]
        if self._faults:
            raise InputError("\n".join(self._faults))
        return {label: values for label, values in typed.items() if values is not None}

    def _column(self, label: Column, as_written: bool) -> pd.Series | None:
        """Return a column, or None if it must wait for the decimal mark of the others."""
        cells = self.grid.columns[label]
        as_labels = as_written or _key(label) in self.like.labels
        if label in self.grid.typed:
            if pa.types.is_dictionary(cells.type):
                cells = cells.cast(cells.type.value_type)
            if not (as_labels or cells.type in _STRINGS):
                return self._stored(label, cells)
            cells = cells.cast(pa.large_string())
            as_labels |= label != self.options.time
        if as_labels:
            return self._labels(label, Distinct(cells), as_written)
        plain = self._plain(label, cells)
        return self._written(label, Distinct(cells), None) if plain is None else plain

    def _stored(self, label: Column, cells: pa.ChunkedArray) -> pd.Series:
        is_decimal = pa.types.is_decimal(cells.type)
        values = _as_series(cells.cast(pa.float64(), safe=False) if is_decimal else cells)
        if values.dtype.kind == "f" and not pa.types.is_floating(cells.type):
            digits = cells.cast(pa.string())
            if (identifiers := self._identifiers(label, digits, values.to_numpy())) is not None:
                return identifiers
        return self._without_markers(label, values)

    def _plain(self, label: Column, cells: pa.ChunkedArray) -> pd.Series | None:
        """Read numbers as programs write them, many times faster than the general way."""
        mark, markers = ".", []
        if (values := plain_numbers(cells)) is None:
            if plain_numbers(_bare(cells[:100], ",")) is None:
                return None
            markers = cells.filter(pc.is_in(cells, pa.array(MISSING))).to_pylist()
            mark = "," if all_match(cells, "^[^.]*$") else "."
            if (values := plain_numbers(cells := _bare(cells, mark))) is None:
                return None
        is_integer = values.dtype.kind == "i"
        unmarked = is_integer or (_all_whole(values) and all_match(cells, "^[^.]*$"))
        if not unmarked and label not in self.grid.stored_numbers:
            given = self.options.decimal
            if given not in (None, mark) or (not given and all_match(cells, _MAY_BE_GROUPED)):
                return None
            self.conventions.decimal[_key(label)] = mark
        self._note_missing(label, dict.fromkeys(markers), len(markers))
        return self._numbers(label, cells, values)

    def _identifiers(
        self, label: Column, cells: pa.ChunkedArray, values: Array
    ) -> pd.Series | None:
        """Return digits that would lose a leading 0 or their last places, and else None."""
        is_float = values.dtype.kind == "f"
        largest = max(np.fmax.reduce(values), -np.fmin.reduce(values)) if is_float else 0
        if padded_with_zeros(cells):
            self.notes.append(f"Column {label!r} holds codes that start with 0: read as labels.")
        elif not (largest >= EXACT and all_match(cells, "^-?[0-9]+$")):
            return None
        elif largest < 2**63 and not cells.null_count:
            return self._without_markers(label, _as_series(cells.cast(pa.int64())))
        else:
            self.notes.append(f"Column {label!r} has too many digits for a number: read as labels.")
        return self._labels(label, Distinct(cells))

    def _written(self, label: Column, column: Distinct, marks: set[str] | None) -> pd.Series | None:
        """Read a column as people write it. `marks` are those of the others, once all are known."""
        if not pc.any(pc.match_substring_regex(column.texts, r"\d")).as_py():
            return self._labels(label, column)
        texts = _as_series(_normalized(column.texts, "NFKC"))
        blank = texts.str.lower().isin(NO_NUMBER).to_numpy() | column.among(self.options.missing)
        texts = texts.mask(blank, "")
        readings = read_numbers(texts)
        stored = label in self.grid.stored_numbers
        mark = "." if stored else self.options.decimal or readings.mark()
        values = readings.by_mark[mark or "."]
        if not self._mostly(label, column, ~np.isnan(values), blank, "numbers"):
            dates = self._dates(label, column, texts, blank)
            return self._labels(label, column) if dates is None else dates

        if mark is None and (differ := readings.differ()).any():
            if marks is None:
                return None
            example = column.listed(differ)[0]
            mark = self._mark_in_doubt(label, example, marks)
            values = readings.by_mark[mark]
            if "," in example or mark == "," or self.grid.separator == ";":
                read_as = f"{values[differ][0]:.9g}"
                self.notes.append(f"In column {label!r}, {example!r} is read as {read_as}.")
        if mark and not stored:
            self.conventions.decimal[_key(label)] = mark
        if not self._one_unit(label, readings.units[~blank]):
            return self._labels(label, column)
        self._note_missing(label, column.listed(blank), column.count(blank))
        numbers = column.spread(values).to_numpy().copy()
        return self._numbers(label, column.spread(texts.mask(blank)), numbers)

    def _mark_in_doubt(self, label: Column, example: str, marks: set[str]) -> str:
        """Follow the other columns or the first file, or else take 1.234 at face value."""
        if len(marks) == 1:
            return next(iter(marks))
        if known := self.like.decimal.get(_key(label)):
            return known
        if "," in example or self.grid.separator == ";" or marks:
            self._faults.append(
                f"In column {label!r} of {self.name}, {example!r} has two readings: the mark may "
                f"separate thousands or decimals. Give the decimal mark with {option('decimal')}."
            )
        return "."

    def _mostly(
        self, label: Column, column: Distinct, read: Array, blank: Array, what: str
    ) -> bool:
        """Tell whether all the texts were read, and refuse a column where only a few were not."""
        stray = ~read & ~blank
        if not stray.any():
            return bool(read.any())
        if column.count(read) > column.count(stray):
            where = f"first in row {self._first_row(column, stray):,} of the file"
            if self.forgiving or read.sum() < STRAY_RATIO * stray.sum():
                self.notes.append(
                    f"Column {label!r} mixes {what} with words ({where}): read as labels."
                )
            else:
                self._faults.append(
                    f"Column {label!r} of {self.name} holds {what}, but also "
                    f"{quoted(column.listed(stray))} ({where}). Correct that, pass it as "
                    f"{option('missing')}, or name the column in {option('categories')}."
                )
        return False

    def _one_unit(self, label: Column, units: Array) -> bool:
        seen = sorted(set(units))
        named = [unit for unit in seen if unit]
        # A bare 0 beside $5 is in dollars, but 0.05 beside 5% or 900 beside 2 k is not the same.
        mixed = len(named) > 1 or (len(seen) > 1 and named[0][-1] not in "$€£¥₹₩₽")
        if mixed and not self.forgiving:
            self._faults.append(
                f"Column {label!r} of {self.name} holds numbers in different units: "
                f"{quoted([unit or 'none' for unit in seen])}. Write them all in one, or name the "
                f"column in {option('categories')}."
            )
        elif named and not mixed:
            self.notes.append(f"Column {label!r} is read as numbers, without its {named[0]!r}.")
        return not mixed

    def _numbers(self, label: Column, cells: pa.ChunkedArray, numbers: Array) -> pd.Series:
        """Return numbers as integers if all are whole, or as dates if they count days."""
        if (identifiers := self._identifiers(label, cells, numbers)) is not None:
            return identifiers
        values = self._without_markers(label, pd.Series(numbers, copy=False))
        named = label != self.options.target and _DATE_NAME.search(_words(label))
        if named and values.count() and values.dropna().between(*SERIAL_DAYS).all():
            self.notes.append(f"Column {label!r} is read as a spreadsheet's count of days.")
            dates = pd.to_datetime(values, unit="D", origin="1899-12-30")
            return dates.dt.as_unit("us").dt.round("s")
        whole = numbers.dtype.kind == "f" and _all_whole(numbers) and (values.abs() < EXACT).all()
        return values.astype(np.int64) if whole else values

    def _without_markers(self, label: Column, values: pd.Series) -> pd.Series:
        """Blank the numbers that the user says stand for a missing value, such as -999."""
        if not self.options.missing or values.dtype.kind not in "iuf":
            return values
        marked = values.isin(pd.to_numeric(pd.Series(self.options.missing), "coerce").dropna())
        self._note_missing(label, [f"{v:g}" for v in values[marked].unique()], marked.sum())
        if marked.any() and values.dtype.kind != "f" and values.abs().max() >= EXACT:
            values = values.astype("str")
        return values.mask(marked)

    def _dates(
        self, label: Column, column: Distinct, texts: pd.Series, blank: Array
    ) -> pd.Series | None:
        given = self.options.day_first
        readings = {o: read_dates(texts, o) for o in ((True, False) if given is None else (given,))}
        most = max(reading.count() for reading in readings.values())
        orders = [order for order, reading in readings.items() if reading.count() == most]
        known = self.like.day_first.get(_key(label))
        order = known if known is not None and known in orders else orders[0]
        dates = readings[order]
        if not self._mostly(label, column, dates.notna().to_numpy(), blank, "dates"):
            return None
        if len(orders) == 1:
            self.conventions.day_first[_key(label)] = order
        elif known is None and (differ := (dates != readings[not order]) & ~blank).any():
            advice = f"the day or the month may come first. Say which with {option('day_first')}."
            if label == self.options.time:
                example = f"In column {label!r} of {self.name}, {texts[differ].iloc[0]!r}"
                self._faults.append(f"{example} has two readings: {advice}")
            self.notes.append(f"Column {label!r} is read as labels: in its dates, {advice}")
            return None
        self._note_missing(label, column.listed(blank), column.count(blank))
        return _as_series(column.spread(self._in_their_century(label, texts, dates)))

    def _in_their_century(self, label: Column, texts: pd.Series, dates: pd.Series) -> pd.Series:
        """Put two-digit years in the past, if they are births or would lie decades ahead."""
        today = pd.Timestamp.now()
        ahead = (dates > today) & ~texts.str.contains("[0-9]{4}")
        far = (dates[ahead].dt.year > today.year + 20).any()
        if not (far or (ahead.any() and _BIRTH_NAME.search(_words(label)))):
            return dates
        self.notes.append(f"In column {label!r}, two-digit years are read as years in the past.")
        return dates.mask(ahead, dates[ahead] - pd.DateOffset(years=100))

    def _labels(self, label: Column, column: Distinct, as_written: bool = False) -> pd.Series:
        declared, known = as_written or label in self.grid.typed, self.like.labels.get(_key(label))
        blank = column.among([*(() if declared else MISSING), *self.options.missing])
        self._note_missing(label, column.listed(blank), column.count(blank))
        texts, count = pc.if_else(blank, None, column.texts), column.count(~blank)
        complete = count == len(self.grid.rows)
        if not declared and known is None and complete and all_match(texts, "(?i)^(true|false)$"):
            return _as_series(column.spread(pc.equal(pc.utf8_lower(texts), "true")))
        self.conventions.labels[_key(label)] = dict(known or {})
        if (~blank).sum() > max(MANY_LABELS, count / 2):
            self.free_text.add(label)
        if not as_written and (known or label not in self.free_text):
            texts = self._in_one_spelling(label, column, texts)
        return _as_series(column.spread(texts))

    def _in_one_spelling(self, label: Column, column: Distinct, texts: pa.Array) -> pa.Array:
        """Write each label as the first file does, or else in its commonest spelling."""
        spellings, written = self.conventions.labels[_key(label)], texts.to_pylist()
        commonest = (written[place] for place in np.argsort(-column.counts, kind="stable"))
        usual = {text: spellings.setdefault(_spelling(text), text) for text in commonest if text}
        changed = np.array([usual.get(text) != text for text in written], bool)
        if changed.any():
            self.notes.append(
                f"In column {label!r}, labels that differ only in case, spaces or a last period "
                f"are one ({counted(column.count(changed), 'row')} changed, first row "
                f"{self._first_row(column, changed):,} of the file)."
            )
        return pa.array(map(usual.get, written), texts.type)

    def _first_row(self, column: Distinct, chosen: Array) -> int:
        return int(self.grid.rows[pc.index(column.spread(chosen), True).as_py()])

    def _note_missing(self, label: Column, markers: Collection[str], count: int) -> None:
        if count:
            rows = counted(count, "row")
            self.notes.append(
                f"In column {label!r}, {quoted(markers)} is read as missing ({rows})."
            )


def _spelling(text: str) -> str:
    """Return what the spellings of one label share. Case counts in codes: Aa, aabb, x7Kq."""
    spaced = " ".join(text.split()).removesuffix(".")
    word = folded(spaced)
    is_code = len(set(word)) < 3 or re.fullmatch(r"(?:(.)\1)+|(?=.*\d)\w+", word, re.ASCII)
    return spaced if is_code and word not in ("no", "off", "non", "ja", "si") else word


def _key(label: Column) -> str:
    return folded(str(label))


def _words(label: Column) -> str:
    """Write saleDate, sale_date and 'Sale Date' alike."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", str(label)).lower().strip()


def _bare(cells: pa.ChunkedArray, mark: str) -> pa.ChunkedArray:
    """Return cells without padding or missing markers, and with a point for the decimal mark."""
    cells = pc.ascii_trim_whitespace(cells)
    cells = pc.if_else(pc.is_in(cells, pa.array(MISSING)), None, cells)
    return pc.replace_substring(cells, ",", ".") if mark == "," else cells


def _all_whole(values: Array) -> bool:
    return not any((np.floor(part) < part).any() for part in (values[:100], values))


def _as_series(cells: pa.Array | pa.ChunkedArray) -> pd.Series:
    """Return a series that can be written to, as Arrow's own memory cannot."""
    values = cells.to_pandas(date_as_object=False)
    return values.astype("str") if values.dtype == object else values.copy()


def _normalized(texts: pa.Array, form: Literal["NFC", "NFKC"]) -> pa.Array:
    # Not by Arrow, whose older versions take accented letters apart and leave them so.
    if pc.all(pc.string_is_ascii(texts), min_count=0).as_py():
        return texts
    return pa.array((unicodedata.normalize(form, t or "") for t in texts.to_pylist()), texts.type)
