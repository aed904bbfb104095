"""Watches a model train: a loss after each epoch, or after each round of boosting."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from biasvar.errors import InputError
from biasvar.losses import Loss
from biasvar.models.networks import is_from
from biasvar.models.predictions import Answers, Lesson, predict
from biasvar.models.recipe import final_step
from biasvar.models.shortcuts.stages import prepare, split_at
from biasvar.models.shortcuts.table import shortcut_for
from biasvar.results import Array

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
            if shortcut_for(stages.rest, stages.param, [count]):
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

    def __call__(self, model: Any, lesson: Lesson, queries: Sequence[Any]) -> Answers:
        stages = split_at(model, self.steps.path)
        prepared = prepare(stages.before, lesson, queries)
        losses = []
        with np.errstate(all="ignore"):
            for step in self._train(stages.rest, stages.param, prepared.lesson, prepared.queries):
                scored = zip(self.targets, map(prepared.restore, step), self.weights, strict=True)
                losses.append([np.average(self.loss.score(y, p), weights=w) for y, p, w in scored])
        return Answers(list(np.nan_to_num(np.transpose(losses), nan=np.inf, posinf=np.inf)))

    def _train(
        self, model: Any, param: str, lesson: Lesson, queries: Sequence[Any]
    ) -> Iterator[Sequence[Array]]:
        if self.steps.unit == "round":
            rounds = range(1, self.steps.count + 1)
            cover = shortcut_for(model, param, rounds)
            read = cover.shortcut(model, param, rounds, lesson) if cover else None
            assert read is not None
            yield from zip(*map(read, queries), strict=True)
            return
        extras: dict[str, Any] = {}
        if is_from(model, "skorch"):
            model.set_params(max_epochs=1)
        elif lesson.classes is not None:
            extras["classes"] = lesson.classes
        if getattr(model, "early_stopping", False):
            model.set_params(early_stopping=False)
        if lesson.weights is not None:
            extras["sample_weight"] = lesson.weights
        for _ in range(self.steps.count):
            model.partial_fit(lesson.X, lesson.y, **extras)
            yield [predict(model, X, lesson) for X in queries]
