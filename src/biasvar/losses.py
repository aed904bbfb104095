"""Losses: how each scores a row, and which central prediction it calls for.

Regression predictions have the shape of ``y``. Class predictions have shape (rows, classes)
and ``y`` holds class positions; a predicted label is a row with a single one.
"""

from abc import ABC, abstractmethod
from typing import ClassVar, Literal, TypeAlias

import numpy as np

from biasvar.estimate import Array
from biasvar.exceptions import InputError, suggest

Output: TypeAlias = Literal["values", "probabilities", "labels"]


class Loss(ABC):
    """A loss, with the central prediction about which its variance is measured."""

    name: ClassVar[str]
    title: ClassVar[str]
    output: ClassVar[Output]
    power: ClassVar[int] = 1
    """Independent errors add up in the mean loss raised to this power."""

    @abstractmethod
    def score(self, y: Array, prediction: Array) -> Array:
        """Return the loss of each row, shape (rows,)."""

    def centre(self, predictions: Array) -> Array:
        """Return the central prediction of several fits, which lie along the first axis."""
        return predictions.mean(axis=0)

    def leftover(self, fits: int) -> float:
        """Return the share of one fit's variance that remains in the centre of `fits` fits."""
        return 1 / fits

    def constant(self, y: Array, weights: Array | None, classes: int) -> Array:
        """Return the best constant prediction for one row."""
        if self.output == "values":
            return np.asarray(np.average(y, axis=0, weights=weights))
        counts = np.bincount(y, weights, classes)
        return counts / counts.sum()

    def clipped(self, y: Array, prediction: Array) -> Array:
        """Mark the rows whose loss would be infinite without clipping."""
        return np.zeros(len(y), dtype=bool)


def _over_outputs(losses: Array) -> Array:
    return losses if losses.ndim == 1 else losses.mean(axis=1)


def _of_true_class(y: Array, prediction: Array) -> Array:
    return prediction[np.arange(len(y)), y]


class Squared(Loss):
    name, title, output = "squared", "mean squared error", "values"

    def score(self, y: Array, prediction: Array) -> Array:
        return _over_outputs((y - prediction) ** 2)


class Absolute(Loss):
    name, title, output, power = "absolute", "mean absolute error", "values", 2

    def score(self, y: Array, prediction: Array) -> Array:
        return _over_outputs(np.abs(y - prediction))

    def centre(self, predictions: Array) -> Array:
        return np.median(predictions, axis=0)

    def leftover(self, fits: int) -> float:
        # The variance of the median of standard normal draws, to within 2%.
        return np.pi / 2 / (fits + (0.55 if fits % 2 else 1.2))

    def constant(self, y: Array, weights: Array | None, classes: int) -> Array:
        return np.asarray(np.quantile(y, 0.5, axis=0, weights=weights, method="inverted_cdf"))


class Poisson(Loss):
    name, title, output = "poisson", "mean Poisson deviance", "values"
    SMALLEST = 1e-8

    def score(self, y: Array, prediction: Array) -> Array:
        rate = np.maximum(prediction, self.SMALLEST)
        return _over_outputs(2 * (y * np.log(np.where(y > 0, y / rate, 1)) - y + rate))

    def clipped(self, y: Array, prediction: Array) -> Array:
        return _over_outputs((prediction <= self.SMALLEST) & (y > 0)) > 0


class Brier(Loss):
    name, title, output = "brier", "Brier score", "probabilities"

    def score(self, y: Array, prediction: Array) -> Array:
        if prediction.shape[1] == 2:
            return (y - prediction[:, 1]) ** 2
        squares = np.einsum("ij,ij->i", prediction, prediction)
        return np.maximum(squares - 2 * _of_true_class(y, prediction) + 1, 0)


class Log(Loss):
    name, title, output = "log", "log loss", "probabilities"
    SMALLEST = float(np.finfo(float).eps)

    def score(self, y: Array, prediction: Array) -> Array:
        return -np.log(np.clip(_of_true_class(y, prediction), self.SMALLEST, 1 - self.SMALLEST))

    def centre(self, predictions: Array) -> Array:
        mean = np.exp(np.log(np.maximum(predictions, self.SMALLEST)).mean(axis=0))
        return mean / mean.sum(axis=1, keepdims=True)

    def clipped(self, y: Array, prediction: Array) -> Array:
        return _of_true_class(y, prediction) <= self.SMALLEST


class ZeroOne(Loss):
    name, title, output = "zero_one", "error rate", "labels"

    def score(self, y: Array, prediction: Array) -> Array:
        return 1 - _of_true_class(y, prediction)

    def centre(self, predictions: Array) -> Array:
        return most_likely(predictions.sum(axis=0))

    def leftover(self, fits: int) -> float:
        # A vote of 2k with ties shared is as good as one of 2k - 1. A vote of three removes 0.55
        # of a smooth classifier's variance and about 0.45 of 1-NN's; this passes between them.
        return 2.2 / (fits - (fits + 1) % 2 + 1.2)

    def constant(self, y: Array, weights: Array | None, classes: int) -> Array:
        return most_likely(super().constant(y, weights, classes))


def most_likely(scores: Array) -> Array:
    """Put all the probability on the top class of each row, shared among ties."""
    top = scores == scores.max(axis=-1, keepdims=True)
    return top / top.sum(axis=-1, keepdims=True)


LOSSES: dict[str, Loss] = {
    loss.name: loss for loss in (Squared(), Brier(), ZeroOne(), Log(), Absolute(), Poisson())
}


def get_loss(name: str) -> Loss:
    """Return the loss of that name."""
    if not isinstance(name, str) or name not in LOSSES:
        raise InputError(f"There is no loss called {name!r}. {suggest(name, LOSSES)}")
    return LOSSES[name]
