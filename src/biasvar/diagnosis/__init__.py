"""Verdicts and findings. They judge results and never fit."""
