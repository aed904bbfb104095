"""Parameters that set complexity, and the values worth trying for the built-in families."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any, Literal, TypeGuard

import numpy as np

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


MOST_TERMS = 2_000
MOST_CELLS = 30_000_000
"""The widest and the largest polynomial expansion that is tried unasked."""
COUNTS = (1, 2, 3, 5, 7, 10, 15, 20, 30, 50, 70, 100)


def highest_degree(shape: Shape) -> int:
    """Return the highest degree whose expansion is still of a size that fits quickly."""
    most = min(MOST_TERMS, MOST_CELLS / shape.rows)
    return max(d for d in range(1, 21) if d == 1 or math.comb(shape.columns + d, d) <= most)


def _some_columns(shape: Shape) -> list[int]:
    return np.unique(np.geomspace(1, shape.columns, 12).round().astype(int)).tolist()


def _times(unit: float, low: float, high: float, each: int = 2) -> list[float]:
    return decades(low * unit, high * unit, each)


DEGREE = Knob("degree", range(1, 9), "lower", "polynomial degree", False, 1, highest_degree)
KNOTS = Knob("n_knots", (2, 3, 4, 6, 8, 12, 16, 24), "lower", "knots", low=2, high=200)
FEATURES_KEPT = Knob("k", _some_columns, "lower", "features kept", low=1, high=lambda s: s.columns)
COMPONENTS = Knob(
    "n_components", _some_columns, "lower", "components", True, 1, lambda s: min(s.rows, s.columns)
)
RIDGE = Knob("alpha", lambda s: _times(s.feature_variance, 1e-3, 1e5), "higher", "L2 strength")
LASSO = Knob(
    "alpha",
    lambda s: _times((s.feature_variance * s.target_variance) ** 0.5, 1e-3, 1, 3),
    "higher",
    "L1 strength",
)
PENALTY = Knob("alpha", decades(1e-6, 10, 1), "higher", "penalty strength", low=1e-10)
LOGISTIC_PENALTY = Knob("alpha", decades(0.01, 1e3), "higher", "penalty strength", low=1e-6)
INVERSE_PENALTY = Knob("C", decades(1e-3, 100), "lower", "inverse penalty strength", high=1e6)
L1_SHARE = Knob("l1_ratio", (0.1, 0.3, 0.5, 0.7, 0.9, 1.0), "higher", "L1 share", False, 0, 1)
ITERATIONS = Knob("max_iter", (1, 2, 5, 10, 20, 50, 100, 200, 500), "lower", "iterations", high=5e3)
STEP = Knob("eta0", decades(1e-5, 1), "lower", "step size", high=10)
NEIGHBOURS = Knob("n_neighbors", COUNTS, "higher", "neighbours", True, 1, lambda s: s.rows)
MARGIN = Knob("C", decades(0.03, 30), "lower", "hardness of the margin", high=1e3)
GAMMA = Knob(
    "gamma",
    lambda s: _times(1 / (s.columns * s.feature_variance), 0.01, 30),
    "lower",
    "kernel sharpness",
)

DEPTH = Knob("max_depth", (*range(1, 13), 14, 16, 20, None), "lower", "depth", False, 1)
LEAF = Knob(
    "min_samples_leaf",
    COUNTS,
    "higher",
    "rows in a leaf",
    True,
    1,
    lambda s: s.rows / 2,
    share_of="rows",
)
LEAVES = Knob(
    "max_leaf_nodes", (2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 128, 256), "lower", "leaves", low=2
)
SPLIT = Knob(
    "min_samples_split",
    (*COUNTS[1:], 200),
    "higher",
    "rows to split",
    True,
    2,
    lambda s: s.rows,
    share_of="rows",
)
GAIN = Knob(
    "min_impurity_decrease",
    lambda s: _times(s.target_variance, 1e-5, 0.1, 3),
    "higher",
    "gain to split",
)
PRUNING = replace(GAIN, param="ccp_alpha", title="pruning penalty")
FEATURES_A_SPLIT = Knob(
    "max_features",
    (0.1, 0.2, 0.35, 0.5, 0.75, 1.0),
    "lower",
    "features a split",
    False,
    0.01,
    1,
    read=lambda share: share if isinstance(share, float) else None,
)
TREE = (DEPTH, LEAF, SPLIT, GAIN, LEAVES, PRUNING, FEATURES_A_SPLIT)
SIZE = Knob("n_estimators", COUNTS, "lower", "members", low=1, high=400)

ROUNDS = Knob("n_estimators", (*COUNTS, 150, 200), "lower", "rounds", low=1, high=2000)
BOOSTED_DEPTH = replace(DEPTH, values=(1, 2, 3, 4, 6, 8), high=16)
BOOSTED_LEAVES = replace(LEAVES, values=(2, 4, 8, 16, 31, 64, 128), high=1024)
RATE = Knob("learning_rate", decades(0.01, 1, 3), "lower", "learning rate", high=1)
LEAF_PENALTY = Knob("reg_lambda", decades(0.1, 1000, 1), "higher", "L2 strength")

WIDTH = Knob("width", (4, 8, 16, 32, 64, 128, 256), "lower", "width", True, 1, 1024, "width")
LAYERS = Knob("depth", (1, 2, 3, 4), "lower", "hidden layers", False, 1, 8, "depth")
DECAY = Knob("alpha", decades(1e-5, 10, 1), "higher", "weight decay", low=1e-8)
DROPOUT = Knob("dropout", (0.0, 0.1, 0.2, 0.35, 0.5), "higher", "dropout", False, 0, 0.9, "dropout")
EPOCHS = Knob("max_epochs", COUNTS[:9], "lower", "epochs", True, 1, 300, "epochs")
NETWORK_RATE = Knob("learning_rate_init", decades(1e-4, 0.1), "lower", "learning rate", high=1)
