"""From a diagnosis to ranked remedies and the best model."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from biasvar.curves.learning import LearningCurve
from biasvar.decomposition.parts import Assessment
from biasvar.estimate import Estimate
from biasvar.exceptions import BudgetError
from biasvar.remedies.candidates import Candidate, Group
from biasvar.remedies.gain import Gain, Judge, at_full_size, measure_effects, variance_change
from biasvar.remedies.predictions import CandidateFits
from biasvar.remedies.profile import profile_of
from biasvar.remedies.ranking import Choice, Ranking
from biasvar.remedies.result import Remedy
from biasvar.remedies.scoring import Goal
from biasvar.remedies.screening import SearchFolds, screen, shortlist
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
    plan, own = SearchFolds.of(context), Group("own", [original])
    fits = CandidateFits(goal, timed=plan.final[0])
    try:
        profile = profile_of(assessment, verdict, goal, plan)
    except BudgetError:
        return _unraced(fits, original)
    fits.borrow(original, assessment.found.trials.folds, plan.final)
    hints = (assessment.floor and assessment.floor.references) or {}
    screening = screen(fits, plan, own, profile, hints)
    finalists = [own, *shortlist(screening, plan)]
    with context.runner.share(FINAL_SHARE):
        fits.run(finalists, plan.final, "Racing the best")
    # Folds on which the user's model failed have nothing to compare with.
    done = [fits.predictions(original, [fold]) is not None for fold in plan.final]
    folds = [fold for fold, finished in zip(plan.final, done, strict=True) if finished]
    if not folds or not (final := Ranking.of(fits, finalists, folds)).choices:
        return _unraced(fits, original)
    parts = plan.parts[np.repeat(done, [len(fold.test) for fold in plan.final])]
    judge, unchanged, winner = Judge(final, parts, original), Choice([original]), final.winner
    choices = {winner: final.choices[winner]} | final.worth_showing(unchanged)
    effects = measure_effects(fits, [*choices.values(), unchanged], folds[0])

    def carried(gain: Gain, choice: Choice) -> Gain:
        return at_full_size(gain, assessment, effects.get(choice), len(folds[0].train))

    notes, held_out = _notes(screening, plan), judge.of_winner()
    chosen = held_out is not None and _helps(held_out, goal)
    if broken := final.broken(unchanged):
        notes.append(f"Your model does not meet the limits: {'; '.join(broken)}.")
        chosen = held_out is not None
    if final.broken(choices[winner]):
        notes.append("No change that was tried meets the limits.")
        chosen = False
    remedies = []
    for group, choice in choices.items():
        gain = carried(judge.of_group(group), choice)
        moved = variance_change(assessment, effects.get(unchanged), effects.get(choice), gain.loss)
        remedies.append(_remedy(final, choice, gain, moved))
    remedies[0] = replace(remedies[0], chosen=chosen)
    remedies.sort(key=lambda r: (not r.meets_limits, -(r.metric_gain or r.gain).value))
    if not chosen or held_out is None:
        return Search(tuple(remedies), original.model(), NOTHING, tuple(notes))
    gain = carried(held_out, choices[winner])
    return Search(tuple(remedies), choices[winner].candidate.model(), gain.loss, tuple(notes))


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


def _remedy(final: Ranking, choice: Choice, gain: Gain, variance: float | None) -> Remedy:
    candidate, seconds = choice.candidate, choice.seconds(final.fits)
    return Remedy(
        title=candidate.title,
        against=candidate.against or "both",
        keeps_family=candidate.keeps_family,
        gain=gain.loss,
        share=gain.share,
        metric_gain=gain.goal if final.fits.goal.metric else None,
        bias_change=None if variance is None else -gain.loss.value - variance,
        variance_change=variance,
        fit_seconds=seconds.get("fit_time"),
        predict_seconds=seconds.get("predict_time"),
        code=candidate.code,
        needs_biasvar="from biasvar" in candidate.code,
        broken_limits=final.broken(choice),
    )


def _notes(screening: Ranking, plan: SearchFolds) -> list[str]:
    notes, rows = [], len(plan.final[0].train)
    if failed := screening.fits.causes():
        notes.append(
            f"{failed.total()} of the changed models could not be fitted and were left out. "
            f"The commonest cause was {failed.most_common(1)[0][0]}"
        )
    if screening.fits.context.data.time is None and rows < len(screening.fits.context.data) / 1.5:
        notes.append(
            f"Remedies were raced on {rows:,} training rows; their gains are for that size."
        )
    return notes


def _unraced(fits: CandidateFits, original: Candidate) -> Search:
    cause = next(iter(fits.failures.values()), None)
    note = f"No remedy could be fitted: {cause}"
    if fits.context.runner.cut_short or cause is None:
        note = "There was no time left to test remedies."
    return Search((), original.model(), NOTHING, (note,))
