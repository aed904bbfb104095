"""What the data does to a model that stays the same: rows, noise and features."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Unpack

import numpy as np
from scipy.special import expit
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from biasvar.estimate import Array
from biasvar.exceptions import InputError
from biasvar.lab import simulations as atlas
from biasvar.lab.experiments.bench import Bench, Running, require
from biasvar.lab.experiments.complexity import polynomial
from biasvar.lab.experiments.experiment import Experiment, labels_of
from biasvar.lab.experiments.refits import Case, refit_each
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
        world or atlas.world("sine"),
    )
    cases = [Case(model, world, rows) for rows in sizes]
    return refit_each("more_rows", "training size", labels_of(sizes), cases, fits, Bench(**options))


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
        atlas.world("sine").inputs, lambda X: expit(9 * np.cos(np.pi * X[:, 0]))
    )
    require(world, "classification")
    if not all(0 <= share <= 1 for share in shares):
        raise InputError(f"shares is {list(shares)}. Pass shares of the rows, from 0 to 1.")
    model = KNeighborsClassifier(7) if model is None else model
    cases = [Case(model, _mislabelled(world, share), rows) for share in shares]
    labels = [f"{share:.0%}" for share in shares]
    return refit_each("label_noise", "label noise", labels, cases, fits, Bench(**options))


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
    world = world or RegressionWorld(atlas.world("sine").inputs, lambda X: X[:, 0], 0.5)
    model = LinearRegression() if model is None else model
    cases = [Case(model, _padded(world, count), rows) for count in counts]
    dial, bench = "the count of useless features", Bench(**options)
    found = refit_each("useless_features", dial, labels_of(counts), cases, fits, bench)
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
    world = world or atlas.world("sine")
    widened = make_pipeline(FunctionTransformer(partial(_with_column, feature or _cube)), model)
    cases = [Case(model, world, rows), Case(widened, world, rows)]
    labels, bench = ("absent", "added"), Bench(**options)
    found = refit_each("engineered_feature", "the new feature", labels, cases, fits, bench)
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
        chances = world.chances(X)
        return (1 - share) * chances + share * (1 - chances) / (chances.shape[1] - 1)

    return ClassificationWorld(world.inputs, probabilities)


def _padded(world: Any, count: int) -> World:
    def inputs(rng: np.random.Generator, rows: int) -> Array:
        return np.column_stack([world.inputs(rng, rows), rng.standard_normal((rows, count))])

    def blind(function: Any) -> Any:
        return (lambda X: function(X[:, : X.shape[1] - count])) if callable(function) else function

    if isinstance(world, ClassificationWorld):
        return ClassificationWorld(inputs, blind(world.probabilities))
    return RegressionWorld(inputs, blind(world.function), blind(world.noise), world.tails)
