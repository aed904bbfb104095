"""What all results share: estimates with intervals, and their forms as a table, text and page."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import asdict, dataclass
from statistics import NormalDist
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from biasvar.words import harmless

if TYPE_CHECKING:
    import pandas as pd

Array: TypeAlias = NDArray[Any]

LEVEL = 0.9
"""The coverage of every interval."""
Z = NormalDist().inv_cdf((1 + LEVEL) / 2)
"""The standard errors from an estimate to the end of its interval."""
_LARGE = {1e6: "million", 1e9: "billion", 1e12: "trillion"}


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

    def to_dict(self) -> dict[str, Any]:
        """Return what a saved JSON file holds, as plain dicts, lists, numbers and strings."""
        from biasvar.serialization import to_dict

        return to_dict(self)

    def to_html(self) -> str:
        """Return the result as one page that needs no network."""
        from biasvar.render.html import as_html

        return as_html(self)

    def _repr_html_(self) -> str:
        from biasvar.render.html import for_notebook

        return for_notebook(self)

    def __repr__(self) -> str:
        findings = getattr(self, "findings", ())
        lines = [
            *(f"{one.code}: {one.message} {one.next_step}" for one in findings if one.leads),
            *["Until that is settled, what follows is void."] * any(one.voids for one in findings),
            self.headline(),
            self.to_frame().to_string(float_format=figure),
            *getattr(self, "notes", ()),
        ]
        return harmless("\n".join(lines))


def figure(value: float) -> str:
    """Write a number to three significant digits, or in full from a thousand to a million.

    Examples
    --------
    >>> [figure(value) for value in (0.0000123, 0.25, 6976.2, 5.89e8, -999.7e6, 3e20)]
    ['0.0000123', '0.25', '6,976', '589 million', '-1 billion', '3e+20']
    """
    if 999.5 <= abs(value) < 999_999.5:
        return f"{value:,.0f}"
    rounded = float(f"{value:.3g}")
    for unit, name in _LARGE.items():
        if unit <= abs(rounded) < 1000 * unit:
            return f"{rounded / unit:.3g} {name}"
    return np.format_float_positional(rounded) if 1e-6 <= abs(rounded) < 1 else f"{value:z.3g}"


def estimates_frame(estimates: dict[str, Estimate]) -> pd.DataFrame:
    """Return one row for each named estimate, with columns value, low and high."""
    import pandas as pd

    return pd.DataFrame(
        [asdict(estimate) for estimate in estimates.values()], index=list(estimates)
    )
