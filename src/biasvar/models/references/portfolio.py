"""Which references run."""

from dataclasses import dataclass
from typing import Any

from biasvar.models.references.basis import SparseLinear, Splines
from biasvar.models.references.kernel import Kernel
from biasvar.models.references.library import (
    Boosting,
    ExtraTrees,
    Linear,
    NormalClasses,
    PrunedTree,
)

MAX_BOOSTED_CLASSES = 12


@dataclass(frozen=True)
class Member:
    """A reference model, and the most rows that it is worth fitting it on."""

    model: Any
    rows: int


def portfolio(classes: int, loss: str) -> dict[str, Member]:
    """Return unlike models, the cheapest first. `classes` is 0 in regression."""
    classify = classes > 0
    members = {
        "linear": Member(Linear(classify), 100_000),
        "sparse linear": Member(SparseLinear(classify), 100_000),
        "splines": Member(Splines(classify), 40_000),
        "pruned tree": Member(PrunedTree(classify), 20_000),
        "normal classes": Member(NormalClasses(classify), 40_000),
        "boosting": Member(Boosting(classify, loss), 200_000 // max(classes - 1, 1)),
        "extra trees": Member(ExtraTrees(classify), min(30_000, 600_000 // max(classes, 1))),
        "kernel": Member(Kernel(classify), 20_000),
    }
    if not classify:
        del members["normal classes"]
    if classes > MAX_BOOSTED_CLASSES:
        del members["boosting"]
    return members
