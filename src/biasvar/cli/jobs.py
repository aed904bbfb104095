"""What each command does with a table, short of showing it."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import asdict, dataclass, replace
from typing import Any

import biasvar
from biasvar.cli.inputs import Problem, read_problem
from biasvar.cli.model_names import is_imported, literal, model_from, with_origin
from biasvar.cli.options import Columns, Fitting, Reading
from biasvar.comparison import Comparison
from biasvar.curves.complexity_result import ComplexityCurve
from biasvar.data.target import Task
from biasvar.exceptions import BudgetError, InputError
from biasvar.fitting.cluster import on_cluster
from biasvar.fitting.parallel import partial_on_interrupt
from biasvar.models.spec import ModelSpec
from biasvar.report import Report
from biasvar.rule import Verdict
from biasvar.words import quoted


@dataclass(frozen=True, eq=False)
class Job:
    """A table, and the options that every fitting command shares."""

    problem: Problem
    task: Task | None = None
    loss: str | None = None
    budget: float | None = None
    seed: int = 0
    jobs: int | None = None

    def diagnose(
        self,
        name: str,
        settings: Sequence[str] = (),
        *,
        noise: float | None = None,
        metric: str | None = None,
        quick: bool = False,
    ) -> Report:
        """Diagnose a model and, unless `quick`, try the remedies."""
        if quick and metric:
            raise InputError("--metric ranks the remedies, which --quick skips. Drop one of them.")
        problem = self.problem
        (model,), X, options = self._prepare([(name, settings)])
        options |= {"noise": noise, "test": problem.test}
        if quick:
            report = biasvar.diagnose(model, X, problem.y, **options)
        else:
            report = biasvar.improve(model, X, problem.y, metric=metric, **options)
        provenance = replace(
            report.provenance,
            model=f"{name} ({', '.join(settings)})" if settings else name,
            source=problem.source,
            column_kinds=problem.kinds,
        )
        remedies = tuple(
            replace(remedy, code=with_origin(remedy.code, name, settings, provenance.task))
            for remedy in report.remedies
        )
        notes = problem.notes + report.notes
        return replace(report, provenance=provenance, remedies=remedies, notes=notes)

    def curve(
        self,
        name: str,
        settings: Sequence[str] = (),
        *,
        param: str | None = None,
        values: Sequence[str] = (),
        folds: int | None = None,
        decompose: bool = False,
    ) -> ComplexityCurve:
        """Sweep a parameter. `values` are words, each a value or several parted by commas."""
        (model,), X, options = self._prepare([(name, settings)])
        swept = [literal(word) for word in _listed(values)] or None
        curve = biasvar.complexity_curve(
            model, X, self.problem.y, param, swept, folds, decompose, **options
        )
        return replace(curve, notes=curve.notes + self.problem.account())

    def compare(
        self, models: Sequence[str], settings: Sequence[str] = (), *, noise: float | None = None
    ) -> Comparison:
        """Compare models, each a name and any settings of its own, as in "tree max_depth=3"."""
        labels = _listed(models)
        if len(set(labels)) < max(len(labels), 2):
            raise InputError(f"--model got {quoted(labels)}. Name two or more different models.")
        words = [re.split(r"\s+(?=\w+=)", label) for label in labels]
        built, X, options = self._prepare([(name, [*settings, *own]) for name, *own in words])
        named = dict(zip(labels, built, strict=True))
        found = biasvar.compare(named, X, self.problem.y, noise=noise, **options)
        return replace(found, notes=found.notes + self.problem.account())

    def _prepare(
        self, named: list[tuple[str, Sequence[str]]]
    ) -> tuple[list[Any], Any, dict[str, Any]]:
        """Return the models, the features as they should get them, and the shared options."""
        problem, loss = self.problem, self.loss
        models = [model_from(*one, problem.y, self.task, loss) for one in named]
        if not any(is_imported(name) for name, _ in named):
            problem = problem.with_categoricals()
        elif self.task and not loss and not any(ModelSpec.of(model).task for model in models):
            # For a model that declares no task, only the loss can say which is meant.
            loss = ModelSpec.of(models[0]).default_loss(self.task)
        options = {"loss": loss, "budget": self.budget, "random_state": self.seed}
        return models, problem.X, options | {"n_jobs": self.jobs} | problem.row_options


def read(file: str, columns: Columns, reading: Reading | None, test: str | None = None) -> Problem:
    return read_problem(file, test=test, **vars(columns), **vars(reading or Reading()))


@contextmanager
def job_on(problem: Problem, fitting: Fitting | None) -> Iterator[Job]:
    options = asdict(fitting or Fitting())
    address = options.pop("scheduler")
    with on_cluster(address) if address else nullcontext(), partial_on_interrupt():
        try:
            yield Job(problem, **options)
        except BudgetError:
            if options["budget"] is None:  # so it was Ctrl-C that stopped the fitting
                raise KeyboardInterrupt from None
            raise


def standing(curve: ComplexityCurve) -> Verdict:
    """Say whether the model's own setting is too simple, too complex or as good as the best."""
    own = curve.current_index
    if own is None:
        return Verdict.UNCLEAR
    if curve.ties[own]:
        return Verdict.GOOD
    simpler = curve.order.index(own) < curve.order.index(curve.best_index)
    return Verdict.UNDERFIT if simpler else Verdict.OVERFIT


def _listed(words: Sequence[str]) -> list[str]:
    """Part words at their commas, except inside brackets."""
    parts = (part.strip() for word in words for part in re.split(r",(?![^(\[]*[)\]])", word))
    return [part for part in parts if part]
