"""Fits a model at many values of one parameter, on the same blocks of rows, and scores the fits."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy import sparse

from biasvar.curves.scores import stacked
from biasvar.data.frames import columns, count_columns, holds, take
from biasvar.decomposition.blocks import BlockFits, block_requests, scored_rows
from biasvar.decomposition.measurement import Measurement
from biasvar.estimate import Array
from biasvar.exceptions import BudgetError
from biasvar.fitting.context import Context
from biasvar.fitting.jobs import Job
from biasvar.fitting.predictions import FitLog, Prediction, Predictions, Request, fit_predict
from biasvar.losses import Loss
from biasvar.models.knobs import Shape
from biasvar.models.paths.sweep import Sweep, has_path
from biasvar.models.spec import ModelSpec
from biasvar.models.stages import Prepared, split_at
from biasvar.models.training import Forms, TrainingSet
from biasvar.resampling.blocks import Block
from biasvar.resampling.bootstrap import DRAWS
from biasvar.resampling.splits import Fold

SHAPE_ROWS = 500


@dataclass(frozen=True, eq=False)
class Point:
    """The fits at one value of the parameter. Its figures are NaN if none succeeded.

    Attributes
    ----------
    validation, training
        For each fold, the rows that were scored and the predictions for them.
    """

    context: Context
    value: Any
    fits: Mapping[Block, Prediction]
    validation: list[tuple[Array, Forms]]
    training: list[tuple[Any, Forms]]

    @cached_property
    def errors(self) -> Array:
        """Draws of the validation error."""
        if not self.validation:
            return np.full(DRAWS + 1, np.nan)
        context, (forms, rows, _) = self.context, stacked(self.validation)
        losses = context.loss.score(context.data.y[rows], forms[context.loss.output])
        draws = context.resampler.mean(rows, losses)
        if context.given_folds:  # as in scikit-learn, every fold then counts the same
            return draws + self.mean_over_folds(self.validation) - draws[0]
        return draws

    def mean_over_folds(self, scored: Sequence[tuple[Array, Forms]]) -> float:
        data, loss = self.context.data, self.context.loss
        errors = [_mean_loss(loss, data.y[rows], data.weights_of(rows), p) for rows, p in scored]
        return float(np.mean(errors)) if errors else np.nan

    def score(self, scored: Sequence[tuple[Array, Forms]]) -> float:
        metric = self.context.metric
        return metric.score(*stacked(scored)) if metric and scored else np.nan

    def score_draws(self) -> Array:
        if self.context.metric and self.validation:
            return self.context.metric.draws(*stacked(self.validation))
        return np.full(DRAWS + 1, np.nan)


def costs(points: Sequence[Point]) -> Array:
    """Return what the best point has least of: the error, or the metric's shortfall.

    It is NaN for a point that missed folds on which others were judged.
    """
    if metric := points[0].context.metric:
        scores = np.array([point.score(point.validation) for point in points])
        figures = metric.bound(scores) - scores
    else:
        figures = np.array([point.errors[0] for point in points])
    folds = np.array([len(point.validation) for point in points])
    return np.where(folds == folds.max(), figures, np.nan)


class Sweeper:
    """Fits `spec` at any values of `param`. The steps before it are fitted once for each block.

    To measure variance, the training rows of `split_folds` are also cut as `layout` says.

    Attributes
    ----------
    log, cut_short
        How the fits so far went, and whether time ran out before some.
    """

    def __init__(
        self,
        context: Context,
        spec: ModelSpec,
        param: str,
        folds: Sequence[Fold],
        split_folds: Sequence[Fold],
        layout: Mapping[int, int],
    ) -> None:
        self.context, self.spec, self.param = context, spec, param
        self.folds, self.split_folds = folds, split_folds
        self.log, self.cut_short = FitLog(), False
        requests = block_requests(context, spec, folds, {1: 1})
        if context.given_folds:  # as in scikit-learn, every training row is then scored
            requests = {block: replace(r, scored=block.train) for block, r in requests.items()}
        if split_folds:
            requests |= block_requests(context, spec, split_folds, layout)
        self.requests = dict(sorted(requests.items(), key=lambda item: item[0].folds[0]))

    def run(self, values: Sequence[Any]) -> list[Point]:
        """Fit the values. Folds finish in turn, and one that time cuts short is left out."""
        indices = range(len(values))
        shared = has_path(self.spec.example, self.param, values)
        requests: dict[tuple[int, Block], Request] = {}
        for block, request in self.requests.items():
            for batch in [list(indices)] if shared else [[index] for index in indices]:
                sweep = self._sweep(block, [values[index] for index in batch])
                for setting, index in enumerate(batch):
                    requests[index, block] = replace(
                        request, path=sweep, setting=setting, prepared=block in self._prepared
                    )
        fits = fit_predict(self.context, requests, "Sweeping")
        self.log += fits.log
        self.cut_short |= fits.log.fits < len(requests)
        tried = Counter(b for (_, b), one in fits.outcomes.items() if one.ran and b.count == 1)
        whole = [block for block, count in tried.items() if count == max(tried.values())]
        return [self._point(value, index, fits, whole) for index, value in enumerate(values)]

    def variance(self, point: Point) -> float:
        """Return the variance of a fit on one fold, from the fits on its halves and quarters."""
        fits = {block: _on_scored_rows(block, fit) for block, fit in point.fits.items()}
        blocks = BlockFits.of(self.context, self.split_folds, fits, FitLog())
        measurement = Measurement(self.context, self.spec, blocks)
        try:
            error, variance = measurement.error[0], measurement.variance[0]
        except BudgetError:  # too few of the blocks were fitted
            return np.nan
        return float(variance / error * point.errors[0]) if error > 0 else 0.0

    @cached_property
    def features(self) -> Any:
        """One fold's training rows, as the parameter's own step receives them."""
        if not self._prepared:
            return self.context.data.features(self.folds[0].train)
        return next(iter(self._prepared.values())).training.X

    @cached_property
    def shape(self) -> Shape:
        """The smallest training set, as the parameter's own step receives it."""
        data, fewest = self.context.data, min(len(block.train) for block in self.requests)
        if not self._prepared:
            rows = self.folds[0].train[:SHAPE_ROWS]
            return _shape(self.context, data.features(rows), data.y[rows], fewest)
        trainings = (prepared.training for prepared in self._prepared.values())
        narrowest = min(trainings, key=lambda training: count_columns(training.X))
        return _shape(self.context, narrowest.X, narrowest.y, fewest)

    @cached_property
    def _prepared(self) -> dict[Block, Prepared]:
        """The sweep itself tries again on any block that is missing here, and reports its error."""
        if not split_at(self.spec.example, self.param).before:
            return {}
        with self.context.runner.share(0.5):
            found = _prepare(self.context, list(self.requests.values()), self.param)
        return {block: one for block, one in zip(self.requests, found, strict=True) if one}

    def _sweep(self, block: Block, values: list[Any]) -> Sweep:
        context, request = self.context, self.requests[block]
        sweep = Sweep(self.param, values, request.seed or 0, self._prepared.get(block))
        if self.split_folds or context.metric or (rows := request.scored) is None:
            return sweep
        y, weights = context.data.y[rows], context.data.weights_of(rows)
        return replace(sweep, train_error=partial(_mean_loss, context.loss, y, weights))

    def _point(
        self, value: Any, index: int, fits: Predictions[tuple[int, Block]], whole: list[Block]
    ) -> Point:
        own = {block: fits[index, block] for block in self.requests if (index, block) in fits}
        scored = [(self.requests[block], own[block]) for block in whole if block in own]
        validation = [(request.test, fit.validation) for request, fit in scored]
        training = [(request.scored, fit.training) for request, fit in scored]
        return Point(self.context, value, own, validation, training)


def final_shape(context: Context, spec: ModelSpec, rows: Array) -> Shape:
    """Return the shape of some training rows as a model's final estimator receives them."""
    if not split_at(spec.example).before:
        return _shape(context, context.data.features(rows), context.data.y[rows], len(rows))
    (prepared,) = _prepare(context, [Request(spec, rows, rows[:1], seed=context.random_state)])
    assert prepared is not None
    return _shape(context, prepared.training.X, prepared.training.y, len(rows))


def _prepare(
    context: Context, requests: Sequence[Request], param: str = ""
) -> list[Prepared | None]:
    """Fit the steps before a parameter, or before the final estimator. Raise if all fits fail."""
    procedure, output = partial(_fit_steps_before, param), context.loss.output
    jobs = [Job(r.spec, r.train, procedure, r.queries, r.seed or 0, output) for r in requests]
    outcomes = context.run(jobs, "Preprocessing")
    if not any(outcome.ok for outcome in outcomes):
        FitLog.of(outcomes).raise_failure()
    return [outcome.value for outcome in outcomes]


def _fit_steps_before(
    param: str, model: Any, training: TrainingSet, queries: Sequence[Any]
) -> Prepared:
    return split_at(model, param).prepare(training, queries)


def _shape(context: Context, X: Any, y: Array, rows: int) -> Shape:
    sample = take(X, np.arange(min(len(y), SHAPE_ROWS)))
    target = 0.5 if context.data.classes is not None else float(np.mean(np.var(y, axis=0)))
    spread, width = _typical_variance(sample), max(count_columns(X), 1)
    return Shape(rows, width, spread, target or 1.0, sparse.issparse(X), _is_plain(X))


def _is_plain(X: Any) -> bool:
    """Say whether features are all numbers, with none missing."""
    if sparse.issparse(X) or (isinstance(X, np.ndarray) and X.dtype.kind in "biuf"):
        return bool(np.isfinite(X.sum()))
    return all(holds(column) == "numbers" and column.notna().all() for column in columns(X))


def _typical_variance(X: Any) -> float:
    """One for features that are not numbers, since the model must encode them itself."""
    if sparse.issparse(X):
        return float(X.multiply(X).mean()) or 1.0
    try:
        variances = np.nanvar(np.asarray(X, dtype=float), axis=0).ravel()
    except (TypeError, ValueError):
        return 1.0
    usable = variances[np.isfinite(variances) & (variances > 0)]
    return float(np.median(usable)) if len(usable) else 1.0


def _mean_loss(loss: Loss, y: Array, weights: Array | None, forms: Forms) -> float:
    if "error" in forms:  # the job has already reduced its predictions
        return float(forms["error"])
    return float(np.average(loss.score(y, forms[loss.output]), weights=weights))


def _on_scored_rows(block: Block, fit: Prediction) -> Prediction:
    """Keep the training rows that a decomposition expects, where all of them were predicted."""
    places = scored_rows(replace(block, train=np.arange(len(block.train))))
    training = {form: p if len(p) == len(places) else p[places] for form, p in fit.training.items()}
    return replace(fit, training=training)
