"""The four dartboards, thrown by real models."""

from collections.abc import Sequence
from typing import Any, Unpack

import numpy as np
import pandas as pd
from sklearn.ensemble import BaggingRegressor
from sklearn.linear_model import LinearRegression
from sklearn.neighbors import KNeighborsRegressor

from biasvar.estimate import Array
from biasvar.exceptions import InputError
from biasvar.lab import simulations as atlas
from biasvar.lab.experiments.bench import Bench, Running, require, some
from biasvar.lab.experiments.complexity import polynomial
from biasvar.lab.experiments.experiment import Experiment, labels_of
from biasvar.lab.worlds import World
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
    bench, world = Bench(**options), require(world or atlas.world("sine"), "regression")
    models = models or {
        "Cubic": polynomial(3),
        "Nearest neighbour": KNeighborsRegressor(1),
        "Straight line": LinearRegression(),
        "Line through 8 rows": BaggingRegressor(
            LinearRegression(), n_estimators=1, max_samples=8, bootstrap=False
        ),
    }
    at = bench.cut(world, points=5)[[1, 3]] if at is None else np.asarray(at, dtype=float)
    if at.ndim != 2 or len(at) != 2:
        raise InputError(f"at has shape {at.shape}. Pass two rows of features.")
    truth = world.best_prediction(at, get_loss("squared"))
    figures, darts = [], []
    for step, rows in enumerate(some(sizes)):
        samples = bench.samples(world, rows, fits)
        for name, model in models.items():
            misses = bench.predict(model, samples, at) - truth
            (x, y), place = misses.mean(axis=0), {"step": step, "model": name}
            spread = {"bias": (x**2 + y**2) / 2, "variance": misses.var(axis=0).mean()}
            figures.append(place | spread | {"x": x, "y": y})
            darts.append(pd.DataFrame(place | {"x": misses[:, 0], "y": misses[:, 1]}))
    table = pd.DataFrame(figures)
    readings = tuple(_reading(boards.set_index("model")) for _, boards in table.groupby("step"))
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


def _reading(boards: pd.DataFrame) -> str:
    return (
        f"Closest on average: {(boards['bias'] + boards['variance']).idxmin()}. Furthest off "
        f"centre: {boards['bias'].idxmax()}. Most scattered: {boards['variance'].idxmax()}."
    )
