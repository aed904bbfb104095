"""The fits behind the calibration. They are cached, so that refitting the constants is quick."""

from dataclasses import replace
from functools import partial

from benchmarks.scorecard import cases, random_worlds, tables
from benchmarks.scorecard.problem import FITS, as_scored, cached
from biasvar.decomposition.blocks import BlockFits, block_requests
from biasvar.decomposition.measurement import Measurement, repeats_for
from biasvar.fitting.context import open_context
from biasvar.fitting.predictions import FitLog, fit_predict
from biasvar.losses import get_loss
from biasvar.models.references.matrix import reference_matrix
from biasvar.models.spec import ModelSpec
from biasvar.noise.references import fit_references


def tuning_problems(folder):
    """Return a function that makes each problem on which constants may be fitted."""
    return [
        *(partial(tables.table, folder, name) for name in tables.TUNING),
        *(partial(random_worlds.world, seed) for seed in random_worlds.TUNING),
        *(partial(cases.lab_world, name) for name in cases.TUNING),
    ]


def samples(problem):
    """Yield the size and the seed of each sample. Real tables give more."""
    for rows in FITS:
        if problem.cases(rows):
            yield from (
                (rows, seed) for seed in range(1 + (problem.kind != "world" and rows < 5000))
            )


def measured(problem, rows, seed):
    """Yield a sample's positions and, for each loss, its references' fits and its measurements."""
    chosen = problem.sample(rows, seed)
    key, options = f"{problem.kind}/{problem.name}/{rows}-{seed}", problem.options(chosen)
    first = next(iter(problem.best))
    with open_context([], problem.X[chosen], problem.y[chosen], loss=first, **options) as opened:
        for loss in map(get_loss, problem.best):
            context = replace(opened, loss=loss)
            frame = problem.rows_of(chosen)
            trained_for = loss.name if loss.objective else "classes"
            references = cached(f"references/{key}/{trained_for}", partial(_floor, context, frame))
            measurements = {}
            for family in (family for family, name in problem.cases(rows) if name == loss.name):
                spec = ModelSpec.of(problem.models[family])
                repeats = cached(f"fits/{key}/{family}", partial(_fits, opened, spec))
                measurements[family] = _measurement(context, spec, repeats)
            yield chosen, context, references, measurements


def _floor(context, frame):
    matrix = reference_matrix(frame, context.data.groups)
    return fit_references(context, matrix, context.folds(only_needed=True))


def _fits(context, spec):
    """One set of fits serves every loss: these classifiers predict their most likely class."""
    form = "probabilities" if spec.has_probabilities else "labels"
    form = "values" if context.data.classes is None else form
    repeats = []
    for repeat in range(repeats_for(len(context.data))):
        folds = context.folds(repeat, only_needed=True)
        requests = block_requests(context, spec, folds, repeat=repeat)
        requests = {block: replace(one, forms=(form,)) for block, one in requests.items()}
        repeats.append((folds, dict(fit_predict(context, requests, ""))))
    return repeats


def _measurement(context, spec, repeats):
    def scored(forms):
        return {context.loss.output: as_scored(context.loss, next(iter(forms.values())))}

    blocks = BlockFits()
    for folds, fits in repeats:
        fits = {
            block: replace(fit, validation=scored(fit.validation), training=scored(fit.training))
            for block, fit in fits.items()
        }
        blocks += BlockFits.of(context, folds, fits, FitLog())
    return Measurement(context, spec, blocks)
