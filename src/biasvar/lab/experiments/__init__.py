"""Experiments that show one idea each, on a world whose truth is known."""
