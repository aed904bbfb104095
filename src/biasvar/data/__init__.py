"""Validation of what a user passes: features, targets and predictions."""
