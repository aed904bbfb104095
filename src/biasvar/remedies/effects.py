"""What a change does to variance, and to the error of a fit on all the rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from biasvar.decomposition.blocks import PARTS, BlockFits, FoldFits, Level
from biasvar.decomposition.measurement import Measurement
from biasvar.decomposition.parts import Assessment
from biasvar.estimate import Estimate
from biasvar.remedies.arena import Arena
from biasvar.remedies.candidate import Idea
from biasvar.remedies.judging import Gain
from biasvar.remedies.standings import Pick
from biasvar.resampling.splits import Fold, generator, make_blocks

LARGE_FOLD = 4_000
"""From here halves show the variance without quarters, and a half's time gives the whole's."""


@dataclass(frozen=True)
class Effect:
    """A model's variance on all the rows, and its error there as a share of that on a fold."""

    variance: float
    shrinkage: float


def measure_effects(arena: Arena, picks: Sequence[Pick], fold: Fold) -> dict[Pick, Effect]:
    """Refit each pick on one fold's halves and quarters, the same ones for all."""
    context = arena.context
    rng = generator(context.random_state, 32)
    large = len(fold.train) > LARGE_FOLD
    blocks = {
        count: [
            Fold(block, fold.test) for block in make_blocks(context.data, fold.train, count, rng)
        ]
        for count in list(PARTS)[: 2 if large else None]
    } | {1: [fold]}
    members = dict.fromkeys(member for pick in picks for member in pick.members)
    # A member that shared a fit has no time of its own yet.
    if large:
        arena.timed.add(blocks[2][0])
    else:
        for member in members:
            if not arena.seconds(member):
                arena.forget(member, fold)
    every = [block for level in blocks.values() for block in level]
    arena.run([Idea("", [member]) for member in members], every, "Measuring the remedies")
    effects = {pick: _effect(arena, pick, blocks) for pick in picks}
    return {pick: effect for pick, effect in effects.items() if effect}


def variance_change(
    assessment: Assessment, before: Effect | None, after: Effect | None, gain: Estimate
) -> float | None:
    """Return the change in variance, such that neither of the diagnosis's parts goes negative."""
    if after is None:
        return None
    bias, variance = float(assessment.parts.bias[0]), float(assessment.parts.variance[0])
    change = after.variance - (before.variance if before else variance)
    if before and change < 0 < before.variance:
        # The diagnosis measured the user's model on more folds, so keep its figure as the scale.
        change *= variance / before.variance
    if assessment.floor is not None:
        change = min(change, bias - gain.value)
    return max(change, -variance)


def at_full_size(gain: Gain, assessment: Assessment, effect: Effect | None, rows: int) -> Gain:
    """Both models improve with the rows that validated, the one with more variance by more."""
    found, share = assessment.found, gain.share.value
    on_fold = found.measured.error[0, 0]
    if gain.loss.low <= 0 or effect is None or on_fold <= 0 or rows < found.size(1) / 1.5:
        return gain
    own = float(found.error[0] / on_fold)
    kept = float(np.clip((own - (1 - share) * effect.shrinkage) / share, 0.4, 1.1))
    return Gain(
        _scaled(gain.loss, kept),
        _scaled(gain.share, min(kept / own, 1 / gain.share.high)),
        gain.goal,
    )


def _scaled(estimate: Estimate, factor: float) -> Estimate:
    """The correction is rough, so the interval keeps its reach above the value."""
    value = estimate.value * factor
    return Estimate(value, estimate.low * factor, value + estimate.high - estimate.value)


def _effect(arena: Arena, pick: Pick, blocks: dict[int, list[Fold]]) -> Effect | None:
    context, levels = arena.context, {}
    for count, folds in blocks.items():
        predictions = []
        for fold in folds:
            guesses = [made for m in pick.members if (made := arena.guesses(m, [fold]))]
            if len(guesses) == len(pick.members):
                predictions.append(pick.combine(guesses)[context.loss.output].astype(float))
        if len(predictions) == count:
            size = float(np.mean([len(fold.train) for fold in folds]))
            levels[count] = Level(size, np.stack(predictions), np.array(np.nan))
    if len(levels) < len(blocks):
        return None
    found = Measurement(
        context, pick.members[0].origin, BlockFits([FoldFits(blocks[1][0], levels)])
    )
    on_fold = found.draws(found.by_size[1][0])[0]
    return Effect(float(found.variance[0]), float(found.error[0] / on_fold) if on_fold else 1.0)
