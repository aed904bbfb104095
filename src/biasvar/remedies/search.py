"""Tries every candidate on a few rows, and then a shortlist on all the folds."""

import math
from collections import Counter
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace

import numpy as np

from biasvar.decomposition.measurement import Measurement
from biasvar.decomposition.parts import ROUNDING, Assessment
from biasvar.estimate import Array
from biasvar.exceptions import BudgetError
from biasvar.finding import Finding, leaked_columns
from biasvar.fitting.context import Context
from biasvar.remedies.candidates import Candidate, Group
from biasvar.remedies.gain import Search, conclude
from biasvar.remedies.other_families import other_groups
from biasvar.remedies.own_family import own_groups
from biasvar.remedies.profile import Profile
from biasvar.remedies.ranking import CandidateFits, Ranking
from biasvar.remedies.result import Against
from biasvar.remedies.scoring import Goal
from biasvar.remedies.selection import Selection
from biasvar.resampling.splits import Fold, assign_folds, covering, generator, sample
from biasvar.rule import Verdict
from biasvar.words import quoted

AGAINST: dict[Verdict, Against] = {Verdict.UNDERFIT: "bias", Verdict.OVERFIT: "variance"}
NO_TIME = "There was no time left to test remedies."

SCREENING_TRAINING_ROWS = 2_000
SCREENING_VALIDATION_ROWS = 1_200
ROWS_TO_SHORTLIST = 400
"""On a small table, screening takes a second fold if the first has fewer rows than this."""
FINAL_TRAINING_ROWS = 40_000
FINAL_VALIDATION_ROWS = 3_000
"""The final stops adding folds at this many rows, and no fold has more than four times it."""
HELD_OUT_PARTS = 3

FINALISTS, LARGE_TABLE_FINALISTS = 8, 6
COMBINED = 3
"""How many of the changes that helped are tried again on top of the best one."""
SPARE_TIME = 7
"""Slower models join if a budget still has this many times what the other families took."""

# Each stage's share of the time that is left when it starts.
OTHERS_SHARE, OWN_SHARE, COMBINING_SHARE, FINAL_SHARE = 0.3, 0.3, 0.2, 0.65


@dataclass(frozen=True, eq=False)
class SearchFolds:
    """The folds that screen the candidates, and those that test the shortlist.

    Attributes
    ----------
    parts
        A number for each row of the table. Only part 0 validates in screening.
    """

    screening: list[Fold]
    final: list[Fold]
    parts: Array

    @property
    def subsampled(self) -> bool:
        return len(self.screening[0].train) < len(self.final[0].train) / 1.5

    @classmethod
    def of(cls, context: Context) -> "SearchFolds":
        data, rng = context.data, generator(context.random_state, 30)
        folds = context.folds(only_needed=True)
        folds = folds[: covering(folds, FINAL_VALIDATION_ROWS)]
        if data.time is not None:  # Later periods train on earlier ones, so the earliest screen.
            folds.sort(key=lambda fold: len(fold.train))
        final = [
            Fold(
                sample(data, fold.train, FINAL_TRAINING_ROWS, rng),
                sample(data, fold.test, 4 * FINAL_VALIDATION_ROWS, rng),
            )
            for fold in folds
        ]
        first = final[0]
        if len(final) > 2 and len(first.train) <= SCREENING_TRAINING_ROWS:
            screening = final[: 1 if len(first.test) >= ROWS_TO_SHORTLIST else 2]
        else:
            pieces = max(round(len(first.test) / SCREENING_VALIDATION_ROWS), 1 if final[1:] else 2)
            opening = first.test[assign_folds(data, first.test, pieces, rng) == 0]
            screening = [Fold(sample(data, first.train, SCREENING_TRAINING_ROWS, rng), opening)]
        rows = np.concatenate([fold.test for fold in final])
        unused = np.setdiff1d(rows, np.concatenate([fold.test for fold in screening]))
        parts = np.zeros(len(data), dtype=int)
        if len(unused):
            parts[unused] = 1 + assign_folds(data, unused, HELD_OUT_PARTS, rng)
        return cls(screening, final, parts)


def find_remedies(
    assessment: Assessment,
    verdict: Verdict,
    findings: Sequence[Finding],
    goal: Goal,
    keep_family: bool,
) -> Search:
    """Screen the changes that suit the diagnosis, test the shortlist and choose among it."""
    measurement, parts = assessment.measurement, assessment.parts
    assert isinstance(measurement, Measurement)
    context = measurement.context
    original = Candidate(measurement.spec, weighted=context.data.fit_weights is not None)

    def nothing(*notes: str) -> Search:
        return Search(original.model(), notes)

    if leaked_columns(findings):
        return nothing("No remedy was tried, since it would learn from the leak.")
    if parts.error[0] <= ROUNDING * parts.baseline[0] and not goal.limited:
        return nothing("No remedy was tried, since the model made no error.")
    plan = SearchFolds.of(context)
    try:
        profile = Profile(
            original,
            replace(goal, context=context),  # This context knows the dropped columns.
            plan.screening[0].train,
            len(plan.final[0].train),
            # A metric may gain on either side of the loss's optimum.
            against=AGAINST.get(verdict, "both") if context.metric is None else "both",
            converged=not any("Convergence" in text for text in measurement.blocks.log.warnings),
            drifting=context.data.time is not None and verdict == Verdict.UNDERFIT,
            keep_family=keep_family,
        )
    except BudgetError:
        return nothing(NO_TIME)
    fits, own = CandidateFits(profile), Group("own", [original])
    hints = (assessment.floor and assessment.floor.references) or {}
    finalists = _shortlist(_screen(fits, plan, hints), plan)
    with context.runner.share(FINAL_SHARE):
        fits.run([own], plan.final, "Testing the shortlist")
        fits.run(finalists, plan.final, "Testing the shortlist", timed=plan.final[0])
    # Folds on which the user's model failed have nothing to compare with.
    folds = [fold for fold in plan.final if fits.predictions(original, [fold])]
    notes = _notes(fits)
    if not folds or not (ranking := fits.ranking([own, *finalists], folds)).choices:
        if context.runner.cut_short:
            return nothing(NO_TIME)
        return nothing("No change to this model could be tried.", *notes)
    selection = Selection(ranking, plan.parts[ranking.rows])
    search = conclude(selection, parts, verdict, findings, folds[0], plan.subsampled)
    return replace(search, notes=(*notes, *search.notes))


def _screen(fits: CandidateFits, folds: SearchFolds, hints: dict[str, float]) -> Ranking:
    """Try every group on the screening rows. With little time, the `hints` say which go first."""
    runner, profile = fits.context.runner, fits.profile
    own = Group("own", [profile.original])

    def run(groups: list[Group], share: float, stage: str) -> list[Group]:
        with runner.share(share):
            fits.run(groups, folds.screening, stage)
        return groups

    def hint(group: Group) -> float:
        return max((w for name, w in hints.items() if group.key.startswith(name)), default=0)

    start = runner.remaining
    others = sorted(other_groups(profile), key=hint, reverse=True)
    run(others, OTHERS_SHARE, "Trying other families")
    spent = start - runner.remaining
    changes = run([own, *own_groups(profile.original, profile)], OWN_SHARE, "Trying changes")
    ranking = fits.ranking(changes, folds.screening)
    changes += run(_combinations(ranking, own), COMBINING_SHARE, "Combining changes")
    if math.isfinite(start) and runner.remaining > SPARE_TIME * spent and not folds.subsampled:
        others += run(other_groups(profile, slow=True), OTHERS_SHARE, "Trying slower models")
    return fits.ranking([*changes, *others], folds.screening)


def _shortlist(screened: Ranking, folds: SearchFolds) -> list[Group]:
    """Return the groups for the final, the vital ones first."""
    ranked = {group: best for group, best in screened.singles.items() if best.edits}
    family = [group for group, best in ranked.items() if best.keeps_family]
    settings = [group for group in family if ranked[group].params is not None]
    standard = [group for group, best in ranked.items() if best.is_standard_alternative]
    underrated = [group for group in ranked if group.needs_rows and folds.subsampled]
    votes: Counter[Candidate] = Counter()
    for blend in screened.blends.values():
        votes.update(dict(zip(blend.members, blend.weights / np.sum(blend.weights), strict=True)))
    blended = sorted((g for g in ranked if ranked[g] in votes), key=lambda g: -votes[ranked[g]])
    leaders = list(ranked)
    wanted = [*leaders[:1], *family[:1], *settings[:1], *standard[:1]]
    for in_family in (True, False):
        wanted += [group for group in underrated if (group in family) == in_family][:1]
    wanted += [*blended[:2], *leaders[:2], *blended, *leaders[:3]]
    finalists = list(dict.fromkeys(wanted))[
        : LARGE_TABLE_FINALISTS if folds.subsampled else FINALISTS
    ]
    return [_trimmed(group, ranked[group], folds) for group in finalists]


def _trimmed(group: Group, best: Candidate, folds: SearchFolds) -> Group:
    """Keep a shared fit's other settings, which cost nothing, except far too many rounds."""
    if not group.param:
        return Group(group.key, [best])
    if not group.param.endswith(("max_iter", "n_estimators", "iterations")):
        return group
    growth = len(folds.final[0].train) / len(folds.screening[0].train)
    most = 2 * growth**0.5 * group.settings[list(group.candidates).index(best)]
    kept = {c: n for c, n in zip(group.candidates, group.settings, strict=True) if n <= most}
    return Group(group.key, list(kept), group.param, list(kept.values()))


def _combinations(ranking: Ranking, own: Group) -> list[Group]:
    """Return the other changes that helped, made again on top of the best one."""
    ranked = list(ranking.singles)
    helped = ranked[: ranked.index(own)] if own in ranked else []
    helped = [group for group in helped if ranking.singles[group].keeps_family]
    # Every change to a boosted model tunes its rounds anyway.
    helped = [group for group in helped if group.stem] or helped
    if not helped:
        return []
    best, *rest = helped
    base = best.stem or ranking.singles[best]
    profile = copy(ranking.fits.profile)
    if not best.stem:  # The diagnosis was of the model before this change.
        profile.against = "both"
    again = own_groups(base, profile)
    if "terms" in base.phrases:  # its degree was chosen in the first round
        again = [group for group in again if group.key != "degree"]
    keys = [group.key for group in rest[:COMBINED] + ([] if best.stem else again[:1])]
    return [group for group in again if group.key in keys and group.key != best.key]


def _notes(fits: CandidateFits) -> list[str]:
    profile, notes = fits.profile, []
    if profile.irreplaceable and not profile.keep_family:
        notes.append(f"No other family was tried, since {profile.irreplaceable}.")
    if fits.context.runner.cut_short:
        notes.append("Not every remedy could be tried in the time.")
    if fits.failures:
        notes.append(
            f"These could not be fitted and were left out: {quoted(list(fits.failures), most=3)}. "
            f"The first cause was {next(iter(fits.failures.values()))}"
        )
    if fits.context.data.time is None and profile.extrapolated:
        notes.append(
            f"Remedies were tested on {profile.shape.rows:,} training rows; their gains are for "
            "that size."
        )
    return notes
