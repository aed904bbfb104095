"""Simulated worlds with known truth, and the experiments on them."""

from biasvar.lab.atlas import WORLDS, world
from biasvar.lab.truth import TrueParts, refit, true_parts
from biasvar.lab.worlds import ClassificationWorld, RegressionWorld, World

__all__ = [
    "WORLDS",
    "ClassificationWorld",
    "RegressionWorld",
    "TrueParts",
    "World",
    "refit",
    "true_parts",
    "world",
]
