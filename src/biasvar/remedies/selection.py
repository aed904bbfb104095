"""Chooses the winner among the finalists, and measures gains on rows that had no say."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from biasvar.estimate import Array, Estimate
from biasvar.models.training import Forms
from biasvar.remedies.candidates import Group
from biasvar.remedies.ranking import Choice, Ranking, at_rows
from biasvar.remedies.scoring import Scores, above_zero
from biasvar.resampling.bootstrap import paired_difference, widened

CLOSE = 0.03
"""A model that is easier to ship may have this much more error than the best, if that is not
measurable."""
SIMULTANEOUS = ndtri(0.05 / 20) / ndtri(0.05)
"""Stretches a 90% interval so that its lower end holds for twenty changes at once (Bonferroni)."""
SMALLEST_GAIN = 0.005
"""A change that removes less than this share of the error is not worth making."""


@dataclass(frozen=True, eq=False)
class Gain:
    """Draws of the share of the loss that a change removes, and of the rise in any metric."""

    share: Array
    metric: Array | None

    @classmethod
    def of(cls, pairs: Sequence[tuple[Scores, Scores]]) -> "Gain":
        """Pool the scores of the user's model and of the changed one on some sets of rows."""
        sizes = [len(old.rows) for old, _ in pairs]
        losses = [(old.loss_draws, new.loss_draws) for old, new in pairs]
        before, after = np.average(losses, 0, sizes)
        share = np.divide(before - after, before, np.zeros_like(before), where=before > 0)
        rise = None
        if pairs[0][0].context.metric is not None:
            rises = [paired_difference(old.cost_draws, new.cost_draws) for old, new in pairs]
            rise = np.average(np.nan_to_num(rises), 0, sizes)
        return cls(np.minimum(widened(share), 1), rise)

    @property
    def optimised(self) -> Array:
        return self.share if self.metric is None else self.metric

    @property
    def worthwhile(self) -> bool:
        large = self.metric is not None or self.share[0] >= SMALLEST_GAIN
        return large and above_zero(self.optimised)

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


class Selection:
    """The finalists, cross-fitted: each part of the rows gets the setting that the others choose.

    `parts` has a number for each of the ranking's rows. Only part 0 was used in screening. As a
    group, None stands for the user's own model.
    """

    def __init__(self, ranking: Ranking, parts: Array) -> None:
        self.ranking, self.parts, self.context = ranking, parts, ranking.fits.context
        self._settings: dict[int, dict[Group, Choice]] = {}
        self._eligible: dict[int, list[Group]] = {}
        for part in (numbers := np.unique(parts).tolist()):
            others = ranking.on(parts != part) if len(numbers) > 1 else ranking
            self._settings[part], self._eligible[part] = others.choices, self._within_limits(others)
        self._predictions: dict[Group | None, Forms] = {
            None: ranking.predictions[ranking.fits.profile.original],
            **{group: self._cross_fitted(group) for group in ranking.choices},
        }
        self.scores = self._scores(np.ones(len(parts), dtype=bool))
        self.winner = self._winner(self._within_limits(ranking), self.scores)

    def gain(self, group: Group) -> Gain:
        return Gain.of([(self.scores[None], self.scores[group])])

    def held_out_gain(self) -> Gain | None:
        """Score each part but the screening's with the winner that the other rows would choose."""
        if len(self._eligible) == 1:
            return None
        won = defaultdict(list)
        for part, eligible in self._eligible.items():
            if part != 0:
                won[self._winner(eligible, self._scores(self.parts != part))].append(part)
        scores = {winner: self._scores(np.isin(self.parts, parts)) for winner, parts in won.items()}
        return Gain.of([(one[None], one[winner]) for winner, one in scores.items()])

    def worth_showing(self) -> list[Group]:
        """Return the best change in the family and the best standard model of another.

        Then come the changes that improve on the user's model, and on any that they build on.
        """
        choices, scores = self.ranking.choices, self.scores
        ranked = {g: choices[g].candidate for g in sorted(choices, key=lambda g: scores[g].cost)}
        shown = [group for group, one in ranked.items() if one.keeps_family][:1]
        shown += [group for group, one in ranked.items() if one.is_standard_alternative][:1]
        for group, one in ranked.items():
            padded = any(
                ranked[other].phrases.items() <= one.phrases.items()
                and scores[other].cost <= scores[group].cost
                for other in shown
            )
            if not padded and scores[group].cost < scores[None].cost:
                shown.append(group)
        return shown

    def _within_limits(self, ranking: Ranking) -> list[Group]:
        """Return the changes that break the fewest limits on a ranking's rows."""
        broken = {g: len(ranking.broken(choice)) for g, choice in self.ranking.choices.items()}
        return [group for group in broken if broken[group] == min(broken.values())]

    def _winner(self, eligible: list[Group], scores: dict[Group | None, Scores]) -> Group:
        """Return the change that is easiest to ship among those about as good as the best.

        It must beat the user's model measurably if the best does, and no other change may beat it
        measurably in both the metric and the loss.
        """
        choices, own, metric = self.ranking.choices, scores[None], self.context.metric
        rivals = {group: scores[group] for group in eligible}
        best = min(rivals.values(), key=lambda one: (one.cost, one.loss))
        perfect = 0 if metric is None else -metric.best

        def acceptable(one: Scores) -> bool:
            return one is best or (
                one.cost <= best.cost + CLOSE * abs(best.cost - perfect)
                and not best.beats(one)
                and (one.beats(own) or not best.beats(own))
                and not any(r.beats_in_loss(one) and r.beats(one) for r in rivals.values())
            )

        preferred = sorted(rivals, key=lambda g: (choices[g].candidate.burden, rivals[g].cost))
        return next(group for group in preferred if acceptable(rivals[group]))

    def _scores(self, where: Array) -> dict[Group | None, Scores]:
        return {
            group: Scores(self.context, at_rows(predictions, where), self.ranking.rows[where])
            for group, predictions in self._predictions.items()
        }

    def _cross_fitted(self, group: Group) -> Forms:
        # Where the other rows would blend nothing, they would keep the best member.
        unblended = Choice(self.ranking.choices[group].members[:1])
        by_part = []
        for part, choices in self._settings.items():
            predictions = self.ranking.predictions_of(choices.get(group, unblended))
            by_part.append(at_rows(predictions, self.parts == part))
        order = np.argsort(np.argsort(self.parts, kind="stable"))
        forms = [form for form in by_part[0] if all(form in part for part in by_part)]
        return {form: np.concatenate([part[form] for part in by_part])[order] for form in forms}
