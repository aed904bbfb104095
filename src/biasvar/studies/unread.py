"""Finds the columns that none of the user's models reads."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from functools import reduce

import numpy as np
from scipy import sparse
from sklearn.compose import ColumnTransformer

from biasvar.data.frames import count_columns, is_table
from biasvar.engine import Fit
from biasvar.models.recipe import Recipe
from biasvar.models.unread import choosing_steps, find_idle, unlisted, voters
from biasvar.plans import generator, sample_every_class
from biasvar.results import Array
from biasvar.studies.setup import Study

TRIAL_ROWS = 1000
MOST_TRIED_COLUMNS = 500
"""A function's choice is found by shuffling each column in turn, which is too slow beyond this."""
NONE = np.zeros(0, dtype=int)


def with_unread(study: Study, *recipes: Recipe) -> Study:
    """Return the study with the columns that every model's first steps throw away."""
    if not is_table(study.data.X):
        return study
    unread = _unread_by_all(study, recipes).tolist()
    return (
        replace(study, unread=tuple(unread))
        if 0 < len(unread) < count_columns(study.data.X)
        else study
    )


def _unread_by_all(study: Study, recipes: Iterable[Recipe]) -> Array:
    return reduce(np.intersect1d, (_unread_by(study, recipe) for recipe in recipes))


def _unread_by(study: Study, recipe: Recipe) -> Array:
    data, model = study.data, recipe.fresh()
    if members := voters(model):
        return _unread_by_all(study, map(Recipe.of, members))
    steps = choosing_steps(model)
    if steps and type(steps[0]) is ColumnTransformer:
        # A key that names no column is for the model's own fit to report.
        with suppress(KeyError, IndexError, TypeError, ValueError):
            return unlisted(steps[0], data.X)
    if not steps or sparse.issparse(data.X) or count_columns(data.X) > MOST_TRIED_COLUMNS:
        return NONE
    rows = sample_every_class(data, TRIAL_ROWS, generator(0, 8))
    (outcome,) = study.engine.run(
        data, [Fit(recipe, rows, (), "values", 0, find_idle)], "Preparing"
    )
    return outcome.predictions[0] if outcome.ok else NONE
