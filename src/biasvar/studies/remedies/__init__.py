"""Candidate changes to a model, raced on shared folds."""
