"""The user's test rows: their error, and why it differs (`data-mismatch` and `dev-overfit`)."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from biasvar.checks.base import Evidence, Predicted, Skipped, check, listed
from biasvar.checks.columns import Column, read_columns
from biasvar.checks.refits import REFIT_ROWS, Contrast, folds_within, predict_folds, refit
from biasvar.checks.time import find_clock
from biasvar.data import frames
from biasvar.data.dataset import Dataset, usable_rows
from biasvar.data.fitted_inputs import class_positions, read_pair, with_outputs
from biasvar.data.target import encode_values
from biasvar.estimate import Array, Estimate, figure
from biasvar.exceptions import InputError
from biasvar.finding import Finding
from biasvar.fitting.context import Context
from biasvar.models.offsets import offset_columns
from biasvar.models.spec import ModelSpec
from biasvar.models.training import Forms, TrainingSet, fit, predict_forms
from biasvar.resampling.bootstrap import Resampler, make_buckets
from biasvar.resampling.splits import (
    MAX_TRAINING_ROWS,
    MAX_VALIDATION_ROWS,
    Fold,
    generator,
    in_fitting_order,
    sample,
)
from biasvar.words import counted, option

FEWEST_TEST_ROWS = 10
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
FEWEST_EXPECTED = 5
"""Neighbouring bins are merged until the smaller set expects about this many rows in each."""


def read_test(context: Context, test: Any) -> Dataset:
    """Return the test rows, shuffled, with the training rows' columns and classes."""
    data = context.data
    X, given = read_pair("test", test, data.X if data.kernel is None else data.kernel)
    target, _, positions, _ = usable_rows(len(given), given, {}, "The test X", FEWEST_TEST_ROWS)
    target = with_outputs("test", target, data.outputs)
    y = None if data.classes is None else class_positions("The test y", target, data)
    try:
        y = encode_values(target) if y is None else y
        context.loss.check_target(y)
    except InputError as error:
        raise InputError(f"The test y cannot be used. {error}") from None
    kept = generator(context.random_state, 41).permutation(len(y))[:MAX_VALIDATION_ROWS]
    rows = Dataset.trusted(frames.take(X, positions[kept]), y[kept], data.classes)
    missing = len(given) - len(y)
    notes = (f"Left out {counted(missing, 'test row')} with no target.",) if missing else ()
    return replace(rows, outputs=data.outputs, positions=positions[kept], notes=notes)


def predict_test(context: Context, spec: ModelSpec, test: Dataset) -> Predicted:
    """Fit the model on all the training rows, and predict the test rows."""
    data, rng = context.data, generator(context.random_state, 42)
    if offset_columns(data):
        reason = "The model is fitted with an offset for each row, and test rows have none."
        return Predicted(test, np.empty(0), reason)
    train = in_fitting_order(data, sample(data, np.arange(len(data)), MAX_TRAINING_ROWS, rng), rng)
    X = test.X if data.kernel is None else test.X[:, data.positions[train]]
    try:
        folds = [Fold(train, train[:1])]
        return Predicted(test, predict_folds(context, spec, folds, partial(_predict, X)))
    except Skipped as failure:
        return Predicted(test, np.empty(0), str(failure))


def _predict(
    X: Any, model: Any, training: TrainingSet, queries: Sequence[Any], forms: Sequence[str]
) -> list[Forms]:
    """Predict the test rows in place of the first query."""
    fit(model, training)
    return [predict_forms(model, table, training, forms) for table in (X, *queries[1:])]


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
        Only if the test rows' target follows another rule: the error when refitted on them.
    """

    shifts: dict[str, float]
    errors: Contrast
    worse: bool
    own_error: float | None = None

    @property
    def dev_overfit(self) -> bool:
        return self.worse and not self.shifts and self.own_error is None


def _needs_test_rows(evidence: Evidence) -> None:
    if evidence.test is None:
        raise Skipped(f"It needs test rows. Pass {option('test')}.")
    if evidence.test.failure:
        raise Skipped(evidence.test.failure)


@check("data-mismatch")
def data_mismatch(evidence: Evidence) -> Finding | None:
    if evidence.spec is None:
        found = _test_mismatch(evidence) if evidence.test else None
        return found or _validation_mismatch(evidence)
    _needs_test_rows(evidence)
    return _test_mismatch(evidence)


def _validation_mismatch(evidence: Evidence) -> Finding | None:
    """The split of a model that is already fitted may not have been random."""
    data, (fold,) = evidence.data, evidence.measurement.splits
    if data.groups is not None:  # groups differ by nature
        return None
    training = data.subset(evidence.rng(7).permutation(fold.train)[:REFIT_ROWS])
    if not (shifts := _shifts(evidence, training, None)):
        return None
    return Finding(
        data_mismatch.code,
        f"The validation rows differ from the training rows in {listed(list(shifts))}. Some of the "
        "gap between their errors may come from that, and not from variance.",
        "Hold out some of the training source as the validation rows, and pass these as test rows. "
        "The ladder then tells variance from mismatch.",
        {"shifted": list(shifts), "distances": list(shifts.values())},
    )


def _test_mismatch(evidence: Evidence) -> Finding | None:
    mismatch = evidence.once(measure_mismatch)
    if not mismatch.shifts and mismatch.own_error is None:
        return None
    shifted = {"shifted": list(mismatch.shifts), "distances": list(mismatch.shifts.values())}
    step = "Train on rows like the test rows: collect some, or give more weight to those you have."
    if mismatch.own_error is None:
        others = "training" if evidence.spec else "validation"
        seen = f"The test rows differ from the {others} rows in {listed(list(mismatch.shifts))}."
    else:
        seen = (
            "The test rows look like the training rows, but their target follows another rule: "
            f"refitted on them, the model reaches {figure(mismatch.own_error)}."
        )
        step = "Check that the target is defined alike in both. Train on rows from the same source."
    if not mismatch.worse:
        step = (
            "The error has not clearly suffered. Check that the difference is meant, and watch it."
        )
    return Finding(
        data_mismatch.code,
        f"{seen} {_errors(mismatch)}",
        step,
        shifted | mismatch.errors.figures("test_error", "validation_error"),
    )


@check("dev-overfit", _needs_test_rows)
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
        dev_overfit.code,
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
    assert test is not None
    rows, seed = np.arange(len(test.data)), context.random_state
    # Another seed, since these rows' sampling error is independent of the training rows'.
    resampler = Resampler(make_buckets(test.data.units, None, seed), None, seed + 1)
    test_error = resampler.mean(rows, context.loss.score(test.data.y, test.predictions))
    # The test rows have no weights, so neither must the error that they are set against.
    unweighted = losses.mean() / (evidence.data.mean(losses, evidence.rows) or 1)
    errors = Contrast(test_error, unweighted * parts.error, len(rows))
    # Test against the folds' own error, which is higher than the extrapolated one and was measured.
    in_folds = unweighted * context.resampler.mean(evidence.rows, losses)
    worse = replace(errors, lenient=in_folds).worse(WORSE, SURE)
    shifts, own_error = _shifts(evidence, test.data, test.predictions), None
    can_refit = evidence.spec is not None and not evidence.spec.pairwise
    if worse and not shifts and len(rows) >= FEWEST_TO_REFIT and can_refit:
        on_test = replace(evidence, context=replace(context, data=test.data, gap=0))
        with suppress(Skipped):  # too few rows for this model, or no time; the gap still stands
            folds = folds_within(on_test.context, rows[:REFIT_ROWS])
            refitted = float(refit(on_test, folds)[1].mean())
            if test_error[0] - refitted > RECOVERED * (test_error[0] - errors.lenient[0]):
                own_error = refitted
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
        folds = [np.isin(rows, fold.test) for fold in evidence.measurement.splits]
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


def shift(first: Array, second: Array) -> tuple[float, float]:
    """Return the total variation distance between two sets of bin numbers, and its p-value.

    Examples
    --------
    >>> distance, p_value = shift(np.repeat([0, 1], [50, 50]), np.repeat([0, 1], [90, 10]))
    >>> round(distance, 2), p_value < 1e-6
    (0.4, True)
    """
    width = max(first.max(), second.max()) + 1
    counts = np.array([np.bincount(bins, minlength=width) for bins in (first, second)])
    sizes = counts.sum(axis=1, keepdims=True)
    shares = counts.sum(axis=0) / sizes.sum()
    merged = ((shares.cumsum() - shares / 2) * sizes.min() / FEWEST_EXPECTED).astype(int)
    counts = np.array([np.bincount(merged, row) for row in counts])
    expected = sizes * counts.sum(axis=0) / sizes.sum()
    distance = float(np.abs(np.diff(counts / sizes, axis=0)).sum() / 2)
    freedom = np.count_nonzero(expected[0]) - 1
    statistic = ((counts - expected) ** 2 / np.maximum(expected, 1)).sum()
    return distance, float(chdtrc(freedom, statistic)) if freedom else 1.0
