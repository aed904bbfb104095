"""The verdict that is most likely given the estimates, and its wording."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from biasvar.calibration import Terms, regression
from biasvar.decomposition.measurement import Measurement
from biasvar.decomposition.parts import Assessment, Parts
from biasvar.estimate import Array
from biasvar.fitting.context import Context
from biasvar.losses import Loss
from biasvar.noise.floor import PARTIAL
from biasvar.noise.signal import SIGNIFICANT_RANKING, effective_rows, ranking_score
from biasvar.rule import Verdict, holding, rule
from biasvar.words import option

LEAST_CHANCE = 0.4
AMPLE_ROWS = 150
"""Effective rows needed to say that there is no signal: a tenth of the baseline hides in fewer."""
MORE_ROWS = (2, 3, 5, 10, 30)
SETTLED = 0.8
NEAR_TIE = 0.03
SMALL_SIGNAL = 0.5
"""Where the signal is less than this share of the error, losses are given as shares of it too."""
TITLES = {Verdict.NO_SIGNAL: "No signal", Verdict.BOTH: "Both underfit and overfit"}


@dataclass(frozen=True)
class Judgement:
    """A verdict, how often such a verdict is right, the chance of each rival, and the reasons."""

    verdict: Verdict
    confidence: float
    chances: dict[Verdict, float]
    explanation: str

    @property
    def message(self) -> str:
        if self.verdict == Verdict.UNCLEAR:
            return f"Unclear. {self.explanation}"
        title = TITLES.get(self.verdict, self.verdict.capitalize())
        return f"{title} ({min(self.confidence, 0.99):.0%} sure). {self.explanation}"


def judge(assessment: Assessment) -> Judgement:
    """Choose the verdict that holds in the most draws of the parts."""
    measurement, parts = assessment.measurement, assessment.parts
    if assessment.floor is None:
        return _without_floor(parts)
    context = measurement.context
    rows = telling_rows(context, measurement.rows)
    chances = chances_of(parts)
    verdict = likeliest(parts, chances)
    if assessment.floor.partial and verdict in (Verdict.GOOD, Verdict.NO_SIGNAL):
        doubt = f"It may be {verdict}, or the model may underfit. {PARTIAL} Allow more time."
        chances = {one: min(chance, LEAST_CHANCE) for one, chance in chances.items()}
        return Judgement(Verdict.UNCLEAR, chances[verdict], chances, doubt)
    if verdict == Verdict.NO_SIGNAL and (objection := _against_no_signal(assessment)):
        verdict = likeliest(parts, {v: p for v, p in chances.items() if v != Verdict.NO_SIGNAL})
        if chances[verdict] < LEAST_CHANCE:
            return Judgement(Verdict.UNCLEAR, chances[verdict], chances, objection)
    if chances[verdict] < LEAST_CHANCE:
        return Judgement(Verdict.UNCLEAR, chances[verdict], chances, _unclear(assessment, chances))
    fitted = regression(
        "confidence" if isinstance(measurement, Measurement) else "inferred confidence"
    )
    calibrated = {
        one: float(expit(fitted.predict(confidence_terms(chance, rows, context.loss))[0]))
        for one, chance in chances.items()
    }
    chances = {v: p if v == verdict else min(p, chances[v]) for v, p in calibrated.items()}
    return Judgement(verdict, chances[verdict], chances, _explain(assessment, verdict))


def telling_rows(context: Context, validation: Array) -> float:
    """Return the table's rows, or fewer where rare outcomes or groups leave little to go on."""
    share = effective_rows(context, validation) / len(np.unique(validation))
    return len(context.data) * min(4 * share, 1)


def confidence_terms(chance: float, rows: float, loss: Loss) -> Terms:
    """Terms for the log odds that a verdict is right, given the share of draws that hold it."""
    centre = {
        "constant": 1.0,
        "log odds": float(logit(np.clip(chance, 0.005, 0.995))),
        "few rows": float(np.clip(rows / 100, 1, 30) ** -0.5),
        "quadratic loss": float(loss.quadratic),
        "labels": float(loss.output == "labels"),
    }
    return Terms(centre, {})


def has_large_gap(error: float, train_error: float) -> bool:
    return train_error < 0.7 * error


def chances_of(parts: Parts, times: int = 1) -> dict[Verdict, float]:
    """Return the share of draws in which each verdict holds, were there `times` as many rows."""
    draws = (parts.baseline, parts.noise, parts.bias, parts.variance)
    held = holding(*(values[0] + (values[1:] - values[0]) / np.sqrt(times) for values in draws))
    return {verdict: float(holds.mean()) for verdict, holds in held.items()}


def likeliest(parts: Parts, chances: dict[Verdict, float]) -> Verdict:
    """Among near ties, keep the verdict that the reported figures themselves give."""
    plain = rule(parts.baseline[0], parts.noise[0], parts.bias[0], parts.variance[0]).item()
    return max(chances, key=lambda verdict: chances[verdict] + NEAR_TIE * (verdict == plain))


def _against_no_signal(assessment: Assessment) -> str:
    """Say why it would be wrong to claim that there is no signal, if it would."""
    measurement, floor = assessment.measurement, assessment.floor
    context, data = measurement.context, measurement.context.data
    assert floor is not None
    if floor.given:
        return ""
    ranking = max(floor.ranking, ranking_score(context, measurement.rows, measurement.predictions))
    if ranking > SIGNIFICANT_RANKING:
        cure = "More rows would show how much of it a model can use."
        if context.loss.output == "labels":
            cure = f"Judge a model's probabilities instead, with {option('loss', 'brier')}."
        return (
            "There is a signal, since held-out rows are ranked better than by chance, but no model "
            f"tried lowers a constant's {context.loss.title} by much. {cure}"
        )
    if (effective := effective_rows(context, measurement.rows)) >= AMPLE_ROWS:
        return ""
    rows = len(np.unique(measurement.rows))
    why = f"{rows:,} rows"
    if data.groups is not None and (groups := data.units.max() + 1) < AMPLE_ROWS:
        why = f"{groups} independent groups"
    elif effective < rows / 2 and data.classes is not None and data.weights is None:
        why = f"{len(data) - np.bincount(data.y).max():,} rows outside the commonest class"
    elif effective < rows / 2:
        why += f", of which a few outweigh the rest so that they count as {effective:.0f},"
    needed = float(f"{rows * 2 * AMPLE_ROWS / max(effective, 1):.1g}")
    return (
        f"It may be that there is no signal: none was found, but {why} could hide one. "
        f"About {needed:,.0f} rows would settle it."
    )


def _share(part: float, parts: Parts) -> float:
    return float(part / parts.error[0]) if parts.error[0] > 0 else 0.0


def _explain(assessment: Assessment, verdict: Verdict) -> str:
    measurement, parts = assessment.measurement, assessment.parts
    if verdict == Verdict.NO_SIGNAL:
        sentences = ["No model tried predicts the target better than a constant."]
        if (added := _share(parts.variance[0], parts)) >= 0.005:
            sentences.append(f"The model's own variance is {added:.0%} of its error.")
    elif verdict == Verdict.GOOD:
        sentences = [_little_to_gain(parts)]
        if has_large_gap(float(parts.error[0]), measurement.train_error()):
            sentences.append("The gap between training and validation error is large but harmless.")
    else:
        sentences = [f"{_avoidable(parts)}, {_mix(parts)}."]
        if verdict != Verdict.OVERFIT and assessment.bias_fades:
            sentences.append("This bias falls as the rows grow, so more data would help too.")
    return " ".join(sentences)


def _little_to_gain(parts: Parts) -> str:
    avoidable = _share(parts.bias[0] + parts.variance[0], parts)
    if avoidable > 0.5:
        explained = 1 - parts.error[0] / parts.baseline[0]
        return f"The model removes {explained:.1%} of a constant's error; little is left to gain."
    amount = "Less than 1%" if avoidable < 0.005 else f"Only about {avoidable:.0%}"
    return f"{amount} of the error seems avoidable."


def _avoidable(parts: Parts) -> str:
    lost, signal = parts.bias[0] + parts.variance[0], parts.baseline[0] - parts.noise[0]
    share = _share(lost, parts)
    if share >= 0.15 or not 0 < signal < SMALL_SIGNAL * parts.error[0]:
        return f"About {share:.0%} of the error is avoidable"
    amount = f"about {lost / signal:.0%}" if lost < 0.95 * signal else "all"
    return (
        f"The signal is small, about {signal / parts.baseline[0]:.0%} of a constant's error, "
        f"and the model loses {amount} of it"
    )


def _mix(parts: Parts) -> str:
    bias, variance = parts.bias[0], parts.variance[0]
    larger = "bias" if bias > variance else "variance"
    share = max(bias, variance) / (bias + variance or 1)
    if share >= 0.85:
        return f"nearly all of it {larger}"
    if share >= 0.6:
        return f"{'most of it' if share >= 2 / 3 else 'somewhat more than half of it'} {larger}"
    return "about half of it bias and half variance"


def _unclear(assessment: Assessment, chances: dict[Verdict, float]) -> str:
    parts, rows = assessment.parts, len(assessment.measurement.context.data)
    first, second = sorted(chances, key=chances.__getitem__, reverse=True)[:2]
    enough = [times for times in MORE_ROWS if max(chances_of(parts, times).values()) >= SETTLED]
    needed = float(f"{max(rows * (enough or MORE_ROWS[-1:])[0], AMPLE_ROWS):.1g}")
    return (
        f"It may be {first} ({chances[first]:.0%}) or {second} ({chances[second]:.0%}). "
        f"About {_share(parts.bias[0] + parts.variance[0], parts):.0%} of the error seems "
        f"avoidable. {'About' if enough else 'More than'} {needed:,.0f} rows would settle it."
    )


def _without_floor(parts: Parts) -> Judgement:
    """Bias could be anything up to the rest of the error, so only variance can decide."""
    chance = float(np.mean(parts.variance[1:] > 2 * (parts.error - parts.variance)[1:]))
    explanation = (
        f"Variance is {_share(parts.variance[0], parts):.0%} of the error. No reference model "
        "could be run, so bias cannot be told from noise and is counted with it. "
        f"Pass {option('noise')}, such as human-level error."
    )
    verdict = Verdict.OVERFIT if chance >= 0.5 else Verdict.UNCLEAR
    return Judgement(verdict, chance, {Verdict.OVERFIT: chance}, explanation)
