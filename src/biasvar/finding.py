"""A finding: something beside the verdict that the user should know."""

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
    """

    code: str
    message: str
    next_step: str
    evidence: dict[str, Any] = field(default_factory=dict)
    leads: bool = False
