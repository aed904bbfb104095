"""The error against the number of rows, and against a model's complexity."""
