"""Telling several runs from one run whose log is nested."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from biasvar.training_logs.memory import is_records, is_series, unwrap
from biasvar.training_logs.metric_names import higher_is_better, parse


def several_runs(source: Any) -> dict[str, Any] | None:
    """Return the runs by name if the source is a list or dict of runs, and otherwise None."""
    if isinstance(source, Mapping):
        if not source or unwrap(source) is not source or any(map(_is_column, source.items())):
            return None
        return {str(name): run for name, run in source.items()}
    if not isinstance(source, list | tuple) or is_records(source):
        return None
    if any(isinstance(run, int | float) for run in source):
        return None
    return dict(zip(_names(source), source, strict=True))


def _is_column(item: tuple[Any, Any]) -> bool:
    """Tell {"loss": [...]}, {"train": {"rmse": [...]}} and {"loss": {"val": [...]}} from a run."""
    key, value = parse(str(item[0])), item[1]
    if isinstance(value, Mapping):
        inner = [parse(str(column)) for column in value]
        if key.side and not key.stem:
            return not any(name.side for name in inner)
        no_quantity = all(not name.stem or name.stem.isdecimal() for name in inner)
        return no_quantity and higher_is_better(key.stem) is not None
    return is_series(value) and not (len(value) and is_records(value))


def _names(runs: list | tuple) -> list[str]:
    """Name files by as much of the end of their paths as tells them apart."""
    if all(isinstance(run, str | PathLike) for run in runs):
        paths = [Path(run).parts for run in runs]
        for depth in range(1, max(map(len, paths)) + 1):
            names = ["/".join(parts[-depth:]) for parts in paths]
            if len(set(names)) == len(names):
                return names
    return [f"run {i}" for i in range(1, len(runs) + 1)]
