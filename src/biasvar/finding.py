"""A finding: something beside the verdict that the user should know."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Finding:
    """A cause or a warning, with the figures behind it.

    Attributes
    ----------
    code
        A stable name, such as "target-leak".
    message
        What was seen.
    next_step
        What to do about it.
    evidence
        The figures, as numbers, strings and lists of them.
    leads
        Whether it puts the verdict itself in doubt, and so is shown above it.
    voids
        Whether the verdict says nothing about the model until this is settled, as under a leak.
    """

    code: str
    message: str
    next_step: str
    evidence: dict[str, Any] = field(default_factory=dict)
    leads: bool = False
    voids: bool = False


def leaked_columns(findings: Iterable[Finding]) -> tuple[int, ...]:
    """Return the positions among the features of the columns that give the target away."""
    return tuple(
        position
        for finding in findings
        if finding.voids
        for position in finding.evidence["column_positions"]
    )
