"""What all results share: estimates with intervals, a table form and a readable print."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    import pandas as pd

Array: TypeAlias = NDArray[Any]

LEVEL = 0.9
"""The coverage of every interval."""


@dataclass(frozen=True)
class Estimate:
    """A figure and its 90% interval.

    Examples
    --------
    >>> print(Estimate(0.25, 0.2, 0.31))
    0.25 (0.2 to 0.31)
    """

    value: float
    low: float
    high: float

    @classmethod
    def from_draws(cls, draws: Array) -> Estimate:
        """Summarise draws whose first entry is the estimate and the rest its resamples."""
        low, high = np.quantile(draws[1:], [(1 - LEVEL) / 2, (1 + LEVEL) / 2])
        value = float(draws[0])
        return cls(value, min(float(low), value), max(float(high), value))

    def __float__(self) -> float:
        return self.value

    def __str__(self) -> str:
        return f"{figure(self.value)} ({figure(self.low)} to {figure(self.high)})"


class Result(ABC):
    """Base of the frozen results. Declare them with ``eq=False, repr=False``."""

    @abstractmethod
    def to_frame(self) -> pd.DataFrame:
        """Return the figures as a pandas frame."""

    @abstractmethod
    def headline(self) -> str:
        """Return the result in a sentence or two."""

    def __repr__(self) -> str:
        return f"{self.headline()}\n{self.to_frame().to_string(float_format=figure)}"


def figure(value: float) -> str:
    """Write a number to three significant digits, or in full from a thousand to a million."""
    return f"{value:,.0f}" if 999.5 <= abs(value) < 1e6 else f"{value:.3g}"


def estimates_frame(estimates: dict[str, Estimate]) -> pd.DataFrame:
    """Return one row for each named estimate, with columns value, low and high."""
    import pandas as pd

    return pd.DataFrame([vars(estimate) for estimate in estimates.values()], index=list(estimates))
