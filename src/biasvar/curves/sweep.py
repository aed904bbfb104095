"""Fits a model at many values of one parameter, on the same blocks of rows, and scores the fits."""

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
from biasvar.exceptions import BudgetError, FitError
from biasvar.fitting.context import Context
from biasvar.fitting.predictions import FitLog, Prediction, Predictions, Request, fit_predict
from biasvar.fitting.worker import Job, Outcome
from biasvar.losses import Loss
from biasvar.models.knob import Shape
from biasvar.models.paths.sweep import Sweep, has_path
from biasvar.models.spec import ModelSpec
from biasvar.models.stages import Prepared, split_at, split_at_last
from biasvar.models.training import Forms, TrainingSet
from biasvar.resampling.blocks import Block
from biasvar.resampling.bootstrap import DRAWS
from biasvar.resampling.splits import Fold

SHAPE_ROWS = 500


class Sweeper:
    """Fits `spec` at any values of `param`. The steps before it are fitted once for each block.

    To measure variance, the first `split_folds` of `folds` are also cut into the `smaller` blocks.

    Attributes
    ----------
    values
        All that have been swept so far.
    fits
        By position in `values`, and block.
    """

    def __init__(
        self,
        context: Context,
        spec: ModelSpec,
        param: str,
        folds: Sequence[Fold],
        split_folds: int,
        smaller: Mapping[int, int],
    ) -> None:
        self.context, self.spec, self.param = context, spec, param
        self.folds, self.split_folds = folds, split_folds
        self.values: list[Any] = []
        self.fits: Predictions[tuple[int, Block]] = Predictions()
        requests = block_requests(context, spec, folds, {1: 1})
        if context.given_folds:  # as in scikit-learn, every training row is then scored
            requests = {block: replace(r, scored=block.train) for block, r in requests.items()}
        if split_folds:
            requests |= block_requests(context, spec, folds[:split_folds], smaller)
        self.requests = dict(sorted(requests.items(), key=lambda item: item[0].folds[0]))

    def run(self, values: Sequence[Any]) -> None:
        """Fit further values. Whole folds finish first if time runs out."""
        indices = range(len(self.values), len(self.values) + len(values))
        self.values += values
        shared = has_path(self.spec.fresh(), self.param, values)
        requests: dict[tuple[int, Block], Request] = {}
        for block, request in self.requests.items():
            prepared = self._prepared.get(block)
            if prepared is not None and not prepared.ok:
                self.fits |= Predictions({(index, block): prepared for index in indices})
                continue
            for batch in [list(indices)] if shared else [[index] for index in indices]:
                sweep = self._sweep(request, batch, None if prepared is None else prepared.value)
                for setting, index in enumerate(batch):
                    requests[index, block] = replace(
                        request, path=sweep, setting=setting, prepared=prepared is not None
                    )
        self.fits |= fit_predict(self.context, requests, "Sweeping")

    @cached_property
    def features(self) -> Any:
        """One fold's training rows, as the parameter's own step receives them."""
        if not self._prepared:
            return self.context.data.features(self.folds[0].train)
        return _trainings(list(self._prepared.values()))[0].X

    @cached_property
    def shape(self) -> Shape:
        """The smallest training set, as the parameter's own step receives it."""
        data, fewest = self.context.data, min(len(block.train) for block in self.requests)
        if not self._prepared:
            rows = self.folds[0].train[:SHAPE_ROWS]
            return _shape(self.context, data.features(rows), data.y[rows], fewest)
        trainings = _trainings(list(self._prepared.values()))
        narrowest = min(trainings, key=lambda training: count_columns(training.X))
        return _shape(self.context, narrowest.X, narrowest.y, fewest)

    @cached_property
    def _prepared(self) -> dict[Block, Outcome[Any]]:
        if not split_at(self.spec.fresh(), self.param).before:
            return {}
        jobs = [_preparation(self.context, one, self.param) for one in self.requests.values()]
        with self.context.runner.share(0.5):
            return dict(zip(self.requests, self.context.run(jobs, "Preprocessing"), strict=True))

    def _sweep(self, request: Request, batch: list[int], prepared: Prepared | None) -> Sweep:
        context, values = self.context, [self.values[index] for index in batch]
        sweep = Sweep(self.param, values, request.seed or 0, prepared)
        if self.split_folds or context.metric or (rows := request.scored) is None:
            return sweep
        y, weights = context.data.y[rows], context.data.weights_of(rows)
        return replace(sweep, train_error=partial(_mean_loss, context.loss, y, weights))


class SweepScores:
    """The figures of a sweep so far. Arrays have its values along their first axis.

    With the user's own folds every fold counts the same, as in scikit-learn; otherwise every row.
    """

    def __init__(self, sweeper: Sweeper, indices: Sequence[int] = ()) -> None:
        """`indices` put the sweeper's values in another order."""
        self.sweeper, self.context = sweeper, sweeper.context
        fits, indices = sweeper.fits, indices or range(len(sweeper.values))
        self.values, self._indices = [sweeper.values[index] for index in indices], indices
        tried = {
            block: sum(fits.outcomes[index, block].ran for index in indices)
            for block in sweeper.requests
            if block.count == 1
        }
        # Folds that time cut short are left out.
        whole = [block for block, count in tried.items() if count == max(tried.values())]
        self._fits = [{b: fits[i, b] for b in whole if (i, b) in fits} for i in indices]
        self.folds_done = np.array([len(own) for own in self._fits])

    def held_out(self, index: int) -> tuple[Forms, Array, Array]:
        """Return one value's validation predictions, with their rows and fold numbers."""
        requests = self.sweeper.requests
        return stacked([(requests[b].test, fit.validation) for b, fit in self._fits[index].items()])

    @cached_property
    def errors(self) -> Array:
        """Paired draws of the validation error. NaN where no fit succeeded."""
        context, draws = self.context, np.full((len(self._fits), DRAWS + 1), np.nan)
        for index in np.flatnonzero(self.folds_done):
            forms, rows, folds = self.held_out(int(index))
            losses = context.loss.score(context.data.y[rows], forms[context.loss.output])
            draws[index] = context.resampler.mean(rows, losses)
            if context.given_folds:
                weights = context.data.weights_of(rows)
                totals = np.bincount(folds, losses if weights is None else losses * weights)
                draws[index] += np.mean(totals / np.bincount(folds, weights)) - draws[index, 0]
        return draws

    @cached_property
    def train_errors(self) -> Array:
        data, loss = self.context.data, self.context.loss

        def error(rows: Array, forms: Forms) -> float:
            if "error" in forms:
                return float(forms["error"])
            return _mean_loss(loss, data.y[rows], data.weights_of(rows), forms)

        each = ([error(*pair) for pair in self._training(own)] for own in self._fits)
        return np.array([np.mean(errors) if errors else np.nan for errors in each])

    def scores(self, *, draws: bool = True) -> Array:
        """Return paired draws of the metric on validation rows, or only the first of them."""
        metric, table = self.context.metric, np.full((len(self._fits), 1 + draws * DRAWS), np.nan)
        assert metric is not None
        for index in np.flatnonzero(self.folds_done):
            table[index] = (metric.draws if draws else metric.score)(*self.held_out(int(index)))
        return table

    def train_scores(self) -> Array:
        metric = self.context.metric
        assert metric is not None
        each = (self._training(own) for own in self._fits)
        return np.array([metric.score(*stacked(fits)) if fits else np.nan for fits in each])

    def shortfalls(self, scores: Array) -> Array:
        """Return how far draws of the metric are below its best value."""
        metric = self.context.metric
        assert metric is not None
        return metric.bound(scores[:, 0]) - scores

    def costs(self) -> Array:
        """Return what the best value has least of: the error, or the metric's shortfall."""
        draws = self.shortfalls(self.scores(draws=False)) if self.context.metric else self.errors
        return self.comparable(draws[:, 0])

    def comparable(self, figures: Array) -> Array:
        """Blank the figures of values that missed folds on which others were judged."""
        return np.where(self.folds_done == self.folds_done.max(), figures, np.nan)

    def variance(self) -> Array:
        """Return the variance of a fit on one fold, from the fits on its halves and quarters."""
        shares = np.array([self._variance_share(index) for index in self._indices])
        if np.isnan(shares).all() and not self.context.runner.cut_short:
            raise FitError(
                "No setting could be fitted on half of a fold, so variance cannot be measured. "
                "Pass more rows, or leave out decompose."
            )
        return np.asarray(shares * self.errors[:, 0])

    def _variance_share(self, index: int) -> float:
        sweeper, context = self.sweeper, self.context
        fits = {
            block: _on_scored_rows(block, sweeper.fits[index, block])
            for block in sweeper.requests
            if (index, block) in sweeper.fits
        }
        blocks = BlockFits.of(context, sweeper.folds[: sweeper.split_folds], fits, FitLog())
        measurement = Measurement(context, sweeper.spec, blocks)
        try:
            error, variance = measurement.error[0], measurement.variance[0]
        except BudgetError:  # too few of the blocks were fitted
            return np.nan
        return min(variance / error, 1) if error > 0 else 0.0

    def _training(self, fits: Mapping[Block, Prediction]) -> list[tuple[Any, Forms]]:
        return [(self.sweeper.requests[block].scored, fit.training) for block, fit in fits.items()]


def final_shape(context: Context, spec: ModelSpec, rows: Array) -> Shape:
    """Return the shape of some training rows as a model's final estimator receives them."""
    if not split_at_last(spec.fresh()).before:
        return _shape(context, context.data.features(rows), context.data.y[rows], len(rows))
    job = _preparation(context, Request(spec, rows, rows[:1], seed=context.random_state), None)
    (training,) = _trainings(context.run([job], "Preprocessing"))
    return _shape(context, training.X, training.y, len(rows))


@dataclass(frozen=True)
class _Prepare:
    """Fits the steps before a parameter, or before the final estimator."""

    param: str | None

    def __call__(self, model: Any, training: TrainingSet, queries: Sequence[Any]) -> Prepared:
        stages = split_at_last(model) if self.param is None else split_at(model, self.param)
        return stages.prepare(training, queries)


def _preparation(context: Context, request: Request, param: str | None) -> Job[Prepared]:
    queries = (request.test,) if request.scored is None else (request.test, request.scored)
    seed, output = request.seed or 0, context.loss.output
    return Job(request.spec, request.train, _Prepare(param), queries, seed=seed, output=output)


def _trainings(outcomes: Sequence[Outcome[Prepared]]) -> list[TrainingSet]:
    trainings = [outcome.value.training for outcome in outcomes if outcome.value is not None]
    if not trainings:
        FitLog.of(outcomes).raise_failure()
    return trainings


def _shape(context: Context, X: Any, y: Array, rows: int) -> Shape:
    sample = take(X, np.arange(min(len(y), SHAPE_ROWS)))
    target = 0.5 if context.data.classes is not None else float(np.mean(np.var(y, axis=0)))
    spread, width = _typical_variance(sample), max(count_columns(X), 1)
    return Shape(rows, width, spread, target or 1.0, sparse.issparse(X), _is_plain(X))


def _is_plain(X: Any) -> bool:
    """Say whether features are all numbers, with none missing."""
    if sparse.issparse(X):
        return bool(np.isfinite(X.sum()))
    if isinstance(X, np.ndarray) and X.dtype.kind in "biuf":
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
    return float(np.average(loss.score(y, forms[loss.output]), weights=weights))


def _on_scored_rows(block: Block, fit: Prediction) -> Prediction:
    """Keep the training rows that a decomposition expects, where all of them were predicted."""
    places = scored_rows(replace(block, train=np.arange(len(block.train))))
    training = {form: p if len(p) == len(places) else p[places] for form, p in fit.training.items()}
    return replace(fit, training=training)
