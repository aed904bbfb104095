"""Several models' parts side by side."""

from dataclasses import dataclass, field

import pandas as pd

from biasvar.estimate import Estimate, Result
from biasvar.finding import Finding
from biasvar.losses import title_of
from biasvar.summary import Breakdown


@dataclass(frozen=True, kw_only=True)
class Difference:
    """The model called `first` minus the one called `second`, on the same rows."""

    first: str
    second: str
    error: Estimate
    bias: Estimate
    variance: Estimate
    score: Estimate | None = None

    @property
    def deciding(self) -> Estimate:
        """The difference in the metric if there is one, and otherwise in the error."""
        return self.score or self.error

    @property
    def tied(self) -> bool:
        return self.deciding.low <= 0 <= self.deciding.high


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Comparison(Result):
    """The verdict and parts of each model, on shared folds and above one noise floor.

    Attributes
    ----------
    models
        Each model's `Breakdown`, the best first: by the metric, or else by the error.
    differences
        The paired difference of every two models, the worse one first.
    noise
        The floor that all the models share.
    metric, scores
        With ``metric=``, its name and each model's score in it.
    findings
        A leak, hidden groups or the like, which put the ranking in doubt.
    """

    loss: str
    rows: int
    models: dict[str, Breakdown]
    differences: tuple[Difference, ...]
    noise: Estimate
    notes: tuple[str, ...] = ()
    partial: bool = False
    metric: str = ""
    scores: dict[str, Estimate] = field(default_factory=dict)
    findings: tuple[Finding, ...] = ()

    @property
    def best(self) -> str:
        """The name of the model with the highest score, or else the lowest error."""
        return next(iter(self.models))

    @property
    def behind(self) -> dict[str, Difference]:
        """Each other model's difference from the best."""
        return {pair.first: pair for pair in self.differences if pair.second == self.best}

    def gap(self, name: str) -> Estimate:
        """Return how far a model is behind the best, in the metric or else in the error."""
        if (pair := self.behind.get(name)) is None:
            return Estimate(0.0, 0.0, 0.0)
        score = pair.score
        return pair.error if score is None else Estimate(-score.value, -score.high, -score.low)

    def headline(self) -> str:
        lead = f"the lowest {title_of(self.loss)}, {self.models[self.best].error}"
        if self.scores:
            lead = f"the highest {self.metric}, {self.scores[self.best]}"
        sentences = [f"{self.best} has {lead}."]
        if tied := [name for name, pair in self.behind.items() if pair.tied]:
            sentences.append(f"Within sampling error of it: {', '.join(tied)}.")
        elif self.behind:
            name = next(iter(self.behind))
            sentences.append(f"The next, {name}, is behind by {self.gap(name)}.")
        return " ".join(sentences)

    def to_frame(self) -> pd.DataFrame:
        rows = []
        for name, split in self.models.items():
            gap, score = self.gap(name), self.scores.get(name)
            rows.append(
                {"verdict": str(split.verdict)}
                | split.to_frame()["value"].to_dict()
                | ({"score": score.value} if score else {})
                | {"behind": gap.value, "behind_low": gap.low, "behind_high": gap.high}
            )
        return pd.DataFrame(rows, index=pd.Index(list(self.models), name="model"))
