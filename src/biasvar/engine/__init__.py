"""The only place that fits, and the only user of joblib."""

from biasvar.engine.cluster import on_cluster
from biasvar.engine.fits import Fit, Outcome
from biasvar.engine.runner import Engine, partial_on_interrupt

__all__ = ["Engine", "Fit", "Outcome", "on_cluster", "partial_on_interrupt"]
