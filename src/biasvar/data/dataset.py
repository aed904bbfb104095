"""The one validation path from what a user passes to a `Dataset`."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from biasvar.data import frames
from biasvar.data.duplicates import find_copies
from biasvar.data.target import Task, encode_labels, encode_values, infer_task, target_frame
from biasvar.estimate import Array
from biasvar.exceptions import InputError
from biasvar.words import counted

MIN_ROWS = 20
MIN_UNITS = 5
MAX_ROWS = 50_000_000
MAX_DENSE_COLUMNS = 200_000
MAX_SPARSE_COLUMNS = 20_000_000
EMBEDDED_COLUMNS = 50
COLUMN_ARGUMENTS = ("feature_name", "feature_weights", "coef_init", "_feature", "_features")
"""Arguments of ``fit`` that list columns, even if a table has as many of those as rows."""


@dataclass(frozen=True, eq=False)
class Dataset:
    """Rows that passed validation, with everything that must follow them.

    Attributes
    ----------
    X
        The features, in the user's own type of container.
    y
        Floats of shape (rows,) or (rows, outputs), or positions in `classes`.
    classes
        The sorted labels; None in regression.
    outputs
        The names of the target's columns.
    weights
        Positive, with mean one; None if all are equal.
    fit_weights
        The same weights on the user's own scale, for the user's model.
    groups, copies
        A number for each row, shared by its group, or by its copies.
    time
        The rank of each row's time; equal times have equal ranks.
    units
        A number for each row, shared by all the rows that stay on one side of a split.
    positions
        Each row's position in what the user passed.
    notes
        Sentences on the rows that were left out.
    y_form
        An empty array with the type and shape in which the target came. Networks need both.
    fit_params, row_params
        The user's arguments of ``fit``, and the names of those with a value for each position.
    kernel
        A precomputed kernel or distances, by position. `X` then holds points that reproduce it.
    """

    X: Any
    y: Array
    classes: Array | None
    outputs: tuple[str, ...]
    weights: Array | None
    fit_weights: Array | None
    groups: Array | None
    copies: Array | None
    time: Array | None
    units: Array
    positions: Array
    notes: tuple[str, ...]
    y_form: Array | None = None
    fit_params: Mapping[str, Any] = field(default_factory=dict)
    row_params: frozenset[str] = frozenset()
    kernel: Any = None

    @classmethod
    def trusted(cls, X: Any, y: Array, classes: Array | None) -> Dataset:
        """Wrap independent rows that the library made itself, without validation."""
        rows = np.arange(len(y))
        return cls(X, y, classes, ("y",), None, None, None, None, None, rows, rows, ())

    def __len__(self) -> int:
        return len(self.y)

    @property
    def task(self) -> Task:
        return "regression" if self.classes is None else "classification"

    @property
    def n_classes(self) -> int:
        return 0 if self.classes is None else len(self.classes)

    def features(self, rows: Array) -> Any:
        return frames.take(self.X, rows)

    def target(self, rows: Array, *, as_given: bool = False) -> Array:
        """Return the user's own labels or values; `as_given`, in their type and shape as well."""
        y = self.y[rows] if self.classes is None else self.classes[self.y[rows]]
        if as_given and self.y_form is not None:
            return y.astype(self.y_form.dtype).reshape(-1, *self.y_form.shape[1:])
        return y

    def params_of(self, rows: Array) -> dict[str, Any]:
        """Return the arguments of a fit on `rows`."""
        return {
            name: frames.take(value, self.positions[rows]) if name in self.row_params else value
            for name, value in self.fit_params.items()
        }

    def weights_of(self, rows: Array) -> Array | None:
        return None if self.weights is None else self.weights[rows]

    def mean(self, values: Array, rows: Array) -> float:
        """Return the weighted mean of one value for each of `rows`."""
        return float(np.average(values, weights=self.weights_of(rows)))

    def subset(self, rows: Array) -> Dataset:
        """Return some of the rows, with their groups, copies and times numbered afresh."""

        def renumbered(codes: Array | None) -> Any:
            return None if codes is None else np.unique(codes[rows], return_inverse=True)[1]

        weights = self.weights_of(rows)
        return replace(
            self,
            X=self.features(rows),
            y=self.y[rows],
            weights=None if weights is None else weights / weights.mean(),
            fit_weights=None if self.fit_weights is None else self.fit_weights[rows],
            groups=renumbered(self.groups),
            copies=renumbered(self.copies),
            time=renumbered(self.time),
            units=renumbered(self.units),
            positions=self.positions[rows],
        )

    def output(self, index: int) -> Dataset:
        """Return the same rows with one of several targets."""
        return replace(self, y=self.y[:, index], outputs=(self.outputs[index],))


def make_dataset(
    X: Any,
    y: Any,
    *,
    task: Task | None = None,
    groups: Any = None,
    time: Any = None,
    sample_weight: Any = None,
    fit_params: Mapping[str, Any] | None = None,
    pairwise: bool = False,
) -> Dataset:
    """Validate features and target, and leave out rows with no target or no weight.

    `groups`, `time` and `sample_weight` hold a value for each row, or name a column of `X`,
    which then stops being a feature. With `pairwise`, `X` is a kernel or distances between rows.
    """
    X = frames.indexable(X)
    n = frames.count_rows(X)
    given = {"groups": groups, "time": time, "sample_weight": sample_weight}
    for name, values in given.items():
        if isinstance(values, str):
            X, given[name] = frames.pop_column(X, values)
    _check_size(X, n)
    kernel = _square(X) if pairwise else None
    params, row_params = _fit_params(fit_params, n)
    target, extras, positions, notes = usable_rows(n, y, given, "X", MIN_ROWS)
    if len(positions) < n:
        X = frames.take(X, positions)

    classes = None
    if (task or infer_task(target, X)) == "regression":
        values = encode_values(target)
    else:
        values, classes = encode_labels(target)
    weights = extras["sample_weight"].to_numpy() if "sample_weight" in extras else None
    grouped = group_codes(extras["groups"]) if "groups" in extras else None
    copies = find_copies(X, values)
    return Dataset(
        X=X if kernel is None else _embedding(kernel[np.ix_(positions, positions)]),
        y=values,
        classes=classes,
        outputs=tuple(map(str, target.columns)),
        weights=None if weights is None or np.ptp(weights) == 0 else weights / weights.mean(),
        fit_weights=None if weights is None or (weights == 1).all() else weights,
        groups=grouped,
        copies=copies,
        time=_time_ranks(extras["time"]) if "time" in extras else None,
        units=_units(len(positions), grouped, copies),
        positions=positions,
        notes=notes,
        y_form=np.asarray(target[:0]).reshape(0, *np.shape(y)[1:]),
        fit_params=params,
        row_params=row_params,
        kernel=kernel,
    )


def usable_rows(
    rows: int, y: Any, given: dict[str, Any], source: str, fewest: int
) -> tuple[pd.DataFrame, dict[str, pd.Series], Array, tuple[str, ...]]:
    """Return the target, `given` columns and positions of the rows that count, with notes."""
    target = target_frame(y)
    if len(target) != rows:
        raise InputError(f"{source} has {rows:,} rows but y has {len(target):,}. Pass one a row.")
    extras = {
        name: one_for_each_row(name, values, rows)
        for name, values in given.items()
        if values is not None
    }
    left_out = {"with no target": target.isna().any(axis=1).to_numpy()}
    if "sample_weight" in extras:
        extras["sample_weight"] = _as_weights(extras["sample_weight"])
        left_out["with weight 0"] = (extras["sample_weight"] == 0).to_numpy()
    positions = np.flatnonzero(~np.any(list(left_out.values()), axis=0))
    notes = tuple(
        f"Left out {counted(count, 'row')} {reason}."
        for reason, marked in left_out.items()
        if (count := int(marked.sum()))
    )
    if len(positions) < fewest:
        shortage = f"There are {len(positions)} usable rows; at least {fewest} are needed."
        raise InputError(" ".join([shortage, *notes, "Collect more rows."]))
    if len(positions) < rows:
        target = target.take(positions).infer_objects()
        extras = {name: values.take(positions) for name, values in extras.items()}
    return target, extras, positions, notes


def _check_size(X: Any, rows: int) -> None:
    columns = frames.count_columns(X)
    most = MAX_SPARSE_COLUMNS if sparse.issparse(X) else MAX_DENSE_COLUMNS
    if rows > MAX_ROWS:
        raise InputError(f"X has {rows:,} rows; the limit is {MAX_ROWS:,}. Pass a sample.")
    if columns > most:
        raise InputError(f"X has {columns:,} columns; the limit is {most:,}. Select fewer.")
    if columns == 0:
        raise InputError("There are no feature columns. Keep at least one beside the target.")


def _fit_params(given: Any, rows: int) -> tuple[dict[str, Any], frozenset[str]]:
    """Return the arguments, and the names of those that hold a value for each row."""
    given = {} if given is None else given
    if not (isinstance(given, Mapping) and all(isinstance(name, str) for name in given)):
        raise InputError(
            f"fit_params is a {type(given).__name__}. Pass a dict of fit's arguments, by name."
        )
    by_row = {
        name: value if isinstance(value, list) else frames.indexable(value)
        for name, value in given.items()
        if (isinstance(value, list | tuple) or len(getattr(value, "shape", ())) > 0)
        and frames.count_rows(value) == rows
        and not name.endswith(COLUMN_ARGUMENTS)
    }
    return {**given, **by_row}, frozenset(by_row)


def _square(X: Any) -> Any:
    if getattr(X, "shape", ()) != (frames.count_rows(X),) * 2:
        raise InputError(
            f"The model takes a precomputed kernel or distances, but X has shape {np.shape(X)}. "
            "Pass the square matrix between all the rows."
        )
    kernel = X if sparse.issparse(X) else np.asarray(X, dtype=float)
    if not np.isfinite(kernel.sum()):
        raise InputError("The precomputed matrix holds NaN or infinity. Fill in every pair.")
    return kernel


def _embedding(kernel: Any) -> Any:
    """Return points with these inner products or distances, by kernel PCA. It reads no target."""
    from sklearn.utils.extmath import randomized_svd

    if sparse.issparse(kernel):
        return kernel
    if np.abs(kernel.diagonal()).max() <= 1e-6 * np.abs(kernel).max():
        kernel = -(kernel**2) / 2
    centred = kernel - kernel.mean(axis=0)
    centred -= centred.mean(axis=1, keepdims=True)
    axes, sizes, _ = randomized_svd(centred, min(EMBEDDED_COLUMNS, len(kernel)), random_state=0)
    return (axes * np.sqrt(sizes))[:, sizes >= 1e-6 * sizes[0]]


def one_for_each_row(name: str, values: Any, rows: int) -> pd.Series:
    """Return the option called `name` as a series, or refuse its shape."""
    if name == "groups" and isinstance(values, list | tuple | pd.MultiIndex):
        values = pd.Series(list(values))  # a tuple names one group
    frame = target_frame(values) if np.ndim(values) else pd.DataFrame()
    if frame.shape != (rows, 1):
        raise InputError(
            f"{name} has shape {np.shape(values)} for {rows:,} rows. Pass one value a row."
        )
    return frame.iloc[:, 0]


def _as_weights(values: pd.Series) -> pd.Series:
    weights = pd.to_numeric(values, errors="coerce").astype(float)
    if (bad := ~(np.isfinite(weights) & (weights >= 0))).any():
        raise InputError(
            f"{int(bad.sum()):,} weights are not numbers of zero or more, such as "
            f"{values[bad].tolist()[0]!r}. Correct them, or set them to 0 to leave the rows out."
        )
    return weights


def _check_complete(name: str, values: pd.Series) -> None:
    if missing := int(values.isna().sum()):
        raise InputError(f"{name} is missing in {missing:,} rows. Fill it in or drop those rows.")


def group_codes(values: pd.Series) -> Array:
    _check_complete("groups", values)
    return frames.codes(values)


def _time_ranks(values: pd.Series) -> Array:
    _check_complete("time", values)
    if pd.api.types.infer_dtype(np.asarray(values)) in ("string", "mixed", "mixed-integer"):
        values = _as_times(values)
    return pd.factorize(values, sort=True)[0]


def _as_times(values: pd.Series) -> pd.Series:
    if isinstance(values.dtype, pd.CategoricalDtype) and values.cat.ordered:
        return values
    times = pd.to_datetime(values.astype(object), format="ISO8601", errors="coerce", utc=True)
    if times.isna().any():
        raise InputError(
            f"time holds text such as {values[times.isna()].iloc[0]!r}, whose order is not "
            "known. Pass numbers, dates, or text of the form 2021-04-03."
        )
    return times


def _units(rows: int, groups: Array | None, copies: Array | None) -> Array:
    if groups is not None and copies is not None:
        links = sparse.coo_array((np.ones(rows), (groups, rows + copies)), (2 * rows, 2 * rows))
        units = pd.factorize(connected_components(links, directed=False)[1][groups])[0]
    else:
        units = next(codes for codes in (groups, copies, np.arange(rows)) if codes is not None)
    if (count := units.max() + 1) < MIN_UNITS:
        kind = "distinct rows" if groups is None else "separate groups"
        raise InputError(
            f"There are {count} {kind}; at least {MIN_UNITS} are needed to split them. "
            "Collect more, or use finer groups."
        )
    return units
