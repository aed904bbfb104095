"""The type of each column of text: numbers, dates or labels."""

from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from biasvar.estimate import Array
from biasvar.exceptions import InputError
from biasvar.io import numbers
from biasvar.io.blanks import MISSING, NO_NUMBER
from biasvar.io.dates import read_dates
from biasvar.io.grid import Grid
from biasvar.io.labels import merge_spellings
from biasvar.io.options import Column, Options, option
from biasvar.words import counted, quoted

STRAY_RATIO = 5
"""With this many distinct numbers to each distinct word, the words are slips and not labels.

Levels such as 0, 1, 2, 3+ and the ranks of cards stay below it, and so do most mixed codes.
"""

_MISSING = pa.array(sorted(MISSING))


@dataclass
class Distinct:
    """A column as its distinct texts, so that each is read once, and the text of each row."""

    texts: pd.Series
    rows: Array
    """The position in ``texts`` for each row, or -1 where the value is missing."""

    @classmethod
    def of(cls, cells: pa.ChunkedArray) -> "Distinct":
        trimmed = pc.utf8_trim_whitespace(cells).to_pandas().astype("str")
        rows, texts = pd.factorize(trimmed.mask(trimmed == ""))
        return cls(pd.Series(texts, dtype="str"), rows)

    def spread(self, values: Array | pd.Series) -> pd.Series:
        """Give each row the value for its text."""
        return pd.Series(pd.Series(values).array.take(self.rows, allow_fill=True))

    def count(self, chosen: Array) -> int:
        """Count the rows whose text is among the chosen."""
        return int(np.append(chosen, False)[self.rows].sum())


@dataclass
class ColumnReader:
    """Types a grid's columns. What one shows of the decimal mark holds for those in doubt."""

    grid: Grid
    name: str
    options: Options
    time: Column | None = None
    notes: list[str] = field(default_factory=list)
    _marks: set[str] = field(default_factory=set)

    def read(self, as_written: Collection[Column] = ()) -> dict[Column, pd.Series]:
        """Return every column with its type. Those in ``as_written`` stay labels."""
        typed = {
            label: self._labels(label, cells) if label in as_written else self._column(label, None)
            for label, cells in self.grid.columns.items()
        }
        agreed = next(iter(self._marks)) if len(self._marks) == 1 else ""
        for label in [label for label, values in typed.items() if values is None]:
            typed[label] = self._column(label, agreed)
        return {label: values for label, values in typed.items() if values is not None}

    def _column(self, label: Column, agreed: str | None) -> pd.Series | None:
        """Return the column, or None while it waits for the mark that the others agree on."""
        cells = self.grid.columns[label]
        stored = label in self.grid.stored_numbers
        mark = "." if stored else self.options.decimal
        if (plain := self._plain(label, cells, mark)) is not None:
            return plain

        column = Distinct.of(cells)
        texts = pc.utf8_normalize(pa.array(column.texts), "NFKC").to_pandas()
        if not texts.str.contains("[0-9]").any():
            return self._words(label, cells)
        blank = texts.str.lower().isin(NO_NUMBER) | column.texts.isin(self.options.missing)
        texts, blank = texts.mask(blank, ""), blank.to_numpy()
        readings = numbers.read_numbers(texts)
        mark = mark or readings.mark()
        values = readings.by_mark[mark or "."]
        if not self._mostly(label, column, ~np.isnan(values), blank, "numbers"):
            dates = self._dates(label, column, texts, blank)
            return self._words(label, cells) if dates is None else dates

        if mark is None and readings.differ().any():
            if agreed is None:
                return None
            example = column.texts[readings.differ()].iloc[0]
            values = readings.by_mark[agreed or self._usual_mark(label, example)]
            read_as = values[readings.differ()][0]
            if "," in example or agreed == "," or self.grid.separator == ";":
                self.notes.append(f"In column {label!r}, {example!r} is read as {read_as:.9g}.")
        elif mark and not stored:
            self._marks.add(mark)
        self._check_units(label, readings.units[~blank])
        self._note_missing(label, column, blank)
        return self._finish(label, column.spread(values))

    def _plain(self, label: Column, cells: pa.ChunkedArray, mark: str | None) -> pd.Series | None:
        """Read numbers as programs write them, many times faster than the general way."""
        bare, written, markers = cells, ".", []
        if (values := numbers.plain_numbers(bare)) is None:
            blank = pc.is_in(cells, _MISSING)
            markers = cells.filter(blank).to_pylist()
            bare, written = numbers.with_points(pc.if_else(blank, None, cells))
            values = numbers.plain_numbers(bare)
        if values is None:
            return None
        if numbers.are_codes(bare):
            example = pc.min(bare).as_py()
            self.notes.append(f"Column {label!r} holds codes such as {example!r}: read as labels.")
            return self._labels(label, cells)
        if mark not in (None, written) or (mark is None and numbers.may_be_grouped(bare)):
            return None
        if mark is None and (values != np.round(values))[~np.isnan(values)].any():
            self._marks.add(written)
        if markers:
            self.notes.append(_missing_note(label, dict.fromkeys(markers), len(markers)))
        return self._finish(label, pd.Series(values, copy=False))

    def _usual_mark(self, label: Column, example: str) -> str:
        """Take 1.234 at face value, unless the file has signs of decimal commas."""
        if "," not in example and self.grid.separator != ";" and "," not in self._marks:
            return "."
        raise InputError(
            f"In column {label!r} of {self.name}, {example!r} has two readings: the mark may "
            f"separate thousands or decimals. Give the decimal mark with {option('decimal')}."
        )

    def _mostly(
        self, label: Column, column: Distinct, read: Array, blank: Array, what: str
    ) -> bool:
        """Tell whether all the texts were read, and refuse a column where only a few were not."""
        stray = ~read & ~blank
        if not stray.any():
            return bool(read.any())
        if column.count(read) <= column.count(stray):
            return False
        examples = quoted(column.texts[stray])
        if read.sum() < STRAY_RATIO * stray.sum():
            self.notes.append(f"Column {label!r} mixes {what} with {examples}: read as labels.")
            return False
        row = int(np.append(stray, False)[column.rows].argmax()) + 1
        raise InputError(
            f"Column {label!r} of {self.name} holds {what}, but also {examples} (first in row "
            f"{row:,} of the data). Correct that, pass it as {option('missing')}, or name the "
            f"column in {option('categories')}."
        )

    def _check_units(self, label: Column, units: Array) -> None:
        seen = sorted(set(units))
        named = [unit for unit in seen if unit]
        # A bare 0 beside $5 is in dollars, but 0.05 beside 5% or 900 beside 2 k is not the same.
        if len(named) > 1 or (len(seen) > 1 and named[0][-1] not in "$€£¥₹₩₽"):
            raise InputError(
                f"Column {label!r} of {self.name} holds numbers in different units: "
                f"{quoted([unit or 'none' for unit in seen])}. Write them all in one, or name the "
                f"column in {option('categories')}."
            )
        if named:
            self.notes.append(f"Column {label!r} is read as numbers, without its {named[0]!r}.")

    def _finish(self, label: Column, values: pd.Series) -> pd.Series:
        values, notes = without_markers(values, label, self.options.missing)
        self.notes += notes
        return pd.Series(numbers.narrowed(values.to_numpy()), copy=False)

    def _dates(
        self, label: Column, column: Distinct, texts: pd.Series, blank: Array
    ) -> pd.Series | None:
        given = self.options.day_first
        orders = (True, False) if given is None else (given,)
        readings = [read_dates(texts, day_first) for day_first in orders]
        dates = max(readings, key=lambda reading: reading.count())
        if not self._mostly(label, column, dates.notna().to_numpy(), blank, "dates"):
            return None
        if readings[0].count() == readings[-1].count() and not readings[0].equals(readings[-1]):
            example = texts[(readings[0] != readings[-1]) & ~blank].iloc[0]
            doubt = (
                f"In column {label!r} of {self.name}, {example!r} has two readings: the day or "
                f"the month may come first. Say which with {option('day_first')}."
            )
            if label == self.time:
                raise InputError(doubt)
            self.notes.append(f"{doubt} Until then it is read as labels.")
            return None
        self._note_missing(label, column, blank)
        return column.spread(dates)

    def _words(self, label: Column, cells: pa.ChunkedArray) -> pd.Series:
        values = self._labels(label, cells)
        truth = values.str.lower()
        if truth.isin(["true", "false"]).all():
            return truth == "true"
        values, notes = merge_spellings(values, label)
        self.notes += notes
        return values

    def _labels(self, label: Column, cells: pa.ChunkedArray) -> pd.Series:
        column = Distinct.of(cells)
        blank = column.texts.isin(MISSING | set(self.options.missing))
        self._note_missing(label, column, blank.to_numpy())
        composed = pc.utf8_normalize(pa.array(column.texts), "NFC").to_pandas()
        return column.spread(composed.mask(blank))

    def _note_missing(self, label: Column, column: Distinct, blank: Array) -> None:
        if blank.any():
            self.notes.append(_missing_note(label, column.texts[blank], column.count(blank)))


def without_markers(
    values: pd.Series, label: Column, missing: Collection[str]
) -> tuple[pd.Series, list[str]]:
    """Blank the numbers that the user says stand for a missing value, such as -999."""
    if not missing:
        return values, []
    markers = pd.to_numeric(pd.Series(list(missing)), errors="coerce").dropna()
    marked = values.isin(markers)
    if not marked.any():
        return values, []
    seen = [f"{marker:g}" for marker in values[marked].unique()]
    return values.mask(marked), [_missing_note(label, seen, int(marked.sum()))]


def _missing_note(label: Column, markers: Collection[str], count: int) -> str:
    return f"In column {label!r}, {quoted(markers)} is read as missing ({counted(count, 'row')})."
