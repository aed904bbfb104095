"""Predictions at every value of one parameter, from as few fits as the family allows."""

from biasvar.models.shortcuts.procedures import Prepare, Sweep
from biasvar.models.shortcuts.stages import Prepared, split_at
from biasvar.models.shortcuts.table import shortcut_for

__all__ = ["Prepare", "Prepared", "Sweep", "shortcut_for", "split_at"]
