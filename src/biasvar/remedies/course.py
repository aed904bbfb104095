"""The rows of a race: those that draw up the shortlist, and those kept clean to judge it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from biasvar.estimate import Array
from biasvar.fitting.context import Context
from biasvar.resampling.splits import Fold, assign_folds, covering, generator, make_folds, sample

HEAT_TRAINING_ROWS = 2_000
HEAT_VALIDATION_ROWS = 1_200
ROWS_TO_SHORTLIST = 400
"""On a small table, the heats take a second fold if the first has fewer rows than this."""
FINAL_TRAINING_ROWS = 40_000
FINAL_VALIDATION_ROWS = 4_000
"""The final stops adding folds at this many rows, and takes no more than three times it."""
CLEAN_PARTS = 3


@dataclass(frozen=True, eq=False)
class Course:
    """The folds of the heats and of the final.

    Attributes
    ----------
    parts
        A number for each of `rows`. Part 0 validated the heats; no other part had a say in them.
    """

    heats: list[Fold]
    final: list[Fold]
    parts: Array

    @cached_property
    def rows(self) -> Array:
        return np.concatenate([fold.test for fold in self.final])

    @property
    def subsampled(self) -> bool:
        return len(self.heats[0].train) < len(self.final[0].train) / 1.5

    @classmethod
    def of(cls, context: Context) -> "Course":
        data, rng = context.data, generator(context.random_state, 30)
        folds = make_folds(data, context.random_state, only_needed=True)
        enough = covering(folds, FINAL_VALIDATION_ROWS)
        # Later periods train on earlier ones, so in time order the heats take the earliest.
        final = [
            Fold(
                sample(data, fold.train, FINAL_TRAINING_ROWS, rng),
                sample(data, fold.test, 3 * FINAL_VALIDATION_ROWS, rng),
            )
            for fold in folds[:enough][:: 1 if data.time is None else -1]
        ]
        first, rows = final[0], np.concatenate([fold.test for fold in final])
        if len(final) > 2 and len(first.train) <= HEAT_TRAINING_ROWS:
            heats = final[: 1 if len(first.test) >= ROWS_TO_SHORTLIST else 2]
        else:
            hands = max(round(len(first.test) / HEAT_VALIDATION_ROWS), 1 if final[1:] else 2)
            opening = first.test[assign_folds(data, first.test, hands, rng) == 0]
            heats = [Fold(sample(data, first.train, HEAT_TRAINING_ROWS, rng), opening)]
        clean = ~np.isin(rows, np.concatenate([fold.test for fold in heats]))
        parts = np.zeros(len(rows), dtype=int)
        if clean.any():
            parts[clean] = 1 + assign_folds(data, rows[clean], CLEAN_PARTS, rng)
        return cls(heats, final, parts)
