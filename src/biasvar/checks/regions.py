"""Boxes of binned columns in which an amount is concentrated."""

from dataclasses import dataclass

import numpy as np

from biasvar.estimate import Array

MOST_CONDITIONS = 2
FEWEST_ROWS = 8
WORTH_A_CONDITION = 1.1
"""A further condition must raise a box's score by this factor."""
SURE = 2.0
"""Standard errors by which a box must exceed the mean, on rows that did not choose it."""


@dataclass(frozen=True)
class Span:
    """The bins `first` to `last` of one column, both included."""

    column: int
    first: int
    last: int

    def holds(self, bins: Array) -> Array:
        return (bins[:, self.column] >= self.first) & (bins[:, self.column] <= self.last)


@dataclass(frozen=True)
class Box:
    """Rows within every span, with their share of the rows and of the amount."""

    spans: tuple[Span, ...]
    row_share: float
    amount_share: float


def find_boxes(
    bins: Array, allowed: Array, amounts: Array, weights: Array, choosing: Array, most: int = 3
) -> list[Box]:
    """Grow boxes on the rows marked `choosing`, and keep those that the other rows bear out.

    Parameters
    ----------
    bins : shape (rows, columns)
    allowed : shape (columns, bins, bins)
        Whether the span from one bin to another may be a condition.
    """
    # Without a cap, a box would be drawn around the largest row.
    capped = np.minimum(amounts, np.quantile(amounts, 0.99))
    free, judging, boxes = np.ones(len(bins), dtype=bool), ~choosing, []
    for _ in range(most):
        rows = choosing & free
        spans = _grow(bins[rows], allowed, (weights * (capped - capped.mean()))[rows])
        if not spans:
            break
        inside = np.all([span.holds(bins) for span in spans], axis=0)
        fresh = capped[inside & free & judging]
        free &= ~inside
        if len(fresh) < FEWEST_ROWS:
            continue
        if (fresh.mean() - capped.mean()) * np.sqrt(len(fresh)) > SURE * capped.std():
            shares = [
                float(np.average(inside[judging], weights=by[judging]))
                for by in (weights, weights * amounts)
            ]
            boxes.append(Box(spans, *shares))
    return sorted(boxes, key=lambda box: box.row_share - box.amount_share)


def _grow(bins: Array, allowed: Array, excess: Array) -> tuple[Span, ...]:
    spans: list[Span] = []
    best, (columns, width, _) = 0.0, allowed.shape
    allowed = allowed.copy()
    while len(spans) < MOST_CONDITIONS and len(bins):
        cells = (bins + width * np.arange(columns)).ravel()
        counts, sums = (
            _span_totals(np.bincount(cells, by, columns * width).reshape(columns, width))
            for by in (None, np.repeat(excess, columns))
        )
        scores = sums / np.sqrt(np.maximum(counts, 1)) * (allowed & (counts >= FEWEST_ROWS))
        if not scores.max() > WORTH_A_CONDITION * best:
            break
        best = scores.max()
        spans.append(span := Span(*map(int, np.unravel_index(scores.argmax(), scores.shape))))
        allowed[span.column] = False
        inside = span.holds(bins)
        bins, excess = bins[inside], excess[inside]
    return tuple(spans)


def _span_totals(totals: Array) -> Array:
    running = totals.cumsum(axis=1)
    return np.asarray(running[:, None, :] - (running - totals)[:, :, None])
