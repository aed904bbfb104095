"""What an experiment returns, and the measurement that several share."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from biasvar.estimate import Array, Result, figure
from biasvar.lab.experiments.sampling import Sampler, some
from biasvar.lab.truth import TrueParts
from biasvar.lab.worlds import World
from biasvar.losses import get_loss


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


CURVES_KEPT = 16
POINTS_KEPT = 150
PARTS = ("error", "noise", "bias", "variance")


class Case(NamedTuple):
    """One setting of the dial."""

    model: Any
    world: World
    rows: int


def refit_each(
    name: str, dial: str, labels: Sequence[str], cases: Sequence[Case], fits: int, sampler: Sampler
) -> Experiment:
    """Measure each case, and keep some of its fits along the first feature."""
    parts, curves, means, points = [], [], [], []
    for model, world, rows in some(cases):
        grid, samples = sampler.cut(world), sampler.samples(world, rows, fits)
        found, predicted = sampler.measure(model, world, samples, grid)
        truth = _height(world.best_prediction(grid, get_loss(found.loss)), world)
        x, fitted, (X, y) = grid[:, 0], _height(predicted, world), samples[0]
        shown = y if world.task == "regression" else (y == 1).astype(int)
        parts.append(found)
        curves.append(curves_frame(x, fitted[:CURVES_KEPT]))
        means.append(pd.DataFrame({"x": x, "truth": truth, "mean": fitted.mean(axis=0)}))
        points.append(pd.DataFrame({"x": X[:, 0], "y": shown})[:POINTS_KEPT])
    return Experiment(
        name=name,
        dial=dial,
        labels=tuple(labels),
        loss=parts[0].loss,
        figures=by_step(pd.DataFrame([parts_row(found)]) for found in parts),
        details={"curves": by_step(curves), "means": by_step(means), "points": by_step(points)},
        readings=tuple(map(_refits_reading, parts)),
        conclusion=_conclusion(dial, labels, parts),
    )


def parts_row(parts: TrueParts) -> dict[str, float]:
    return {name: getattr(parts, name) for name in PARTS}


def curves_frame(x: Array, curves: Array) -> pd.DataFrame:
    """Return the long form of curves of shape (fits, len(x))."""
    fits = np.repeat(np.arange(len(curves)), len(x))
    return pd.DataFrame({"fit": fits, "x": np.tile(x, len(curves)), "y": curves.ravel()})


def _height(predictions: Array, world: World) -> Array:
    """A classifier is drawn as its chance of class 1."""
    return predictions if world.task == "regression" else predictions[..., 1]


def _refits_reading(parts: TrueParts) -> str:
    noise, bias, variance = (getattr(parts, name) / (parts.error or 1) for name in PARTS[1:])
    return (
        f"The error is {figure(parts.error)}: {noise:z.0%} noise, {bias:z.0%} bias and "
        f"{variance:z.0%} variance. Verdict: {parts.verdict}."
    )


def _conclusion(dial: str, labels: Sequence[str], parts: list[TrueParts]) -> str:
    first, last, best = parts[0], parts[-1], int(np.argmin([one.error for one in parts]))
    # Digits far below the size of the error are only the luck of the samples.
    places = 2 - int(np.floor(np.log10(parts[best].error or 1)))
    biases, variances = (
        " to ".join(figure(round(getattr(end, part), places)) for end in (first, last))
        for part in ("bias", "variance")
    )
    return (
        f"As {dial} goes from {labels[0]} to {labels[-1]}, bias goes from {biases} and variance "
        f"from {variances}. The error is lowest at {labels[best]}."
    )
