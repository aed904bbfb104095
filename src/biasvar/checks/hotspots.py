"""The rows and regions with the most bias and the most variance, and `unstable-region`."""

from dataclasses import dataclass

import numpy as np

from biasvar.checks.base import Check, needs_columns, needs_refits, needs_verdict
from biasvar.checks.evidence import Evidence
from biasvar.checks.regions import find_boxes
from biasvar.estimate import Array, figure
from biasvar.finding import Finding
from biasvar.rule import Verdict

HOT_ROWS = 10
NEGLIGIBLE = 0.02
"""A part below this share of the error has no place worth showing."""
CONCENTRATED, MUCH = 2.0, 0.3
"""An unstable region has this many times its share of the variance, and this much of it."""
_SMOOTHER = {
    "tree": "use larger leaves or a forest",
    "forest": "use larger leaves",
    "boosting": "use larger leaves or fewer rounds",
    "neighbors": "use more neighbours",
}


@dataclass(frozen=True)
class HotRow:
    """A validation row.

    Attributes
    ----------
    position
        Its position, from 0, in the table that the user passed.
    amount
        The bias or variance at this row, in the loss's units.
    target, prediction, best
        The row's target, the model's out-of-fold prediction and the best prediction known, as
        text. `best` is empty where none is known.
    """

    position: int
    amount: float
    target: str
    prediction: str
    best: str


@dataclass(frozen=True)
class Region:
    """Rows that meet a few conditions, measured on rows that did not choose the conditions.

    Attributes
    ----------
    conditions
        Such as ``("age > 60", "city is Leeds")``. All of them hold.
    row_share, part_share
        The region's share of the rows, and of all the bias or variance.
    amount
        The mean bias or variance in the region, in the loss's units.
    """

    conditions: tuple[str, ...]
    row_share: float
    part_share: float
    amount: float

    def __str__(self) -> str:
        return " and ".join(self.conditions)


@dataclass(frozen=True)
class Hotspots:
    """Where the avoidable error lies, the worst first. Any of the four may be empty."""

    bias_rows: tuple[HotRow, ...] = ()
    variance_rows: tuple[HotRow, ...] = ()
    bias_regions: tuple[Region, ...] = ()
    variance_regions: tuple[Region, ...] = ()


def unstable_region(evidence: Evidence) -> Finding | None:
    if evidence.verdict not in (Verdict.OVERFIT, Verdict.BOTH):
        return None
    rows = np.unique(evidence.rows)
    for region in _regions(evidence, rows, _by_row(evidence)[1]):
        if region.part_share >= max(CONCENTRATED * region.row_share, MUCH):
            return Finding(
                UNSTABLE_REGION.code,
                f"Refits disagree most where {region}: {region.row_share:.0%} of the rows hold "
                f"{region.part_share:.0%} of the variance.",
                f"Collect more rows there, or {_SMOOTHER.get(evidence.kind, 'regularise more')}. "
                "Until then, trust its predictions there least.",
                {
                    "conditions": list(region.conditions),
                    "row_share": region.row_share,
                    "variance_share": region.part_share,
                },
            )
    return None


def find_hotspots(evidence: Evidence) -> Hotspots:
    """Return the rows and regions with the most of each part."""
    rows, first = np.unique(evidence.rows, return_index=True)
    bias, variance = _by_row(evidence)
    return Hotspots(
        _hot_rows(evidence, first, bias),
        _hot_rows(evidence, first, variance),
        _regions(evidence, rows, bias),
        _regions(evidence, rows, variance),
    )


def _by_row(evidence: Evidence) -> tuple[Array, Array]:
    """Return the bias and the variance at each distinct validation row.

    Their pattern is that of the fits, and their mean is the reported part. One fit cannot tell the
    two apart, so its distance from the references is all put down to the larger.
    """
    parts = evidence.parts
    assert parts is not None
    rows, first, repeats = np.unique(evidence.rows, return_index=True, return_inverse=True)

    def scaled(by_row: Array, part: float) -> Array:
        by_row = np.maximum(by_row, 0)
        mean = evidence.data.mean(by_row, rows)
        shown = mean > 0 and part >= NEGLIGIBLE * parts.error[0]
        return np.asarray(by_row * part / mean) if shown else np.zeros(len(rows))

    bias, variance, none = parts.bias[0], parts.variance[0], np.zeros(len(rows))
    if (blocks := evidence.blocks) is None:
        distance = _shared_miss(evidence, rows, np.stack([evidence.predictions[first]] * 2))
        larger = scaled(distance, max(bias, variance))
        return (larger, none) if bias >= variance else (none, larger)
    spread = np.bincount(repeats, blocks.spread) / np.bincount(repeats)
    shared = _shared_miss(evidence, rows, blocks.halves[:, first])
    return scaled(shared, bias), scaled(spread, variance)


def _shared_miss(evidence: Evidence, rows: Array, pair: Array) -> Array:
    """Two independent fits miss the best prediction the same way only through bias."""
    by_row = np.zeros(len(rows))
    if evidence.reference and (known := np.isin(rows, evidence.reference.rows)).any():
        pair, best = pair[:, known], evidence.reference.at(rows[known])
        if evidence.context.loss.output == "labels":
            by_row[known] = (best.max(axis=1) - (pair * best).sum(axis=2)).min(axis=0)
        else:
            by_row[known] = (pair - best).prod(axis=0).reshape(len(best), -1).sum(axis=1)
    return by_row


def _hot_rows(evidence: Evidence, entries: Array, amounts: Array) -> tuple[HotRow, ...]:
    data, reference, found = evidence.data, evidence.reference, []
    top = np.argsort(-amounts, kind="stable")[:HOT_ROWS]
    for index in top[amounts[top] > 0]:
        row = evidence.rows[entries[index]]
        y = data.y[row]
        found.append(
            HotRow(
                int(data.positions[row]),
                float(amounts[index]),
                _shown(evidence, y) if data.classes is None else str(data.classes[y]),
                _shown(evidence, evidence.predictions[entries[index]]),
                _shown(evidence, reference.at(row)) if reference and row in reference.rows else "",
            )
        )
    return tuple(found)


def _shown(evidence: Evidence, prediction: Array) -> str:
    """Write the values, or the likeliest class with its probability, of one row's prediction."""
    classes = evidence.data.classes
    if classes is None:
        return ", ".join(map(figure, np.ravel(prediction)))
    label = str(classes[prediction.argmax()])
    return (
        label if evidence.context.loss.output == "labels" else f"{label} ({prediction.max():.0%})"
    )


def _regions(evidence: Evidence, rows: Array, amounts: Array) -> tuple[Region, ...]:
    if not (amounts.any() and evidence.features):
        return ()
    columns, units = evidence.validated_columns, evidence.data.units
    boxes = find_boxes(
        np.column_stack([column.bins for column in columns]),
        np.array([column.spans() for column in columns]),
        amounts[np.searchsorted(rows, evidence.validated)],
        evidence.weights,
        evidence.rng(4).permutation(units.max() + 1)[units[evidence.validated]] % 2 == 0,
    )
    mean = evidence.data.mean(amounts, rows)
    return tuple(
        Region(
            tuple(columns[s.column].condition(s.first, s.last) for s in box.spans),
            box.row_share,
            box.amount_share,
            mean * box.amount_share / box.row_share,
        )
        for box in boxes
    )


UNSTABLE_REGION = Check(
    "unstable-region",
    unstable_region,
    (needs_verdict, needs_columns, needs_refits),
    explained_by=("drift", "wild-values"),
)
