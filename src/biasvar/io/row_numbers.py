"""Columns that hold nothing, or only say which row this is."""

import re

import numpy as np
import pandas as pd

from biasvar.io.names import UNNAMED
from biasvar.io.options import Column

FEWEST_ROWS = 10
"""In fewer rows than this, a real measurement can run 1, 2, 3 by chance."""

_COUNTER = re.compile(
    r"#|(.*[ _.])?id|index|idx|level_0|instant|obs|row|"
    r"(row|record|serial|s|sl|sr)?[ _.]*(no|nr|num|number|names?|id)\.?",
    re.IGNORECASE,
)


def why_left_out(label: Column, values: pd.Series) -> str | None:
    """Return the reason that a column is no feature, if there is one."""
    if not values.count():
        return "is empty"
    if UNNAMED.fullmatch(str(label)):
        is_index = values.dtype.kind in "iu" and (label == "Unnamed: 0" or values.is_unique)
        if is_index or (values.dtype == "str" and values.is_unique):
            return "has no name and labels the rows"
    elif _COUNTER.fullmatch(str(label)) and counts_rows(values):
        return "numbers the rows"
    return None


def counts_rows(values: pd.Series) -> bool:
    """Tell whether a column runs 0, 1, 2 or 1, 2, 3, in any order."""
    if values.dtype.kind not in "iu" or len(values) < FEWEST_ROWS or values.min() not in (0, 1):
        return False
    return bool(np.ptp(values.to_numpy()) == len(values) - 1 and values.is_unique)
