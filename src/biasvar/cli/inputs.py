"""From a file and the names of its columns to the arguments of the public functions."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd

from biasvar.exceptions import InputError
from biasvar.io.options import Column
from biasvar.io.read_table import Table, load_table
from biasvar.saving import FilePath
from biasvar.words import option, quoted

_ROLES = {"groups": "groups", "time": "time", "weights": "sample_weight"}


@dataclass(frozen=True, eq=False)
class Problem:
    """Features, a target, and an account of where they came from.

    Attributes
    ----------
    row_options
        The values of ``groups``, ``time`` and ``sample_weight``, where a column was named for them.
    kinds
        Each column's type, or its role if it is not a feature or the target.
    aside
        The columns that were asked for by name and are no features, such as stored predictions.
    """

    X: pd.DataFrame
    y: pd.Series
    source: str
    kinds: dict[str, str]
    notes: tuple[str, ...]
    row_options: dict[str, Any]
    test: tuple[pd.DataFrame, pd.Series] | None = None
    aside: pd.DataFrame = field(default_factory=pd.DataFrame)

    def account(self) -> tuple[str, ...]:
        """Say what was read, for a result that has no provenance of its own."""
        kinds = "; ".join(
            f"{kind}: {quoted((name for name, its in self.kinds.items() if its == kind), most=8)}"
            for kind in dict.fromkeys(self.kinds.values())
        )
        return (f"Read {len(self.y):,} rows from {self.source} ({kinds}).", *self.notes)


def read_problem(
    path: FilePath,
    *,
    target: Column,
    groups: Column | None = None,
    time: Column | None = None,
    weights: Column | None = None,
    drop: Sequence[Column] = (),
    keep: Sequence[Column] = (),
    categories: Sequence[Column] = (),
    aside: Sequence[Column] = (),
    test: FilePath | None = None,
    **reading: Any,
) -> Problem:
    """Read a table, and part it into features, target and the columns that guide the splits."""
    named = {"target": target, "groups": groups, "time": time, "weights": weights}
    wanted = {role: name for role, name in named.items() if name is not None}
    keep = [*keep, *aside, *wanted.values()]
    table = load_table(
        path, target, time=time, drop=drop, keep=keep, categories=categories, **reading
    )
    labels = {role: table.column(name) for role, name in wanted.items()}
    target = labels.pop("target")
    if clash := [role for role, label in labels.items() if label == target]:
        raise InputError(f"Column {target!r} is both the target and --{clash[0]}. Choose another.")
    apart = [table.column(name) for name in aside]
    X = table.frame.drop(columns=[target, *labels.values(), *apart])
    roles = dict.fromkeys(apart, "set aside") | {label: role for role, label in labels.items()}
    notes = list(table.notes)
    if drop:
        notes.append(f"Left out on request: {quoted(drop, most=20)}.")
    held_out = None
    if test is not None:
        columns = [*X.columns, target]
        as_written = [label for label in map(table.column, categories) if label in columns]
        other = _read_alike(test, table, columns, reading | {"categories": as_written})
        held_out = other.frame[X.columns], other.frame[target]
        notes += [f"In {other.name}: {note}" for note in other.notes]
    return Problem(
        X=X,
        y=table.frame[target].rename(str(target)),
        source=table.name,
        kinds={str(label): roles.get(label, kind) for label, kind in table.kinds.items()},
        notes=tuple(notes),
        row_options={_ROLES[role]: table.frame[label] for role, label in labels.items()},
        test=held_out,
        aside=table.frame[apart],
    )


def demo_problem() -> Problem:
    """Return the diabetes table of Efron and others (2004), which ships with scikit-learn."""
    from sklearn.datasets import load_diabetes

    X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
    y = y.rename("progression")
    kinds = dict.fromkeys([*X.columns, y.name], "number")
    return Problem(X, y, "scikit-learn's diabetes table", kinds, (), {})


def _read_alike(path: FilePath, first: Table, columns: list[Column], reading: dict) -> Table:
    """Read a second file so that `columns` have the names, types and spellings of the first."""
    table = load_table(path, first.target, keep=columns, like=first, **reading)
    frame = pd.DataFrame({label: table.frame[table.column(label)] for label in columns})
    faults = []
    for label in columns:
        kind, other = first.kinds[label], table.kinds[table.column(label)]
        if first.frame[label].dtype == bool and frame[label].dtype == "str":
            truth = frame[label].str.lower().map({"true": 1.0, "false": 0.0})
            if truth.count() == frame[label].count():
                frame[label] = truth
            else:
                kind = "true or false"
        if kind not in ("category", "text") and other != kind and frame[label].count():
            faults.append(
                f"Column {label!r} is read as {kind} in {first.name} but as {other} in "
                f"{table.name}. Correct it, or name its blanks with {option('missing')}."
            )
    if faults:
        raise InputError("\n".join(faults))
    return replace(table, frame=frame)
