"""Trains a model once, and records its loss after each epoch or round of boosting."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Unpack

import numpy as np
from sklearn.model_selection import train_test_split

from biasvar.data.frames import take
from biasvar.estimate import Array
from biasvar.exceptions import FitError, InputError
from biasvar.fitting.context import Options, open_context
from biasvar.fitting.jobs import Job
from biasvar.fitting.predictions import FitLog
from biasvar.losses import Loss
from biasvar.metrics import Metric
from biasvar.models.family import family_of, last_estimator, objective_of, parameters, settings
from biasvar.models.paths.sweep import NoPathError, follow_path
from biasvar.models.spec import ModelSpec
from biasvar.models.stages import split_at
from biasvar.models.training import (
    Forms,
    TrainingSet,
    fit,
    from_predictions,
    from_probabilities,
    predict,
    predict_forms,
)
from biasvar.resampling.splits import generator, sample
from biasvar.training_logs.metric_names import ceiling, parse
from biasvar.training_logs.verdict import MODEST_CHANGE, Log
from biasvar.words import counted

LIMITS = ("max_epochs", "max_iter", "n_estimators", "iterations")
MOST_EPOCHS = 300
"""SGD's limit of 1,000 is a guard that it is not meant to reach."""
UNSTATED_ROUNDS = 100
TRAINING_ROWS_SCORED = 5000


@dataclass(frozen=True)
class Steps:
    """The parameter that limits a model's training, the steps to take and their name."""

    path: str
    count: int
    unit: str

    @classmethod
    def of(cls, model: Any) -> "Steps":
        for path in reversed(parameters(model, deep=True)):
            if path.split("__")[-1] not in LIMITS:
                continue
            stages = split_at(model, path)
            family = family_of(stages.rest)
            if stages.param not in LIMITS:
                continue
            count = settings(stages.rest).get(family.usual_name(stages.param)) or UNSTATED_ROUNDS
            if hasattr(stages.rest, "partial_fit"):
                return cls(
                    path, min(count, MOST_EPOCHS) if family.kind == "linear" else count, "epoch"
                )
            if stages.param in family.paths or hasattr(stages.rest, "staged_predict"):
                return cls(path, count, "round")
        raise _cannot_record(model)


@dataclass(frozen=True, eq=False)
class Recorder:
    """The procedure of the one job. Its queries are the training and the validation `rows`.

    Under early stopping, each step gives the model that a run limited to it would keep.
    """

    steps: Steps
    loss: Loss
    scorer: Metric | None
    forms: Sequence[str]
    rows: Sequence[Array]
    targets: Sequence[Array]
    weights: Sequence[Array | None]

    def __call__(
        self, model: Any, training: TrainingSet, queries: Sequence[Any]
    ) -> tuple[Array, bool]:
        """Return both losses and the metric, of shape (3, steps), and whether it stops early."""
        if len(training.offsets):
            raise InputError("A fit with an offset cannot be recorded. Pass the model's own log.")
        stages = split_at(model, self.steps.path)
        prepared = stages.prepare(training, queries)
        follow = self._rounds if self.steps.unit == "round" else self._epochs
        stops = (
            training.evaluation is not None or settings(stages.rest).get("early_stopping") is True
        )
        figures = []
        with np.errstate(all="ignore"):
            for step in follow(stages.rest, stages.param, prepared.training, prepared.queries):
                forms = [{form: prepared.restore(p) for form, p in one.items()} for one in step]
                figures.append(self._figures(forms))
        return np.transpose(figures), stops or len(figures) < self.steps.count

    def _figures(self, forms: list[Forms]) -> list[float]:
        losses = [
            float(np.average(self.loss.score(y, one[self.loss.output]), weights=weights))
            for y, one, weights in zip(self.targets, forms, self.weights, strict=True)
        ]
        losses = [np.inf if np.isnan(loss) else loss for loss in losses]
        return [*losses, self.scorer.score(forms[1], self.rows[1]) if self.scorer else np.nan]

    def _rounds(
        self, model: Any, param: str, training: TrainingSet, queries: Sequence[Any]
    ) -> Iterator[Sequence[Forms]]:
        if hasattr(model, "staged_predict"):
            fit(model, training)
            return zip(*(self._staged(model, X, training) for X in queries), strict=True)
        try:
            read = follow_path(model, param, range(1, self.steps.count + 1), training, self.forms)
        except NoPathError:
            raise _cannot_record(model) from None
        return zip(*((forms for _, forms in read(X)) for X in queries), strict=True)

    def _staged(self, model: Any, X: Any, training: TrainingSet) -> Iterator[Forms]:
        arguments = family_of(model).predict_params
        if training.classes is not None:
            for staged in model.staged_predict_proba(X, **arguments):
                shares = from_probabilities(staged, model.classes_, training)
                yield {
                    "probabilities": shares,
                    "labels": np.eye(shares.shape[1])[shares.argmax(axis=1)],
                }
            return
        # CatBoost stages its raw scores, which are logarithms for counts and amounts.
        is_log = family_of(model).raw_stages and objective_of(model).power
        for staged in model.staged_predict(X, **arguments):
            yield {"values": from_predictions(np.exp(staged) if is_log else staged, training)}

    def _forms(self, model: Any, X: Any, training: TrainingSet) -> Forms:
        try:
            return predict_forms(model, X, training, self.forms)
        except FitError:
            # Predictions that are not finite are recorded, since they mean that the run diverged.
            return dict.fromkeys(self.forms, predict(model, X, training))

    def _epochs(
        self, model: Any, param: str, training: TrainingSet, queries: Sequence[Any]
    ) -> Iterator[Sequence[Forms]]:
        rows, held = np.arange(len(training.y)), None
        if getattr(model, "early_stopping", False):
            # partial_fit refuses early stopping, so its rule is followed here.
            model.set_params(early_stopping=False)
            rows, held = train_test_split(
                rows, test_size=model.validation_fraction, random_state=model.random_state
            )
        extras: dict[str, Any] = (
            {} if training.weights is None else {"sample_weight": training.weights[rows]}
        )
        if param == "max_epochs":
            model.set_params(max_epochs=1)
        elif training.classes is not None:
            extras["classes"] = training.classes
        step = partial(model.partial_fit, take(training.X, rows), training.y[rows], **extras)

        best, waited, kept = -np.inf, 0, list[Forms]()
        for _ in range(self.steps.count):
            step()
            score = (
                np.inf if held is None else model.score(take(training.X, held), training.y[held])
            )
            if score >= best or not kept:
                kept = [self._forms(model, X, training) for X in queries]
            yield kept
            if held is not None:
                waited, best = (waited + 1) * (score < best + (model.tol or 0)), max(best, score)
                if waited > model.n_iter_no_change:
                    return


def record_log(model: Any, X: Any, y: Any, **options: Unpack[Options]) -> Log:
    """Train once on the first fold, scoring its training and validation rows after each step."""
    spec = ModelSpec.of(model)
    steps = Steps.of(spec.fresh())
    with open_context([spec], X, y, **options) as context:
        data, seed, scorer = context.data, context.random_state, context.metric
        fold = context.folds()[0]
        rows = (sample(data, fold.train, TRAINING_ROWS_SCORED, generator(seed, 8)), fold.test)
        targets, weights = [data.y[own] for own in rows], [*map(data.weights_of, rows)]
        recorder = Recorder(
            steps, context.loss, scorer, context.forms(spec), rows, targets, weights
        )
        job = Job(spec, fold.train, recorder, rows, seed, context.loss.output)
        (outcome,) = context.run([job], "Training")
    if outcome.value is None:
        FitLog.of([outcome]).raise_failure()

    notes = [
        *data.notes,
        f"Trained on {len(fold.train):,} rows and validated on {len(fold.test):,}.",
    ]
    figures, stops_early = outcome.value
    kept = int(np.flatnonzero(figures[0] != figures[0, -1]).max(initial=-1)) + 2
    if stops_early and kept < steps.count:
        notes.append(
            f"Early stopping kept {counted(kept, steps.unit)}; the curves are level after that."
        )
        figures = figures[:, np.minimum(np.arange(min(2 * kept + 2, steps.count)), kept - 1)]
    train, validation, scores = figures
    constant = np.average(context.constant_losses(fold.train, fold.test), weights=weights[1])
    return Log(
        np.arange(1, len(train) + 1),
        train,
        validation,
        {scorer.name: (scores, ceiling(parse(scorer.name).key, scores))} if scorer else {},
        spec.name,
        steps.unit,
        context.loss.title,
        tuple(notes),
        stops_early=stops_early,
        beats_constant=bool(validation.min() < (1 - MODEST_CHANGE) * constant),
    )


def _cannot_record(model: Any) -> InputError:
    return InputError(
        f"{type(last_estimator(model)).__name__} cannot be followed step by step with these "
        "settings. Pass a boosting model or one with partial_fit, or the log that training wrote."
    )
