"""The look that all charts share."""

from typing import Any

from biasvar.render.palette import LIGHT

WIDE = 660
NARROW = 330
FONT = "Helvetica, Arial, Liberation Sans, sans-serif"


def themed(chart: Any, width: int | str) -> Any:
    """Give a layered chart its whole width, axes and legend included, and the theme."""
    chart = chart.copy(deep=False)
    chart.width = width
    chart.autosize = {"type": "fit-x", "contains": "padding"}
    chart.config = config(narrow=width == NARROW)
    return chart


def config(narrow: bool = False) -> dict[str, Any]:
    words = {"labelColor": LIGHT["muted"], "titleColor": LIGHT["muted"], "labelFontSize": 12}
    return {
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
            "labelLimit": 130 if narrow else 280,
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
            "labelLimit": 130 if narrow else 200,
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
