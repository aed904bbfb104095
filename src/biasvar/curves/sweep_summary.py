"""Marks the best setting and the simplest that ties with it, and labels the axis."""

import math
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from biasvar.curves.complexity_result import ComplexityCurve
from biasvar.curves.param_grid import position_of
from biasvar.curves.sweep_scores import Scores
from biasvar.estimate import LEVEL, Array, Estimate
from biasvar.models.knob import is_number
from biasvar.models.registry import Dial
from biasvar.resampling.paired import paired_difference

NEGLIGIBLE = 0.001
"""Settings whose errors differ by less than this share tie, however sure the difference is."""
LONGEST_LABEL = 60


def summarise(scores: Scores, dial: Dial) -> ComplexityCurve:
    """Return the curve without its decomposition."""
    values = [column.value for column in scores.columns]
    errors, train = scores.comparable, scores.train
    order = _simplest_first(dial, values, train)
    best = min((i for i in order if not np.isnan(errors[i])), key=lambda index: errors[index])
    tails = [(1 - LEVEL) / 2, (1 + LEVEL) / 2]
    low, high = np.quantile(scores.draws[:, 1:], tails, axis=1)
    behind = paired_difference(scores.draws, scores.draws[best])
    close = errors - errors[best] <= NEGLIGIBLE * errors[best]
    ties = ~np.isnan(errors) & (close | (np.quantile(behind[:, 1:], tails[0], axis=1) <= 0))
    current = position_of(dial.current, values)
    if current is not None and np.isnan(errors[current]):
        current = None
    return ComplexityCurve(
        loss=scores.sweeper.context.loss.name,
        param=dial.path,
        title=(dial.knob and dial.knob.title) or dial.name,
        values=tuple(map(_plain, values)),
        labels=tuple(map(label, values)),
        scale=_scale(dial, values),
        order=tuple(order),
        train=train,
        validation=scores.validation,
        low=np.minimum(low, scores.validation),
        high=np.maximum(high, scores.validation),
        ties=tuple(ties.tolist()),
        best_index=best,
        simplest_index=next(index for index in order if ties[index]),
        current_index=current,
        gain=None if current is None else Estimate.from_draws(behind[current]),
        failures=dict(scores.sweeper.failures.most_common()),
        notes=_notes(scores),
    )


def label(value: Any) -> str:
    """Write a setting on one short line."""
    if isinstance(value, float):
        return f"{value:.4g}"
    text = " ".join(str(getattr(value, "__name__", value)).split())
    return text if len(text) <= LONGEST_LABEL else f"{text[: LONGEST_LABEL - 3]}..."


def _plain(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return tuple(map(_plain, value))
    if isinstance(value, np.generic):
        return value.item()
    return value if isinstance(value, str | int | float | None) else label(value)


def _simplest_first(dial: Dial, values: Sequence[Any], train: Array) -> list[int]:
    """Without a known knob, the simpler setting is the one that fits its training rows less."""
    ranks: list[Any] = [dial.complexity(value) for value in values]
    fitting = -np.nan_to_num(train, nan=-math.inf)
    if None in ranks and all(value is None or is_number(value) for value in values):
        known = sorted((v, f) for v, f in zip(values, fitting, strict=True) if v is not None)
        known = [pair for pair in known if np.isfinite(pair[1])]
        sign = -1 if known and known[-1][1] < known[0][1] else 1
        ranks = [math.inf if value is None else sign * value for value in values]
    elif None in ranks:
        ranks = list(fitting)
    # Layer sizes of one width differ in depth, and the reverse.
    sizes = [sum(v) if dial.knob and isinstance(v, tuple | list) else 0 for v in values]
    return sorted(range(len(values)), key=lambda index: (ranks[index], sizes[index]))


def _scale(dial: Dial, values: Sequence[Any]) -> Literal["linear", "log", "labels"]:
    if not all(is_number(value) and math.isfinite(value) for value in values):
        return "labels"
    if dial.knob and not dial.knob.log:
        return "linear"
    if min(values) > 0:
        return "log" if max(values) >= 30 * min(values) else "linear"
    # A log axis has no place for zero.
    positive = [value for value in values if value > 0]
    return "labels" if positive and max(positive) >= 100 * min(positive) else "linear"


def _notes(scores: Scores) -> tuple[str, ...]:
    context = scores.sweeper.context
    notes = list(context.data.notes)
    attempts = sum(sum(column.ran) for column in scores.columns)
    for cause, count in scores.sweeper.failures.most_common():
        notes.append(f"{count} of {attempts} fits failed and were not scored: {cause}")
    if not all(all(column.ran) for column in scores.columns):
        notes.append("Fitting was cut short, so this curve is partial.")
    return tuple(notes)
