"""Races the reference models over the folds."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from biasvar.estimate import Array
from biasvar.fitting.context import Context
from biasvar.fitting.worker import Fit, Outcome
from biasvar.losses import Output
from biasvar.models.references.portfolio import Member, portfolio
from biasvar.models.spec import ModelSpec
from biasvar.noise.stacking import fit_stack
from biasvar.resampling.splits import (
    Fold,
    covering,
    generator,
    make_blocks,
    sample,
    within_period_folds,
)

ROWS_TO_JUDGE = 400
"""Validation rows that must be seen before a reference may be dropped."""
ROWS_FOR_VARIANCE = 1500
"""Validation rows on which the fits on halves are compared."""
SMALLEST_WEIGHT = 0.04
STAGE = "Estimating the noise"


@dataclass(frozen=True, eq=False)
class Race:
    """Out-of-fold predictions of the references that finished.

    Attributes
    ----------
    whole : shape (references, rows[, classes])
        From fits on all of a fold's training rows.
    halves : shape (2, references, the first rows[, classes])
        From fits on its two disjoint halves. None if time ran out first.
    """

    names: list[str]
    rows: Array
    whole: Array
    halves: Array | None


def race(context: Context, matrix: Any) -> Race | None:
    """Fit the whole portfolio on the first folds, then only the members that the stack uses."""
    data = context.data
    if data.time is not None and not sparse.issparse(matrix):
        matrix = np.column_stack([matrix, (data.time - data.time.mean()) / data.time.std()])
    track = _Track(
        replace(context, data=replace(data, X=matrix)),
        within_period_folds(data, context.random_state),
    )
    members = portfolio(data.n_classes, context.loss.name)
    count = len(track.folds)
    opening = covering(track.folds, ROWS_TO_JUDGE)
    opening = count if opening > 3 else opening
    with context.runner.share(0.7):
        first = track.run(members, [(index, 0) for index in range(opening)])
    if not first:
        return None

    rows = track.rows(opening)
    whole = np.array([np.concatenate(predictions) for predictions in first.values()])
    weights = np.ones(len(rows)) if data.weights is None else data.weights[rows]
    found = fit_stack(whole, data.y[rows], weights, context.loss.name).weights
    least = min(SMALLEST_WEIGHT, found.max()) if opening < count else 1e-9
    kept = {name: members[name] for name, w in zip(first, found, strict=True) if w >= least}
    halved = covering(track.folds, ROWS_FOR_VARIANCE)
    sets = [(index, half) for index in range(halved) for half in (1, 2)]
    second = track.run(kept, sets + [(index, 0) for index in range(opening, count)])
    if len(second) < len(kept):
        return Race(list(first), rows, whole, None)

    # Where every fold has been run, idle members stay, so that choosing among them is paid for.
    names = list(kept if opening < count else first)
    wholes = [first[name] + second.get(name, [])[len(sets) :] for name in names]
    halves = [
        [
            second[name][half : len(sets) : 2] if name in second else first[name][:halved]
            for name in names
        ]
        for half in (0, 1)
    ]
    return Race(names, track.rows(count), _joined(wholes), np.array([*map(_joined, halves)]))


def _joined(by_member: list[list[Array]]) -> Array:
    return np.array([np.concatenate(by_fold) for by_fold in by_member])


@dataclass(frozen=True)
class _Track:
    context: Context
    folds: list[Fold]

    def rows(self, folds: int) -> Array:
        return np.concatenate([fold.test for fold in self.folds[:folds]])

    def run(
        self, members: dict[str, Member], sets: Sequence[tuple[int, int]]
    ) -> dict[str, list[Array]]:
        """Fit each member on each (fold, part); part 0 is the whole. Return those that finish."""
        data = self.context.data
        output: Output = "values" if data.classes is None else "probabilities"
        parts: dict[tuple[int, int], list[Array]] = {}
        fits = []
        for member in members.values():
            spec = ModelSpec(member.model, (), (), thread_safe=True)
            for index, part in sets:
                fold = self.folds[index]
                key = index, min(member.rows, len(fold.train))
                if key not in parts:
                    rng = generator(self.context.random_state, 7, index)
                    train = sample(data, fold.train, member.rows, rng)
                    parts[key] = [train, *make_blocks(data, train, 2, rng)]
                fits.append(Fit(spec, parts[key][part], (fold.test,), output, 0))
        outcomes = iter(self.context.runner.run(data, fits, STAGE))
        own: dict[str, list[Outcome]] = {name: [next(outcomes) for _ in sets] for name in members}
        return {
            name: [outcome.predictions[0] for outcome in done]
            for name, done in own.items()
            if all(outcome.ok for outcome in done)
        }
