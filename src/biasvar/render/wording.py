"""Figures and verdicts in words."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from biasvar.estimate import Estimate, figure
from biasvar.words import capital

PARTS = {"Noise": "noise", "Bias": "bias", "Variance": "variance"}
"""Each part of the error by its title. The value is both its field and the role of its colour."""
_VERDICTS = {
    "underfit": ("Underfit", "bias"),
    "overfit": ("Overfit", "variance"),
    "both": ("Both underfit and overfit", "warning"),
    "good": ("Good", "best"),
    "no-signal": ("No signal", "noise"),
    "improving": ("Still improving", "best"),
    "converged": ("Converged", "best"),
    "stalled": ("Stalled", "bias"),
    "diverged": ("Diverged", "warning"),
}


def verdict_style(verdict: str) -> tuple[str, str]:
    """Return a verdict's title and the role of its colour."""
    return _VERDICTS.get(verdict, (capital(verdict), "muted"))


def verdict_heading(result: Any) -> dict[str, Any]:
    """Return the title, badge, colour and opening of a document about a result's verdict."""
    title, role = verdict_style(result.verdict)
    sure = result.confidence is not None and result.verdict != "unclear"
    badge = f"{min(result.confidence, 0.99):.0%} sure" if sure else ""
    # A result saved by an earlier release has only the message, which opens with the verdict.
    return {"title": title, "role": role, "badge": badge, "repeated": not result.explanation}


def share(part: float, whole: float) -> float:
    return part / whole if whole > 0 else 0.0


def rounded_shares(parts: Sequence[float], whole: float) -> list[float]:
    """Round shares to whole percents, so that the last few always add up to their joint share.

    Examples
    --------
    >>> rounded_shares([1, 1, 1], 3)
    [0.33, 0.34, 0.33]
    """
    tails = [round(share(sum(parts[at:]), whole), 2) for at in range(len(parts) + 1)]
    return [round(tail - after, 2) for tail, after in pairwise(tails)]


def percent(value: float) -> str:
    return f"{value:z.0%}"


def span(estimate: Estimate) -> str:
    return f"{figure(estimate.low)} to {figure(estimate.high)}"


def percent_span(estimate: Estimate) -> str:
    return f"{percent(estimate.low)[:-1]} to {percent(estimate.high)}"


def change(value: float) -> str:
    """Write a share as a rise or a fall."""
    text = f"{value:+z.0%}"
    return "0%" if text == "+0%" else text.replace("-", "\N{MINUS SIGN}")


def shown(estimate: Estimate, as_change: bool = False) -> str:
    """Write an estimate, with its interval if it has one."""
    if as_change:
        return f"{change(estimate.value)} ({change(estimate.low)} to {change(estimate.high)})"
    return str(estimate) if estimate.low < estimate.high else figure(estimate.value)


def negated(estimate: Estimate) -> Estimate:
    return Estimate(-estimate.value, -estimate.high, -estimate.low)


def part_role(title: str) -> str:
    """Return the colour of a part of the error, such as "Variance from seeds"."""
    return PARTS.get(title.partition(" from ")[0], "muted")


def gap_role(name: str) -> str:
    """Return the colour of a step on the error ladder."""
    return {"floor": "noise", "avoidable bias": "bias", "variance": "variance"}.get(name, "warning")
