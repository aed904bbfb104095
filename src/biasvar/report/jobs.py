"""What each command does with a table, short of showing it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import biasvar
from biasvar.data.target import Task
from biasvar.errors import InputError
from biasvar.models.recipe import Recipe
from biasvar.report.model_names import is_imported, model_from
from biasvar.report.problem import Problem
from biasvar.report.report import Report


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
        (model,), X, options = self._prepare({name: settings})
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
        return replace(report, provenance=provenance, notes=problem.notes + report.notes)

    def _prepare(self, named: dict[str, Sequence[str]]) -> tuple[list[Any], Any, dict[str, Any]]:
        """Return the models, the features as they should get them, and the shared options."""
        problem, loss = self.problem, self.loss
        models = [model_from(*one, problem.y, self.task, loss) for one in named.items()]
        if not any(map(is_imported, named)):
            problem = problem.with_categoricals()
        elif self.task and not loss and not any(Recipe.of(model).task for model in models):
            # For a model that declares no task, only the loss can say which is meant.
            loss = Recipe.of(models[0]).default_loss(self.task)
        options = {"loss": loss, "budget": self.budget, "random_state": self.seed}
        return models, problem.X, options | {"n_jobs": self.jobs} | problem.row_options
