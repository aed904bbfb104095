"""The complexity curve: error against one of the model's parameters."""

from biasvar.studies.sweeps.result import ComplexityCurve

__all__ = ["ComplexityCurve"]
