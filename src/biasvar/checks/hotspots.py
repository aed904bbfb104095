"""The rows and regions with the most bias and the most variance, and `unstable-region`."""

from dataclasses import dataclass

import numpy as np

from biasvar.checks.base import Evidence, check, needs_columns, needs_refits
from biasvar.checks.columns import Column
from biasvar.checks.dartboard import has_quarters
from biasvar.decomposition.measurement import Measurement
from biasvar.estimate import Array, figure
from biasvar.finding import Finding
from biasvar.rule import Verdict

HOT_ROWS, MOST_REGIONS = 10, 3
MOST_CONDITIONS = 2
FEWEST_ROWS = 8
WORTH_A_CONDITION = 1.1
"""A further condition must raise a region's score by this factor."""
SURE = 2.0
"""Standard errors by which a region must exceed the mean, on rows that did not choose it."""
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


@check(
    "unstable-region",
    needs_columns,
    needs_refits,
    explained_by=("drift", "wild-values"),
    reads_parts=True,
)
def unstable_region(evidence: Evidence) -> Finding | None:
    if evidence.judgement.verdict not in (Verdict.OVERFIT, Verdict.BOTH):
        return None
    rows = np.unique(evidence.rows)
    for region in _regions(evidence, rows, _by_row(evidence)[1]):
        if region.part_share >= max(CONCENTRATED * region.row_share, MUCH):
            return Finding(
                unstable_region.code,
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
    measurement, parts = evidence.measurement, evidence.parts
    rows, first, repeats = np.unique(evidence.rows, return_index=True, return_inverse=True)

    def scaled(by_row: Array, part: float) -> Array:
        by_row = np.maximum(by_row, 0)
        mean = evidence.data.mean(by_row, rows)
        shown = mean > 0 and part >= NEGLIGIBLE * parts.error[0]
        return np.asarray(by_row * part / mean) if shown else np.zeros(len(rows))

    bias, variance, none = parts.bias[0], parts.variance[0], np.zeros(len(rows))
    if not isinstance(measurement, Measurement):
        distance = _shared_miss(evidence, rows, np.stack([evidence.predictions[first]] * 2))
        larger = scaled(distance, max(bias, variance))
        return (larger, none) if bias >= variance else (none, larger)
    spread = np.bincount(repeats, _spread(measurement)) / np.bincount(repeats)
    shared = _shared_miss(evidence, rows, measurement.fits(2)[:, first])
    return scaled(shared, bias), scaled(spread, variance)


def _spread(measurement: Measurement) -> Array:
    """Return how much the fits differ at each validation row, on any scale."""
    halves = measurement.spread_by_row
    if not has_quarters(measurement):
        return halves
    # Two fits alone often agree by luck.
    labels = measurement.context.loss.output == "labels"
    quarters = measurement.disagreement(4) if labels else measurement.by_row[4].variance
    return np.asarray(halves / (halves.mean() or 1) + 2 * quarters / (quarters.mean() or 1))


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
    units, validated = evidence.data.units, evidence.validated
    return find_regions(
        evidence.validated_columns,
        amounts[np.searchsorted(rows, validated)],
        evidence.weights,
        choosing=evidence.rng(4).permutation(units.max() + 1)[units[validated]] % 2 == 0,
        mean=evidence.data.mean(amounts, rows),
    )


def find_regions(
    columns: list[Column], amounts: Array, weights: Array, choosing: Array, mean: float
) -> tuple[Region, ...]:
    """Grow regions on the rows marked `choosing`, and keep those that the other rows bear out.

    The rows are a sample; `mean` is the mean amount over the whole table.
    """
    # Without a cap, a region would be drawn around the largest row.
    capped = np.minimum(amounts, np.quantile(amounts, 0.99))
    excess, allowed = capped - capped.mean(), np.array([column.spans() for column in columns])
    free, judging, regions = np.ones(len(amounts), dtype=bool), ~choosing, []
    for _ in range(MOST_REGIONS):
        conditions, inside = _grow(columns, allowed.copy(), weights * excess, choosing & free)
        if not conditions:
            break
        fresh = excess[inside & free & judging]
        free &= ~inside
        if len(fresh) >= FEWEST_ROWS and fresh.sum() / np.sqrt(len(fresh)) > SURE * capped.std():
            row_share, part_share = (
                float(np.average(inside[judging], weights=by[judging]))
                for by in (weights, weights * amounts)
            )
            regions.append(Region(conditions, row_share, part_share, mean * part_share / row_share))
    return tuple(sorted(regions, key=lambda region: region.row_share - region.part_share))


def _grow(
    columns: list[Column], allowed: Array, excess: Array, choosing: Array
) -> tuple[tuple[str, ...], Array]:
    """Add the conditions that best gather the excess. Return them, and the rows that meet them.

    `allowed[column, first, last]` says whether that span of bins may be a condition.
    """
    conditions: list[str] = []
    best, inside, width = 0.0, np.ones(len(excess), dtype=bool), allowed.shape[1]
    while len(conditions) < MOST_CONDITIONS:
        rows = np.flatnonzero(choosing & inside)
        counts, sums = (
            _span_totals(np.array([np.bincount(c.bins[rows], by, width) for c in columns]))
            for by in (None, excess[rows])
        )
        scores = sums / np.sqrt(np.maximum(counts, 1)) * (allowed & (counts >= FEWEST_ROWS))
        if not scores.max() > WORTH_A_CONDITION * best:
            break
        best = scores.max()
        index, first, last = map(int, np.unravel_index(scores.argmax(), scores.shape))
        column, allowed[index] = columns[index], False
        conditions.append(column.condition(first, last))
        inside &= (column.bins >= first) & (column.bins <= last)
    return tuple(conditions), inside


def _span_totals(totals: Array) -> Array:
    """From each column's total in each bin, return its total from any first bin to any last."""
    running = totals.cumsum(axis=1)
    return np.asarray(running[:, None, :] - (running - totals)[:, :, None])
