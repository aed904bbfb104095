"""Ideas that turn one knob."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from biasvar.models.builtin import DEGREE, SIZE
from biasvar.models.knob import Shape
from biasvar.models.paths.stages import split_at
from biasvar.models.paths.table import path_for
from biasvar.models.registry import Dial, dials_of
from biasvar.remedies.candidate import Against, Candidate, Idea, Situation

REFITS = 4
"""Settings tried for a knob that has no shortcut."""


def turn(base: Candidate, dial: Dial, situation: Situation) -> Idea:
    """Try a knob's whole range if one fit gives it, or else a few steps the likely way."""
    assert dial.knob is not None
    grid = [dial.setting(number) for number in dial.knob.grid(situation.shape)]
    sides = [(s, _side(dial, s, None in grid)) for s in grid if repr(s) != repr(dial.current)]
    if situation.drifting:
        sides = [(setting, side) for setting, side in sides if side != "variance"]
    if dial.knob is SIZE:
        sides = [(setting, "variance") for setting, side in sides if side == "bias"]
    if not _shared(base, dial, [setting for setting, _ in sides], situation):
        wanted = [side for side in ("variance", "bias", "both") if situation.allows(side)]
        groups = [found for side in wanted if (found := [s for s in sides if s[1] == side])]
        sides = [pair for group in groups for pair in spaced(group, REFITS // len(groups))]
    key = dial.knob.alias or dial.name
    return _idea(key, base, dial, sides, situation)


def retuned(
    key: str,
    base: Candidate,
    situation: Situation,
    shape: Shape | None = None,
    settings: Sequence[Any] = (),
) -> Idea:
    """Sweep the main knob of a changed model if one fit gives it, or if `settings` are given."""
    dial = next((dial for dial in dials_of(base.model()) if dial.knob is not DEGREE), None)
    if dial is None or dial.knob is None:
        return Idea(key, [base])
    grid = list(settings or dial.knob.grid(shape or situation.shape))
    if not _shared(base, dial, grid, situation):
        if not settings and (situation.shortcuts or not _has_shortcut(base, dial, grid)):
            return Idea(key, [base])
        grid = spaced(grid, REFITS - 1)
    return _idea(key, base, dial, [(setting, None) for setting in grid], situation)


def spaced(items: Sequence[Any], count: int) -> list[Any]:
    """Return the middle item of each of `count` equal runs."""
    if len(items) <= count:
        return list(items)
    return [items[int(place)] for place in (np.arange(count) + 0.5) * len(items) / count]


def _idea(
    key: str, base: Candidate, dial: Dial, sides: Sequence[tuple[Any, Any]], situation: Situation
) -> Idea:
    candidates = [base.turned(dial, setting, side) for setting, side in sides]
    settings = [setting for setting, _ in sides]
    if _shared(base, dial, settings, situation):
        return Idea(key, candidates, dial.path, settings)
    return Idea(key, candidates)


def _shared(base: Candidate, dial: Dial, settings: Sequence[Any], situation: Situation) -> bool:
    return situation.shortcuts and _has_shortcut(base, dial, settings)


def _has_shortcut(base: Candidate, dial: Dial, settings: Sequence[Any]) -> bool:
    stages = split_at(base.model(), dial.path)
    return path_for(stages.rest, stages.param, settings) is not None


def _side(dial: Dial, setting: Any, none_is_a_setting: bool) -> Against:
    new, old = dial.complexity(setting), dial.complexity(dial.current)
    unlimited = none_is_a_setting or dial.name == "max_leaf_nodes"
    if new is None or old is None or (dial.current is None and not unlimited):
        return "both"
    return "variance" if new < old else "bias"
