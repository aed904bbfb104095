"""The ways in which people write that a value is missing."""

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
