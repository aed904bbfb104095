"""The values of a sweep: choosing them, widening them, ordering them and labelling them."""

import math
from collections.abc import Iterable, Sequence
from copy import deepcopy
from dataclasses import replace
from functools import cache
from numbers import Integral
from typing import Any, Literal

import numpy as np

from biasvar.curves.sweep import Point, Sweeper, costs
from biasvar.estimate import Array
from biasvar.exceptions import InputError
from biasvar.models.dials import Dial
from biasvar.models.family import parts
from biasvar.models.knobs import Knob, is_number
from biasvar.words import option

WIDENINGS = 3
RATIOS = (1 / 30, 1 / 10, 1 / 3, 1, 3, 10, 30)
LONGEST_LABEL = 60


def given_values(dial: Dial, values: Any) -> list[Any]:
    """Check the values that a user passed, and return them as settings."""
    if isinstance(values, str | bytes) or not isinstance(values, Iterable):
        raise InputError(f"values is {values!r}. Pass a list of settings for {dial.name}.")
    settings = [dial.setting(v.item() if isinstance(v, np.generic) else v) for v in values]
    if not settings:
        raise InputError(f"values is empty. Pass settings for {dial.name}, or leave it out.")
    return settings


def _around_current(dial: Dial) -> Knob:
    """Return a range for a parameter that is no known knob."""
    current = dial.current
    if not (is_number(current) and 0 < current < math.inf):
        raise InputError(
            f"There is no usual range for {dial.name}, which is now {current!r}. "
            f"Pass {option('values')}."
        )
    if isinstance(current, Integral):
        return Knob(dial.path, [max(round(current * ratio**0.6), 1) for ratio in RATIOS], low=1)
    return Knob(dial.path, [float(f"{current * ratio:.2g}") for ratio in RATIOS])


def counting_shares(dial: Dial, sweeper: Sweeper) -> Dial:
    """Return a dial that places a share, such as ``PCA(0.95)``, at the count that it stands for."""
    if (knob := dial.knob) is None or not knob.share_of:
        return dial

    @cache
    def count(share: float) -> float | None:
        if knob.share_of == "rows":
            return math.ceil(share * len(sweeper.folds[0].train))
        if knob.share_of == "columns":
            return max(int(share * sweeper.shape.columns), 1)
        step = deepcopy(parts(sweeper.spec.fresh())[dial.path.removesuffix(dial.name)])
        try:
            return int(step.set_params(n_components=share).fit(sweeper.features).n_components_)
        except (ValueError, TypeError):
            return None  # the sweep reports the step's own error

    def read(setting: Any) -> float | None:
        return count(setting) if _is_share(setting) else setting if is_number(setting) else None

    return replace(dial, knob=replace(knob, read=read))


def explore(sweeper: Sweeper, dial: Dial, falling: float) -> list[Point]:
    """Sweep the knob's usual range and the present setting. Return the points, rising.

    The range is widened while the last step to an edge removes the share `falling` of the cost.
    """
    knob = dial.knob or _around_current(dial)

    def number(point: Point) -> float:
        return dial.number(point.value) or 0

    settings = [dial.setting(n) for n in knob.grid(sweeper.shape)]
    # None may stand for a library's hidden default, which has no place on the axis.
    placed = dial.current is not None and dial.number(dial.current) is not None
    if placed and position_of(dial.current, settings) is None:
        settings.append(dial.current)
    points = sorted(sweeper.run(settings), key=number)
    for _ in range(WIDENINGS):
        edge = _open_edge(list(map(number, points)), costs(points), falling)
        settings = [dial.setting(n) for n in knob.beyond(*edge, sweeper.shape)] if edge else []
        if not settings or not sweeper.context.runner.remaining:
            break
        further = sweeper.run(settings)
        if sweeper.cut_short:  # points from fewer folds cannot be compared with the others
            break
        points = sorted(points + further, key=number)
    return points


def position_of(setting: Any, settings: Sequence[Any]) -> int | None:
    """Find a setting. Models are alike if they print alike."""
    for index, other in enumerate(settings):
        if is_number(setting) and is_number(other):
            if math.isclose(setting, other, rel_tol=1e-9):
                return index
        elif repr(setting) == repr(other):
            return index
    return None


def simplest_first(dial: Dial, values: Sequence[Any], train_errors: Array) -> list[int]:
    """Without a known knob, the simpler setting is the one that fits its training rows less."""
    ranks: Any = [dial.complexity(value) for value in values]
    if None in ranks:
        ranks = -np.nan_to_num(train_errors, nan=-math.inf)
        numbers = all(value is None or is_number(value) for value in values)
        if numbers and not _mixes_counts_and_shares(dial, values):
            # Numbers keep their order, and the two ends say which way it runs.
            fitted = zip(values, ranks, strict=True)
            known = sorted((v, rank) for v, rank in fitted if v is not None and np.isfinite(rank))
            sign = -1 if known and known[-1][1] < known[0][1] else 1
            ranks = [math.inf if value is None else sign * value for value in values]
    # Layer sizes of one width differ in depth, and the reverse.
    sizes = [sum(v) if dial.knob and isinstance(v, tuple | list) else 0 for v in values]
    return sorted(range(len(values)), key=lambda index: (ranks[index], sizes[index]))


def axis_scale(dial: Dial, values: Sequence[Any]) -> Literal["linear", "log", "labels"]:
    numbers = all(is_number(value) and math.isfinite(value) for value in values)
    if not numbers or _mixes_counts_and_shares(dial, values):
        return "labels"
    if dial.knob and not dial.knob.log:
        return "linear"
    if min(values) > 0:
        return "log" if max(values) >= 30 * min(values) else "linear"
    # A log axis has no place for zero.
    positive = [value for value in values if value > 0]
    return "labels" if positive and max(positive) >= 100 * min(positive) else "linear"


def label(value: Any) -> str:
    """Write a setting on one short line."""
    if isinstance(value, float):
        return f"{value:.4g}"
    text = " ".join(str(getattr(value, "__name__", value)).split())
    return text if len(text) <= LONGEST_LABEL else f"{text[: LONGEST_LABEL - 3]}..."


def plain(value: Any) -> Any:
    """Return a setting in a form that can be saved."""
    if isinstance(value, list | tuple):
        return tuple(map(plain, value))
    if isinstance(value, np.generic):
        return value.item()
    return value if isinstance(value, str | int | float | None) else label(value)


def _is_share(value: Any) -> bool:
    return isinstance(value, float) and 0 < value <= 1


def _mixes_counts_and_shares(dial: Dial, values: Sequence[Any]) -> bool:
    counts = any(isinstance(value, Integral) for value in values)
    takes_both = dial.name == "max_features" or bool(dial.knob and dial.knob.share_of)
    return takes_both and counts and any(map(_is_share, values))


def _open_edge(numbers: list[float], cost: Array, least: float) -> tuple[float, float] | None:
    """Return the edge at which the cost is lowest and still falling, and its neighbour."""
    if len(numbers) < 2 or np.isnan(cost).all():
        return None
    for edge, inside in ((0, 1), (len(numbers) - 1, len(numbers) - 2)):
        falling = cost[inside] - cost[edge] > least * abs(cost[edge])
        ends = numbers[edge], numbers[inside]
        if np.nanargmin(cost) == edge and falling and np.isfinite(ends).all():
            return ends
    return None
