"""Gains, each measured on rows that had no say in the choice."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from biasvar.estimate import Array, Estimate
from biasvar.remedies.candidate import Candidate, Idea
from biasvar.remedies.guesses import Guesses, at_rows, joined
from biasvar.remedies.standings import Standings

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

    final: Standings
    parts: Array
    original: Candidate

    def of_idea(self, idea: Idea) -> Gain:
        """Return an idea's gain on all the rows. Its setting is chosen without the rows scored."""
        return self._gain(dict.fromkeys(self._without, idea))

    def of_winner(self) -> Gain | None:
        """Return the winner's gain on the rows that saw neither the heats nor the final choice."""
        winners = {part: rest.winner for part, rest in self._without.items() if part and rest.picks}
        return self._gain(winners) if winners else None

    @cached_property
    def _without(self) -> dict[int, Standings]:
        parts = np.unique(self.parts).tolist()
        if len(parts) == 1:
            return {0: self.final}
        return {part: self.final.on(self.parts != part) for part in parts}

    def _gain(self, choices: dict[int, Idea]) -> Gain:
        goal, own = self.final.arena.goal, self.final.guesses[self.original]
        places = {part: np.flatnonzero(self.parts == part) for part in choices}
        new = joined([at_rows(self._guesses(p, idea), places[p]) for p, idea in choices.items()])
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

    def _guesses(self, part: int, idea: Idea) -> Guesses:
        pick = self._without[part].picks.get(idea)
        return self.final.guesses_of(pick) if pick else self.final.guesses[self.original]
