"""Ranks candidates on some validation rows, and blends the best of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from biasvar.estimate import Array
from biasvar.losses import Brier, Loss, Squared
from biasvar.metrics import Metric
from biasvar.models.estimators import blend_probabilities, blend_values
from biasvar.models.training import Forms
from biasvar.noise.stacking import fit_stack
from biasvar.remedies.candidates import Candidate, Group
from biasvar.remedies.other_families import mean_of, stack_of
from biasvar.remedies.predictions import CandidateFits
from biasvar.remedies.profile import DataProfile
from biasvar.resampling.splits import Fold

STANDARD_MEAN, MEAN, STACK = (Group(key, ()) for key in ("standard mean", "mean", "stack"))
"""The blends: weighted means without and with biasvar's models, and one with free weights."""
MOST_MEMBERS = 4
LIGHTEST_MEMBER = 0.06
"""A member with less than this share of the weight is not worth its fit."""
VOTES = 10
"""A mean's weights are whole numbers that sum to this."""


@dataclass(frozen=True, eq=False)
class Choice:
    """A group at its best setting: one candidate, or a blend of several.

    Attributes
    ----------
    centre, bounds
        For a stack, the constant from which the members depart, and the range that holds them.
    """

    members: Sequence[Candidate]
    weights: Sequence[float] = ()
    centre: Array | None = None
    bounds: tuple[Array, Array] | None = None

    @cached_property
    def candidate(self) -> Candidate:
        if self.centre is not None:
            return stack_of(self.members, self.weights, self.bounds is not None)
        return mean_of(self.members, self.weights) if self.weights else self.members[0]

    def combine(self, members: Sequence[Forms]) -> Forms:
        """Return the choice's predictions from those of its members."""
        if not self.weights:
            return members[0]
        form = "values" if "values" in members[0] else "probabilities"
        each = _within(np.array([member[form] for member in members]), self.bounds)
        if self.centre is None:
            return _in_forms(np.average(each, axis=0, weights=self.weights), form)
        blend = blend_values if form == "values" else blend_probabilities
        return _in_forms(blend(each, self.weights, self.centre), form)

    def seconds(self, fits: CandidateFits) -> dict[str, float]:
        each = [fits.seconds(member) for member in self.members]
        return {key: sum(one[key] for one in each) for key in each[0]} if all(each) else {}


@dataclass(frozen=True, eq=False)
class Ranking:
    """The candidates that finished on some folds, judged on those of `rows` that are `counted`.

    The first of the `groups` holds the user's own model.
    """

    fits: CandidateFits
    profile: DataProfile
    groups: Sequence[Group]
    rows: Array
    predictions: dict[Candidate, Forms]
    counted: Array

    @classmethod
    def of(
        cls,
        fits: CandidateFits,
        profile: DataProfile,
        groups: Sequence[Group],
        folds: Sequence[Fold],
    ) -> "Ranking":
        found = {c: fits.predictions(c, folds) for group in groups for c in group.candidates}
        rows = np.concatenate([fold.test for fold in folds])
        finished = {candidate: forms for candidate, forms in found.items() if forms}
        return cls(fits, profile, groups, rows, finished, np.ones(len(rows), dtype=bool))

    def on(self, counted: Array) -> "Ranking":
        return replace(self, counted=counted)

    def predictions_of(self, choice: Choice, where: Array) -> Forms:
        """Return a choice's predictions for some of `rows`, counted or not."""
        return choice.combine([at_rows(self.predictions[m], where) for m in choice.members])

    def broken(self, choice: Choice) -> tuple[str, ...]:
        """Return a phrase for each limit that a choice does not meet."""
        goal = self.fits.goal
        seconds = choice.seconds(self.fits) if goal.seconds else {}
        predictions = self.predictions_of(choice, self.counted)
        return goal.broken(predictions, self._rows, seconds, self._floors)

    @cached_property
    def singles(self) -> dict[Group, Candidate]:
        """Each group's best candidate, the best group first."""
        ranks = {candidate: self._rank(Choice([candidate])) for candidate in self.predictions}
        best = {
            group: min(finished, key=ranks.__getitem__)
            for group in self.groups
            if (finished := [c for c in group.candidates if c in ranks])
        }
        return dict(sorted(best.items(), key=lambda item: ranks[item[1]]))

    @cached_property
    def blends(self) -> dict[Group, Choice]:
        """The best blends of the groups' best candidates."""
        profile = self.profile
        members = [
            candidate
            for candidate in self.singles.values()
            if self._form in self.predictions[candidate] and profile.can_blend(candidate)
        ]
        # Copies of one model at other settings are too alike to be worth their fits.
        copies = [member for member in members if member.params is not None]
        members = [member for member in members if member not in copies[1:]]
        if len(members) < 2:
            return {}
        blends = {}
        if profile.outputs == 1:
            voters = [member for member in members if member.spec.task and member.clones]
            blends[STANDARD_MEAN] = self._mean([m for m in voters if not m.needs_biasvar])
            if not profile.any_mean:
                blends[MEAN] = self._mean(voters)
        if profile.any_mean:
            blends[STACK] = self._stack(members)
        return {group: blend for group, blend in blends.items() if blend}

    @cached_property
    def choices(self) -> dict[Group, Choice]:
        """Every change at its best. The user's own model is no change, but may be in a blend."""
        singles = {group: Choice([best]) for group, best in self.singles.items() if best.edits}
        return singles | self.blends

    @cached_property
    def _floors(self) -> dict[Metric, float]:
        own = self.predictions.get(self.groups[0].candidates[0])
        return self.fits.goal.floors_beside(own and at_rows(own, self.counted), self._rows)

    @cached_property
    def _rows(self) -> Array:
        return np.asarray(self.rows[self.counted])

    @property
    def _form(self) -> str:
        return "probabilities" if self.profile.classes else "values"

    def _rank(self, choice: Choice) -> tuple[int, float, float]:
        """Return the number of limits broken, the cost, and the loss, which breaks ties."""
        goal, predictions = self.fits.goal, self.predictions_of(choice, self.counted)
        loss = goal.context.data.mean(goal.losses(predictions, self._rows), self._rows)
        return len(self.broken(choice)), goal.cost(predictions, self._rows), loss

    def _stacked(self, members: Sequence[Candidate]) -> Array:
        return np.array([self.predictions[member][self._form][self.counted] for member in members])

    def _mean(self, members: Sequence[Candidate]) -> Choice | None:
        """Give each vote in turn to the member that lowers the loss most (Caruana et al., 2004)."""
        if len(members) < 2:
            return None
        context, each = self.fits.context, self._stacked(members)
        # An error rate moves in steps, which would leave most votes to ties.
        loss: Loss = Brier() if context.loss.output == "labels" else context.loss
        y, weights = context.data.y[self._rows], context.data.weights_of(self._rows)
        votes, total = np.zeros(len(members), dtype=int), np.zeros_like(each[0])
        for count in range(1, VOTES + 1):
            open_ = np.flatnonzero((votes > 0) | (np.count_nonzero(votes) < MOST_MEMBERS))
            costs = [
                np.average(loss.score(y, (total + each[i]) / count), 0, weights) for i in open_
            ]
            best = open_[np.argmin(costs)]
            votes[best] += 1
            total += each[best]
        kept = np.argsort(-votes, kind="stable")[: np.count_nonzero(votes)]
        return Choice([members[i] for i in kept], votes[kept].tolist()) if len(kept) > 1 else None

    def _stack(self, members: Sequence[Candidate]) -> Choice | None:
        context, data = self.fits.context, self.fits.context.data
        y, bounds = data.y[self._rows], None
        # Where the rows have an order, the target may well leave its range.
        if data.classes is None and data.time is None and not context.given_folds:
            bounds = y.min(axis=0), y.max(axis=0)
        weights = self._stack_weights(members, bounds)
        heaviest = np.argsort(-weights, kind="stable")[:MOST_MEMBERS]
        members = [members[i] for i in heaviest if weights[i] > LIGHTEST_MEMBER * weights.sum()]
        if not members:
            return None
        mean = Brier() if data.n_classes else Squared()
        centre = mean.constant(y, data.weights_of(self._rows), data.n_classes)
        rounded = self._stack_weights(members, bounds).round(2)
        return Choice(members, rounded.tolist(), centre, bounds) if rounded.any() else None

    def _stack_weights(
        self, members: Sequence[Candidate], bounds: tuple[Array, Array] | None
    ) -> Array:
        context, rows = self.fits.context, self._rows
        predictions = _within(self._stacked(members), bounds)
        y, weights = context.data.y[rows], context.data.weights_of(rows)
        weights = np.ones(len(rows)) if weights is None else weights
        if y.ndim > 1:
            centre = np.average(y, axis=0, weights=weights)
            predictions = (predictions - centre).reshape(len(members), -1)
            y, weights = (y - centre).ravel(), np.repeat(weights, y.shape[1])
        return fit_stack(predictions, y, weights, context.loss).weights


def at_rows(predictions: Forms, where: Array) -> Forms:
    return {form: predicted[where] for form, predicted in predictions.items()}


def _in_forms(blended: Array, form: str) -> Forms:
    if form == "values":
        return {form: blended}
    return {form: blended, "labels": np.eye(blended.shape[1])[blended.argmax(axis=1)]}


def _within(values: Array, bounds: tuple[Array, Array] | None) -> Array:
    return values if bounds is None else np.clip(values, *bounds)
