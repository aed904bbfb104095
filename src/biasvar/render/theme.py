"""The colours and the chart settings that every page shares.

Each colour has one meaning. The hues follow Okabe and Ito's colour-blind-safe set.
"""

from typing import Any

WIDE = 660
NARROW = 310
FIT = {"type": "fit-x", "contains": "padding"}
FONT = "Helvetica, Arial, Liberation Sans, sans-serif"

PALETTE = {
    "paper": ("#ffffff", "#171b22"),
    "grid": ("#e7e9ed", "#2b323d"),
    "muted": ("#5d6675", "#a0aab9"),
    "ink": ("#1b2230", "#edf0f5"),
    "noise": ("#a3abb8", "#6d7787"),
    "bias": ("#e69500", "#f2ae30"),
    "variance": ("#0072b2", "#56b4e9"),
    "training": ("#c2629a", "#e095c1"),
    "best": ("#008f68", "#35c79c"),
    "warning": ("#c8321e", "#ff7566"),
}
"""Each role's colour on light and on dark paper. Ink is also the error on unseen rows, and "best"
is the truth, or a change for the better."""

LIGHT = {role: light for role, (light, _) in PALETTE.items()}

NAMED = ("#8a6fdf", "#1aa6a6", "#a68a2d", "#d9637a", "#7d8a99", "#6aa84f")
"""For lines that only stand for a name, such as a run's. Point shapes tell them apart as well."""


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
