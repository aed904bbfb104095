"""Each tuning case, reduced to what the regressions read and the truth that they aim at."""

from dataclasses import dataclass

import numpy as np

from benchmarks.calibrate.measurements import measured, samples
from benchmarks.scorecard.problem import cached
from biasvar.decomposition.extrapolation import BySize
from biasvar.decomposition.inferred import difficulty
from biasvar.decomposition.verdict import telling_rows
from biasvar.lab import TrueParts
from biasvar.models.family import kind_of
from biasvar.models.references.matrix import reference_matrix
from biasvar.noise.excess import Reached, Stacked
from biasvar.noise.signal import baseline_draws

WORLD_WEIGHT, OTHER_LOSS_WEIGHT = 0.6, 0.3
"""Real tables count for more than worlds, and the default losses for more than their variants."""


@dataclass(frozen=True, eq=False)
class Sample:
    """One sample under one loss. `noise` is the best prediction's loss on its validation rows."""

    problem: str
    kind: str
    rows: int
    loss: str
    reached: Reached
    noise: float
    telling_rows: float

    @property
    def weight(self):
        weight = WORLD_WEIGHT if self.kind == "world" else 1
        return weight * (OTHER_LOSS_WEIGHT if self.loss in ("absolute", "log") else 1)


@dataclass(frozen=True, eq=False)
class Case:
    """One model on a sample. A single fit is that of the first fold, and has the last fields."""

    sample: Sample
    family: str
    true: TrueParts
    by_size: BySize | None = None
    gain: float = np.nan
    error: np.ndarray | None = None
    difficulty: np.ndarray | None = None
    baseline: np.ndarray | None = None
    train_error: float = np.nan
    kind: str = ""


def cases_of(make):
    """Return a problem's cases with refits, and its cases with a single fit."""
    return cached(f"cases/{make.args[-1]}", lambda: _cases(make()))


def _cases(problem):
    refitted, single = [], []
    for rows, seed in samples(problem):
        for chosen, context, references, measurements in measured(problem, rows, seed):
            sample, stacked = _sample(problem, rows, chosen, context, references)
            loss, first = context.loss.name, references.folds[0]
            shift = difficulty(context, first.test, references.rows, stacked.predictions)
            baseline = baseline_draws(context, [first])
            for family, found in measurements.items():
                true, gain = problem.truth[family, rows, loss], problem.gain(family, rows, loss)
                if true.error <= 1e-9 or found.by_size.exact:
                    continue
                refitted.append(Case(sample, family, true, found.by_size, -np.expm1(-gain)))
                level = found.folds[0].levels[1]
                losses = context.loss.score(context.data.y[first.test], level.predictions[0])
                error = context.resampler.mean(first.test, losses)
                kind = kind_of(problem.models[family])
                if error[0] > 0:
                    fit = {
                        "error": error,
                        "difficulty": shift,
                        "baseline": baseline,
                        "train_error": float(np.mean(level.train_error)),
                    }
                    single += [Case(sample, family, true, kind=k, **fit) for k in (kind, "")]
    return refitted, single


def _sample(problem, size, chosen, context, references):
    loss, rows = context.loss.name, references.rows
    noise = problem.best_losses(loss)[chosen][rows].mean()
    columns = reference_matrix(problem.rows_of(chosen), context.data.groups).values.shape[1]
    stacked, telling = Stacked(context, references, columns), telling_rows(context, rows)
    return Sample(problem.name, problem.kind, size, loss, stacked.reached, noise, telling), stacked
