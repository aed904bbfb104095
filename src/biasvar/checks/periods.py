"""What the order of the rows does to the error: a hidden clock, or drift along a given one."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from biasvar.checks.clocks import changes_along, find_clock
from biasvar.checks.columns import Column, whole_column
from biasvar.checks.refits import REFIT_ROWS, Contrast, Skipped, narrowed, refit, usual_losses
from biasvar.checks.samples import Samples
from biasvar.data.frames import is_table
from biasvar.estimate import Array
from biasvar.resampling.splits import make_folds, within_period_folds

RUNS = 60
"""A large table is sampled in runs of neighbours, since it is neighbours that flatter a model."""


@dataclass(frozen=True, eq=False)
class HiddenClock:
    """The error on the latest rows when only earlier ones train, against a random split's."""

    column: Column
    errors: Contrast


@dataclass(frozen=True, eq=False)
class Drift:
    """The error on the latest rows, forecast from the past, against two kinder tests.

    In `interleaved` their neighbours train as well; in `recent` only their neighbours do.
    """

    interleaved: Contrast
    recent: Contrast


def probe_clock(samples: Samples) -> HiddenClock | None:
    found, data = samples.assessment.found, samples.data
    if data.time is not None:
        raise Skipped("time= was given, so the split is already in time order.")
    if sparse.issparse(data.X):
        raise Skipped("A sparse matrix has no column that could be recognised as a clock.")
    clock = find_clock(samples)
    if clock is None or not changes_along(samples, clock.values, samples.columns):
        return None
    values = whole_column(data.X, clock)
    time = np.unique(np.nan_to_num(values, nan=-np.inf), return_inverse=True)[1]
    rows = _runs(time)
    forward = narrowed(found.context, rows, time=time[rows])
    mean = forward.resampler.mean
    strict = mean(*refit(forward, found.spec))
    return HiddenClock(clock, Contrast(strict, mean(*usual_losses(found, rows)), len(rows)))


def probe_drift(samples: Samples) -> Drift | None:
    found, data = samples.assessment.found, samples.data
    if data.time is None:
        raise Skipped("It needs the order of the rows. Pass time=.")
    columns = samples.columns if is_table(data.X) else []
    if not changes_along(samples, data.time[samples.rows], columns):
        return None
    rows = _runs(data.time)
    context = narrowed(found.context, rows)
    mean, seed = context.resampler.mean, context.random_state
    forward = mean(*usual_losses(found, rows))
    folds = within_period_folds(context.data, seed)
    latest = np.concatenate([fold.test for fold in make_folds(context.data, seed)])
    recent = [replace(fold, train=fold.train[np.isin(fold.train, latest)]) for fold in folds]
    kinder = (mean(*refit(context, found.spec, plan)) for plan in (folds, recent))
    return Drift(*(Contrast(forward, errors, len(rows)) for errors in kinder))


def _runs(time: Array) -> Array:
    if len(time) <= REFIT_ROWS:
        return np.arange(len(time))
    length = REFIT_ROWS // RUNS
    starts = np.linspace(0, len(time) - length, RUNS).astype(int)
    return np.unique(np.argsort(time, kind="stable")[starts[:, None] + np.arange(length)])
