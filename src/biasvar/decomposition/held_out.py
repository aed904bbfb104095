"""What is known of any model that has predicted held-out rows, whether or not it was refitted."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from biasvar.estimate import Array, Estimate
from biasvar.fitting.context import Context
from biasvar.noise.signal import baseline_draws
from biasvar.resampling.bootstrap import with_unseen_tail
from biasvar.resampling.splits import Fold
from biasvar.words import option

CLIPPED_SHARE = 0.2


@dataclass(frozen=True, eq=False)
class HeldOut(ABC):
    """A model's predictions for validation rows, and draws of its error and variance."""

    context: Context

    @property
    @abstractmethod
    def splits(self) -> list[Fold]:
        """The training and validation rows of each of the largest fits."""

    @property
    @abstractmethod
    def predictions(self) -> Array:
        """Those fits' predictions for `rows`."""

    @property
    @abstractmethod
    def error(self) -> Array: ...

    @property
    @abstractmethod
    def variance(self) -> Array: ...

    @abstractmethod
    def train_error(self) -> float:
        """Return the largest fits' mean loss on their own training rows."""

    @abstractmethod
    def output(self, index: int) -> "HeldOut":
        """Return the same for one of several targets."""

    @cached_property
    def rows(self) -> Array:
        """The validation rows, fold after fold. With repeats, a row comes more than once."""
        return np.concatenate([fold.test for fold in self.splits])

    @cached_property
    def losses(self) -> Array:
        return self.context.loss.score(self.context.data.y[self.rows], self.predictions)

    @cached_property
    def constant_error(self) -> Array:
        """Draws of the best constant's error on `rows`."""
        return baseline_draws(self.context, self.splits)

    @cached_property
    def baseline(self) -> Array:
        return with_unseen_tail(self.constant_error)

    @property
    def difficulty(self) -> Array | float:
        """The noise on `rows` as a multiple of that on the rows that gave the floor."""
        return 1.0

    def draws(self, values: Array) -> Array:
        """Return draws of the mean of one value for each of `rows`."""
        return self.context.resampler.mean(self.rows, values)

    def estimate(self, draws: Array) -> Estimate:
        """Summarise the error or a part of it. No mistakes in n rows leaves room for 3 / n."""
        found, data = Estimate.from_draws(draws), self.context.data
        if data.classes is None or self.error[0] > 0:
            return found
        return replace(found, high=3 / len(np.unique(data.units[self.rows])))

    @property
    def notes(self) -> tuple[str, ...]:
        """What a reader of the figures must know: rows left out, clipping, work cut short."""
        context, notes = self.context, list(self.context.data.notes)
        clipped = context.loss.clipped(context.data.y[self.rows], self.predictions)
        if (share := self.losses[clipped].sum() / (self.losses.sum() or 1)) > CLIPPED_SHARE:
            other = "squared" if context.data.classes is None else "brier"
            notes.append(
                f"{share:.0%} of the loss comes from predictions of zero, so clipping decides the "
                f"figures. Use {option('loss', other)}."
            )
        if reason := context.runner.cut_short:
            cause = "The budget ran out" if reason == "budget" else "Fitting was interrupted"
            notes.append(f"{cause}, so this result is partial.")
        return tuple(notes)
