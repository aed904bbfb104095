"""Watches a model train: a loss after each epoch, or after each round of boosting."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np

from biasvar.estimate import Array
from biasvar.exceptions import InputError
from biasvar.fitting.context import Options, open_context
from biasvar.fitting.predictions import FitLog
from biasvar.fitting.worker import Job
from biasvar.losses import Loss
from biasvar.models.networks import is_from
from biasvar.models.paths.stages import prepare, split_at
from biasvar.models.paths.table import path_for
from biasvar.models.spec import ModelSpec, final_step
from biasvar.models.training import TrainingSet, predict
from biasvar.resampling.splits import generator, sample
from biasvar.training_logs.series import Log

LIMITS = ("max_epochs", "max_iter", "n_estimators")
MOST_EPOCHS = 300
"""SGD's limit of 1,000 is a guard that it is not meant to reach."""
UNSTATED_ROUNDS = 100


@dataclass(frozen=True)
class Steps:
    """The parameter that limits a model's training, the steps to take and their name."""

    path: str
    count: int
    unit: str

    @classmethod
    def of(cls, model: Any) -> "Steps":
        params = model.get_params() if hasattr(model, "get_params") else {}
        for path in reversed([path for path in params if path.split("__")[-1] in LIMITS]):
            stages, count = split_at(model, path), params[path] or UNSTATED_ROUNDS
            if stages.param not in LIMITS:
                continue
            if hasattr(stages.rest, "partial_fit"):
                by_guard = type(stages.rest).__name__.startswith("SGD")
                return cls(path, min(count, MOST_EPOCHS) if by_guard else count, "epoch")
            if path_for(stages.rest, stages.param, [count]):
                return cls(path, count, "round")
        raise InputError(
            f"{type(final_step(model)).__name__} cannot be watched step by step. Pass a model with "
            "partial_fit or a boosting model, or pass the log that your own training wrote."
        )


@dataclass(frozen=True, eq=False)
class Watch:
    """A procedure whose answer to each query is the mean loss there after each step."""

    steps: Steps
    loss: Loss
    targets: Sequence[Array]
    weights: Sequence[Array | None]

    def __call__(self, model: Any, training: TrainingSet, queries: Sequence[Any]) -> Array:
        stages = split_at(model, self.steps.path)
        prepared = prepare(stages.before, training, queries)
        losses = []
        with np.errstate(all="ignore"):
            for step in self._train(stages.rest, stages.param, prepared.training, prepared.queries):
                scored = zip(self.targets, map(prepared.restore, step), self.weights, strict=True)
                losses.append([np.average(self.loss.score(y, p), weights=w) for y, p, w in scored])
        return np.nan_to_num(np.transpose(losses), nan=np.inf, posinf=np.inf)

    def _train(
        self, model: Any, param: str, training: TrainingSet, queries: Sequence[Any]
    ) -> Iterator[Sequence[Array]]:
        if self.steps.unit == "round":
            rounds = range(1, self.steps.count + 1)
            cover = path_for(model, param, rounds)
            read = cover.shortcut(model, param, rounds, training) if cover else None
            assert read is not None
            yield from zip(*map(read, queries), strict=True)
            return
        extras: dict[str, Any] = {}
        if is_from(model, "skorch"):
            model.set_params(max_epochs=1)
        elif training.classes is not None:
            extras["classes"] = training.classes
        if getattr(model, "early_stopping", False):
            model.set_params(early_stopping=False)
        if training.weights is not None:
            extras["sample_weight"] = training.weights
        for _ in range(self.steps.count):
            model.partial_fit(training.X, training.y, **extras)
            yield [predict(model, X, training) for X in queries]


TRAINING_ROWS_SCORED = 5000


def record_log(model: Any, X: Any, y: Any, **options: Unpack[Options]) -> Log:
    """Train once on the first fold, scoring its training and validation rows after each step."""
    spec = ModelSpec.of(model)
    steps = Steps.of(spec.fresh())
    with open_context([spec], X, y, **options) as context:
        data, seed = context.data, context.random_state
        fold = context.folds()[0]
        scored = (sample(data, fold.train, TRAINING_ROWS_SCORED, generator(seed, 8)), fold.test)
        watch = Watch(
            steps, context.loss, [data.y[rows] for rows in scored], [*map(data.weights_of, scored)]
        )
        job = Job(spec, fold.train, watch, scored, seed, context.loss.output)
        (outcome,) = context.run([job], "Training")
    if outcome.value is None:
        FitLog.of([outcome]).raise_failure()
    train, validation = outcome.value
    split = f"Trained on {len(fold.train):,} rows and validated on {len(fold.test):,}."
    return Log(
        np.arange(1, steps.count + 1),
        train,
        validation,
        name=spec.name,
        unit=steps.unit,
        loss=context.loss.title,
        notes=(*data.notes, split),
    )
