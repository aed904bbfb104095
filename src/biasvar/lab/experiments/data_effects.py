"""Experiments that vary the data: its rows, noise, features and splits."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Unpack

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import KFold, ShuffleSplit
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from biasvar.estimate import Array, figure
from biasvar.exceptions import InputError
from biasvar.lab import simulations
from biasvar.lab.experiments.base import Case, Experiment, by_step, labels_of, refit_each
from biasvar.lab.experiments.model_complexity import polynomial
from biasvar.lab.experiments.sampling import Running, Sample, Sampler, loss_for, require, some
from biasvar.lab.truth import count_classes
from biasvar.lab.worlds import ClassificationWorld, RegressionWorld, World
from biasvar.models.spec import ModelSpec


def more_rows(
    model: Any = None,
    world: World | None = None,
    *,
    sizes: Sequence[int] = (20, 30, 50, 100, 200, 400, 1000),
    fits: int = 80,
    **options: Unpack[Running],
) -> Experiment:
    """Refit one model on ever larger training sets. The default is degree 5 on a sine.

    Examples
    --------
    >>> more_rows(sizes=[30, 300], fits=10).to_frame()["variance"].idxmin()
    '300'
    """
    model, world = (
        polynomial(5, Ridge(1e-3)) if model is None else model,
        world or simulations.world("sine"),
    )
    cases = [Case(model, world, rows) for rows in sizes]
    return refit_each(
        "more_rows", "training size", labels_of(sizes), cases, fits, Sampler(**options)
    )


def label_noise(
    model: Any = None,
    world: World | None = None,
    *,
    shares: Sequence[float] = (0, 0.05, 0.1, 0.2, 0.3, 0.4),
    rows: int = 100,
    fits: int = 30,
    **options: Unpack[Running],
) -> Experiment:
    """Give a share of the rows a wrong class. The default is 7 neighbours on a line.

    Examples
    --------
    >>> label_noise(shares=[0, 0.3], fits=10).to_frame()[["noise", "variance"]].idxmax().tolist()
    ['30%', '30%']
    """
    world = world or ClassificationWorld(
        simulations.world("sine").inputs, lambda X: expit(9 * np.cos(np.pi * X[:, 0]))
    )
    require(world, "classification")
    if not all(0 <= share <= 1 for share in shares):
        raise InputError(f"shares is {list(shares)}. Pass shares of the rows, from 0 to 1.")
    model = KNeighborsClassifier(7) if model is None else model
    cases = [Case(model, _mislabelled(world, share), rows) for share in shares]
    labels = [f"{share:.0%}" for share in shares]
    return refit_each("label_noise", "label noise", labels, cases, fits, Sampler(**options))


def useless_features(
    model: Any = None,
    world: World | None = None,
    *,
    counts: Sequence[int] = (0, 2, 5, 10, 15, 20, 25, 30),
    rows: int = 40,
    fits: int = 40,
    **options: Unpack[Running],
) -> Experiment:
    """Add columns of pure chance. The default is least squares on a straight line.

    Examples
    --------
    >>> useless_features(counts=[0, 20], fits=10).to_frame()["variance"].idxmax()
    '20'
    """
    world = world or RegressionWorld(simulations.world("sine").inputs, lambda X: X[:, 0], 0.5)
    model = LinearRegression() if model is None else model
    cases = [Case(model, _padded(world, count), rows) for count in counts]
    dial, sampler = "the count of useless features", Sampler(**options)
    found = refit_each("useless_features", dial, labels_of(counts), cases, fits, sampler)
    return replace(found, dial="useless features")


def engineered_feature(
    model: Any = None,
    world: World | None = None,
    *,
    feature: Callable[[Array], Array] | None = None,
    rows: int = 40,
    fits: int = 40,
    **options: Unpack[Running],
) -> Experiment:
    """Fit without and with one more column, ``feature(X)``.

    The default is least squares on a sine, and the cube of the first feature.

    Examples
    --------
    >>> engineered_feature(fits=10).to_frame()["bias"].idxmin()
    'added'
    """
    model = LinearRegression() if model is None else ModelSpec.of(model).fresh()
    world = world or simulations.world("sine")
    widened = make_pipeline(FunctionTransformer(partial(_with_column, feature or _cube)), model)
    cases = [Case(model, world, rows), Case(widened, world, rows)]
    labels, sampler = ("absent", "added"), Sampler(**options)
    found = refit_each("engineered_feature", "the new feature", labels, cases, fits, sampler)
    before, after = found.figures["error"]
    change = (
        f"{'lowers' if after <= before else 'raises'} the error by {abs(after / before - 1):.0%}"
    )
    return replace(found, conclusion=f"The one new column {change}.")


def _cube(X: Array) -> Array:
    return X[:, 0] ** 3


def _with_column(feature: Callable[[Array], Array], X: Array) -> Array:
    return np.column_stack([X, feature(X)])


def _mislabelled(world: Any, share: float) -> World:
    def probabilities(X: Array) -> Array:
        shares = world.chances(X)
        return (1 - share) * shares + share * (1 - shares) / (shares.shape[1] - 1)

    return ClassificationWorld(world.inputs, probabilities)


def _padded(world: Any, count: int) -> World:
    def inputs(rng: np.random.Generator, rows: int) -> Array:
        return np.column_stack([world.inputs(rng, rows), rng.standard_normal((rows, count))])

    def blind(function: Any) -> Any:
        return (lambda X: function(X[:, : X.shape[1] - count])) if callable(function) else function

    if isinstance(world, ClassificationWorld):
        return ClassificationWorld(inputs, blind(world.probabilities))
    return RegressionWorld(inputs, blind(world.function), blind(world.noise), world.tails)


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
    sampler, world = Sampler(**options), world or simulations.world("sine")
    model = KNeighborsRegressor() if model is None else model
    loss, classes = loss_for(model, world), count_classes(world)
    X_fresh, y_fresh = sampler.test_sample(world, FRESH_ROWS)

    def estimate(table: Sample, splitter: Any) -> float:
        X, y = table
        trains, tests = zip(*splitter.split(X), strict=True)
        found = sampler.predict(model, [(X[t], y[t]) for t in trains], X, loss.output, classes)
        return float(np.mean([loss.score(y[t], found[n, t]).mean() for n, t in enumerate(tests)]))

    frames = []
    for rows in some(sizes):
        (table,) = sampler.samples(world, rows, 1)
        (fresh,) = sampler.predict(model, [table], X_fresh, loss.output, classes)
        found = [
            {
                "scheme": name,
                "error": estimate(table, scheme(random_state=sampler.random_state + n)),
            }
            for name, scheme in SCHEMES.items()
            for n in some(range(repeats))
        ]
        frames.append(pd.DataFrame(found).assign(truth=loss.score(y_fresh, fresh).mean()))
    estimates = by_step(frames)
    grouped = estimates.groupby(["step", "scheme", "truth"], sort=False, as_index=False)["error"]
    figures = grouped.agg(lowest="min", highest="max", deviation="std")
    readings = tuple(_splits_reading(at_step) for _, at_step in figures.groupby("step"))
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


def _splits_reading(schemes: pd.DataFrame) -> str:
    one, *_, folded = schemes.itertuples()
    return (
        f"One split gave anything from {figure(one.lowest)} to {figure(one.highest)}, and 10-fold "
        f"{figure(folded.lowest)} to {figure(folded.highest)}. The truth is {figure(one.truth)}."
    )
