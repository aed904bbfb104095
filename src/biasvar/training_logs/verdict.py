"""The rule that gives a training run its verdict."""

from enum import StrEnum
from itertools import groupby

import numpy as np

from biasvar.estimate import Array, figure
from biasvar.training_logs.series import Log
from biasvar.training_logs.trend_tests import (
    SHORT_CURVE,
    Change,
    ordered_rebound,
    overall_change,
    rebound,
    recent_change,
)

FEWEST_EVALUATIONS = 5
"""With fewer, a curve's noise cannot be told from its shape."""
# These shares of the loss are conventions: the least change that someone would act on.
LEAST_CHANGE = 0.02
LARGE_CHANGE = 0.1
LEAST_LEARNING = 0.05


class RunVerdict(StrEnum):
    """How a training run went."""

    OVERFIT = "overfit"
    IMPROVING = "improving"
    CONVERGED = "converged"
    STALLED = "stalled"
    DIVERGED = "diverged"
    UNCLEAR = "unclear"


def judge_losses(log: Log) -> tuple[RunVerdict, str]:
    """Return the verdict, and a sentence on why."""
    train, validation = (values[np.isfinite(values)] for values in (log.train, log.validation))
    since = _broken_since(log.train)
    if since is None and len(validation):
        since = _broken_since(log.validation)
    if since is not None:
        why = f"The {log.loss} is not finite from {log.unit} {log.epoch(since)} on."
        return RunVerdict.DIVERGED, why

    lost = _rise(train) if len(train) >= FEWEST_EVALUATIONS else None
    if len(validation) < FEWEST_EVALUATIONS:
        if lost and lost.rose(LARGE_CHANGE) and lost.after > train[0]:
            return RunVerdict.DIVERGED, f"Training {log.loss} rose {_span(lost)}."
        return RunVerdict.UNCLEAR, (
            f"The log has {len(validation) or 'no'} usable validation "
            f"value{'s' * (len(validation) != 1)}; at least {FEWEST_EVALUATIONS} are needed."
        )

    rise = _rise(validation)
    if rise.rose(LEAST_CHANGE):
        return _judge_rise(log, rise, lost)
    if len(validation) < SHORT_CURVE and rise.relative > LARGE_CHANGE:
        why = f"Validation {log.loss} rose {_span(rise)}, but in so short a log that may be noise."
        return RunVerdict.UNCLEAR, why

    overall = overall_change(validation)
    fitting = len(train) > 1 and overall_change(train).fell(LARGE_CHANGE)
    if len(train) > 1 and not fitting and not overall.fell(LEAST_LEARNING):
        why = f"It barely learned: validation {log.loss} went {_span(overall)} over the whole log."
        return RunVerdict.STALLED, why
    if (recent := recent_change(validation)).fell(LEAST_CHANGE):
        why = f"Validation {log.loss} is still falling: {_span(recent)} in the last stretch."
        return RunVerdict.IMPROVING, why
    return (
        RunVerdict.CONVERGED,
        f"Validation {log.loss} has levelled off, as far as its noise lets one see.",
    )


def _rise(losses: Array) -> Change:
    """Order alone is weaker evidence than size against noise, so only a large rise counts."""
    ordered = ordered_rebound(losses)
    return ordered if ordered and ordered.rose(LARGE_CHANGE) else rebound(losses)


def _judge_rise(log: Log, rise: Change, lost: Change | None) -> tuple[RunVerdict, str]:
    """Overfitting leaves the training loss low. If it climbs too, the optimiser is at fault."""
    said = f"Validation {log.loss} rose {_span(rise)}"
    if lost and lost.rose(0) and 2 * (lost.after - lost.before) > rise.after - rise.before:
        verdict = RunVerdict.DIVERGED if rise.relative > LARGE_CHANGE else RunVerdict.UNCLEAR
        return verdict, f"{said}, and training {log.loss} rose with it, {_span(lost)}."
    return RunVerdict.OVERFIT, f"{said}, more than its noise explains."


def _broken_since(losses: Array) -> int | None:
    """Return where a last run of non-finite values starts, unless one as long has passed."""
    logged = np.flatnonzero(~np.isnan(losses))
    broken = np.isinf(losses[logged])
    if not broken[-1:].any():
        return None
    # A loss that starts out non-finite says nothing of whether a later lapse will pass.
    later = broken[int(broken.argmin()) :]
    *passed, last = [len(list(run)) for is_broken, run in groupby(later) if is_broken]
    return int(logged[-last]) if last > max(passed, default=0) else None


def _span(change: Change) -> str:
    return f"from {figure(change.before)} to {figure(change.after)}"
