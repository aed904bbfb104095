"""Tries every candidate on a few rows, and draws up the shortlist."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from biasvar.estimate import Array
from biasvar.fitting.context import Context
from biasvar.remedies.candidates import Candidate, DataProfile, Group
from biasvar.remedies.other_families import other_groups, slow_groups
from biasvar.remedies.own_family import own_groups
from biasvar.remedies.predictions import CandidateFits, only
from biasvar.remedies.ranking import Ranking
from biasvar.resampling.splits import Fold, assign_folds, covering, generator, make_folds, sample

SCREENING_TRAINING_ROWS = 2_000
SCREENING_VALIDATION_ROWS = 1_200
ROWS_TO_SHORTLIST = 400
"""On a small table, the screening take a second fold if the first has fewer rows than this."""
FINAL_TRAINING_ROWS = 40_000
FINAL_VALIDATION_ROWS = 4_000
"""The final stops adding folds at this many rows, and takes no more than three times it."""
CLEAN_PARTS = 3


@dataclass(frozen=True, eq=False)
class SearchFolds:
    """The folds of the screening and of the final.

    Attributes
    ----------
    parts
        A number for each of `rows`. Only part 0 was used in screening.
    """

    screening: list[Fold]
    final: list[Fold]
    parts: Array

    @cached_property
    def rows(self) -> Array:
        return np.concatenate([fold.test for fold in self.final])

    @property
    def subsampled(self) -> bool:
        return len(self.screening[0].train) < len(self.final[0].train) / 1.5

    @classmethod
    def of(cls, context: Context) -> "SearchFolds":
        data, rng = context.data, generator(context.random_state, 30)
        folds = make_folds(data, context.random_state, only_needed=True)
        enough = covering(folds, FINAL_VALIDATION_ROWS)
        # Later periods train on earlier ones, so in time order the screening take the earliest.
        final = [
            Fold(
                sample(data, fold.train, FINAL_TRAINING_ROWS, rng),
                sample(data, fold.test, 3 * FINAL_VALIDATION_ROWS, rng),
            )
            for fold in folds[:enough][:: 1 if data.time is None else -1]
        ]
        first, rows = final[0], np.concatenate([fold.test for fold in final])
        if len(final) > 2 and len(first.train) <= SCREENING_TRAINING_ROWS:
            screening = final[: 1 if len(first.test) >= ROWS_TO_SHORTLIST else 2]
        else:
            numbers = max(round(len(first.test) / SCREENING_VALIDATION_ROWS), 1 if final[1:] else 2)
            opening = first.test[assign_folds(data, first.test, numbers, rng) == 0]
            screening = [Fold(sample(data, first.train, SCREENING_TRAINING_ROWS, rng), opening)]
        clean = ~np.isin(rows, np.concatenate([fold.test for fold in screening]))
        parts = np.zeros(len(rows), dtype=int)
        if clean.any():
            parts[clean] = 1 + assign_folds(data, rows[clean], CLEAN_PARTS, rng)
        return cls(screening, final, parts)


LEADERS = 3
SPARE_TIME = 7
"""Slower models join if this many times the other families' screening are left of a budget."""
COMBINED = 3
"""How many of the changes that helped are tried again on top of the best one."""

# Each stage's share of the time that is left when it starts.
OTHERS_SHARE, OWN_SHARE, COMBINING_SHARE = 0.3, 0.3, 0.2


def screen(
    fits: CandidateFits,
    plan: SearchFolds,
    own: Group,
    profile: DataProfile,
    hints: dict[str, float],
) -> Ranking:
    """Try every group on the screening' rows. With little time, the `hints` say which go first."""
    runner, original = fits.context.runner, own.candidates[0]
    start = runner.remaining
    others = sorted(other_groups(original, profile), key=lambda group: -_hint(group, hints))
    with runner.share(OTHERS_SHARE):
        fits.run(others, plan.screening, "Trying other families")
    spent = start - runner.remaining
    changes = own_groups(original, profile)
    with runner.share(OWN_SHARE):
        fits.run([own, *changes], plan.screening, "Trying changes")
    combined = _combinations(Ranking.of(fits, [own, *changes], plan.screening), own, profile)
    with runner.share(COMBINING_SHARE):
        fits.run(combined, plan.screening, "Combining changes")
    if math.isfinite(start) and runner.remaining > SPARE_TIME * spent and not plan.subsampled:
        others += (slower := slow_groups(original, profile))
        with runner.share(OTHERS_SHARE):
            fits.run(slower, plan.screening, "Trying slower models")
    return Ranking.of(fits, [own, *changes, *combined, *others], plan.screening)


def shortlist(screening: Ranking, plan: SearchFolds) -> list[Group]:
    """Return the groups for the final, the vital ones first."""
    ranked = {group: best for group, best in screening.singles.items() if best.edits}
    family = [group for group, best in ranked.items() if best.keeps_family]
    members = screening.blend.members if screening.blend else ()
    finalists = dict.fromkeys(
        [
            *list(ranked)[:2],
            *family[:1],
            *(group for member in members for group in ranked if ranked[group] is member),
            *(group for group in ranked if group.hungry and plan.subsampled),
            *list(ranked)[:LEADERS],
            *[group for group in family if len(ranked[group].phrases) == 1][:1],
        ]
    )
    return [_trimmed(group, ranked[group], plan) for group in finalists]


def _trimmed(group: Group, best: Candidate, plan: SearchFolds) -> Group:
    """Keep a shared fit's other settings, which cost nothing, except far too many rounds."""
    if not group.path:
        return only(group, [best])
    if plan.subsampled or not group.path.endswith(("max_iter", "n_estimators")):
        return group
    most = 2 * group.settings[list(group.candidates).index(best)]
    return only(
        group, [c for c, n in zip(group.candidates, group.settings, strict=True) if n <= most]
    )


def _combinations(screening: Ranking, own: Group, profile: DataProfile) -> Sequence[Group]:
    ranked = list(screening.singles)
    helped = ranked[: ranked.index(own)] if own in ranked else []
    helped = [group for group in helped if screening.singles[group].keeps_family]
    if not helped:
        return []
    base = screening.singles[helped[0]]
    again = own_groups(base, replace(profile, against="both"))
    if "terms" in base.phrases:  # its degree was chosen in the first round
        again = [group for group in again if group.key != "degree"]
    keys = [group.key for group in helped[1 : COMBINED + 1]] + [group.key for group in again[:1]]
    return [group for group in again if group.key in keys and group.key != helped[0].key]


def _hint(group: Group, weights: dict[str, float]) -> float:
    return max(
        (weight for name, weight in weights.items() if group.key.startswith(name)), default=0
    )
