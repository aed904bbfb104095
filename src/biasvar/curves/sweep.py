"""Runs a sweep over fixed training sets, preprocessing each of them once."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy import sparse

from biasvar.data.frames import count_columns, take
from biasvar.decomposition.blocks import raise_failure
from biasvar.estimate import Array
from biasvar.exceptions import describe
from biasvar.fitting.context import Context
from biasvar.fitting.worker import Fit, Outcome
from biasvar.losses import Loss
from biasvar.models.knob import Shape
from biasvar.models.paths.stages import Prepared, split_at
from biasvar.models.paths.sweep import Prepare, Sweep
from biasvar.models.paths.table import path_for
from biasvar.models.spec import ModelSpec

SHAPE_ROWS = 500
NO_ROWS = np.zeros(0, dtype=np.intp)


@dataclass(frozen=True, eq=False)
class Task:
    """One training set. `scored` are the training rows whose mean loss is wanted, if any."""

    train: Array
    test: Array
    scored: Array | None
    seed: int

    @property
    def queries(self) -> tuple[Array, ...]:
        return (self.test,) if self.scored is None else (self.test, self.scored)


@dataclass(frozen=True, eq=False)
class Point:
    """One fit at one value: its validation losses or predictions, and its training error."""

    validation: Array
    train_error: float
    seconds: float


@dataclass(frozen=True, eq=False)
class Column:
    """The fits at one value, a `Point` or None for each task, and which of them were attempted."""

    value: Any
    points: list[Point | None]
    ran: list[bool]


class Sweeper:
    """Fits `spec` on each task at any values of the parameter `path`.

    With `keep_predictions`, a point holds the predictions. Otherwise it holds each row's loss.
    """

    def __init__(
        self,
        context: Context,
        spec: ModelSpec,
        path: str,
        tasks: Sequence[Task],
        *,
        keep_predictions: bool = False,
        stage: str = "Sweeping",
    ) -> None:
        self.context, self.spec, self.path, self.tasks = context, spec, path, tasks
        self.failures: Counter[str] = Counter()
        self.outcomes: list[Outcome] = []
        self._keep, self._stage = keep_predictions, stage
        self._stages = split_at(spec.fresh(), path)

    def has_shortcut(self, values: Sequence[Any]) -> bool:
        return path_for(self._stages.rest, self._stages.param, values) is not None

    @cached_property
    def shape(self) -> Shape:
        """The smallest training set, as the parameter's own step receives it."""
        data, rows = self.context.data, self.tasks[0].train[:SHAPE_ROWS]
        X, y, columns = data.features(rows), data.y[rows], count_columns(data.X)
        if self._stages.before:
            ready: list[Any] = [o.predictions[0] for o in self._preparations if o.ok]
            if not ready:
                raise_failure([o for o in self._preparations if o.error is not None])
            columns = min(count_columns(prepared.training.X) for prepared in ready)
            X = take(ready[0].training.X, np.arange(min(len(ready[0].training.y), SHAPE_ROWS)))
            y = ready[0].training.y
        target = 0.5 if data.classes is not None else float(np.mean(np.var(y, axis=0)))
        fewest = min(len(task.train) for task in self.tasks)
        return Shape(
            fewest, max(columns, 1), _typical_variance(X), target or 1.0, sparse.issparse(X)
        )

    def run(self, values: Sequence[Any]) -> list[Column]:
        """Return a column for each value. Whole tasks finish first if time runs out."""
        positions = list(range(len(values)))
        chunks = [positions] if self.has_shortcut(values) else [[index] for index in positions]
        columns = [Column(v, [None] * len(self.tasks), [False] * len(self.tasks)) for v in values]
        places, fits = [], []
        for number, task in enumerate(self.tasks):
            ready = self._preparations[number] if self._stages.before else None
            if ready is not None and not ready.ok:
                self._record(ready, number, columns)
                continue
            prepared: Any = ready and ready.predictions[0]
            for chunk in chunks:
                places.append((number, [columns[index] for index in chunk]))
                fits.append(self._fit(task, [values[index] for index in chunk], prepared))
        outcomes = self.context.runner.run(self.context.data, fits, self._stage)
        for (number, some), outcome in zip(places, outcomes, strict=True):
            self._record(outcome, number, some)
        return columns

    @cached_property
    def _preparations(self) -> list[Outcome]:
        output, procedure = self.context.loss.output, Prepare(self.path)
        fits = [Fit(self.spec, t.train, t.queries, output, t.seed, procedure) for t in self.tasks]
        with self.context.runner.share(0.5):
            return self.context.runner.run(self.context.data, fits, "Preprocessing")

    def _fit(self, task: Task, values: list[Any], prepared: Prepared | None) -> Fit:
        data, loss = self.context.data, self.context.loss
        scorers: list[Any] = [None if self._keep else partial(loss.score, data.y[task.test])]
        if task.scored is not None:
            weights = data.weights_of(task.scored)
            scorers.append(partial(_mean_loss, loss, data.y[task.scored], weights))
        sweep = Sweep(self.path, values, task.seed, prepared, scorers)
        train, queries = (NO_ROWS, ()) if prepared else (task.train, task.queries)
        return Fit(self.spec, train, queries, loss.output, task.seed, sweep, len(task.train))

    def _record(self, outcome: Outcome, number: int, columns: list[Column]) -> None:
        if not outcome.ok and outcome.error is None:
            return
        self.outcomes.append(replace(outcome, predictions=[]))
        for index, column in enumerate(columns):
            column.ran[number] = True
            cause = describe(outcome.error) if outcome.error else outcome.predictions[-1][index]
            if cause:
                self.failures[str(cause)] += 1
                continue
            validation, *scored = (answers[index] for answers in outcome.predictions[:-1])
            train_error = float(scored[0]) if scored else np.nan
            column.points[number] = Point(validation, train_error, outcome.seconds / len(columns))


def _mean_loss(loss: Loss, y: Array, weights: Array | None, predictions: Array) -> float:
    losses = loss.score(y, predictions)
    return float(losses.sum() / len(y) if weights is None else losses @ weights / weights.sum())


def _typical_variance(X: Any) -> float:
    """One for features that are not numbers, since the model must encode them itself."""
    if sparse.issparse(X):
        return float(X.multiply(X).mean()) or 1.0
    try:
        variances = np.nanvar(np.asarray(X, dtype=float), axis=0).ravel()
    except (TypeError, ValueError):
        return 1.0
    usable = variances[np.isfinite(variances) & (variances > 0)]
    return float(np.median(usable)) if len(usable) else 1.0
