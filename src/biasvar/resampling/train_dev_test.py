"""Train, dev and test sets, sized for the table."""

from __future__ import annotations

from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np
import pandas as pd

from biasvar.data import frames
from biasvar.data.dataset import Dataset, make_dataset
from biasvar.data.target import Task, infer_task
from biasvar.estimate import Array, Result, Z
from biasvar.exceptions import InputError
from biasvar.resampling import splits

SMALL_TABLE, LARGE_TABLE = 10_000, 1_000_000
SMALL_SHARE, LARGE_SHARE = 0.2, 0.01
"""Dev and test each take a fifth of a small table and a hundredth of a large one."""
POWER = 0.8
DISAGREEMENT = 0.1
"""The share of rows on which two rival classifiers are supposed to differ."""
RESIDUAL_CORRELATION = 0.9
"""How alike the residuals of two rival regressors are supposed to be."""


@dataclass(frozen=True, eq=False, repr=False)
class Split(Result):
    """Three disjoint sets of rows. It unpacks as ``train, dev, test``.

    Attributes
    ----------
    train, dev, test
        Each a pair ``(X, y)``, in the containers that were passed.
    rows
        For each set, the positions of its rows in what was passed.
    detectable
        About the least difference between two models that the dev set shows four times in five:
        in error rate for classes, and as a share of the squared error otherwise.
    message
        The sizes and that difference in words, and any rows that were left out.
    """

    train: tuple[Any, Any]
    dev: tuple[Any, Any]
    test: tuple[Any, Any]
    rows: dict[str, Array]
    detectable: float
    message: str

    def __iter__(self) -> Any:
        return iter((self.train, self.dev, self.test))

    def to_frame(self) -> pd.DataFrame:
        sizes = pd.Series({name: len(rows) for name, rows in self.rows.items()})
        return pd.DataFrame({"rows": sizes, "share": sizes / sizes.sum()})

    def headline(self) -> str:
        return self.message


def split(
    X: Any,
    y: Any,
    *,
    groups: Any = None,
    time: Any = None,
    task: Task | None = None,
    random_state: int = 0,
) -> Split:
    """Split rows 60/20/20 up to 10,000 rows, moving to 98/1/1 at a million.

    Classes keep their shares, and groups and copied rows stay whole. With `time`, the earliest
    rows train and the latest test.

    Parameters
    ----------
    X : array, frame, sparse matrix or list, with one entry for each row
    y : array of shape (rows,) or (rows, outputs)
    groups, time : array of shape (rows,) or str, optional
        A value for each row, or the name of a column, which the sets then leave out.
    task : {"regression", "classification"}, optional
        Inferred from `y` unless given.
    random_state : int
        Seeds the choice of rows.

    Examples
    --------
    >>> import numpy as np
    >>> X, y = np.arange(200).reshape(100, 2), np.arange(100) % 2
    >>> (X_train, y_train), dev, test = split(X, y)
    >>> len(X_train), int(y_train.sum())
    (60, 30)
    """
    splits.check_seed(random_state)
    data = make_dataset(X, y, task=task or infer_task(y), groups=groups, time=time)
    share = held_out_share(len(data))
    if data.time is None:
        sets = _at_random(data, share, splits.generator(random_state))
    else:
        sets = _in_order(data, data.time, share)
    if not all(len(rows) for rows in sets.values()):
        raise InputError(
            "The rows cannot be cut into three periods that share no time and no group. Check "
            "the time column; if every group spans the whole period, pass time or groups, not both."
        )
    target = frames.indexable(np.asarray(y) if isinstance(y, list | tuple) else y)
    positions = {name: data.positions[rows] for name, rows in sets.items()}
    train, dev, test = (
        (data.features(sets[name]), frames.take(target, positions[name])) for name in sets
    )
    detectable, words = _detectable(data, sets["dev"])
    sizes = "{:,} rows train, {:,} are dev and {:,} are test.".format(*map(len, sets.values()))
    message = " ".join([sizes, words, *_cautions(data, sets), *data.notes])
    return Split(train, dev, test, positions, detectable, message)


def held_out_share(rows: int) -> float:
    """Return the share for each of dev and test, which falls as a power of the table's size."""
    sizes, shares = np.log([SMALL_TABLE, LARGE_TABLE]), np.log([SMALL_SHARE, LARGE_SHARE])
    return float(np.exp(np.interp(np.log(rows), sizes, shares)))


def _at_random(data: Dataset, share: float, rng: np.random.Generator) -> dict[str, Array]:
    """Cut the units into like folds, of which dev and test get one each."""
    units = data.units.max() + 1
    count = int(min(round(1 / share), units))
    fold = splits.assign_folds(data, np.arange(len(data)), count, rng)
    dev, test = (1 + rng.permutation(count - 1))[:2]
    chosen = {"train": (fold != dev) & (fold != test), "dev": fold == dev, "test": fold == test}
    return {name: np.flatnonzero(marked) for name, marked in chosen.items()}


def _in_order(data: Dataset, time: Array, share: float) -> dict[str, Array]:
    """Cut at two times. A unit that crosses a cut keeps only its rows in the latest set."""
    places = [round(len(data) * (1 - parts * share)) for parts in (2, 1)]
    period = np.searchsorted(np.sort(time)[places], time, side="right")
    latest = np.zeros(data.units.max() + 1, dtype=period.dtype)
    np.maximum.at(latest, data.units, period)
    order = np.argsort(time, kind="stable")
    order = order[(period == latest[data.units])[order]]
    return {name: order[period[order] == i] for i, name in enumerate(("train", "dev", "test"))}


def _detectable(data: Dataset, dev: Array) -> tuple[float, str]:
    """Size a paired test, counting each group once."""
    z = Z + NormalDist().inv_cdf(POWER)
    independent = len(np.unique(data.units[dev]))
    if data.classes is None:
        least = float(z * 2 * np.sqrt((1 - RESIDUAL_CORRELATION**2) / independent))
        size = f"{100 * least:.3g}% in squared error between two similar models"
    else:
        least = float(z * np.sqrt(DISAGREEMENT / independent))
        size = f"{100 * least:.2g} points in error rate between two similar models"
    return least, f"The dev set can detect a difference of about {size}."


def _cautions(data: Dataset, sets: dict[str, Array]) -> list[str]:
    cautions = []
    if lost := len(data) - sum(map(len, sets.values())):
        cautions.append(f"Left out {lost:,} rows whose group or copy comes in a later set.")
    if data.classes is not None:
        for name, rows in sets.items():
            if absent := np.delete(data.classes, np.unique(data.y[rows])).tolist():
                cautions.append(f"The {name} set has no row of {', '.join(map(repr, absent[:5]))}.")
    return cautions
