"""What an experiment returns."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import pandas as pd

from biasvar.estimate import Result, figure


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Experiment(Result):
    """Results at each setting of one dial. ``chart(experiment)`` draws them with a slider.

    Attributes
    ----------
    name
        The function that made it, such as "smoothing".
    dial, labels
        What is varied, and each setting as text.
    start
        The position of the setting to show first.
    figures
        The main figures. The column ``step`` is a position in `labels`.
    details
        Whatever else is drawn, such as points and fitted curves. A frame with no ``step`` holds
        at every setting.
    readings
        For each setting, a sentence on what is seen there.
    conclusion
        What the settings show together.

    Examples
    --------
    >>> from biasvar import lab
    >>> experiment = lab.polynomial_degree(degrees=[1, 3], fits=5)
    >>> experiment.dial, experiment.labels
    ('degree', ('1', '3'))
    """

    name: str
    dial: str
    labels: tuple[str, ...]
    figures: pd.DataFrame
    readings: tuple[str, ...]
    conclusion: str
    start: int = 0
    loss: str = "squared"
    details: dict[str, pd.DataFrame] = field(default_factory=dict)

    def headline(self) -> str:
        return self.conclusion

    def to_frame(self) -> pd.DataFrame:
        settings = pd.Index([self.labels[step] for step in self.figures["step"]], name=self.dial)
        return self.figures.drop(columns="step").set_axis(settings)


def by_step(frames: Iterable[pd.DataFrame]) -> pd.DataFrame:
    """Join one frame for each setting."""
    return pd.concat([f.assign(step=step) for step, f in enumerate(frames)], ignore_index=True)


def labels_of(values: Sequence[object]) -> tuple[str, ...]:
    return tuple(figure(value) if isinstance(value, float) else str(value) for value in values)
