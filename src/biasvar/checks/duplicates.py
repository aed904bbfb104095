"""`duplicate-rows` and `oversampled-rows`: rows that are copies or blends of other rows."""

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

from biasvar.checks.base import MOST_ROWS, Evidence, Skipped, check
from biasvar.checks.columns import Column, read_columns
from biasvar.data.dataset import Dataset
from biasvar.data.duplicates import equal_rows
from biasvar.data.fitted_inputs import stacked
from biasvar.estimate import Array
from biasvar.finding import Finding

SOME_COPIES, MANY_COPIES = 0.002, 0.01
"""The shares of the rows from which copies are worth a word, and could move a verdict."""
TESTED_ROWS, NEIGHBOURS, MOST_CLASS_ROWS = 50, 16, 50_000
MOST_COLUMNS, MOST_CLASSES = 12, 8
MANY_VALUES = 100
FINE_STEP, FINE_ROWS = 30, 2000
"""A step must be this many times a column's resolution, as this many rows show it."""
STRAIGHT, STRAIGHT_IN_A_PLANE = 1e-4, 1e-8
"""How far the cosine of the angle at a row may be from -1. The first allows for rounding."""
BLENDED, COPIED, NATURAL = 0.15, 0.3, 0.04
"""The least share of such rows in one class, and the most in another, which is the control."""


@check("duplicate-rows", leading=True)
def duplicate_rows(evidence: Evidence) -> Finding | None:
    data, seen, steps = evidence.data, [], []
    copies = np.delete(data.positions, _originals(data))
    divided = _divided_copies(evidence)
    if len(copies) > max(SOME_COPIES * len(data), 1):
        seen.append(
            f"{len(copies):,} of {len(data):,} rows ({len(copies) / len(data):.1%}) repeat an "
            "earlier row, target included, far beyond chance. "
            + (
                f"With these splits, {divided:,} validation rows have a copy among their training "
                "rows, which makes the validation error too good."
                if divided
                else "Copies are on one side of every split here; an ordinary split would score "
                "the model on rows it has seen."
            )
        )
        steps.append("Find what repeats them, such as a join or oversampling, and drop the copies.")
    if in_test := _copied_test_rows(data, evidence.test.data) if evidence.test else 0:
        seen.append(f"{in_test:,} test rows are copies of training rows, which flatters the test.")
        steps.append("Remove the training rows from the test set.")
    if not seen:
        return None
    return Finding(
        duplicate_rows.code,
        " ".join(seen),
        " ".join(steps),
        {
            "copies": len(copies),
            "share": len(copies) / len(data),
            "rows": copies[:MOST_ROWS].tolist(),
            "validation_rows_in_training": divided,
            "test_rows_in_training": in_test,
        },
        leads=in_test > 0 or divided >= MANY_COPIES * len(evidence.rows),
    )


def _originals(data: Dataset) -> Array:
    """Return the rows that are no copy of an earlier one."""
    if data.copies is None:
        return np.arange(len(data))
    return np.unique(data.copies, return_index=True)[1]


def _divided_copies(evidence: Evidence) -> int:
    """Count the validation rows with a copy in training. Only the user's own splits allow any."""
    copies = evidence.data.copies
    if copies is None:
        return 0
    folds = evidence.context.given_folds
    return sum(int(np.isin(copies[fold.test], copies[fold.train]).sum()) for fold in folds)


def _copied_test_rows(data: Dataset, test: Dataset) -> int:
    """Count the test rows that repeat a training row, if far more do than chance would explain."""
    if data.kernel is not None:
        return 0
    both = equal_rows(stacked(data.X, test.X), stacked(data.y, test.y))
    own, theirs = both[: len(data)], both[len(data) :]
    by_chance = pd.Series(own[_originals(data)]).duplicated(keep=False).mean()
    copied = int(pd.Series(theirs).isin(own).sum())
    expected = by_chance * len(test)
    return copied if copied > 1.5 * expected + 3 * np.sqrt(expected) + 0.01 * len(test) else 0


@check("oversampled-rows", leading=True)
def oversampled_rows(evidence: Evidence) -> Finding | None:
    if (classes := evidence.data.classes) is None:
        raise Skipped("It needs classes.")
    if made := _only_some(_blended_shares(evidence), BLENDED):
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
        oversampled_rows.code,
        f"About {made[label]:.0%} of the rows of class {str(classes[label])!r} {how}",
        "Pass the rows as they were before oversampling. If the model needs a sampler, put it "
        "inside an imbalanced-learn Pipeline, so that it sees training rows only.",
        {"classes": [str(classes[label]) for label in made], "shares": list(made.values())},
        leads=True,
    )


def _only_some(shares: dict[int, float], least: float) -> dict[int, float]:
    """Return the classes with a large share, provided that another class has next to none."""
    if min(shares.values(), default=1) > NATURAL:
        return {}
    return {label: share for label, share in shares.items() if share >= least}


def _copied_shares(data: Dataset) -> dict[int, float]:
    rows, originals = np.bincount(data.y), np.bincount(data.y[_originals(data)])
    tested = np.flatnonzero(rows >= TESTED_ROWS)
    return {int(label): float(1 - originals[label] / rows[label]) for label in tested}


def _blended_shares(evidence: Evidence) -> dict[int, float]:
    data, rng = evidence.data, evidence.rng(6)
    if len(columns := _continuous(evidence.features)) < 2:
        return {}
    labels = np.argsort(-np.bincount(data.y), kind="stable")[:MOST_CLASSES]
    rows = np.concatenate(
        [rng.permutation(np.flatnonzero(data.y == label))[:MOST_CLASS_ROWS] for label in labels]
    )
    places = np.array([column.place for column in columns])
    table, shares = np.column_stack([c.values for c in read_columns(data, rows, places)]), {}
    for label in labels:
        points = table[data.y[rows] == label]
        if len(points := points[~np.isnan(points).any(axis=1)]) >= TESTED_ROWS:
            shares[int(label)] = share_between_neighbours(points)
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
