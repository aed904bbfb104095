"""`oversampled-rows`: rows of a rare class that were copied or blended before the split."""

import numpy as np
from scipy.spatial.distance import cdist

from biasvar.checks.base import Check
from biasvar.checks.columns import Column, read_columns
from biasvar.checks.evidence import Evidence
from biasvar.data.dataset import Dataset
from biasvar.estimate import Array
from biasvar.finding import Finding

TESTED_ROWS, NEIGHBOURS, MOST_CLASS_ROWS = 50, 16, 50_000
MOST_COLUMNS, MOST_CLASSES = 12, 8
MANY_VALUES = 100
FINE_STEP, FINE_ROWS = 30, 2000
"""A step must be this many times a column's resolution, as this many rows show it."""
STRAIGHT, STRAIGHT_IN_A_PLANE = 1e-4, 1e-8
"""How far the cosine of the angle at a row may be from -1. The first allows for rounding."""
BLENDED, COPIED, NATURAL = 0.15, 0.3, 0.04
"""The least share of such rows in one class, and the most in another, which is the control."""


def _needs_classes(evidence: Evidence) -> str | None:
    return "It needs classes." if evidence.data.classes is None else None


def oversampled_rows(evidence: Evidence) -> Finding | None:
    if made := _only_some(_blended_shares(evidence)):
        how = (
            "lie on a straight line between two others of that class. SMOTE makes such rows. "
            "Validation rows are then blends of training rows, so the validation error is too "
            "good, often by far."
        )
    elif made := _only_some(_copied_shares(evidence.data), COPIED):
        how = (
            "are copies, as after random oversampling. An ordinary split would give far too good "
            "an error. Even with copies kept together, the figures are for shares of the classes "
            "that new rows will not have."
        )
    else:
        return None
    label = max(made, key=made.__getitem__)
    return Finding(
        OVERSAMPLED_ROWS.code,
        f"About {made[label]:.0%} of the rows of class {label!r} {how}",
        "Pass the rows as they were before oversampling. If the model needs a sampler, put it "
        "inside an imbalanced-learn Pipeline, so that it sees training rows only.",
        {"classes": list(made), "shares": list(made.values())},
        leads=True,
    )


def _only_some(shares: dict[str, float], least: float = BLENDED) -> dict[str, float]:
    """Return the classes with a large share, provided that another class has next to none."""
    if min(shares.values(), default=1) > NATURAL:
        return {}
    return {label: share for label, share in shares.items() if share >= least}


def _copied_shares(data: Dataset) -> dict[str, float]:
    if data.copies is None or data.classes is None:
        return {}
    rows = np.bincount(data.y)
    originals = np.bincount(data.y[np.unique(data.copies, return_index=True)[1]])
    return {
        str(label): float(1 - distinct / count)
        for label, distinct, count in zip(data.classes, originals, rows, strict=True)
        if count >= TESTED_ROWS
    }


def _blended_shares(evidence: Evidence) -> dict[str, float]:
    data, rng = evidence.data, evidence.rng(6)
    assert data.classes is not None
    places = np.array([column.place for column in _continuous(evidence.features)])
    if len(places) < 2:
        return {}
    shares = {}
    for label in np.argsort(-np.bincount(data.y), kind="stable")[:MOST_CLASSES]:
        rows = rng.permutation(np.flatnonzero(data.y == label))[:MOST_CLASS_ROWS]
        points = np.column_stack([c.values for c in read_columns(data, rows, places)])
        if len(points := points[~np.isnan(points).any(axis=1)]) >= TESTED_ROWS:
            shares[str(data.classes[label])] = share_between_neighbours(points)
    return shares


def share_between_neighbours(points: Array) -> float:
    """Return the share of the first rows that lie on a segment between two of their neighbours.

    Examples
    --------
    >>> ends = np.random.default_rng(0).normal(size=(2, 100, 5))
    >>> share_between_neighbours(ends[0])
    0.0
    >>> near = ends[0] + 0.2 * ends[1]
    >>> share_between_neighbours(np.vstack([0.3 * ends[0] + 0.7 * near, ends[0], near]))
    1.0
    """
    tested = points[:TESTED_ROWS]
    distances = cdist(tested, points, "sqeuclidean")
    distances[distances == 0] = np.inf
    nearest = np.argpartition(distances, NEIGHBOURS)[:, :NEIGHBOURS]
    steps = points[nearest] - tested[:, None]
    # Rows line up by themselves if they differ in few columns, or by a few steps of a coarse grid.
    gaps = np.diff(np.sort(points[:FINE_ROWS], axis=0), axis=0)
    grid = np.where(gaps > 0, gaps, np.inf).min(axis=0)
    steps[np.count_nonzero(np.abs(steps) > FINE_STEP * grid, axis=2) < 2] = 0
    steps /= np.maximum(points.std(axis=0), 1e-300)
    steps /= np.maximum(np.linalg.norm(steps, axis=2, keepdims=True), 1e-300)
    cosines = (steps @ steps.transpose(0, 2, 1)).min(axis=(1, 2))
    return float(np.mean(cosines + 1 < (STRAIGHT if points.shape[1] > 2 else STRAIGHT_IN_A_PLANE)))


def _continuous(columns: list[Column]) -> list[Column]:
    """Samplers round a column of whole numbers, so those serve only if there are no others."""
    numbers = [c for c in columns if c.kind == "number" and np.isnan(c.values).mean() < 0.02]
    fractions = [c for c in numbers if (c.values % 1 > 0).mean() > 0.05]
    if len(fractions) < 2:
        fractions += [c for c in numbers if c not in fractions and c.distinct >= MANY_VALUES]
    return sorted(fractions, key=lambda column: -column.distinct)[:MOST_COLUMNS]


OVERSAMPLED_ROWS = Check(
    "oversampled-rows",
    oversampled_rows,
    (_needs_classes,),
    leading=True,
)
