"""A model's error, split into variance and the rest."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Unpack

import numpy as np
import pandas as pd

from biasvar.data.stored_predictions import read_predictions
from biasvar.decomposition.blocks import fit_blocks
from biasvar.decomposition.measurement import MAX_REPEATS, Measurement, measure
from biasvar.estimate import Array, Estimate, Result, estimates_frame
from biasvar.fitting.context import Options, open_context
from biasvar.losses import get_loss, title_of
from biasvar.models.spec import ModelSpec
from biasvar.resampling.bootstrap import Resampler, Stream, make_buckets
from biasvar.variance import (
    error_and_variance,
    pair_disagreement,
    spread_of_fits,
    vote_disagreement,
)


@dataclass(frozen=True, eq=False, repr=False)
class Decomposition(Result):
    """The expected error, as variance plus bias and noise.

    Attributes
    ----------
    disagreement
        Under 0-1 loss, the share of predictions that differ from the vote. Unlike `variance`, it
        also counts the changes that turn a wrong answer right. None under other losses.
    by_row
        The same three figures for each row that was validated, indexed by its position.
    outputs
        With several targets, the decomposition of each.
    failures
        How many fits failed with each cause. They are never scored.
    data_variance, seed_variance
        With ``seeds=True``, the parts of `variance` that come from the training rows and from the
        model's own randomness. An ensemble of seeds cures only the second.
    """

    loss: str
    error: Estimate
    variance: Estimate
    bias_and_noise: Estimate
    disagreement: float | None
    by_row: pd.DataFrame
    outputs: dict[str, "Decomposition"] = field(default_factory=dict)
    failures: dict[str, int] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    data_variance: Estimate | None = None
    seed_variance: Estimate | None = None

    def headline(self) -> str:
        share = self.variance.value / self.error.value if self.error.value else 0
        return " ".join([f"Variance is {share:.0%} of the {title_of(self.loss)}.", *self.notes])

    def to_frame(self) -> pd.DataFrame:
        names = ("error", "variance", "data_variance", "seed_variance", "bias_and_noise")
        return estimates_frame({name: part for name in names if (part := getattr(self, name))})


def decompose(
    model: Any, X: Any, y: Any, *, seeds: bool = False, **options: Unpack[Options]
) -> Decomposition:
    """Split the error of `model`, trained on all the rows, into variance and the rest.

    Variance is the expected loss minus the loss of the central prediction over training sets.
    It is measured on disjoint blocks of rows, never on bootstrap samples, and extrapolated to
    all of them.

    Parameters
    ----------
    model
        A scikit-learn-compatible model, or a function that returns one. It is not modified.
    X : shape (rows, ...)
    y : shape (rows,) or (rows, outputs)
    seeds
        Whether to refit with other seeds and split the variance by its source.
    **options
        See `Options`.

    References
    ----------
    G. James, "Variance and bias for general loss functions", Machine Learning 51, 2003.

    Examples
    --------
    >>> from sklearn.neighbors import KNeighborsRegressor
    >>> from biasvar import lab
    >>> X, y = lab.world("sine").sample(1000)
    >>> parts = decompose(KNeighborsRegressor(1), X, y)
    >>> round(parts.variance.value / parts.error.value, 1)
    0.5
    """
    spec = ModelSpec.of(model)
    with open_context([spec], X, y, **options) as context:
        if not seeds:
            return summarise(measure(context, spec))
        with context.runner.share(0.75):
            measurement = measure(context, spec.reseeded())
        from_seeds = seed_variance(measurement)
        return replace(
            summarise(measurement),
            data_variance=Estimate.from_draws(measurement.variance - from_seeds),
            seed_variance=Estimate.from_draws(from_seeds),
        )


def seed_variance(measurement: Measurement) -> Array:
    """Return draws of the variance between fits that differ only in their seed."""
    context, loss = measurement.context, measurement.context.loss
    again = fit_blocks(
        context,
        measurement.spec,
        measurement.splits,
        layout={1: 1},
        repeat=MAX_REPEATS,
        stage="Changing the seed",
    )
    if not again.folds:
        again.log.raise_failure()
    first = {fits.fold: fits.levels[1].predictions for fits in measurement.folds}
    rows = np.concatenate([fits.fold.test for fits in again.folds])
    pairs = np.hstack([np.vstack([first[t.fold], t.levels[1].predictions]) for t in again.folds])
    if loss.output == "labels":
        total = np.sqrt(2) * vote_disagreement_at_full_size(measurement)
        share = context.resampler.mean(rows, pair_disagreement(pairs)) / (total or 1)
        return np.asarray(measurement.variance * np.minimum(share, 1))
    spread = error_and_variance(loss, context.data.y[rows], pairs, context.data.weights_of(rows))[1]
    return np.asarray(np.clip(context.resampler.mean(rows, spread), 0, measurement.variance))


def summarise(measurement: Measurement) -> Decomposition:
    """Return the public form of a measurement."""
    data = measurement.context.data
    names = data.outputs if data.y.ndim > 1 else ()
    rows, error, variance = at_full_size(measurement)
    disagreement = None
    if measurement.by_size.disagreement is not None:
        disagreement = vote_disagreement_at_full_size(measurement)
    return Decomposition(
        measurement.context.loss.name,
        *_estimates(measurement.error, measurement.variance, measurement.estimate),
        disagreement,
        _by_row(data.positions[rows], error, variance),
        {name: summarise(measurement.output(index)) for index, name in enumerate(names)},
        measurement.blocks.log.failures,
        measurement.notes,
    )


def at_full_size(measurement: Measurement) -> tuple[Array, Array, Array]:
    """Return each validated row once, with its error and variance scaled to the totals."""
    counts = np.bincount(measurement.rows)
    rows = np.flatnonzero(counts)

    def scaled(values: Array, total: float) -> Array:
        means = np.bincount(measurement.rows, values)[rows] / counts[rows]
        overall = measurement.context.data.mean(means, rows)
        return np.asarray(means * (total / overall if overall else 0))

    error, variance = measurement.by_row[1].loss, measurement.spread_by_row
    return rows, scaled(error, measurement.error[0]), scaled(variance, measurement.variance[0])


def vote_disagreement_at_full_size(measurement: Measurement) -> float:
    """Two fits differ about 1.4 times as often as one differs from the vote, for normal margins."""
    by_size = measurement.by_size
    assert by_size.disagreement is not None
    _, halves, quarters = by_size.disagreement + 1e-300
    fall = np.clip(np.nan_to_num(np.log2(quarters / halves)), 0, 1)
    return float(halves * 2 ** (-fall * (1 + by_size.doublings)) / np.sqrt(2))


def decompose_predictions(
    predictions: Any,
    y: Any,
    *,
    loss: str | None = None,
    groups: Any = None,
    sample_weight: Any = None,
    random_state: int = 0,
) -> Decomposition:
    """Split the error of stored predictions from independent fits.

    Parameters
    ----------
    predictions : shape (fits, rows), (fits, rows, classes) or (fits, rows, outputs)
        Values, labels, or probabilities with the classes in sorted order.
    y : shape (rows,) or (rows, outputs)
    loss
        The default is "brier" for probabilities, "zero_one" for labels and otherwise "squared".

    Examples
    --------
    >>> parts = decompose_predictions([[0.5, 2.5], [1.5, 1.5]], [1.0, 2.0])
    >>> parts.error.value, parts.variance.value
    (0.25, 0.5)
    """
    stored = read_predictions(predictions, y, loss and get_loss(loss).output, groups, sample_weight)
    defaults = {"values": "squared", "probabilities": "brier", "labels": "zero_one"}
    scoring = get_loss(loss or defaults[stored.output])
    resampler = Resampler(
        make_buckets(stored.units, None, random_state), stored.weights, random_state
    )

    def split(y: Array, fits: Array, outputs: dict[str, Decomposition]) -> Decomposition:
        error, variance = error_and_variance(scoring, y, fits, stored.weights)
        from_fits = spread_of_fits(scoring, y, fits, stored.weights)[:, None] * resampler.normal(
            Stream.FITS
        )
        rows = np.arange(len(y))
        disagreement = None
        if scoring.output == "labels":
            disagreement = float(np.average(vote_disagreement(fits), weights=stored.weights))
        draws = (
            resampler.mean(rows, error) + from_fits[0],
            resampler.mean(rows, variance) + from_fits[1],
        )
        return Decomposition(
            scoring.name,
            *_estimates(*draws),
            disagreement,
            _by_row(stored.positions, error, variance),
            outputs,
            notes=stored.notes,
        )

    each = {
        name: split(stored.y[:, index], stored.predictions[..., index], {})
        for index, name in enumerate(stored.outputs if stored.y.ndim > 1 else ())
    }
    return split(stored.y, stored.predictions, each)


def _estimates(
    error: Array, variance: Array, summary: Callable[[Array], Estimate] = Estimate.from_draws
) -> tuple[Estimate, Estimate, Estimate]:
    return summary(error), summary(variance), summary(error - variance)


def _by_row(positions: Array, error: Array, variance: Array) -> pd.DataFrame:
    figures = {"error": error, "variance": variance, "bias_and_noise": error - variance}
    return pd.DataFrame(figures, index=pd.Index(positions, name="row"))
