"""The parts of the error of one fit. Its variance cannot be measured, so it is inferred."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from biasvar.decomposition.held_out import HeldOut
from biasvar.estimate import Array
from biasvar.noise.floor import NoiseFloor
from biasvar.resampling.splits import Fold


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
        return self.draws(self.losses)

    @cached_property
    def variance(self) -> Array:
        gap = np.maximum(self.error - self.train_error(), 0) / 2
        return gap if self.floor is None else np.clip(self.error - self.floor.draws, 0, gap)

    def train_error(self) -> float:
        data = self.context.data
        return data.mean(self.context.loss.score(data.y[self.scored], self.training), self.scored)
