"""What a change gains on rows that did not choose it, and from which part of the error."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from biasvar.decomposition.blocks import PARTS, BlockFits, FoldFits, Level
from biasvar.decomposition.measurement import Measurement
from biasvar.decomposition.parts import Assessment
from biasvar.estimate import Array, Estimate
from biasvar.remedies.candidates import Candidate, Group
from biasvar.remedies.predictions import CandidateFits
from biasvar.remedies.ranking import Choice, Ranking
from biasvar.remedies.scoring import Forms, at_rows, joined
from biasvar.resampling.splits import Fold, generator, make_blocks

FINAL_FIT_DOUBT = 1.2
"""Widens the intervals for the luck of the one fit that the user will make, which resampling rows
cannot see. Without it, they covered 29 of 34 true gains in the tuning worlds."""


@dataclass(frozen=True)
class Gain:
    """The fall in the loss, that as a share of the error, and the gain in what is optimised."""

    loss: Estimate
    share: Estimate
    goal: Estimate


@dataclass(frozen=True, eq=False)
class Judge:
    """Scores each part of the final's rows with the choice that the other parts would make."""

    final: Ranking
    parts: Array
    original: Candidate

    def of_group(self, group: Group) -> Gain:
        """Return a group's gain. Its setting is chosen without the rows that are scored."""
        return self._gain(dict.fromkeys(self._without, group))

    def of_winner(self) -> Gain | None:
        """Return the winner's gain on rows that had no say in choosing it."""
        winners = {
            part: rest.winner for part, rest in self._without.items() if part and rest.choices
        }
        return self._gain(winners) if winners else None

    @cached_property
    def _without(self) -> dict[int, Ranking]:
        parts = np.unique(self.parts).tolist()
        if len(parts) == 1:
            return {0: self.final}
        return {part: self.final.on(self.parts != part) for part in parts}

    def _gain(self, chosen: dict[int, Group]) -> Gain:
        goal, own = self.final.fits.goal, self.final.predictions[self.original]
        places = {part: np.flatnonzero(self.parts == part) for part in chosen}
        new = joined(
            [at_rows(self._predictions(p, group), places[p]) for p, group in chosen.items()]
        )
        every = np.concatenate(list(places.values()))
        old, rows = at_rows(own, every), self.final.rows[every]
        before, after = (
            goal.context.resampler.mean(rows, goal.losses(g, rows)) for g in (old, new)
        )
        share = np.divide(before - after, before, out=np.zeros_like(before), where=before > 0)
        aimed = goal.gain(old, new, rows) if goal.metric else before - after
        widened = (d[0] + FINAL_FIT_DOUBT * (d - d[0]) for d in (before - after, share, aimed))
        loss, part, aim = map(Estimate.from_draws, widened)
        return Gain(loss, replace(part, high=min(part.high, 1.0)), aim)

    def _predictions(self, part: int, group: Group) -> Forms:
        choice = self._without[part].choices.get(group)
        return (
            self.final.predictions_of(choice) if choice else self.final.predictions[self.original]
        )


LARGE_FOLD = 4_000
"""From here halves show the variance without quarters, and a half's time gives the whole's."""


@dataclass(frozen=True)
class Effect:
    """A model's variance on all the rows, and its error there as a share of that on a fold."""

    variance: float
    shrinkage: float


def measure_effects(
    fits: CandidateFits, choices: Sequence[Choice], fold: Fold
) -> dict[Choice, Effect]:
    """Refit each choice on one fold's halves and quarters, the same ones for all."""
    context = fits.context
    rng = generator(context.random_state, 32)
    large = len(fold.train) > LARGE_FOLD
    blocks = {
        count: [
            Fold(block, fold.test) for block in make_blocks(context.data, fold.train, count, rng)
        ]
        for count in list(PARTS)[: 2 if large else None]
    } | {1: [fold]}
    members = dict.fromkeys(member for choice in choices for member in choice.members)
    # A member that shared a fit has no time of its own yet.
    if large:
        fits.timed.add(blocks[2][0])
    else:
        for member in members:
            if not fits.seconds(member):
                fits.forget(member, fold)
    every = [block for level in blocks.values() for block in level]
    fits.run([Group("", [member]) for member in members], every, "Measuring the remedies")
    effects = {choice: _effect(fits, choice, blocks) for choice in choices}
    return {choice: effect for choice, effect in effects.items() if effect}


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


def _effect(fits: CandidateFits, choice: Choice, blocks: dict[int, list[Fold]]) -> Effect | None:
    context, levels = fits.context, {}
    for count, folds in blocks.items():
        predictions = []
        for fold in folds:
            members = [made for m in choice.members if (made := fits.predictions(m, [fold]))]
            if len(members) == len(choice.members):
                predictions.append(choice.combine(members)[context.loss.output].astype(float))
        if len(predictions) == count:
            size = float(np.mean([len(fold.train) for fold in folds]))
            levels[count] = Level(size, np.stack(predictions), np.array(np.nan))
    if len(levels) < len(blocks):
        return None
    found = Measurement(
        context, choice.members[0].origin, BlockFits([FoldFits(blocks[1][0], levels)])
    )
    on_fold = found.draws(found.by_size[1][0])[0]
    return Effect(float(found.variance[0]), float(found.error[0] / on_fold) if on_fold else 1.0)
