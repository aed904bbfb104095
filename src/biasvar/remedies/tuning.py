"""Which settings of a knob are worth trying."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from biasvar.models.dials import Dial, dials_of
from biasvar.models.knob import Shape
from biasvar.models.paths.sweep import has_path
from biasvar.models.usual_knobs import DEGREE, SIZE
from biasvar.remedies.candidates import Against, Candidate, Group
from biasvar.remedies.profile import DataProfile

REFITS = 4
"""Settings tried for a knob that has no path."""
BOOSTED_REFITS = 2
"""The same for a boosted model, whose fits give every number of rounds too. It is one each way
where the diagnosis favours neither."""
ROUNDS = (5, 10, 15, 20, 30, 40, 55, 75, 100, 130, 160, 200, 250, 300, 400, 600, 900, 1200)


def turned(base: Candidate, dial: Dial, profile: DataProfile) -> Group:
    """Try a knob's whole range if one fit gives it, or else a few steps the likely way."""
    sides = _sides(dial, profile)
    if not (profile.paths and has_path(base.model(), dial.path, list(sides))):
        sides = _some(dial, sides, profile, REFITS)
    key = (dial.knob and dial.knob.alias) or dial.name
    return Group.along(key, base, dial, {**sides}, profile.paths)


def turned_with_rounds(
    base: Candidate, dial: Dial, rounds: Dial, profile: DataProfile
) -> Iterator[Group]:
    """Try a few settings of a boosted model's knob, each at its own best number of rounds."""
    sides = _sides(dial, profile)
    count = len(set(sides.values())) if profile.against == "both" else BOOSTED_REFITS
    for setting, side in _some(dial, sides, profile, count).items():
        yield over_rounds(f"{dial.name}={setting}", base.set(dial.path, setting, side), rounds)


def over_rounds(key: str, stem: Candidate, rounds: Dial, stretch: float = 1) -> Group:
    """Try a boosted model at up to `stretch` times its own number of rounds."""
    own = rounds.current
    counts = sorted({own, *(count for count in ROUNDS if own / 10 <= count <= stretch * own)})
    candidates = [stem if count == own else stem.set(rounds.path, count) for count in counts]
    return Group(key, candidates, rounds.path, counts, stem)


def retuned(
    key: str,
    base: Candidate,
    profile: DataProfile,
    settings: Sequence[Any] = (),
    scaled: bool = False,
) -> Group:
    """Sweep the main knob of a changed model if one fit gives it, or if `settings` are given.

    `scaled` says that the change gives the features unit variance.
    """
    model = base.model()
    dial = next((dial for dial in dials_of(model) if dial.knob is not DEGREE), None)
    if dial is None or dial.knob is None:
        return Group(key, [base])
    shape: Shape = replace(profile.shape, feature_variance=1.0) if scaled else profile.shape
    grid = list(settings or dial.knob.grid(shape))
    shared = has_path(model, dial.path, grid)
    if not (shared or settings):
        return Group(key, [base])
    if not (shared and profile.paths):
        grid = _spaced(grid, REFITS - 1)
    return Group.along(key, base, dial, dict.fromkeys(grid), profile.paths)


def _sides(dial: Dial, profile: DataProfile) -> dict[Any, Against]:
    """Return the knob's other settings, each with the part of the error that it would lower."""
    assert dial.knob is not None
    grid = [dial.setting(number) for number in dial.knob.grid(profile.shape)]
    sides = {s: _side(dial, s, None in grid) for s in grid if repr(s) != repr(dial.current)}
    if dial.knob is SIZE:
        return {setting: "variance" for setting, side in sides.items() if side == "bias"}
    return {s: side for s, side in sides.items() if not (profile.drifting and side == "variance")}


def _side(dial: Dial, setting: Any, none_is_a_setting: bool) -> Against:
    new, old = dial.complexity(setting), dial.complexity(dial.current)
    unlimited = none_is_a_setting or dial.name == "max_leaf_nodes"
    if new is None or old is None or (dial.current is None and not unlimited):
        return "both"
    return "variance" if new < old else "bias"


def _some(
    dial: Dial, sides: dict[Any, Against], profile: DataProfile, count: int
) -> dict[Any, Against]:
    """Share `count` settings among the sides that the diagnosis allows, leaning to small steps."""
    runs = []
    for side in filter(profile.allows, dict.fromkeys(sides.values())):
        run = [setting for setting in sides if sides[setting] == side]
        if side != "both":
            run.sort(key=lambda setting: dial.complexity(setting) or 0, reverse=side == "variance")
        runs.append(run)
    each = count // max(len(runs), 1)
    return {setting: sides[setting] for run in runs for setting in _spaced(run, max(each, 1))}


def _spaced(items: Sequence[Any], count: int) -> list[Any]:
    """Cut `items` into `count` equal runs, and return an item just before the middle of each."""
    if len(items) <= count:
        return list(items)
    return [items[int(place)] for place in (np.arange(count) + 0.45) * len(items) / count]
