"""The lab's fitted curves, over their data and the truth."""

from typing import Any

import altair as alt
import numpy as np
import pandas as pd

from biasvar.estimate import figure
from biasvar.lab.experiments.base import Experiment
from biasvar.render.charts.marks import DASHED, TIP, across, by_name, coloured, plot, upward
from biasvar.render.theme import LIGHT


def refits_chart(experiment: Experiment) -> alt.LayerChart:
    curves, means, points = (experiment.details[name] for name in ("curves", "means", "points"))
    colour = coloured(
        {"Refits": "variance", "Their mean": "bias", "Truth": "best", "One sample": "training"}
    )
    title = "target" if experiment.loss == "squared" else "chance of class 1"
    place = *_axes(means.x, pd.concat([points.y, means.truth]), title), colour

    def line(frame: pd.DataFrame, column: str, series: str, **style: Any) -> alt.Chart:
        kept = frame.filter(["step", "fit", "x"]).assign(y=frame[column])
        return _series(kept, series).mark_line(clip=True, **style).encode(*place)

    layers = [
        _series(points, "One sample").mark_point(size=24, opacity=0.7, aria=False).encode(*place),
        line(curves, "y", "Refits", strokeWidth=1, opacity=0.4).encode(detail="fit:N"),
        line(means, "truth", "Truth", strokeWidth=3.5),
        line(means, "mean", "Their mean", strokeWidth=3, strokeDash=[7, 6]),
    ]
    return alt.LayerChart(layer=layers, height=250)


def smoothing_chart(experiment: Experiment) -> alt.LayerChart:
    curves, truth, points = (experiment.details[name] for name in ("curves", "truth", "points"))
    colour = coloured({"Fit": "ink", "Truth": "best", "Training rows": "training"})
    place = *_axes(truth.x, points.y, "target"), colour
    layers = [
        _series(truth, "Truth").mark_line(clip=True, strokeDash=DASHED).encode(*place),
        _series(points, "Training rows").mark_point(opacity=0.8, aria=False).encode(*place),
        _series(curves, "Fit").mark_line(clip=True).encode(*place),
    ]
    return alt.LayerChart(layer=layers, height=260)


def moved_chart(experiment: Experiment, model: str) -> alt.LayerChart:
    curves, points = experiment.details["curves"], experiment.details["points"]
    lines = plot(curves[curves["model"] == model].drop(columns="model"), digits=4)
    x, y = _axes(curves.x, points.y, None)
    layers = [
        lines.mark_area(clip=True, color=LIGHT["variance"], opacity=0.25).encode(
            x, y, y2="before:Q"
        ),
        lines.mark_line(clip=True, color=LIGHT["variance"]).encode(x, y),
        plot(points[points.moved == 0])
        .mark_point(color=LIGHT["training"], aria=False)
        .encode(x, y),
        plot(points[points.moved == 1])
        .mark_point(color=LIGHT["training"], size=150, stroke=LIGHT["ink"], aria=False)
        .encode(x, y),
    ]
    return alt.LayerChart(layer=layers, height=230, title=model)


def quake_chart(experiment: Experiment) -> alt.LayerChart:
    lines, points = experiment.details["lines"], experiment.details["points"]
    lines = lines.rename(columns={"model": "series"})
    x = across("magnitude", zero=False, padding=8, nice=False)
    y = alt.Y(
        "y:Q",
        scale={"type": "log", "domain": [points.y.min() / 1e4, points.y.max() * 2]},
        axis={"title": "Events a year, this size or more", "format": "~g", "labelOverlap": True},
    )
    colour, _ = by_name(list(lines["series"].unique()))
    tips = [
        f"Magnitude {m:.1f} or more: {figure(rate)} a year"
        for m, rate in points[["x", "y"]].to_numpy()
    ]
    others = plot(lines.rename(columns={"step": "fit"}))
    layers = [
        others.mark_line(clip=True, strokeWidth=1, opacity=0.22).encode(
            x, y, colour, detail="fit:N"
        ),
        plot(lines).mark_line(clip=True, strokeWidth=3).encode(x, y, colour),
        plot(points.assign(tip=tips))
        .mark_point(color=LIGHT["training"], size=36)
        .encode(x, y, **TIP),
    ]
    return alt.LayerChart(layer=layers, height=270)


def _series(frame: pd.DataFrame, name: str) -> alt.Chart:
    return plot(frame, digits=4).transform_calculate(series=repr(name))


def _axes(x: pd.Series, y: pd.Series, title: str | None) -> tuple[alt.X, alt.Y]:
    """Fix the axes, so that only the fits move with the slider."""
    margin = 0.08 * np.ptp(y)
    return (
        across(title and "first feature", domain=[x.min(), x.max()], nice=False, padding=6),
        upward(title, domain=[y.min() - margin, y.max() + margin], nice=False),
    )
