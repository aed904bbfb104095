"""The lab's figures against its dial, with the slider's setting marked."""

from collections.abc import Sequence
from typing import Any

import altair as alt
import numpy as np
import pandas as pd

from biasvar.estimate import Estimate, figure
from biasvar.lab.experiments.base import Experiment
from biasvar.losses import title_of
from biasvar.render.charts.bars import ROW_HEIGHT, stacked
from biasvar.render.charts.curves import HEADROOM, PART_ROLES, piled
from biasvar.render.charts.marks import (
    DASHED,
    TIP,
    across,
    by_name,
    coloured,
    level,
    listed,
    log_across,
    plot,
    powers,
    settings_axis,
    up_to,
    upward,
)
from biasvar.render.theme import LIGHT
from biasvar.words import capital


def parts_along(experiment: Experiment) -> alt.LayerChart:
    """Stack noise, bias and variance at every setting."""
    frame = experiment.figures.rename(columns={"step": "x"})
    top = min(frame.error.max(), HEADROOM * frame.error.median())
    y = up_to(_loss(experiment), top)
    colour = coloured({"Error": "ink"} | PART_ROLES, "square")
    areas = plot(piled(frame, list(PART_ROLES))).mark_area(clip=True, opacity=0.6)
    chart = _along(experiment, _long(experiment, {"error": "Error"}), y, [colour], top)
    chart.layer.insert(0, areas.encode(_dial(experiment), y, colour, y2="base:Q"))
    return chart


def errors_along(experiment: Experiment) -> alt.LayerChart:
    points = _long(experiment, {"train": "Training rows", "test": "Test rows"})
    colour = coloured({"Test rows": "ink", "Training rows": "training"})
    return _along(experiment, points, upward(_loss(experiment)), [colour])


def descent_chart(experiment: Experiment) -> alt.LayerChart:
    points = _long(experiment, {"bias": "Bias", "variance": "Variance", "error": "Error"})
    colour = coloured({"Error": "ink", "Bias": "bias", "Variance": "variance"})
    y = upward(f"{_loss(experiment)} (log scale)", type="log", nice=False, padding=10)
    y["axis"] |= {"values": powers(points.y[points.y > 0].min(), points.y.max(), (1, 3))}
    return _along(experiment, points[points.y > 0], y, [colour]).properties(height=280)


def models_along(
    experiment: Experiment, column: str, title: str | None = None, **scale: Any
) -> alt.LayerChart:
    """Draw one line for each model."""
    points = experiment.figures.rename(columns={"step": "x", column: "y", "model": "series"})
    y = upward(title or _loss(experiment), **scale)
    styles = by_name(list(points["series"].unique()))
    return _along(experiment, points[["x", "y", "series"]], y, styles).properties(height=220)


def lunch_chart(experiment: Experiment) -> alt.LayerChart:
    chart = models_along(
        experiment, "accuracy", "accuracy on unseen corners", zero=False, padding=24
    )
    chart.layer += level(0.5, "a coin")
    return chart.properties(height=280)


def model_stacks(experiment: Experiment) -> alt.LayerChart:
    """Stack each model's parts at the slider's setting."""
    figures = experiment.figures
    bars = [
        bar | {"step": row["step"]}
        for row in figures.to_dict("records")
        for bar in stacked(row["model"], {p: Estimate(*[row[p.lower()]] * 3) for p in PART_ROLES})
    ]
    x = across(_loss(experiment), domain=[0, figures.error.max()], nice=True)
    place = x, listed(figures["model"]), coloured(PART_ROLES, "square")
    layer = plot(bars).mark_bar(size=24).encode(*place, x2="end:Q", **TIP)
    return alt.LayerChart(layer=[layer], height=ROW_HEIGHT * figures["model"].nunique())


def estimates_chart(experiment: Experiment) -> alt.LayerChart:
    """Draw every estimate of the error as a dot, against the truth."""
    found = experiment.details["estimates"].rename(columns={"error": "x", "scheme": "name"})
    x = across(f"estimated {_loss(experiment)}", domain=[found.x.min(), found.x.max()], nice=True)
    truth = found.drop_duplicates("step").assign(x=lambda frame: frame.truth)[["step", "x"]]
    line = plot(truth).encode(x)
    layers = [
        _strips(found, x).mark_point(color=LIGHT["ink"], opacity=0.5),
        line.mark_rule(color=LIGHT["best"], strokeWidth=2, strokeDash=DASHED),
        line.mark_text(text="true error", y=-8, color=LIGHT["best"]),
    ]
    return alt.LayerChart(layer=layers, height=58 * found["name"].nunique())


def periods_chart(experiment: Experiment) -> alt.LayerChart:
    """Draw the return period from every resample, but for the furthest, and mark the slider's."""
    found = experiment.details["periods"].rename(columns={"years": "x", "model": "name"})
    found = found[(found.x <= 10 * found.x.quantile(0.95)) | (found["step"] == 0)]
    x = log_across("years between such earthquakes (log scale)", found.x.min(), found.x.max())
    names = list(found["name"].unique())
    colour = by_name(names)[0].legend(None)
    chosen = plot(found[found["step"] < len(experiment.labels)]).encode(x, listed(names))
    layers = [
        _strips(found.drop(columns="step"), x).mark_point(opacity=0.35, size=30).encode(colour),
        chosen.mark_tick(thickness=3, size=40, opacity=1),
    ]
    return alt.LayerChart(layer=layers, height=52 * len(names))


def _strips(points: pd.DataFrame, x: alt.X) -> alt.Chart:
    # Steps of the golden ratio spread the dots evenly, and the same way each time.
    points = points.assign(
        lift=np.arange(len(points)) * 0.618 % 1,
        series=points["name"],
        tip=points["name"] + ": " + points.x.map(figure),
    )
    lift = alt.YOffset("lift:Q", scale={"domain": [-0.2, 1.2]})
    return plot(points, 4).encode(x, listed(points["name"]), lift, **TIP)


def _loss(experiment: Experiment) -> str:
    return title_of(experiment.loss)


def _dial(experiment: Experiment) -> alt.X:
    return settings_axis(capital(experiment.dial), experiment.labels)


def _long(experiment: Experiment, series: dict[str, str]) -> pd.DataFrame:
    frame = experiment.figures.rename(columns={"step": "x", **series})
    return frame.melt("x", list(series.values()), var_name="series", value_name="y")


def _along(
    experiment: Experiment, points: pd.DataFrame, y: alt.Y, styles: Sequence, top: float = np.inf
) -> alt.LayerChart:
    tips = [
        f"{row.series} at {experiment.dial} {experiment.labels[row.x]}: {figure(row.y)}"
        for row in points.itertuples()
    ]
    x, base = _dial(experiment), plot(points)
    dots = points.assign(tip=tips)[points.y <= top]
    steps = range(len(experiment.labels))
    layers = [
        plot({"step": steps, "x": steps})
        .mark_rule(color=LIGHT["muted"], strokeWidth=1.5)
        .encode(x),
        base.mark_line(clip=True).encode(x, y, styles[0]),
        plot(dots).mark_point(size=36).encode(x, y, *styles, **TIP),
        plot(dots.assign(step=dots.x)).mark_point(size=170, aria=False).encode(x, y, *styles),
    ]
    return alt.LayerChart(layer=layers, height=170)
