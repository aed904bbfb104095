"""How far one split can mislead."""

from collections.abc import Sequence
from functools import partial
from typing import Any, Unpack

import numpy as np
import pandas as pd
from sklearn.model_selection import KFold, ShuffleSplit
from sklearn.neighbors import KNeighborsRegressor

from biasvar.estimate import figure
from biasvar.lab import simulations as atlas
from biasvar.lab.experiments.bench import Bench, Running, Sample, loss_for, some
from biasvar.lab.experiments.experiment import Experiment, by_step, labels_of
from biasvar.lab.truth import count_classes
from biasvar.lab.worlds import World

SCHEMES = {
    "One 80/20 split": partial(ShuffleSplit, 1, test_size=0.2),
    "Mean of 5 splits": partial(ShuffleSplit, 5, test_size=0.2),
    "5-fold": partial(KFold, 5, shuffle=True),
    "10-fold": partial(KFold, 10, shuffle=True),
}
FRESH_ROWS = 20_000


def cross_validation(
    model: Any = None,
    world: World | None = None,
    *,
    sizes: Sequence[int] = (50, 100, 200, 400),
    repeats: int = 20,
    **options: Unpack[Running],
) -> Experiment:
    """Estimate a model's error on one table many times, changing only the seed of the split.

    `figures` has the range and standard deviation of each scheme's estimates, beside `truth`:
    the error on fresh rows of the model fitted to the whole table.

    Examples
    --------
    >>> luck = cross_validation(sizes=[100], repeats=6).to_frame().set_index("scheme")
    >>> luck["deviation"].idxmax()
    'One 80/20 split'
    """
    bench, world = Bench(**options), world or atlas.world("sine")
    model = KNeighborsRegressor() if model is None else model
    loss, classes = loss_for(model, world), count_classes(world)
    X_fresh, y_fresh = bench.test_sample(world, FRESH_ROWS)

    def estimate(table: Sample, splitter: Any) -> float:
        X, y = table
        trains, tests = zip(*splitter.split(X), strict=True)
        found = bench.predict(model, [(X[t], y[t]) for t in trains], X, loss.output, classes)
        return float(np.mean([loss.score(y[t], found[n, t]).mean() for n, t in enumerate(tests)]))

    frames = []
    for rows in some(sizes):
        (table,) = bench.samples(world, rows, 1)
        (fresh,) = bench.predict(model, [table], X_fresh, loss.output, classes)
        found = [
            {"scheme": name, "error": estimate(table, scheme(random_state=bench.random_state + n))}
            for name, scheme in SCHEMES.items()
            for n in some(range(repeats))
        ]
        frames.append(pd.DataFrame(found).assign(truth=loss.score(y_fresh, fresh).mean()))
    estimates = by_step(frames)
    grouped = estimates.groupby(["step", "scheme", "truth"], sort=False, as_index=False)["error"]
    figures = grouped.agg(lowest="min", highest="max", deviation="std")
    readings = tuple(_reading(at_step) for _, at_step in figures.groupby("step"))
    return Experiment(
        name="cross_validation",
        dial="rows in the table",
        labels=labels_of(sizes),
        loss=loss.name,
        figures=figures,
        details={"estimates": estimates},
        readings=readings,
        conclusion=f"Even at {sizes[-1]:,} rows, {readings[-1][0].lower()}{readings[-1][1:]}",
    )


def _reading(schemes: pd.DataFrame) -> str:
    one, *_, folded = schemes.itertuples()
    return (
        f"One split gave anything from {figure(one.lowest)} to {figure(one.highest)}, and 10-fold "
        f"{figure(folded.lowest)} to {figure(folded.highest)}. The truth is {figure(one.truth)}."
    )
