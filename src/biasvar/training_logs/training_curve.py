"""Diagnose training runs from their logs."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from biasvar.exceptions import InputError, suggest
from biasvar.io.options import Options
from biasvar.training_logs.curve import TrainingCurve, TrainingRuns, judge_log, overlay
from biasvar.training_logs.findings import CODES
from biasvar.training_logs.folders import halves_of_one_run
from biasvar.training_logs.objects import several_runs
from biasvar.training_logs.read import Columns, read_logs
from biasvar.training_logs.series import Log

FILE_OPTIONS = ("decimal", "encoding", "separator", "skip_rows", "sheet")
ONE_RUN = "the files"


def training_curve(
    source: Any,
    X: Any = None,
    y: Any = None,
    *,
    noise: float | str | None = None,
    loss: str | None = None,
    train: str | None = None,
    validation: str | None = None,
    epoch: str | None = None,
    higher_is_better: bool | None = None,
    ignore: Iterable[str] | None = None,
    **options: Any,
) -> TrainingCurve | TrainingRuns:
    """Say from its log whether a run overfit, is improving, converged, stalled or diverged.

    A rise in validation loss is judged against the curve's own noise and its length.

    Parameters
    ----------
    source
        The path of a log, of saved console output or of a folder; a dict of lists, a list of
        records, a frame, a Keras history, a Hugging Face trainer or a fitted booster; or a list
        or dict of these. With `X` and `y`, a model that trains in steps: MLP, SGD, boosting or
        a skorch net. A fresh copy is trained on the first fold.
    noise : float or str, optional
        The lowest attainable value of what is judged. It places the run on the error ladder.
        For a human error rate, pass ``loss="accuracy"`` as well.
    loss : str, optional
        What to judge, such as "rmse". A score such as "accuracy" is judged as one minus it.
        For a model, any loss that `diagnose` takes.
    train, validation, epoch : str, optional
        The columns to use, where their names do not show it.
    higher_is_better : bool, optional
        Which way what is judged improves, where neither its name nor training shows it.
    ignore : list of str, optional
        Codes of findings to leave out.
    **options
        For a log that is a table: `decimal`, `encoding`, `separator`, `skip_rows` or `sheet`,
        as in `read_table`. For a model, see `Options`.

    Returns
    -------
    TrainingCurve, or TrainingRuns for several runs, folds or evaluation sets

    Examples
    --------
    >>> curve = training_curve(
    ...     {
    ...         "loss": [0.9, 0.6, 0.45, 0.35, 0.28, 0.22, 0.18, 0.15],
    ...         "val_loss": [0.95, 0.7, 0.58, 0.55, 0.58, 0.64, 0.71, 0.79],
    ...     }
    ... )
    >>> print(curve.verdict, curve.best_epoch)
    overfit 3
    """
    ignored = {ignore} if isinstance(ignore, str) else set(ignore or ())
    for code in ignored.difference(CODES):
        raise InputError(f"A log has no finding {code!r}. {suggest(code, CODES)}")
    if X is not None or y is not None:
        from biasvar.training_logs.record import record_log

        return judge_log(record_log(source, X, y, loss=loss, **options), noise, ignored)
    if "metric" in options:
        raise InputError(
            "metric= needs a model with X and y, since a log holds only what was logged. To judge "
            f"a logged metric, pass loss={options['metric']!r}."
        )
    for name in options.keys() - Options.__annotations__.keys():
        raise TypeError(f"A log has no option {name!r}. {suggest(name, FILE_OPTIONS)}")

    columns, form = Columns(loss, train, validation, epoch, higher_is_better), Options(**options)
    given = _given_runs(source, form)
    if given is None:
        logs = read_logs(source, None, columns, form)
    else:
        logs = [log for name, run in given.items() for log in _read_as(name, run, columns, form)]
    if len(logs) == 1 and (given is None or list(given) == [ONE_RUN]):
        return judge_log(logs[0], noise, ignored)
    return overlay({log.name: judge_log(log, noise, ignored) for log in _uniquely_named(logs)})


def _given_runs(source: Any, form: Options) -> dict[str, Any] | None:
    """Return the sources in a list or dict of runs by name, or None if it is one source."""
    runs = several_runs(source)
    if runs is None or any(isinstance(run, int | float | None) for run in runs.values()):
        return None
    if isinstance(source, Mapping) or not all(isinstance(run, str | PathLike) for run in source):
        return runs
    paths = [Path(run) for run in source]
    if joined := halves_of_one_run(paths, form):
        return {ONE_RUN: joined}
    # Files are named by as much of the end of their paths as tells them apart.
    for depth in range(1, max(len(path.parts) for path in paths) + 1):
        names = ["/".join(path.parts[-depth:]) for path in paths]
        if len(set(names)) == len(names):
            return dict(zip(names, source, strict=True))
    return runs


def _read_as(name: str, source: Any, columns: Columns, form: Options) -> list[Log]:
    logs = read_logs(source, name, columns, form)
    return logs if len(logs) == 1 else [replace(log, name=f"{name}, {log.name}") for log in logs]


def _uniquely_named(logs: list[Log]) -> Iterator[Log]:
    seen = Counter[str]()
    for log in logs:
        name = log.name or "run"
        seen[name] += 1
        yield replace(log, name=name if seen[name] == 1 else f"{name} ({seen[name]})")
