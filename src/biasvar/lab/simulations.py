"""The built-in worlds. Each function's docstring says what its world tests."""

from collections.abc import Callable
from itertools import product

import numpy as np
from scipy.special import expit, softmax

from biasvar.estimate import Array
from biasvar.exceptions import InputError, suggest
from biasvar.lab.worlds import ClassificationWorld, Inputs, RegressionWorld, World

WORLDS: dict[str, Callable[[], World]] = {}


def world(name: str) -> World:
    """Return a built-in world. `WORLDS` lists them.

    Examples
    --------
    >>> world("friedman").sample(100)[0].shape
    (100, 10)
    """
    if name not in WORLDS:
        raise InputError(f"There is no world called {name!r}. {suggest(name, WORLDS)}")
    return WORLDS[name]()


def _listed(make: Callable[[], World]) -> Callable[[], World]:
    WORLDS[make.__name__] = make
    return make


def _normal(columns: int, correlation: float = 0.0) -> Inputs:
    """Standard normal columns, each correlated with its neighbour."""
    lags = np.abs(np.subtract.outer(np.arange(columns), np.arange(columns)))
    root = np.linalg.cholesky(correlation**lags).T
    return lambda rng, rows: rng.standard_normal((rows, columns)) @ root


def _uniform(columns: int, low: float = -1.0, high: float = 1.0) -> Inputs:
    return lambda rng, rows: rng.uniform(low, high, (rows, columns))


def _direction(columns: int, seed: int) -> Array:
    weights = np.random.default_rng(seed).standard_normal(columns)
    return np.asarray(weights / np.linalg.norm(weights))


def _mixture(centres: Array, spreads: Array, labels: Array) -> World:
    """Equally likely round normal clusters, each belonging to one class."""

    def inputs(rng: np.random.Generator, rows: int) -> Array:
        cluster = rng.integers(len(centres), size=rows)
        scatter = rng.standard_normal((rows, centres.shape[1]))
        return np.asarray(centres[cluster] + spreads[cluster, None] * scatter)

    def probabilities(X: Array) -> Array:
        distances = ((X[:, None] - centres) ** 2).sum(axis=2) / spreads**2
        clusters = softmax(-distances / 2 - X.shape[1] * np.log(spreads), axis=1)
        return np.asarray(clusters @ np.eye(labels.max() + 1)[labels])

    return ClassificationWorld(inputs, probabilities)


@_listed
def linear() -> World:
    """A plane in ten dimensions, with R² 0.74."""
    weights = _direction(10, 1)
    return RegressionWorld(_normal(10), lambda X: X @ weights, 0.6)


@_listed
def faint_linear() -> World:
    """A plane under heavy noise, with R² 0.2."""
    weights = _direction(5, 2)
    return RegressionWorld(_normal(5), lambda X: X @ weights, 2.0)


@_listed
def sine() -> World:
    """One period of a sine in one feature."""
    return RegressionWorld(_uniform(1), lambda X: np.sin(np.pi * X[:, 0]), 0.3)


@_listed
def friedman() -> World:
    """Friedman's first function (1991): smooth, with one interaction and five idle features."""

    def function(X: Array) -> Array:
        a, b, c, d, e = X.T[:5]
        return np.asarray(10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e)

    return RegressionWorld(_uniform(10, 0, 1), function, 1.0)


@_listed
def steps() -> World:
    """Flat regions with jumps between them."""

    def function(X: Array) -> Array:
        a, b, c, d = X.T[:4]
        return np.where(a > 0.1, 1 + 1.5 * (b > -0.3), -1.0 * (c > 0.4)) + 0.8 * (d > 0)

    return RegressionWorld(_uniform(6), function, 0.6)


@_listed
def sparse_wide() -> World:
    """Five of 80 features matter."""
    weights = np.array([1, -0.8, 0.6, 0.5, -0.4])
    return RegressionWorld(_normal(80), lambda X: X[:, 3:80:16] @ weights, 1.0)


@_listed
def dense_wide() -> World:
    """Sixty features matter a little each: a small block has as many rows as parameters."""
    weights = _direction(60, 3)
    return RegressionWorld(_normal(60), lambda X: X @ weights, 0.7)


@_listed
def heteroscedastic() -> World:
    """Noise that grows along one feature."""
    return RegressionWorld(
        _uniform(4),
        lambda X: np.sin(3 * X[:, 0]) + X[:, 1] + np.abs(X[:, 2]),
        lambda X: 0.15 + 0.5 * (X[:, 0] + 1),
    )


@_listed
def oblique() -> World:
    """Two curved ridges that follow no axis, with little noise."""
    first, second = _direction(8, 4), _direction(8, 5)
    return RegressionWorld(
        _normal(8), lambda X: 2 * np.tanh(1.5 * X @ first) + np.cos(1.5 * X @ second), 0.4
    )


@_listed
def pure_noise() -> World:
    """A target that is independent of 20 features."""
    return RegressionWorld(_normal(20), lambda X: np.zeros(len(X)), 1.0)


@_listed
def interactions() -> World:
    """Products of features, with weak main effects."""

    def function(X: Array) -> Array:
        a, b, c, d, e = X.T[:5]
        return np.asarray(a * b + 0.7 * c * np.tanh(2 * d) + 0.5 * e + 0.4 * a)

    return RegressionWorld(_normal(8), function, 0.8)


@_listed
def heavy_tailed() -> World:
    """A sum of curves under Student's noise with five degrees of freedom."""

    def function(X: Array) -> Array:
        a, b, c, d = X.T[:4]
        return np.asarray(np.exp(a) + np.sin(4 * b) / 2 + 2 * np.maximum(c, 0) - d)

    return RegressionWorld(_uniform(6), function, 0.7, tails=5)


@_listed
def correlated_wide() -> World:
    """Forty correlated features with effects that fade."""
    weights = np.cos(np.arange(40)) / (1 + np.arange(40) / 3)
    return RegressionWorld(_normal(40, 0.6), lambda X: X @ weights, 0.9)


@_listed
def bumps() -> World:
    """Round hills and hollows in three of five dimensions."""
    centres = np.random.default_rng(6).uniform(-0.8, 0.8, (6, 3))
    heights = np.array([2, -2, 1.5, -1.5, 2.5, -1])
    return RegressionWorld(
        _uniform(5), lambda X: np.exp(-3 * ((X[:, None, :3] - centres) ** 2).sum(2)) @ heights, 0.35
    )


@_listed
def twonorm() -> World:
    """Breiman's two normal clouds in 20 dimensions. The Bayes error is 2.275%."""
    return _mixture(np.outer([1, -1], np.full(20, 2 / np.sqrt(20))), np.ones(2), np.arange(2))


@_listed
def ringnorm() -> World:
    """Breiman's narrow cloud inside a wide one, in 20 dimensions. The Bayes error is 1.24%."""
    centres = np.outer([0, 1], np.full(20, 2 / np.sqrt(20)))
    return _mixture(centres, np.array([2.0, 1.0]), np.arange(2))


@_listed
def led() -> World:
    """Ten digits on seven segments, each wrong one time in ten. The Bayes error is 26%."""
    lit = ["abcdef", "bc", "abdeg", "abcdg", "bcfg", "acdfg", "acdefg", "abc", "abcdefg", "abcdfg"]
    digits = np.array([[segment in digit for segment in "abcdefg"] for digit in lit])

    def inputs(rng: np.random.Generator, rows: int) -> Array:
        return (digits[rng.integers(10, size=rows)] ^ (rng.random((rows, 7)) < 0.1)).astype(float)

    return ClassificationWorld(
        inputs, lambda X: softmax(-np.log(9) * (X[:, None] != digits).sum(axis=2), axis=1)
    )


@_listed
def xor() -> World:
    """Opposite quadrants share a class, and a tenth of the labels are flipped."""
    return ClassificationWorld(_uniform(4), lambda X: np.where(X[:, 0] * X[:, 1] > 0, 0.9, 0.1))


@_listed
def logistic() -> World:
    """A logistic model in eight features, with much overlap."""
    weights = 1.6 * _direction(8, 7)
    return ClassificationWorld(_normal(8), lambda X: expit(X @ weights))


@_listed
def imbalanced() -> World:
    """A logistic model with about one positive in eight."""
    weights = 2.2 * _direction(6, 8)
    return ClassificationWorld(_normal(6), lambda X: expit(X @ weights - 3.2))


@_listed
def coin_flips() -> World:
    """Labels that are independent of ten features."""
    return ClassificationWorld(_normal(10), lambda X: np.full(len(X), 0.4))


@_listed
def wavy_boundary() -> World:
    """A winding boundary in a plane, and one idle feature."""
    return ClassificationWorld(
        _uniform(3), lambda X: expit(6 * (X[:, 1] - 0.6 * np.sin(4.5 * X[:, 0])))
    )


@_listed
def curved_classes() -> World:
    """Three classes whose scores are curves of six features."""

    def probabilities(X: Array) -> Array:
        a, b, c, d = X.T[:4]
        scores = [1.5 * a + b, 1.2 * (c**2 - 1) - b, 2 * np.sin(1.5 * d)]
        return np.asarray(softmax(np.column_stack(scores), axis=1))

    return ClassificationWorld(_normal(6), probabilities)


@_listed
def rules() -> World:
    """Class probabilities set by a few thresholds."""

    def probabilities(X: Array) -> Array:
        a, b, c, d = X.T[:4]
        return np.select([(a > 0) & (b > -0.4), c > 0.5, d < -0.6], [0.88, 0.75, 0.4], 0.08)

    return ClassificationWorld(_uniform(8), probabilities)


@_listed
def clusters() -> World:
    """Four classes of two overlapping clusters each, in five dimensions."""
    corners = np.array(list(product([-1.0, 1.0], repeat=5)))
    centres = 1.1 * np.random.default_rng(9).permutation(corners)[:8]
    return _mixture(centres, np.ones(8), np.arange(8) % 4)


@_listed
def rare_pocket() -> World:
    """A rare class that gathers in one region of seven features."""
    return ClassificationWorld(
        _normal(7), lambda X: expit(2 - 1.6 * ((X[:, :2] - 0.8) ** 2).sum(axis=1) + 0.7 * X[:, 2])
    )


@_listed
def sparse_logistic() -> World:
    """A logistic model in which four of 25 correlated features matter."""
    weights = np.array([1.5, -1.2, 0.9, 0.7])
    return ClassificationWorld(_normal(25, 0.3), lambda X: expit(X[:, 1:25:6] @ weights + 0.4))
