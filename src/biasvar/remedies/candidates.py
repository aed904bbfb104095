"""Changed models, in groups that differ in one setting."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

from sklearn.pipeline import Pipeline

from biasvar.models.estimators import WeightedPipeline
from biasvar.models.family import family_of, parts
from biasvar.models.spec import ModelSpec, weight_parameter
from biasvar.remedies.code import STEPS, Call, Edit, Set, code_for, edited, plain_settings
from biasvar.remedies.result import Against


@dataclass(frozen=True, eq=False)
class Candidate:
    """The user's model with some edits.

    Attributes
    ----------
    weighted
        Whether the user fits with ``sample_weight``.
    phrases
        The title's parts, by what they describe, so that a later change can supersede one.
        "family" names a model that replaces the user's, and "blend" a blend.
    """

    origin: ModelSpec
    weighted: bool = False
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

    def set(self, path: str, setting: Any, against: Against | None = None) -> "Candidate":
        """Return this candidate with the parameter of that full name at another setting."""
        name = path.rpartition("__")[2]
        shown = f"{setting:g}" if isinstance(setting, float) else repr(setting)
        return self.then(path, f"{name}={shown}", against, Set({path: setting}))

    def model(self) -> Any:
        """Return the changed model, unfitted."""
        return _built(self.origin, self.edits)

    def final_model(self) -> Any:
        """Return the changed model as `code` builds it."""
        return _built(self.origin, self._final_edits)

    def edits_taking_weights(self) -> tuple[Edit, ...]:
        """Return the edits, and in a weighted run any that lets ``fit`` take ``sample_weight``."""
        model = self.model() if self.weighted else None
        if type(model) is Pipeline and weight_parameter(model) != "sample_weight":
            return (*self.edits, Call(WeightedPipeline, STEPS))
        return self.edits

    @cached_property
    def spec(self) -> ModelSpec:
        if not self.edits:
            return self.origin
        model = partial(_built, self.origin, self.edits) if self._factory else self.model()
        own = self.phrases.keys().isdisjoint({"family", "blend"})
        return replace(ModelSpec.of(model), takes_fit_params=own)

    @property
    def title(self) -> str:
        return ", ".join(self.phrases.values())

    @cached_property
    def params(self) -> dict[str, Any] | None:
        """The change as arguments of ``set_params``, if it is one of settings alone."""
        return plain_settings(self.edits)

    @cached_property
    def code(self) -> str:
        return code_for(self._final_edits, self._copy)

    @property
    def clones(self) -> bool:
        """Whether scikit-learn's ``clone``, which its wrappers use, is sure to copy the model."""
        inside = parts(self.origin.example).values()
        return "family" in self.phrases or not any(family_of(part).clone for part in inside)

    @cached_property
    def needs_biasvar(self) -> bool:
        return any(line.startswith("from biasvar") for line in self.code.splitlines())

    @property
    def is_standard_alternative(self) -> bool:
        """Whether this is one model of another family, whose code needs no biasvar."""
        return "family" in self.phrases and not (self.keeps_family or self.needs_biasvar)

    @property
    def burden(self) -> int:
        """From 0 to 3: new settings, one standard model, a blend of such, or one of biasvar's."""
        if self.needs_biasvar:
            return 3
        return 2 if "blend" in self.phrases else int(self.params is None)

    @property
    def _final_edits(self) -> tuple[Edit, ...]:
        """With new settings alone, the user's model takes weights in the way that it did."""
        return self.edits_taking_weights() if self.params is None else self.edits

    @property
    def _copy(self) -> str:
        """The expression for an unfitted copy of the user's model."""
        if self._factory:
            return "model()"
        if family_of(self.origin.example).clone:
            return "type(model)(**model.get_params())"
        return "clone(model)" if self.clones else "deepcopy(model)"

    @property
    def _factory(self) -> bool:
        return not hasattr(self.origin.model, "fit")


@dataclass(frozen=True, eq=False)
class Group:
    """One kind of change, at each of the settings worth trying.

    Attributes
    ----------
    param, settings
        Where a path gives all the candidates from one fit: the parameter in which they differ,
        and its value in each.
    stem
        The candidate from which further changes start, if not the group's best.
    needs_rows
        Whether the model gains much from more rows, so that screening on few underrates it.
    """

    key: str
    candidates: Sequence[Candidate]
    param: str = ""
    settings: Sequence[Any] = ()
    stem: Candidate | None = None
    needs_rows: bool = False


def _built(origin: ModelSpec, edits: Sequence[Edit]) -> Any:
    return edited(origin.fresh(), edits)
