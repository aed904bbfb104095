"""The parts of the error of one fit. Its variance cannot be measured, so it is inferred."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from biasvar.decomposition.held_out import HeldOut
from biasvar.estimate import Array
from biasvar.noise.floor import NoiseFloor
from biasvar.calibration import Terms, regression
from biasvar.resampling.bootstrap import Resampler, Stream, with_unseen_tail
from biasvar.resampling.splits import Fold

KINDS = ("linear", "tree", "forest", "boosting", "neighbors", "kernel", "network")
LEAST_AVOIDABLE = 0.02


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
        noise = 0 * self.error if self.floor is None else self.floor.draws
        terms = inferred_terms(self.error, noise, self.train_error(), self.kind)
        return inferred_variance(self.error, noise, terms, self.context.resampler)

    def train_error(self) -> float:
        data = self.context.data
        return data.mean(self.context.loss.score(data.y[self.scored], self.training), self.scored)


def inferred_variance(error: Array, noise: Array, terms: Terms, resampler: Resampler) -> Array:
    """Return draws of the variance, as a calibrated share of the avoidable error."""
    share = regression("inferred variance").draws(terms, resampler.normal(Stream.VARIANCE))
    return np.asarray(np.maximum(error - noise, 0) * np.clip(share, 0, 1))


def inferred_terms(error: Array, noise: Array, train_error: float, kind: str) -> Terms:
    """Terms for the variance's share of the avoidable error.

    A linear smoother's variance follows from the gap to its training error. A model that
    reproduces its training rows leaves a full gap whatever its variance, so its kind counts.
    """
    scale = float(error[0]) + 1e-300
    gap = float(np.clip(1 - train_error / scale, 0, 1))
    avoidable = max(1 - float(noise[0]) / scale, LEAST_AVOIDABLE)
    sampling = float(np.std(error)) / scale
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
    centre |= {f"gap of {name}": covered * (name == kind) for name in KINDS}
    centre |= {name: float(name == kind) for name in KINDS}
    spread = {"constant": 1.0, "covered by gap": covered, "unknown kind": covered * (not kind)}
    return Terms(centre, spread | {"sampling": min(sampling / avoidable, 1)})
