"""Experiments on a single training set."""

from collections.abc import Sequence
from typing import Any, Self, Unpack

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin

from biasvar.estimate import Array, figure
from biasvar.lab import simulations as atlas
from biasvar.lab.experiments.bench import Bench, Running, require, settings_of, some
from biasvar.lab.experiments.complexity import polynomial
from biasvar.lab.experiments.experiment import Experiment, by_step, labels_of
from biasvar.lab.worlds import World
from biasvar.losses import get_loss

SPANS = (1.0, 0.8, 0.65, 0.5, 0.4, 0.3, 0.22, 0.16, 0.12, 0.08, 0.055, 0.035)
FINE_GRID = 240


class Lowess(RegressorMixin, BaseEstimator):
    """Cleveland's local lines on the first feature. Each sees a share `span` of the rows."""

    def __init__(self, span: float = 0.3) -> None:
        self.span = span

    def fit(self, X: Array, y: Array) -> Self:
        from statsmodels.nonparametric.smoothers_lowess import lowess

        self.curve_ = lowess(y, X[:, 0], frac=self.span, it=0)
        return self

    def predict(self, X: Array) -> Array:
        return np.interp(X[:, 0], *self.curve_.T)


def smoothing(
    model: Any = None,
    world: World | None = None,
    *,
    param: str = "span",
    values: Sequence[Any] = SPANS,
    rows: int = 90,
    **options: Unpack[Running],
) -> Experiment:
    """Fit one sample at each value of a parameter. The default is LOWESS on a noisy sine.

    `figures` has the mean absolute error on the training rows and on fresh test rows.

    Examples
    --------
    >>> smoothing(values=[1.0, 0.3, 0.04]).to_frame().idxmin().to_dict()
    {'train': '0.04', 'test': '0.3'}
    """
    bench, loss = Bench(**options), get_loss("absolute")
    world = require(world or atlas.world("sine"), "regression")
    ((X, y),), (X_test, y_test) = bench.samples(world, rows, 1), bench.test_sample(world)
    grid = bench.cut(world, points=FINE_GRID)
    errors, curves = [], []
    for each in settings_of(Lowess() if model is None else model, param, values):
        (predicted,) = bench.predict(each, [(X, y)], np.vstack([X, X_test, grid]))
        train, test, curve = np.split(predicted, [len(X), len(X) + len(X_test)])
        errors.append((loss.score(y, train).mean(), loss.score(y_test, test).mean()))
        curves.append(pd.DataFrame({"x": grid[:, 0], "y": curve}))
    figures = pd.DataFrame(errors, columns=["train", "test"]).rename_axis("step").reset_index()
    labels, best = labels_of(values), int(figures["test"].argmin())
    return Experiment(
        name="smoothing",
        dial=param,
        labels=labels,
        start=min(2, len(labels) - 1),
        loss=loss.name,
        figures=figures,
        details={
            "curves": by_step(curves),
            "points": pd.DataFrame({"x": X[:, 0], "y": y}),
            "truth": pd.DataFrame({"x": grid[:, 0], "y": world.best_prediction(grid, loss)}),
        },
        readings=tuple(
            f"The fit misses its training rows by {figure(train)} on average, and fresh rows by "
            f"{figure(test)}."
            for train, test in errors
        ),
        conclusion=f"The test error is lowest at {param} {labels[best]}. Judged by its training "
        f"error, you would have chosen {labels[int(figures['train'].argmin())]}.",
    )


def moved_point(
    models: dict[str, Any] | None = None,
    world: World | None = None,
    *,
    shifts: Sequence[float] = (-2, -1.5, -1, -0.5, 0, 0.5, 1, 1.5, 2),
    rows: int = 9,
    **options: Unpack[Running],
) -> Experiment:
    """Move one training point's target, and see how far each model's fit follows.

    The default models are polynomials of degrees 1, 2 and 5. `figures` has `movement`, the root
    mean square distance from the fit to the unmoved points.

    Examples
    --------
    >>> moved = moved_point(shifts=[1]).to_frame()
    >>> moved.sort_values("movement")["model"].tolist()
    ['Degree 1', 'Degree 2', 'Degree 5']
    """
    bench, world = Bench(**options), require(world or atlas.world("sine"), "regression")
    models = models or {f"Degree {degree}": polynomial(degree) for degree in (1, 2, 5)}
    X, grid = bench.cut(world, points=rows), bench.cut(world)
    y = world.targets(X, np.random.default_rng(bench.random_state))
    moved = np.arange(rows) == rows // 2
    samples = [(X, y + shift * moved) for shift in (0, *some(shifts))]
    figures, curves = [], []
    for name, model in models.items():
        before, *after = bench.predict(model, samples, grid)
        for step, curve in enumerate(after):
            movement = np.sqrt(np.mean((curve - before) ** 2))
            figures.append({"step": step, "model": name, "movement": movement})
            lines = {"x": grid[:, 0], "y": curve, "before": before}
            curves.append(pd.DataFrame({"step": step, "model": name, **lines}))
    table = pd.DataFrame(figures).sort_values("step", kind="stable", ignore_index=True)
    totals = table.groupby("model")["movement"].sum()
    return Experiment(
        name="moved_point",
        dial="shift of one point",
        labels=tuple(f"{shift:+g}" for shift in shifts),
        start=len(shifts) - 1,
        figures=table,
        details={
            "curves": pd.concat(curves, ignore_index=True),
            "points": by_step(
                pd.DataFrame({"x": X[:, 0], "y": shifted, "moved": moved.astype(int)})
                for _, shifted in samples[1:]
            ),
        },
        readings=tuple(
            "The fits move by "
            + ", ".join(f"{row.movement:.2f} ({row.model})" for row in at_step.itertuples())
            + "."
            for _, at_step in table.groupby("step")
        ),
        conclusion=f"{totals.idxmax()} follows the point furthest and {totals.idxmin()} least.",
    )
