"""A training run, as one value of each quantity for each evaluation."""

from dataclasses import dataclass, field

from biasvar.estimate import Array


@dataclass(frozen=True, eq=False)
class Metric:
    """A validation metric. It `counts_answers` if, like accuracy, it ignores confidence."""

    values: Array
    higher_is_better: bool
    counts_answers: bool = False

    @property
    def sign(self) -> int:
        return 1 if self.higher_is_better else -1


@dataclass(frozen=True, eq=False)
class Log:
    """Arrays of shape (evaluations,): NaN where nothing was logged, infinity where not finite."""

    epochs: Array
    train: Array
    validation: Array
    metrics: dict[str, Metric] = field(default_factory=dict)
    name: str = "the log"
    unit: str = "epoch"
    loss: str = "loss"
    notes: tuple[str, ...] = ()

    def epoch(self, evaluation: int) -> float:
        """Return the epoch of an evaluation, as an integer if it is whole."""
        epoch = round(float(self.epochs[evaluation]), 4)
        return int(epoch) if epoch.is_integer() else epoch
