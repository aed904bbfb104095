"""Pictures of the fits themselves, over their data and the truth."""

from typing import Any

import altair as alt
import numpy as np
import pandas as pd

from biasvar.estimate import figure
from biasvar.lab.charts import HEIGHT, following, of_model
from biasvar.lab.experiments.base import Experiment
from biasvar.render.charts.boards import board_chart
from biasvar.render.charts.marks import DASHED, TIP, across, by_name, coloured, powers, upward
from biasvar.render.theme import LIGHT, NAMED

CLASS_COLOURS = [NAMED[n] for n in (0, 2, 3, 1, 4, 5)]
CLASS_SHAPES = ["circle", "triangle-up", "square", "diamond", "cross", "triangle-down"]
RATE = (
    "datum.value >= 1 ? format(datum.value, ',') + ' a year' : "
    "'1 in ' + format(1 / datum.value, ',.0f') + (narrow ? ' yr' : ' years')"
)


def refits(experiment: Experiment) -> alt.LayerChart:
    curves, means, points = (experiment.details[name] for name in ("curves", "means", "points"))
    roles = {
        "Refits": "variance",
        "Their average": "bias",
        "Truth": "best",
        "One sample": "training",
    }
    title = "probability of class 1" if experiment.loss in ("brier", "zero_one") else "target"
    place = *_axes(means.x, pd.concat([points.y, means.truth]), title), coloured(roles)

    def line(frame: pd.DataFrame, column: str, series: str, **style: Any) -> alt.Chart:
        kept = frame.filter([*experiment.sliders, "fit", "x"]).assign(y=frame[column])
        return _series(experiment, kept, series).mark_line(clip=True, **style).encode(*place)

    dots = _series(experiment, points, "One sample")
    layers = [
        dots.mark_point(size=24, opacity=0.7, aria=False, clip=True).encode(*place),
        line(curves, "y", "Refits", strokeWidth=1, opacity=0.5).encode(detail="fit:N"),
        line(means, "truth", "Truth", strokeWidth=3.5),
        line(means, "mean", "Their average", strokeWidth=3, strokeDash=[7, 6]),
    ]
    return alt.LayerChart(layer=layers, height=HEIGHT)


def one_fit(experiment: Experiment) -> alt.LayerChart:
    curves, truth, points = (experiment.details[name] for name in ("curves", "truth", "points"))
    colour = coloured({"Fit": "ink", "Truth": "best", "Training rows": "training"})
    layers = [
        _series(experiment, truth, "Truth").mark_line(clip=True, strokeDash=DASHED),
        _series(experiment, points, "Training rows").mark_point(opacity=0.8, size=40, aria=False),
        _series(experiment, curves, "Fit").mark_line(clip=True),
    ]
    place = *_axes(truth.x, points.y, "target"), colour
    return alt.LayerChart(layer=[layer.encode(*place) for layer in layers], height=HEIGHT)


def moved_fit(experiment: Experiment, model: str) -> alt.LayerChart:
    curves, points = experiment.details["curves"], experiment.details["points"]
    x, y = _axes(curves.x, points.y, "target")
    lines = following(experiment, of_model(curves, model)).encode(x, y)
    size = alt.Size("moved:Q", scale={"range": [55, 220]}, legend=None)
    layers = [
        lines.mark_area(clip=True, color=LIGHT["variance"], opacity=0.25).encode(y2="before:Q"),
        lines.mark_line(clip=True, color=LIGHT["variance"]),
        following(experiment, points)
        .mark_point(color=LIGHT["training"], aria=False)
        .encode(x, y, size),
    ]
    return alt.LayerChart(layer=layers, height=HEIGHT, title=model)


def dartboard(experiment: Experiment, model: str) -> alt.LayerChart:
    """Draw one model's board. Its bias and variance are high or low beside the other models'."""
    darts, centres = experiment.details["darts"], experiment.figures
    reach = np.hypot(darts.x, darts.y).quantile(0.99) or 1
    kept = [*experiment.sliders, "x", "y"]
    own = of_model(darts, model)[kept], of_model(centres, model)[kept]
    chart = board_chart(*own, reach, HEIGHT - 20, None)
    # The rings and the bullseye have no sliders' columns, and stay at every setting.
    tests = (f"(!isValid(datum.{step}) || datum.{step} == {step})" for step in experiment.sliders)
    test = " && ".join(tests)
    far = f"max(1, hypot(datum.x, datum.y) / {reach})"
    to_rim: Any = {"far": far, "x": "datum.x / datum.far", "y": "datum.y / datum.far"}
    chart.layer = [one.transform_filter(test).transform_calculate(**to_rim) for one in chart.layer]
    means = centres.groupby("model")[["bias", "variance"]].mean()
    high = (means > means.median()).loc[model]
    kind = ", ".join(f"{'high' if high[part] else 'low'} {part}" for part in means).capitalize()
    words = {"text": kind, "subtitle": model} if len(means) > 1 else {"text": model}
    size = alt.ExprRef("width < 200 ? 12 : 15")
    style = {
        "anchor": "middle",
        "fontSize": size,
        "subtitleFontSize": 13,
        "subtitleColor": LIGHT["muted"],
    }
    return chart.properties(title=words | style)


def boundaries(experiment: Experiment, model: str) -> alt.LayerChart:
    regions, lines = (of_model(experiment.details[key], model) for key in ("regions", "boundaries"))
    points, truth = experiment.details["points"], experiment.details["truth"]
    x = alt.X(
        "x:Q", axis=None, scale={"domain": [regions.x.min(), regions.x2.max()], "nice": False}
    )
    y = alt.Y(
        "y:Q", axis=None, scale={"domain": [regions.y.min(), regions.y2.max()], "nice": False}
    )
    box = {"x": x, "y": y, "x2": "x2:Q", "y2": "y2:Q"}
    roles = {"Fitted boundary": "ink", "From other samples": "variance", "True boundary": "best"}
    scale = {"domain": list(roles), "range": [LIGHT[role] for role in roles.values()]}
    stroke = alt.Stroke(
        "series:N", scale=scale, legend={"symbolType": "stroke", "orient": "bottom"}
    )
    colour, shape = _classes(max(points["label"].max(), regions["label"].max()) + 1)

    def line(segments: pd.DataFrame, series: str, **style: Any) -> alt.Chart:
        drawn = _series(experiment, segments.drop(columns="fit", errors="ignore"), series)
        return drawn.mark_rule(**style).encode(stroke, **box)

    dots = following(experiment, points).mark_point(size=38, aria=False, clip=True)
    layers = [
        following(experiment, regions).mark_rect(opacity=0.16, aria=False).encode(colour, **box),
        line(lines[lines["fit"] > 0], "From other samples", strokeWidth=1, opacity=0.5),
        dots.encode(x, y, colour, shape),
        line(truth, "True boundary", strokeWidth=3.5, strokeCap="round"),
        line(lines[lines["fit"] == 0], "Fitted boundary", strokeWidth=2.5, strokeCap="round"),
    ]
    return alt.LayerChart(layer=layers, height=HEIGHT, title=model)


def earthquakes(experiment: Experiment) -> alt.LayerChart:
    points, lines = experiment.details["points"], experiment.details["lines"]
    lines = lines.rename(columns={"model": "series"})
    x = across("magnitude", domain=[lines.x.min(), lines.x.max()], padding=12, nice=False)
    least, most = points.y.min() / 1e4, points.y.max() * 2
    axis: Any = {"title": "How often, this size or more", "labelExpr": RATE}
    scale: Any = {"type": "log", "domain": [least, most], "nice": False}
    y = alt.Y("y:Q", scale=scale, axis=axis | {"values": powers(least, most, (1,))})
    colour, _ = by_name(list(lines["series"].unique()))
    tips = [f"Magnitude {m:.1f} or more: {figure(n)}" for m, n in points[["x", "count"]].to_numpy()]
    others = following(experiment, lines.drop(columns="step")).encode(detail="sample:N")
    layers = [
        others.mark_line(clip=True, strokeWidth=1, opacity=0.22).encode(x, y, colour),
        following(experiment, lines).mark_line(clip=True, strokeWidth=3).encode(x, y, colour),
        following(experiment, points.assign(tip=tips))
        .mark_point(color=LIGHT["training"], size=36)
        .encode(x, y, **TIP),
    ]
    if "events" in experiment.details:
        event, red = following(experiment, experiment.details["events"]).encode(x), LIGHT["warning"]
        label = event.mark_text(align="right", dx=-6, y=10, color=red, fontWeight="bold")
        layers += [event.mark_rule(color=red, strokeDash=DASHED), label.encode(text="words:N")]
    return alt.LayerChart(layer=layers, height=HEIGHT)


def cubes(experiment: Experiment) -> alt.LayerChart:
    """Draw a concept beside its twin, with the first learner's answers on the hidden corners."""
    corners, edges = experiment.details["corners"], experiment.details["edges"]
    width, height = corners.x.max(), corners.y.max()
    apart = 1.4 * width
    corners = corners.assign(x=corners.x + apart * corners["twin"])
    edges = pd.concat([edges, edges.assign(x=edges.x + apart, x2=edges.x2 + apart)])
    x = alt.X("x:Q", axis=None, scale={"domain": [0, width + apart], "nice": False, "padding": 24})
    y = alt.Y("y:Q", axis=None, scale={"domain": [-0.2, height + 0.45], "nice": False})
    colour, shape = _classes(2)
    hidden = following(experiment, corners[corners["answer"] != "seen"]).encode(x, y)
    titles = corners.drop_duplicates([*experiment.sliders, "twin"])
    words = np.where(titles["twin"], "Its twin", "A concept")
    words = np.where(titles["admitted"], words, "Its twin (not admitted)")
    titles = titles.assign(x=width / 2 + apart * titles["twin"], words=words)
    layers = [
        following(experiment, edges)
        .mark_rule(color=LIGHT["noise"])
        .encode(x, y, x2="x2:Q", y2="y2:Q"),
        following(experiment, corners).mark_point(size=520, aria=False).encode(x, y, colour, shape),
        hidden.mark_point(size=200, fill=LIGHT["paper"], aria=False).encode(shape),
        hidden.mark_text(dy=22, fontWeight="bold").encode(text="answer:N"),
        following(experiment, titles)
        .mark_text(y=12, fontSize=13, fontWeight="bold")
        .encode(x, text="words:N"),
    ]
    return alt.LayerChart(layer=layers, height=HEIGHT + 30)


def _classes(count: int) -> tuple[alt.Color, alt.Shape]:
    """Tell classes apart by colour and by shape, with one key for both."""
    key: Any = {"labelExpr": "'Class ' + datum.value", "title": None, "symbolStrokeWidth": 0}
    domain = list(range(count))
    return (
        alt.Color("label:N", scale={"domain": domain, "range": CLASS_COLOURS}, legend=key),
        alt.Shape("label:N", scale={"domain": domain, "range": CLASS_SHAPES}, legend=key),
    )


def _series(experiment: Experiment, frame: pd.DataFrame, name: str) -> alt.Chart:
    return following(experiment, frame).transform_calculate(series=repr(name))


def _axes(x: pd.Series, y: pd.Series, title: str) -> tuple[alt.X, alt.Y]:
    """Fix the axes, so that only the fits move with the sliders."""
    margin = 0.04 * np.ptp(y)
    return (
        across("first feature", domain=[x.min(), x.max()], nice=False, padding=6),
        upward(title, domain=[y.min() - margin, y.max() + margin], nice=False),
    )
