"""`missed-pattern`: the column, or pair of columns, along which a model's misses line up."""

from itertools import combinations

import numpy as np

from biasvar.checks.base import TREES, Evidence, Skipped, check, needs_columns
from biasvar.checks.columns import BINS, Column, level_effect
from biasvar.estimate import Array, figure
from biasvar.finding import Finding
from biasvar.models.family import Kind
from biasvar.rule import Verdict
from biasvar.words import capital

WORTH_NAMING = 0.12
"""The least share of the squared misses that a pattern must explain."""
BY_CHANCE = 0.001
TAIL = 0.005
MOST_PAIRED = 16
TURN = 0.25
"""A curve turns when it comes back by this share of its range."""
_MORE_FLEXIBLE: dict[Kind, str] = {
    "": "use a more flexible model",
    "linear": "use a model that bends, such as boosting",
    "tree": "grow a deeper tree, with smaller leaves",
    "forest": "grow deeper trees, with smaller leaves",
    "boosting": "boost deeper trees, or for more rounds",
    "neighbors": "use fewer neighbours, and drop the columns that do not matter",
    "kernel": "use a narrower kernel or a weaker penalty",
    "network": "train a wider network, or for longer",
}


def _needs_floor(evidence: Evidence) -> None:
    if evidence.floor is None:
        raise Skipped("Without a noise floor, bias cannot be told from noise.")


@check(
    "missed-pattern",
    _needs_floor,
    needs_columns,
    explained_by=("drift", "wild-values", "oversampled-rows"),
    reads_parts=True,
)
def missed_pattern(evidence: Evidence) -> Finding | None:
    if evidence.judgement.verdict not in (Verdict.UNDERFIT, Verdict.BOTH):
        return None
    if evidence.best is None and evidence.context.loss.output == "labels":
        raise Skipped("For predicted labels it needs the reference models, and none ran.")
    columns, missed = evidence.validated_columns, -evidence.misses
    chosen, share = _best_pattern(columns, missed)
    if share < WORTH_NAMING:
        return None
    first, *others = chosen
    if others:
        shape = "interaction"
        seen = (
            f"the effect of {first.title} depends on {others[0].title}, and the model misses that"
        )
        step = f"Add their product as a feature, or {_MORE_FLEXIBLE[evidence.kind]}."
    else:
        shape, seen, step = _along(evidence, first, missed)
    whole = "its error" if evidence.best is None else "its distance from the best predictions known"
    return Finding(
        missed_pattern.code,
        f"{capital(seen)}. This accounts for {share:.0%} of {whole}.",
        step,
        {
            "column": first.name,
            "columns": [column.name for column in chosen],
            "shape": shape,
            "share": share,
        },
    )


def _along(evidence: Evidence, column: Column, missed: Array) -> tuple[str, str, str]:
    """Return the shape of what is missed along one column, that in words, and the next step."""
    effect, bins = level_effect(column.bins, missed), np.unique(column.bins)
    output = int((effect.sizes @ effect.means**2).argmax())
    curve, subject = effect.means[:, output], "its prediction"
    kept = evidence.screened_outputs[output]
    if evidence.data.classes is not None:
        subject = f"its probability of {str(evidence.data.classes[kept])!r}"
    elif len(evidence.data.outputs) > 1:
        subject = f"its prediction of {evidence.data.outputs[kept]!r}"
    worst = int((effect.sizes * curve**2).argmax())
    where = (
        f"{subject} is {figure(abs(curve[worst]))} too {'low' if curve[worst] > 0 else 'high'} "
        f"where {column.condition(bins[worst], bins[worst])}"
    )
    turns = [] if column.kind == "category" or bins[0] >= BINS else moves(curve[bins < BINS])
    flexible = _MORE_FLEXIBLE[evidence.kind]
    if not turns:
        step = f"Give the levels of {column.title}, and its missing values, a column each."
        if evidence.kind in TREES:
            step = f"To tell those rows apart, {flexible}."
        return "levels", f"the model misses differences along {column.title}: {where}", step
    shape = " and then ".join("rises" if turn > 0 else "falls" for turn in turns)
    shape = "goes up and down" if len(turns) > 2 else shape
    if evidence.kind in TREES:  # neither scaling nor powers change a tree's splits
        step = f"To follow {column.title} more closely, {flexible}."
    elif len(turns) == 1:
        freer = "weaken the penalty" if evidence.kind == "linear" else flexible
        step = f"Check that {column.title} reaches the model and is scaled, or {freer}."
    else:
        step = f"Add splines or powers of {column.title}, or {flexible}."
    return shape, f"the model misses an effect that {shape} along {column.title}: {where}", step


def _best_pattern(columns: list[Column], misses: Array) -> tuple[list[Column], float]:
    """Return the column or pair that explains most of the misses' variance, and that share."""
    # A few wild rows would make a pattern of any rare level that they share.
    misses = np.clip(misses, *np.quantile(misses, [TAIL, 1 - TAIL], axis=0))
    alone = np.array([_share(column.bins, misses, len(columns)) for column in columns])
    chosen, best = [columns[alone.argmax()]], float(alone.max())
    if best < 0.4:
        # In a product, each column sets the size of the misses though not their mean.
        sizes = np.abs(misses)
        likely = np.argsort([level_effect(c.bins, sizes).p_value for c in columns], stable=True)
        coarse = {i: _quarters(columns[i].bins) for i in np.sort(likely[:MOST_PAIRED])}
        for first, second in combinations(coarse, 2):
            share = _share(4 * coarse[first] + coarse[second], misses, len(columns) ** 2)
            if share > max(best, 2 * alone.max(), 1.5 * (alone[first] + alone[second])):
                chosen, best = [columns[first], columns[second]], share
    return chosen, best


def moves(curve: Array) -> list[int]:
    """Return the direction, 1 or -1, of each long stretch of a curve.

    Examples
    --------
    >>> moves(np.array([0, 3, 5, 4.9, 5.2, 2, 0]))
    [1, -1]
    """
    found: list[int] = []
    least = TURN * np.ptp(curve)
    low = high = curve[0]
    for value in curve[1:]:
        low, high = min(low, value), max(high, value)
        direction = 1 if value - low > least else -1 if high - value > least else 0
        if direction:
            low = high = value
            found += [direction] * (found[-1:] != [direction])
    return found


def _share(levels: Array, misses: Array, tried: int) -> float:
    effect = level_effect(levels, misses)
    return effect.share if effect.p_value < BY_CHANCE / tried else 0.0


def _quarters(bins: Array) -> Array:
    counts = np.bincount(bins)
    middles = (counts.cumsum() - counts / 2) / len(bins)
    return np.asarray(np.minimum(4 * middles, 3).astype(int)[bins])
