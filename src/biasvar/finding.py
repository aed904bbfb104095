"""A finding: something beside the verdict that the user should know."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

TARGET_LEAK = "target-leak"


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
    command_step
        The next step with the command's options. Empty where `next_step` names no argument.
    """

    code: str
    message: str
    next_step: str
    evidence: dict[str, Any] = field(default_factory=dict)
    leads: bool = False
    command_step: str = ""

    def step(self, command_line: bool) -> str:
        """Return the next step as it reads at the command line, or in Python."""
        return (command_line and self.command_step) or self.next_step


def voiding(findings: Iterable[Finding]) -> Finding | None:
    """Return the finding under which the verdict says nothing about the model, if there is one."""
    return next((finding for finding in findings if finding.code == TARGET_LEAK), None)


def leaked_columns(findings: Iterable[Finding]) -> tuple[int, ...]:
    """Return the positions among the features of the columns that give the target away."""
    leak = voiding(findings)
    return tuple(leak.evidence.get("column_positions", ())) if leak else ()
