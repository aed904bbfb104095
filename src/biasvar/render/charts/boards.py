"""Dartboards: the darts' centre shows the bias, and their scatter the variance."""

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
    darts: pd.DataFrame, centres: pd.DataFrame, reach: float, height: int, legend: str | None
) -> alt.LayerChart:
    # The board stays round at any width.
    radius = f"min(width, {height}) / 2"

    def axis(middle: str, sign: int) -> dict[str, Any]:
        ends = [{"expr": f"{middle} + {end * sign} * {radius}"} for end in (-1, 1)]
        return {"axis": None, "scale": {"domain": [-reach, reach], "range": ends, "clamp": True}}

    place = alt.X("x:Q", **axis("width / 2", 1)), alt.Y("y:Q", **axis(f"{height} / 2", -1))
    colour = coloured(ROLES, legend)

    def thrown(points: pd.DataFrame, series: str) -> alt.Chart:
        tips = [
            f"{series}: {figure(far)} from the bullseye" for far in np.hypot(points.x, points.y)
        ]
        return plot(points.assign(series=series, tip=tips, zero=0)).encode(*place, colour)

    origin = pd.DataFrame({"x": [0.0], "y": [0.0]})
    rings = [
        plot(origin)
        .mark_point(fill=LIGHT["noise"], fillOpacity=0.1, stroke=LIGHT["noise"], aria=False)
        .encode(*place, size={"value": {"expr": f"pow(2 * {radius} * {ring / RINGS}, 2)"}})
        .encode(strokeWidth={"value": 0.5})
        for ring in range(RINGS, 0, -1)
    ]
    centre = thrown(centres, "Their centre")
    edge: dict[str, Any] = {"stroke": LIGHT["paper"], "strokeWidth": 1}
    layers = [
        *rings,
        thrown(origin, "Best prediction").mark_point(size=1.5 * height, **edge).encode(**TIP),
        centre.mark_rule(strokeWidth=2.5).encode(x2="zero:Q", y2="zero:Q"),
        thrown(darts, "One refit").mark_point(size=75, opacity=0.8, **edge).encode(**TIP),
        centre.mark_point(size=170, shape="diamond", **edge).encode(**TIP),
    ]
    return alt.LayerChart(layer=layers, height=height)
