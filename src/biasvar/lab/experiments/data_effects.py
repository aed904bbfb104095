"""Experiments that vary the data: its rows, noise, features and splits."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Unpack

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.model_selection import KFold, ShuffleSplit
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from biasvar.estimate import Array, figure
from biasvar.exceptions import InputError
from biasvar.lab.experiments import base
from biasvar.lab.experiments.base import SINE, Case, Control, Counts, Experiment, Levels, Tables
from biasvar.lab.experiments.estimators import Polynomial
from biasvar.lab.truth import Running, Sampler, default_loss, probabilities
from biasvar.lab.worlds import ClassificationWorld, RegressionWorld, World
from biasvar.models.spec import ModelSpec
from biasvar.resampling.splits import generator

SCHEMES = {
    "One 80/20 split": partial(ShuffleSplit, 1, test_size=0.2),
    "Mean of 5 splits": partial(ShuffleSplit, 5, test_size=0.2),
    "5-fold": partial(KFold, 5, shuffle=True),
    "10-fold": partial(KFold, 10, shuffle=True),
}
FRESH_ROWS = 20_000


def learning_curves(
    models: dict[str, Any] | None = None,
    world: World | None = None,
    *,
    sizes: Sequence[int] = (20, 30, 50, 100, 200, 500, 1000),
    noise: Levels = None,
    fits: int = 30,
    **options: Unpack[Running],
) -> Experiment:
    """Measure each model's training and test error on ever larger training sets.

    The default models are a straight line and a polynomial of degree 9, on a sine.

    Examples
    --------
    >>> curves = learning_curves(sizes=[500], fits=5).to_frame().set_index("model")
    >>> curves[["train", "test", "noise"]].round(1).to_numpy().tolist()
    [[0.3, 0.3, 0.1], [0.1, 0.1, 0.1]]
    """
    sampler, world = Sampler(**options), world or SINE
    models = models or {"Stiff model": Polynomial(1), "Flexible model": Polynomial(9)}
    losses = {name: default_loss(model, world) for name, model in models.items()}

    def measure(rows: int, noise: float | None, name: str) -> Tables:
        noisy = base.with_noise(world, noise)
        samples = sampler.samples(noisy, rows, fits)
        parts, (_, own) = sampler.measure(models[name], noisy, samples, scored=True)
        train = losses[name].score(np.concatenate([y for _, y in samples]), np.concatenate(own))
        return {"figures": [{"train": train.mean(), "test": parts.error, "noise": parts.noise}]}

    def read(at: pd.DataFrame) -> str:
        each = base.in_words(
            "{model}: training error {train}, test error {test}.", at, at.test.min()
        )
        return f"{each} {base.in_words('The noise alone costs {noise}.', at[:1], at.test.min())}"

    controls = [Control("training rows", sizes), Control("noise", noise)]
    found = base.sweep("learning_curves", controls, measure, models)
    figures, setting = found.along_first()
    changes = "; ".join(
        f"{name}, {figure(errors.iloc[0])} to {figure(errors.iloc[-1])}"
        for name, errors in figures.groupby("model", sort=False)["test"]
    )
    conclusion = f"Test errors from {sizes[0]:,} to {sizes[-1]:,} rows{setting}: {changes}."
    return found.described(read, conclusion, loss=next(iter(losses.values())).name)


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
    model = Polynomial(5, 1e-3) if model is None else model
    controls, case = [Control("training size", sizes)], partial(Case, model, world or SINE)
    return base.refit_each("more_rows", controls, case, fits, Sampler(**options))


def label_noise(
    model: Any = None,
    world: World | None = None,
    *,
    shares: Sequence[float] = (0, 0.05, 0.1, 0.2, 0.3, 0.4),
    rows: Counts = 100,
    fits: int = 30,
    **options: Unpack[Running],
) -> Experiment:
    """Give a share of the rows a wrong class. The default is 7 neighbours on a line.

    Examples
    --------
    >>> label_noise(shares=[0, 0.3], fits=10).to_frame()[["noise", "variance"]].idxmax().tolist()
    ['30%', '30%']
    """
    world = world or ClassificationWorld(SINE.inputs, lambda X: expit(9 * np.cos(np.pi * X[:, 0])))
    base.require(world, "classification")
    if not all(0 <= share <= 1 for share in shares):
        raise InputError(f"shares is {list(shares)}. Pass shares of the rows, from 0 to 1.")
    model = KNeighborsClassifier(7) if model is None else model

    def case(share: float, rows: int) -> Case:
        def mislabelled(X: Array) -> Array:
            true = probabilities(world, X)
            return (1 - share) * true + share * (1 - true) / (true.shape[1] - 1)

        return Case(model, ClassificationWorld(world.inputs, mislabelled), rows)

    controls = [Control("label noise", shares, "{:.0%}".format), Control("training rows", rows)]
    return base.refit_each("label_noise", controls, case, fits, Sampler(**options))


def useless_features(
    model: Any = None,
    world: World | None = None,
    *,
    counts: Sequence[int] = (0, 2, 5, 10, 15, 20, 25, 30),
    penalties: Levels = None,
    rows: Counts = 40,
    fits: int = 40,
    **options: Unpack[Running],
) -> Experiment:
    """Add random columns. The default is least squares on a straight line.

    `penalties` are values for the model's ``alpha``. Where the fits are drawn, the added columns
    take random values, as they do in new rows. At their medians they would hide the variance.

    Examples
    --------
    >>> useless_features(counts=[0, 20], fits=10).to_frame()["variance"].idxmax()
    '20'
    """
    sampler, model = Sampler(**options), Polynomial() if model is None else model
    world = world or RegressionWorld(SINE.inputs, lambda X: X[:, 0], 0.5)

    def case(count: int, penalty: float | None, rows: int) -> Case:
        grid = _with_random_columns(sampler.grid(world), count, generator(sampler.random_state, 14))
        return Case(
            base.with_parameters(model, {}, alpha=penalty), _padded(world, count), rows, grid
        )

    controls = [
        Control("useless features", counts),
        Control("penalty", penalties),
        Control("training rows", rows),
    ]
    return base.refit_each("useless_features", controls, case, fits, sampler)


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
    model = Polynomial() if model is None else ModelSpec.of(model).fresh()
    world = world or SINE
    widened = make_pipeline(FunctionTransformer(partial(_with_column, feature)), model)
    cases = {"absent": Case(model, world, rows), "added": Case(widened, world, rows)}
    controls, sampler = [Control("the new feature", cases)], Sampler(**options)
    found = base.refit_each("engineered_feature", controls, cases.__getitem__, fits, sampler)
    before, after = map(figure, found.figures["error"])
    return replace(found, conclusion=f"The new column takes the error from {before} to {after}.")


def cross_validation(
    model: Any = None,
    world: World | None = None,
    *,
    sizes: Sequence[int] = (50, 100, 200, 400),
    tables: int = 1,
    repeats: int = 20,
    **options: Unpack[Running],
) -> Experiment:
    """Estimate a model's error on a table many times, changing only the seed of the split.

    `figures` has the range and standard deviation of each scheme's estimates, beside `truth`:
    the error on fresh rows of the model fitted to the whole table. There are `tables` of each size.

    Examples
    --------
    >>> estimates = cross_validation(sizes=[100], repeats=6).to_frame().set_index("scheme")
    >>> estimates["deviation"].idxmax()
    'One 80/20 split'
    """
    if repeats < 2:
        raise InputError(f"repeats is {repeats}, which shows no spread. Pass 2 or more.")
    sampler, world = Sampler(**options), world or SINE
    model = KNeighborsRegressor() if model is None else model
    loss = default_loss(model, world)
    fit = partial(sampler.fit_in, world, model)
    X_fresh, y_fresh = sampler.test_sample(world, FRESH_ROWS)

    def measure(rows: int, table: int) -> Tables:
        X, y = sampler.samples(world, rows, table)[-1]
        truth = loss.score(y_fresh, fit([(X, y)], X_fresh).new[0]).mean()
        splits = [
            (name, n, train, test)
            for name, scheme in SCHEMES.items()
            for n in range(repeats)
            for train, test in scheme(random_state=sampler.random_state + n).split(X)
        ]
        fitted = fit([(X[train], y[train]) for *_, train, _ in splits], X).new
        errors = pd.DataFrame(
            {"scheme": name, "seed": n, "error": loss.score(y[test], predicted[test]).mean()}
            for (name, n, _, test), predicted in zip(splits, fitted, strict=True)
        )
        estimates = errors.groupby(["scheme", "seed"], sort=False, as_index=False).mean()
        estimates = estimates.assign(truth=truth)
        grouped = estimates.groupby(["scheme", "truth"], sort=False, as_index=False)["error"]
        figures = grouped.agg(lowest="min", highest="max", deviation="std")
        return {"figures": figures, "estimates": estimates}

    def read(at: pd.DataFrame) -> str:
        write = partial(base.in_words, scale=at["highest"].iloc[0])
        one = "The true error is {truth}. One split gave anything from {lowest} to {highest},"
        return f"{write(one, at[:1])} {write('and 10-fold from {lowest} to {highest}.', at[-1:])}"

    controls = [Control("rows in the table", sizes), Control("table", range(1, tables + 1))]
    found = base.sweep("cross_validation", controls, measure)
    one, *_, ten = found.figures.groupby("scheme", sort=False)["deviation"].mean()
    conclusion = (
        f"From one shuffle to the next, the estimate from one split typically moves by "
        f"{base.rounded(one, one)}, and that from 10 folds by {base.rounded(ten, one)}."
    )
    return found.described(read, conclusion, loss=loss.name)


def _with_column(feature: Callable[[Array], Array] | None, X: Array) -> Array:
    return np.column_stack([X, feature(X) if feature else X[:, 0] ** 3])


def _with_random_columns(X: Array, count: int, rng: np.random.Generator) -> Array:
    return np.column_stack([X, rng.standard_normal((len(X), count))])


def _padded(world: Any, count: int) -> World:
    def inputs(rng: np.random.Generator, rows: int) -> Array:
        return _with_random_columns(world.inputs(rng, rows), count, rng)

    def blind(function: Any) -> Any:
        return (lambda X: function(X[:, : X.shape[1] - count])) if callable(function) else function

    if isinstance(world, ClassificationWorld):
        return ClassificationWorld(inputs, blind(world.probabilities))
    return RegressionWorld(inputs, blind(world.function), blind(world.noise), world.tails)
