"""Decides whether to adopt the winner, and says what each change gains on the whole table."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from biasvar.checks.run import leading_findings
from biasvar.curves.learning import LearningCurve
from biasvar.decomposition.parts import Parts
from biasvar.estimate import Array, Estimate
from biasvar.finding import Finding
from biasvar.remedies.candidates import Group
from biasvar.remedies.ranking import CandidateFits, Choice, Ranking
from biasvar.remedies.result import Remedy
from biasvar.remedies.selection import Gain, Selection
from biasvar.resampling.splits import Fold, generator, make_blocks
from biasvar.rule import Verdict
from biasvar.variance import error_and_variance, pair_disagreement

MORE_DATA = 4
FLATTENING = 0.65
"""On log scales, the slope of a learning curve beyond a fold's size, over its slope up to it."""
STRICT_ERRORS = {"hidden-groups": "grouped_error", "hidden-time": "forward_error"}
"""The findings that try a stricter split, and where their evidence holds the error under it."""


@dataclass(frozen=True, eq=False)
class Search:
    """The model to use, the remedies, best first, and any findings that only the winner showed."""

    best_model: Any
    notes: tuple[str, ...]
    remedies: tuple[Remedy, ...] = ()
    findings: tuple[Finding, ...] = ()

    @property
    def gain(self) -> Estimate:
        return next((one.gain for one in self.remedies if one.chosen), Estimate(0.0, 0.0, 0.0))

    def lowest_error(self, error: Array) -> Array:
        """Return draws of what the best remedy leaves of the user's error, if any was adopted."""
        adopted = any(remedy.chosen for remedy in self.remedies)
        return error * (1 - max([0.0, *(one.share.value for one in self.remedies if adopted)]))


@dataclass(frozen=True)
class Effect:
    """A model's variance on a fold, and its error on all the rows as a share of that on a fold."""

    variance: float
    shrinkage: float

    def variance_change(self, before: "Effect", variance: float) -> float:
        """Return the change in the diagnosis's `variance`, which rests on more fits."""
        change = self.variance - before.variance
        return change * variance / before.variance if change < 0 else change

    def gain_kept(self, before: "Effect", share: float) -> float:
        """Return how much is left of a gain of `share` once both models have all the rows."""
        return (1 - (1 - share) * self.shrinkage / before.shrinkage) / share if share > 0 else 1


def conclude(
    selection: Selection,
    parts: Parts,
    verdict: Verdict,
    findings: Sequence[Finding],
    fold: Fold,
    large: bool,
) -> Search:
    """Describe the changes that are worth showing. Their effects are measured on `fold`."""
    ranking, winner, profile = selection.ranking, selection.winner, selection.ranking.fits.profile
    shown = {group: ranking.choices[group] for group in (winner, *selection.worth_showing())}
    best, unchanged = shown[winner], Choice([profile.original])
    # On a large table only the winner is refitted, and the changes that come with it for free.
    refitted = {profile.original, *best.members}
    measured = [c for c in shown.values() if not large or refitted.issuperset(c.members)]
    effects = _effects(ranking.fits, [*measured, unchanged], fold)
    before, after = effects.get(unchanged), effects.get(best)

    gains = {group: selection.gain(group) for group in shown}
    seen, held_out = gains[winner], selection.held_out_gain()
    held_out = held_out and held_out.supported_by(seen)
    kept = after.gain_kept(before, float(seen.share[0])) if before and after else 1
    fades = profile.extrapolated and seen.metric is None and kept <= 0
    chosen = held_out is not None and held_out.worthwhile and seen.worthwhile and not fades
    notes = []
    if broken := ranking.broken(unchanged):
        notes.append(f"Your model does not meet the limits: {'; '.join(broken)}.")
        chosen = held_out is not None
    if ranking.broken(best):
        notes += ["No change that was tried meets the limits."] * profile.goal.limited
        chosen = False
    if chosen and held_out and held_out.optimised[0] < seen.optimised[0]:
        gains = {group: gain.discounted(seen, held_out) for group, gain in gains.items()}
        gains[winner] = held_out

    flaws, winners_flaws = _split_flaws(findings), _flaws_of_winner(selection) if chosen else []
    doubt = next((flaw.code for flaw in (*flaws, *winners_flaws)), "")
    if chosen and not _survives(float(seen.share[0]), flaws, winners_flaws):
        notes.append(f"No remedy is adopted until {doubt} is settled: the gain may come from it.")
        chosen = False

    scale = float(np.clip(kept, 0.4, 1)) if chosen and not profile.extrapolated else 1.0
    if chosen and verdict == Verdict.NO_SIGNAL:
        # Without signal, a remedy that seems to beat the best constant a little does so by chance.
        avoidable = 1 - parts.noise[0] / parts.error[0]
        if 0 < Estimate.from_draws(gains[winner].share).low <= avoidable:
            scale = min(scale, avoidable / max(gain.share[0] for gain in gains.values()))
    remedies = []
    for group, choice in shown.items():
        remedy = _remedy(ranking, choice, gains[group], parts.error, scale)
        if before and choice in effects:
            moved = effects[choice].variance_change(before, float(parts.variance[0]))
            remedy = replace(remedy, variance_change=moved)
        remedies.append(replace(remedy, chosen=chosen and group is winner, doubt=doubt))
    remedies.sort(key=lambda one: (not one.meets_limits, -(one.metric_gain or one.gain).value))
    model = best.candidate.final_model() if chosen else profile.original.model()
    new = tuple(flaw for flaw in winners_flaws if flaw.code not in {old.code for old in flaws})
    return Search(model, tuple(notes), tuple(remedies), new)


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


def within(remedy: Remedy, bias: float, variance: float) -> Remedy:
    """Return the remedy, removing no more bias or variance than there is.

    A gain beyond both parts, by chance or because a given noise is too high, has no split.
    """
    gain = remedy.gain.value
    if remedy.variance_change is None or gain > (bias + variance) * (1 + 1e-9):
        return replace(remedy, variance_change=None)
    moved = max(min(remedy.variance_change, bias - gain), -variance)
    return replace(remedy, variance_change=moved, bias_change=max(-gain - moved, -bias))


def _remedy(ranking: Ranking, choice: Choice, gain: Gain, error: Array, scale: float) -> Remedy:
    """Describe a choice. Its gain is `scale` times its share of the diagnosis's `error`."""
    candidate, seconds = choice.candidate, ranking.fits.seconds(choice)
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


def _split_flaws(findings: Sequence[Finding]) -> list[Finding]:
    """Return the findings that say that validation rows have relatives among the training rows."""
    return [
        finding
        for finding in findings
        if finding.code in (*STRICT_ERRORS, "oversampled-rows")
        or (finding.leads and finding.evidence.get("validation_rows_in_training"))
    ]


def _flaws_of_winner(selection: Selection) -> list[Finding]:
    """Check the splits again: a flexible model can learn groups that the user's could not."""
    context, scores = selection.context, selection.scores[selection.winner]
    spec = selection.ranking.choices[selection.winner].candidate.spec
    predictions = scores.predictions[context.loss.output]
    found = leading_findings(context, spec, scores.rows, predictions, "the best fix")
    return [finding for finding in found if finding.code in STRICT_ERRORS]


def _survives(share: float, own: Sequence[Finding], winners: Sequence[Finding]) -> bool:
    """Say whether a winner that removes `share` of the error is no worse on stricter splits.

    `own` and `winners` are the flaws that flatter each model. Copies and synthetic rows have no
    stricter split, and they favour whichever model memorises best.
    """
    if any(flaw.code not in STRICT_ERRORS for flaw in own):
        return False
    before = {flaw.code: _flattery(flaw) for flaw in own}
    left = 1 - max(share, 0)
    return all(left * _flattery(flaw) <= before.get(flaw.code, 1) for flaw in winners)


def _flattery(flaw: Finding) -> float:
    """Return how many times larger the error is under the stricter split."""
    strict, usual = flaw.evidence[STRICT_ERRORS[flaw.code]], flaw.evidence["random_error"]
    return float(strict / (usual + 1e-300))


def _effects(fits: CandidateFits, choices: Sequence[Choice], fold: Fold) -> dict[Choice, Effect]:
    """Refit the choices on the two halves of a fold. The first half's fits are timed."""
    context = fits.context
    blocks = make_blocks(context.data, fold.train, 2, generator(context.random_state, 32))
    halves = [Fold(block, fold.test) for block in blocks]
    members = dict.fromkeys(member for choice in choices for member in choice.members)
    groups = [Group("", [member]) for member in members]
    fits.run(groups, halves, "Measuring the remedies", timed=halves[0])
    effects = {choice: _effect(fits, choice, fold, halves) for choice in choices}
    return {choice: effect for choice, effect in effects.items() if effect}


def _effect(fits: CandidateFits, choice: Choice, fold: Fold, halves: list[Fold]) -> Effect | None:
    data, loss, rows = fits.context.data, fits.context.loss, fold.test
    predictions = []
    for block in (fold, *halves):
        members = [found for m in choice.members if (found := fits.predictions(m, [block]))]
        if len(members) == len(choice.members):
            predictions.append(choice.combine(members)[loss.output].astype(float))
    if len(predictions) < 3:
        return None
    y, pair = data.y[rows], np.array(predictions[1:])
    errors, variances = error_and_variance(loss, y, pair, data.weights_of(rows))
    if loss.output == "labels":  # Two fits make no vote.
        variances = pair_disagreement(pair) / 4
    error = data.mean(loss.score(y, predictions[0]), rows)
    half_error, half_variance = data.mean(errors, rows), max(data.mean(variances, rows), 0)
    # The error that twice the rows remove is variance, of which they remove at most half.
    variance = np.clip(half_variance - (half_error - error), half_variance / 2, half_variance)
    doublings = np.log2(len(data) / len(fold.train))
    ratio = np.clip(error / half_error, 0.5, 1) if half_error > 0 else 1
    return Effect(float(variance), float(ratio ** (FLATTENING * doublings)))
