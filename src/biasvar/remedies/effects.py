"""What a change does to variance, and to the gain from more rows, seen in fits on halves."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from biasvar.remedies.candidates import Group
from biasvar.remedies.predictions import CandidateFits
from biasvar.remedies.ranking import Choice
from biasvar.resampling.splits import Fold, generator, make_blocks
from biasvar.variance import error_and_variance, pair_disagreement

FLATTENING = 0.65
"""On log scales, the slope of a learning curve beyond a fold's size, over its slope up to it."""


@dataclass(frozen=True)
class Effect:
    """A model's variance on a fold, and its error on all the rows as a share of that on a fold."""

    variance: float
    shrinkage: float


def measure_effects(
    fits: CandidateFits, choices: Sequence[Choice], fold: Fold
) -> dict[Choice, Effect]:
    """Refit the choices on the two halves of a fold. The first half's fits are timed."""
    context = fits.context
    blocks = make_blocks(context.data, fold.train, 2, generator(context.random_state, 32))
    halves = [Fold(block, fold.test) for block in blocks]
    members = dict.fromkeys(member for choice in choices for member in choice.members)
    groups = [Group("", [member]) for member in members]
    fits.run(groups, halves, "Measuring the remedies", timed=halves[0])
    effects = {choice: _effect(fits, choice, fold, halves) for choice in choices}
    return {choice: effect for choice, effect in effects.items() if effect}


def variance_change(variance: float, before: Effect, after: Effect) -> float:
    """Return the change in the diagnosis's `variance`, which rests on more fits than `before`."""
    change = after.variance - before.variance
    return change * variance / before.variance if change < 0 else change


def share_at_full_size(share: float, before: Effect, after: Effect) -> float:
    """Return the share of the error that a change removes once both models have all the rows."""
    return 1 - (1 - share) * after.shrinkage / before.shrinkage


def _effect(fits: CandidateFits, choice: Choice, fold: Fold, halves: list[Fold]) -> Effect | None:
    data, loss, rows = fits.context.data, fits.context.loss, fold.test
    predictions = []
    for block in (fold, *halves):
        members = [found for m in choice.members if (found := fits.predictions(m, [block]))]
        if len(members) == len(choice.members):
            predictions.append(choice.combine(members)[loss.output].astype(float))
    if len(predictions) < 3:
        return None
    y, pair = data.y[rows], np.array(predictions[1:])
    errors, variances = error_and_variance(loss, y, pair, data.weights_of(rows))
    if loss.output == "labels":  # Two fits make no vote.
        variances = pair_disagreement(pair) / 4
    error = data.mean(loss.score(y, predictions[0]), rows)
    half_error, half_variance = data.mean(errors, rows), max(data.mean(variances, rows), 0)
    # The error that twice the rows remove is variance, of which they remove at most half.
    variance = np.clip(half_variance - (half_error - error), half_variance / 2, half_variance)
    doublings = np.log2(len(data) / len(fold.train))
    ratio = np.clip(error / half_error, 0.5, 1) if half_error > 0 else 1
    return Effect(float(variance), float(ratio ** (FLATTENING * doublings)))
