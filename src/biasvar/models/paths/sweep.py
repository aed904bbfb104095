"""The procedures through which the runner runs a sweep."""

from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from time import perf_counter
from typing import Any

import numpy as np

from biasvar.data.frames import copied
from biasvar.estimate import Array
from biasvar.exceptions import describe
from biasvar.models.paths.stages import Prepared, prepare, split_at
from biasvar.models.paths.table import path_for
from biasvar.models.spec import ModelSpec
from biasvar.models.training import Answers, TrainingSet, check_finite, fit_and_predict


@dataclass(frozen=True)
class Prepare:
    """Fits the steps before a parameter. Its one answer is the `Prepared` training set."""

    path: str

    def __call__(self, model: Any, training: TrainingSet, queries: Sequence[Any]) -> Answers:
        start = perf_counter()
        prepared: Any = prepare(split_at(model, self.path).before, training, queries)
        return Answers([prepared], perf_counter() - start)


@dataclass(frozen=True, eq=False)
class Sweep:
    """Predicts at several values of one parameter.

    Each query's answer has the values along its first axis. One more answer follows them: the
    cause of each value's failure, or "". If every value fails, the first error is raised.

    Attributes
    ----------
    prepared
        What `Prepare` gave, which then stands in for the training and the queries.
    scorers
        For each query, a function that reduces its predictions before they are sent back.
    """

    path: str
    values: Sequence[Any]
    seed: int = 0
    prepared: Prepared | None = None
    scorers: Sequence[Any] = ()

    def __call__(self, model: Any, training: TrainingSet, queries: Sequence[Any]) -> Answers:
        start = perf_counter()
        stages = split_at(model, self.path)
        prepared = self.prepared or prepare(stages.before, training, queries)
        try:
            found = self._by_shortcut(stages.rest, stages.param, prepared)
        except Exception:
            # Refitting tells which of the values are at fault, in the model's own words.
            found = None
        found = found or list(self._by_refitting(stages.rest, stages.param, prepared))
        worked = [answers for answers in found if not isinstance(answers, Exception)]
        if not worked:
            raise next(error for error in found if isinstance(error, Exception))
        blank = [np.full_like(answer, np.nan) for answer in worked[0]]
        filled = [blank if isinstance(answers, Exception) else answers for answers in found]
        causes = [describe(error) if isinstance(error, Exception) else "" for error in found]
        stacked = [np.array(answers) for answers in zip(*filled, strict=True)]
        return Answers([*stacked, np.array(causes)], perf_counter() - start)

    def _by_shortcut(
        self, model: Any, param: str, prepared: Prepared
    ) -> list[list[Array] | Exception] | None:
        if (cover := path_for(model, param, self.values)) is None:
            return None
        ordered = cover.ordered(self.values)
        if (read := cover.shortcut(deepcopy(model), param, ordered, prepared.training)) is None:
            return None
        by_query = [
            dict(zip(ordered, (self._finish(p, index, prepared) for p in read(X)), strict=True))
            for index, X in enumerate(prepared.queries)
        ]
        return [[answers[value] for answers in by_query] for value in self.values]

    def _by_refitting(
        self, model: Any, param: str, prepared: Prepared
    ) -> Iterator[list[Array] | Exception]:
        for value in self.values:
            try:
                changed = deepcopy(model)
                changed.set_params(**{param: deepcopy(value)})
                if hasattr(value, "fit"):
                    changed = ModelSpec.of(changed).build(self.seed)
                # A step with copy=False would spoil the features for the next value.
                training = replace(prepared.training, X=copied(prepared.training.X))
                answers = fit_and_predict(changed, training, [*map(copied, prepared.queries)])
                yield [self._finish(p, i, prepared) for i, p in enumerate(answers.predictions)]
            except Exception as error:
                yield error

    def _finish(self, predictions: Array, query: int, prepared: Prepared) -> Array:
        predictions = prepared.restore(predictions)
        check_finite(predictions)
        scorer = self.scorers[query] if self.scorers else None
        return predictions if scorer is None else np.asarray(scorer(predictions))
