"""Phrases and evidence that several findings share."""

from collections.abc import Sequence
from typing import Any

from biasvar.checks.refits import Contrast
from biasvar.estimate import figure

MOST_NAMED = 3
MOST_ROWS = 50
"""How many row positions a finding's evidence lists."""


def listed(names: Sequence[str]) -> str:
    """Join the first few names.

    Examples
    --------
    >>> listed("abcde")
    'a, b, c and 2 more'
    """
    shown = list(names[:MOST_NAMED])
    shown += [f"{len(names) - MOST_NAMED} more"] * (len(names) > MOST_NAMED)
    return " and ".join(filter(None, [", ".join(shown[:-1]), shown[-1]]))


def not_but(errors: Contrast, all_rows: int) -> str:
    """Write "the error is X, not Y", and say so if that was measured on a sample."""
    strict, kind = errors.estimates()
    sample = f" (both on a sample of {errors.rows:,} rows)" if errors.rows < all_rows else ""
    return f"the error is {strict}, not {figure(kind.value)}{sample}"


def both_errors(errors: Contrast, strict_name: str, kind_name: str) -> dict[str, Any]:
    strict, kind = errors.estimates()
    return {
        strict_name: strict.value,
        f"{strict_name}_interval": [strict.low, strict.high],
        kind_name: kind.value,
        "rows_used": errors.rows,
    }
