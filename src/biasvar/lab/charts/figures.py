"""Charts of an experiment's figures, with the first slider's setting marked."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import altair as alt
import numpy as np
import pandas as pd

from biasvar.estimate import Estimate, figure
from biasvar.lab.charts import HEIGHT, following, of_model
from biasvar.lab.experiments.base import Experiment, by_step
from biasvar.lab.experiments.case_studies import in_years
from biasvar.losses import title_of
from biasvar.render.charts.bars import stacked
from biasvar.render.charts.curves import HEADROOM, PART_ROLES, piled
from biasvar.render.charts.marks import (
    DASHED,
    TIP,
    across,
    by_name,
    coloured,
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

ERRORS = {"train": "Training error", "test": "Test error"}
ERROR_ROLES = {"Test error": "ink", "Training error": "training"}
COMPLEXITIES = ("trade_off", "polynomial_degree", "ridge_strength")
MOST_YEARS = 1e8


def stacked_parts(experiment: Experiment) -> alt.LayerChart:
    """Stack noise, bias and variance at every setting."""
    frame, errors = experiment.figures, by_step(experiment, "error")
    # A few huge errors would flatten the rest, but the lowest of each curve must be in view.
    top = _top(errors.max(), max(HEADROOM * np.median(errors), 2 * errors.min(axis=0).max()))
    y, colour = (
        up_to(title_of(experiment.loss), top),
        coloured({"Error": "ink"} | PART_ROLES, "square"),
    )
    chart = _along(experiment, _long(experiment, frame, {"error": "Error"}), y, [colour], top)
    bands = piled(frame.rename(columns={"step": "x"}), list(PART_ROLES))
    areas = following(experiment, bands.join(frame[_others(experiment)]))
    areas = areas.mark_area(clip=True, opacity=0.6)
    chart.layer.insert(0, areas.encode(_dial(experiment), y, colour, y2="base:Q"))
    if experiment.name in COMPLEXITIES:
        variance = frame.groupby("step")["variance"].median()
        chart.layer += _best_and_ends(experiment, "error", y, variance.iloc[0] < variance.iloc[-1])
    return chart


def train_and_test(experiment: Experiment) -> alt.LayerChart:
    frame, y = experiment.figures, upward(title_of(experiment.loss))
    y["scale"] = {"domain": [0, frame[list(ERRORS)].max(axis=None)], "nice": True}
    chart = _along(experiment, _long(experiment, frame, ERRORS), y, [coloured(ERROR_ROLES)])
    train = frame.groupby("step")["train"].mean()
    chart.layer += _best_and_ends(experiment, "test", y, train.iloc[0] > train.iloc[-1])
    return chart


def learning_curve(experiment: Experiment, model: str) -> alt.LayerChart:
    """Draw one model's errors against rows, on an axis that all the models share."""
    errors, frame = experiment.figures["test"], of_model(experiment.figures, model)
    top = _top(errors.max(), HEADROOM * errors.quantile(0.75))
    points = _long(experiment, frame, ERRORS | {"noise": "Noise"})
    y, colour = up_to(title_of(experiment.loss), top), coloured(ERROR_ROLES | {"Noise": "noise"})
    noise = points["series"] == "Noise"
    chart = _along(experiment, points[~noise], y, [colour], top)
    floor = following(experiment, points[noise]).mark_area(opacity=0.35)
    chart.layer.insert(0, floor.encode(_dial(experiment), y, colour))
    return chart.properties(title=model, height=HEIGHT - 20)


def descent(experiment: Experiment) -> alt.LayerChart:
    roles = {"Error": "ink", "Variance": "variance"}
    points = _long(experiment, experiment.figures, {name.lower(): name for name in roles})
    points = points[points.y > 0]
    ends = [points.y.min(), points.y.max()]
    title = f"{title_of(experiment.loss)} (log scale)"
    y = upward(title, type="log", domain=ends, nice=False, padding=10)
    y["axis"] |= {"values": powers(ends[0], ends[1], (1, 3))}
    return _along(experiment, points, y, [coloured(roles)])


def errors_by_model(experiment: Experiment) -> alt.LayerChart:
    y = up_to(title_of(experiment.loss), experiment.figures["error"].max())
    return _by_model(experiment, "error", y)


def accuracies(experiment: Experiment) -> alt.LayerChart:
    least = min(0.4, experiment.figures["accuracy"].min())
    y = upward("hidden corners guessed right", domain=[least, 1], zero=False)
    y["axis"] |= {"labelExpr": "format(datum.value, '.0%')"}
    chart = _by_model(experiment, "accuracy", y)
    coin = plot({"y": [0.5]}).mark_rule(color=LIGHT["muted"], strokeDash=DASHED)
    chart.layer = [coin.encode(y), *chart.layer]
    return chart


def stacked_models(experiment: Experiment) -> alt.LayerChart:
    """Stack each model's parts at the sliders' setting."""
    frame = experiment.figures
    bars = pd.DataFrame(
        bar | {step: row[step] for step in experiment.sliders}
        for row in frame.to_dict("records")
        for bar in stacked(row["model"], {p: Estimate(*[row[p.lower()]] * 3) for p in PART_ROLES})
    )
    x = across(title_of(experiment.loss), domain=[0, frame["error"].max()], nice=True)
    place = x, listed(frame["model"]), coloured(PART_ROLES, "square")
    layer = following(experiment, bars).mark_bar(size=32).encode(*place, x2="end:Q", **TIP)
    return alt.LayerChart(layer=[layer], height=HEIGHT)


def estimates(experiment: Experiment) -> alt.LayerChart:
    """Draw every estimate of the error as a dot, against the truth."""
    found = experiment.details["estimates"].rename(columns={"error": "x", "scheme": "name"})
    both = found[["x", "truth"]].to_numpy()
    x = across(f"estimated {title_of(experiment.loss)}", domain=[both.min(), both.max()], nice=True)
    truth = found.assign(x=found["truth"])[[*experiment.sliders, "x"]].drop_duplicates()
    line = following(experiment, truth).encode(x)
    dots = _strips(experiment, found.assign(tip=found.x.map(figure)), x, listed(found["name"]))
    layers = [
        dots.mark_point(color=LIGHT["ink"], opacity=0.55, size=80),
        line.mark_rule(color=LIGHT["best"], strokeWidth=2, strokeDash=DASHED),
        line.mark_text(text="true error", y=-8, color=LIGHT["best"]),
    ]
    return alt.LayerChart(layer=layers, height=HEIGHT)


def return_periods(experiment: Experiment) -> alt.LayerChart:
    """Draw every resample's forecast, and mark the slider's. Arrows are beyond the axis."""
    columns = {"years": "x", "model": "name"}
    found = experiment.details["periods"].drop(columns="step").rename(columns=columns)
    names, top = list(found["name"].unique()), min(found.x.max(), MOST_YEARS)
    x = log_across("years between such earthquakes (log scale)", found.x.min(), top)
    x["scale"], y = x["scale"] | {"clamp": True}, listed(names)
    found, colour = found.assign(tip=found.x.map(in_years)), by_name(names)[0].legend(None)
    beyond = found[found.x > top]
    counts = beyond.groupby([*_others(experiment), "name"], as_index=False).size()
    counts = counts.assign(words=[f"{n} more beyond the axis →" for n in counts["size"]])
    chosen = experiment.figures.rename(columns=columns)
    chosen = following(experiment, chosen.assign(words=chosen.x.map(in_years)))
    chosen, row = chosen.encode(x, y), HEIGHT / len(names)
    align = alt.ExprRef(
        f"datum.x > {top / 100} ? 'right' : datum.x < {10 * found.x.min()} ? 'left' : 'center'"
    )
    layers = [
        _strips(experiment, found[found.x <= top], x, y)
        .mark_point(opacity=0.4, size=30)
        .encode(colour),
        _strips(experiment, beyond, x, y)
        .mark_point(shape="triangle-right", size=70)
        .encode(colour),
        following(experiment, counts)
        .mark_text(align="right", x="width", dy=0.4 * row, color=LIGHT["muted"])
        .encode(y, text="words:N"),
        chosen.mark_tick(thickness=3, size=0.6 * row, opacity=1),
        chosen.mark_text(dy=-0.38 * row, align=align, fontWeight="bold").encode(text="words:N"),
    ]
    return alt.LayerChart(layer=layers, height=HEIGHT, title="The forecast from each resample")


def _strips(experiment: Experiment, points: pd.DataFrame, x: alt.X, y: alt.Y) -> alt.Chart:
    # Steps of the golden ratio spread the dots evenly, and the same way each time.
    points = points.assign(lift=np.arange(len(points)) * 0.618 % 1, series=points["name"])
    lift = alt.YOffset("lift:Q", scale={"domain": [-0.5, 1.5]})
    return following(experiment, points).encode(x, y, lift, **TIP)


def _top(highest: float, limit: float) -> float:
    """Cut an axis short only where that gains much."""
    return limit if highest > 1.25 * limit else highest


def _dial(experiment: Experiment) -> alt.X:
    return settings_axis(capital(experiment.dial), experiment.labels)


def _others(experiment: Experiment) -> list[str]:
    return list(experiment.sliders)[1:]


def _long(experiment: Experiment, frame: pd.DataFrame, series: dict[str, str]) -> pd.DataFrame:
    frame, kept = frame.rename(columns={"step": "x", **series}), ["x", *_others(experiment)]
    return frame.melt(kept, list(series.values()), var_name="series", value_name="y")


def _by_model(experiment: Experiment, column: str, y: alt.Y) -> alt.LayerChart:
    points = experiment.figures.rename(columns={"step": "x", column: "y", "model": "series"})
    styles = by_name(list(points["series"].unique()))
    for style in styles:
        style["legend"] |= {"columns": 2}
    return _along(experiment, points[["x", "y", "series", *_others(experiment)]], y, styles)


def _along(
    experiment: Experiment, points: pd.DataFrame, y: alt.Y, styles: Sequence, top: float = np.inf
) -> alt.LayerChart:
    """Draw lines along the first slider. A point above `top` is an arrow there, with its value."""
    x, steps, above = _dial(experiment), range(len(experiment.labels)), points.y > top
    tips = [
        f"{row.series} at {experiment.dial} {experiment.labels[row.x]}: {figure(row.y)}"
        for row in points.itertuples()
    ]
    dots = points.assign(tip=tips, y=points.y.clip(upper=top))
    chosen = dots.drop(columns="tip").assign(step=dots.x)
    words = chosen[above].assign(words=[f"{figure(v)}, off the chart" for v in points.y[above]])
    align = alt.ExprRef(f"datum.x < {len(steps) / 2} ? 'left' : 'right'")

    def marks(rows: pd.DataFrame, *channels: Any, **style: Any) -> alt.Chart:
        return following(experiment, rows).mark_point(**style).encode(x, y, *channels)

    rule = following(experiment, pd.DataFrame({"step": steps, "x": steps}))
    layers = [
        rule.mark_rule(color=LIGHT["muted"], strokeWidth=1.5).encode(x),
        following(experiment, points).mark_line(clip=True).encode(x, y, styles[0]),
        marks(dots[~above], *styles, size=36).encode(**TIP),
        marks(chosen[~above], *styles, size=170, aria=False),
    ]
    if above.any():
        layers += [
            marks(dots[above], styles[0], shape="triangle-up", size=70).encode(**TIP),
            marks(chosen[above], styles[0], shape="triangle-up", size=260, aria=False),
            following(experiment, words)
            .mark_text(align=align, y=-5, fontWeight="bold")
            .encode(x, text="words:N"),
        ]
    return alt.LayerChart(layer=layers, height=HEIGHT)


def _best_and_ends(
    experiment: Experiment, column: str, y: alt.Y, stiff_first: bool
) -> list[alt.Chart]:
    """Ring the lowest error along the first slider, and say which end is which."""
    frame = experiment.figures.rename(columns={"step": "x", column: "y"}).sort_values("y")
    others, green = _others(experiment), LIGHT["best"]
    lowest = frame.drop_duplicates(others) if others else frame[:1]
    best = following(experiment, lowest[["x", "y", *others]]).encode(_dial(experiment), y)
    left, right = ("stiff", "wiggly") if stiff_first else ("wiggly", "stiff")
    end = partial(plot({"one": [1]}).mark_text, y=HEIGHT + 34, fontWeight="bold")
    ends = [
        end(text=f"← {left}", x=0, align="left"),
        end(text=f"{right} →", x="width", align="right"),
    ]
    return [
        best.mark_point(filled=False, size=380, color=green, strokeWidth=2.5, aria=False),
        best.mark_text(text="lowest", dy=-20, color=green, fontWeight="bold"),
        *(ends if len(experiment.labels) > 1 else []),
    ]
