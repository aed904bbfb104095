"""Training and validation error against one parameter."""

from dataclasses import dataclass, field
from typing import Any, Literal

import pandas as pd

from biasvar.estimate import Array, Estimate, Result, figure
from biasvar.finding import Finding
from biasvar.losses import title_of
from biasvar.rule import Verdict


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
        With a metric, that decides the best setting and its ties.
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
    metric, score, train_score, score_low, score_high, score_gain
        With ``metric=``: its name, and what stands for `validation`, `train`, `low`, `high` and
        `gain` in it. Higher scores are better, and a gain is the rise in the score.
    findings
        A leak, hidden groups or the like, which put the whole curve in doubt.
    partial
        Whether a budget or Ctrl-C cut the work short.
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
    metric: str = ""
    score: Array | None = None
    train_score: Array | None = None
    score_low: Array | None = None
    score_high: Array | None = None
    score_gain: Estimate | None = None
    findings: tuple[Finding, ...] = ()
    partial: bool = False

    def __post_init__(self) -> None:
        # JSON has no tuples, so layer sizes come back from it as lists.
        values = tuple(tuple(v) if isinstance(v, list) else v for v in self.values)
        object.__setattr__(self, "values", values)

    @property
    def best(self) -> Any:
        """The setting with the lowest validation error, or the highest score in the metric."""
        return self.values[self.best_index]

    @property
    def simplest(self) -> Any:
        """The simplest setting that ties with the best."""
        return self.values[self.simplest_index]

    @property
    def name(self) -> str:
        """The parameter's short name."""
        return self.param.rpartition("__")[2]

    @property
    def standing(self) -> Verdict:
        """Whether the user's own setting is too simple, too complex or as good as the best."""
        own = self.current_index
        if own is None:
            return Verdict.UNCLEAR
        if self.ties[own]:
            return Verdict.GOOD
        simpler = self.order.index(own) < self.order.index(self.best_index)
        return Verdict.UNDERFIT if simpler else Verdict.OVERFIT

    def headline(self) -> str:
        best, current = self.best_index, self.current_index
        what, figures = f"{title_of(self.loss)} is lowest", self.validation
        cost = f"adds {self.gain}"
        if self.score is not None:
            what, figures, cost = (
                f"{self.metric} is highest",
                self.score,
                f"loses {self.score_gain}",
            )
        sentences = [f"The {what} at {self.name}={self.labels[best]}: {figure(figures[best])}."]
        if self.simplest_index != best:
            sentences.append(f"The simplest that ties is {self.labels[self.simplest_index]}.")
        if current == best:
            sentences.append("That is your setting." if len(sentences) == 1 else "Yours is best.")
        elif current is not None:
            side = "simple" if self.standing == Verdict.UNDERFIT else "complex"
            standing = "ties too" if self.ties[current] else f"is too {side}: it {cost}"
            sentences.append(f"Your setting, {self.labels[current]}, {standing}.")
        return " ".join(sentences)

    def to_frame(self) -> pd.DataFrame:
        names: tuple[str, ...] = ("train", "validation", "low", "high", "bias", "variance")
        names += ("train_score", "score", "score_low", "score_high")
        columns = {name: getattr(self, name) for name in names if getattr(self, name) is not None}
        index = self.labels if self.scale == "labels" else self.values
        return pd.DataFrame(columns, index=pd.Index(index, name=self.name))
