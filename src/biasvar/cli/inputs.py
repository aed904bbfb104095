"""From a file and the names of its columns to the arguments of the public functions."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from biasvar.exceptions import InputError
from biasvar.io.options import Column, option
from biasvar.io.read_table import Table, load_table
from biasvar.saving import FilePath
from biasvar.words import quoted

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
    """

    X: pd.DataFrame
    y: pd.Series
    source: str
    kinds: dict[str, str]
    notes: tuple[str, ...]
    row_options: dict[str, Any]
    test: tuple[pd.DataFrame, pd.Series] | None = None

    def account(self) -> tuple[str, ...]:
        """Say what was read, for a result that has no provenance of its own."""
        kinds = "; ".join(
            f"{kind}: {quoted((name for name, its in self.kinds.items() if its == kind), most=8)}"
            for kind in dict.fromkeys(self.kinds.values())
        )
        return (f"Read {len(self.y):,} rows from {self.source} ({kinds}).", *self.notes)

    def with_categoricals(self) -> "Problem":
        """Code the words once, where every fit of a named model would hash them again."""
        words = [name for name, dtype in self.X.dtypes.items() if dtype == "str"]
        return replace(self, X=self.X.astype(dict.fromkeys(words, "category"))) if words else self


def read_problem(
    path: FilePath,
    *,
    target: Column,
    groups: Column | None = None,
    time: Column | None = None,
    weights: Column | None = None,
    drop: Sequence[Column] = (),
    keep: Sequence[Column] = (),
    test: FilePath | None = None,
    **reading: Any,
) -> Problem:
    """Read a table, and part it into features, target and the columns that guide the splits."""
    named = {"target": target, "groups": groups, "time": time, "weights": weights}
    wanted = {role: name for role, name in named.items() if name is not None}
    table = load_table(
        path, target, time=time, drop=drop, keep=[*keep, *wanted.values()], **reading
    )
    labels = {role: table.column(name) for role, name in wanted.items()}
    target = labels.pop("target")
    if clash := [role for role, label in labels.items() if label == target]:
        raise InputError(f"Column {target!r} is both the target and --{clash[0]}. Choose another.")
    X = table.frame.drop(columns=[target, *labels.values()])
    roles = {label: role for role, label in labels.items()}
    notes = list(table.notes)
    if drop:
        notes.append(f"Left out on request: {quoted(drop, most=20)}.")
    held_out = None
    if test is not None:
        other = _read_alike(test, table, [*X.columns, target], reading)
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
    )


def demo_problem() -> Problem:
    """Return the diabetes table of Efron and others (2004), which ships with scikit-learn."""
    from sklearn.datasets import load_diabetes

    X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
    y = y.rename("progression")
    kinds = dict.fromkeys([*X.columns, y.name], "number")
    return Problem(X, y, "scikit-learn's diabetes table", kinds, (), {})


def _read_alike(path: FilePath, first: Table, columns: list[Column], reading: dict) -> Table:
    """Read a second file so that each of `columns` has the name and type it has in the first."""

    def read(words: list[Column]) -> Table:
        as_words = {"categories": [*reading.get("categories", ()), *words]}
        table = load_table(path, first.target, keep=columns, **(reading | as_words))
        names = {table.column(label): label for label in columns}
        kinds = {label: table.kinds[name] for name, label in names.items()}
        return replace(table, frame=table.frame[list(names)].rename(columns=names), kinds=kinds)

    table = read([])
    measured = ("number", "date")
    for label in columns:
        kind, other = first.kinds[label], table.kinds[label]
        if kind in measured and other != kind and table.frame[label].count():
            raise InputError(
                f"Column {label!r} is read as {kind} in {first.name} but as {other} in "
                f"{table.name}. Correct it, or name its blanks with {option('missing')}."
            )
    words = [c for c in columns if first.kinds[c] not in measured and table.kinds[c] in measured]
    return read(words) if words else table
