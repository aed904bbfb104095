"""Races the reference models over the folds."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from biasvar.engine import Fit
from biasvar.losses import Output
from biasvar.models.recipe import Recipe
from biasvar.models.references.portfolio import Member, portfolio
from biasvar.plans import Fold, generator, make_blocks, sample, within_period_folds
from biasvar.results import Array
from biasvar.stats.stacking import fit_stack
from biasvar.studies.setup import Study

ROWS_TO_JUDGE = 400
"""Validation rows that must be seen before a reference may be dropped."""
SMALLEST_WEIGHT = 0.04


@dataclass(frozen=True, eq=False)
class Race:
    """Out-of-fold predictions of the references that finished.

    `predictions` has shape (3, references, rows[, classes]): the fit on all of a fold's training
    rows, then the fits on its two halves.
    """

    names: list[str]
    rows: Array
    predictions: Array


def race(study: Study, matrix: object) -> Race | None:
    """Fit the portfolio fold by fold, dropping members for which the stack has no use."""
    data = study.data
    if data.time is not None and not sparse.issparse(matrix):
        matrix = np.column_stack([matrix, (data.time - data.time.mean()) / data.time.std()])
    study = replace(study, data=replace(data, X=matrix))
    members = portfolio(data.n_classes, study.loss.name)
    folds = within_period_folds(data, study.random_state)
    opening = int(np.searchsorted(np.cumsum([len(fold.test) for fold in folds]), ROWS_TO_JUDGE)) + 1
    if opening > len(folds) - 2 and len(folds[0].test) < ROWS_TO_JUDGE:
        opening = len(folds)

    first = _run(study, members, folds[:opening], 0)
    if first is None or opening >= len(folds):
        return first
    weights = np.ones(len(first.rows)) if data.weights is None else data.weights[first.rows]
    stack = fit_stack(first.predictions[0], data.y[first.rows], weights, study.loss.name)
    useful = stack.weights >= min(SMALLEST_WEIGHT, stack.weights.max())
    kept = {name: members[name] for name in np.array(first.names)[useful].tolist()}
    rest = _run(study, kept, folds[opening:], opening)
    if rest is None or len(rest.names) < len(kept):
        return first
    predictions = np.concatenate([first.predictions[:, useful], rest.predictions], axis=2)
    return Race(rest.names, np.append(first.rows, rest.rows), predictions)


def _run(study: Study, members: dict[str, Member], folds: list[Fold], start: int) -> Race | None:
    data = study.data
    output: Output = "values" if data.classes is None else "probabilities"
    sets: dict[tuple[int, int], list[Array]] = {}
    fits = []
    for member in members.values():
        recipe = Recipe(member.model, (), (), thread_safe=True)
        for index, fold in enumerate(folds, start):
            key = index, min(member.rows, len(fold.train))
            if key not in sets:
                rng = generator(study.random_state, 7, index)
                train = sample(data, fold.train, member.rows, rng)
                sets[key] = [train, *make_blocks(data, train, 2, rng)]
            fits += [Fit(recipe, rows, (fold.test,), output, 0) for rows in sets[key]]
    outcomes = study.engine.run(data, fits, "Estimating the noise")

    finished = {}
    for name, own in zip(members, np.array_split(np.array(outcomes), len(members)), strict=True):
        if all(outcome.ok for outcome in own):
            finished[name] = [
                np.concatenate([o.predictions[0] for o in own[i::3]]) for i in range(3)
            ]
    if not finished:
        return None
    rows = np.concatenate([fold.test for fold in folds])
    return Race(list(finished), rows, np.swapaxes(list(finished.values()), 0, 1))
