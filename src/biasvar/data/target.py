"""The target: its task, its classes and what makes it unusable."""

from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse, stats

from biasvar.data.frames import as_pandas, codes, columns, count_rows, holds, indexable, take
from biasvar.estimate import Array
from biasvar.exceptions import InputError
from biasvar.words import by_interface

Task: TypeAlias = Literal["regression", "classification"]

MAX_CLASSES = 1_000
MAX_MAGNITUDE = 1e70
"""Beyond this, the variance of a squared error overflows."""
FEW_LABELS = 5
"""So few whole numbers have too few orders for one to stand out, and are taken for classes."""
MOST_NUMBERED_LABELS = 30
ORDER_ROWS, ORDER_COLUMNS, SHUFFLES = 5_000, 100, 2_000
"""How much of a table the search for order reads, and how many other orders it tries."""


def target_frame(y: Any) -> pd.DataFrame:
    """Return the target as a frame with one column for each output."""
    if sparse.issparse(y) or y is None or np.isscalar(y):
        raise InputError(f"y is a {type(y).__name__}. Pass one value for each row of X.")
    if isinstance(y, pd.Categorical | pd.Index):
        y = pd.Series(y)
    return as_pandas(indexable(y)).infer_objects().reset_index(drop=True)


def infer_task(y: Any, X: Any = None) -> Task:
    """Tell class labels from amounts, and refuse to guess where the data leave it open.

    Words and up to five whole numbers are labels. More whole numbers are amounts if their order
    means something: neighbouring values have similar features or, failing that, are about equally
    common. They are labels if the features tell them apart in no such order.
    """
    frame = target_frame(y)
    if frame.shape[1] != 1:
        return "regression"
    column = frame.iloc[:, 0].dropna()
    if column.dtype.kind not in "iuf":
        return "classification"
    values, ranks, counts = np.unique(column.to_numpy(float), False, True, True)
    if (np.floor(values) != values).any():
        return "regression"
    if len(values) <= FEW_LABELS:
        return "classification"
    if len(values) > MAX_CLASSES or (counts == 1).sum() > max(len(values) / 4, 2):
        return "regression"  # Many values that are seen once cannot be classes.

    rng = np.random.default_rng(0)
    if X is not None and count_rows(X := indexable(X)) == len(frame):
        rows = np.sort(rng.permutation(len(column))[:ORDER_ROWS])
        features = _whitened(take(X, column.index.to_numpy()[rows]))
        if task := _task_by_features(features, ranks[rows], rng):
            return task
    # Class codes start at 0 or 1 and leave few gaps. Amounts are often rounded, or begin higher.
    like_codes = values[0] in (0, 1) and values[-1] < 2 * len(values)
    roughness = (np.diff(np.sqrt(counts)[_orders(len(values), rng)]) ** 2).sum(axis=1)
    if (roughness <= roughness[0]).mean() <= 0.01 or (
        len(values) > MOST_NUMBERED_LABELS and not like_codes
    ):
        return "regression"
    if X is None:
        return "classification" if len(values) <= MOST_NUMBERED_LABELS else "regression"
    choice = by_interface(
        "loss='squared' for amounts, or loss='zero_one' for classes",
        "--task regression or --task classification",
    )
    raise InputError(
        f"The target has {len(values)} whole numbers, from {values[0]:.0f} to {values[-1]:.0f}, "
        f"and the data do not show whether they are amounts or class codes. Pass {choice}."
    )


def _task_by_features(features: Array, ranks: Array, rng: np.random.Generator) -> Task | None:
    """Split the differences between the values' mean features into a smooth trend and the rest.

    This is an analysis of variance with linear and quadratic contrasts. The features are whitened,
    so a contrast without an effect is chi-squared with one degree of freedom for each feature.
    """
    _, ranks, counts = np.unique(ranks, return_inverse=True, return_counts=True)
    k, width = len(counts), features.shape[1]
    if not width or k <= FEW_LABELS:
        return None
    sums = np.zeros((k, width))
    np.add.at(sums, ranks, features)
    effects = sums / np.sqrt(counts)[:, None]
    # Each order places the values by their share of the rows, so a long tail has little leverage.
    orders = _orders(k, rng)
    places = np.empty(orders.shape)
    np.put_along_axis(places, orders, counts[orders].cumsum(axis=1) - counts[orders] / 2, axis=1)
    powers = (places / len(ranks))[:, :, None] ** np.arange(3) * np.sqrt(counts)[:, None]
    contrasts = np.linalg.qr(powers).Q.transpose(0, 2, 1)
    _, linear, quadratic = ((contrasts @ effects) ** 2).sum(axis=2).T
    # The line counts double, since many orders fit some parabola about as well.
    scores = 2 * linear + quadratic
    p_order = (scores >= scores[0]).mean()
    trend = linear[0] + quadratic[0]
    rest, rest_df = (effects**2).sum() - trend, (k - 3) * width
    has_trend = stats.chi2.sf(trend, 2 * width) < 0.001
    if stats.chi2.sf(rest, rest_df) >= 0.001:
        return "regression" if has_trend and p_order <= 0.1 else None
    # Codes given in alphabetical order can be partly ordered too, so the trend must dominate.
    if p_order <= 0.01 and trend - 2 * width > rest - rest_df:
        return "regression"
    return "classification" if p_order > 0.05 else None


def _orders(count: int, rng: np.random.Generator) -> Array:
    """Return the natural order of some values, then shuffles of it."""
    orders = np.tile(np.arange(count), (SHUFFLES, 1))
    orders[1:] = rng.permuted(orders[1:], axis=1)
    return orders


def _whitened(X: Any) -> Array:
    """Return uncorrelated features of unit variance, made from ranks and the first few levels."""
    if sparse.issparse(X):
        X = X[:, np.argsort(-np.ravel((X != 0).sum(axis=0)))[:ORDER_COLUMNS]].toarray()
    frame, parts = as_pandas(X), [np.zeros(count_rows(X))]
    for column in columns(frame.iloc[:, :: frame.shape[1] // ORDER_COLUMNS + 1]):
        if holds(column) == "words":
            levels = codes(column)
            common = np.argsort(-np.bincount(levels))[:10]
            parts += [levels == level for level in common if (levels == level).sum() >= 10]
        else:
            centred = column.rank(pct=True).astype(float).fillna(0.5).to_numpy() - 0.5
            parts += [centred, np.abs(centred)]
    matrix = np.column_stack(parts)
    left, sizes, _ = np.linalg.svd(matrix - matrix.mean(axis=0), full_matrices=False)
    return left[:, sizes > 1e-6][:, : len(frame) // 20 + 1] * np.sqrt(len(frame))


def encode_values(frame: pd.DataFrame) -> Array:
    """Return a regression target as floats, shape (rows,) or (rows, outputs)."""
    try:
        if any(dtype.kind in "Mmc" for dtype in frame.dtypes):
            raise ValueError(f"it holds {frame.dtypes.iloc[0]}")
        y = frame.to_numpy(dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"Regression needs a target of numbers, but {error}. "
            "Correct the values, or use a classifier if they are labels."
        ) from None
    if unusable := int((~(np.abs(y) < MAX_MAGNITUDE)).sum()):
        raise InputError(
            f"The target has {unusable} infinite or huge values. Drop those rows or rescale it."
        )
    for name, column in zip(frame.columns, y.T, strict=True):
        if np.ptp(column) == 0:
            raise _constant(
                float(column[0]), f"Target {name!r}" if y.shape[1] > 1 else "The target"
            )
    return y[:, 0] if y.shape[1] == 1 else y


def encode_labels(frame: pd.DataFrame) -> tuple[Array, Array]:
    """Return each row's class position, and the sorted classes."""
    if frame.shape[1] > 1:
        raise InputError(
            f"A classifier's target has {frame.shape[1]} columns; one is needed. "
            "Pass labels rather than a one-hot code, or diagnose one column at a time."
        )
    try:
        positions, classes = pd.factorize(np.asarray(frame.iloc[:, 0]))
        order = np.argsort(classes)
    except TypeError:
        raise InputError("The labels mix words and numbers. Convert them to one type.") from None
    positions, classes = np.argsort(order)[positions], classes[order]
    names, counts = classes.tolist(), np.bincount(positions)
    if len(names) == 1:
        raise _constant(names[0], "The target")
    if len(names) > MOST_NUMBERED_LABELS and len(names) > len(positions) / 2:
        raise InputError(
            f"The target has {len(names):,} different values in {len(positions):,} rows, like an "
            "identifier or a measurement. Choose another target, or treat it as regression."
        )
    if len(names) > MAX_CLASSES:
        raise InputError(
            f"The target has {len(names):,} classes; the limit is {MAX_CLASSES:,}. "
            "Merge the rare ones, or treat it as regression."
        )
    if counts.min() < 2:
        raise InputError(
            f"Class {names[counts.argmin()]!r} has 1 row; at least 2 are needed. "
            "Merge it with another class or drop it."
        )
    return positions, classes


def _constant(value: object, subject: str) -> InputError:
    return InputError(
        f"{subject} is constant: every row has {value!r}, so there is nothing to predict. "
        "Check that it is the right column."
    )
