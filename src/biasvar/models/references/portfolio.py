"""Which references run."""

from dataclasses import dataclass
from typing import Any

from biasvar.losses import Objective
from biasvar.models.references.basis import SparseLinear, Splines
from biasvar.models.references.kernel import Kernel
from biasvar.models.references.library import (
    Boosting,
    ExtraTrees,
    Linear,
    LogLinear,
    NormalClasses,
    PrunedTree,
)
from biasvar.models.references.wrappers import LevelEffects, Quantile, Recent

MAX_BOOSTED_CLASSES = 12


@dataclass(frozen=True)
class Member:
    """A reference model, and the most rows that it is worth fitting it on."""

    model: Any
    rows: int


def portfolio(
    classes: int, objective: Objective | None = None, *, coded: int = 0, timed: bool = False
) -> dict[str, Member]:
    """Return unlike models, the cheapest first.

    Parameters
    ----------
    classes
        0 in regression.
    objective
        What those that can are trained on. The others predict the mean.
    coded, timed
        How many of the first columns number levels, and whether the last one is the time.
    """
    classify, objective = (
        classes > 0,
        objective if isinstance(objective, Objective) else Objective(),
    )
    members = {
        "linear": Member(Linear(classify), 100_000),
        "sparse linear": Member(SparseLinear(classify), 100_000),
        "splines": Member(Splines(classify), 40_000),
        "pruned tree": Member(PrunedTree(classify), 20_000),
        "normal classes": Member(NormalClasses(classify), 40_000),
        "boosting": Member(Boosting(classify, objective), 200_000 // max(classes - 1, 1)),
        "extra trees": Member(ExtraTrees(classify), min(30_000, 600_000 // max(classes, 1))),
        "kernel": Member(Kernel(classify), 20_000),
    }
    if not classify:
        del members["normal classes"]
    if classes > MAX_BOOSTED_CLASSES:
        del members["boosting"]
    if objective.power:
        members["log-linear"] = Member(LogLinear(objective.power), 100_000)
    if objective.quantile:
        members["quantile splines"] = Member(Quantile(Splines(False), objective.quantile), 40_000)
    if timed:
        members["recent splines"] = Member(Recent(Splines(classify)), 40_000)
    if not coded:
        return members
    return {
        name: Member(LevelEffects(member.model, coded, classify), member.rows)
        for name, member in members.items()
    }
