"""Numbers that stand for something else: a spreadsheet's dates, or a missing value."""

import re

import pandas as pd

from biasvar.io.options import Column, option
from biasvar.words import counted, quoted

SERIAL_ORIGIN = "1899-12-30"
SERIAL_DAYS = 10_959, 73_051
"""The years 1930 to 2099."""
FEWEST_MARKERS = 3
_DATED = re.compile(r"(?<![A-Za-z])(?i:date(time)?)$|[a-z]Date$|^(?i:date)[ _](?i:of)[ _]")


def restore_dates(columns: dict[Column, pd.Series], target: Column | None) -> list[str]:
    """Turn day counts into dates, in place, where the column's name says that they are."""
    notes = []
    for label, values in columns.items():
        named = label != target and _DATED.search(str(label)) and values.dtype.kind in "if"
        if named and values.count() and values.dropna().between(*SERIAL_DAYS).all():
            dates = pd.to_datetime(values, unit="D", origin=SERIAL_ORIGIN)
            columns[label] = dates.dt.as_unit("us").dt.round("s")
            notes.append(
                f"Column {label!r} is read as a spreadsheet's dates: "
                f"{values.min():.0f} is {dates.min():%Y-%m-%d}."
            )
    return notes


def suspect_markers(columns: dict[Column, pd.Series]) -> list[str]:
    """Point out a number such as -999 that recurs far below all the others. It is left as it is."""
    found: dict[float, list[Column]] = {}
    for label, values in columns.items():
        if values.dtype.kind not in "if" or not values.count():
            continue
        if (lowest := float(values.min())) <= -9 and lowest.is_integer():
            marked = values == lowest
            others = values[~marked].dropna()
            if marked.sum() >= FEWEST_MARKERS and len(others) and others.min() > lowest / 5:
                found.setdefault(lowest, []).append(label)
    return [
        f"{marker:.0f} recurs far below the other values in {counted(len(labels), 'column')} "
        f"({quoted(labels)}). If it stands for a missing value, say so with {option('missing')}."
        for marker, labels in found.items()
    ]
