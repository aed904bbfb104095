"""Differences between models that were cross-validated on the same folds."""

from biasvar.estimate import Array

TRAINING_ALLOWANCE = 1.2
"""Reweighting the validation rows misses the sampling error of the fits themselves. Of 1, 1.2 and
the root of 2, this widening comes nearest to 90% coverage in `benchmarks/paired.py`."""


def paired_difference(first: Array, second: Array) -> Array:
    """Return draws of `first` minus `second`. Both hold paired draws along their last axis."""
    return widened(first - second)


def widened(draws: Array) -> Array:
    """Allow for the fits' own sampling error in draws of a difference, a ratio or a score."""
    estimate = draws[..., :1]
    return estimate + TRAINING_ALLOWANCE * (draws - estimate)
