"""Ranks ideas on some validation rows, and blends the best of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from biasvar.estimate import Array
from biasvar.losses import LOSSES
from biasvar.models.estimators import blend_probabilities, blend_values
from biasvar.noise.stacking import fit_stack
from biasvar.remedies.arena import Arena
from biasvar.remedies.candidate import Candidate, Idea
from biasvar.remedies.guesses import Guesses, at_rows, completed
from biasvar.remedies.others import blend_of
from biasvar.resampling.splits import Fold

BLEND = Idea("blend", ())
MOST_MEMBERS = 4
LIGHTEST_MEMBER = 0.06
"""A member with less than this share of the weight is not worth its fit."""
WORTH_A_NEW_FAMILY = 0.005
WORTH_A_BLEND = 0.01
"""The shares of the cost by which each must win to be chosen."""
BLEND_DOUBT = 0.5
"""A blend's weights were fitted to these rows, so it also gives up this many standard errors."""


@dataclass(frozen=True, eq=False)
class Pick:
    """An idea at its best setting: one candidate, or a blend of several."""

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

    def combine(self, members: Sequence[Guesses]) -> Guesses:
        if self.constant is None:
            return members[0]
        if "values" in members[0]:
            values = [_within(member["values"], self.bounds) for member in members]
            return {"values": blend_values(values, self.weights, self.constant)}
        chances = [member["probabilities"] for member in members]
        return completed(
            {"probabilities": blend_probabilities(chances, self.weights, self.constant)}
        )

    def seconds(self, arena: Arena) -> dict[str, float]:
        each = [arena.seconds(member) for member in self.members]
        return {key: sum(one[key] for one in each) for key in each[0]} if all(each) else {}


@dataclass(frozen=True, eq=False)
class Standings:
    """The candidates that finished on some folds, judged on those of `rows` that are `counted`."""

    arena: Arena
    ideas: Sequence[Idea]
    rows: Array
    guesses: dict[Candidate, Guesses]
    counted: Array

    @classmethod
    def of(cls, arena: Arena, ideas: Sequence[Idea], folds: Sequence[Fold]) -> "Standings":
        found = {c: arena.guesses(c, folds) for idea in ideas for c in idea.candidates}
        rows = np.concatenate([fold.test for fold in folds])
        finished = {candidate: guesses for candidate, guesses in found.items() if guesses}
        return cls(arena, ideas, rows, finished, np.ones(len(rows), dtype=bool))

    def on(self, counted: Array) -> "Standings":
        return replace(self, counted=counted)

    def guesses_of(self, pick: Pick) -> Guesses:
        """Return a pick's guesses for all the rows, counted or not."""
        return pick.combine([self.guesses[member] for member in pick.members])

    def broken(self, pick: Pick) -> tuple[str, ...]:
        guesses = at_rows(self.guesses_of(pick), self.counted)
        seconds = pick.seconds(self.arena) if self.arena.goal.seconds else {}
        return self.arena.goal.broken(guesses, self.rows[self.counted], seconds)

    def rank(self, pick: Pick) -> tuple[int, float]:
        """Return the number of limits broken, and the cost. Lower is better."""
        guesses = at_rows(self.guesses_of(pick), self.counted)
        return len(self.broken(pick)), self.arena.goal.cost(guesses, self.rows[self.counted])

    @cached_property
    def ranks(self) -> dict[Candidate, tuple[int, float]]:
        return {candidate: self.rank(Pick([candidate])) for candidate in self.guesses}

    @cached_property
    def singles(self) -> dict[Idea, Candidate]:
        """Each idea's best candidate, the best idea first."""
        best = {
            idea: min(finished, key=self.ranks.__getitem__)
            for idea in self.ideas
            if (finished := [c for c in idea.candidates if c in self.guesses])
        }
        return dict(sorted(best.items(), key=lambda item: self.ranks[item[1]]))

    @cached_property
    def blend(self) -> Pick | None:
        """The best blend of the ideas, or None if fewer than two could take part."""
        context, rows = self.arena.context, self.rows[self.counted]
        form = "values" if context.data.classes is None else "probabilities"
        members = [c for c in self.singles.values() if form in self.guesses[c]]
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
        return Pick(members, rounded, constant, context.data.n_classes, self._bounds)

    @cached_property
    def picks(self) -> dict[Idea, Pick]:
        """Every change at its best. The user's own model is no change, but may be in the blend."""
        picks = {idea: Pick([best]) for idea, best in self.singles.items() if best.edits}
        return picks | ({BLEND: self.blend} if self.blend else {})

    @cached_property
    def winner(self) -> Idea:
        """The best change. A close call goes to the user's family, and then to a single model."""

        goal = self.arena.goal

        def handicapped(idea: Idea) -> tuple[int, float]:
            broken, cost = self.rank(self.picks[idea])
            new_family = not self.picks[idea].candidate.keeps_family
            return broken, cost + WORTH_A_NEW_FAMILY * new_family * goal.room(cost)

        single = min((i for i in self.picks if i is not BLEND), key=handicapped)
        if self.blend is None:
            return single
        old, new = (at_rows(self.guesses_of(self.picks[i]), self.counted) for i in (single, BLEND))
        doubt = float(np.std(goal.gain(old, new, self.rows[self.counted])))
        broken, cost = handicapped(BLEND)
        cost += WORTH_A_BLEND * goal.room(cost) + BLEND_DOUBT * doubt
        return BLEND if (broken, cost) < handicapped(single) else single

    def worth_showing(self, own: Pick) -> dict[Idea, Pick]:
        """Return the picks that add something: to `own`, and to any pick that they build on.

        The best that keeps the family is shown in any case.
        """
        family = [idea for idea, pick in self.picks.items() if pick.candidate.keeps_family]
        shown: dict[Idea, Pick] = {}
        for idea, pick in self.picks.items():
            phrases = pick.candidate.phrases.items()
            padded = any(better.candidate.phrases.items() <= phrases for better in shown.values())
            padded |= idea is BLEND and len(pick.members) == 1
            if idea in family[:1] or (not padded and self.rank(pick) < self.rank(own)):
                shown[idea] = pick
        return shown

    @cached_property
    def _bounds(self) -> tuple[Array, Array] | None:
        """In time order the target may well leave its range, so nothing holds it there."""
        data = self.arena.context.data
        if data.classes is not None or data.time is not None:
            return None
        seen = data.y[self.rows[self.counted]]
        return seen.min(axis=0), seen.max(axis=0)

    def _weights(self, members: Sequence[Candidate], form: str) -> Array:
        context, rows = self.arena.context, self.rows[self.counted]
        predictions = np.array([self.guesses[member][form][self.counted] for member in members])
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
