"""The calls that join studies, judgement and display."""
