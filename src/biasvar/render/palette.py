"""One meaning for each colour. The hues follow Okabe and Ito's colour-blind-safe set."""

from typing import NamedTuple


class Colour(NamedTuple):
    """A colour on light and on dark paper."""

    light: str
    dark: str


PALETTE = {
    "paper": Colour("#ffffff", "#171b22"),
    "grid": Colour("#e7e9ed", "#2b323d"),
    "muted": Colour("#5d6675", "#a0aab9"),
    "ink": Colour("#1b2230", "#edf0f5"),
    "noise": Colour("#a3abb8", "#6d7787"),
    "bias": Colour("#e69500", "#f2ae30"),
    "variance": Colour("#0072b2", "#56b4e9"),
    "training": Colour("#c2629a", "#e095c1"),
    "best": Colour("#008f68", "#35c79c"),
    "warning": Colour("#c8321e", "#ff7566"),
}
"""Ink is also the error on unseen rows; "best" is the truth, or a change for the better."""

LIGHT = {role: colour.light for role, colour in PALETTE.items()}

NAMED = ("#8a6fdf", "#1aa6a6", "#a68a2d", "#d9637a", "#7d8a99", "#6aa84f")
"""For lines that only stand for a name, such as a run's. Point shapes tell them apart as well."""
