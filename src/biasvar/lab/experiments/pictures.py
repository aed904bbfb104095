"""Experiments that draw bias and variance in a plane."""

from collections.abc import Sequence
from typing import Any, Unpack

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.ensemble import BaggingRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.neighbors import KNeighborsRegressor
from sklearn.tree import DecisionTreeClassifier

from biasvar.estimate import Array
from biasvar.exceptions import InputError
from biasvar.lab import simulations
from biasvar.lab.experiments.base import Experiment, by_step, labels_of
from biasvar.lab.experiments.model_complexity import polynomial
from biasvar.lab.experiments.sampling import Running, Sampler, require, some
from biasvar.lab.truth import count_classes
from biasvar.lab.worlds import ClassificationWorld, World
from biasvar.losses import get_loss


def dartboards(
    models: dict[str, Any] | None = None,
    world: World | None = None,
    *,
    at: Array | None = None,
    sizes: Sequence[int] = (25, 50, 100, 200, 400),
    fits: int = 25,
    **options: Unpack[Running],
) -> Experiment:
    """Throw a dart for each refit. Its coordinates are the fit's misses at two fixed inputs.

    Parameters
    ----------
    at : shape (2, features)
        The two inputs. The default is near the quartiles of the first feature.

    Examples
    --------
    >>> darts = dartboards(sizes=[100], fits=10).to_frame().set_index("model")
    >>> bool(darts["bias"]["Straight line"] > 10 * darts["bias"]["Cubic"])
    True
    """
    sampler, world = Sampler(**options), require(world or simulations.world("sine"), "regression")
    models = models or {
        "Cubic": polynomial(3),
        "Nearest neighbour": KNeighborsRegressor(1),
        "Straight line": LinearRegression(),
        "Line through 8 rows": BaggingRegressor(
            LinearRegression(), n_estimators=1, max_samples=8, bootstrap=False
        ),
    }
    at = sampler.cut(world, points=5)[[1, 3]] if at is None else np.asarray(at, dtype=float)
    if at.ndim != 2 or len(at) != 2:
        raise InputError(f"at has shape {at.shape}. Pass two rows of features.")
    truth = world.best_prediction(at, get_loss("squared"))
    figures, darts = [], []
    for step, rows in enumerate(some(sizes)):
        samples = sampler.samples(world, rows, fits)
        for name, model in models.items():
            misses = sampler.predict(model, samples, at) - truth
            (x, y), place = misses.mean(axis=0), {"step": step, "model": name}
            spread = {"bias": (x**2 + y**2) / 2, "variance": misses.var(axis=0).mean()}
            figures.append(place | spread | {"x": x, "y": y})
            darts.append(pd.DataFrame(place | {"x": misses[:, 0], "y": misses[:, 1]}))
    table = pd.DataFrame(figures)
    readings = tuple(
        _darts_reading(boards.set_index("model")) for _, boards in table.groupby("step")
    )
    first, last = (table[table["step"] == end].set_index("model") for end in (0, len(sizes) - 1))
    tightened = (last["variance"] / first["variance"]).idxmin()
    before, after = first.loc[tightened], last.loc[tightened]
    return Experiment(
        name="dartboards",
        dial="training rows",
        labels=labels_of(sizes),
        start=min(1, len(sizes) - 1),
        figures=table,
        details={"darts": pd.concat(darts, ignore_index=True)},
        readings=readings,
        conclusion=f"From {sizes[0]:,} to {sizes[-1]:,} rows, {tightened} tightens most: its "
        f"variance goes from {before.variance:.3f} to {after.variance:.3f}, and its bias from "
        f"{before.bias:.3f} to {after.bias:.3f}.",
    )


def _darts_reading(boards: pd.DataFrame) -> str:
    return (
        f"Closest on average: {(boards['bias'] + boards['variance']).idxmin()}. Furthest off "
        f"centre: {boards['bias'].idxmax()}. Most scattered: {boards['variance'].idxmax()}."
    )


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
    sampler, loss = Sampler(**options), get_loss("zero_one")
    world = require(world or _wavy_plane(), "classification")
    models = models or {"Linear model": LogisticRegression(), "Tree": DecisionTreeClassifier()}
    grid, samples = sampler.cut(world, 2, CELLS), sampler.samples(world, rows, fits)
    best = world.best_prediction(grid, loss).argmax(axis=1)
    maps = []
    for name, model in models.items():
        predicted = sampler.predict(model, samples, grid, loss.output, count_classes(world))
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
    readings = tuple(_boundaries_reading(at_step) for _, at_step in figures.groupby("step"))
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
        conclusion=f"Over these samples, as shares of the plane. {_boundaries_reading(means)}",
    )


def _wavy_plane() -> World:
    return ClassificationWorld(
        lambda rng, rows: rng.uniform(-1, 1, (rows, 2)),
        lambda X: expit(5 * (X[:, 1] - 0.55 * np.sin(4.5 * X[:, 0]))),
    )


def _boundaries_reading(shares: pd.DataFrame) -> str:
    return " ".join(
        f"{row.model}: {row.bias:.0%} bias mistakes and {row.variance:.0%} variance mistakes."
        for row in shares.itertuples()
    )
