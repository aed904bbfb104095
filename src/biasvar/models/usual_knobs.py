"""The knobs from which the built-in families choose."""

import math
from dataclasses import replace

import numpy as np

from biasvar.models.knob import Knob, Shape, decades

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
