"""The noise floor: the lowest error that any model seems able to reach."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Unpack

import numpy as np
import pandas as pd

from biasvar.data.frames import drop_columns
from biasvar.estimate import Array, Estimate, Result, estimates_frame, figure
from biasvar.exceptions import BudgetError, FitError, InputError
from biasvar.fitting.context import Context, Options, open_context
from biasvar.fitting.jobs import Job
from biasvar.losses import title_of
from biasvar.models.references.matrix import (
    Matrix,
    needs_own_preprocessing,
    preprocess,
    reference_matrix,
)
from biasvar.models.spec import ModelSpec
from biasvar.noise.excess import Stacked
from biasvar.noise.references import fit_references
from biasvar.resampling.bootstrap import DRAWS
from biasvar.resampling.splits import Fold
from biasvar.words import option

PARTIAL = "Time ran out before every reference model was tried, so the noise may be much lower."


@dataclass(frozen=True, eq=False, repr=False)
class NoiseFloor(Estimate, Result):
    """An estimate of the noise. A pattern that no reference begins to learn counts as noise.

    It is an `Estimate`, with `value`, `low` and `high`, and can be passed on as ``noise=``.

    Attributes
    ----------
    best_error, best_draws
        The error that the stack of reference models reached. None for a floor given as a number.
    references
        The weight of each reference in that stack.
    rows, predictions
        Positions among the usable rows, and the stack's out-of-fold values or probabilities there.
    outputs
        With several targets, the floor of each.
    ranking
        By how many standard errors the stack ranks held-out rows better than chance.
    partial
        Whether time ran out before every reference had been tried. The floor may then be far too
        high.
    """

    loss: str
    draws: Array
    best_error: Estimate | None = None
    references: dict[str, float] | None = None
    rows: Array | None = None
    predictions: Array | None = None
    outputs: tuple["NoiseFloor", ...] = ()
    fingerprint: str = ""
    ranking: float = 0.0
    best_draws: Array | float = np.inf
    partial: bool = False

    __str__ = Result.__repr__
    __repr__ = Result.__repr__

    @property
    def given(self) -> bool:
        """Whether it is a number that the user gave."""
        return self.best_error is None and not self.outputs and not np.ptp(self.draws)

    def output(self, index: int) -> "NoiseFloor | None":
        """Return the floor of one of several targets, if each has its own."""
        return self.outputs[index] if self.outputs else None

    def headline(self) -> str:
        title = title_of(self.loss)
        caveat = f" {PARTIAL}" if self.partial else ""
        return f"Noise accounts for a {title} of about {figure(self.value)}.{caveat}"

    def to_frame(self) -> pd.DataFrame:
        figures = {"noise": Estimate(self.value, self.low, self.high)}
        return estimates_frame(
            figures | ({"best error": self.best_error} if self.best_error else {})
        )


def noise_floor(X: Any, y: Any, **options: Unpack[Options]) -> NoiseFloor:
    """Estimate the lowest error that any model can reach on these features.

    Unlike reference models are cross-validated and stacked. The floor is the stack's error, less
    what more rows would still remove, which shows in its fits on disjoint halves.

    Parameters
    ----------
    X : shape (rows, ...)
    y : shape (rows,) or (rows, outputs)
        Words, or a few whole numbers that recur, are classes unless `loss` says otherwise.
    **options
        See `Options`.

    Examples
    --------
    >>> from biasvar import lab
    >>> floor = noise_floor(*lab.world("sine").sample(1000))  # the true noise is 0.09
    >>> floor.low < 0.09 < floor.high
    True
    """
    with open_context([], X, y, **options) as context:
        floor = find_floor(context)
        if floor is None and context.runner.cut_short:
            raise BudgetError("No reference model finished within the budget. Allow more time.")
    if floor is None:
        raise FitError("No reference model could read X. Turn it into numbers, text or a table.")
    return floor


def find_floor(
    context: Context, spec: ModelSpec | None = None, folds: Sequence[Fold] = ()
) -> NoiseFloor | None:
    """Return the floor, or None if no reference could run.

    `spec` may lend its preprocessing, and `folds` take the place of the context's.
    """
    if not context.runner.remaining or (matrix := _readable(context, spec)) is None:
        return None
    folds = folds or context.folds(only_needed=True)
    if context.data.y.ndim == 1:
        return _single(context, matrix, folds)
    each = []
    for index in range(count := context.data.y.shape[1]):
        with context.runner.share(1 / (count - index)):
            if floor := _single(replace(context, data=context.data.output(index)), matrix, folds):
                each.append(floor)
    if len(each) < count:
        return None
    draws = np.mean([floor.draws for floor in each], axis=0)
    return _from_draws(context, draws, outputs=tuple(each), partial=any(f.partial for f in each))


def given_floor(context: Context, noise: Any) -> NoiseFloor:
    """Check a floor that the user passed as ``noise=``."""
    if isinstance(noise, NoiseFloor):
        if noise.loss != context.loss.name:
            raise InputError(
                f"The noise floor is in {noise.loss!r} loss but the model is judged in "
                f"{context.loss.name!r}. Pass the same loss to both."
            )
        if noise.fingerprint == _fingerprint(context):
            return noise
        # Measured on other rows, so its errors are independent of this context's.
        unpaired = np.append(noise.draws[0], noise.draws[:0:-1])
        return replace(
            noise,
            draws=unpaired,
            best_draws=np.ravel(noise.best_draws)[0],
            rows=None,
            predictions=None,
            outputs=(),
        )
    noise = noise.value if isinstance(noise, Estimate) else noise
    if not (isinstance(noise, Real) and 0 <= float(noise) < np.inf):
        raise InputError(f"noise is {noise!r}. Pass a loss of 0 or more, or a noise_floor result.")
    if context.data.classes is not None and not context.loss_was_named:
        raise InputError(
            f"{option('noise', noise)} could be in any loss. Name it: a human error rate goes with "
            f"{option('loss', 'zero_one')}."
        )
    if context.loss_from_model:
        raise InputError(
            f"{option('noise', noise)} could be in any loss, and this model's own is "
            f"{context.loss.name!r}. Name the one meant, such as {option('loss', 'squared')}."
        )
    return _from_draws(context, np.full(DRAWS + 1, float(noise)))


def _readable(context: Context, spec: ModelSpec | None) -> Any:
    X = drop_columns(context.data.X, context.dropped)
    if spec is not None and needs_own_preprocessing(X, spec.fresh()):
        rows = np.arange(len(context.data))
        job = Job(spec, rows, preprocess, seed=context.random_state, output=context.loss.output)
        (outcome,) = context.run([job], "Preparing the features")
        X = outcome.value if outcome.ok else X
    return reference_matrix(X, context.data.groups)


def _single(context: Context, matrix: Matrix, folds: Sequence[Fold]) -> NoiseFloor | None:
    fits = fit_references(context, matrix, folds)
    if fits is None:
        return None
    stacked = Stacked(context, fits, matrix.values.shape[1])
    return _from_draws(
        context,
        stacked.reached.noise(context.resampler),
        best_error=Estimate.from_draws(stacked.error),
        references=dict(zip(fits.names, stacked.stack.weights.tolist(), strict=True)),
        best_draws=stacked.error,
        rows=fits.rows,
        ranking=stacked.ranking,
        partial=fits.partial,
        predictions=stacked.predictions,
    )


def _from_draws(context: Context, draws: Array, **details: Any) -> NoiseFloor:
    estimate = Estimate.from_draws(np.maximum(draws, 0))
    return NoiseFloor(
        estimate.value,
        estimate.low,
        estimate.high,
        loss=context.loss.name,
        draws=draws,
        fingerprint=_fingerprint(context),
        **details,
    )


def _fingerprint(context: Context) -> str:
    digest = hashlib.sha256(str(context.random_state).encode())
    for values in (context.data.y, context.data.units, context.data.time, context.data.weights):
        digest.update(b"" if values is None else values.tobytes())
    return digest.hexdigest()
