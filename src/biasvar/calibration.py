"""The fitted part of the method: a few small quantile regressions, kept in one file.

``python -m benchmarks.calibrate`` fits them against known truth and writes that file. The terms of
each regression are made beside the code that uses it, and the script calls the same functions.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TypeAlias

import numpy as np

from biasvar.estimate import Array, Z

FILE = Path(__file__).with_name("calibration.json")

Named: TypeAlias = Mapping[str, float]


@dataclass(frozen=True)
class Terms:
    """Measured quantities: those that place a figure, and those of zero or more that widen it."""

    centre: Named
    spread: Named


@dataclass(frozen=True)
class Regression:
    """Coefficients for a figure's median, and for the two halves of its 90% interval."""

    median: Named
    below: Named
    above: Named

    def predict(self, terms: Terms) -> tuple[float, float, float]:
        """Return the median, and how far the interval reaches below and above it."""
        median = sum(weight * terms.centre[name] for name, weight in self.median.items())
        return float(median), *self.widths(terms.spread)

    def widths(self, spread: Named) -> tuple[float, float]:
        """Return how far some or all of the spread's terms carry the interval down and up."""
        below, above = (
            float(sum(side[name] * value for name, value in spread.items()))
            for side in (self.below, self.above)
        )
        return below, above

    def draws(self, terms: Terms, normal: Array) -> Array:
        """Turn standard normal draws into draws of the figure."""
        median, below, above = self.predict(terms)
        return np.asarray(median + two_sided(normal, below, above))


def two_sided(normal: Array, below: float, above: float) -> Array:
    """Scale standard normal draws so that their 90% interval runs from -`below` to `above`."""
    return np.asarray(normal / Z * np.where(normal < 0, below, above))


@cache
def regression(name: str) -> Regression:
    """Return the fitted regression of that name."""
    return Regression(**json.loads(FILE.read_text("utf-8"))[name])
