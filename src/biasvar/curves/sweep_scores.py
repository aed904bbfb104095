"""From the fits of a sweep to its mean losses, paired differences and variance."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from biasvar.curves.sweep import Column, Point, Sweeper, Task
from biasvar.decomposition.blocks import PARTS, TRAINING_ROWS_SCORED, BlockFits, FoldFits, Level
from biasvar.decomposition.extrapolation import carry
from biasvar.decomposition.measurement import Measurement
from biasvar.estimate import Array
from biasvar.exceptions import FitError
from biasvar.fitting.context import Context
from biasvar.resampling.splits import Fold, generator, make_blocks


@dataclass(frozen=True, eq=False)
class Layout:
    """The training sets of a curve. `places` gives each task's fold and number of blocks.

    With the user's `own_folds`, figures are as scikit-learn gives them: every training row is
    scored, and every fold counts the same. The first `blocks` folds are also cut into blocks.
    """

    folds: Sequence[Fold]
    tasks: list[Task]
    places: list[tuple[int, int]]
    own_folds: bool
    blocks: int

    @classmethod
    def of(cls, context: Context, folds: Sequence[Fold], own_folds: bool, blocks: int) -> "Layout":
        tasks, places = [], []
        for index, fold in enumerate(folds):
            rng = generator(context.random_state, 21, index)
            step = 1 if own_folds else -(-len(fold.train) // TRAINING_ROWS_SCORED)
            for count in PARTS if index < blocks else [1]:
                for block in make_blocks(context.data, fold.train, count, rng):
                    scored = block[:: max(step // count, 1)]
                    tasks.append(Task(block, fold.test, scored, int(rng.integers(2**31))))
                    places.append((index, count))
        return cls(folds, tasks, places, own_folds, blocks)


@dataclass(frozen=True, eq=False)
class Scores:
    """The figures of some columns. Arrays have the columns along their first axis."""

    sweeper: Sweeper
    layout: Layout
    columns: list[Column]

    @cached_property
    def _whole(self) -> list[int]:
        """The tasks that train on a whole fold, without those that time cut short."""
        whole = [number for number, (_, count) in enumerate(self.layout.places) if count == 1]
        tried = [sum(column.ran[number] for column in self.columns) for number in whole]
        return [number for number, count in zip(whole, tried, strict=True) if count == max(tried)]

    @cached_property
    def rows(self) -> Array:
        return np.concatenate([self.layout.tasks[number].test for number in self._whole])

    @cached_property
    def _by_fold(self) -> list[Array]:
        context, tables = self.sweeper.context, []
        for number in self._whole:
            y = context.data.y[self.layout.tasks[number].test]
            tables.append(table := np.full((len(self.columns), len(y)), np.nan))
            for index, column in enumerate(self.columns):
                if point := column.points[number]:
                    kept = point.validation
                    table[index] = context.loss.score(y, kept) if self.layout.blocks else kept
        return tables

    @cached_property
    def losses(self) -> Array:
        """The loss at each of `rows`, or NaN where the fit failed."""
        return np.hstack(self._by_fold)

    @cached_property
    def folds_done(self) -> Array:
        return np.sum([~np.isnan(table[:, 0]) for table in self._by_fold], axis=0)

    @cached_property
    def validation(self) -> Array:
        data, means, sizes = self.sweeper.context.data, [], []
        for number, table in zip(self._whole, self._by_fold, strict=True):
            weights = data.weights_of(self.layout.tasks[number].test)
            means.append(np.average(table, axis=1, weights=weights))
            sizes.append(table.shape[1] if weights is None else weights.sum())
        return _known_mean(np.transpose(means), 1.0 if self.layout.own_folds else np.array(sizes))

    @property
    def comparable(self) -> Array:
        """`validation`, blanked where a setting missed folds that others were judged on."""
        return np.where(self.folds_done == self.folds_done.max(), self.validation, np.nan)

    @property
    def train(self) -> Array:
        points = [[column.points[number] for number in self._whole] for column in self.columns]
        return _known_mean(np.array([[p.train_error if p else np.nan for p in r] for r in points]))

    @cached_property
    def draws(self) -> Array:
        """Draws of `validation`. They share reweightings, so their differences are paired."""
        resampler = self.sweeper.context.resampler
        draws = np.array([resampler.mean(self.rows, losses) for losses in self.losses])
        return np.asarray(draws + (self.validation - draws[:, 0])[:, None])

    def variance(self) -> Array:
        """Return the variance of a fit on one fold, carried up from the halves and quarters."""
        context, variances = self.sweeper.context, []
        for column, error in zip(self.columns, self.validation, strict=True):
            trials = BlockFits(self._trials(column), self.sweeper.outcomes)
            if not any(len(t.levels[2].predictions) > 1 for t in trials.folds if 2 in t.levels):
                variances.append(np.nan)
                continue
            found = Measurement(context, self.sweeper.spec, trials)
            measured, variance = carry(
                found.measured, round(found.size(1)), context.resampler.normal
            )
            # The folds that were cut into blocks may be only some of those that gave the error.
            share = variance[0] / measured[0] if measured[0] > 0 else 0
            variances.append(min(share, 1) * error)
        if np.isnan(variances).all() and not context.runner.cut_short:
            raise FitError(
                "No setting could be fitted on half of a fold, so variance cannot be measured. "
                "Pass more rows, or leave out decompose."
            )
        return np.array(variances)

    def _trials(self, column: Column) -> list[FoldFits]:
        levels: list[dict[int, list[tuple[int, Point]]]] = [{} for _ in self.layout.folds]
        layout = self.layout
        for task, (fold, count), point in zip(
            layout.tasks, layout.places, column.points, strict=True
        ):
            if point:
                levels[fold].setdefault(count, []).append((len(task.train), point))
        return [
            FoldFits(fold, {count: _level(fits) for count, fits in found.items()})
            for fold, found in zip(layout.folds, levels, strict=True)
            if 1 in found
        ]


def _level(fits: list[tuple[int, Point]]) -> Level:
    sizes, points = zip(*fits, strict=True)
    train_error = np.array(np.mean([point.train_error for point in points]))
    return Level(float(np.mean(sizes)), np.stack([p.validation for p in points]), train_error)


def _known_mean(table: Array, weights: Array | float = 1.0) -> Array:
    """Average each row over its entries that are not NaN."""
    total = (~np.isnan(table) * weights).sum(axis=1)
    return np.asarray(np.nansum(table * weights, axis=1) / np.where(total > 0, total, np.nan))
