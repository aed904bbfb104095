"""Inputs: validated datasets, tables and training logs."""
