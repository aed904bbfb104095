"""The form that several experiments share: many refits at each setting, and their true parts."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from biasvar.estimate import Array, figure
from biasvar.lab.experiments.bench import Bench, some
from biasvar.lab.experiments.experiment import Experiment, by_step
from biasvar.lab.truth import TrueParts
from biasvar.lab.worlds import World
from biasvar.losses import get_loss

CURVES_KEPT = 16
POINTS_KEPT = 150
PARTS = ("error", "noise", "bias", "variance")


class Case(NamedTuple):
    """One setting of the dial."""

    model: Any
    world: World
    rows: int


def refit_each(
    name: str, dial: str, labels: Sequence[str], cases: Sequence[Case], fits: int, bench: Bench
) -> Experiment:
    """Measure each case, and keep some of its fits along the first feature."""
    parts, curves, means, points = [], [], [], []
    for model, world, rows in some(cases):
        grid, samples = bench.cut(world), bench.samples(world, rows, fits)
        found, predicted = bench.measure(model, world, samples, grid)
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
        readings=tuple(map(_reading, parts)),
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


def _reading(parts: TrueParts) -> str:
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
