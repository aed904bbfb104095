"""Bias and variance against a model's complexity."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Unpack

from sklearn.kernel_approximation import RBFSampler
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import PolynomialFeatures

from biasvar.estimate import figure
from biasvar.lab import simulations as atlas
from biasvar.lab.experiments.bench import Bench, Running, settings_of
from biasvar.lab.experiments.experiment import Experiment, labels_of
from biasvar.lab.experiments.refits import Case, refit_each
from biasvar.lab.worlds import World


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
    return refit_each("trade_off", param, labels_of(values), cases, fits, Bench(**options))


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
    world = world or atlas.world("sine")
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
    model, world = polynomial(degree, Ridge()), world or atlas.world("sine")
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
    world = world or atlas.world("friedman")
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
