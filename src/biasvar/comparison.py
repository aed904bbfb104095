"""Several models' parts side by side."""

from dataclasses import dataclass

import pandas as pd

from biasvar.estimate import Estimate, Result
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

    @property
    def tied(self) -> bool:
        return self.error.low <= 0 <= self.error.high


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Comparison(Result):
    """The verdict and parts of each model, on shared folds and above one noise floor.

    Attributes
    ----------
    models
        Each model's `Breakdown`, the lowest error first.
    differences
        The paired difference of every two models, the worse one first.
    noise
        The floor that all the models share.
    """

    loss: str
    rows: int
    models: dict[str, Breakdown]
    differences: tuple[Difference, ...]
    noise: Estimate
    notes: tuple[str, ...] = ()
    partial: bool = False

    @property
    def best(self) -> str:
        """The name of the model with the lowest error."""
        return next(iter(self.models))

    @property
    def behind(self) -> dict[str, Difference]:
        """Each other model's difference from the best."""
        return {pair.first: pair for pair in self.differences if pair.second == self.best}

    def headline(self) -> str:
        error = self.models[self.best].error
        sentences = [f"{self.best} has the lowest {title_of(self.loss)}, {error}."]
        if tied := [name for name, pair in self.behind.items() if pair.tied]:
            sentences.append(f"Within sampling error of it: {', '.join(tied)}.")
        elif self.behind:
            name, pair = next(iter(self.behind.items()))
            sentences.append(f"The next, {name}, is behind by {pair.error}.")
        return " ".join([*sentences, *self.notes])

    def to_frame(self) -> pd.DataFrame:
        rows = []
        for name, split in self.models.items():
            gap = self.behind[name].error if name in self.behind else Estimate(0.0, 0.0, 0.0)
            rows.append(
                {"verdict": str(split.verdict)}
                | split.to_frame()["value"].to_dict()
                | {"behind": gap.value, "behind_low": gap.low, "behind_high": gap.high}
            )
        return pd.DataFrame(rows, index=pd.Index(list(self.models), name="model"))
