"""How the test rows differ from the training rows, and how many are copies of them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from biasvar.checks.clocks import find_clock
from biasvar.checks.columns import Column, read_columns
from biasvar.checks.groups import IDENTIFIERS
from biasvar.checks.holdout import Scored
from biasvar.checks.refits import REFIT_ROWS, Contrast, Skipped, narrowed, refit
from biasvar.checks.samples import Samples
from biasvar.checks.shift import shift
from biasvar.data.dataset import Dataset
from biasvar.data.duplicates import comparable
from biasvar.data.frames import row_hashes
from biasvar.estimate import Array
from biasvar.resampling.splits import make_folds

BY_CHANCE = 0.01
"""For all the columns together."""
FELT = 0.08
"""The least total variation distance: about that of moving a normal column by a fifth of its sd."""
BETWEEN_FOLDS = 1.5
"""Groups and periods differ by nature, so a shift must exceed that of any fold by this factor."""
WORSE, SURE = 1.15, 0.99
RECOVERED = 0.7
"""The share of the gap that refitting on the test rows must close to show another rule there."""
FEWEST_TO_REFIT = 40


@dataclass(frozen=True, eq=False)
class Mismatch:
    """The test rows beside the training rows.

    Attributes
    ----------
    shifts
        The distance of each thing that is distributed differently, the largest first.
    errors, worse
        The test error against the reported one, and whether it is clearly higher.
    own_error
        Where only the error differs: the model's error when cross-validated on the test rows.
    """

    shifts: dict[str, float]
    errors: Contrast
    worse: bool
    own_error: float | None = None

    @property
    def another_rule(self) -> bool:
        test, usual = self.errors.strict[0], self.errors.kind[0]
        return self.own_error is not None and test - self.own_error > RECOVERED * (test - usual)


def probe_mismatch(samples: Samples, scored: Scored) -> Mismatch:
    found, test = samples.assessment.found, scored.data
    losses = found.by_size[1][0]
    # The test rows have no weights, so neither must the error that they are set against.
    unweighted = losses.mean() / (samples.data.mean(losses, found.rows) or 1)
    errors = Contrast(scored.error, unweighted * samples.assessment.parts.error, len(test))
    # The folds' own error is the higher, and owes nothing to extrapolation.
    worse = replace(errors, kind=unweighted * found.draws(losses)).worse(WORSE, SURE)
    mismatch = Mismatch(_shifts(samples, scored), errors, worse)
    if mismatch.shifts or not mismatch.worse or len(test) < FEWEST_TO_REFIT:
        return mismatch
    context = narrowed(replace(found.context, data=test), np.arange(min(len(test), REFIT_ROWS)))
    try:
        losses = refit(context, found.spec, make_folds(context.data, context.random_state))[1]
    except Skipped:  # too few rows for this model, or no time; the gap itself still stands
        return mismatch
    return replace(mismatch, own_error=float(losses.mean()))


def copied_test_rows(data: Dataset, test: Dataset) -> int:
    """Count the test rows that repeat a training row, if far more do than chance would explain."""
    own, theirs = (row_hashes(comparable(rows.X)) ^ row_hashes(rows.y) for rows in (data, test))
    by_chance = pd.Series(own).duplicated(keep=False).mean() if data.copies is None else 0.0
    copied = int(pd.Series(theirs).isin(own).sum())
    expected = by_chance * len(test)
    return copied if copied > 1.5 * expected + 3 * np.sqrt(expected) + 0.01 * len(test) else 0


def _shifts(samples: Samples, scored: Scored) -> dict[str, float]:
    found, test = samples.assessment.found, scored.data
    pairs = _column_bins(samples, test)
    rows, classes = samples.validated, samples.data.classes is not None
    if classes:
        pairs["the target"] = samples.data.y[rows], test.y
    else:
        pairs["the target"] = _bins(samples.targets(rows)[:, 0], samples.as_matrix(test.y)[:, 0])
    if not pairs.keys() - {"the target"}:
        # Without columns, the kind of row shows in what the model says of it.
        own, theirs = found.predictions[samples.entries], scored.predictions
        pairs["the predictions"] = (
            (own.argmax(axis=1), theirs.argmax(axis=1))
            if classes
            else _bins(samples.as_matrix(own)[:, 0], samples.as_matrix(theirs)[:, 0])
        )
    folds = []
    if samples.data.groups is not None or samples.data.time is not None:
        folds = [np.isin(rows, trial.fold.test) for trial in found.folds]
    shifts = {}
    for name, (own, theirs) in pairs.items():
        distance, chance = shift(own, theirs)
        if chance < BY_CHANCE / len(pairs) and distance > FELT:
            usual = [shift(own[fold], own[~fold])[0] for fold in folds if 0 < fold.mean() < 1]
            if distance > min(BETWEEN_FOLDS * max(usual, default=0), 0.95):
                shifts[name] = distance
    return dict(sorted(shifts.items(), key=lambda item: -item[1]))


def _column_bins(samples: Samples, test: Dataset) -> dict[str, tuple[Array, Array]]:
    """Clocks and identifiers are left out: new rows are bound to have new ones."""
    try:
        columns, clock = samples.validated_columns, find_clock(samples)
    except Skipped:
        return {}
    places = np.array([column.place for column in columns])
    theirs = read_columns(test.X, np.arange(min(len(test), REFIT_ROWS)), places)
    return {
        own.title: _bins(own.cells, other.cells)
        for own, other in zip(columns, theirs, strict=True)
        if not (own.words & IDENTIFIERS or (clock and clock.place == own.place))
    }


def _bins(own: Any, theirs: Any) -> tuple[Array, Array]:
    """Bin both sets together: bins cut to fit one would make the other look uneven."""
    cells = pd.concat([pd.Series(own), pd.Series(theirs)], ignore_index=True)
    bins = Column("", 0, cells).bins
    return bins[: len(own)], bins[len(own) :]
