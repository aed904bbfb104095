"""The report that `diagnose` and `improve` return."""

from dataclasses import dataclass
from typing import Any

from biasvar.diagnosis.summary import Summary


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Report(Summary):
    """A diagnosis."""

    best_model: Any = None
