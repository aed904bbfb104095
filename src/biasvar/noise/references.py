"""Fits the reference models on the folds, and on the folds' halves."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from biasvar.estimate import Array
from biasvar.fitting.context import Context
from biasvar.fitting.predictions import Predictions, Request, fit_predict
from biasvar.models.offsets import offset_columns
from biasvar.models.references.matrix import Matrix
from biasvar.models.references.portfolio import Member, portfolio
from biasvar.models.spec import ModelSpec
from biasvar.noise.stacking import fit_stack, mean_target
from biasvar.resampling.blocks import Block, plan_blocks
from biasvar.resampling.splits import Fold, covering, generator, sample

ROWS_TO_JUDGE = 400
"""Validation rows that must be seen before a reference may be dropped."""
ROWS_TO_SCREEN = 5000
"""A half with this many training rows shows which references are worth fitting on the whole."""
ROWS_FOR_HALVES = 3000
"""Validation rows on which the fits on halves are compared."""
SMALLEST_WEIGHT = 0.04


@dataclass(frozen=True, eq=False)
class ReferenceFits:
    """Out-of-fold predictions of the references that finished, for the rows of `folds`.

    Attributes
    ----------
    whole : shape (references, rows[, classes])
        From fits on all of a fold's training rows.
    halves : shape (2, references, the first rows[, classes])
        From fits on its two disjoint halves. None if time ran out first.
    partial
        Whether time ran out before every reference had been tried.
    """

    names: list[str]
    folds: Sequence[Fold]
    whole: Array
    halves: Array | None
    partial: bool = False

    @property
    def rows(self) -> Array:
        return np.concatenate([fold.test for fold in self.folds])


def training_means(context: Context, folds: Sequence[Fold]) -> Array:
    """Return, for each validation row, the mean target of its fold's training rows."""
    data = context.data
    means = [mean_target(data.y[f.train], data.weights_of(f.train), data.n_classes) for f in folds]
    return np.repeat(means, [len(fold.test) for fold in folds], axis=0)


def fit_references(context: Context, matrix: Matrix, folds: Sequence[Fold]) -> ReferenceFits | None:
    """Fit the whole portfolio on a few blocks, then only the members that the stack uses."""
    data, X = context.data, matrix.values
    if data.fit_params and not sparse.issparse(X):
        X = np.column_stack([X, *offset_columns(data)])
    if timed := data.time is not None and not sparse.issparse(X):
        X = np.column_stack([X, (data.time - np.mean(data.time)) / np.std(data.time)])
    context = replace(context, data=replace(data, X=X))
    members = portfolio(data.n_classes, context.loss.objective, coded=matrix.coded, timed=timed)
    wholes = [Block(1, fold.train, (index,)) for index, fold in enumerate(folds)]
    halved = folds[: covering(folds, ROWS_FOR_HALVES)]
    halves = plan_blocks(data, halved, {2: 2}, generator(context.random_state, 7))
    screening = _screening_blocks(folds, wholes, halves)
    with context.runner.share(0.7):
        fits = _fit(context, members, folds, screening)
    if not (names := _finished(fits, members, screening)):
        return None

    partial = not all(fits.outcomes[name, block].ran for name in members for block in screening)
    screened = [folds[index] for block in screening for index in block.folds]
    first = ReferenceFits(names, screened, _joined(fits, names, screening), None, partial)
    y, weights = data.y[first.rows], data.weights_of(first.rows)
    centre = training_means(context, screened)
    weights = np.ones(len(y)) if weights is None else weights
    used = fit_stack(first.whole, y, weights, context.loss, centre).weights
    all_fitted = screening == wholes
    least = min(1e-9 if all_fitted else SMALLEST_WEIGHT, used.max())
    kept = {name: members[name] for name, w in zip(names, used, strict=True) if w >= least}
    fits |= _fit(context, kept, folds, [one for one in halves + wholes if one not in screening])
    if _finished(fits, kept, halves + wholes) != list(kept) or not _paired(halves, len(halved)):
        return first

    # Where all were fitted on every fold, idle ones stay, so that choosing among them is paid for.
    names = names if all_fitted else list(kept)
    whole = _joined(fits, names, wholes)
    pair = np.stack([whole[:, : sum(len(fold.test) for fold in halved)]] * 2)
    for place, name in enumerate(names):
        if name in kept:
            pair[:, place] = _halves_of(fits, name, halves, halved)
    return ReferenceFits(names, folds, whole, pair, partial)


def _screening_blocks(
    folds: Sequence[Fold], wholes: list[Block], halves: list[Block]
) -> list[Block]:
    """Return the blocks on which every member is tried: the first folds, or one large half."""
    opening = covering(folds, ROWS_TO_JUDGE)
    if opening == 1 and len(halves[0].train) >= ROWS_TO_SCREEN:
        return halves[:1]
    return wholes if opening > 3 else wholes[:opening]


def _fit(
    context: Context, members: dict[str, Member], folds: Sequence[Fold], blocks: Sequence[Block]
) -> Predictions[tuple[str, Block]]:
    form = "values" if context.data.classes is None else "probabilities"
    requests = {}
    for name, member in members.items():
        spec = ModelSpec(member.model, (), (), thread_safe=True)
        for block in blocks:
            rng = generator(context.random_state, 7, block.folds[0])
            train = sample(context.data, block.train, member.rows // block.count, rng)
            requests[name, block] = Request(spec, train, block.test(folds), seed=0, forms=(form,))
    return fit_predict(context, requests, "Estimating the noise")


def _finished(
    fits: Predictions[tuple[str, Block]], members: dict[str, Member], blocks: Sequence[Block]
) -> list[str]:
    return [name for name in members if all((name, block) in fits for block in blocks)]


def _paired(halves: Sequence[Block], folds: int) -> bool:
    return sum(len(block.folds) for block in halves) == 2 * folds


def _only_form(fits: Predictions[tuple[str, Block]], name: str, block: Block) -> Array:
    return next(iter(fits[name, block].validation.values()))


def _joined(
    fits: Predictions[tuple[str, Block]], names: Sequence[str], blocks: Sequence[Block]
) -> Array:
    return np.array(
        [np.concatenate([_only_form(fits, n, block) for block in blocks]) for n in names]
    )


def _halves_of(
    fits: Predictions[tuple[str, Block]], name: str, halves: Sequence[Block], folds: Sequence[Fold]
) -> Array:
    by_fold = [
        [_only_form(fits, name, b)[b.in_fold(folds, index)] for b in halves if index in b.folds]
        for index in range(len(folds))
    ]
    return np.hstack(by_fold)
