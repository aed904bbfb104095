"""The verdict that is most likely given the estimates, and its wording."""

from dataclasses import dataclass

import numpy as np

from biasvar.decomposition.parts import Parts
from biasvar.rule import Verdict, holding, rule

EVEN_ODDS = 0.4
AMPLE_ROWS = 150
"""Finding no signal says little on fewer rows: a tenth of the baseline could hide in them."""
MORE_ROWS = (2, 3, 5, 10, 30)
SETTLED = 0.8
NARROWING, FEW_ROWS = 0.9, 250
"""The draws are narrowed by the first, and widened as the root of any shortfall from the second.
That matches the confidence to how often it is right on the tuning worlds, from 80 rows up."""


@dataclass(frozen=True)
class Judgement:
    """A verdict, its chance, the chance of each rival, and the answer in words."""

    verdict: Verdict
    confidence: float
    chances: dict[Verdict, float]
    message: str


def judge(
    parts: Parts, rows: int, units: int, *, train_error: float, floor_known: bool = True
) -> Judgement:
    """Choose the verdict that holds in the most draws. `units` counts rows or groups."""
    chances = _chances(parts, rows, units)
    verdict = _likeliest(parts, chances)
    confidence = chances[verdict]
    if not floor_known:
        return _without_floor(parts)
    if confidence < EVEN_ODDS or (verdict == Verdict.NO_SIGNAL and units < AMPLE_ROWS):
        return Judgement(
            Verdict.UNCLEAR, confidence, chances, _unclear(parts, chances, rows, units)
        )

    title = "No signal" if verdict == Verdict.NO_SIGNAL else verdict.capitalize()
    title = "Both underfit and overfit" if verdict == Verdict.BOTH else title
    sentences = [f"{title} ({min(confidence, 0.99):.0%} sure)."]
    if verdict == Verdict.NO_SIGNAL:
        sentences.append("None found: no model tried predicts the target better than a constant.")
        if (added := _share(parts.variance[0], parts)) >= 0.005:
            sentences.append(f"The model's own variance is {added:.0%} of its error.")
    else:
        sentences.append(_size(parts, verdict))
    if verdict == Verdict.GOOD and has_large_gap(float(parts.error[0]), train_error):
        sentences.append("The gap between training and validation error is large but harmless.")
    return Judgement(verdict, confidence, chances, " ".join(sentences))


def has_large_gap(error: float, train_error: float) -> bool:
    return train_error < 0.7 * error


def _chances(parts: Parts, rows: int, units: int, times: int = 1) -> dict[Verdict, float]:
    """Return the chance that each verdict holds, were there `times` as many rows."""
    evidence = times * np.sqrt(rows * units)
    width = NARROWING * np.sqrt(max(FEW_ROWS / evidence, 1) / times)
    draws = (parts.baseline, parts.noise, parts.bias, parts.variance)
    held = holding(*(values[0] + width * (values[1:] - values[0]) for values in draws))
    return {verdict: float(holds.mean()) for verdict, holds in held.items()}


def _likeliest(parts: Parts, chances: dict[Verdict, float]) -> Verdict:
    """Among near ties, keep the verdict that the reported figures themselves give."""
    plain = Verdict(
        rule(parts.baseline[0], parts.noise[0], parts.bias[0], parts.variance[0]).item()
    )
    return max(chances, key=lambda verdict: chances[verdict] + 0.03 * (verdict == plain))


def _share(part: float, parts: Parts) -> float:
    return float(part / parts.error[0]) if parts.error[0] > 0 else 0.0


def _size(parts: Parts, verdict: Verdict) -> str:
    bias, variance = parts.bias[0], parts.variance[0]
    avoidable = _share(bias + variance, parts)
    if verdict == Verdict.GOOD and avoidable > 0.5:
        explained = 1 - parts.error[0] / parts.baseline[0]
        return f"The model removes {explained:.1%} of a constant's error; little is left to gain."
    if avoidable < 0.005:
        return "Less than 1% of the error seems avoidable; the rest is noise."
    if verdict == Verdict.GOOD:
        return f"Only about {avoidable:.0%} of the error seems avoidable; the rest is noise."
    larger, share = (
        "bias" if bias > variance else "variance",
        max(bias, variance) / (bias + variance),
    )
    if share >= 0.85:
        mix = f"nearly all of it {larger}"
    elif share >= 0.6:
        mix = f"{'most of it' if share >= 2 / 3 else 'somewhat more than half of it'} {larger}"
    else:
        mix = "about half of it bias and half variance"
    return f"At least {avoidable:.0%} of the error is avoidable, {mix}."


def _unclear(parts: Parts, chances: dict[Verdict, float], rows: int, units: int) -> str:
    first, second = sorted(chances, key=chances.__getitem__, reverse=True)[:2]
    enough = [m for m in MORE_ROWS if max(_chances(parts, rows, units, m).values()) >= SETTLED]
    needed = float(f"{max(rows * (enough or MORE_ROWS[-1:])[0], AMPLE_ROWS):.1g}")
    if first == Verdict.NO_SIGNAL and units < AMPLE_ROWS:
        kind = "rows" if units == rows else "independent groups"
        return (
            f"Unclear: it may be {first} or {second}. No signal was found, but {units} {kind} "
            f"could hide one. About {2 * AMPLE_ROWS} {kind} would settle it."
        )
    return (
        f"Unclear: it may be {first} ({chances[first]:.0%}) or {second} ({chances[second]:.0%}). "
        f"About {_share(parts.bias[0] + parts.variance[0], parts):.0%} of the error seems "
        f"avoidable. {'About' if enough else 'More than'} {needed:,.0f} rows would settle it."
    )


def _without_floor(parts: Parts) -> Judgement:
    """Bias could be anything up to the rest of the error, so only variance can decide."""
    rest = parts.error - parts.variance
    chance = float(np.mean(parts.variance[1:] > 2 * rest[1:]))
    size = f"Variance is {_share(parts.variance[0], parts):.0%} of the error."
    ask = (
        "No reference model could be run, so bias cannot be told from noise and is counted with "
        "it. Pass noise=, such as human-level error."
    )
    verdict = Verdict.OVERFIT if chance >= 0.5 else Verdict.UNCLEAR
    chances = {Verdict.OVERFIT: chance}
    return Judgement(verdict, chance, chances, f"{verdict.capitalize()}. {size} {ask}")
