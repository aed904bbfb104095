"""Differences between models that were cross-validated on the same folds."""

from biasvar.estimate import Array

SHARED_TRAINING = 2**0.5
"""A row both validates and trains. Where two models differ only in how they follow their training
noise, each pair of rows counts twice, which doubles the variance of the mean difference."""


def with_shared_training(differences: Array) -> Array:
    """Widen draws of a difference, which lie along the last axis, for what reweighting misses."""
    estimate = differences[..., :1]
    return estimate + SHARED_TRAINING * (differences - estimate)
