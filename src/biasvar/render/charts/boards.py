"""Dartboards: the darts' centre shows the bias, and their scatter the variance."""

from collections.abc import Callable
from typing import Any

import altair as alt
import numpy as np
import pandas as pd

from biasvar.checks.dartboard import Dartboard
from biasvar.estimate import figure
from biasvar.render.charts.marks import TIP, coloured, plot
from biasvar.render.theme import LIGHT

RINGS = 4
ROLES = {"One refit": "variance", "Their centre": "bias", "Best prediction": "best"}


def dartboard_chart(board: Dartboard) -> alt.LayerChart:
    darts = pd.DataFrame(board.points, columns=["x", "y"])
    centre = pd.DataFrame([board.centre], columns=["x", "y"])
    reach = max(board.radius, np.hypot(darts.x, darts.y).max()) or 1
    return board_chart(darts, centre, 1.05 * reach, height=310, legend="circle")


def board_chart(
    darts: pd.DataFrame,
    centres: pd.DataFrame,
    reach: float,
    height: int,
    legend: str | None,
    start: Callable[[pd.DataFrame], alt.Chart] = plot,
) -> alt.LayerChart:
    """Draw a round board at any width. Darts beyond `reach` land on its rim."""
    radius = f"min(width, {height}) / 2"

    def axis(middle: str, sign: int) -> dict[str, Any]:
        ends = [{"expr": f"{middle} + {end * sign} * {radius}"} for end in (-1, 1)]
        return {"axis": None, "scale": {"domain": [-reach, reach], "range": ends}}

    place = alt.X("x:Q", **axis("width / 2", 1)), alt.Y("y:Q", **axis(f"{height} / 2", -1))

    def thrown(points: pd.DataFrame, series: str) -> alt.Chart:
        far = np.hypot(points.x, points.y)
        beyond = np.maximum(far / reach, 1)
        tips = [f"{series}: {figure(one)} from the bullseye" for one in far]
        points = points.assign(x=points.x / beyond, y=points.y / beyond, series=series, tip=tips)
        return start(points).encode(*place, coloured(ROLES, legend))

    origin = pd.DataFrame({"x": [0.0], "y": [0.0]})
    rings = (
        start(pd.DataFrame({"x": 0, "y": 0, "ring": np.arange(RINGS, 0, -1) / RINGS}))
        .mark_point(fill=LIGHT["noise"], fillOpacity=0.1, stroke=LIGHT["noise"], aria=False)
        .encode(*place, alt.StrokeWidthValue(0.5))
        .encode(alt.SizeValue({"expr": f"pow(2 * {radius} * datum.ring, 2)"}))
    )
    centre = thrown(centres, "Their centre")
    edge: dict[str, Any] = {"stroke": LIGHT["paper"], "strokeWidth": 1}
    layers = [
        rings,
        thrown(origin, "Best prediction").mark_point(size=1.5 * height, **edge).encode(**TIP),
        centre.mark_rule(strokeWidth=2.5).encode(alt.X2Datum(0), alt.Y2Datum(0)),
        thrown(darts, "One refit").mark_point(size=75, opacity=0.8, **edge).encode(**TIP),
        centre.mark_point(size=170, shape="diamond", **edge).encode(**TIP),
    ]
    return alt.LayerChart(layer=layers, height=height)
