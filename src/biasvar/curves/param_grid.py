"""Chooses the values of a sweep, and widens them while the best lies at an edge."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from biasvar.curves.sweep import Column, Sweeper
from biasvar.estimate import Array
from biasvar.exceptions import InputError
from biasvar.models.knob import Knob, is_number
from biasvar.models.registry import Dial

WIDENINGS = 3
RATIOS = (1 / 30, 1 / 10, 1 / 3, 1, 3, 10, 30)


def given_values(dial: Dial, values: Any) -> list[Any]:
    """Check the values that a user passed, and return them as settings."""
    if isinstance(values, str | bytes) or not isinstance(values, Iterable):
        raise InputError(f"values is {values!r}. Pass a list of settings for {dial.name}.")
    settings = [dial.setting(v.item() if isinstance(v, np.generic) else v) for v in values]
    if not settings:
        raise InputError(f"values is empty. Pass settings for {dial.name}, or leave it out.")
    return settings


def around_current(dial: Dial) -> Knob:
    """Return a range for a parameter that is no known knob."""
    current = dial.current
    if not (is_number(current) and 0 < current < math.inf):
        raise InputError(
            f"There is no usual range for {dial.name}, which is now {current!r}. Pass values=."
        )
    if isinstance(current, Integral):
        return Knob(dial.path, [max(round(current * ratio**0.6), 1) for ratio in RATIOS], low=1)
    return Knob(dial.path, [float(f"{current * ratio:.2g}") for ratio in RATIOS])


def explore(
    sweeper: Sweeper,
    dial: Dial,
    errors_of: Callable[[list[Column]], Array],
    still_falling: float,
) -> list[Column]:
    """Sweep the knob's usual range and the present setting. Return the columns, rising.

    The range is widened while the last step to an edge removes `still_falling` of the error.
    """
    knob = dial.knob or around_current(dial)
    dial = replace(dial, knob=knob)
    settings = [dial.setting(number) for number in knob.grid(sweeper.shape)]
    # None may stand for a library's hidden default, which has no place on the axis.
    placed = dial.current is not None and dial.number(dial.current) is not None
    if placed and position_of(dial.current, settings) is None:
        settings.append(dial.current)
    columns: list[Column] = []
    for _ in range(WIDENINGS + 1):
        columns = sorted(columns + sweeper.run(settings), key=lambda c: dial.number(c.value) or 0)
        numbers: list[Any] = [dial.number(column.value) for column in columns]
        edge = _open_edge(numbers, errors_of(columns), still_falling)
        settings = [dial.setting(n) for n in knob.beyond(*edge, sweeper.shape)] if edge else []
        if not settings or not sweeper.context.runner.remaining:
            break
    return columns


def position_of(setting: Any, settings: Sequence[Any]) -> int | None:
    """Find a setting. Models are alike if they print alike."""
    for index, other in enumerate(settings):
        if is_number(setting) and is_number(other):
            if math.isclose(setting, other, rel_tol=1e-9):
                return index
        elif repr(setting) == repr(other):
            return index
    return None


def _open_edge(numbers: list[float], errors: Array, least: float) -> tuple[float, float] | None:
    """Return the edge at which the error is lowest and still falling, and its neighbour."""
    if len(numbers) < 2 or np.isnan(errors).all():
        return None
    best = int(np.nanargmin(errors))
    for edge, inside in ((0, 1), (len(numbers) - 1, len(numbers) - 2)):
        falling = errors[inside] - errors[edge] > least * abs(errors[edge])
        if best == edge and falling and np.isfinite([numbers[edge], numbers[inside]]).all():
            return numbers[edge], numbers[inside]
    return None
