"""Training logs, from whatever wrote them to one plain form."""

from biasvar.data.logs.log import Log, Metric
from biasvar.data.logs.read import read_log
from biasvar.data.logs.runs import several_runs

__all__ = ["Log", "Metric", "read_log", "several_runs"]
