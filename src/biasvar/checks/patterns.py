"""The column, or pair of columns, along which a model's misses line up."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from biasvar.checks.association import level_effect
from biasvar.estimate import Array

WORTH_NAMING = 0.12
"""The least share of the squared misses that a pattern must explain."""
BY_CHANCE = 0.001
TAIL = 0.005
MOST_PAIRED = 16
TURN = 0.25
"""A curve turns when it comes back by this share of its range."""


@dataclass(frozen=True)
class Pattern:
    """One column or two, and the share of the misses' variance that they explain."""

    columns: tuple[int, ...]
    share: float


def find_pattern(bins: Array, misses: Array) -> Pattern | None:
    """Search `bins`, shape (rows, columns), for what best explains `misses`, (rows, outputs)."""
    # A few wild rows would make a pattern of any rare level that they share.
    misses = np.clip(misses, *np.quantile(misses, [TAIL, 1 - TAIL], axis=0))
    shares = np.array([_share(column, misses, bins.shape[1]) for column in bins.T])
    best = Pattern((int(shares.argmax()),), float(shares.max()))
    if best.share < 0.4:
        # In a product, each column sets the size of the misses though not their mean.
        sizes = np.abs(misses)
        likely = np.argsort([level_effect(column, sizes).chance for column in bins.T], stable=True)
        coarse = {int(i): _quarters(bins[:, i]) for i in np.sort(likely[:MOST_PAIRED])}
        for first, second in combinations(coarse, 2):
            share = _share(4 * coarse[first] + coarse[second], misses, bins.shape[1] ** 2)
            if share > max(best.share, 2 * shares.max(), 1.5 * (shares[first] + shares[second])):
                best = Pattern((first, second), share)
    return best if best.share >= WORTH_NAMING else None


def moves(curve: Array) -> list[int]:
    """Return the direction, 1 or -1, of each long stretch of a curve.

    Examples
    --------
    >>> moves(np.array([0, 3, 5, 4.9, 5.2, 2, 0]))
    [1, -1]
    """
    found: list[int] = []
    least = TURN * np.ptp(curve)
    low = high = curve[0]
    for value in curve[1:]:
        low, high = min(low, value), max(high, value)
        direction = 1 if value - low > least else -1 if high - value > least else 0
        if direction:
            low = high = value
            found += [direction] * (found[-1:] != [direction])
    return found


def _share(levels: Array, misses: Array, tried: int) -> float:
    effect = level_effect(levels, misses)
    return effect.share if effect.chance < BY_CHANCE / tried else 0.0


def _quarters(bins: Array) -> Array:
    counts = np.bincount(bins)
    middles = (counts.cumsum() - counts / 2) / len(bins)
    return np.asarray(np.minimum(4 * middles, 3).astype(int)[bins])
