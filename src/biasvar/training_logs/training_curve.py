"""The verdict on training runs, from their logs."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from biasvar.error_ladder import Ladder, as_error, error_ladder
from biasvar.estimate import Array, Result, figure
from biasvar.exceptions import InputError, suggest
from biasvar.finding import Finding
from biasvar.io.options import Options
from biasvar.io.source import source_name
from biasvar.training_logs.findings import CODES, advise, findings
from biasvar.training_logs.formats import halves_of_one_run, runs_at
from biasvar.training_logs.metric_names import parse
from biasvar.training_logs.objects import runs_in_object, several_runs
from biasvar.training_logs.read import Columns, read_logs
from biasvar.training_logs.verdict import Log, RunVerdict, as_losses, judge_losses
from biasvar.words import counted, harmless, quoted

FILE_OPTIONS = ("decimal", "encoding", "separator", "skip_rows", "sheet")


@dataclass(frozen=True, eq=False, repr=False)
class TrainingCurve(Result):
    """A training run and the verdict on it.

    Attributes
    ----------
    name, unit, loss
        What the run is called, what its axis counts ("epoch", "step" or "round"), and what
        the curves measure.
    epochs, train, validation
        Shape (evaluations,). A loss is NaN where it was not logged or was not finite.
    metrics
        Each other validation metric at the same evaluations.
    verdict
        "overfit", "improving", "converged", "stalled", "diverged" or "unclear".
    best_epoch, best_loss
        Where the validation loss is lowest, as the log counts, and its value. None if it is
        missing or broken.
    best_epochs
        The best epoch for the loss and for each metric.
    saved_epochs, saved_loss
        How much sooner stopping at the best epoch would have been, and how much lower its loss.
    message, advice
        The answer in words, and what to try.
    findings
        What else the log shows, such as "overconfidence".
    ladder
        With ``noise=``, the best epoch's place on the error ladder.
    notes
        How the log was read.
    reasons
        The sentences of `message` that follow the verdict.
    score, ceiling
        Where a score is judged, its name. The losses are then `ceiling` minus the score.
    """

    name: str
    unit: str
    loss: str
    epochs: Array
    train: Array
    validation: Array
    metrics: dict[str, Array]
    verdict: RunVerdict
    best_epoch: float | None
    best_loss: float | None
    best_epochs: dict[str, float]
    saved_epochs: float | None
    saved_loss: float | None
    message: str
    advice: tuple[str, ...]
    findings: tuple[Finding, ...]
    ladder: Ladder | None
    notes: tuple[str, ...]
    reasons: tuple[str, ...] = ()
    score: str | None = None
    ceiling: float = 0

    @property
    def quantity(self) -> str:
        """The name of what is judged, as the log has it."""
        return self.score or self.loss

    def as_logged(self, losses: Any) -> Any:
        """Turn losses, such as `validation` or `best_loss`, back into the score that was logged."""
        return losses if self.score is None else self.ceiling - losses

    def to_frame(self) -> pd.DataFrame:
        columns = {"train": self.train, "validation": self.validation, **self.metrics}
        return pd.DataFrame(columns, index=pd.Index(self.epochs, name=self.unit))

    def headline(self) -> str:
        return self.message

    def __repr__(self) -> str:
        lines = [self.message]
        if len(self.best_epochs) > 1:
            best = ", ".join(f"{name} {epoch}" for name, epoch in self.best_epochs.items())
            lines.append(f"Best {self.unit} for each: {best}.")
        lines += [f.message if f.leads else f"{f.message} {f.next_step}" for f in self.findings]
        return "\n".join(map(harmless, [*lines, *self.advice, *self.notes]))


@dataclass(frozen=True, eq=False, repr=False)
class TrainingRuns(Result):
    """Several training runs, to overlay.

    Attributes
    ----------
    runs
        Each run's curve, by name.
    best
        The run whose validation loss went lowest; None if the runs log different losses or none.
    """

    runs: dict[str, TrainingCurve]
    best: str | None

    def to_frame(self) -> pd.DataFrame:
        fields = ["verdict", "best_epoch", "best_loss"]
        rows = [[getattr(run, field) for field in fields] for run in self.runs.values()]
        return pd.DataFrame(rows, index=list(self.runs), columns=fields)

    def headline(self) -> str:
        return " ".join(self.sentences())

    def sentences(self) -> list[str]:
        """Return the count of each verdict, and the leader if there is one."""
        counts = Counter(run.verdict for run in self.runs.values())
        tally = ", ".join(f"{count} {verdict}" for verdict, count in counts.most_common())
        said = [f"{counted(len(self.runs), 'curve')}, judged one by one: {tally}."]
        if self.best is None:
            return [*said, "They have no validation loss in common, so they are not ranked."]
        run = self.runs[self.best]
        return [
            *said,
            f"{self.best!r} went {'highest' if run.score else 'lowest'}: {run.quantity} "
            f"{figure(run.as_logged(run.best_loss))} at {run.unit} {run.best_epoch}. That ranks "
            "runs only if they share their validation rows; another seed may reorder them.",
        ]

    @property
    def findings(self) -> tuple[Finding, ...]:
        """Every run's findings, each with its run's name before the message."""
        return tuple(
            replace(finding, message=f"In {name!r}: {finding.message}")
            for name, run in self.runs.items()
            for finding in run.findings
        )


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

        return _judge(record_log(source, X, y, loss=loss, **options), noise, ignored)
    if "metric" in options:
        raise InputError(
            "metric= needs a model with X and y, since a log holds only what was logged. To judge "
            f"a logged metric, pass loss={options['metric']!r}."
        )
    for name in options.keys() - Options.__annotations__.keys():
        raise TypeError(f"A log has no option {name!r}. {suggest(name, FILE_OPTIONS)}")

    columns, form = Columns(loss, train, validation, epoch, higher_is_better), Options(**options)
    logs = _read(source, columns, form)
    if isinstance(logs, Log):
        return _judge(logs, noise, ignored)
    runs, seen = {}, Counter[str]()
    for log in logs:
        name = log.name or "run"
        seen[name] += 1
        name += f" ({seen[name]})" if seen[name] > 1 else ""
        runs[name] = _judge(replace(log, name=name), noise, ignored)
    lowest = {name: run.best_loss for name, run in runs.items() if run.best_loss is not None}
    comparable = len({(parse(runs[name].quantity).key, runs[name].ceiling) for name in lowest}) == 1
    return TrainingRuns(runs, min(lowest, key=lowest.__getitem__) if comparable else None)


def _read(source: Any, columns: Columns, form: Options) -> Log | list[Log]:
    """Return a source's one log, or a list if it holds several or is itself a list of sources."""

    def logs_in(source: Any, name: str) -> list[Log]:
        is_path = isinstance(source, str | PathLike)
        runs = runs_at(Path(source), form) if is_path else runs_in_object(source, name)
        return read_logs(runs, name, columns)

    given = several_runs(source)
    if given is None or any(isinstance(run, int | float | None) for run in given.values()):
        name = source_name(source) if isinstance(source, str | PathLike) else "the log"
        logs = logs_in(source, name)
        return logs if logs[1:] else replace(logs[0], name=name)
    if not isinstance(source, Mapping) and all(isinstance(run, str | PathLike) for run in source):
        paths = [Path(run) for run in source]
        if joined := halves_of_one_run(paths, form):
            logs = read_logs([joined], "the files", columns)
            return logs if logs[1:] else replace(logs[0], name="the files")
        given = _by_name(paths) or given
    logs = []
    for name, run in given.items():
        own = logs_in(run, name)
        logs += [replace(log, name=f"{name}, {log.name}" if own[1:] else name) for log in own]
    return logs


def _by_name(paths: list[Path]) -> dict[str, Path] | None:
    """Name files by as much of the end of their paths as tells them apart."""
    for depth in range(1, max(len(path.parts) for path in paths) + 1):
        named = {"/".join(path.parts[-depth:]): path for path in paths}
        if len(named) == len(paths):
            return named
    return None


def _judge(log: Log, noise: float | str | None, ignore: Collection[str]) -> TrainingCurve:
    floor = None if noise is None else as_error("noise", noise)
    verdict, reason = judge_losses(log)
    train, validation = _finite(log.train), _finite(log.validation)
    to_minimise = {log.loss: validation} | {
        name: _finite(as_losses(*metric)) for name, metric in log.metrics.items()
    }
    best_at = {
        name: int(np.nanargmin(values))
        for name, values in to_minimise.items()
        if not np.isnan(values).all()
    }

    found = findings(log, verdict, best_at)
    broken = any(finding.voids for finding in found)
    found = tuple(finding for finding in found if finding.code not in ignore)
    worse = [name for f in found if f.code.endswith("-worsens") for name in f.evidence]
    sentences = [reason, f"But {quoted(worse)} got worse."] if worse else [reason]
    best_epoch = best_loss = saved_epochs = saved_loss = ladder = None
    if (best := best_at.get(log.loss)) is not None and not broken:
        best_epoch, best_loss = log.epoch(best), float(validation[best])
        saved_epochs = round(log.epoch(-1) - best_epoch, 4)
        saved_loss = float(validation[~np.isnan(validation)][-1]) - best_loss
        best_value = figure(log.logged(best_loss))
        sentences.append(f"The best {log.unit} is {best_epoch}, with {best_value}.")
        if saved_epochs > 0 and verdict not in (RunVerdict.IMPROVING, RunVerdict.UNCLEAR):
            plural = "" if saved_epochs == 1 else "s"
            sentences.append(
                f"Stopping there would have saved {figure(saved_epochs)} {log.unit}{plural}."
            )
        if floor is not None and min(train[best], best_loss) >= 0:
            ladder = error_ladder(floor=floor, train=train[best], dev=best_loss)
            gaps = " and ".join(f"{name} {figure(gap.value)}" for name, gap in ladder.gaps.items())
            sentences.append(
                f"With a floor of {figure(ladder.rungs['floor'].value)} in {log.loss}, the ladder "
                f"says {ladder.verdict.value!r}: {gaps}."
            )
    if log.parts > 1:
        sentences.append(f"These losses are sums of {log.parts} logged parts.")
    if floor is not None and ladder is None:
        sentences.append("The error ladder needs a training and a validation loss of 0 or more.")

    return TrainingCurve(
        name=log.name,
        unit=log.unit,
        loss=log.loss,
        epochs=log.epochs,
        train=train,
        validation=validation,
        metrics={name: _finite(values) for name, (values, _) in log.metrics.items()},
        verdict=verdict,
        best_epoch=best_epoch,
        best_loss=best_loss,
        best_epochs={name: log.epoch(place) for name, place in best_at.items()},
        saved_epochs=saved_epochs,
        saved_loss=saved_loss,
        message=" ".join([f"{verdict.value.capitalize()}.", *sentences]),
        reasons=tuple(sentences),
        score=None if log.ceiling is None else log.quantity,
        ceiling=log.ceiling or 0,
        advice=advise(verdict, log, ladder, found),
        findings=found,
        ladder=ladder,
        notes=log.notes,
    )


def _finite(values: Array) -> Array:
    return np.where(np.isfinite(values), values, np.nan)
