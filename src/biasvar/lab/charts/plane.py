"""A classifier's regions and mistakes in the plane of two features."""

import altair as alt
import numpy as np
import pandas as pd

from biasvar.lab.experiments.base import Experiment
from biasvar.render.charts.boards import board_chart
from biasvar.render.charts.marks import coloured, plot
from biasvar.render.theme import LIGHT

ROLES = {"Bias mistakes": "bias", "Variance mistakes": "variance"}


def plane_chart(experiment: Experiment, model: str) -> alt.LayerChart:
    cells, points = experiment.details["cells"], experiment.details["points"]
    runs = _runs(cells[cells["model"] == model])
    x = alt.X("x:Q", axis=None, scale={"domain": [runs.x.min(), runs.x2.max()], "nice": False})
    y = alt.Y("y:Q", axis=None, scale={"domain": [runs.y.min(), runs.y2.max()], "nice": False})
    box = {"x": x, "y": y, "x2": "x2:Q", "y2": "y2:Q"}
    wrong = runs[runs["mistake"] != ""]
    wrong = wrong.assign(series=wrong.pop("mistake").str.capitalize() + " mistakes")
    shade = alt.Opacity("label:Q", scale={"range": [0.1, 0.45]}, legend=None)
    layers = [
        plot(runs, 4).mark_rect(color=LIGHT["noise"], aria=False).encode(opacity=shade, **box),
        plot(wrong, 4).mark_rect(aria=False).encode(coloured(ROLES, "square"), **box),
        plot(points, 3)
        .mark_point(color=LIGHT["ink"], size=22, opacity=0.75, aria=False, clip=True)
        .encode(
            x,
            y,
            alt.Shape(
                "label:N", scale={"range": ["circle", "cross", "triangle", "square"]}, legend=None
            ),
        ),
    ]
    return alt.LayerChart(layer=layers, height=300, title=model)


def _runs(cells: pd.DataFrame) -> pd.DataFrame:
    """Join the like cells of each row into one rectangle, which makes the page far smaller."""
    width, height = (np.diff(np.unique(cells[axis]))[0] for axis in "xy")
    kept = ["step", "y", "label", "mistake"]
    run = (cells[kept] != cells[kept].shift()).any(axis=1).cumsum()
    runs = cells.groupby(run).agg(
        x=("x", "min"), x2=("x", "max"), **{k: (k, "first") for k in kept}
    )
    return runs.assign(
        x=runs.x - width / 2, x2=runs.x2 + width / 2, y=runs.y - height / 2, y2=runs.y + height / 2
    )


def lab_board(experiment: Experiment, model: str) -> alt.LayerChart:
    darts, centres = experiment.details["darts"], experiment.figures
    reach = np.quantile(np.hypot(darts.x, darts.y), 0.99) or 1
    darts, centres = (f.loc[f["model"] == model, ["step", "x", "y"]] for f in (darts, centres))
    return board_chart(darts, centres, reach, height=230, legend=None).properties(
        title={"text": model, "anchor": "middle"}
    )
