"""From a diagnosis to ranked remedies and the best model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from biasvar.curves.learning import LearningCurve
from biasvar.decomposition.measurement import Measurement
from biasvar.decomposition.parts import Assessment
from biasvar.estimate import Array, Estimate
from biasvar.exceptions import BudgetError
from biasvar.finding import Finding, leaked_columns
from biasvar.remedies.candidates import Candidate, Group
from biasvar.remedies.effects import Effect, measure_effects, share_at_full_size, variance_change
from biasvar.remedies.predictions import CandidateFits
from biasvar.remedies.profile import DataProfile, profile_of, with_diagnosis
from biasvar.remedies.ranking import Choice, Ranking
from biasvar.remedies.result import Remedy
from biasvar.remedies.scoring import Goal
from biasvar.remedies.screening import SearchFolds, screen, shortlist
from biasvar.remedies.selection import Gain, Selection
from biasvar.resampling.splits import Fold
from biasvar.rule import Verdict
from biasvar.words import quoted

FINAL_SHARE = 0.65
"""The final's share of the time that screening leaves."""
SMALLEST_GAIN = 0.005
"""A change that removes less than this share of the error is not worth making."""
ROUNDING = 1e-14
"""An error below this share of a constant's is that of floating point."""
MORE_DATA = 4
NO_TIME = "There was no time left to test remedies."


@dataclass(frozen=True, eq=False)
class Search:
    """The remedies, best first, and the model to use."""

    remedies: tuple[Remedy, ...]
    best_model: Any
    notes: tuple[str, ...]

    @property
    def gain(self) -> Estimate:
        return next((one.gain for one in self.remedies if one.chosen), Estimate(0.0, 0.0, 0.0))

    def lowest_error(self, error: Array) -> Array:
        """Return draws of what the best remedy leaves of the user's error, if any was adopted."""
        adopted = any(remedy.chosen for remedy in self.remedies)
        return error * (1 - max([0.0, *(one.share.value for one in self.remedies if adopted)]))

    def within(self, bias: float, variance: float) -> tuple[Remedy, ...]:
        """Return the remedies, each removing no more bias or variance than there is."""
        return tuple(_within(remedy, bias, variance) for remedy in self.remedies)


def find_remedies(
    assessment: Assessment,
    verdict: Verdict,
    findings: Sequence[Finding],
    goal: Goal,
    keep_family: bool,
) -> Search:
    """Screen the changes that suit the diagnosis, test the shortlist and choose among it."""
    measurement = assessment.measurement
    assert isinstance(measurement, Measurement)
    context = measurement.context
    original = Candidate(measurement.spec, weighted=context.data.fit_weights is not None)

    def nothing(*notes: str) -> Search:
        return Search((), original.model(), notes)

    if leaked_columns(findings):
        return nothing("No remedy was tried, since it would learn from the leak.")
    if assessment.parts.error[0] <= ROUNDING * assessment.parts.baseline[0] and not goal.limited:
        return nothing("No remedy was tried, since the model made no error.")
    plan, own, fits = SearchFolds.of(context), Group("own", [original]), CandidateFits(goal)
    try:
        rows = plan.screening[0].train, len(plan.final[0].train)
        profile = profile_of(context, original.origin, goal, *rows)
    except BudgetError:
        return nothing(NO_TIME)
    profile = replace(with_diagnosis(profile, measurement, verdict), keep_family=keep_family)
    hints = (assessment.floor and assessment.floor.references) or {}
    finalists = shortlist(screen(fits, plan, own, profile, hints), plan)
    with context.runner.share(FINAL_SHARE):
        fits.run([own], plan.final, "Testing the shortlist")
        fits.run(finalists, plan.final, "Testing the shortlist", timed=plan.final[0])
    # Folds on which the user's model failed have nothing to compare with.
    done = [fits.predictions(original, [fold]) is not None for fold in plan.final]
    folds = [fold for fold, finished in zip(plan.final, done, strict=True) if finished]
    notes = _notes(fits, profile)
    if not folds or not (ranking := Ranking.of(fits, profile, [own, *finalists], folds)).choices:
        if context.runner.cut_short:
            return nothing(NO_TIME)
        return nothing("No change to this model could be tried.", *notes)
    parts = plan.parts[np.repeat(done, [len(fold.test) for fold in plan.final])]
    selection = Selection(ranking, parts, original)
    search = _conclude(selection, assessment, verdict, folds[0], plan.subsampled)
    return replace(search, notes=(*notes, *search.notes))


def more_data(curve: LearningCurve) -> Remedy:
    """Return the learning curve's forecast in the form of a remedy."""
    share, error = curve.gain(MORE_DATA * curve.trend.rows), curve.trend.error.value
    return Remedy(
        title=f"{MORE_DATA} times the data",
        against="variance",
        keeps_family=True,
        gain=Estimate(share.value * error, share.low * error, share.high * error),
        share=share,
        forecast=True,
    )


def _conclude(
    selection: Selection, assessment: Assessment, verdict: Verdict, fold: Fold, large: bool
) -> Search:
    """Decide whether to adopt the winner, and describe the changes that are worth showing."""
    ranking, unchanged = selection.ranking, Choice([selection.original])
    winner = selection.winner()
    shown = {group: ranking.choices[group] for group in (winner, *selection.worth_showing())}
    # On a large table only the winner is refitted, and the changes that come with it for free.
    refitted = {selection.original, *shown[winner].members}
    measured = [c for c in shown.values() if not large or refitted.issuperset(c.members)]
    effects = measure_effects(ranking.fits, [*measured, unchanged], fold)
    before, after = effects.get(unchanged), effects.get(shown[winner])

    gains = {group: selection.gain(group) for group in shown}
    seen, held_out = gains[winner], selection.held_out_gain()
    held_out = held_out and held_out.supported_by(seen)
    kept = _kept_at_full_size(seen, before, after)
    extrapolated = _is_extrapolated(ranking.profile)
    chosen = held_out is not None and _helps(held_out) and _helps(seen)
    chosen = chosen and not (extrapolated and seen.metric is None and kept <= 0)
    notes = []
    if broken := ranking.broken(unchanged):
        notes.append(f"Your model does not meet the limits: {'; '.join(broken)}.")
        chosen = held_out is not None
    if ranking.broken(shown[winner]):
        notes += ["No change that was tried meets the limits."] * ranking.fits.goal.limited
        chosen = False
    if chosen and held_out and held_out.optimised[0] < seen.optimised[0]:
        gains = {group: gain.discounted(seen, held_out) for group, gain in gains.items()}
        gains[winner] = held_out

    parts, remedies = assessment.parts, []
    scale = float(np.clip(kept, 0.4, 1)) if chosen and not extrapolated else 1.0
    if chosen and verdict == Verdict.NO_SIGNAL:
        # Without signal, a remedy that seems to beat the best constant a little does so by chance.
        avoidable = 1 - parts.noise[0] / parts.error[0]
        if 0 < Estimate.from_draws(gains[winner].share).low <= avoidable:
            scale = min(scale, avoidable / max(gain.share[0] for gain in gains.values()))
    for group, choice in shown.items():
        remedy = _remedy(ranking, choice, gains[group], parts.error, scale)
        if before and choice in effects:
            moved = variance_change(float(parts.variance[0]), before, effects[choice])
            remedy = replace(remedy, variance_change=moved)
        remedies.append(replace(remedy, chosen=chosen and group is winner))
    remedies.sort(key=lambda one: (not one.meets_limits, -(one.metric_gain or one.gain).value))
    best = shown[winner].candidate.final_model() if chosen else selection.original.model()
    return Search(tuple(remedies), best, tuple(notes))


def _helps(gain: Gain) -> bool:
    return gain.measurable and (gain.metric is not None or gain.share[0] >= SMALLEST_GAIN)


def _is_extrapolated(profile: DataProfile) -> bool:
    return profile.shape.rows < profile.rows / 1.5


def _kept_at_full_size(gain: Gain, before: Effect | None, after: Effect | None) -> float:
    """Both models improve with more rows, the one with more variance by more."""
    share = float(gain.share[0])
    if before is None or after is None or share <= 0:
        return 1.0
    return share_at_full_size(share, before, after) / share


def _remedy(ranking: Ranking, choice: Choice, gain: Gain, error: Array, scale: float) -> Remedy:
    """Describe a choice. Its gain is `scale` times its share of the diagnosis's `error`."""
    candidate, seconds = choice.candidate, choice.seconds(ranking.fits)
    # The scale is rough, so the interval keeps its reach above the value.
    share = np.maximum(scale * gain.share, gain.share - (1 - scale) * gain.share[0])
    return Remedy(
        title=candidate.title,
        against=candidate.against or "both",
        keeps_family=candidate.keeps_family,
        gain=Estimate.from_draws(share * error),
        share=Estimate.from_draws(share),
        metric_gain=None if gain.metric is None else Estimate.from_draws(gain.metric),
        fit_seconds=seconds.get("fit_time"),
        predict_seconds=seconds.get("predict_time"),
        code=candidate.code,
        params=candidate.params,
        needs_biasvar=candidate.needs_biasvar,
        broken_limits=ranking.broken(choice),
    )


def _within(remedy: Remedy, bias: float, variance: float) -> Remedy:
    """A gain beyond both parts, by chance or because a given noise is too high, has no split."""
    gain = remedy.gain.value
    if remedy.variance_change is None or gain > (bias + variance) * (1 + 1e-9):
        return replace(remedy, variance_change=None)
    moved = max(min(remedy.variance_change, bias - gain), -variance)
    return replace(remedy, variance_change=moved, bias_change=max(-gain - moved, -bias))


def _notes(fits: CandidateFits, profile: DataProfile) -> list[str]:
    notes = []
    if profile.irreplaceable and not profile.keep_family:
        notes.append(f"No other family was tried, since {profile.irreplaceable}.")
    if fits.context.runner.cut_short:
        notes.append("Not every remedy could be tried in the time.")
    if fits.failures:
        notes.append(
            f"These could not be fitted and were left out: {quoted(list(fits.failures), most=3)}. "
            f"The first cause was {next(iter(fits.failures.values()))}"
        )
    if fits.context.data.time is None and _is_extrapolated(profile):
        notes.append(
            f"Remedies were tested on {profile.shape.rows:,} training rows; their gains are for "
            "that size."
        )
    return notes
