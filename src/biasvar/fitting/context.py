"""From a public call's arguments to a validated context. Nothing is fitted here."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Integral, Real
from typing import Any, TypedDict, TypeVar, Unpack
from weakref import WeakKeyDictionary

import numpy as np

from biasvar.data.dataset import Dataset, make_dataset
from biasvar.data.target import Task
from biasvar.estimate import Array
from biasvar.exceptions import InputError, suggest
from biasvar.fitting.jobs import Job, Outcome, borrow_generators, seeded_generators
from biasvar.fitting.parallel import Runner
from biasvar.losses import Loss, Objective, get_loss
from biasvar.metrics import Metric
from biasvar.models.spec import ModelSpec
from biasvar.resampling.bootstrap import Resampler, make_buckets
from biasvar.resampling.splits import (
    RECENT_SHARE,
    Fold,
    cautions,
    check_seed,
    given_folds,
    make_folds,
)
from biasvar.words import option

T = TypeVar("T")


class Options(TypedDict, total=False):
    """The keyword options that mean the same in every call.

    Attributes
    ----------
    loss
        A `Loss`, or "squared", "absolute", "poisson", "gamma", "brier", "log" or "zero_one".
        The default is a regressor's own objective; for a classifier it is "brier", or "zero_one"
        if there are no probabilities.
    metric
        A scikit-learn scorer or its name, reported beside the loss from the same fits.
    groups, time, sample_weight
        A value for each row, or the name of a column of `X`, which then stops being a feature.
        Groups stay whole, training rows precede validation rows, and weights follow their rows.
    cv
        A number of folds, a scikit-learn splitter, or pairs of training and validation rows.
    gap
        With `time`, how many periods (distinct times) to leave out before each validation block.
    fit_params
        Arguments for the model's ``fit``. Those with a value for each row follow their rows.
    ignore
        Codes of findings to leave out.
    budget
        Seconds. Without one, a result depends only on the inputs and `random_state`.
    n_jobs
        The most cores to use. The default is all of them, where that pays.
    random_state
        The seed of the splits, and of any model that has none of its own. The default is 0.
    progress
        Whether to show a bar. The default shows one in terminals and notebooks.
    """

    loss: str | Loss | None
    metric: Any
    groups: Any
    time: Any
    sample_weight: Any
    cv: Any
    gap: int
    fit_params: Mapping[str, Any] | None
    ignore: Iterable[str] | None
    budget: float | None
    n_jobs: int | None
    random_state: int
    progress: bool | None


@dataclass(frozen=True, eq=False)
class Context:
    """The data, the loss, the seed and the runner that the stages of one call share.

    Attributes
    ----------
    dropped
        The positions of the columns that the user's own preprocessing throws away, once
        `with_dropped_columns` has found them.
    given_folds
        The folds of the user's ``cv``. A context for other rows must not inherit them.
    memory
        The fits that `fit_predict` has made on each dataset.
    """

    data: Dataset
    loss: Loss
    random_state: int
    runner: Runner
    dropped: tuple[int, ...] = ()
    metric: Metric | None = None
    loss_was_named: bool = False
    ignore: frozenset[str] = frozenset()
    gap: int = 0
    given_folds: tuple[Fold, ...] = ()
    memory: WeakKeyDictionary[Dataset, Any] = field(default_factory=WeakKeyDictionary)

    @property
    def loss_from_model(self) -> bool:
        """Whether the model's own objective replaced squared error as the default loss."""
        return not self.loss_was_named and self.loss.objective not in (None, Objective())

    def folds(self, repeat: int = 0, *, only_needed: bool = False) -> list[Fold]:
        """Return the user's folds, which are the same in every repeat, or else `make_folds`."""
        return list(self.given_folds) or make_folds(
            self.data, self.random_state, repeat, only_needed=only_needed, gap=self.gap
        )

    def forms(self, spec: ModelSpec) -> tuple[str, ...]:
        """Return the forms of prediction that the loss and the metric need from a model."""
        scored = () if self.metric is None else self.metric.forms(spec.example)
        return tuple(dict.fromkeys([self.loss.output, *scored]))

    def run(self, jobs: Sequence[Job[T]], stage: str) -> list[Outcome[T]]:
        """Run jobs on this context's rows. For fitting and predicting, use `fit_predict`."""
        return self.runner.run(self.data, [replace(job, gap=self.gap) for job in jobs], stage)

    def subset(self, rows: Array) -> "Context":
        """Return the context of some of the rows, without a metric."""
        places = np.full(len(self.data), -1)
        places[rows] = np.arange(len(rows))

        def kept(part: Array) -> Array:
            return np.asarray(places[part][places[part] >= 0])

        folds = [Fold(kept(fold.train), kept(fold.test)) for fold in self.given_folds]
        usable = tuple(fold for fold in folds if len(fold.train) and len(fold.test))
        return replace(self, data=self.data.subset(rows), metric=None, given_folds=usable)

    @cached_property
    def resampler(self) -> Resampler:
        buckets = make_buckets(self.data.units, self.data.time, self.random_state)
        validating = 1.0 if self.data.time is None else RECENT_SHARE
        return Resampler(buckets, self.data.weights, self.random_state, validating)

    def constant_losses(self, train: Array, test: Array) -> Array:
        """Return the loss at each of `test` of the constant that is best for `train`."""
        data = self.data
        constant = self.loss.constant(data.y[train], data.weights_of(train), data.n_classes)
        return self.loss.score(
            data.y[test], np.broadcast_to(constant, (len(test), *constant.shape))
        )


@contextmanager
def open_context(
    specs: Sequence[ModelSpec], X: Any, y: Any, **options: Unpack[Options]
) -> Iterator[Context]:
    """Check that the models, data and options go together, and start the clock."""
    check_options(options)
    with Runner(
        n_jobs=options.get("n_jobs"), budget=options.get("budget"), progress=options.get("progress")
    ) as runner:
        name = options.get("loss")
        data = make_dataset(
            X,
            y,
            task=_task(specs, name),
            groups=options.get("groups"),
            time=options.get("time"),
            sample_weight=options.get("sample_weight"),
            fit_params=options.get("fit_params"),
            pairwise=any(spec.pairwise for spec in specs),
        )
        loss = get_loss(name or _default_loss(data, specs))
        _check_fit(specs, data, loss)
        seed, gap = int(options.get("random_state", 0)), int(options.get("gap") or 0)
        cv, ignore = options.get("cv"), options.get("ignore") or ()
        metric = options.get("metric")
        folds: tuple[Fold, ...] = ()
        if cv is not None:
            # A splitter that shuffles, with no seed of its own, draws on the global generator.
            with borrow_generators(), seeded_generators(seed):
                folds = tuple(given_folds(data, cv, seed, gap))
        data = replace(data, notes=data.notes + cautions(data, folds))
        context = Context(
            data,
            loss,
            seed,
            runner,
            metric=None if metric in (None, loss.name) else Metric.of(metric, data, seed),
            loss_was_named=name is not None,
            ignore=frozenset([ignore] if isinstance(ignore, str) else ignore),
            gap=gap,
            given_folds=folds,
        )
        for spec in specs:
            context.forms(spec)  # raises if the metric cannot score the model
        runner.warm_up(specs)
        yield context


def check_options(options: Options) -> None:
    for name in options.keys() - Options.__annotations__.keys():
        raise TypeError(f"There is no option {name!r}. {suggest(name, Options.__annotations__)}")
    budget, n_jobs = options.get("budget"), options.get("n_jobs")
    if budget is not None and not (isinstance(budget, Real) and budget > 0):
        raise InputError(f"budget is {budget!r}. Pass a number of seconds above 0.")
    if n_jobs is not None and not (isinstance(n_jobs, Integral) and n_jobs != 0):
        raise InputError(f"n_jobs is {n_jobs!r}. Pass a number of cores, or -1 for all.")
    check_seed(options.get("random_state", 0))
    if (gap := options.get("gap")) not in (None, 0):
        if not (isinstance(gap, Integral) and gap > 0):
            raise InputError(f"gap is {gap!r}. Pass a whole number of periods, 0 or more.")
        if options.get("time") is None:
            raise InputError(
                f"gap is {gap}, but the rows have no order. Pass {option('time')} as well."
            )


def _task(specs: Sequence[ModelSpec], loss: str | Loss | None) -> Task | None:
    declared = {task: spec for spec in specs if (task := spec.task)}
    if len(declared) > 1:
        raise InputError("The models mix classifiers and regressors. Pass one kind.")
    if loss is None:
        return next(iter(declared), None)
    wanted: Task = "regression" if get_loss(loss).output == "values" else "classification"
    for task, spec in declared.items():
        if task != wanted:
            fitting = "'squared', 'absolute' or another loss of values"
            if task == "classification":
                fitting = "'brier', 'log' or 'zero_one'"
            raise InputError(
                f"Loss {loss!r} is for {wanted}, but {spec.name} does {task}. Use {fitting}."
            )
    return wanted


def _default_loss(data: Dataset, specs: Sequence[ModelSpec]) -> str:
    """Return the models' own loss, or where they differ, one that is fair to all of them."""
    wanted = {spec.default_loss(data.task) for spec in specs}
    if len(wanted) == 1:
        return wanted.pop()
    if data.classes is not None:
        return "zero_one" if "zero_one" in wanted else "brier"
    if any(spec.objective.quantile not in (None, 0.5) for spec in specs):
        raise InputError(
            f"The models are trained for different things: {', '.join(sorted(wanted))}. "
            f"Say which counts, with {option('loss')}."
        )
    return "squared"


def _check_fit(specs: Sequence[ModelSpec], data: Dataset, loss: Loss) -> None:
    loss.check_target(data.y)
    for spec in specs:
        if loss.output == "probabilities" and not spec.has_probabilities:
            raise InputError(
                f"Loss {loss.name!r} needs probabilities, but {spec.name} has no predict_proba. "
                f"Use {option('loss', 'zero_one')}, or wrap the model in CalibratedClassifierCV."
            )
        spec.check(data)
