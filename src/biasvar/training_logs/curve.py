"""The verdict on a training run, from its log."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from biasvar.error_ladder import Ladder, as_error, error_ladder
from biasvar.estimate import Array, Result, figure
from biasvar.finding import Finding
from biasvar.training_logs.findings import advise, findings, on_the_ladder
from biasvar.training_logs.metric_names import parse
from biasvar.training_logs.series import Log
from biasvar.training_logs.verdict import RunVerdict, judge_losses
from biasvar.words import counted, harmless, quoted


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


def judge_log(
    log: Log, noise: float | str | None = None, ignore: Collection[str] = ()
) -> TrainingCurve:
    """Judge one run. `noise` is the lowest attainable loss, such as human-level error."""
    floor = None if noise is None else as_error("noise", noise)
    verdict, reason = judge_losses(log)
    train, validation = _finite(log.train), _finite(log.validation)
    metrics = {name: _finite(metric.values) for name, metric in log.metrics.items()}
    to_minimise = {log.loss: validation} | {
        name: -values if log.metrics[name].higher_is_better else values
        for name, values in metrics.items()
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
    sentences = [reason, *[f"But {quoted(worse)} got worse."] * bool(worse)]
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
            sentences.append(on_the_ladder(ladder, log))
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
        metrics=metrics,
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


def overlay(runs: dict[str, TrainingCurve]) -> TrainingRuns:
    """Put judged runs side by side."""
    lowest = {name: run.best_loss for name, run in runs.items() if run.best_loss is not None}
    comparable = len({(parse(runs[name].quantity).key, runs[name].ceiling) for name in lowest}) == 1
    return TrainingRuns(runs, min(lowest, key=lowest.__getitem__) if comparable else None)


def _finite(values: Array) -> Array:
    return np.where(np.isfinite(values), values, np.nan)
