"""Decision boundaries over redrawn samples, and the two kinds of mistake."""

from typing import Any, Unpack

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

from biasvar.lab.experiments.bench import Bench, Running, require
from biasvar.lab.experiments.experiment import Experiment, by_step
from biasvar.lab.truth import count_classes
from biasvar.lab.worlds import ClassificationWorld, World
from biasvar.losses import get_loss

CELLS = 70
SAMPLES_KEPT = 10
KINDS = ("bias", "variance")


def decision_boundaries(
    models: dict[str, Any] | None = None,
    world: World | None = None,
    *,
    rows: int = 120,
    fits: int = 41,
    **options: Unpack[Running],
) -> Experiment:
    """Map each classifier's mistakes in the plane of the first two features.

    A mistake is a cell where a fit differs from the best possible class. It is a bias mistake if
    the vote of all the fits is wrong there too, and otherwise a variance mistake. `figures` has
    each kind's share of the plane. The defaults are a linear model, a tree and a wavy boundary.

    Examples
    --------
    >>> mistakes = decision_boundaries(fits=9).to_frame().groupby("model").mean()
    >>> mistakes.idxmax().to_dict()
    {'bias': 'Linear model', 'variance': 'Tree'}
    """
    bench, loss = Bench(**options), get_loss("zero_one")
    world = require(world or _wavy_plane(), "classification")
    models = models or {"Linear model": LogisticRegression(), "Tree": DecisionTreeClassifier()}
    grid, samples = bench.cut(world, 2, CELLS), bench.samples(world, rows, fits)
    best = world.best_prediction(grid, loss).argmax(axis=1)
    maps = []
    for name, model in models.items():
        predicted = bench.predict(model, samples, grid, loss.output, count_classes(world))
        usually_wrong = loss.centre(predicted).argmax(axis=1) != best
        labels = predicted[:SAMPLES_KEPT].argmax(axis=2)
        kinds = np.where(labels == best, "", np.where(usually_wrong, *KINDS))
        place = {"model": name, "x": grid[:, 0], "y": grid[:, 1]}
        maps.append(
            by_step(
                pd.DataFrame(place | {"label": label, "mistake": kind})
                for label, kind in zip(labels, kinds, strict=True)
            )
        )
    cells = pd.concat(maps, ignore_index=True)
    marked = cells.assign(**{kind: cells["mistake"] == kind for kind in KINDS})
    figures = marked.groupby(["step", "model"], sort=False)[list(KINDS)].mean().reset_index()
    readings = tuple(_reading(at_step) for _, at_step in figures.groupby("step"))
    points = [pd.DataFrame({"x": X[:, 0], "y": X[:, 1], "label": y}) for X, y in samples]
    means = figures.groupby("model", sort=False, as_index=False).mean()
    return Experiment(
        name="decision_boundaries",
        dial="sample",
        labels=tuple(str(step + 1) for step in range(len(readings))),
        loss=loss.name,
        figures=figures,
        details={"cells": cells, "points": by_step(points[:SAMPLES_KEPT])},
        readings=readings,
        conclusion=f"Over these samples, as shares of the plane. {_reading(means)}",
    )


def _wavy_plane() -> World:
    return ClassificationWorld(
        lambda rng, rows: rng.uniform(-1, 1, (rows, 2)),
        lambda X: expit(5 * (X[:, 1] - 0.55 * np.sin(4.5 * X[:, 0]))),
    )


def _reading(shares: pd.DataFrame) -> str:
    return " ".join(
        f"{row.model}: {row.bias:.0%} bias mistakes and {row.variance:.0%} variance mistakes."
        for row in shares.itertuples()
    )
