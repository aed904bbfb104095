"""Ranks candidates on some validation rows, and blends the best of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from biasvar.estimate import Array
from biasvar.losses import LOSSES
from biasvar.models.estimators import blend_probabilities, blend_values
from biasvar.noise.stacking import fit_stack
from biasvar.remedies.candidates import Candidate, Group
from biasvar.remedies.other_families import blend_of
from biasvar.remedies.predictions import CandidateFits
from biasvar.remedies.scoring import Forms, at_rows, completed
from biasvar.resampling.splits import Fold

BLEND = Group("blend", ())
MOST_MEMBERS = 4
LIGHTEST_MEMBER = 0.06
"""A member with less than this share of the weight is not worth its fit."""
WORTH_A_NEW_FAMILY = 0.005
WORTH_A_BLEND = 0.01
"""The shares of the cost by which each must win to be chosen."""
BLEND_DOUBT = 0.5
"""A blend's weights were fitted to these rows, so it also gives up this many standard errors."""


@dataclass(frozen=True, eq=False)
class Choice:
    """A group at its best setting: one candidate, or a blend of several."""

    members: Sequence[Candidate]
    weights: Sequence[float] = ()
    constant: Array | None = None
    classes: int = 0
    bounds: tuple[Array, Array] | None = None

    @cached_property
    def candidate(self) -> Candidate:
        if self.constant is None:
            return self.members[0]
        return blend_of(self.members, self.weights, self.classes, self.bounds is not None)

    def combine(self, members: Sequence[Forms]) -> Forms:
        if self.constant is None:
            return members[0]
        if "values" in members[0]:
            values = [_within(member["values"], self.bounds) for member in members]
            return {"values": blend_values(values, self.weights, self.constant)}
        probabilities = [member["probabilities"] for member in members]
        return completed(
            {"probabilities": blend_probabilities(probabilities, self.weights, self.constant)}
        )

    def seconds(self, fits: CandidateFits) -> dict[str, float]:
        each = [fits.seconds(member) for member in self.members]
        return {key: sum(one[key] for one in each) for key in each[0]} if all(each) else {}


@dataclass(frozen=True, eq=False)
class Ranking:
    """The candidates that finished on some folds, judged on those of `rows` that are `counted`."""

    fits: CandidateFits
    groups: Sequence[Group]
    rows: Array
    predictions: dict[Candidate, Forms]
    counted: Array

    @classmethod
    def of(cls, fits: CandidateFits, groups: Sequence[Group], folds: Sequence[Fold]) -> "Ranking":
        found = {c: fits.predictions(c, folds) for group in groups for c in group.candidates}
        rows = np.concatenate([fold.test for fold in folds])
        finished = {
            candidate: predictions for candidate, predictions in found.items() if predictions
        }
        return cls(fits, groups, rows, finished, np.ones(len(rows), dtype=bool))

    def on(self, counted: Array) -> "Ranking":
        return replace(self, counted=counted)

    def predictions_of(self, choice: Choice) -> Forms:
        """Return a choice's predictions for all the rows, counted or not."""
        return choice.combine([self.predictions[member] for member in choice.members])

    def broken(self, choice: Choice) -> tuple[str, ...]:
        predictions = at_rows(self.predictions_of(choice), self.counted)
        seconds = choice.seconds(self.fits) if self.fits.goal.seconds else {}
        return self.fits.goal.broken(predictions, self.rows[self.counted], seconds)

    def rank(self, choice: Choice) -> tuple[int, float]:
        """Return the number of limits broken, and the cost. Lower is better."""
        predictions = at_rows(self.predictions_of(choice), self.counted)
        return len(self.broken(choice)), self.fits.goal.cost(predictions, self.rows[self.counted])

    @cached_property
    def ranks(self) -> dict[Candidate, tuple[int, float]]:
        return {candidate: self.rank(Choice([candidate])) for candidate in self.predictions}

    @cached_property
    def singles(self) -> dict[Group, Candidate]:
        """Each group's best candidate, the best group first."""
        best = {
            group: min(finished, key=self.ranks.__getitem__)
            for group in self.groups
            if (finished := [c for c in group.candidates if c in self.predictions])
        }
        return dict(sorted(best.items(), key=lambda item: self.ranks[item[1]]))

    @cached_property
    def blend(self) -> Choice | None:
        """The best blend of the groups, or None if fewer than two could take part."""
        context, rows = self.fits.context, self.rows[self.counted]
        form = "values" if context.data.classes is None else "probabilities"
        members = [c for c in self.singles.values() if form in self.predictions[c]]
        if len(members) < 2:
            return None
        weights = self._weights(members, form)
        heaviest = np.argsort(-weights, kind="stable")[:MOST_MEMBERS]
        members = [members[i] for i in heaviest if weights[i] >= LIGHTEST_MEMBER * weights.sum()]
        if not members:
            return None
        mean = LOSSES["squared" if form == "values" else "brier"].constant
        constant = mean(context.data.y[rows], context.data.weights_of(rows), context.data.n_classes)
        rounded = self._weights(members, form).round(2).tolist()
        return Choice(members, rounded, constant, context.data.n_classes, self._bounds)

    @cached_property
    def choices(self) -> dict[Group, Choice]:
        """Every change at its best. The user's own model is no change, but may be in the blend."""
        choices = {group: Choice([best]) for group, best in self.singles.items() if best.edits}
        return choices | ({BLEND: self.blend} if self.blend else {})

    @cached_property
    def winner(self) -> Group:
        """The best change. A close call goes to the user's family, and then to a single model."""

        goal = self.fits.goal

        def handicapped(group: Group) -> tuple[int, float]:
            broken, cost = self.rank(self.choices[group])
            new_family = not self.choices[group].candidate.keeps_family
            return broken, cost + WORTH_A_NEW_FAMILY * new_family * goal.room(cost)

        single = min((i for i in self.choices if i is not BLEND), key=handicapped)
        if self.blend is None:
            return single
        old, new = (
            at_rows(self.predictions_of(self.choices[i]), self.counted) for i in (single, BLEND)
        )
        doubt = float(np.std(goal.gain(old, new, self.rows[self.counted])))
        broken, cost = handicapped(BLEND)
        cost += WORTH_A_BLEND * goal.room(cost) + BLEND_DOUBT * doubt
        return BLEND if (broken, cost) < handicapped(single) else single

    def worth_showing(self, own: Choice) -> dict[Group, Choice]:
        """Return the choices that add something: to `own`, and to any choice that they build on.

        The best that keeps the family is shown in any case.
        """
        family = [group for group, choice in self.choices.items() if choice.candidate.keeps_family]
        shown: dict[Group, Choice] = {}
        for group, choice in self.choices.items():
            phrases = choice.candidate.phrases.items()
            padded = any(better.candidate.phrases.items() <= phrases for better in shown.values())
            padded |= group is BLEND and len(choice.members) == 1
            if group in family[:1] or (not padded and self.rank(choice) < self.rank(own)):
                shown[group] = choice
        return shown

    @cached_property
    def _bounds(self) -> tuple[Array, Array] | None:
        """In time order the target may well leave its range, so nothing holds it there."""
        data = self.fits.context.data
        if data.classes is not None or data.time is not None:
            return None
        seen = data.y[self.rows[self.counted]]
        return seen.min(axis=0), seen.max(axis=0)

    def _weights(self, members: Sequence[Candidate], form: str) -> Array:
        context, rows = self.fits.context, self.rows[self.counted]
        predictions = np.array([self.predictions[member][form][self.counted] for member in members])
        predictions = _within(predictions, self._bounds)
        y, weights = context.data.y[rows], context.data.weights_of(rows)
        weights = np.ones(len(rows)) if weights is None else weights
        if y.ndim > 1:
            centre = np.average(y, axis=0, weights=weights)
            predictions = (predictions - centre).reshape(len(members), -1)
            y, weights = (y - centre).ravel(), np.repeat(weights, y.shape[1])
        return fit_stack(predictions, y, weights, context.loss.name).weights


def _within(values: Array, bounds: tuple[Array, Array] | None) -> Array:
    return values if bounds is None else np.clip(values, *bounds)
