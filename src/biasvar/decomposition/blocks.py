"""The one set of fits behind the decomposition and the learning curve.

For each validation fold a model is fitted on the rest, on its two disjoint halves and on its four
disjoint quarters. Disjoint blocks are independent training sets, so the spread of their
predictions is an unbiased variance at that size.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from biasvar.estimate import Array
from biasvar.fitting.context import Context
from biasvar.fitting.predictions import FitLog, Forms, Prediction, Request, fit_predict
from biasvar.models.paths.thinning import Thinned, enough_trees
from biasvar.models.spec import ModelSpec
from biasvar.resampling.blocks import Block, plan_blocks
from biasvar.resampling.splits import Fold, generator

PARTS = {1: 1, 2: 2, 4: 4}
"""Into how many blocks the training rows are cut, and how many of those blocks are fitted."""
CURVE = {**PARTS, 8: 1, 16: 1}
TRAINING_ROWS_SCORED = 1000


@dataclass(frozen=True, eq=False)
class Level:
    """One fold's fits on blocks of one size.

    Attributes
    ----------
    size
        The mean number of training rows.
    predictions
        For the fold's validation rows, in the loss's form, with the fits along the first axis.
    train_error
        The mean loss on training rows, for each output.
    surplus
        What thinning a forest added to the fits' mean loss, and to their variance.
    validation, training
        Every form that each fit predicted: for the validation rows, and for some training rows
        together with those rows.
    """

    size: float
    predictions: Array
    train_error: Array
    surplus: float = 0.0
    validation: tuple[Forms, ...] = ()
    training: tuple[tuple[Array, Forms], ...] = ()


@dataclass(frozen=True, eq=False)
class FoldFits:
    """One validation fold, with a `Level` for each number of blocks."""

    fold: Fold
    levels: dict[int, Level]


@dataclass(frozen=True, eq=False)
class BlockFits:
    """The folds that were fitted, and how the fits went."""

    folds: list[FoldFits] = field(default_factory=list)
    log: FitLog = field(default_factory=FitLog)

    @classmethod
    def of(
        cls, context: Context, folds: Sequence[Fold], fits: Mapping[Block, Prediction], log: FitLog
    ) -> "BlockFits":
        """Sort fits by fold and size. A fold whose largest fit is missing is dropped."""
        fitted = []
        for index, fold in enumerate(folds):
            own = {block: fit for block, fit in fits.items() if index in block.folds}
            levels = {
                count: _level(context, folds, index, {b: own[b] for b in own if b.count == count})
                for count in sorted({block.count for block in own})
            }
            if 1 in levels:
                fitted.append(FoldFits(fold, levels))
        return cls(fitted, log)

    def __add__(self, other: "BlockFits") -> "BlockFits":
        return BlockFits(self.folds + other.folds, self.log + other.log)

    def output(self, index: int) -> "BlockFits":
        """Return the predictions of one of several targets."""
        return replace(self, folds=[_one_output(fits, index) for fits in self.folds])


def scored_rows(block: Block) -> Array:
    """Return the training rows on which a block's training error is measured."""
    return block.train[:: -(-len(block.train) * block.count // TRAINING_ROWS_SCORED)]


def block_requests(
    context: Context,
    spec: ModelSpec,
    folds: Sequence[Fold],
    layout: Mapping[int, int] = PARTS,
    repeat: int = 0,
) -> dict[Block, Request]:
    """Plan the blocks of `layout`. The rows and seeds are the same for every model."""

    def seed(block: Block) -> int:
        purpose = 6, repeat, block.count, block.folds[0], block.train[0]
        return int(generator(context.random_state, *purpose).integers(2**31))

    rng = generator(context.random_state, 6, repeat)
    return {
        block: Request(
            spec,
            block.train,
            block.test(folds),
            scored_rows(block),
            seed(block),
        )
        for block in plan_blocks(context.data, folds, layout, rng)
    }


def fit_blocks(
    context: Context,
    spec: ModelSpec,
    folds: Sequence[Fold],
    *,
    layout: Mapping[int, int] = PARTS,
    repeat: int = 0,
    stage: str = "Fitting the model",
) -> BlockFits:
    """Fit the blocks of `layout` in each fold. Forests grow fewer trees on the smaller ones."""
    requests = block_requests(context, spec, folds, layout, repeat)
    validated = sum(len(fold.test) for fold in folds)
    trees = enough_trees(spec.model, context.loss, context.data.y, validated)
    if trees and context.metric is None:
        for block, request in requests.items():
            if block.count > 1:
                requests[block] = replace(request, predictor=Thinned(trees, request.seed or 0))
    predictions = fit_predict(context, requests, stage)
    return BlockFits.of(context, folds, predictions, predictions.log)


def _level(
    context: Context, folds: Sequence[Fold], index: int, fits: Mapping[Block, Prediction]
) -> Level:
    data, loss = context.data, context.loss
    validation = tuple(
        {form: values[block.in_fold(folds, index)] for form, values in fit.validation.items()}
        for block, fit in fits.items()
    )
    training = tuple((scored_rows(b), fit.training) for b, fit in fits.items() if fit.training)
    train_error = np.full(data.y.shape[1:], np.nan)
    if training:
        rows = np.concatenate([rows for rows, _ in training])
        y, predicted = data.y[rows], np.concatenate([forms[loss.output] for _, forms in training])
        columns = zip(y.T, predicted.T, strict=True) if y.ndim > 1 else [(y, predicted)]
        train_error = np.array([data.mean(loss.score(*pair), rows) for pair in columns])

    def surplus(answers: Sequence[tuple[Array, Forms]]) -> float:
        means = [data.mean(forms["surplus"], rows) for rows, forms in answers if "surplus" in forms]
        return float(np.mean(means)) if means else 0.0

    return Level(
        size=float(np.mean([len(block.train) for block in fits])),
        predictions=np.stack([forms[loss.output] for forms in validation]),
        train_error=np.maximum(train_error - surplus(training), 0),
        surplus=surplus([(folds[index].test, forms) for forms in validation]),
        validation=validation,
        training=training,
    )


def _one_output(fits: FoldFits, index: int) -> FoldFits:
    levels = {
        count: Level(level.size, level.predictions[..., index], level.train_error[index])
        for count, level in fits.levels.items()
    }
    return FoldFits(fits.fold, levels)
