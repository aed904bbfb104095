"""The error ladder: from the floor up to the test error, each gap has its own cause."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from biasvar.estimate import Array, Estimate, Result, estimates_frame, figure
from biasvar.exceptions import InputError, suggest
from biasvar.rule import TOLERATED_SHARE, Verdict, rule
from biasvar.words import by_interface, option

if TYPE_CHECKING:
    import pandas as pd

    from biasvar.decomposition.parts import Parts

BIAS, VARIANCE, MISMATCH, DEV_OVERFIT = "avoidable bias", "variance", "data mismatch", "dev overfit"
ADVICE = {
    BIAS: "Use a larger model or better features, train longer, or regularise less.",
    VARIANCE: "Get more data, regularise more, stop earlier, or average several models.",
    MISMATCH: "Find how the new rows differ from the training rows, and train on rows like them.",
    DEV_OVERFIT: "The dev set has steered too many choices. Get a larger or a fresh one.",
}
ROUGH_GUIDE = (
    "Gaps are only a rough guide for a model that fits its training rows exactly, such as a "
    "forest: there, diagnose measures bias and variance themselves."
)
DRAWS = 4000

_CAUSES = {
    Verdict.UNDERFIT: [BIAS],
    Verdict.OVERFIT: [VARIANCE],
    Verdict.BOTH: [BIAS, VARIANCE],
}


@dataclass(frozen=True, eq=False, repr=False)
class Ladder(Result):
    """Errors from the floor upwards, and the gap between each and the next.

    Attributes
    ----------
    verdict
        From the first two gaps. Data mismatch and dev overfit show in `advice`.
    confidence
        The chance that sampling error leaves the verdict standing; None without set sizes.
    rungs
        The errors in order: "floor", "train", "train_dev", "dev", "test", as far as given.
    gaps
        Each rung less the one before: "avoidable bias", "variance", "data mismatch" and
        "dev overfit". Without set sizes an interval has no width.
    advice
        What to do about each gap that matters, largest first.
    message
        The answer in words.
    explanation
        The message without the verdict that opens it. Empty if a later gap opens it instead.
    higher_is_better
        Whether the rungs are scores. They then fall from the "floor", the best attainable score,
        and each gap is the score lost.
    """

    verdict: Verdict
    confidence: float | None
    rungs: dict[str, Estimate]
    gaps: dict[str, Estimate]
    advice: dict[str, str]
    message: str
    explanation: str = ""
    higher_is_better: bool = False

    def to_frame(self) -> pd.DataFrame:
        return estimates_frame(self.gaps)

    def headline(self) -> str:
        return "\n".join([self.message, *(f"For {k}: {text}" for k, text in self.advice.items())])


def error_ladder(
    *,
    floor: float | str,
    train: float | str,
    dev: float | str,
    train_dev: float | str | None = None,
    test: float | str | None = None,
    sizes: int | Mapping[str, int] | None = None,
    higher_is_better: bool = False,
    random_state: int = 0,
) -> Ladder:
    """Say what holds a model back, from its errors or scores alone.

    Avoidable bias is ``train - floor``. Variance is ``train_dev - train``, or ``dev - train``.
    The larger decides, unless the smaller is at least half of it ("both") or together they are
    under a fifth of the dev error ("good").

    Parameters
    ----------
    floor : float or str
        Human-level or Bayes error. Every error is in one loss's units, as 0.15 or "15%".
    train, dev : float or str
        The errors on the training rows, and on the rows that steer choices.
    train_dev : float or str, optional
        The error on held-out rows from the training source, where dev rows come from another.
    test : float or str, optional
        The error on rows that steered nothing.
    sizes : int or dict, optional
        The rows behind each error rate, as in ``{"dev": 2000}``, or one number for every
        held-out set. They give intervals, from each rate's Jeffreys posterior.
    higher_is_better : bool
        Whether the figures are scores, such as accuracy, AUC or R², with the best attainable one
        as `floor`. The error is then the distance from a perfect score: 1; or 100 where a figure
        is above 1; or 0 where none is above 0, as with scikit-learn's negated losses.
    random_state : int
        Seeds the draws behind the intervals.

    Examples
    --------
    >>> print(error_ladder(floor="1%", train="15%", dev="16%").verdict)
    underfit
    >>> print(error_ladder(floor=0.01, train=0.02, dev=0.10, sizes=2000).verdict)
    overfit
    >>> print(error_ladder(floor=0.99, train=0.99, dev=0.80, higher_is_better=True).verdict)
    overfit
    """
    given = {"floor": floor, "train": train, "train_dev": train_dev, "dev": dev, "test": test}
    figures = {
        name: as_error(name, value, score=higher_is_better)
        for name, value in given.items()
        if value is not None or name not in ("train_dev", "test")
    }
    perfect = _perfect_score(figures) if higher_is_better else 0
    errors = {name: abs(value - perfect) for name, value in figures.items()}
    draws = _draws(errors, sizes, np.random.default_rng(random_state))

    names = (
        [BIAS, VARIANCE] + [MISMATCH] * (train_dev is not None) + [DEV_OVERFIT] * (test is not None)
    )
    steps = zip(names, pairwise(draws.values()), strict=True)
    gaps = _estimates({name: upper - lower for name, (lower, upper) in steps})
    rungs = _estimates({k: perfect - draws[k] for k in draws} if higher_is_better else draws)

    held_out = draws.get("train_dev", draws["dev"])
    verdicts = _verdicts(draws["floor"], draws["train"], held_out, draws["dev"])
    verdict = Verdict(verdicts[0])
    confidence = None if sizes is None else float(np.mean(verdicts[1:] == verdict.value))
    remarks = [ROUGH_GUIDE]
    if Estimate.from_draws(draws["dev"]).high < Estimate.from_draws(draws["floor"]).low:
        verdict, confidence = Verdict.UNCLEAR, None
        remarks = ["The dev figure beats the floor, so that is no limit. Check its units."]
    elif perfect == 100 and verdict == Verdict.GOOD:
        verdict, confidence = Verdict.UNCLEAR, None
        remarks = [
            "Whether gaps this small matter depends on the perfect score. If the figures are "
            "percentages, write them as '93%'."
        ]
    elif confidence is not None and confidence < 0.5:
        remarks.insert(0, f"The figures point to {verdict.value!r}, but the sets are too small.")
        verdict, confidence = Verdict.UNCLEAR, None
    elif errors["train"] < errors["floor"]:
        remarks.insert(0, "The part of the variance gap that lies beyond the floor is harmless.")
    if not higher_is_better and 0.5 < errors["dev"] < errors["train"] <= 1:
        flag = by_interface("higher_is_better=True", option("higher_is_better"))
        remarks.insert(0, f"These look like scores, not errors. If they are, pass {flag}.")
    ladder = _ladder(verdict, confidence, rungs, gaps, errors["dev"], remarks)
    return replace(ladder, higher_is_better=higher_is_better)


def measured_ladder(
    parts: Parts,
    verdict: Verdict,
    confidence: float | None,
    test: Array | None = None,
    dev_overfit: bool = False,
) -> Ladder:
    """Return the ladder of a diagnosis, whose first two gaps are its bias and its variance.

    `test` holds draws of the test error. What that adds to the validation error is data mismatch;
    or `dev_overfit`, where the test rows were found to be like the others.
    """
    rungs = {
        "floor": parts.noise,
        "floor + bias": parts.noise + parts.bias,
        "validation": parts.error,
    }
    gaps = {BIAS: parts.bias, VARIANCE: parts.variance}
    if test is not None:
        rungs["test"] = test
        gaps[DEV_OVERFIT if dev_overfit else MISMATCH] = test - parts.error
    return _ladder(verdict, confidence, _estimates(rungs), _estimates(gaps), parts.error[0], [])


def as_error(name: str, given: object, *, score: bool = False) -> float:
    """Return a number, which may be written as a percentage. Only a score may be negative."""
    try:
        percent = isinstance(given, str) and given.strip().endswith("%")
        value = float(str(given).strip()[:-1]) / 100 if percent else float(given)  # type: ignore[arg-type]
    except (TypeError, ValueError):
        value = np.nan
    if not np.isfinite(value) or (value < 0 and not score):
        wanted = "a score" if score else "an error of 0 or more"
        raise InputError(f"{name} is {given!r}. Give {wanted}, such as 0.15 or '15%'.")
    return value


def _perfect_score(scores: dict[str, float]) -> float:
    name = max(scores, key=scores.__getitem__)
    for perfect in (0, 1, 100):
        if scores[name] <= perfect:
            return perfect
    raise InputError(
        f"{name} is {scores[name]:g}, so the perfect score is not known. Subtract each score from "
        "the perfect one, and pass the differences as errors."
    )


def _draws(
    errors: dict[str, float], sizes: int | Mapping[str, int] | None, rng: np.random.Generator
) -> dict[str, Array]:
    """Return each error followed by its resamples. One whose set has no size is taken as exact."""
    if not isinstance(sizes, Mapping):
        sizes = {} if sizes is None else dict.fromkeys(list(errors)[2:], sizes)
    for name, rows in sizes.items():
        if name not in errors:
            raise InputError(f"sizes names {name!r}, which has no error. {suggest(name, errors)}")
        if not isinstance(rows, int | float | np.number) or not 1 <= rows < np.inf:
            raise InputError(f"The size of {name} is {rows!r}. Give its number of rows.")
    if sizes and max(errors.values()) > 1:
        raise InputError(
            f"Set sizes give intervals for error rates only, and {max(errors.values()):g} is above "
            "1. Write 15% as 0.15 or '15%', or leave the sizes out."
        )
    draws = {name: np.full(DRAWS + 1, value) for name, value in errors.items()}
    for name in [name for name in errors if name in sizes]:
        wrong = errors[name] * sizes[name]
        draws[name][1:] = rng.beta(wrong + 0.5, sizes[name] - wrong + 0.5, DRAWS)
    return draws


def _verdicts(floor: Array, train: Array, held_out: Array, dev: Array) -> Array:
    bias = np.maximum(train - floor, 0)
    variance = np.maximum(held_out - np.maximum(train, floor), 0)
    # No baseline is known. With this one the rule's yardstick is the dev error, as it should be.
    error = np.maximum(dev, 1e-300)
    # Rounding keeps 0.03 - 0.01 from falling short of 0.02, so that units cannot decide a tie.
    bias, variance = (np.round(gap / np.maximum(error, gap * 1e-6), 9) for gap in (bias, variance))
    return rule(baseline=2, noise=1 - bias - variance, bias=bias, variance=variance)


def _estimates(draws: dict[str, Array]) -> dict[str, Estimate]:
    return {name: Estimate.from_draws(values) for name, values in draws.items()}


def _ladder(
    verdict: Verdict,
    confidence: float | None,
    rungs: dict[str, Estimate],
    gaps: dict[str, Estimate],
    error: float,
    remarks: list[str],
) -> Ladder:
    others = [
        name
        for name, gap in list(gaps.items())[2:]
        if gap.low > 0 and gap.value >= TOLERATED_SHARE * error
    ]
    ranked = sorted(_CAUSES.get(verdict, []) + others, key=lambda name: -gaps[name].value)
    sure = "" if confidence is None else f" ({min(confidence, 0.99):.0%} sure)"
    listed = ", ".join(
        f"{name} {figure(gap.value) if gap.low == gap.high else gap}" for name, gap in gaps.items()
    )
    opening = f"{verdict.value.capitalize()}{sure}."
    explanation = rest = " ".join([f"The gaps are: {listed}.", *remarks])
    if ranked and ranked[0] in others:
        opening = f"The largest gap is {ranked[0]}. The first two say {verdict.value!r}{sure}."
        explanation = ""
    advice = {name: ADVICE[name] for name in ranked}
    return Ladder(verdict, confidence, rungs, gaps, advice, f"{opening} {rest}", explanation)
