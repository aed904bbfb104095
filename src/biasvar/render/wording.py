"""Figures and verdicts in words."""

import re

from biasvar.estimate import Estimate, figure
from biasvar.words import capital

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


def share(part: float, whole: float) -> float:
    return part / whole if whole > 0 else 0.0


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


def gap_role(name: str) -> str:
    """Return the colour of a step on the error ladder."""
    return {"floor": "noise", "avoidable bias": "bias", "variance": "variance"}.get(name, "warning")


def lead(text: str) -> list[str]:
    """Part a text into its first sentence and the rest, if there is more."""
    return re.split(r"(?<=\.)\s+(?=[A-Z])", text, maxsplit=1)


def without_title(message: str, title: str) -> tuple[str, str]:
    """Part 'Overfit (97% sure). At least...' into its confidence and the rest."""
    found = re.match(r"([\w -]+?)(?: \((\d+% sure)\))?[.:] ", message)
    if not found or found[1].split()[0].lower() not in title.lower():
        return "", message
    return found[2] or "", capital(message[found.end() :])
