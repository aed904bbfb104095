"""Training and validation error against one parameter."""

from dataclasses import dataclass, field
from typing import Any, Literal

import pandas as pd

from biasvar.estimate import Array, Estimate, Result, figure
from biasvar.losses import title_of


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ComplexityCurve(Result):
    """Mean losses at each setting of one parameter, on the same folds.

    Attributes
    ----------
    param, title
        The parameter's full name, for ``set_params``, and what it controls, in words.
    values, labels
        The settings, in the order given or else rising, and each as text. A setting that is an
        object, such as a model, is held as its label.
    scale
        The axis that suits `values`. With "labels" they are not all numbers.
    order
        Positions in `values`, from the simplest setting to the most complex.
    train, validation
        The mean loss at each setting. NaN where no fit succeeded.
    low, high
        The 90% interval of `validation`.
    ties
        Whether each setting is within sampling error of the best, by a paired comparison.
    best_index, simplest_index, current_index
        The positions of `best`, of `simplest`, and of the user's own setting if it was swept.
    gain
        The error at the user's setting minus the error at the best. The same folds chose the
        best, so it leans high.
    noise, bias, variance
        With ``decompose=True``, the parts of `validation`. Where no floor could be measured,
        `noise` is None and `bias` includes it.
    failures
        How many fits failed with each cause. They are never scored.
    """

    loss: str
    param: str
    title: str
    values: tuple[Any, ...]
    labels: tuple[str, ...]
    scale: Literal["linear", "log", "labels"]
    order: tuple[int, ...]
    train: Array
    validation: Array
    low: Array
    high: Array
    ties: tuple[bool, ...]
    best_index: int
    simplest_index: int
    current_index: int | None = None
    gain: Estimate | None = None
    noise: float | None = None
    bias: Array | None = None
    variance: Array | None = None
    failures: dict[str, int] = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        # JSON has no tuples, so layer sizes come back from it as lists.
        values = tuple(tuple(v) if isinstance(v, list) else v for v in self.values)
        object.__setattr__(self, "values", values)

    @property
    def best(self) -> Any:
        """The setting with the lowest validation error."""
        return self.values[self.best_index]

    @property
    def simplest(self) -> Any:
        """The simplest setting that ties with the best."""
        return self.values[self.simplest_index]

    @property
    def name(self) -> str:
        """The parameter's short name."""
        return self.param.rpartition("__")[2]

    def headline(self) -> str:
        best, current = self.best_index, self.current_index
        sentences = [
            f"The {title_of(self.loss)} is lowest at {self.name}={self.labels[best]}: "
            f"{figure(self.validation[best])}."
        ]
        if self.simplest_index != best:
            sentences.append(f"The simplest that ties is {self.labels[self.simplest_index]}.")
        if current == best:
            sentences.append("That is your setting." if len(sentences) == 1 else "Yours is best.")
        elif current is not None and self.gain is not None:
            side = "simple" if self.order.index(current) < self.order.index(best) else "complex"
            standing = "ties too" if self.ties[current] else f"is too {side}: it adds {self.gain}"
            sentences.append(f"Your setting, {self.labels[current]}, {standing}.")
        return " ".join([*sentences, *self.notes])

    def to_frame(self) -> pd.DataFrame:
        names = ("train", "validation", "low", "high", "bias", "variance")
        columns = {name: getattr(self, name) for name in names if getattr(self, name) is not None}
        index = self.labels if self.scale == "labels" else self.values
        return pd.DataFrame(columns, index=pd.Index(index, name=self.name))
