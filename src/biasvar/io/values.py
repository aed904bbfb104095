"""Numbers, dates and missing values as people write them: 1.234,5, $12, 40%, 31 Jan 2024, n/a."""

import re
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from biasvar.estimate import Array

MISSING = frozenset(
    {"", "?", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "<NA>", "NaT", r"\N"}
    | {"#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"}
)
"""Missing in any column."""

NO_NUMBER = frozenset(
    {marker.lower() for marker in MISSING}
    | {"none", "nil", "missing", "unknown", "n.a.", "-nan", "-", "--", "\N{EM DASH}", ".", ".."}
)
"""Missing among numbers or dates, in any case. Among labels, 'None' and 'unknown' are labels."""

_ISO = (
    r"[0-9]{4}[-/.][0-9]{1,2}[-/.][0-9]{1,2}(?:[T ][0-9]{2}:[0-9:.]+ ?(?:Z|UTC|[-+][0-9:]+)?)?"
    r"|[12][0-9]{3}-[01][0-9]"
)
_CLOCK = (
    r",? (?P<hour>[0-9]{1,2})[:.](?P<minute>[0-5][0-9])"
    r"(?:[:.](?P<second>[0-5][0-9](?:\.[0-9]+)?))? ?(?P<half>[AaPp][Mm])?"
)
_PART = r"(?:[0-9]{1,4}|(?i:(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}))"
_DAY = rf"{_PART}(?:[-/., ]+{_PART}){{1,2}}"
_EITHER_ORDER = ["%Y %m %d", "%b %Y", "%B %Y"] + [
    f"{day} {year}" for day in ("%d %b", "%d %B", "%b %d", "%B %d") for year in ("%Y", "%y")
]

_CURRENCY = r"(?:US|R|A|C)?[$€£¥₹₩₽]|USD|EUR|GBP|CHF"
_UNIT = r"[%‰$€£¥₹₩₽]|°[CF]?|[kcm]?m|[km]?g|lbs?|m?s|ml|[一-鿿]{1,2}"
_PARTS = re.compile(
    rf"^(?P<sign>[-+(]?) ?(?P<before>(?:{_CURRENCY})?) ?(?P<inner>[-(]?)"
    r"(?P<digits>[0-9.,](?:[0-9.,' ]*[0-9.,])?(?:[eE][-+]?[0-9]+)?|(?i:inf(?:inity)?))"
    rf"(?P<after> ?(?:{_UNIT})| [A-Za-zμ][A-Za-z/]{{0,9}}[23]?|)(?P<close>[-)]?)$"
)


def _grammar(point: str, group: str) -> str:
    whole = rf"[0-9]+|[1-9][0-9]{{0,2}}(?:[{group}' ][0-9]{{3}})+"
    if group == ",":
        whole += r"|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}"  # as in India: 12,34,567
    number = rf"(?:(?:{whole})(?:[{point}][0-9]*)?|[{point}][0-9]+)(?:[eE][-+]?[0-9]+)?"
    return rf"{number}|(?i:inf(?:inity)?)"


_OTHER = {".": ",", ",": "."}
_GRAMMAR = {point: _grammar(point, group) for point, group in _OTHER.items()}


@dataclass(frozen=True)
class Readings:
    """Some texts read with each decimal mark, NaN where that makes no number, and their units."""

    by_mark: dict[str, Array]
    units: Array

    def mark(self) -> str | None:
        """Return the decimal mark that reads more of the texts, if one does."""
        point, comma = (np.isfinite(self.by_mark[mark]).sum() for mark in ".,")
        if point != comma:
            return "." if point > comma else ","
        return "." if self.differ().any() and {"$", "£"} & set(self.units) else None

    def differ(self) -> Array:
        """Return which texts are two different numbers, as 1,234 is."""
        point, comma = self.by_mark["."], self.by_mark[","]
        return ~np.isnan(point) & ~np.isnan(comma) & (point != comma)


def read_numbers(texts: pd.Series) -> Readings:
    """Read each text with a decimal point and with a decimal comma."""
    plain = pa.array(
        texts.str.strip().str.replace("\N{MINUS SIGN}", "-").str.replace("\u2019", "'")
    )
    found = pc.extract_regex(plain, _PARTS.pattern)
    part = {key: pc.struct_field(found, key).fill_null("").to_pandas() for key in _PARTS.groupindex}
    signs = part["sign"] + part["inner"] + part["close"]
    factor = signs.map({"": 1.0, "+": 1.0, "-": -1.0, "()": -1.0}).to_numpy(float)
    by_mark = {}
    for point, group in _OTHER.items():
        digits = part["digits"].where(part["digits"].str.fullmatch(f"(?:{_GRAMMAR[point]})"))
        digits = digits.str.replace(f"[{group}' ]", "", regex=True).str.replace(",", ".")
        by_mark[point] = factor * pa.array(digits).cast(pa.float64()).to_numpy(zero_copy_only=False)
    return Readings(by_mark, (part["before"] + part["after"].str.strip()).to_numpy(object))


def plain_numbers(cells: pa.ChunkedArray) -> Array | None:
    """Return the cells as numbers if all are written as a program would, and otherwise None."""
    whole = not cells.null_count and all_match(cells[:100], "^-?[0-9]+$")
    for dtype in ("int64", "float64") if whole else ("float64",):
        # Arrow's pool has memory at hand, where NumPy would ask the system for fresh pages.
        numbers, start = np.frombuffer(pa.allocate_buffer(8 * len(cells)), dtype), 0
        with suppress(pa.ArrowInvalid):
            # A cast that fails is slow, so the first cells are tried alone.
            for chunk in [*cells[:100].chunks, *cells[100:].chunks]:
                numbers[start : start + len(chunk)] = chunk.cast(dtype)
                start += len(chunk)
            return numbers
    return None


def padded_with_zeros(cells: pa.ChunkedArray) -> bool:
    """Tell whether the cells are codes such as 02134: five or more digits, as many in each."""
    if not (all_match(cells[:100], "^[0-9]{5,}$") and pc.any(pc.starts_with(cells, "0")).as_py()):
        return False
    lengths = pc.min_max(pc.binary_length(cells)).as_py()
    return lengths["min"] == lengths["max"] and all_match(cells, "^[0-9]{5,}$")


def all_match(cells: pa.ChunkedArray, pattern: str) -> bool:
    """Tell whether every cell that is not null matches. Most columns fail in the first few."""
    return all(
        pc.all(pc.match_substring_regex(part, pattern), min_count=0).as_py()
        for part in (cells[:100], cells)
    )


def read_dates(texts: pd.Series, day_first: bool) -> pd.Series:
    """Return each text as a date, or NaT. Times with an offset become UTC."""
    iso = texts.str.fullmatch(f"(?:{_ISO})")
    written = texts.where(iso).str.replace(r" ?UTC$", "Z", regex=True)
    dates = pd.to_datetime(written, format="ISO8601", errors="coerce", utc=True)
    dates = dates.dt.tz_localize(None).dt.as_unit("us")
    rest = texts[~iso & texts.str.fullmatch(f"{_DAY}(?:{_CLOCK})?")]
    if rest.empty:
        return dates

    part = rest.str.extract(f"^(?P<day>{_DAY})(?:{_CLOCK})?$")
    words = part["day"].str.replace(r"[-/., ]+", " ", regex=True)
    # With points the day is always first, and 1.2.10 is more likely a version than a date.
    dotted = part["day"].str.fullmatch(r"[0-9]+\.[0-9]+\.[0-9]+")
    words = words.mask(dotted & ~part["day"].str.contains(r"[0-9]{4}|^[0-9]{2}\.[0-9]{2}\."))
    order = "%d %m" if day_first or dotted.all() else "%m %d"
    days = pd.Series(pd.NaT, index=rest.index, dtype=dates.dtype)
    for form in [f"{order} %Y", f"{order} %y", *_EITHER_ORDER]:
        days = days.fillna(pd.to_datetime(words[days.isna()], format=form, errors="coerce"))
    return dates.fillna(days + _time_of_day(part)).dt.as_unit("us")


def _time_of_day(part: pd.DataFrame) -> pd.Series:
    hour, minute, second = (
        part[key].astype(float).fillna(0) for key in ("hour", "minute", "second")
    )
    half = part["half"].str.lower()
    hour = hour.where(half.isna(), hour % 12 + 12 * (half == "pm")).where(hour <= 24)
    return pd.to_timedelta(3600 * hour + 60 * minute + second, unit="s").dt.as_unit("us")
