"""From a diagnosis to ranked remedies and the best model."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from biasvar.curves.learning import LearningCurve
from biasvar.decomposition.parts import Assessment
from biasvar.estimate import Estimate
from biasvar.exceptions import BudgetError
from biasvar.remedies.arena import Arena
from biasvar.remedies.candidate import Candidate, Idea
from biasvar.remedies.course import Course
from biasvar.remedies.effects import at_full_size, measure_effects, variance_change
from biasvar.remedies.judging import Gain, Judge
from biasvar.remedies.race import run_heats, shortlist
from biasvar.remedies.result import Remedy
from biasvar.remedies.scoring import Goal
from biasvar.remedies.situation import situation_of
from biasvar.remedies.standings import Pick, Standings
from biasvar.rule import Verdict

FINAL_SHARE = 0.65
SMALLEST_GAIN = 0.005
"""A change that removes less than this share of the error is not worth making."""
MORE_DATA = 4
NOTHING = Estimate(0.0, 0.0, 0.0)


@dataclass(frozen=True, eq=False)
class Search:
    """The remedies, best first; the model to use; and what it gains in the loss's units."""

    remedies: tuple[Remedy, ...]
    best_model: Any
    gain: Estimate
    notes: tuple[str, ...]


def find_remedies(assessment: Assessment, verdict: Verdict, goal: Goal) -> Search:
    """Race the changes that suit the diagnosis."""
    context, original = goal.context, Candidate(assessment.found.spec)
    course, own = Course.of(context), Idea("own", [original])
    arena = Arena(goal, timed=course.final[0])
    try:
        situation = situation_of(assessment, verdict, goal, course)
    except BudgetError:
        return _unraced(arena, original)
    arena.borrow(original, assessment.found.trials.folds, course.final)
    hints = (assessment.floor and assessment.floor.references) or {}
    heats = run_heats(arena, course, own, situation, hints)
    finalists = [own, *shortlist(heats, course)]
    with context.runner.share(FINAL_SHARE):
        arena.run(finalists, course.final, "Racing the best")
    # Folds on which the user's model failed have nothing to compare with.
    done = [arena.guesses(original, [fold]) is not None for fold in course.final]
    folds = [fold for fold, finished in zip(course.final, done, strict=True) if finished]
    if not folds or not (final := Standings.of(arena, finalists, folds)).picks:
        return _unraced(arena, original)
    parts = course.parts[np.repeat(done, [len(fold.test) for fold in course.final])]
    judge, unchanged, winner = Judge(final, parts, original), Pick([original]), final.winner
    picks = {winner: final.picks[winner]} | final.worth_showing(unchanged)
    effects = measure_effects(arena, [*picks.values(), unchanged], folds[0])

    def carried(gain: Gain, pick: Pick) -> Gain:
        return at_full_size(gain, assessment, effects.get(pick), len(folds[0].train))

    notes, held_out = _notes(heats, course), judge.of_winner()
    chosen = held_out is not None and _helps(held_out, goal)
    if broken := final.broken(unchanged):
        notes.append(f"Your model does not meet the limits: {'; '.join(broken)}.")
        chosen = held_out is not None
    if final.broken(picks[winner]):
        notes.append("No change that was tried meets the limits.")
        chosen = False
    remedies = []
    for idea, pick in picks.items():
        gain = carried(judge.of_idea(idea), pick)
        moved = variance_change(assessment, effects.get(unchanged), effects.get(pick), gain.loss)
        remedies.append(_remedy(final, pick, gain, moved))
    remedies[0] = replace(remedies[0], chosen=chosen)
    remedies.sort(key=lambda r: (not r.meets_limits, -(r.metric_gain or r.gain).value))
    if not chosen or held_out is None:
        return Search(tuple(remedies), original.model(), NOTHING, tuple(notes))
    gain = carried(held_out, picks[winner])
    return Search(tuple(remedies), picks[winner].candidate.model(), gain.loss, tuple(notes))


def more_data(curve: LearningCurve) -> Remedy:
    """Return the learning curve's forecast in the form of a remedy."""
    share = curve.gain(MORE_DATA * curve.trend.rows)
    return Remedy(
        title=f"{MORE_DATA} times the data",
        against="variance",
        keeps_family=True,
        gain=Estimate(*(end * curve.trend.error.value for end in vars(share).values())),
        share=share,
        forecast=True,
    )


def _helps(gain: Gain, goal: Goal) -> bool:
    return gain.goal.low > 0 and (goal.metric is not None or gain.share.value >= SMALLEST_GAIN)


def _remedy(final: Standings, pick: Pick, gain: Gain, variance: float | None) -> Remedy:
    candidate, seconds = pick.candidate, pick.seconds(final.arena)
    return Remedy(
        title=candidate.title,
        against=candidate.against or "both",
        keeps_family=candidate.keeps_family,
        gain=gain.loss,
        share=gain.share,
        metric_gain=gain.goal if final.arena.goal.metric else None,
        bias_change=None if variance is None else -gain.loss.value - variance,
        variance_change=variance,
        fit_seconds=seconds.get("fit_time"),
        predict_seconds=seconds.get("predict_time"),
        code=candidate.code,
        broken_limits=final.broken(pick),
    )


def _notes(heats: Standings, course: Course) -> list[str]:
    notes, rows = [], len(course.final[0].train)
    if failed := heats.arena.causes():
        notes.append(
            f"{failed.total()} of the changed models could not be fitted and were left out. "
            f"The commonest cause was {failed.most_common(1)[0][0]}"
        )
    if heats.arena.context.data.time is None and rows < len(heats.arena.context.data) / 1.5:
        notes.append(
            f"Remedies were raced on {rows:,} training rows; their gains are for that size."
        )
    return notes


def _unraced(arena: Arena, original: Candidate) -> Search:
    cause = next(iter(arena.failures.values()), None)
    note = f"No remedy could be fitted: {cause}"
    if arena.context.runner.cut_short or cause is None:
        note = "There was no time left to test remedies."
    return Search((), original.model(), NOTHING, (note,))
