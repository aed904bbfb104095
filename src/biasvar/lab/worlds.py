"""Worlds: sources of data whose true function and noise are known."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, TypeAlias

import numpy as np
from scipy.special import ndtri, stdtrit

from biasvar.data.target import Task
from biasvar.estimate import Array
from biasvar.losses import Loss

Inputs: TypeAlias = Callable[[np.random.Generator, int], Array]
"""Draws a matrix of features with the given number of rows."""


@dataclass(frozen=True)
class World(ABC):
    """A source of independent rows."""

    inputs: Inputs
    task: ClassVar[Task]

    def sample(self, rows: int, random_state: int | np.random.Generator = 0) -> tuple[Array, Array]:
        """Return fresh features and targets."""
        rng = np.random.default_rng(random_state)
        X = self.inputs(rng, rows)
        return X, self.targets(X, rng)

    @abstractmethod
    def targets(self, X: Array, rng: np.random.Generator) -> Array:
        """Draw a target for each row of `X`."""

    @abstractmethod
    def best_prediction(self, X: Array, loss: Loss) -> Array:
        """Return the prediction with the lowest expected loss."""

    @abstractmethod
    def outcomes(self, X: Array, loss: Loss) -> tuple[Array, Array]:
        """Return possible targets and their chances, both of shape (outcomes, rows)."""


@dataclass(frozen=True)
class RegressionWorld(World):
    """A world where ``y = function(X) + noise``.

    Parameters
    ----------
    inputs
        ``inputs(rng, rows)`` draws the features.
    function
        The true mean of each row.
    noise
        The standard deviation: a number, or a function of the features.
    tails
        Degrees of freedom, above 2, for Student's noise. None gives normal noise.

    Examples
    --------
    >>> world = RegressionWorld(
    ...     lambda rng, rows: rng.uniform(-1, 1, (rows, 1)), lambda X: X[:, 0] ** 2, noise=0.1
    ... )
    >>> X, y = world.sample(50)
    >>> X.shape, y.shape
    ((50, 1), (50,))
    """

    function: Callable[[Array], Array]
    noise: float | Callable[[Array], Array] = 0.0
    tails: float | None = None
    task: ClassVar[Task] = "regression"

    def targets(self, X: Array, rng: np.random.Generator) -> Array:
        return self._at(X, self._standard_noise(rng.uniform(size=len(X))))

    def best_prediction(self, X: Array, loss: Loss) -> Array:
        return self.function(X)

    def outcomes(self, X: Array, loss: Loss) -> tuple[Array, Array]:
        # Two points give the exact expected square; other losses need the whole distribution.
        quantiles = self._standard_noise((np.arange(64) + 0.5) / 64)
        points = np.array([-1.0, 1.0]) if loss.quadratic else quantiles
        targets = self._at(X, points[:, None])
        return targets, np.full(targets.shape, 1 / len(points))

    def _standard_noise(self, shares: Array) -> Array:
        if self.tails is None:
            return np.asarray(ndtri(shares))
        return np.asarray(stdtrit(self.tails, shares) * np.sqrt(1 - 2 / self.tails))

    def _at(self, X: Array, standard_noise: Array) -> Array:
        spread = self.noise(X) if callable(self.noise) else self.noise
        return np.asarray(self.function(X) + spread * standard_noise)


@dataclass(frozen=True)
class ClassificationWorld(World):
    """A world where each row's class is drawn from known probabilities.

    Parameters
    ----------
    inputs
        ``inputs(rng, rows)`` draws the features.
    probabilities
        Returns shape (rows, classes), or shape (rows,) for the second of two classes.

    Examples
    --------
    >>> world = ClassificationWorld(lambda rng, rows: rng.random((rows, 1)), lambda X: X[:, 0])
    >>> sorted(set(world.sample(50)[1].tolist()))
    [0, 1]
    """

    probabilities: Callable[[Array], Array]
    task: ClassVar[Task] = "classification"

    def chances(self, X: Array) -> Array:
        """Return the class probabilities, shape (rows, classes)."""
        chances = np.asarray(self.probabilities(X), dtype=float)
        return np.column_stack([1 - chances, chances]) if chances.ndim == 1 else chances

    def targets(self, X: Array, rng: np.random.Generator) -> Array:
        bounds = self.chances(X).cumsum(axis=1)[:, :-1]
        return np.asarray((rng.uniform(size=(len(X), 1)) > bounds).sum(axis=1))

    def best_prediction(self, X: Array, loss: Loss) -> Array:
        return loss.as_scored(self.chances(X))

    def outcomes(self, X: Array, loss: Loss) -> tuple[Array, Array]:
        chances = self.chances(X).T
        return np.indices(chances.shape)[0], chances
