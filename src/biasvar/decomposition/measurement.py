"""Fits a model on blocks of the rows, and reduces its predictions to error and variance."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from biasvar.decomposition.blocks import (
    CURVE,
    PARTS,
    BlockFits,
    FoldFits,
    Level,
    fit_blocks,
)
from biasvar.decomposition.extrapolation import BySize, fourfold_gain, variance_share, whole_error
from biasvar.decomposition.held_out import HeldOut
from biasvar.estimate import Array, Estimate
from biasvar.fitting.context import Context
from biasvar.models.spec import ModelSpec
from biasvar.resampling.blocks import FEWEST_QUARTERS
from biasvar.resampling.splits import Fold
from biasvar.variance import error_and_variance, pair_disagreement

EXPLODED = 100
"""A fit on a block has exploded if its error is this many times a constant's and the model's."""
MAX_REPEATS = 3
ENOUGH_PREDICTIONS = 1000
"""A small table is partitioned anew until it has given about this many validation predictions."""


class RowFigures(NamedTuple):
    """The mean loss of the fits of one size at each validation row, and their variance there."""

    loss: Array
    variance: Array


@dataclass(frozen=True, eq=False)
class Measurement(HeldOut):
    """A model's fits on blocks, and draws of its error and variance when fitted on all the rows."""

    spec: ModelSpec
    blocks: BlockFits

    @cached_property
    def folds(self) -> list[FoldFits]:
        """The folds in which the most sizes were fitted, so that sizes are compared in pairs."""
        depths = [_depth(fits) for fits in self.blocks.folds]
        if max(depths, default=0) < 2:
            self.blocks.log.raise_failure()
        return [
            t for t, depth in zip(self.blocks.folds, depths, strict=True) if depth == max(depths)
        ]

    @cached_property
    def predictions(self) -> Array:
        """The largest fits' predictions for `rows`."""
        return np.concatenate([fits.levels[1].predictions[0] for fits in self.folds])

    @cached_property
    def by_row(self) -> dict[int, RowFigures]:
        """For each number of blocks, the loss and the variance at each of `rows`."""
        figures = {}
        for count in CURVE:
            if all(count in fits.levels for fits in self.folds):
                pairs = [self._scored(fits.fold.test, fits.levels[count]) for fits in self.folds]
                errors, variances = zip(*pairs, strict=True)
                figures[count] = RowFigures(np.concatenate(errors), np.concatenate(variances))
        return figures

    def _scored(self, rows: Array, level: Level) -> tuple[Array, ...]:
        data = self.context.data
        scored = error_and_variance(
            self.context.loss, data.y[rows], level.predictions, data.weights_of(rows)
        )
        if not level.surplus:
            return scored
        means = (data.mean(values, rows) for values in scored)
        return tuple(
            values * (1 - level.surplus / mean if mean > level.surplus else 0)
            for values, mean in zip(scored, means, strict=True)
        )

    @cached_property
    def spread_by_row(self) -> Array:
        """How much the halves differ at each of `rows`."""
        return (
            self.disagreement(2)
            if self.context.loss.output == "labels"
            else self.by_row[2].variance
        )

    def fits(self, count: int) -> Array:
        """Return the blocks' predictions for `rows`, as many fits as every fold has."""
        each = [fits.levels[count].predictions for fits in self.folds]
        return np.hstack([predictions[: min(map(len, each))] for predictions in each])

    def disagreement(self, count: int) -> Array:
        """Return each row's chance that two fits differ; for one block, the whole and a half."""
        if count == 1:
            return np.asarray(1 - (self.predictions * self.fits(2).mean(axis=0)).sum(axis=1))
        return np.concatenate([pair_disagreement(t.levels[count].predictions) for t in self.folds])

    def size(self, count: int) -> float:
        return float(np.mean([fits.levels[count].size for fits in self.folds]))

    @cached_property
    def errors(self) -> dict[int, Array]:
        """For each number of blocks whose fits can be used, draws of their error."""
        errors = {
            count: self._paired_draws(count, each.loss) for count, each in self.by_row.items()
        }
        return {count: draws for count, draws in errors.items() if not np.isnan(draws[0])}

    @cached_property
    def _exploded(self) -> dict[int, Array]:
        """For each number of blocks, the mark of the rows in folds where those fits exploded."""
        limit = EXPLODED * max(self.constant_error[0], self.losses.mean())
        lengths = [len(fits.fold.test) for fits in self.folds]
        starts = np.cumsum([0, *lengths[:-1]])
        return {
            count: np.repeat(
                (np.add.reduceat(errors, starts) / lengths > limit) & (count > 1), lengths
            )
            for count, (errors, _) in self.by_row.items()
        }

    def _paired_draws(self, count: int, values: Array) -> Array:
        """Leave out the folds whose fits exploded, and allow for how hard the others' rows are."""
        if not (exploded := self._exploded[count]).any():
            return self.draws(values)
        kept, whole = (self.draws(np.where(exploded, np.nan, v)) for v in (values, self.losses))
        return np.asarray(kept * self.draws(self.losses) / (whole + 1e-300))

    @cached_property
    def by_size(self) -> BySize:
        data, counts = self.context.data, list(PARTS)[: _depth(self.folds[0])]

        def each(figure: Callable[[int], Any]) -> Array:
            known = np.array([figure(count) for count in counts], dtype=float)
            return np.append(known, np.full((len(PARTS) - len(known), *known.shape[1:]), np.nan), 0)

        labels = self.context.loss.output == "labels"
        return BySize(
            sizes=each(self.size),
            error=each(lambda count: self._paired_draws(count, self.by_row[count].loss)),
            variance=each(lambda count: self._paired_draws(count, self.by_row[count].variance)),
            train_error=each(self.train_error),
            disagreement=each(lambda c: data.mean(self.disagreement(c), self.rows))
            if labels
            else None,
            baseline=float(self.constant_error[0]),
            rows=len(data),
            units=int(data.units.max()) + 1,
            classifies=data.classes is not None,
        )

    @cached_property
    def error(self) -> Array:
        return whole_error(self.by_size, self.context.resampler)

    @cached_property
    def variance(self) -> Array:
        return np.asarray(self.error * variance_share(self.by_size, self.context.resampler))

    @cached_property
    def gain(self) -> Estimate:
        """The share of the error that four times the rows would remove."""
        return fourfold_gain(self.by_size)

    @property
    def splits(self) -> list[Fold]:
        return [fits.fold for fits in self.folds]

    def train_error(self, count: int = 1) -> float:
        errors = [np.mean(fits.levels[count].train_error) for fits in self.folds]
        return float(np.mean(errors))

    @property
    def notes(self) -> tuple[str, ...]:
        """What a reader of the figures must know: rows left out, fits failed, work cut short."""
        data, log = self.context.data, self.blocks.log
        notes = list(super().notes)
        for cause, count in log.failures.items():
            notes.append(f"{count} of {log.fits} fits failed and were not scored: {cause}")
        if sizes := [f"{self.size(c):,.0f}" for c, marks in self._exploded.items() if marks.any()]:
            notes.append(
                f"Fits on {' and '.join(sizes)} rows exploded, to over {EXPLODED} times a "
                "constant's error. They are kept out of the curve and its trend."
            )
        if len(data) > 1.5 * self.size(1):
            notes.append(
                f"The largest fits had {self.size(1):,.0f} rows; the figures are extrapolated "
                f"to all {len(data):,}."
            )
        return tuple(notes)

    def output(self, index: int) -> "Measurement":
        context = replace(self.context, data=self.context.data.output(index))
        return Measurement(context, self.spec, self.blocks.output(index))


def repeats_for(rows: int) -> int:
    """Return how many times a table of that size is partitioned."""
    return min(max(round(ENOUGH_PREDICTIONS / rows), 1), MAX_REPEATS)


def measure(context: Context, spec: ModelSpec, *, curve: bool = False) -> Measurement:
    """Fit the model on the folds and their blocks. With `curve`, smaller blocks are fitted too."""
    blocks, layout = BlockFits(), CURVE if curve else PARTS
    for repeat in range(1 if context.given_folds else repeats_for(len(context.data))):
        folds = context.folds(repeat, only_needed=True)
        blocks += fit_blocks(context, spec, folds, layout=layout, repeat=repeat)
        if not (blocks.folds and context.runner.remaining):
            break
    return Measurement(context, spec, blocks)


def _depth(fits: FoldFits) -> int:
    """Count the sizes, from the largest down, that have enough fits to show a spread."""
    depth = 1
    for count in list(PARTS)[1:]:
        if count not in fits.levels or len(fits.levels[count].predictions) < min(
            count, FEWEST_QUARTERS
        ):
            break
        depth += 1
    return depth
