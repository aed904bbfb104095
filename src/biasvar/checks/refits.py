"""Refits of the user's model on a capped part of the table."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from biasvar.data.dataset import Dataset
from biasvar.decomposition.measurement import Measurement
from biasvar.estimate import Array, Estimate
from biasvar.exceptions import BiasvarError, describe
from biasvar.fitting.context import Context
from biasvar.fitting.worker import Fit, Outcome
from biasvar.models.spec import ModelSpec
from biasvar.models.training import Procedure, fit_and_predict
from biasvar.resampling.splits import Fold, make_folds

REFIT_ROWS = 6000
"""Enough to show a fifth more error, and few enough to add little on a large table."""
NO_TIME = "The budget ran out before the model could be refitted."


class Skipped(BiasvarError):
    """A check cannot run. The message says why."""


@dataclass(frozen=True, eq=False)
class Contrast:
    """Draws of the error under a stricter test and under a kinder one, from `rows` rows."""

    strict: Array
    kind: Array
    rows: int

    def worse(self, ratio: float, sure: float = 0.95) -> bool:
        """Say whether the strict error is `ratio` times the kind one, and surely above it."""
        above = np.mean(self.strict[1:] > self.kind[1:]) >= sure
        return bool(above and self.strict[0] > ratio * self.kind[0])

    def estimates(self) -> tuple[Estimate, Estimate]:
        return Estimate.from_draws(self.strict), Estimate.from_draws(self.kind)


def narrowed(context: Context, rows: Array, **changes: Any) -> Context:
    """Return the context of some rows. `changes` give fields of the dataset for those rows."""
    data = context.data
    fields: dict[str, Any] = {
        name: None if (values := getattr(data, name)) is None else values[rows]
        for name in ("y", "weights", "fit_weights", "groups", "copies", "time", "positions")
    }
    fields |= {"X": data.features(rows), "units": pd.factorize(data.units[rows])[0]}
    return replace(context, data=replace(data, **(fields | changes)))


def run(context: Context, data: Dataset, fits: Sequence[Fit]) -> list[Outcome]:
    """Run fits that are of no use unless all succeed."""
    if not context.runner.remaining:
        raise Skipped(NO_TIME)
    outcomes = context.runner.run(data, fits, "Checking the findings")
    for outcome in outcomes:
        if outcome.error is not None:
            raise Skipped(f"A refit of the model raised {describe(outcome.error)}")
        if not outcome.ok:
            raise Skipped(NO_TIME)
        if not all(np.isfinite(predicted).all() for predicted in outcome.predictions):
            raise Skipped("A refit of the model predicted NaN or infinity.")
    return outcomes


def refit(
    context: Context,
    spec: ModelSpec,
    folds: Sequence[Fold] | None = None,
    procedure: Procedure = fit_and_predict,
) -> tuple[Array, Array]:
    """Return the validation rows of the folds, by default the usual ones, and their losses."""
    folds = folds or make_folds(context.data, context.random_state)
    fits = [
        Fit(spec, fold.train, (fold.test,), context.loss.output, context.random_state, procedure)
        for fold in folds
    ]
    predictions = np.concatenate([o.predictions[0] for o in run(context, context.data, fits)])
    rows = np.concatenate([fold.test for fold in folds])
    return rows, context.loss.score(context.data.y[rows], predictions)


def usual_losses(found: Measurement, rows: Array) -> tuple[Array, Array]:
    """Return what `refit` would on the sorted `rows`, with no fit if they are the whole table."""
    if len(rows) == len(found.context.data):
        return found.rows, found.by_size[1][0]
    return refit(narrowed(found.context, rows), found.spec)
