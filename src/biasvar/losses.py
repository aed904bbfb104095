"""Losses: how each scores a row, and which central prediction it calls for.

Regression predictions have the shape of ``y``. Class predictions have shape (rows, classes)
and ``y`` holds class positions; a predicted label is a row with a single one.
"""

import re
from abc import ABC, abstractmethod
from contextlib import suppress
from dataclasses import dataclass
from numbers import Real
from typing import Literal, TypeAlias

import numpy as np

from biasvar.estimate import Array
from biasvar.exceptions import InputError, suggest

Output: TypeAlias = Literal["values", "probabilities", "labels"]


@dataclass(frozen=True)
class Objective:
    """What a regressor is trained to minimise, in the terms that every library can translate.

    Attributes
    ----------
    quantile
        The quantile that is predicted, where 0.5 is absolute error. None if it is the mean.
    power
        For the mean, the Tweedie power: 0 is squared error, 1 Poisson and 2 gamma deviance.
    """

    quantile: float | None = None
    power: float = 0.0


class Loss(ABC):
    """A loss, with the central prediction about which its variance is measured.

    A loss of your own needs only `score`. It is then a loss for regression whose central
    prediction is the mean, and whose best constant is found by search.

    Attributes
    ----------
    name, title
        What results call it, in a word and in a sentence. The default is the class's name.
    output
        What it scores: "values", "probabilities" or "labels".
    objective
        What reference models and remedies are trained on. None if no library offers it.
    additive_power
        Independent errors add up in the mean loss raised to this power.
    quadratic
        Whether it is a squared distance, so that variance does not depend on the target.

    Examples
    --------
    >>> class Late(Loss):
    ...     def score(self, y, prediction):
    ...         return np.where(prediction < y, 4, 1) * (y - prediction) ** 2
    >>> Late().name, Late().constant(np.array([0.0, 1.0]), None, 0).round(2).item()
    ('Late', 0.8)
    """

    name: str
    title: str
    output: Output = "values"
    objective: Objective | None = None
    additive_power: int = 1
    quadratic: bool = False

    def __init_subclass__(cls) -> None:
        cls.name = vars(cls).get("name", cls.__name__)
        cls.title = vars(cls).get("title", f"{cls.name} loss")

    def __repr__(self) -> str:
        return self.name

    @abstractmethod
    def score(self, y: Array, prediction: Array) -> Array:
        """Return the loss of each row, shape (rows,)."""

    def as_scored(self, predictions: Array) -> Array:
        """Return values or class probabilities in the form that this loss scores."""
        return most_likely(predictions) if self.output == "labels" else predictions

    def centre(self, predictions: Array) -> Array:
        """Return the central prediction of several fits, which lie along the first axis."""
        return predictions.mean(axis=0)

    def leftover(self, fits: int) -> float:
        """Return the share of one fit's variance that remains in the centre of `fits` fits."""
        return 1 / fits

    def constant(self, y: Array, weights: Array | None, classes: int) -> Array:
        """Return the best constant prediction for one row."""
        if self.output != "values":
            counts = np.bincount(y, weights, classes)
            return counts / counts.sum()
        if self.objective is None:
            return self._searched_constant(y, weights)
        if (quantile := self.objective.quantile) is None:
            return np.asarray(np.average(y, axis=0, weights=weights))
        return np.asarray(np.quantile(y, quantile, axis=0, weights=weights, method="inverted_cdf"))

    def clipped(self, y: Array, prediction: Array) -> Array:
        """Mark the rows whose loss would be infinite without clipping."""
        return np.zeros(len(y), dtype=bool)

    def check_target(self, y: Array) -> None:  # noqa: B027
        """Raise an `InputError` if the target lies outside the loss's domain."""

    def _searched_constant(self, y: Array, weights: Array | None) -> Array:
        from scipy.optimize import minimize_scalar

        if y.ndim > 1:
            return np.array([self._searched_constant(column, weights) for column in y.T])

        def cost(share: float) -> float:
            constant = np.full(len(y), y.min() + share * np.ptp(y))
            return float(np.average(self.score(y, constant), weights=weights))

        best = minimize_scalar(cost, bounds=(0, 1), options={"xatol": 1e-9})
        return np.asarray(y.min() + best.x * np.ptp(y))


def _over_outputs(losses: Array) -> Array:
    return losses if losses.ndim == 1 else losses.mean(axis=1)


def _of_true_class(y: Array, prediction: Array) -> Array:
    return prediction[np.arange(len(y)), y]


class Squared(Loss):
    name, title, objective, quadratic = "squared", "mean squared error", Objective(), True

    def score(self, y: Array, prediction: Array) -> Array:
        return _over_outputs((y - prediction) ** 2)


class Pinball(Loss):
    """The loss of a model that predicts a quantile: q (y - f) below y, and (1 - q) (f - y) above.

    Examples
    --------
    >>> Pinball(0.75).score(np.array([1.0, 1.0]), np.array([0.0, 2.0]))
    array([0.75, 0.25])
    """

    quantile: float
    additive_power = 2

    def __init__(self, quantile: float) -> None:
        if not (isinstance(quantile, Real) and 0 < quantile < 1):
            raise InputError(f"The quantile is {quantile!r}. Pass a number between 0 and 1.")
        self.quantile, self.objective = float(quantile), Objective(quantile=float(quantile))
        self.name = f"pinball({self.quantile:g})"
        self.title = f"pinball loss at quantile {self.quantile:g}"

    def score(self, y: Array, prediction: Array) -> Array:
        return _over_outputs((y - prediction) * (self.quantile - (y < prediction)))

    def centre(self, predictions: Array) -> Array:
        return np.median(predictions, axis=0)

    def leftover(self, fits: int) -> float:
        # The variance of the median of standard normal draws, to within 2%.
        return np.pi / 2 / (fits + (0.55 if fits % 2 else 1.2))


class Absolute(Pinball):
    def __init__(self) -> None:
        super().__init__(0.5)
        self.name, self.title = "absolute", "mean absolute error"

    def score(self, y: Array, prediction: Array) -> Array:
        return 2 * super().score(y, prediction)


class Tweedie(Loss):
    """The Tweedie deviance, for a target whose variance grows as its mean to `power`.

    A power of 1 is Poisson deviance and 2 is gamma deviance. Those between suit amounts with many
    exact zeros, such as insurance claims. Predictions are clipped at 1e-8.

    Examples
    --------
    >>> Tweedie(1.5).score(np.array([0.0, 4.0]), np.array([1.0, 4.0]))
    array([4., 0.])
    """

    power: float
    SMALLEST = 1e-8

    def __init__(self, power: float) -> None:
        if not (isinstance(power, Real) and 1 <= power < np.inf):
            raise InputError(
                f"The Tweedie power is {power!r}. Pass 1 or more, or use loss='squared' for 0."
            )
        self.power, self.objective = float(power), Objective(power=float(power))
        self.name, self.title = {
            1.0: ("poisson", "mean Poisson deviance"),
            2.0: ("gamma", "mean gamma deviance"),
        }.get(self.power, (f"tweedie({power:g})", f"mean Tweedie deviance of power {power:g}"))

    def score(self, y: Array, prediction: Array) -> Array:
        mean, p = np.maximum(prediction, self.SMALLEST), self.power
        if p == 1:
            half = y * np.log(np.where(y > 0, y / mean, 1)) - y + mean
        elif p == 2:
            half = np.log(mean / y) + y / mean - 1
        else:
            half = (y ** (2 - p) / (2 - p) - y * mean ** (1 - p)) / (1 - p)
            half = half + mean ** (2 - p) / (2 - p)
        return _over_outputs(2 * np.maximum(half, 0))

    def clipped(self, y: Array, prediction: Array) -> Array:
        return _over_outputs((prediction <= self.SMALLEST) & (y > 0)) > 0

    def check_target(self, y: Array) -> None:
        if y.min() < 0 or (y.min() == 0 and self.power >= 2):
            domain = "above zero" if self.power >= 2 else "of zero or more"
            other = "'squared' or 'absolute'" if y.min() < 0 else "'poisson' or 'tweedie(1.5)'"
            raise InputError(
                f"Loss {self.name!r} needs a target {domain}, but it goes down to {y.min():g}. "
                f"Use {other}."
            )


class Brier(Loss):
    name, title, output, quadratic = "brier", "Brier score", "probabilities", True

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
    loss.name: loss
    for loss in (Squared(), Brier(), ZeroOne(), Log(), Absolute(), Tweedie(1), Tweedie(2))
}
WITH_A_PARAMETER = {"tweedie": Tweedie, "pinball": Pinball}


def get_loss(given: str | Loss) -> Loss:
    """Return a loss from itself or from its name, such as "squared" or "pinball(0.9)"."""
    if isinstance(given, Loss):
        return given
    if isinstance(given, str) and given in LOSSES:
        return LOSSES[given]
    call = re.fullmatch(r"(\w+)\((\d*\.?\d+(?:e-\d+)?)\)", str(given))
    if call and call[1] in WITH_A_PARAMETER:
        return WITH_A_PARAMETER[call[1]](float(call[2]))
    names = [*LOSSES, "tweedie(1.5)", "pinball(0.9)"]
    raise InputError(f"There is no loss called {given!r}. {suggest(given, names)}")


def loss_for(objective: Objective) -> Loss:
    """Return the loss that a model with this objective is trained to minimise."""
    for loss in LOSSES.values():
        if loss.objective == objective:
            return loss
    return Tweedie(objective.power) if objective.quantile is None else Pinball(objective.quantile)


def title_of(name: str) -> str:
    """Return what a sentence calls the loss of that name, which may be a user's own."""
    with suppress(InputError):
        return get_loss(name).title
    return f"{name} loss"
