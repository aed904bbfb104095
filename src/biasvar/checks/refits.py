"""Refits of the user's model under other splits, on a capped part of the table."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from biasvar.checks.base import Evidence, Skipped
from biasvar.estimate import Array, Estimate, figure
from biasvar.exceptions import InputError, without_cells
from biasvar.fitting.context import Context
from biasvar.fitting.predictions import Predictor, Request, fit_predict
from biasvar.models.spec import ModelSpec
from biasvar.resampling.bootstrap import Resampler, make_buckets
from biasvar.resampling.splits import Fold, make_folds

REFIT_ROWS = 6000
"""Enough to show a fifth more error, and few enough to add little on a large table."""
MOST_GIVEN_FOLDS = 10
RANDOM_FOLDS = 2
"""Random folds are alike, so a few of them measure the error on a sample well enough."""
FLATTERING = 1.2
"""How many times larger the error must be under a stricter split."""


@dataclass(frozen=True, eq=False)
class Contrast:
    """Draws of the error under a stricter test and under a more lenient one, from `rows` rows."""

    strict: Array
    lenient: Array
    rows: int

    def worse(self, ratio: float = FLATTERING, sure: float = 0.95) -> bool:
        """Say whether the strict error is `ratio` times the lenient one, and surely above it."""
        above = np.mean(self.strict[1:] > self.lenient[1:]) >= sure
        return bool(above and self.strict[0] > ratio * self.lenient[0])

    def in_words(self, evidence: Evidence) -> str:
        """Write "the error is X, not Y". Both come from folds, so Y is not the report's figure."""
        whose = f" of {evidence.name}" if evidence.name else ""
        sample = f" of {self.rows:,} sampled rows" if self.rows < len(evidence.data) else ""
        return (
            f"the error{whose} is {Estimate.from_draws(self.strict)}, not "
            f"{figure(self.lenient[0])} as in the usual folds{sample}"
        )

    def figures(self, strict_name: str, lenient_name: str) -> dict[str, Any]:
        """Return both errors as a finding's evidence."""
        strict = Estimate.from_draws(self.strict)
        return {
            strict_name: strict.value,
            f"{strict_name}_interval": [strict.low, strict.high],
            lenient_name: float(self.lenient[0]),
            "rows_used": self.rows,
        }


def predict_folds(
    context: Context, spec: ModelSpec, folds: Sequence[Fold], predictor: Predictor | None = None
) -> Array:
    """Return the predictions for the folds' validation rows, or skip the check if a fit fails."""
    form = context.loss.output
    requests = {
        index: Request(spec, fold.train, fold.test, forms=(form,), predictor=predictor)
        for index, fold in enumerate(folds)
    }
    found = fit_predict(context, requests, "Checking the findings")
    for error in found.errors.values():
        raise Skipped(f"A refit of the model raised {without_cells(error)}")
    if len(found) < len(folds):
        raise Skipped("The budget ran out before the model could be refitted.")
    return found.joined(requests)[form]


def refit(
    evidence: Evidence, folds: Sequence[Fold], predictor: Predictor | None = None
) -> tuple[Array, Array]:
    """Return the validation rows of the folds, and the refitted model's losses on them."""
    assert evidence.spec is not None
    predictions = predict_folds(evidence.context, evidence.spec, folds, predictor)
    rows = np.concatenate([fold.test for fold in folds])
    return rows, evidence.context.loss.score(evidence.data.y[rows], predictions)


def folds_within(context: Context, rows: Array, **structure: Array) -> list[Fold]:
    """Split some of the rows. `structure` replaces the whole table's groups, units or time."""
    data = replace(context.data, **structure)  # type: ignore[arg-type]
    taken: dict[str, Any] = {
        name: values[rows]
        for name in ("y", "weights", "groups", "time")
        if (values := getattr(data, name)) is not None
    }
    part = replace(data, X=None, units=pd.factorize(data.units[rows])[0], **taken)
    try:
        folds = make_folds(part, context.random_state, gap=context.gap)
    except InputError as error:
        raise Skipped("Too few rows or groups are left to train on under that split.") from error
    return [Fold(rows[fold.train], rows[fold.test]) for fold in folds]


def usual_losses(evidence: Evidence, rows: Array) -> tuple[Array, Array]:
    """Cross-validate on `rows` as the report did, with no new fit if they are the whole table."""
    if len(rows) == len(evidence.data):
        return evidence.rows, evidence.losses
    given = [
        Fold(fold.train[np.isin(fold.train, rows)], fold.test[np.isin(fold.test, rows)])
        for fold in evidence.context.given_folds[:MOST_GIVEN_FOLDS]
    ]
    if usable := [fold for fold in given if len(fold.train) and len(fold.test)]:
        return refit(evidence, usable)
    folds = folds_within(evidence.context, rows)
    return refit(evidence, folds[:RANDOM_FOLDS] if evidence.data.time is None else folds)


def under_stricter_split(evidence: Evidence, rows: Array, **structure: Array) -> Contrast:
    """Set the error on `rows` under other groups or time against the error as they were split."""
    context, data = evidence.context, evidence.data
    units, time = structure.get("units", data.units), structure.get("time", data.time)
    seed = context.random_state
    mean = Resampler(make_buckets(units, time, seed), data.weights, seed).mean
    strict = mean(*refit(evidence, folds_within(context, rows, **structure)))
    return Contrast(strict, mean(*usual_losses(evidence, rows)), len(rows))
