"""One parameter that sets complexity, and the values worth trying."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, Literal, TypeGuard

from biasvar.exceptions import InputError

WIDENING_STEPS = 3


@dataclass(frozen=True)
class Shape:
    """The training set as it reaches the step that owns a knob.

    Attributes
    ----------
    feature_variance, target_variance
        The mean variance of a column, and the variance or Gini impurity of the target.
    plain
        Whether the features are all numbers, with none missing.
    """

    rows: int
    columns: int
    feature_variance: float = 1.0
    target_variance: float = 1.0
    sparse: bool = False
    plain: bool = True


@dataclass(frozen=True)
class Knob:
    """A parameter that makes a model simpler or more complex.

    Parameters
    ----------
    param
        The name that the model's ``set_params`` takes.
    values
        The first numbers to try, or a function from the data's `Shape` to them. Whole numbers
        stay whole when the range is widened. None counts as the most complex setting.
    simpler
        Which end of the range is the simple one.
    title
        What the parameter controls, for an axis.
    log
        Whether the range is widened by ratios and drawn on a log axis.
    low, high
        The furthest that the range may be widened. `high` may be a function of the `Shape`.
    alias
        Another name for the knob, where two share a parameter.
    write, read
        Where the setting is not a number: ``write(number, current setting)`` makes one, and
        ``read(setting)`` gives its number.
    share_of
        Where a count may also be given as a share, what it is a share of.

    Examples
    --------
    >>> Knob("bandwidth", [0.1, 1.0, 10.0], simpler="higher").beyond(10.0, 1.0, Shape(100, 2))
    [100.0, 1000.0, 10000.0]
    """

    param: str
    values: Sequence[float | None] | Callable[[Shape], Sequence[float | None]]
    simpler: Literal["lower", "higher"] = "lower"
    title: str = ""
    log: bool = True
    low: float = 0.0
    high: float | Callable[[Shape], float] = math.inf
    alias: str = ""
    write: Callable[[Any, Any], Any] | None = None
    read: Callable[[Any], float | None] | None = None
    share_of: Literal["", "rows", "columns", "variance"] = ""

    def __post_init__(self) -> None:
        if self.simpler not in ("lower", "higher"):
            raise InputError(f"simpler is {self.simpler!r}. Pass 'lower' or 'higher'.")
        if not callable(self.values) and not (
            len(self.values) and all(v is None or is_number(v) for v in self.values)
        ):
            raise InputError(f"The values of {self.param!r} are {self.values!r}. Pass numbers.")

    def grid(self, shape: Shape) -> list[Any]:
        """Return the first numbers to try on data of this shape."""
        numbers = self.values(shape) if callable(self.values) else self.values
        return self._allowed(numbers, shape)

    def beyond(self, edge: float, inside: float, shape: Shape) -> list[Any]:
        """Return a few numbers past `edge`, on the side away from its neighbour `inside`."""
        steps = range(1, WIDENING_STEPS + 1)
        if self.log and edge > 0 and inside > 0:
            ratio = max(edge / inside, 1.5) if edge > inside else min(edge / inside, 1 / 1.5)
            numbers = [float(f"{edge * ratio**step:.2g}") for step in steps]
        else:
            numbers = [round(edge + (edge - inside) * step, 10) for step in steps]
        if isinstance(edge, Integral) and isinstance(inside, Integral):
            numbers = [max(round(number), 1) for number in numbers]
        allowed = self._allowed(numbers, shape)
        return [n for n in allowed if (n - edge) * (edge - inside) > 0 and (n > 0 or not self.log)]

    def _allowed(self, numbers: Sequence[float | None], shape: Shape) -> list[Any]:
        high = self.high(shape) if callable(self.high) else self.high
        return list(dict.fromkeys(n for n in numbers if n is None or self.low <= n <= high))


def is_number(value: Any) -> TypeGuard[float]:
    return isinstance(value, (float, int, Real)) and not isinstance(value, bool)


def decades(low: float, high: float, each: int = 2) -> list[float]:
    """Return round numbers from about `low` to about `high`, `each` to a factor of ten.

    Examples
    --------
    >>> decades(0.1, 10)
    [0.1, 0.3, 1.0, 3.0, 10.0]
    """
    first, last = (round(each * math.log10(end)) for end in (low, high))
    return [float(f"{10 ** (step / each):.1g}") for step in range(first, last + 1)]
