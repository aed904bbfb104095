"""The one set of fits behind the decomposition and the learning curve.

For each validation fold a model is fitted on the rest, on its two disjoint halves and on its four
disjoint quarters. Disjoint blocks are independent training sets, so the spread of their
predictions is an unbiased variance at that size.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NoReturn

import numpy as np

from biasvar.estimate import Array
from biasvar.exceptions import EVERY_FIT_FAILED, BudgetError, FitError, describe
from biasvar.fitting.context import Context
from biasvar.fitting.worker import Fit, Outcome
from biasvar.models.paths.direct import quickest_procedure
from biasvar.models.paths.thinning import Thinned, enough_trees
from biasvar.models.spec import ModelSpec
from biasvar.resampling.splits import Fold, generator, make_blocks

PARTS = {1: 1, 2: 2, 4: 4}
"""Into how many blocks the training rows are cut, and how many of those blocks are fitted."""
CURVE = {**PARTS, 8: 1, 16: 1}
SMALLEST_CURVE_BLOCK = 20
TRAINING_ROWS_SCORED = 1000


@dataclass(frozen=True, eq=False)
class Level:
    """The fits on blocks of one size; `predictions` has the fits along its first axis."""

    size: float
    predictions: Array
    train_error: Array
    """The mean loss on training rows, for each output."""
    surplus: float = 0.0
    """What thinning a forest added to the fits' mean loss, and to their variance."""


@dataclass(frozen=True, eq=False)
class FoldFits:
    """One validation fold, with a `Level` for each number of blocks."""

    fold: Fold
    levels: dict[int, Level]


@dataclass(frozen=True, eq=False)
class BlockFits:
    """Folds that were fitted, and the outcome of every fit without its predictions."""

    folds: list[FoldFits] = field(default_factory=list)
    outcomes: list[Outcome] = field(default_factory=list)

    def __add__(self, other: "BlockFits") -> "BlockFits":
        return BlockFits(self.folds + other.folds, self.outcomes + other.outcomes)

    @property
    def failures(self) -> dict[str, int]:
        """How many fits failed with each cause."""
        errors = [outcome.error for outcome in self.outcomes if outcome.error is not None]
        return dict(Counter(map(describe, errors)).most_common())

    @property
    def warnings(self) -> dict[str, int]:
        """How many fits gave each warning."""
        return dict(Counter(w for outcome in self.outcomes for w in outcome.warnings).most_common())

    def output(self, index: int) -> "BlockFits":
        """Return the predictions of one of several targets."""
        return replace(self, folds=[_one_output(trial, index) for trial in self.folds])


def fit_blocks(
    context: Context,
    spec: ModelSpec,
    folds: Sequence[Fold],
    *,
    layout: dict[int, int] = PARTS,
    repeat: int = 0,
    score_training: bool = True,
    stage: str = "Fitting the model",
) -> BlockFits:
    """Fit the blocks of `layout` in each fold. A fold whose largest fit is missing is dropped."""
    procedure = quickest_procedure(spec.model, context.data.X)
    validated = sum(len(fold.test) for fold in folds)
    trees = enough_trees(spec.model, context.loss, context.data.y, validated)
    fits: list[Fit] = []
    places: list[tuple[int, int]] = []
    for index, fold in enumerate(folds):
        for count, wanted in layout.items():
            if count not in PARTS and len(fold.train) < count * SMALLEST_CURVE_BLOCK:
                continue
            rng = generator(context.random_state, 6, repeat, index, count)
            for number, block in enumerate(
                make_blocks(context.data, fold.train, count, rng)[:wanted]
            ):
                scored = block[:: -(-len(block) // TRAINING_ROWS_SCORED)]
                queries = (fold.test, scored) if score_training and number == 0 else (fold.test,)
                seed = int(rng.integers(2**31))
                way = Thinned(trees, seed) if trees and count > 1 else procedure
                fits.append(Fit(spec, block, queries, context.loss.output, seed, way))
                places.append((index, count))
    outcomes = context.runner.run(context.data, fits, stage)

    done: list[dict[int, list[tuple[Fit, Outcome]]]] = [{} for _ in folds]
    for (index, count), fit, outcome in zip(places, fits, outcomes, strict=True):
        if outcome.ok:
            done[index].setdefault(count, []).append((fit, outcome))
    trials = [
        FoldFits(fold, {count: _level(context, pairs) for count, pairs in levels.items()})
        for fold, levels in zip(folds, done, strict=True)
        if 1 in levels
    ]
    ran = [outcome for outcome in outcomes if outcome.ok or outcome.error is not None]
    return BlockFits(trials, [replace(outcome, predictions=[]) for outcome in ran])


def raise_failure(outcomes: Sequence[Outcome]) -> NoReturn:
    """Explain why too few fits succeeded."""
    errors = [outcome.error for outcome in outcomes if outcome.error is not None]
    if not errors:
        raise BudgetError(
            f"Fitting was stopped with {len(outcomes)} of its fits done, too few for an answer. "
            "Allow more time, or pass fewer rows."
        )
    if len(errors) == len(outcomes):
        errors[0].add_note(EVERY_FIT_FAILED)
        raise errors[0]
    raise FitError(
        f"{len(errors)} of {len(outcomes)} fits failed, which leaves too few for an answer. "
        f"The first cause was {describe(errors[0])}"
    ) from errors[0]


def _level(context: Context, pairs: list[tuple[Fit, Outcome]]) -> Level:
    data = context.data
    train_error = np.full(data.y.shape[1:], np.nan)
    if scored := [(fit.queries[1], outcome) for fit, outcome in pairs if len(fit.queries) > 1]:
        rows = np.concatenate([rows for rows, _ in scored])
        y, predicted = data.y[rows], np.concatenate([o.predictions[1] for _, o in scored])
        columns = zip(y.T, predicted.T, strict=True) if y.ndim > 1 else [(y, predicted)]
        train_error = np.array([data.mean(context.loss.score(*pair), rows) for pair in columns])
    size = float(np.mean([len(fit.train) for fit, _ in pairs]))
    predictions = np.stack([outcome.predictions[0] for _, outcome in pairs])
    train_error = np.maximum(train_error - _surplus(context, pairs, 1), 0)
    return Level(size, predictions, train_error, _surplus(context, pairs, 0))


def _surplus(context: Context, pairs: list[tuple[Fit, Outcome]], query: int) -> float:
    means = [
        context.data.mean(outcome.predictions[len(fit.queries) + query], fit.queries[query])
        for fit, outcome in pairs
        if isinstance(fit.procedure, Thinned) and query < len(fit.queries)
    ]
    return float(np.mean(means)) if means else 0.0


def _one_output(trial: FoldFits, index: int) -> FoldFits:
    levels = {
        count: Level(level.size, level.predictions[..., index], level.train_error[index])
        for count, level in trial.levels.items()
    }
    return FoldFits(trial.fold, levels)
