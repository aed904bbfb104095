"""Moved to `trees`."""

from biasvar.models.paths.trees import node_scores

__all__ = ["node_scores"]
