"""The parts of the error of one fit. Its variance cannot be measured, so it is inferred."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from biasvar.calibration import Terms, regression
from biasvar.decomposition.held_out import HeldOut
from biasvar.estimate import Array
from biasvar.fitting.context import Context
from biasvar.noise.floor import NoiseFloor
from biasvar.resampling.bootstrap import Resampler, Stream, with_unseen_tail
from biasvar.resampling.splits import FOLDS, Fold, make_folds

KINDS = ("linear", "tree", "forest", "boosting", "neighbors", "kernel", "network")
LEAST_AVOIDABLE = 0.02
ENOUGH_ROWS = 3000


@dataclass(frozen=True, eq=False)
class SingleFit(HeldOut):
    """A fitted model's predictions for the two sides of one fold.

    Attributes
    ----------
    validation, training
        Predictions in the loss's form, for `fold.test` and for the training rows `scored`.
    kind
        The kind of its family, or "" if that is not known.
    """

    fold: Fold
    validation: Array
    scored: Array
    training: Array
    floor: NoiseFloor | None
    kind: str = ""

    @property
    def splits(self) -> list[Fold]:
        return [self.fold]

    @property
    def predictions(self) -> Array:
        return self.validation

    @cached_property
    def error(self) -> Array:
        return with_unseen_tail(self.draws(self.losses))

    @cached_property
    def variance(self) -> Array:
        floor = 0 * self.error if self.floor is None else self.floor.draws
        terms = inferred_terms(self.error, floor, self.difficulty, self.train_error(), self.kind)
        return inferred_variance(self.error, floor * self.difficulty, terms, self.context.resampler)

    @cached_property
    def difficulty(self) -> Array | float:
        floor = self.floor
        if floor is None or floor.rows is None or floor.predictions is None:
            return 1.0
        return difficulty(self.context, self.rows, floor.rows, floor.predictions)

    def train_error(self) -> float:
        data = self.context.data
        return data.mean(self.context.loss.score(data.y[self.scored], self.training), self.scored)

    def output(self, index: int) -> "SingleFit":
        return replace(
            self,
            context=replace(self.context, data=self.context.data.output(index)),
            validation=self.validation[:, index],
            training=self.training[:, index],
            floor=self.floor and self.floor.output(index),
        )


def floor_folds(context: Context, fold: Fold) -> list[Fold]:
    """Return the fold, and if it validates on few rows, folds within its training rows as well.

    A few hundred rows cannot weigh the references, nor show whether they are unusually hard.
    """
    training = context.subset(np.sort(fold.train))
    if (
        len(fold.test) >= ENOUGH_ROWS
        or context.data.time is not None
        or training.data.units.max() < FOLDS
    ):
        return [fold]
    rows = np.sort(fold.train)
    inner = make_folds(training.data, context.random_state, only_needed=True)
    return [fold, *(Fold(rows[one.train], rows[one.test]) for one in inner)]


def difficulty(context: Context, validation: Array, rows: Array, predictions: Array) -> Array:
    """Return draws of the references' error on the validation rows over that on all `rows`."""
    loss = context.loss
    losses = loss.score(context.data.y[rows], loss.as_scored(predictions)) + 1e-300
    own = np.isin(rows, validation)
    mean = context.resampler.mean
    return np.asarray(
        with_unseen_tail(mean(rows[own], losses[own])) / with_unseen_tail(mean(rows, losses))
    )


def inferred_variance(error: Array, noise: Array, terms: Terms, resampler: Resampler) -> Array:
    """Return draws of the variance, as a calibrated share of the avoidable error."""
    share = regression("inferred variance").draws(terms, resampler.normal(Stream.VARIANCE))
    return np.asarray(np.maximum(error - noise, 0) * np.clip(share, 0, 1))


def inferred_terms(
    error: Array, floor: Array, difficulty: Array | float, train_error: float, kind: str
) -> Terms:
    """Terms for the variance's share of the avoidable error.

    A linear smoother's variance follows from the gap to its training error. A model that
    reproduces its training rows leaves a full gap whatever its variance, so its kind counts.
    """
    noise = floor * difficulty
    # The error on rows of the usual difficulty is the one to compare with the training error.
    usual = np.maximum(error - noise, 0) + np.minimum(floor, error / difficulty)
    scale = float(usual[0]) + 1e-300
    gap = float(np.clip(1 - train_error / scale, 0, 1))
    avoidable = max(1 - float(floor[0]) / scale, LEAST_AVOIDABLE)
    sampling = float(np.std(error - noise)) / scale
    # Training error above the noise is bias. Sampling error makes a small gap say little.
    covered = min(gap / avoidable, 1) * gap / (gap + sampling + 1e-12)
    centre = {
        "constant": 1.0,
        "by gap": min((1 - (1 - gap) ** 0.5) / avoidable, 1),
        "covered by gap": covered,
        "gap": gap,
        "no training error": float(gap > 0.99),
        "small avoidable share": 1 - avoidable,
    }
    centre |= {f"gap of {name}": centre["by gap"] * (name == kind) for name in KINDS}
    centre |= {name: float(name == kind) for name in KINDS}
    spread = {"constant": 1.0, "covered by gap": covered, "unknown kind": covered * (not kind)}
    return Terms(centre, spread | {"sampling": min(sampling / avoidable, 1)})
