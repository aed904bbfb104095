"""Figures and verdicts in words."""

from biasvar.results import Estimate, figure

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


def capital(text: str) -> str:
    """Raise the first letter and leave the others, which may be a name's."""
    return text[:1].upper() + text[1:]


def share(part: float, whole: float) -> float:
    return part / whole if whole > 0 else 0.0


def percent(value: float) -> str:
    return f"{value:z.0%}"


def span(estimate: Estimate) -> str:
    return f"{figure(estimate.low)} to {figure(estimate.high)}"


def percent_span(estimate: Estimate, whole: float = 1.0) -> str:
    low, high = (percent(share(end, whole)) for end in (estimate.low, estimate.high))
    return f"{low[:-1]} to {high}"
