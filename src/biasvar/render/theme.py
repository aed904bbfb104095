"""The colours and the chart settings that every page shares.

Each colour has one meaning. The hues follow Okabe and Ito's colour-blind-safe set.
"""

from typing import Any, NamedTuple

from biasvar.words import harmless

WIDE = 660
NARROW = 310
FIT = {"type": "fit-x", "contains": "padding"}
FONT = "Helvetica, Arial, Liberation Sans, sans-serif"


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


def specification_of(chart: Any) -> dict[str, Any]:
    """Return a layered chart as Vega-Lite that fits any width, with nothing that SVG forbids."""
    return printable(chart.to_dict(validate=False)) | {"autosize": FIT, "config": config()}


def with_width(specification: dict[str, Any], width: int) -> dict[str, Any]:
    """Give a chart its whole width, axes and legend included, and the theme for that width."""
    return specification | {"width": width, "config": config(narrow=width <= NARROW)}


def printable(value: Any) -> Any:
    """Spell out the control characters in every string of a specification."""
    if isinstance(value, dict):
        return {key: printable(item) for key, item in value.items()}
    if isinstance(value, list):
        return [printable(item) for item in value]
    return harmless(value) if isinstance(value, str) else value


def config(narrow: bool = False) -> dict[str, Any]:
    words = {"labelColor": LIGHT["muted"], "titleColor": LIGHT["muted"], "labelFontSize": 12}
    return {
        "params": [{"name": "narrow", "value": narrow}],
        "font": FONT,
        "background": LIGHT["paper"],
        "padding": 4,
        "view": {"stroke": None},
        "axis": words
        | {
            "titleFontSize": 12,
            "titleFontWeight": "normal",
            "titlePadding": 10,
            "labelPadding": 6,
            "labelLimit": 0,
            "labelSeparation": 6,
            "gridColor": LIGHT["grid"],
            "domain": False,
            "ticks": False,
        },
        "axisQuantitative": {"tickCount": 4 if narrow else 6},
        "axisYDiscrete": {
            "labelPadding": 10,
            "labelColor": LIGHT["ink"],
            "labelFontSize": 12 if narrow else 13,
        },
        "legend": words
        | {
            "orient": "top",
            "title": None,
            "columns": 2 if narrow else 0,
            "columnPadding": 16,
            "offset": 12,
            "symbolOpacity": 1,
            "symbolStrokeWidth": 3,
            "labelLimit": 0,
        },
        "title": {"color": LIGHT["ink"], "anchor": "start", "fontSize": 13, "offset": 10},
        "text": {"color": LIGHT["ink"], "fontSize": 12, "aria": False},
        "line": {
            "strokeWidth": 2.5,
            "strokeJoin": "round",
            "strokeCap": "round",
            "aria": False,
        },
        "area": {"aria": False},
        "rule": {"color": LIGHT["ink"], "aria": False},
        "tick": {"color": LIGHT["ink"], "aria": False},
        "point": {"filled": True, "opacity": 1, "size": 55},
    }
