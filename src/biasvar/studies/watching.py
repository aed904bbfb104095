"""Records the training log of a model that trains in steps."""

from typing import Any, Unpack

import numpy as np

from biasvar.data.logs.log import Log
from biasvar.engine import Fit
from biasvar.models.recipe import Recipe
from biasvar.models.stepping import Steps, Watch
from biasvar.plans import generator, make_folds, sample
from biasvar.studies.setup import Options, open_study
from biasvar.studies.trials import raise_failure

TRAINING_ROWS_SCORED = 5000


def record_log(model: Any, X: Any, y: Any, **options: Unpack[Options]) -> Log:
    """Train once on the first fold, scoring its training and validation rows after each step."""
    recipe = Recipe.of(model)
    steps = Steps.of(recipe.fresh())
    with open_study([recipe], X, y, **options) as study:
        data, seed = study.data, study.random_state
        fold = make_folds(data, seed)[0]
        scored = (sample(data, fold.train, TRAINING_ROWS_SCORED, generator(seed, 8)), fold.test)
        watch = Watch(
            steps, study.loss, [data.y[rows] for rows in scored], [*map(data.weights_of, scored)]
        )
        fit = Fit(recipe, fold.train, scored, study.loss.output, seed, watch)
        (outcome,) = study.engine.run(data, [fit], "Training")
    if not outcome.ok:
        raise_failure([outcome] if outcome.error else [])
    train, validation = outcome.predictions
    split = f"Trained on {len(fold.train):,} rows and validated on {len(fold.test):,}."
    return Log(
        np.arange(1, steps.count + 1),
        train,
        validation,
        name=recipe.name,
        unit=steps.unit,
        loss=study.loss.title,
        notes=(*data.notes, split),
    )
