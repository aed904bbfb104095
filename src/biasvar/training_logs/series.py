"""A run as one value of each quantity for each evaluation, and how logged series get there."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from biasvar.estimate import Array
from biasvar.training_logs.runs import Run

MOSTLY = 0.6
"""A counter that tells this share of the evaluations apart is what the run is laid out by."""
OWN_COUNT = 3
"""A series whose last step is this many times another's counts something else, such as batches."""


@dataclass(frozen=True, eq=False)
class Metric:
    """A validation metric as logged. It `counts_answers` if, like accuracy, it ignores confidence.

    `ceiling` is the perfect value of a score, or 0 if it has none.
    """

    values: Array
    higher_is_better: bool
    counts_answers: bool = False
    ceiling: int = 0

    @property
    def losses(self) -> Array:
        return as_losses(self.values, self.ceiling) if self.higher_is_better else self.values


@dataclass(frozen=True, eq=False)
class Log:
    """Arrays of shape (evaluations,): NaN where nothing was logged, infinity where not finite.

    Attributes
    ----------
    train, validation
        What is judged. Lower is better, so a score is taken from its `ceiling`.
    quantity
        Its name in the log.
    ceiling
        None for a loss; for a score, its perfect value, or 0 if it has none.
    objective
        The training loss, where what is judged was not logged for the training rows.
    stops_early
        Whether the model is known to use early stopping already.
    parts
        How many logged losses were added up.
    beats_constant
        Whether the model is known to have learned, perhaps all of it in the first epoch.
    """

    epochs: Array
    train: Array
    validation: Array
    metrics: dict[str, Metric] = field(default_factory=dict)
    name: str = "the log"
    unit: str = "epoch"
    quantity: str = "loss"
    notes: tuple[str, ...] = ()
    ceiling: int | None = None
    objective: Array | None = None
    stops_early: bool = False
    parts: int = 1
    beats_constant: bool = False

    @property
    def loss(self) -> str:
        """What `train` and `validation` measure, such as "rmse" or "(1 - accuracy)"."""
        if self.ceiling is None:
            return self.quantity
        return f"({self.ceiling} - {self.quantity})" if self.ceiling else f"-{self.quantity}"

    def logged(self, loss: float) -> float:
        """Return a value of what is judged as the log has it."""
        return loss if self.ceiling is None else self.ceiling - loss

    def epoch(self, evaluation: int) -> float:
        """Return the epoch of an evaluation, as an integer if it is whole."""
        epoch = round(float(self.epochs[evaluation]), 4)
        return int(epoch) if epoch.is_integer() else epoch


def as_losses(scores: Array, ceiling: int) -> Array:
    return np.where(np.isinf(scores), scores, ceiling - scores)


class Timeline:
    """Places a run's series at the evaluations of one of them.

    Attributes
    ----------
    places
        The evaluations, by the finest counter that training and validation share. Failing one,
        the order of the rows is used.
    resumed
        Whether the run went back and repeated some evaluations.
    """

    def __init__(self, run: Run, leading: pd.Series, train: pd.Series) -> None:
        self._run, self._train_rows = run, train.index
        self._unit = self._shared_counter(leading, train)
        located = self._located(leading)
        self.resumed = bool(_superseded(_distinct(located)).any())
        self.places: Array = self._evaluated(located).index.to_numpy()
        # Training values after the last evaluation still count if they broke down.
        trained = _standing(self._located(train, stretch=True)).tail(1)
        if np.isinf(trained).any() and trained.index[0] > self.places[-1]:
            self.places = np.append(self.places, trained.index[0])

    def validation(self, values: pd.Series) -> Array:
        evaluated = self._evaluated(self._located(values, stretch=True))
        if self._unit is not None:
            return evaluated.reindex(self.places).to_numpy()
        # Each figure may be printed on a line of its own, near the loss.
        reach = np.median(np.diff(self.places)) // 2 if len(self.places) > 1 else None
        return evaluated.reindex(self.places, method="nearest", tolerance=reach).to_numpy()

    def training(self, values: pd.Series) -> Array:
        """Average the values up to each evaluation, from the one before."""
        standing = _standing(self._located(values, stretch=True))
        evaluation = np.searchsorted(self.places, standing.index)
        means = standing.replace(np.inf, np.nan).groupby(evaluation).mean()
        # A batch that overflowed is passed over, unless the stretch ends that way.
        means = means.mask(np.isinf(standing.groupby(evaluation).last()), np.inf)
        return means.reindex(range(len(self.places))).to_numpy()

    def labels(self, leading: pd.Series) -> tuple[Array, str]:
        """Return the evaluations as the log counts them, in epochs if each has its own."""
        counters = self._run.counters
        if "epoch" in counters and self._unit != "epoch":
            epochs = self._located(counters["epoch"][leading.index])
            epochs = _standing(epochs).groupby(level=0).first().reindex(self.places)
            last = counters["epoch"].iloc[-1]
            labels = epochs.fillna(max(last, epochs.max() + 1)).to_numpy()
            if (np.diff(labels) > 0).all():
                return labels, "epoch"
        if self._unit is not None:
            return self.places, self._unit
        if counters:
            return np.arange(1, len(self.places) + 1), "evaluation"
        one_row_each = len(self._train_rows) and leading.index.isin(self._train_rows).all()
        return self.places if one_row_each else np.arange(len(self.places)), "epoch"

    def _shared_counter(self, leading: pd.Series, train: pd.Series) -> str | None:
        counters, ranks = self._run.counters, {}
        for unit, count in counters.items():
            if unit != "epoch" and "epoch" in counters:
                # A step that starts again in each epoch is no place along the run.
                again = [
                    (count[rows].diff() < 0) & (counters["epoch"][rows].diff() > 0)
                    for rows in (leading.index, train.index)
                ]
                if any(restarts.any() for restarts in again):
                    continue
            at = count[leading.index]
            ranks[unit] = at.nunique(), not _counts_apart(count[train.index].max(), at.max())
        if not ranks:
            return None
        unit = max(ranks, key=ranks.__getitem__)
        located = _distinct(leading.set_axis(counters[unit][leading.index]))
        if located.index.nunique() >= MOSTLY * len(located) or _superseded(located).any():
            return unit
        # Repeats with no training between them are the batches of one evaluation.
        trained = np.searchsorted(train.index, leading.index, "right")
        by_batch = ranks[unit][0] >= max(MOSTLY * len(np.unique(trained)), 2)
        return unit if by_batch else None

    def _located(self, values: pd.Series, stretch: bool = False) -> pd.Series:
        """Index a series by place. One that counts something else may be stretched to fit."""
        if self._unit is None or not len(values):
            return values
        at = self._run.counters[self._unit][values.index].to_numpy()
        if (
            stretch
            and min(len(at), len(self.places)) > 2
            and _counts_apart(at.max(), self.places[-1])
        ):
            own_zero, zero = at.min() == 0, self.places[0] == 0
            progress = (at + own_zero) / (at.max() + own_zero)
            at = np.ceil(progress * (self.places[-1] + zero) - 1e-9) - zero
        return values.set_axis(at)

    @staticmethod
    def _evaluated(located: pd.Series) -> pd.Series:
        """Return one value for each place."""
        standing = _standing(_distinct(located))
        by_place = standing.groupby(level=0)
        if by_place.ngroups < MOSTLY * len(standing):
            return by_place.mean()
        # A repeat replaces a false start; but at the end it is of a reloaded best model.
        return pd.concat([by_place.last().iloc[:-1], by_place.first().iloc[-1:]])


def _counts_apart(last: float, other: float) -> bool:
    return bool(max(last, other) + 1 > OWN_COUNT * (min(last, other) + 1))


def _distinct(located: pd.Series) -> pd.Series:
    """Drop entries that were written twice."""
    return located[~_is_repeat(located)]


def _is_repeat(located: pd.Series) -> Array:
    return np.asarray(pd.MultiIndex.from_arrays([located.index, located]).duplicated())


def _superseded(located: pd.Series) -> Array:
    """Mark the values that a resumed run went back and wrote again."""
    places = located.index.to_numpy(float)
    if located.index.is_unique or located.index.is_monotonic_decreasing:
        return np.zeros(len(places), bool)
    following = np.append(places[1:], np.inf)
    restarts = np.where(following < places, following, np.inf)
    return places >= np.minimum.accumulate(restarts[::-1])[::-1]


def _standing(located: pd.Series) -> pd.Series:
    """Return the values that count, in order. A summary that quotes an earlier one is no resume."""
    places = located.index.to_numpy(float)
    furthest = np.maximum.accumulate(places)
    lone = (places < furthest) & (np.append(places[1:], np.inf) > furthest)
    located = located[~(lone & _is_repeat(located))] if lone.any() else located
    return located[~_superseded(located)].sort_index(kind="stable")
