"""Columns of labels and of free text."""

import pandas as pd

from biasvar.io.names import folded
from biasvar.io.options import Column
from biasvar.words import quoted

MANY_LABELS = 50
"""With more distinct values than this, most of them seen once, a column is text."""


def label_kind(values: pd.Series) -> str:
    """Return "category" for values that repeat, and "text" for those that mostly do not."""
    return "text" if values.nunique() > max(MANY_LABELS, values.count() / 2) else "category"


def merge_spellings(values: pd.Series, label: Column) -> tuple[pd.Series, list[str]]:
    """Give labels that differ only in case or spacing their most common spelling."""
    if label_kind(values) == "text":
        return values, []
    usual: dict[str, str] = {}
    spelling = {text: usual.setdefault(_key(text), text) for text in values.value_counts().index}
    merged = {text: kept for text, kept in spelling.items() if text != kept}
    if not merged:
        return values, []
    note = (
        f"In column {label!r}, labels that differ only in case, spaces or a last period are one: "
        f"{quoted(merged)} became {quoted(dict.fromkeys(merged.values()))}."
    )
    return values.map(spelling).astype("str"), [note]


def _key(text: str) -> str:
    return folded(text).removesuffix(".")
