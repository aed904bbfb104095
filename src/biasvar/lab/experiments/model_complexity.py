"""Experiments that vary a model's complexity."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self, Unpack

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.ensemble import BaggingRegressor, GradientBoostingRegressor, RandomForestRegressor
from sklearn.kernel_approximation import RBFSampler
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import PolynomialFeatures
from sklearn.tree import DecisionTreeRegressor

from biasvar.estimate import Array, figure
from biasvar.lab import simulations
from biasvar.lab.experiments.base import Case, Experiment, by_step, labels_of, parts_row, refit_each
from biasvar.lab.experiments.sampling import Running, Sampler, require, settings_of, some
from biasvar.lab.worlds import World
from biasvar.losses import get_loss
from biasvar.models.spec import ModelSpec


def trade_off(
    model: Any,
    world: World,
    param: str,
    values: Sequence[Any],
    *,
    rows: int = 30,
    fits: int = 50,
    **options: Unpack[Running],
) -> Experiment:
    """Refit a model on fresh training sets at each value of a parameter.

    `figures` has the true error, noise, bias and variance. `details` has some of the fits, their
    mean and the truth, along the first feature with any others at their medians.

    Examples
    --------
    >>> from sklearn.neighbors import KNeighborsRegressor
    >>> from biasvar.lab import world
    >>> parts = trade_off(KNeighborsRegressor(), world("sine"), "n_neighbors", [25, 1]).to_frame()
    >>> parts["bias"].idxmax(), parts["variance"].idxmax()
    ('25', '1')
    """
    cases = [Case(each, world, rows) for each in settings_of(model, param, values)]
    return refit_each("trade_off", param, labels_of(values), cases, fits, Sampler(**options))


def polynomial_degree(
    world: World | None = None,
    *,
    degrees: Sequence[int] = range(1, 10),
    rows: int = 40,
    fits: int = 60,
    **options: Unpack[Running],
) -> Experiment:
    """Run `trade_off` on the degree of a least-squares polynomial. The default world is a sine.

    Examples
    --------
    >>> polynomial_degree(degrees=[1, 3, 9], fits=10).to_frame()["error"].idxmin()
    '3'
    """
    world = world or simulations.world("sine")
    found = trade_off(polynomial(1), world, "degree", degrees, rows=rows, fits=fits, **options)
    return replace(found, name="polynomial_degree")


def ridge_strength(
    world: World | None = None,
    *,
    alphas: Sequence[float] = (1e-4, 1e-3, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 100.0),
    degree: int = 9,
    rows: int = 25,
    fits: int = 50,
    **options: Unpack[Running],
) -> Experiment:
    """Run `trade_off` on the ridge penalty of a polynomial of high degree.

    Examples
    --------
    >>> ridge_strength(alphas=[0.001, 10], fits=10).to_frame()["bias"].idxmax()
    '10'
    """
    model, world = polynomial(degree, Ridge()), world or simulations.world("sine")
    found = trade_off(model, world, "alpha", alphas, rows=rows, fits=fits, **options)
    return replace(found, name="ridge_strength")


def double_descent(
    model: Any = None,
    world: World | None = None,
    *,
    param: str = "n_components",
    values: Sequence[Any] = (2, 5, 10, 15, 20, 28, 34, 38, 44, 55, 80, 150, 400, 1000),
    rows: int = 40,
    fits: int = 30,
    **options: Unpack[Running],
) -> Experiment:
    """Grow a model past the point where it fits every training row exactly.

    The default is least squares on random Fourier features, which takes the exact fit of least
    norm once there are many. Its error peaks near one feature a row, and then falls again.

    References
    ----------
    M. Belkin, D. Hsu, S. Ma and S. Mandal, PNAS 116 (32), 2019.

    Examples
    --------
    >>> double_descent(values=[10, 38, 400], fits=5).to_frame()["error"].idxmax()
    '38'
    """
    dial = "random features" if model is None else param
    if model is None:
        model = make_pipeline(RBFSampler(gamma=0.1), LinearRegression())
    world = world or simulations.world("friedman")
    found = trade_off(model, world, param, values, rows=rows, fits=fits, **options)
    errors = found.figures["error"]
    peak = int(errors.argmax())
    conclusion = (
        f"With {rows} training rows, the error is highest, {figure(errors[peak])}, at "
        f"{found.labels[peak]} {dial}. The best before that is {figure(errors[: peak + 1].min())}, "
        f"and the best after it is {figure(errors[peak:].min())}."
    )
    return replace(found, name="double_descent", dial=dial, start=peak, conclusion=conclusion)


def polynomial(degree: int, model: Any = None) -> Pipeline:
    features = PolynomialFeatures(degree, include_bias=False)
    return make_pipeline(features, LinearRegression() if model is None else model)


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
    sampler, loss = Sampler(**options), get_loss("absolute")
    world = require(world or simulations.world("sine"), "regression")
    ((X, y),), (X_test, y_test) = sampler.samples(world, rows, 1), sampler.test_sample(world)
    grid = sampler.cut(world, points=FINE_GRID)
    errors, curves = [], []
    for each in settings_of(Lowess() if model is None else model, param, values):
        (predicted,) = sampler.predict(each, [(X, y)], np.vstack([X, X_test, grid]))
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
    sampler, world = Sampler(**options), require(world or simulations.world("sine"), "regression")
    models = models or {f"Degree {degree}": polynomial(degree) for degree in (1, 2, 5)}
    X, grid = sampler.cut(world, points=rows), sampler.cut(world)
    y = world.targets(X, np.random.default_rng(sampler.random_state))
    moved = np.arange(rows) == rows // 2
    samples = [(X, y + shift * moved) for shift in (0, *some(shifts))]
    figures, curves = [], []
    for name, model in models.items():
        before, *after = sampler.predict(model, samples, grid)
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


def ensembles(
    models: dict[str, Any] | None = None,
    world: World | None = None,
    *,
    sizes: Sequence[int] = (1, 2, 4, 8, 16, 32, 64),
    rows: int = 150,
    fits: int = 20,
    **options: Unpack[Running],
) -> Experiment:
    """Measure the true parts at each ``n_estimators``. A model without one is measured once.

    Examples
    --------
    >>> parts = ensembles(sizes=[8], fits=3).to_frame().set_index("model")
    >>> bool(parts["variance"]["Bagging"] < parts["variance"]["One tree"] / 2)
    True
    """
    sampler, world = Sampler(**options), world or simulations.world("friedman")
    models = models or {
        "One tree": DecisionTreeRegressor(),
        "Bagging": BaggingRegressor(),
        "Random forest": RandomForestRegressor(max_features=0.4),
        "Boosting": GradientBoostingRegressor(learning_rate=0.2, max_depth=2),
    }
    samples, figures = sampler.samples(world, rows, fits), []
    for name, model in models.items():
        if _grows(model):
            grown = settings_of(model, "n_estimators", sizes)
            parts = [sampler.measure(each, world, samples)[0] for each in grown]
        else:
            parts = [sampler.measure(model, world, samples)[0]] * len(some(sizes))
        figures += [{"step": n, "model": name} | parts_row(one) for n, one in enumerate(parts)]
    table = pd.DataFrame(figures).sort_values("step", kind="stable", ignore_index=True)
    steps = [at_step.set_index("model") for _, at_step in table.groupby("step")]
    errors = ", ".join(f"{name} {figure(error)}" for name, error in steps[-1]["error"].items())
    return Experiment(
        name="ensembles",
        dial="trees",
        labels=labels_of(sizes),
        start=len(sizes) // 2,
        loss=parts[0].loss,
        figures=table,
        readings=tuple(
            f"Lowest error: {at['error'].idxmin()}. Most bias: {at['bias'].idxmax()}. "
            f"Most variance: {at['variance'].idxmax()}."
            for at in steps
        ),
        conclusion=f"At {sizes[-1]} trees the errors are: {errors}.",
    )


def _grows(model: Any) -> bool:
    params: dict = getattr(ModelSpec.of(model).fresh(), "get_params", dict)()
    return any(name.rpartition("__")[2] == "n_estimators" for name in params)
