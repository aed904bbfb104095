"""The noise floor, from a stack of reference models."""
