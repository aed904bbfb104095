"""What each command does with a table, short of showing it."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

import biasvar
from biasvar.checks.run import CODES
from biasvar.cli.inputs import Problem, read_problem
from biasvar.cli.model_names import is_imported, literal, model_from, with_origin
from biasvar.cli.options import Columns, Fitting, Reading
from biasvar.comparison import Comparison
from biasvar.curves.complexity_result import ComplexityCurve
from biasvar.exceptions import BudgetError, InputError, suggest
from biasvar.fitting.cluster import on_cluster
from biasvar.fitting.parallel import partial_on_interrupt
from biasvar.models.spec import ModelSpec
from biasvar.report import Report
from biasvar.rule import Verdict
from biasvar.words import quoted

SETS = {
    "train": ("train", "training"),
    "validation": ("validation", "valid", "val", "dev", "eval", "holdout"),
    "test": ("test", "testing"),
}
"""The words that a --split column may hold for each set."""


@dataclass(frozen=True, eq=False)
class Job:
    """A table, and the options that every fitting command shares."""

    problem: Problem
    fitting: Fitting = field(default_factory=Fitting)

    def diagnose(
        self,
        name: str,
        settings: Sequence[str] = (),
        *,
        noise: float | None = None,
        quick: bool = False,
        keep_family: bool = False,
    ) -> Report:
        """Diagnose a model and, unless `quick`, try the remedies."""
        if quick and keep_family:
            raise InputError("--keep-family limits the remedies, which --quick skips. Drop one.")
        (model,), X, options = self._prepare([(name, settings)])
        y, options = self.problem.y, options | {"noise": noise, "test": self.problem.test}
        if quick:
            report = biasvar.diagnose(model, X, y, **options)
        else:
            report = biasvar.improve(model, X, y, keep_family=keep_family, **options)
        task = report.provenance.task
        remedies = tuple(with_origin(remedy, name, settings, task) for remedy in report.remedies)
        label = f"{name} ({', '.join(settings)})" if settings else name
        return self._with_source(replace(report, remedies=remedies), label)

    def diagnose_predictions(self, *, noise: float | None = None) -> Report:
        """Diagnose a trained model. The columns set aside are the split, then its predictions."""
        problem = self.problem.with_categoricals()
        given = problem.aside.iloc[:, 1:]
        predicted = given.iloc[:, 0] if given.shape[1] == 1 else given
        sets = _sets(problem.aside.iloc[:, 0])
        options = self._options()
        if self.fitting.task:
            options.setdefault("loss", _usual_loss(self.fitting.task, given))
        for name, values in problem.row_options.items():
            options[name] = {part: values.iloc[rows] for part, rows in sets.items()}
        report = biasvar.diagnose_fitted(
            {part: predicted.iloc[rows] for part, rows in sets.items()},
            *((problem.X.iloc[rows], problem.y.iloc[rows]) for rows in sets.values()),
            noise=noise,
            row_numbers=sets,
            **options,
        )
        return self._with_source(report, f"The model behind {quoted(given.columns)}")

    def curve(
        self,
        name: str,
        settings: Sequence[str] = (),
        *,
        param: str | None = None,
        values: Sequence[str] = (),
        decompose: bool = False,
    ) -> ComplexityCurve:
        """Sweep a parameter. `values` are words, each a value or several parted by commas."""
        (model,), X, options = self._prepare([(name, settings)])
        swept = [literal(word) for word in _listed(values)] or None
        curve = biasvar.complexity_curve(
            model, X, self.problem.y, param, swept, decompose=decompose, **options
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
        comparison = biasvar.compare(named, X, self.problem.y, noise=noise, **options)
        return replace(comparison, notes=comparison.notes + self.problem.account())

    def _options(self) -> dict[str, Any]:
        fitting = self.fitting
        options = {
            "loss": fitting.loss,
            "metric": fitting.metric,
            "cv": fitting.folds,
            "gap": fitting.gap or None,
            "ignore": fitting.ignore,
            "budget": fitting.budget,
            "random_state": fitting.seed,
            "n_jobs": fitting.jobs,
        }
        return {name: value for name, value in options.items() if value is not None}

    def _prepare(
        self, named: list[tuple[str, Sequence[str]]]
    ) -> tuple[list[Any], Any, dict[str, Any]]:
        """Return the models, the features as they should get them, and the shared options."""
        problem, task, loss = self.problem, self.fitting.task, self.fitting.loss
        models = [model_from(*one, problem.X, problem.y, task, loss) for one in named]
        options = self._options() | problem.row_options
        if not any(is_imported(name) for name, _ in named):
            problem = problem.with_categoricals()
        elif task and not loss and not any(ModelSpec.of(model).task for model in models):
            # For a model that declares no task, only the loss can say which is meant.
            options["loss"] = ModelSpec.of(models[0]).default_loss(task)
        return models, problem.X, options

    def _with_source(self, report: Report, model: str) -> Report:
        problem = self.problem
        provenance = replace(
            report.provenance, model=model, source=problem.source, column_kinds=problem.kinds
        )
        return replace(report, provenance=provenance, notes=problem.notes + report.notes)


def check_codes(fail_on: Sequence[str], fitting: Fitting | None) -> None:
    """Refuse a misspelt verdict or finding code, on which a gate would never close."""
    ignored = fitting.ignore if fitting else []
    for flag, given, known in (
        ("--fail-on", fail_on, [*map(str, Verdict), *CODES]),
        ("--ignore", ignored, list(CODES)),
    ):
        if unknown := [word for word in given if word not in known]:
            raise InputError(f"{flag} got {unknown[0]!r}. {suggest(unknown[0], known)}")
    if both := [code for code in fail_on if code in ignored]:
        raise InputError(f"{both[0]} is named by both --fail-on and --ignore. Drop one.")


def read(file: str, columns: Columns, reading: Reading | None, **more: Any) -> Problem:
    return read_problem(file, **asdict(columns), **asdict(reading or Reading()), **more)


@contextmanager
def job_on(problem: Problem, fitting: Fitting | None) -> Iterator[Job]:
    """Yield a job whose fits run on any cluster, and stop with a partial result on Ctrl-C."""
    fitting = fitting or Fitting()
    cluster = on_cluster(fitting.scheduler) if fitting.scheduler else nullcontext()
    with cluster, partial_on_interrupt():
        try:
            yield Job(problem, fitting)
        except BudgetError:
            if fitting.budget is None:  # so it was Ctrl-C that stopped the fitting
                raise KeyboardInterrupt from None
            raise


def _sets(split: pd.Series) -> dict[str, np.ndarray]:
    """Return the positions of each set's rows. With no validation rows, the test rows validate."""
    words = split.astype("string").str.strip().str.lower().fillna("")
    sets = {name: np.flatnonzero(words.isin(spellings)) for name, spellings in SETS.items()}
    advice = "Mark each row as train, validation or test."
    if others := sorted(set(words).difference(*SETS.values())):
        raise InputError(f"The --split column {split.name!r} holds {quoted(others)}. {advice}")
    held_out = [rows for rows in (sets["validation"], sets["test"]) if len(rows)]
    if not (len(sets["train"]) and held_out):
        missing = "held-out" if len(sets["train"]) else "training"
        raise InputError(f"The --split column {split.name!r} marks no {missing} rows. {advice}")
    return dict(zip(SETS, [sets["train"], *held_out], strict=False))


def _usual_loss(task: str, predictions: pd.DataFrame) -> str:
    if task == "regression":
        return "squared"
    numbers = predictions.apply(pd.to_numeric, errors="coerce").astype(float)
    return "brier" if ((numbers >= 0) & (numbers <= 1)).all(axis=None) else "zero_one"


def _listed(words: Sequence[str]) -> list[str]:
    """Part words at their commas, except inside brackets."""
    parts = (part.strip() for word in words for part in re.split(r",(?![^(\[]*[)\]])", word))
    return [part for part in parts if part]
