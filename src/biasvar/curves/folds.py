"""The folds of a curve."""

from typing import Any

from biasvar.fitting.context import Context
from biasvar.resampling.cv import given_folds
from biasvar.resampling.splits import Fold


def folds_for(context: Context, cv: Any) -> list[Fold]:
    if cv is None:
        return context.folds(only_needed=True)
    return given_folds(context.data, cv, context.random_state, context.gap)
