"""The store of predictions: fit models on blocks of rows, each once, and keep what they predict."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from time import perf_counter
from typing import Any, Generic, NoReturn, TypeAlias, TypeVar

import numpy as np

from biasvar.estimate import Array
from biasvar.exceptions import EVERY_FIT_FAILED, BudgetError, FitError, describe, without_cells
from biasvar.fitting.context import Context
from biasvar.fitting.jobs import Job, Outcome, portable
from biasvar.models.reweighting import read_fitted, unshifted
from biasvar.models.spec import ModelSpec
from biasvar.models.training import Forms, Path, TrainingSet, fit, predict_forms

K = TypeVar("K", bound=Hashable)

Predictor: TypeAlias = Callable[[Any, TrainingSet, Sequence[Any], Sequence[str]], list[Forms]]
"""From an unfitted model, a training set, sets of features and forms to `Forms` for each set."""

TIMED_ROWS = 1000


@dataclass(frozen=True, eq=False)
class Request:
    """One model, one block of training rows, and the rows to predict.

    Attributes
    ----------
    scored
        Training rows to predict as well.
    seed
        None accepts an earlier fit on the same rows, whatever its seed.
    forms
        The default is what the context's loss and metric need.
    predictor
        Stands in for the model's ``fit`` and ``predict``. It must pickle, and answer every query.
    path, setting
        Requests with the same path and rows share one fit, and each takes its own setting.
    prepared
        Whether the predictor or path brings its own features, so that none need be copied.
    timed
        Whether to run the fit alone, and to time its predictions.
    """

    spec: ModelSpec
    train: Array
    test: Array
    scored: Array | None = None
    seed: int | None = None
    forms: tuple[str, ...] = ()
    predictor: Predictor | None = None
    path: Path | None = None
    setting: int = 0
    prepared: bool = False
    timed: bool = False

    @property
    def queries(self) -> list[Array]:
        return [self.test] if self.scored is None else [self.test, self.scored]

    @property
    def plain(self) -> bool:
        """Whether the model's own ``fit`` and ``predict`` answer the request."""
        return self.predictor is None and self.path is None


@dataclass(frozen=True, eq=False)
class Prediction:
    """What one fit predicted.

    Attributes
    ----------
    validation, training
        For the request's `test` and `scored` rows. `training` is empty if none were scored.
    fit_seconds
        With a predictor or a path, this setting's share of the whole job.
    predict_seconds
        For `TIMED_ROWS` rows, if the request was timed.
    """

    validation: Forms
    training: Forms
    fit_seconds: float
    predict_seconds: float | None = None


@dataclass(frozen=True)
class FitLog:
    """How many fits ended, with the errors of those that failed and everyone's warnings."""

    fits: int = 0
    errors: tuple[Exception, ...] = ()
    messages: tuple[str, ...] = ()

    @classmethod
    def of(cls, outcomes: Iterable[Outcome[Any]]) -> "FitLog":
        ran = [outcome for outcome in outcomes if outcome.ran]
        errors = tuple(outcome.error for outcome in ran if outcome.error is not None)
        return cls(len(ran), errors, tuple(text for one in ran for text in one.warnings))

    def __add__(self, other: "FitLog") -> "FitLog":
        return FitLog(
            self.fits + other.fits, self.errors + other.errors, self.messages + other.messages
        )

    @property
    def failures(self) -> dict[str, int]:
        """How many fits failed with each cause, commonest first."""
        return dict(Counter(map(without_cells, self.errors)).most_common())

    @property
    def warnings(self) -> dict[str, int]:
        """How many fits gave each warning, commonest first."""
        return dict(Counter(self.messages).most_common())

    def raise_failure(self) -> NoReturn:
        """Explain why too few fits succeeded."""
        if not self.errors:
            raise BudgetError(
                f"Fitting was stopped with {self.fits} of its fits done, too few for an answer. "
                "Allow more time, or pass fewer rows."
            )
        first = self.errors[0]
        if len(self.errors) == self.fits:
            first.add_note(EVERY_FIT_FAILED)
            raise first
        raise FitError(
            f"{len(self.errors)} of {self.fits} fits failed, which leaves too few for an answer. "
            f"The first cause was {describe(first)}"
        ) from first


@dataclass(frozen=True, eq=False)
class Predictions(Mapping[K, Prediction], Generic[K]):
    """The `Prediction` of each request that succeeded, in the order asked. Join two with ``|``.

    A key that is neither here nor in `errors` was not fitted, because time ran out.
    """

    outcomes: dict[K, Outcome[Prediction]] = field(default_factory=dict)

    def __getitem__(self, key: K) -> Prediction:
        if (prediction := self.outcomes[key].value) is None:
            raise KeyError(key)
        return prediction

    def __iter__(self) -> Iterator[K]:
        return (key for key, outcome in self.outcomes.items() if outcome.ok)

    def __len__(self) -> int:
        return sum(outcome.ok for outcome in self.outcomes.values())

    def __or__(self, other: "Predictions[K]") -> "Predictions[K]":
        return Predictions(self.outcomes | other.outcomes)

    @property
    def errors(self) -> dict[K, Exception]:
        return {key: one.error for key, one in self.outcomes.items() if one.error is not None}

    @property
    def log(self) -> FitLog:
        return FitLog.of(self.outcomes.values())

    def joined(self, keys: Iterable[K]) -> Forms:
        """Return the validation predictions of some fits end to end, in the forms that all have."""
        parts = [self[key].validation for key in keys]
        forms = [form for form in parts[0] if all(form in part for part in parts)]
        return {form: np.concatenate([part[form] for part in parts]) for form in forms}


def fit_predict(context: Context, requests: Mapping[K, Request], stage: str) -> Predictions[K]:
    """Run the requests, whose keys are the caller's own, such as (model, fold, block).

    Fits start in order, so put the vital ones first. One that an earlier request in the same
    call has paid for is not run again. `stage` labels the progress bar.
    """
    memory = context.memory.setdefault(context.data, defaultdict(list))
    outcomes: dict[K, Outcome[Prediction]] = dict.fromkeys(requests, Outcome())
    waiting: dict[Hashable, list[tuple[K, Request]]] = defaultdict(list)
    usual_forms = cache(context.forms)
    for key, given in requests.items():
        request = given if given.forms else replace(given, forms=usual_forms(given.spec))
        earlier = memory[request.spec, len(request.train)] if request.plain else []
        if known := [outcome for old, outcome in earlier if _answers(old, request)]:
            outcomes[key] = known[0]
        else:
            waiting[_same_job(request)].append((key, request))

    jobs = [_job(context, group[0][1]) for group in waiting.values()]
    for group, whole in zip(waiting.values(), context.run(jobs, stage), strict=True):
        for key, request in group:
            outcomes[key] = _one_setting(whole, request.setting)
            if outcomes[key].ok and request.plain:
                memory[request.spec, len(request.train)].append((request, outcomes[key]))
    return Predictions(outcomes)


def _answers(old: Request, new: Request) -> bool:
    """Say whether the fit for one request holds all that another asks of the same model."""
    return (
        new.seed in (None, old.seed)
        and set(new.forms) <= set(old.forms)
        and new.timed <= old.timed
        and np.array_equal(new.test, old.test)
        and np.array_equal(new.train, old.train)
        and (
            new.scored is None
            or (old.scored is not None and np.array_equal(new.scored, old.scored))
        )
    )


def _same_job(request: Request) -> Hashable:
    shared = (request.train, request.test, request.scored, request.predictor, request.path)
    return request.spec, request.seed, request.forms, request.timed, *map(id, shared)


def _job(context: Context, request: Request) -> Job[list[Prediction | Exception]]:
    queries = request.queries
    if request.timed and request.plain:
        queries.append(np.resize(request.test, TIMED_ROWS))
    seed = request.seed
    if seed is None:
        seed = (context.random_state + int(request.train[0]) + len(request.train)) % 2**31
    output: Any = context.loss.output if context.loss.output in request.forms else request.forms[0]
    return Job(
        request.spec,
        request.train[:0] if request.prepared else request.train,
        partial(_refit if request.plain else _stand_in, request),
        () if request.prepared else queries,
        seed=seed,
        output=output,
        timed=request.timed,
    )


def _one_setting(whole: Outcome[Any], setting: int) -> Outcome[Prediction]:
    if whole.value is None:
        return whole
    if isinstance(answer := whole.value[setting], Exception):
        return replace(whole, value=None, error=answer)
    return replace(whole, value=answer)


def _refit(
    request: Request, model: Any, training: TrainingSet, queries: Sequence[Any]
) -> list[Prediction | Exception]:
    start = perf_counter()
    fit(model, training)
    seconds = perf_counter() - start
    found = read_fitted(model, training, queries[:-1] if request.timed else queries, request.forms)
    for forms, rows in zip(found, request.queries, strict=True):
        if wrong := {len(predicted) for predicted in forms.values()} - {len(rows)}:
            raise FitError(f"The model gave {wrong.pop()} predictions for {len(rows)} rows.")
    if not request.timed:
        return [_prediction(found, seconds)]
    start = perf_counter()
    predict_forms(model, queries[-1], training, request.forms[:1])
    return [_prediction(found, seconds, perf_counter() - start)]


def _stand_in(
    request: Request, model: Any, training: TrainingSet, queries: Sequence[Any]
) -> list[Prediction | Exception]:
    """Give a `Prediction` or an error for each setting of a path. A predictor has one setting."""
    start = perf_counter()
    if request.path is not None:
        settings = request.path(model, training, queries, request.forms)
    else:
        predictor: Any = request.predictor
        settings = unshifted(
            lambda *given: [predictor(*given)], model, training, queries, request.forms
        )
    seconds = (perf_counter() - start) / len(settings)
    return [
        portable(found) if isinstance(found, Exception) else _prediction(found, seconds)
        for found in settings
    ]


def _prediction(found: list[Forms], fit: float, predict: float | None = None) -> Prediction:
    return Prediction(found[0], found[1] if len(found) > 1 else {}, fit, predict)
