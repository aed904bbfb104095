"""Changed models, in groups that differ in one setting."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, Literal, TypeAlias

import numpy as np

from biasvar.models.builtin import DEGREE, SIZE
from biasvar.models.knob import Shape
from biasvar.models.paths.stages import split_at
from biasvar.models.paths.table import path_for
from biasvar.models.registry import Dial, dials_of
from biasvar.models.spec import ModelSpec
from biasvar.remedies.code import Edit, Set, code_for, edited

Against: TypeAlias = Literal["bias", "variance", "both"]


@dataclass(frozen=True, eq=False)
class Candidate:
    """The user's model with some edits.

    Attributes
    ----------
    phrases
        The title's parts, by what they describe, so that a later change can supersede one.
    """

    origin: ModelSpec
    edits: tuple[Edit, ...] = ()
    phrases: dict[str, str] = field(default_factory=dict)
    against: Against | None = None
    keeps_family: bool = True

    def then(
        self, key: str, phrase: str, against: Against | None, *edits: Edit, family: bool = True
    ) -> "Candidate":
        """Return this candidate with one more change."""
        sides = {self.against, against} - {None}
        return replace(
            self,
            edits=self.edits + edits,
            phrases=self.phrases | {key: phrase},
            against="both" if len(sides) > 1 else self.against or against,
            keeps_family=self.keeps_family and family,
        )

    def turned(self, dial: Dial, setting: Any, against: Against | None = None) -> "Candidate":
        """Return this candidate with a knob at another setting."""
        shown = f"{setting:g}" if isinstance(setting, float) else repr(setting)
        return self.then(dial.name, f"{dial.name}={shown}", against, Set({dial.path: setting}))

    def model(self) -> Any:
        """Return the changed model, unfitted."""
        return _built(self.origin, self.edits)

    @cached_property
    def spec(self) -> ModelSpec:
        if not self.edits:
            return self.origin
        return ModelSpec.of(
            partial(_built, self.origin, self.edits) if self._factory else self.model()
        )

    @property
    def title(self) -> str:
        return ", ".join(self.phrases.values())

    @property
    def code(self) -> str:
        return code_for(self.edits, factory=self._factory)

    @property
    def _factory(self) -> bool:
        return not hasattr(self.origin.model, "fit")


@dataclass(frozen=True, eq=False)
class Group:
    """One kind of change, at each of the settings worth trying.

    Attributes
    ----------
    path, settings
        Where a shortcut gives all the candidates from one fit: the parameter in which they
        differ, and its value in each.
    hungry
        Whether the model gains much from more rows, so that a race on few would underrate it.
    """

    key: str
    candidates: Sequence[Candidate]
    path: str = ""
    settings: Sequence[Any] = ()
    hungry: bool = False


@dataclass(frozen=True)
class DataProfile:
    """What the choice of changes depends on.

    Attributes
    ----------
    against
        The part of the error that the diagnosis found to be too large.
    features
        "table" for whatever `TableEncoder` reads, "sparse", or "own" where only the user's own
        preprocessing can read them.
    skewed
        Whether the target is positive with a long upper tail.
    scored
        Whether a scorer is optimised or limited, beside the loss.
    shortcuts
        Whether candidates may share a fit. Then they have no times or margins of their own.
    outliers
        Whether some column of a table has values far from the rest.
    drifting
        Whether the model underfits in time order, so that regularising it would mislead.
    dropped
        The columns that the user's own preprocessing throws away.
    """

    shape: Shape
    classes: int
    outputs: int
    loss: str
    against: Against
    features: Literal["table", "sparse", "own"]
    skewed: bool
    converged: bool
    scored: bool
    shortcuts: bool
    outliers: bool = False
    drifting: bool = False
    dropped: tuple[str | int, ...] = ()

    def by_task(self, regressor: Any, classifier: Any) -> Any:
        return classifier if self.classes else regressor

    def allows(self, against: Against) -> bool:
        return "both" in (self.against, against) or against == self.against


def _built(origin: ModelSpec, edits: Sequence[Edit]) -> Any:
    return edited(origin.fresh(), edits)


REFITS = 4
"""Settings tried for a knob that has no shortcut."""


def turn(base: Candidate, dial: Dial, profile: DataProfile) -> Group:
    """Try a knob's whole range if one fit gives it, or else a few steps the likely way."""
    assert dial.knob is not None
    grid = [dial.setting(number) for number in dial.knob.grid(profile.shape)]
    sides = [(s, _side(dial, s, None in grid)) for s in grid if repr(s) != repr(dial.current)]
    if profile.drifting:
        sides = [(setting, side) for setting, side in sides if side != "variance"]
    if dial.knob is SIZE:
        sides = [(setting, "variance") for setting, side in sides if side == "bias"]
    if not _shared(base, dial, [setting for setting, _ in sides], profile):
        wanted = [side for side in ("variance", "bias", "both") if profile.allows(side)]
        runs = [found for side in wanted if (found := [s for s in sides if s[1] == side])]
        sides = [pair for run in runs for pair in spaced(run, REFITS // len(runs))]
    key = dial.knob.alias or dial.name
    return _group(key, base, dial, sides, profile)


def retuned(
    key: str,
    base: Candidate,
    profile: DataProfile,
    shape: Shape | None = None,
    settings: Sequence[Any] = (),
) -> Group:
    """Sweep the main knob of a changed model if one fit gives it, or if `settings` are given."""
    dial = next((dial for dial in dials_of(base.model()) if dial.knob is not DEGREE), None)
    if dial is None or dial.knob is None:
        return Group(key, [base])
    grid = list(settings or dial.knob.grid(shape or profile.shape))
    if not _shared(base, dial, grid, profile):
        if not settings and (profile.shortcuts or not _has_shortcut(base, dial, grid)):
            return Group(key, [base])
        grid = spaced(grid, REFITS - 1)
    return _group(key, base, dial, [(setting, None) for setting in grid], profile)


def spaced(items: Sequence[Any], count: int) -> list[Any]:
    """Return the middle item of each of `count` equal runs."""
    if len(items) <= count:
        return list(items)
    return [items[int(place)] for place in (np.arange(count) + 0.5) * len(items) / count]


def _group(
    key: str, base: Candidate, dial: Dial, sides: Sequence[tuple[Any, Any]], profile: DataProfile
) -> Group:
    candidates = [base.turned(dial, setting, side) for setting, side in sides]
    settings = [setting for setting, _ in sides]
    if _shared(base, dial, settings, profile):
        return Group(key, candidates, dial.path, settings)
    return Group(key, candidates)


def _shared(base: Candidate, dial: Dial, settings: Sequence[Any], profile: DataProfile) -> bool:
    return profile.shortcuts and _has_shortcut(base, dial, settings)


def _has_shortcut(base: Candidate, dial: Dial, settings: Sequence[Any]) -> bool:
    stages = split_at(base.model(), dial.path)
    return path_for(stages.rest, stages.param, settings) is not None


def _side(dial: Dial, setting: Any, none_is_a_setting: bool) -> Against:
    new, old = dial.complexity(setting), dial.complexity(dial.current)
    unlimited = none_is_a_setting or dial.name == "max_leaf_nodes"
    if new is None or old is None or (dial.current is None and not unlimited):
        return "both"
    return "variance" if new < old else "bias"
