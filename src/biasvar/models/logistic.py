"""Logistic regression's penalty, which is ``C`` in scikit-learn 1.9 and ``alpha`` from 1.10."""

from typing import Any

from sklearn.linear_model import LogisticRegression

RETIRED = "deprecated"
"""The value that scikit-learn gives a parameter that it is phasing out."""


def logistic(C: float, **params: Any) -> LogisticRegression:
    """Return a logistic regression with that inverse penalty."""
    penalty = {"alpha": 1 / C} if "alpha" in LogisticRegression().get_params() else {"C": C}
    return LogisticRegression(**penalty, **params)


def uses_alpha(params: dict[str, Any]) -> bool:
    return params.get("C", RETIRED) == RETIRED


def overruled(name: str, params: dict[str, Any]) -> bool:
    """Say whether a model has both forms of the penalty, and the other one has been set."""
    if "C" not in params or "alpha" not in params:
        return False
    return not uses_alpha(params) if name == "alpha" else name == "C" and params["alpha"] != 1
