"""`data-mismatch` and `dev-overfit`: why the error on the test rows differs, and the ladder."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from biasvar.checks.association import shift
from biasvar.checks.base import Check, Skipped, listed, needs_test_rows
from biasvar.checks.columns import Column, read_columns
from biasvar.checks.evidence import Evidence
from biasvar.checks.refits import REFIT_ROWS, Contrast, folds_within, refit
from biasvar.checks.time import find_clock
from biasvar.data.dataset import Dataset
from biasvar.estimate import Array, Estimate, figure
from biasvar.finding import Finding
from biasvar.resampling.bootstrap import Resampler, make_buckets

BY_CHANCE = 0.01
"""For all the columns together."""
LEAST_DISTANCE = 0.08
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
        test, usual = self.errors.strict[0], self.errors.lenient[0]
        return self.own_error is not None and test - self.own_error > RECOVERED * (test - usual)

    @property
    def dev_overfit(self) -> bool:
        return self.worse and not self.shifts and not self.another_rule


def _needs_rows_from_elsewhere(evidence: Evidence) -> str | None:
    return None if evidence.spec is None else needs_test_rows(evidence)


def data_mismatch(evidence: Evidence) -> Finding | None:
    found = _test_mismatch(evidence) if evidence.test else None
    return found or (_validation_mismatch(evidence) if evidence.spec is None else None)


def _validation_mismatch(evidence: Evidence) -> Finding | None:
    """A model that came fitted came with a split that may not have been random."""
    data, (fold,) = evidence.data, evidence.folds
    if data.groups is not None:  # groups differ by nature
        return None
    training = data.subset(evidence.rng(7).permutation(fold.train)[:REFIT_ROWS])
    if not (shifts := _shifts(evidence, training, None)):
        return None
    return Finding(
        DATA_MISMATCH.code,
        f"The validation rows differ from the training rows in {listed(list(shifts))}. Some of the "
        "gap between their errors may come from that, and not from variance.",
        "Hold out some of the training source as the validation rows, and pass these as test rows. "
        "The ladder then tells variance from mismatch.",
        {"shifted": list(shifts), "distances": list(shifts.values())},
    )


def _test_mismatch(evidence: Evidence) -> Finding | None:
    mismatch = evidence.once(measure_mismatch)
    if not (mismatch.shifts or mismatch.another_rule):
        return None
    shifted = {"shifted": list(mismatch.shifts), "distances": list(mismatch.shifts.values())}
    step = "Train on rows like the test rows: collect some, or give more weight to those you have."
    if mismatch.shifts:
        others = "training" if evidence.spec else "validation"
        seen = f"The test rows differ from the {others} rows in {listed(list(mismatch.shifts))}."
    else:
        seen = (
            "The test rows look like the training rows, but their target follows another rule: "
            f"refitted on them, the model reaches {figure(mismatch.own_error or 0)}."
        )
        step = "Check that the target is defined alike in both. Train on rows from the same source."
    if not mismatch.worse:
        step = (
            "The error has not clearly suffered. Check that the difference is meant, and watch it."
        )
    return Finding(
        DATA_MISMATCH.code,
        f"{seen} {_errors(mismatch)}",
        step,
        shifted | mismatch.errors.figures("test_error", "validation_error"),
    )


def dev_overfit(evidence: Evidence) -> Finding | None:
    mismatch = evidence.once(measure_mismatch)
    if not mismatch.dev_overfit:
        return None
    chosen_on = "these training rows, which makes their validation error"
    cure = (
        "Put selection and tuning inside the model, as a Pipeline or a GridSearchCV, so that each "
        "fold repeats them."
    )
    if evidence.spec is None:
        chosen_on, cure = "the validation rows, which makes their error", "Validate on fresh rows."
    return Finding(
        DEV_OVERFIT.code,
        f"{_errors(mismatch)} No column differs, so the likely cause is that features or settings "
        f"were chosen on {chosen_on} too good.",
        f"Trust the test error. {cure} If nothing was chosen that way, check the test labels.",
        mismatch.errors.figures("test_error", "validation_error"),
    )


def _errors(mismatch: Mismatch) -> str:
    test, usual = Estimate.from_draws(mismatch.errors.strict), mismatch.errors.lenient[0]
    return f"The test error is {test}, against {figure(usual)} in validation."


def measure_mismatch(evidence: Evidence) -> Mismatch:
    context, test, parts, losses = evidence.context, evidence.test, evidence.parts, evidence.losses
    assert test is not None and parts is not None
    rows, seed = np.arange(len(test.data)), context.random_state
    # Another seed, since these rows' sampling error is independent of the training rows'.
    resampler = Resampler(make_buckets(test.data.units, None, seed), None, seed + 1)
    test_error = resampler.mean(rows, context.loss.score(test.data.y, test.predictions))
    # The test rows have no weights, so neither must the error that they are set against.
    unweighted = losses.mean() / (evidence.data.mean(losses, evidence.rows) or 1)
    errors = Contrast(test_error, unweighted * parts.error, len(rows))
    # The folds' own error is the higher, and owes nothing to extrapolation.
    in_folds = unweighted * context.resampler.mean(evidence.rows, losses)
    worse = replace(errors, lenient=in_folds).worse(WORSE, SURE)
    shifts, own_error = _shifts(evidence, test.data, test.predictions), None
    can_refit = evidence.spec is not None and not evidence.spec.pairwise
    if worse and not shifts and len(rows) >= FEWEST_TO_REFIT and can_refit:
        on_test = replace(evidence, context=replace(context, data=test.data, gap=0))
        with suppress(Skipped):  # too few rows for this model, or no time; the gap still stands
            folds = folds_within(on_test.context, rows[:REFIT_ROWS])
            own_error = float(refit(on_test, folds)[1].mean())
    return Mismatch(shifts, errors, worse, own_error)


def _shifts(evidence: Evidence, test: Dataset, predictions: Array | None) -> dict[str, float]:
    """Return what is distributed differently in other rows than in the validation rows."""
    pairs = _column_bins(evidence, test)
    rows, classes = evidence.validated, evidence.data.classes is not None
    if classes:
        pairs["the target"] = evidence.data.y[rows], test.y
    else:
        pairs["the target"] = _bins(evidence.targets(rows)[:, 0], evidence.as_matrix(test.y)[:, 0])
    if predictions is not None and not pairs.keys() - {"the target"}:
        # Without columns, the kind of row shows in what the model says of it.
        own, theirs = evidence.predictions[evidence.entries], predictions
        pairs["the predictions"] = (
            (own.argmax(axis=1), theirs.argmax(axis=1))
            if classes
            else _bins(evidence.as_matrix(own)[:, 0], evidence.as_matrix(theirs)[:, 0])
        )
    folds = []
    if evidence.data.groups is not None or evidence.data.time is not None:
        folds = [np.isin(rows, fold.test) for fold in evidence.folds]
    shifts = {}
    for name, (own, theirs) in pairs.items():
        distance, p_value = shift(own, theirs)
        if p_value < BY_CHANCE / len(pairs) and distance > LEAST_DISTANCE:
            usual = [shift(own[fold], own[~fold])[0] for fold in folds if 0 < fold.mean() < 1]
            if distance > min(BETWEEN_FOLDS * max(usual, default=0), 0.95):
                shifts[name] = distance
    return dict(sorted(shifts.items(), key=lambda item: -item[1]))


def _column_bins(evidence: Evidence, test: Dataset) -> dict[str, tuple[Array, Array]]:
    """Clocks and identifiers are left out: new rows are bound to have new ones."""
    columns, clock = evidence.validated_columns, evidence.once(find_clock)
    if not columns:
        return {}
    places = np.array([column.place for column in columns])
    theirs = read_columns(test, np.arange(min(len(test), REFIT_ROWS)), places)
    return {
        own.title: _bins(own.cells, other.cells)
        for own, other in zip(columns, theirs, strict=True)
        if not (own.named_as_identifier or (clock and clock.place == own.place))
    }


def _bins(own: Any, theirs: Any) -> tuple[Array, Array]:
    """Bin both sets together: bins cut to fit one would make the other look uneven."""
    cells = pd.concat([pd.Series(own), pd.Series(theirs)], ignore_index=True)
    bins = Column("", 0, cells, np.arange(len(cells))).bins
    return bins[: len(own)], bins[len(own) :]


DATA_MISMATCH = Check("data-mismatch", data_mismatch, (_needs_rows_from_elsewhere,))
DEV_OVERFIT = Check("dev-overfit", dev_overfit, (needs_test_rows,))
