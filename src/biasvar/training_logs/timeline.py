"""Lines up a run's series, which may be logged at different steps, at its evaluations.

A series is held as *points*: an array of two rows, the places along the run and the values there.
"""

import numpy as np
import pandas as pd

from biasvar.estimate import Array
from biasvar.training_logs.runs import Run

MOSTLY = 0.6
"""A counter that tells this share of the evaluations apart is what the run is laid out by."""
OWN_COUNT = 3
"""A series whose last step is this many times another's counts something else, such as batches."""


class Timeline:
    """Places a run's series at the evaluations of the one that is `judged`.

    Attributes
    ----------
    places
        The evaluations, by the finest counter that training and validation share. Failing one,
        the order of the rows is used.
    resumed
        Whether the run went back and repeated some evaluations.
    """

    def __init__(self, run: Run, judged: pd.Series, train: pd.Series) -> None:
        self._counters = run.counters
        self._judged_rows, self._train_rows = judged.index.to_numpy(), train.index.to_numpy()
        self._unit = self._shared_counter(judged)
        points = self._points(judged)
        self.resumed = bool(_superseded(_distinct(points)[0]).any())
        self.places: Array = _one_for_each_place(points)[0]
        # Training values after the last evaluation still count if they broke down.
        at, values = _in_order(self._stretched(train))
        if np.isinf(values[-1:]).any() and at[-1] > self.places[-1]:
            self.places = np.append(self.places, at[-1])

    def validation(self, series: pd.Series) -> Array:
        """Return the value at each evaluation, or NaN."""
        at, values = _one_for_each_place(self._stretched(series))
        nearest = np.searchsorted((at[1:] + at[:-1]) / 2, self.places, "right")
        reach = 0.0
        if self._unit is None:
            # Each figure may be printed on a line of its own, near the loss.
            reach = np.median(np.diff(self.places)) // 2 if len(self.places) > 1 else np.inf
        return np.where(np.abs(at[nearest] - self.places) <= reach, values[nearest], np.nan)

    def training(self, series: pd.Series) -> Array:
        """Average the values up to each evaluation, from the one before."""
        at, values = _in_order(self._stretched(series))
        evaluation, finite = np.searchsorted(self.places, at), np.isfinite(values)
        means = _means(evaluation[finite], values[finite], len(self.places) + 1)
        # A batch that overflowed is passed over, unless the stretch ends that way.
        is_last = np.diff(evaluation, append=-1) != 0
        means[evaluation[is_last & ~finite]] = np.inf
        return means[:-1]

    def labels(self) -> tuple[Array, str]:
        """Return the evaluations as the log counts them, in epochs if each has its own."""
        if "epoch" in self._counters and self._unit != "epoch":
            epochs, rows = self._counters["epoch"], self._judged_rows
            at, logged = _in_order(self._points(pd.Series(epochs[rows], rows)))
            # The place of a breakdown after the last evaluation takes the log's last epoch.
            logged = np.append(logged, max(epochs[-1], logged.max() + 1))
            labels = logged[np.searchsorted(at, self.places)]
            if _increases(labels):
                return labels, "epoch"
        if self._unit is not None:
            return self.places, self._unit
        if self._counters:
            return np.arange(1, len(self.places) + 1), "evaluation"
        if np.isin(self._judged_rows, self._train_rows).all():
            return self.places.astype(int), "epoch"
        return np.arange(len(self.places)), "epoch"

    def _shared_counter(self, judged: pd.Series) -> str | None:
        counters, ranks = self._counters, {}
        for unit, count in counters.items():
            # A step that starts again in each epoch is no place along the run.
            if "epoch" not in counters or not any(
                ((np.diff(count[rows]) < 0) & (np.diff(counters["epoch"][rows]) > 0)).any()
                for rows in (self._judged_rows, self._train_rows)
            ):
                at, trained = count[self._judged_rows], count[self._train_rows]
                apart = len(trained) and _count_apart(trained.max(), at.max())
                ranks[unit] = len(np.unique(at)), not apart
        if not ranks:
            return None
        unit = max(ranks, key=ranks.__getitem__)
        different = ranks[unit][0]
        at = _distinct(np.array([counters[unit][self._judged_rows], judged.to_numpy()]))[0]
        if different >= MOSTLY * len(at) or _superseded(at).any():
            return unit
        # Repeats with no training between them are the batches of one evaluation.
        evaluations = np.unique(np.searchsorted(self._train_rows, self._judged_rows, "right"))
        return unit if different >= max(MOSTLY * len(evaluations), 2) else None

    def _points(self, series: pd.Series) -> Array:
        rows = series.index.to_numpy()
        at = rows if self._unit is None else self._counters[self._unit][rows]
        return np.array([at, series.to_numpy()])

    def _stretched(self, series: pd.Series) -> Array:
        """Return a series' points, spread over the run if it counts something else."""
        at, values = points = self._points(series)
        too_few = min(len(at), len(self.places)) <= 2
        if self._unit is None or too_few or not _count_apart(at.max(), self.places[-1]):
            return points
        own_zero, zero = at.min() == 0, self.places[0] == 0
        progress = (at + own_zero) / (at.max() + own_zero)
        return np.array([np.ceil(progress * (self.places[-1] + zero) - 1e-9) - zero, values])


def _count_apart(last: float, other: float) -> bool:
    return max(last, other) + 1 > OWN_COUNT * (min(last, other) + 1)


def _increases(at: Array) -> bool:
    return bool((at[1:] > at[:-1]).all())


def _means(groups: Array, values: Array, size: int) -> Array:
    with np.errstate(invalid="ignore"):
        return np.bincount(groups, values, size) / np.bincount(groups, minlength=size)


def _one_for_each_place(points: Array) -> Array:
    if _increases(points[0]):
        return points
    at, values = _in_order(_distinct(points))
    places, groups, counts = np.unique(at, return_inverse=True, return_counts=True)
    if len(places) < MOSTLY * len(at):
        return np.array([places, _means(groups, values, len(places))])
    # A repeat replaces a false start; but at the end it is of a reloaded best model.
    kept = np.append(np.cumsum(counts)[:-1] - 1, len(at) - counts[-1])
    return np.array([places, values[kept]])


def _is_repeat(points: Array) -> Array:
    return np.asarray(pd.DataFrame(points.T).duplicated())


def _distinct(points: Array) -> Array:
    """Drop entries that were written twice."""
    return points if _increases(points[0]) else points[:, ~_is_repeat(points)]


def _superseded(at: Array) -> Array:
    """Mark the places that a resumed run went back and wrote again."""
    if _increases(np.sort(at)) or (np.diff(at) <= 0).all():
        return np.zeros(len(at), bool)
    following = np.append(at[1:], np.inf)
    restarts = np.where(following < at, following, np.inf)
    return at >= np.minimum.accumulate(restarts[::-1])[::-1]


def _in_order(points: Array) -> Array:
    """Return the points that count, by place. A summary that quotes an earlier one is no resume."""
    at = points[0]
    furthest = np.maximum.accumulate(at)
    if (at == furthest).all():
        return points
    lone = (at < furthest) & (np.append(at[1:], np.inf) > furthest)
    points = points[:, ~(lone & _is_repeat(points))]
    points = points[:, ~_superseded(points[0])]
    return points[:, np.argsort(points[0], kind="stable")]
