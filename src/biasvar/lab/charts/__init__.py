"""The charts of the experiments."""
