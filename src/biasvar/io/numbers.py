"""Numbers as people write them: 1,234.5, 1.234,5, $12, (3.5), 40%, 12 kg."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from biasvar.estimate import Array

_CURRENCY = r"(?:US|R|A|C)?[$€£¥₹₩₽]|USD|EUR|GBP|CHF"
_UNIT = r"[%‰$€£¥₹₩₽]|°[CF]?|[kcm]?m|[km]?g|lbs?|m?s|ml"
_PARTS = re.compile(
    rf"^(?P<sign>[-+(]?) ?(?P<before>(?:{_CURRENCY})?) ?(?P<inner>[-(]?)"
    r"(?P<digits>[0-9.,](?:[0-9.,' ]*[0-9.,])?(?:[eE][-+]?[0-9]+)?|(?i:inf(?:inity)?))"
    rf"(?P<after> ?(?:{_UNIT})| [A-Za-zμ][A-Za-z/]{{0,9}}[23]?|)(?P<close>[-)]?)$"
)
_TWO_READINGS = r"^[-+]?([1-9][0-9]{0,2}\.[0-9]{3}|[0-9]{1,3})$"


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
    plain = pa.array(texts.str.replace("\N{MINUS SIGN}", "-").str.replace("\u2019", "'"))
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
    try:
        # A cast that fails is slow, so the first cells are tried alone.
        cells[:100].cast(pa.float64())
        numbers = cells.cast(pa.float64()).to_numpy()
    except pa.ArrowInvalid:
        return None
    if (np.abs(numbers) >= 2**53).any() and _all_match(cells, r"^-?[0-9]{1,18}$|^1[0-9]{18}$"):
        return None if cells.null_count else cells.cast(pa.int64()).to_numpy()
    return numbers


def with_points(cells: pa.ChunkedArray) -> tuple[pa.ChunkedArray, str]:
    """Return the cells with points for commas if they have only commas, and the mark written."""
    if _all_match(cells[:100], "^[^,]*$") or not _all_match(cells, "^[^.]*$"):
        return cells, "."
    return pc.replace_substring(cells, ",", "."), ","


def may_be_grouped(cells: pa.ChunkedArray) -> bool:
    """Tell whether every point in some plain numbers could separate thousands, as in 1.234."""
    return _all_match(cells, _TWO_READINGS + "|^[^.]*$") and not _all_match(cells, "^[^.]*$")


def are_codes(cells: pa.ChunkedArray) -> bool:
    """Tell whether digits are postcodes or account numbers, which a number would not keep."""
    if cells.null_count == len(cells) or not _all_match(cells, "^[0-9]{5,}$"):
        return False
    shortest, longest = pc.min_max(pc.utf8_length(cells)).as_py().values()
    return shortest == longest and (shortest > 19 or not _all_match(cells, "^[1-9]"))


def narrowed(numbers: Array) -> Array:
    """Return whole numbers as integers."""
    whole = (np.abs(numbers) < 2**53).all() and (numbers == np.round(numbers)).all()
    return numbers.astype(np.int64) if whole else numbers


def _all_match(cells: pa.ChunkedArray, pattern: str) -> bool:
    return all(
        pc.all(pc.match_substring_regex(part, pattern), min_count=0).as_py()
        for part in (cells[:100], cells)
    )
