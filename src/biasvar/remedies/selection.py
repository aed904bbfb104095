"""Chooses the winner among the finalists, and measures gains on rows that had no say."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from biasvar.estimate import Array, Estimate
from biasvar.models.training import Forms
from biasvar.remedies.candidates import Candidate, Group
from biasvar.remedies.ranking import Choice, Ranking, at_rows
from biasvar.remedies.scoring import Goal
from biasvar.resampling.paired import paired_difference, widened

CLOSE = 0.03
"""A model that is easier to ship may have this much more error than the best, if that is not
measurable."""
SIMULTANEOUS = ndtri(0.05 / 20) / ndtri(0.05)
"""Stretches a 90% interval so that its lower end holds for twenty changes at once (Bonferroni)."""


@dataclass(frozen=True, eq=False)
class Scores:
    """One model's predictions for `rows`, and draws of how good they are. Lower is better."""

    goal: Goal
    predictions: Forms
    rows: Array

    @cached_property
    def loss(self) -> Array:
        losses = self.goal.losses(self.predictions, self.rows)
        return self.goal.context.resampler.mean(self.rows, losses)

    @cached_property
    def cost(self) -> float:
        return self.goal.cost(self.predictions, self.rows)

    @cached_property
    def costs(self) -> Array:
        metric = self.goal.context.metric
        return self.loss if metric is None else -metric.draws(self.predictions, self.rows)

    def beats(self, other: "Scores") -> bool:
        """Say whether the cost is measurably below another model's."""
        return self.cost < other.cost and _above_zero(paired_difference(other.costs, self.costs))

    def beats_in_loss(self, other: "Scores") -> bool:
        return _above_zero(paired_difference(other.loss, self.loss))


@dataclass(frozen=True, eq=False)
class Gain:
    """Draws of the share of the loss that a change removes, and of the rise in any metric."""

    share: Array
    metric: Array | None

    @classmethod
    def of(cls, pairs: Sequence[tuple[Scores, Scores]]) -> "Gain":
        """Pool the scores of the user's model and of the changed one on some sets of rows."""
        sizes = [len(old.rows) for old, _ in pairs]
        before, after = np.average([(old.loss, new.loss) for old, new in pairs], 0, sizes)
        share = np.divide(before - after, before, np.zeros_like(before), where=before > 0)
        rise = None
        if pairs[0][0].goal.context.metric is not None:
            rises = [paired_difference(old.costs, new.costs) for old, new in pairs]
            rise = np.average(np.nan_to_num(rises), 0, sizes)
        return cls(np.minimum(widened(share), 1), rise)

    @property
    def optimised(self) -> Array:
        return self.share if self.metric is None else self.metric

    @property
    def measurable(self) -> bool:
        return _above_zero(self.optimised)

    def supported_by(self, seen: "Gain") -> "Gain":
        """Raise a held-out gain to what the gain on all the rows proves, however it was chosen.

        A few wild rows among those held out could otherwise hide a large gain.
        """

        def raised(held_out: Array, overall: Array) -> Array:
            gain = Estimate.from_draws(overall)
            least = gain.value - SIMULTANEOUS * (gain.value - gain.low)
            return np.maximum(held_out, least) if least > 0 and held_out[0] > 0 else held_out

        rise = None if self.metric is None else raised(self.metric, seen.optimised)
        return Gain(raised(self.share, seen.share), rise)

    def discounted(self, seen: "Gain", held_out: "Gain") -> "Gain":
        """Take off, in proportion, what the winner's gain lost on rows that did not choose it."""

        def lowered(own: Array, before: Array, after: Array) -> Array:
            part = np.clip(own[0] / before[0], 0, 1) if before[0] else 0
            return np.asarray(own - part * (before[0] - after[0]))

        rise = lowered(self.optimised, seen.optimised, held_out.optimised)
        share = np.minimum(lowered(self.share, seen.share, held_out.share), 1)
        return Gain(share, None if self.metric is None else rise)


@dataclass(frozen=True, eq=False)
class Selection:
    """The finalists, cross-fitted: each part of the rows gets the setting that the others choose.

    Attributes
    ----------
    parts
        A number for each of the ranking's rows. Only part 0 was used in screening.
    """

    ranking: Ranking
    parts: Array
    original: Candidate
    _scores: dict[tuple[Group | None, int | None], Scores] = field(default_factory=dict)

    def gain(self, group: Group) -> Gain:
        return Gain.of([(self.scores(None), self.scores(group))])

    def held_out_gain(self) -> Gain | None:
        """Score each part but the screening's with the winner that the other rows would choose."""
        if len(self._without) == 1:
            return None
        won = defaultdict(list)
        for part in filter(None, self._without):
            won[self.winner(without=part)].append(part)
        masks = {winner: np.isin(self.parts, parts) for winner, parts in won.items()}
        return Gain.of([(self._on(None, where), self._on(g, where)) for g, where in masks.items()])

    def winner(self, without: int | None = None) -> Group:
        """Return the change that is easiest to ship among those about as good as the best.

        It must beat the user's model measurably if the best does, and no other change may beat it
        measurably in both the metric and the loss.
        """
        ranking, choices = self._without.get(without, self.ranking), self.ranking.choices
        broken = {group: len(ranking.broken(choice)) for group, choice in choices.items()}
        scores = {g: self.scores(g, without) for g in choices if broken[g] == min(broken.values())}
        own = self.scores(None, without)
        best = min(scores.values(), key=lambda one: (one.cost, one.loss[0]))
        most = best.cost + CLOSE * abs(best.goal.error(best.cost))

        def acceptable(one: Scores) -> bool:
            return one is best or (
                one.cost <= most
                and not best.beats(one)
                and (one.beats(own) or not best.beats(own))
                and not any(
                    rival.beats_in_loss(one) and rival.beats(one) for rival in scores.values()
                )
            )

        preferred = sorted(scores, key=lambda g: (choices[g].candidate.burden, scores[g].cost))
        return next(group for group in preferred if acceptable(scores[group]))

    def scores(self, group: Group | None, without: int | None = None) -> Scores:
        """Score a group, or the user's model for None, on all the parts or all but one."""
        if (group, without) not in self._scores:
            counted = self._without.get(without, self.ranking).counted
            self._scores[group, without] = self._on(group, counted)
        return self._scores[group, without]

    def worth_showing(self) -> list[Group]:
        """Return the best change in the family and the best standard model of another.

        Then come the changes that improve on the user's model, and on any that they build on.
        """
        choices = self.ranking.choices
        ranked = {
            g: choices[g].candidate for g in sorted(choices, key=lambda g: self.scores(g).cost)
        }
        shown = [group for group, one in ranked.items() if one.keeps_family][:1]
        shown += [group for group, one in ranked.items() if one.is_standard_alternative][:1]
        for group, one in ranked.items():
            padded = any(
                ranked[other].phrases.items() <= one.phrases.items()
                and self.scores(other).cost <= self.scores(group).cost
                for other in shown
            )
            if not padded and self.scores(group).cost < self.scores(None).cost:
                shown.append(group)
        return shown

    def _on(self, group: Group | None, where: Array) -> Scores:
        predictions = at_rows(self._cross_fitted[group], where)
        return Scores(self.ranking.fits.goal, predictions, self.ranking.rows[where])

    @cached_property
    def _without(self) -> dict[int | None, Ranking]:
        parts = np.unique(self.parts).tolist()
        if len(parts) == 1:
            return {parts[0]: self.ranking}
        return {part: self.ranking.on(self.parts != part) for part in parts}

    @cached_property
    def _cross_fitted(self) -> dict[Group | None, Forms]:
        order = np.argsort(np.argsort(self.parts, kind="stable"))
        found: dict[Group | None, Forms] = {None: self.ranking.predictions[self.original]}
        for group, overall in self.ranking.choices.items():
            by_part = []
            for part, others in self._without.items():
                # Where the other rows would blend nothing, they would keep the best member.
                choice = others.choices.get(group) or Choice(overall.members[:1])
                by_part.append(others.predictions_of(choice, self.parts == part))
            found[group] = at_rows(_joined(by_part), order)
        return found


def _joined(parts: list[Forms]) -> Forms:
    forms = [form for form in parts[0] if all(form in part for part in parts)]
    return {form: np.concatenate([part[form] for part in parts]) for form in forms}


def _above_zero(draws: Array) -> bool:
    return Estimate.from_draws(draws).low > 0
