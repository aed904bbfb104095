"""The stages of a complexity curve: folds, fits, range and summary."""
