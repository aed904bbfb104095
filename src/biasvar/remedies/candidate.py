"""A changed model, and a group of them that differ in one setting."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, Literal, TypeAlias

from biasvar.models.knob import Shape
from biasvar.models.registry import Dial
from biasvar.models.spec import ModelSpec
from biasvar.remedies.code import code_for
from biasvar.remedies.edits import Edit, Set, edited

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
class Idea:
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
class Situation:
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

    def pick(self, regressor: Any, classifier: Any) -> Any:
        return classifier if self.classes else regressor

    def allows(self, against: Against) -> bool:
        return "both" in (self.against, against) or against == self.against


def _built(origin: ModelSpec, edits: Sequence[Edit]) -> Any:
    return edited(origin.fresh(), edits)
