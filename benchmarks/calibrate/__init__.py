"""Fits the constants that the package reads from ``calibration.json``."""
