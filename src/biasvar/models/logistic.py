"""Logistic regression's penalty, which is ``C`` in scikit-learn 1.9 and ``alpha`` from 1.10."""

from collections.abc import Sequence
from typing import Any

from sklearn.linear_model import LogisticRegression

RETIRED = "deprecated"
"""The value that scikit-learn gives a parameter that it is phasing out."""


def logistic(C: float, **params: Any) -> LogisticRegression:
    """Return a logistic regression with that inverse penalty."""
    penalty = {"alpha": 1 / C} if "alpha" in LogisticRegression().get_params() else {"C": C}
    return LogisticRegression(**penalty, **params)


def strengths(Cs: Sequence[float], params: dict[str, Any] | None = None) -> tuple[float, ...]:
    """Return inverse penalties as values of the knob that a model with `params` uses."""
    if _uses_alpha(LogisticRegression().get_params() if params is None else params):
        return tuple(float(f"{1 / C:.1g}") for C in Cs)
    return tuple(Cs)


def _uses_alpha(params: dict[str, Any]) -> bool:
    return params.get("C", RETIRED) == RETIRED


def overruled(name: str, params: dict[str, Any]) -> bool:
    """Say whether a model has both forms of the penalty, and the other one has been set."""
    if "C" not in params or "alpha" not in params:
        return False
    return not _uses_alpha(params) if name == "alpha" else name == "C" and params["alpha"] != 1
