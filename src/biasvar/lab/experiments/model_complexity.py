"""Experiments that vary a model's complexity."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any, Unpack

import numpy as np
import pandas as pd
from sklearn.ensemble import BaggingRegressor, GradientBoostingRegressor, RandomForestRegressor
from sklearn.kernel_approximation import RBFSampler
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeRegressor

from biasvar.estimate import figure
from biasvar.lab import simulations
from biasvar.lab.experiments import base
from biasvar.lab.experiments.base import SINE, Case, Control, Counts, Experiment, Levels, Tables
from biasvar.lab.experiments.estimators import Lowess, Polynomial
from biasvar.lab.truth import Running, Sampler, TrueParts, default_loss
from biasvar.lab.worlds import World
from biasvar.losses import get_loss
from biasvar.models.spec import ModelSpec

SPANS = (1.0, 0.8, 0.65, 0.5, 0.4, 0.3, 0.22, 0.16, 0.12, 0.08, 0.055, 0.035)
FINE_GRID = 240
NEAR_BEST = 1.05
"""An error within this factor of the lowest is read as a good fit."""


def smoothing(
    model: Any = None,
    world: World | None = None,
    *,
    param: str = "span",
    values: Sequence[Any] = SPANS,
    rows: Counts = 90,
    noise: Levels = None,
    **options: Unpack[Running],
) -> Experiment:
    """Fit one sample at each value of a parameter. The default is LOWESS on a noisy sine.

    `figures` has the mean absolute error on the training rows and on fresh test rows.

    Examples
    --------
    >>> smoothing(values=[1.0, 0.3, 0.04]).to_frame().idxmin().to_dict()
    {'train': '0.04', 'test': '0.3'}
    """
    sampler, loss = Sampler(**options), get_loss("absolute")
    model = Lowess() if model is None else model
    world = base.require(world or SINE, "regression")
    grid = sampler.grid(world, points=FINE_GRID)

    def measure(value: Any, rows: int, noise: float | None) -> Tables:
        noisy, changed = base.with_noise(world, noise), base.with_parameters(model, {param: value})
        ((X, y),), (X_test, y_test) = sampler.samples(noisy, rows, 1), sampler.test_sample(noisy)
        (new,), (train,) = sampler.fit(changed, [(X, y)], np.vstack([X_test, grid]), scored=True)
        test, curve = np.split(new, [len(X_test)])
        errors = {"train": loss.score(y, train).mean(), "test": loss.score(y_test, test).mean()}
        return {
            "figures": [errors],
            "curves": {"x": grid[:, 0], "y": curve},
            "points": {"x": X[:, 0], "y": y},
            "truth": {"x": grid[:, 0], "y": world.best_prediction(grid, loss)},
        }

    def read(at: pd.DataFrame) -> str:
        along, _ = found.along_first(at.index[0])
        here, best = at.iloc[0], along.loc[along["test"].idxmin()]
        if here.test <= NEAR_BEST * best.test:
            verdict = f"No other {param} does much better on test rows: a good fit."
        elif here.train > best.train:
            verdict = f"Another {param} does better on both: this one underfits."
        else:
            verdict = (
                f"Another {param} does worse in training but better in the test: this overfits."
            )
        words = "On average the fit misses its training rows by {train}, and test rows by {test}."
        return f"{base.in_words(words, at, here.test)} {verdict}"

    controls = [Control(param, values), Control("training rows", rows), Control("noise", noise)]
    found = base.sweep("smoothing", controls, measure)
    figures, setting = found.along_first()
    by_test, by_train = (found.labels[figures[name].argmin()] for name in ("test", "train"))
    conclusion = (
        f"The test error is lowest at {param} {by_test}{setting}. Judged by its training error, "
        f"you would have chosen {by_train}."
    )
    return found.described(read, conclusion, loss=loss.name, start=min(2, len(values) - 1))


def trade_off(
    model: Any,
    world: World,
    param: str,
    values: Sequence[Any],
    *,
    rows: Counts = 30,
    noise: Levels = None,
    fits: int = 50,
    **options: Unpack[Running],
) -> Experiment:
    """Refit a model on fresh training sets at each value of a parameter.

    `figures` has the true error, noise, bias and variance. `details` has some of the fits, their
    mean and the truth, along the first feature with any others at their medians.

    Parameters
    ----------
    rows, noise
        The training size, and a standard deviation to replace a regression world's. A list of
        either gets a slider of its own.

    Examples
    --------
    >>> from sklearn.neighbors import KNeighborsRegressor
    >>> from biasvar.lab import world
    >>> parts = trade_off(KNeighborsRegressor(), world("sine"), "n_neighbors", [25, 1]).to_frame()
    >>> parts["bias"].idxmax(), parts["variance"].idxmax()
    ('25', '1')
    """

    def case(value: Any, rows: int, noise: float | None) -> Case:
        changed = base.with_parameters(model, {param: value})
        return Case(changed, base.with_noise(world, noise), rows)

    def read(at: pd.DataFrame) -> str:
        good = f"This is the best {param}, or within {NEAR_BEST - 1:.0%} of it: a good fit."
        along, _ = found.along_first(at.index[0])
        near = len(along) > 1 and at["error"].item() <= NEAR_BEST * along["error"].min()
        return base.read_parts(at, good if near else "")

    controls = [Control(param, values), Control("training rows", rows), Control("noise", noise)]
    found = base.refit_each("trade_off", controls, case, fits, Sampler(**options))
    best, conclusion = found.by_step("error").argmin(axis=0), found.conclusion
    if np.ptp(best):
        ends = best.argmin(), best.argmax()
        low, high = (found.labels[best[n]] + found.along_first(n)[1] for n in map(int, ends))
        conclusion = f"The best {param} depends on the data. It runs from {low} to {high}."
    return found.described(read, conclusion)


def polynomial_degree(
    world: World | None = None,
    *,
    degrees: Sequence[int] = range(1, 10),
    rows: Counts = 40,
    noise: Levels = None,
    fits: int = 60,
    **options: Unpack[Running],
) -> Experiment:
    """Run `trade_off` on the degree of a least-squares polynomial. The default world is a sine.

    Examples
    --------
    >>> polynomial_degree(degrees=[1, 3, 9], fits=10).to_frame()["error"].idxmin()
    '3'
    """
    world = world or SINE
    found = trade_off(
        Polynomial(), world, "degree", degrees, rows=rows, noise=noise, fits=fits, **options
    )
    return replace(found, name="polynomial_degree")


def ridge_strength(
    world: World | None = None,
    *,
    alphas: Sequence[float] = (1e-4, 1e-3, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 100.0),
    degree: int = 9,
    rows: Counts = 25,
    noise: Levels = None,
    fits: int = 50,
    **options: Unpack[Running],
) -> Experiment:
    """Run `trade_off` on the ridge penalty of a polynomial of high degree.

    Examples
    --------
    >>> ridge_strength(alphas=[0.001, 10], fits=10).to_frame()["bias"].idxmax()
    '10'
    """
    model, world = Polynomial(degree), world or SINE
    found = trade_off(model, world, "alpha", alphas, rows=rows, noise=noise, fits=fits, **options)
    return replace(found, name="ridge_strength")


def double_descent(
    model: Any = None,
    world: World | None = None,
    *,
    param: str = "n_components",
    values: Sequence[Any] = (2, 5, 10, 15, 20, 28, 34, 38, 44, 55, 80, 150, 400, 1000),
    penalties: Levels = None,
    rows: Counts = 40,
    fits: int = 30,
    **options: Unpack[Running],
) -> Experiment:
    """Grow a model past the point where it fits every training row exactly.

    The default is least squares on random Fourier features, which takes the exact fit of least
    norm once there are many. Its error peaks near one feature a row, and then falls again.
    `penalties` are values for the model's ``alpha``.

    References
    ----------
    M. Belkin, D. Hsu, S. Ma and S. Mandal, PNAS 116 (32), 2019.

    Examples
    --------
    >>> double_descent(values=[10, 38, 400], fits=5).to_frame()["error"].idxmax()
    '38'
    """
    dial = "random features" if model is None else param
    model = make_pipeline(RBFSampler(gamma=0.1), Polynomial()) if model is None else model
    world = world or simulations.world("friedman")

    def case(value: Any, penalty: float | None, rows: int) -> Case:
        return Case(base.with_parameters(model, {param: value}, alpha=penalty), world, rows)

    controls = [
        Control(dial, values),
        Control("penalty", penalties),
        Control("training rows", rows),
    ]
    found = base.refit_each("double_descent", controls, case, fits, Sampler(**options))
    figures, setting = found.along_first()
    errors, peak = figures["error"], int(figures["error"].argmax())
    conclusion = (
        f"The error peaks at {figure(errors[peak])} with {found.labels[peak]} {dial}{setting}. "
        f"The best before that is {figure(errors[: peak + 1].min())}, and the best after it is "
        f"{figure(errors[peak:].min())}."
    )
    return replace(found, start=peak, conclusion=conclusion)


def ensembles(
    models: dict[str, Any] | None = None,
    world: World | None = None,
    *,
    sizes: Sequence[int] = (1, 2, 4, 8, 16, 32, 64),
    depths: Counts | None = None,
    rows: int = 150,
    fits: int = 20,
    **options: Unpack[Running],
) -> Experiment:
    """Measure the true parts at each ``n_estimators``, and at each ``max_depth`` in `depths`.

    Examples
    --------
    >>> parts = ensembles(sizes=[8], fits=3).to_frame().set_index("model")
    >>> bool(parts["variance"]["Bagging"] < parts["variance"]["One tree"] / 2)
    True
    """
    sampler, world = Sampler(**options), world or simulations.world("friedman")
    models = models or {
        "One tree": DecisionTreeRegressor(),
        "Bagging": BaggingRegressor(DecisionTreeRegressor()),
        "Random forest": RandomForestRegressor(max_features=0.4),
        "Boosting": GradientBoostingRegressor(learning_rate=0.2, max_depth=2),
    }
    samples = sampler.samples(world, rows, fits)

    @cache
    def parts(name: str, size: int | None, depth: int | None) -> TrueParts:
        changed = base.with_parameters(models[name], {}, n_estimators=size, max_depth=depth)
        return sampler.measure(changed, world, samples)[0]

    def measure(size: int, depth: int | None, name: str) -> Tables:
        return {"figures": [parts(name, size if _grows(models[name]) else None, depth).parts]}

    def read(at: pd.DataFrame) -> str:
        return base.in_words("{model}: bias {bias}, variance {variance}.", at, at["error"].max())

    controls = [Control("trees", sizes), Control("tree depth", depths)]
    found = base.sweep("ensembles", controls, measure, models)
    lowest = found.figures.groupby("model", sort=False)["error"].min()
    errors = ", ".join(f"{name} {figure(error)}" for name, error in lowest.items())
    loss = default_loss(next(iter(models.values())), world)
    conclusion = f"At each model's best setting, the errors are: {errors}."
    return found.described(read, conclusion, loss=loss.name, start=len(sizes) // 2)


def _grows(model: Any) -> bool:
    params: dict = getattr(ModelSpec.of(model).fresh(), "get_params", dict)()
    return any(name.rpartition("__")[2] == "n_estimators" for name in params)
