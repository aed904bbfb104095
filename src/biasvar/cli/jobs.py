"""What the commands that fit on a table share: their checks, their options and their report."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

import biasvar
from biasvar.checks.run import CODES
from biasvar.cli.inputs import (
    Problem,
    demo_problem,
    is_imported,
    model_from,
    read_problem,
    with_origin,
)
from biasvar.cli.options import Columns, Fitting, Model, Reading
from biasvar.cli.output import check_outputs, deliver
from biasvar.data.target import Task, infer_task
from biasvar.estimate import Result
from biasvar.exceptions import BudgetError, InputError, suggest
from biasvar.fitting.cluster import on_cluster
from biasvar.fitting.parallel import partial_on_interrupt
from biasvar.losses import get_loss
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
    fitting: Fitting

    def diagnose(
        self,
        name: str,
        settings: tuple[str, ...] = (),
        *,
        noise: float | None = None,
        quick: bool = False,
        keep_family: bool = False,
    ) -> Report:
        """Diagnose a model and, unless `quick`, try the remedies."""
        if quick and keep_family:
            raise InputError("--keep-family limits the remedies, which --quick skips. Drop one.")
        choice = Model(model=name, set=settings)
        (model,), X, y, options = self.prepare([choice])
        options |= {"noise": noise, "test": self.problem.test}
        if quick:
            report = biasvar.diagnose(model, X, y, **options)
        else:
            report = biasvar.improve(model, X, y, keep_family=keep_family, **options)
        remedies = tuple(
            with_origin(one, choice, report.provenance.task) for one in report.remedies
        )
        label = f"{name} ({', '.join(settings)})" if settings else name
        return self._with_source(replace(report, remedies=remedies), label)

    def diagnose_predictions(self, noise: float | None) -> Report:
        """Diagnose a trained model. The columns set aside are the split, then its predictions."""
        problem, X = self.problem, _with_categoricals(self.problem.X)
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
            *((X.iloc[rows], problem.y.iloc[rows]) for rows in sets.values()),
            noise=noise,
            row_numbers=sets,
            **options,
        )
        return self._with_source(report, f"The model behind {quoted(given.columns)}")

    def prepare(self, choices: Collection[Model]) -> tuple[list[Any], Any, Any, dict[str, Any]]:
        """Return the models, the features as they should get them, the target and the options."""
        X, y, task = self.problem.X, self.problem.y, self.fitting.task
        imported = [is_imported(choice) for choice in choices]
        named_task = None if all(imported) else task or self._implied_task()
        models = [model_from(c, task if is_imported(c) else named_task) for c in choices]
        options = self._options() | self.problem.row_options
        if task and not any(ModelSpec.of(model).task for model in models):
            # For a model that declares no task, only the loss can say which is meant.
            options.setdefault("loss", ModelSpec.of(models[0]).default_loss(task))
        return models, X if any(imported) else _with_categoricals(X), y, options

    def with_account(self, result: Any) -> Any:
        """Say what was read, in the notes of a result that has no provenance."""
        return replace(result, notes=result.notes + self.problem.account())

    def deliver(self, result: Result, verdicts: Iterable[str]) -> int:
        """Print and save the result, and return the exit status."""
        return deliver(result, self.fitting.out, verdicts, self.fitting.fail_on)

    def _implied_task(self) -> Task:
        if self.fitting.loss is None:
            return infer_task(self.problem.y, self.problem.X)
        return "regression" if get_loss(self.fitting.loss).output == "values" else "classification"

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

    def _with_source(self, report: Report, model: str) -> Report:
        problem = self.problem
        provenance = replace(
            report.provenance, model=model, source=problem.source, column_kinds=problem.kinds
        )
        return replace(report, provenance=provenance, notes=problem.notes + report.notes)


@contextmanager
def job_on(
    fitting: Fitting | None,
    file: str | None = None,
    columns: Columns | None = None,
    reading: Reading | None = None,
    test: str | None = None,
    aside: Sequence[str] = (),
) -> Iterator[Job]:
    """Check the options, read the table or else the demo's, and yield a job on it.

    Its fits run on any cluster, and stop with a partial result on Ctrl-C.
    """
    fitting = fitting or Fitting()
    check_outputs(fitting.out, file, test)
    _check_codes(fitting)
    if file is None or columns is None:
        problem = demo_problem()
    else:
        form = asdict(reading or Reading())
        problem = read_problem(file, test=test, aside=aside, **asdict(columns), **form)
    cluster = on_cluster(fitting.scheduler) if fitting.scheduler else nullcontext()
    with cluster, partial_on_interrupt():
        try:
            yield Job(problem, fitting)
        except BudgetError:
            if fitting.budget is None:  # so it was Ctrl-C that stopped the fitting
                raise KeyboardInterrupt from None
            raise


def _check_codes(fitting: Fitting) -> None:
    """Refuse a misspelt verdict or finding code, on which a gate would never close."""
    for flag, given, known in (
        ("--fail-on", fitting.fail_on, [*map(str, Verdict), *CODES]),
        ("--ignore", fitting.ignore, list(CODES)),
    ):
        if unknown := [word for word in given if word not in known]:
            raise InputError(f"{flag} got {unknown[0]!r}. {suggest(unknown[0], known)}")
    if both := [code for code in fitting.fail_on if code in fitting.ignore]:
        raise InputError(f"{both[0]} is named by both --fail-on and --ignore. Drop one.")


def _with_categoricals(X: pd.DataFrame) -> pd.DataFrame:
    """Code the words once, where every fit of a named model would hash them again."""
    words = [name for name, dtype in X.dtypes.items() if dtype == "str"]
    return X.astype(dict.fromkeys(words, "category")) if words else X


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
