"""Finds the columns that none of the user's models reads."""

from collections.abc import Sequence
from contextlib import suppress
from functools import reduce

import numpy as np
from scipy import sparse
from sklearn.compose import ColumnTransformer

from biasvar.data.dataset import Dataset
from biasvar.data.frames import count_columns, is_table
from biasvar.engine import Engine, Fit
from biasvar.models.recipe import Recipe
from biasvar.models.unread import choosing_steps, find_idle, unlisted, voters
from biasvar.plans import generator, sample_every_class
from biasvar.results import Array

TRIAL_ROWS = 1000
MOST_TRIED_COLUMNS = 500
"""A function's choice is found by shuffling each column in turn, which is too slow beyond this."""
NONE = np.zeros(0, dtype=int)


def unread_columns(recipes: Sequence[Recipe], data: Dataset, engine: Engine) -> Array:
    """Return the positions of the columns that every model's first steps throw away."""
    if not recipes or not is_table(data.X):
        return NONE
    unread = reduce(np.intersect1d, (_unread_by(recipe, data, engine) for recipe in recipes))
    return unread if len(unread) < count_columns(data.X) else NONE


def _unread_by(recipe: Recipe, data: Dataset, engine: Engine) -> Array:
    model = recipe.fresh()
    if members := voters(model):
        return reduce(np.intersect1d, (_unread_by(Recipe.of(m), data, engine) for m in members))
    steps = choosing_steps(model)
    if steps and type(steps[0]) is ColumnTransformer:
        # A key that names no column is for the model's own fit to report.
        with suppress(KeyError, IndexError, TypeError, ValueError):
            return unlisted(steps[0], data.X)
    if not steps or sparse.issparse(data.X) or count_columns(data.X) > MOST_TRIED_COLUMNS:
        return NONE
    rows = sample_every_class(data, TRIAL_ROWS, generator(0, 8))
    (outcome,) = engine.run(data, [Fit(recipe, rows, (), "values", 0, find_idle)], "Preparing")
    return outcome.predictions[0] if outcome.ok else NONE
