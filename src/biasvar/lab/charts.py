"""The charts of the experiments. Each holds the data of every setting, and shows the sliders'."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import altair as alt
import numpy as np
import pandas as pd

from biasvar.estimate import Estimate, figure
from biasvar.lab.experiments.base import Experiment
from biasvar.lab.experiments.case_studies import in_years
from biasvar.losses import title_of
from biasvar.render.charts import marks
from biasvar.render.charts.bars import stacked
from biasvar.render.charts.boards import board_chart
from biasvar.render.charts.curves import HEADROOM, piled
from biasvar.render.charts.marks import DASHED, TIP, WORDS, across, coloured, listed, up_to, upward
from biasvar.render.document import Drawing
from biasvar.render.theme import LIGHT, NAMED
from biasvar.render.wording import PARTS
from biasvar.words import capital

HEIGHT = 250
ERRORS = {"train": "Training error", "test": "Test error"}
ERROR_ROLES = {"Test error": "ink", "Training error": "training"}
CLASS_COLOURS = [NAMED[n] for n in (0, 2, 3, 1, 4, 5)]
CLASS_SHAPES = ["circle", "triangle-up", "square", "diamond", "cross", "triangle-down"]
SEGMENT = alt.X2("x2:Q"), alt.Y2("y2:Q")
MOST_YEARS = 1e8
RATE = (
    "datum.value >= 1 ? format(datum.value, ',') + ' a year' : "
    "'1 in ' + format(1 / datum.value, ',.0f') + (narrow ? ' yr' : ' years')"
)


def panels(experiment: Experiment) -> list[Drawing]:
    """Return an experiment's charts, which are set side by side."""
    for_each_model = {
        "dartboards": _dartboard,
        "decision_boundaries": _boundaries,
        "learning_curves": _learning_curve,
        "moved_point": _moved_fit,
    }
    others: dict[str, list[Callable]] = {
        "cross_validation": [_estimates],
        "double_descent": [_descent],
        "ensembles": [_stacked_models, _errors_by_model],
        "fukushima": [_earthquakes, _return_periods],
        "no_free_lunch": [_cubes, _accuracies],
        "smoothing": [_one_fit, _train_and_test],
    }
    if chart := for_each_model.get(experiment.name):
        charts = [partial(chart, model=one) for one in experiment.figures["model"].unique()]
    else:
        charts = list(map(partial, others.get(experiment.name, [_refits, _stacked_parts])))
    return [partial(_following, experiment, chart) for chart in charts]


def _following(experiment: Experiment, draw: Callable) -> alt.LayerChart:
    """Draw a chart whose layers show only their rows at the sliders' setting.

    Rows that are the same at every position of a slider are kept once, so that the page is small.
    """
    chart = draw(experiment)
    for layer in (chart, *chart.layer):
        if not isinstance(frame := layer.data, pd.DataFrame):
            continue
        for step in frame.columns.intersection(list(experiment.sliders)):
            each = [at.drop(columns=step).reset_index(drop=True) for _, at in frame.groupby(step)]
            count = len(experiment.sliders[step].labels)
            if len(each) == count and all(map(each[0].equals, each[1:])):
                frame = each[0]
        tests = [{"filter": f"datum.{s} == {s}"} for s in experiment.sliders if s in frame]
        layer.data = marks.plot(frame, digits=4).data
        layer.transform = tests + ([] if layer.transform is alt.Undefined else layer.transform)
    return chart


def _layered(
    *layers: alt.Chart, height: int = HEIGHT, title: Any = alt.Undefined
) -> alt.LayerChart:
    return alt.LayerChart(layer=layers, height=height, title=title)


def _of_model(frame: pd.DataFrame, model: str) -> pd.DataFrame:
    return frame[frame["model"] == model].drop(columns="model")


def _series(frame: pd.DataFrame, name: str) -> alt.Chart:
    """Start a chart of one series, without spelling its name in every row."""
    return alt.Chart(frame).transform_calculate(series=repr(name))


# Figures along the first slider


def _stacked_parts(experiment: Experiment) -> alt.LayerChart:
    frame, errors = experiment.figures.rename(columns={"step": "x"}), experiment.by_step("error")
    # A few huge errors would flatten the rest, but the lowest of each curve must be in view.
    top = _top(errors.max(), max(HEADROOM * np.median(errors), 2 * errors.min(axis=0).max()))
    y, colour = up_to(title_of(experiment.loss), top), coloured({"Error": "ink"} | PARTS, "square")
    heights = marks.drawable(piled(frame, list(PARTS)), top)
    bands = alt.Chart(heights.join(frame.filter(experiment.sliders)))
    areas = bands.mark_area(clip=True, opacity=0.6).encode(alt.Y2("base:Q"))
    layers = _along(experiment, _long(experiment, {"error": "Error"}), y, [colour], top)
    if experiment.name in ("trade_off", "polynomial_degree", "ridge_strength"):
        variance = np.median(experiment.by_step("variance"), axis=1)
        layers += _best_and_ends(experiment, "error", y, variance[0] < variance[-1])
    return _layered(areas.encode(_dial(experiment), y, colour), *layers)


def _train_and_test(experiment: Experiment) -> alt.LayerChart:
    points, train = _long(experiment, ERRORS), experiment.by_step("train").mean(axis=1)
    y = upward(title_of(experiment.loss), domain=[0, points.y.max()], nice=True)
    lines = _along(experiment, points, y, [coloured(ERROR_ROLES)])
    return _layered(*lines, *_best_and_ends(experiment, "test", y, train[0] > train[-1]))


def _learning_curve(experiment: Experiment, model: str) -> alt.LayerChart:
    """Draw one model's errors against rows, on an axis that all the models share."""
    errors = experiment.figures["test"]
    top = _top(errors.max(), HEADROOM * errors.quantile(0.75))
    y, colour = up_to(title_of(experiment.loss), top), coloured(ERROR_ROLES | {"Noise": "noise"})
    floor = _of_model(_long(experiment, {"noise": "Noise"}), model).rename(columns={"step": "x"})
    area = alt.Chart(floor).mark_area(opacity=0.35).encode(_dial(experiment), y, colour)
    lines = _along(experiment, _of_model(_long(experiment, ERRORS), model), y, [colour], top)
    return _layered(area, *lines, title=model, height=HEIGHT - 20)


def _descent(experiment: Experiment) -> alt.LayerChart:
    points = _long(experiment, {"error": "Error", "variance": "Variance"}).query("y > 0")
    ends, title = [points.y.min(), points.y.max()], f"{title_of(experiment.loss)} (log scale)"
    y = upward(title, type="log", domain=ends, nice=False, padding=10)
    y["axis"] |= {"values": marks.powers(ends[0], ends[1], (1, 3))}
    colour = coloured({"Error": "ink", "Variance": "variance"})
    return _layered(*_along(experiment, points, y, [colour]))


def _errors_by_model(experiment: Experiment) -> alt.LayerChart:
    y = up_to(title_of(experiment.loss), experiment.figures["error"].max())
    return _layered(*_by_model(experiment, "error", y))


def _accuracies(experiment: Experiment) -> alt.LayerChart:
    least = min(0.4, experiment.figures["accuracy"].min())
    y = upward("hidden corners guessed right", domain=[least, 1], zero=False)
    y["axis"] |= {"labelExpr": "format(datum.value, '.0%')"}
    coin = marks.plot({"y": [0.5]}).mark_rule(color=LIGHT["muted"], strokeDash=DASHED)
    return _layered(coin.encode(y), *_by_model(experiment, "accuracy", y))


def _top(highest: float, limit: float) -> float:
    """Cut an axis short only where that gains much."""
    return limit if highest > 1.25 * limit else highest


def _dial(experiment: Experiment) -> alt.X:
    return marks.settings_axis(capital(experiment.dial), experiment.labels)


def _long(experiment: Experiment, series: dict[str, str]) -> pd.DataFrame:
    """Return some columns of the figures as named series."""
    frame = experiment.figures.filter([*experiment.sliders, "model", *series])
    return frame.rename(columns=series).melt(frame.columns.drop(series), None, "series", "y")


def _by_model(experiment: Experiment, column: str, y: alt.Y) -> list[alt.Chart]:
    points = _long(experiment, {column: column})
    styles = marks.by_name(list(points["model"].unique()))
    for style in styles:
        style["legend"] |= {"columns": 2}
    return _along(experiment, points.assign(series=points.pop("model")), y, styles)


def _along(
    experiment: Experiment, points: pd.DataFrame, y: alt.Y, styles: Sequence, top: float = np.inf
) -> list[alt.Chart]:
    """Draw lines along the first slider. A point above `top` is an arrow there, with its value."""
    x, labels, above = _dial(experiment), experiment.labels, points.y > top
    points = points.rename(columns={"step": "x"})
    tips = [
        f"{row.series} at {experiment.dial} {labels[row.x]}: {figure(row.y)}"
        for row in points.itertuples()
    ]
    clipped = points.assign(y=points.y.clip(upper=top))
    dots, chosen = clipped.assign(tip=tips), clipped.assign(step=points.x)
    words = chosen[above].assign(words=[f"{figure(v)}, off the chart" for v in points.y[above]])
    align = alt.ExprRef(f"datum.x < {len(labels) / 2} ? 'left' : 'right'")

    def marked(rows: pd.DataFrame, *channels: Any, **style: Any) -> alt.Chart:
        return alt.Chart(rows).mark_point(**style).encode(x, y, *channels)

    rule = alt.Chart(chosen[["step", "x"]].drop_duplicates())
    layers = [
        rule.mark_rule(color=LIGHT["muted"], strokeWidth=1.5).encode(x),
        alt.Chart(marks.drawable(points, top)).mark_line(clip=True).encode(x, y, styles[0]),
        marked(dots[~above], *styles, size=36).encode(**TIP),
        marked(chosen[~above], *styles, size=170, aria=False),
    ]
    if above.any():
        layers += [
            marked(dots[above], styles[0], shape="triangle-up", size=70).encode(**TIP),
            marked(chosen[above], styles[0], shape="triangle-up", size=260, aria=False),
            alt.Chart(words).mark_text(align=align, y=-5, fontWeight="bold").encode(x, WORDS),
        ]
    return layers


def _best_and_ends(
    experiment: Experiment, column: str, y: alt.Y, stiff_first: bool
) -> list[alt.Chart]:
    """Ring the lowest error along the first slider, and say which end is which."""
    errors, green = experiment.by_step(column), LIGHT["best"]
    points = _long(experiment, {column: column}).rename(columns={"step": "x"})
    lowest = points[points.x == np.tile(errors.argmin(axis=0), len(errors))]
    best = alt.Chart(lowest).encode(_dial(experiment), y)
    left, right = ("stiff", "wiggly") if stiff_first else ("wiggly", "stiff")
    end = partial(marks.plot({"one": [1]}).mark_text, y=HEIGHT + 34, fontWeight="bold")
    ends = [
        end(text=f"← {left}", x=0, align="left"),
        end(text=f"{right} →", x="width", align="right"),
    ]
    return [
        best.mark_point(filled=False, size=380, color=green, strokeWidth=2.5, aria=False),
        best.mark_text(text="lowest", dy=-20, color=green, fontWeight="bold"),
        *(ends if len(experiment.labels) > 1 else []),
    ]


# Figures in a row for each name


def _stacked_models(experiment: Experiment) -> alt.LayerChart:
    frame = experiment.figures
    bars = pd.DataFrame(
        bar | {step: row[step] for step in experiment.sliders}
        for row in frame.to_dict("records")
        for bar in stacked(row["model"], {k: Estimate(*[row[v]] * 3) for k, v in PARTS.items()})
    )
    x = across(title_of(experiment.loss), domain=[0, frame["error"].max()], nice=True)
    place = x, alt.X2("end:Q"), listed(frame["model"]), coloured(PARTS, "square")
    return _layered(alt.Chart(bars).mark_bar(size=32).encode(*place, **TIP))


def _estimates(experiment: Experiment) -> alt.LayerChart:
    """Draw every estimate of the error as a dot, against the truth."""
    found = experiment.details["estimates"].rename(columns={"error": "x", "scheme": "name"})
    both = found[["x", "truth"]].to_numpy()
    x = across(f"estimated {title_of(experiment.loss)}", domain=[both.min(), both.max()], nice=True)
    truth = found.assign(x=found["truth"])[[*experiment.sliders, "x"]].drop_duplicates()
    line, dots = alt.Chart(truth).encode(x), _strips(found, figure)
    return _layered(
        dots.mark_point(color=LIGHT["ink"], opacity=0.55, size=80).encode(x, listed(found["name"])),
        line.mark_rule(color=LIGHT["best"], strokeWidth=2, strokeDash=DASHED),
        line.mark_text(text="true error", y=-8, color=LIGHT["best"]),
    )


def _return_periods(experiment: Experiment) -> alt.LayerChart:
    """Draw every resample's forecast, and mark the slider's. Arrows are beyond the axis."""
    columns = {"years": "x", "model": "name"}
    found = experiment.details["periods"].drop(columns="step").rename(columns=columns)
    names, least, top = list(found["name"].unique()), found.x.min(), min(found.x.max(), MOST_YEARS)
    x, y = marks.log_across("years between such earthquakes (log scale)", least, top), listed(names)
    x["scale"] |= {"clamp": True}
    place, row = (x, y, marks.by_name(names)[0].legend(None)), HEIGHT / len(names)
    within, beyond = found[found.x <= top], found[found.x > top]
    counts = beyond.groupby([*list(experiment.sliders)[1:], "name"], as_index=False).size()
    counts = alt.Chart(counts.assign(words=[f"{n} more beyond the axis →" for n in counts["size"]]))
    own = experiment.figures.rename(columns=columns)
    chosen = alt.Chart(own.assign(words=own.x.map(in_years))).encode(x, y)
    align = alt.ExprRef(
        f"datum.x > {top / 100} ? 'right' : datum.x < {10 * least} ? 'left' : 'center'"
    )
    more = counts.mark_text(align="right", x="width", dy=0.4 * row, color=LIGHT["muted"])
    return _layered(
        _strips(within, in_years).mark_point(opacity=0.4, size=30).encode(*place),
        _strips(beyond, in_years).mark_point(shape="triangle-right", size=70).encode(*place),
        more.encode(y, WORDS),
        chosen.mark_tick(thickness=3, size=0.6 * row, opacity=1),
        chosen.mark_text(dy=-0.38 * row, align=align, fontWeight="bold").encode(WORDS),
        title="The forecast from each resample",
    )


def _strips(points: pd.DataFrame, write: Callable[[float], str]) -> alt.Chart:
    # Steps of the golden ratio spread the dots evenly, and the same way each time.
    lift = np.arange(len(points)) * 0.618 % 1
    points = points.assign(lift=lift, series=points["name"], tip=points.x.map(write))
    return alt.Chart(points).encode(alt.YOffset("lift:Q", scale={"domain": [-0.5, 1.5]}), **TIP)


# The fits themselves, over their data and the truth


def _refits(experiment: Experiment) -> alt.LayerChart:
    curves, means, points = (experiment.details[name] for name in ("curves", "means", "points"))
    places = means.drop(columns=["truth", "mean"])
    truth, mean = places.assign(y=means["truth"]), places.assign(y=means["mean"])
    heights = pd.concat([points.y, truth.y])
    curves, mean = (marks.drawable(one, heights.max(), heights.min()) for one in (curves, mean))
    roles = {"Refits": "variance", "Their average": "bias", "Truth": "best"}
    title = "probability of class 1" if experiment.loss in ("brier", "zero_one") else "target"
    each = _series(curves, "Refits").encode(alt.Detail("fit:N"))
    chart = _layered(
        _series(points, "One sample").mark_point(size=24, opacity=0.7, aria=False, clip=True),
        each.mark_line(clip=True, strokeWidth=1, opacity=0.5),
        _series(truth, "Truth").mark_line(clip=True, strokeWidth=3.5),
        _series(mean, "Their average").mark_line(clip=True, strokeWidth=3, strokeDash=[7, 6]),
    )
    return chart.encode(
        *_axes(truth.x, heights, title), coloured(roles | {"One sample": "training"})
    )


def _one_fit(experiment: Experiment) -> alt.LayerChart:
    curves, truth, points = (experiment.details[name] for name in ("curves", "truth", "points"))
    colour = coloured({"Fit": "ink", "Truth": "best", "Training rows": "training"})
    return _layered(
        _series(truth, "Truth").mark_line(clip=True, strokeDash=DASHED),
        _series(points, "Training rows").mark_point(opacity=0.8, size=40, aria=False),
        _series(curves, "Fit").mark_line(clip=True),
    ).encode(*_axes(truth.x, points.y, "target"), colour)


def _moved_fit(experiment: Experiment, model: str) -> alt.LayerChart:
    curves, points = (_of_model(experiment.details[name], model) for name in ("curves", "points"))
    lines, blue = alt.Chart(curves), LIGHT["variance"]
    size = alt.Size("moved:Q", scale={"range": [55, 220]}, legend=None)
    return _layered(
        lines.mark_area(clip=True, color=blue, opacity=0.25).encode(alt.Y2("before:Q")),
        lines.mark_line(clip=True, color=blue),
        alt.Chart(points).mark_point(color=LIGHT["training"], aria=False).encode(size),
        title=model,
    ).encode(*_axes(curves.x, points.y, "target"))


def _dartboard(experiment: Experiment, model: str) -> alt.LayerChart:
    """Draw one model's board. Its bias and variance are high or low beside the other models'."""
    darts, centres = experiment.details["darts"], experiment.figures
    reach = np.hypot(darts.x, darts.y).quantile(0.99) or 1
    own = _of_model(darts, model), _of_model(centres, model)
    means = centres.groupby("model")[["bias", "variance"]].mean()
    high = (means > means.median()).loc[model]
    kind = ", ".join(f"{'high' if high[part] else 'low'} {part}" for part in means).capitalize()
    title = alt.Title(
        kind if len(means) > 1 else model,
        subtitle=model if len(means) > 1 else "",
        anchor="middle",
        fontSize=alt.ExprRef("width < 200 ? 12 : 15"),
        subtitleFontSize=13,
        subtitleColor=LIGHT["muted"],
    )
    return board_chart(*own, reach, HEIGHT - 20, None, start=alt.Chart).properties(title=title)


def _boundaries(experiment: Experiment, model: str) -> alt.LayerChart:
    names = "regions", "boundaries", "points", "truth"
    regions, lines, points, truth = (_of_model(experiment.details[name], model) for name in names)
    roles = {"Fitted boundary": "ink", "From other samples": "variance", "True boundary": "best"}
    key: Any = {"symbolType": "stroke", "orient": "bottom"}
    stroke = alt.Stroke("series:N", scale=coloured(roles)["scale"], legend=key)
    colour, shape = _classes(max(points["label"].max(), regions["label"].max()) + 1)

    def line(segments: pd.DataFrame, series: str, **style: Any) -> alt.Chart:
        drawn = _series(segments.drop(columns="fit", errors="ignore"), series)
        return drawn.mark_rule(**style).encode(stroke, *SEGMENT)

    return _layered(
        alt.Chart(regions).mark_rect(opacity=0.16, aria=False).encode(colour, *SEGMENT),
        line(lines[lines["fit"] > 0], "From other samples", strokeWidth=1, opacity=0.5),
        alt.Chart(points).mark_point(size=38, aria=False, clip=True).encode(colour, shape),
        line(truth, "True boundary", strokeWidth=3.5, strokeCap="round"),
        line(lines[lines["fit"] == 0], "Fitted boundary", strokeWidth=2.5, strokeCap="round"),
        title=model,
    ).encode(*_plane([regions.x.min(), regions.x2.max()], [regions.y.min(), regions.y2.max()]))


def _earthquakes(experiment: Experiment) -> alt.LayerChart:
    points = experiment.details["points"]
    lines = experiment.details["lines"].rename(columns={"model": "series"})
    x = across("magnitude", domain=[lines.x.min(), lines.x.max()], padding=12, nice=False)
    least, most = points.y.min() / 1e4, points.y.max() * 2
    y = upward("how often, this size or more", type="log", domain=[least, most], nice=False)
    y["axis"] |= {"labelExpr": RATE, "values": marks.powers(least, most, (1,))}
    colour, _ = marks.by_name(list(lines["series"].unique()))
    tips = [f"Magnitude {m:.1f} or more: {figure(n)}" for m, n in points[["x", "count"]].to_numpy()]
    others = alt.Chart(lines.drop(columns="step")).encode(alt.Detail("sample:N"))
    dots = alt.Chart(points.assign(tip=tips)).mark_point(color=LIGHT["training"], size=36)
    layers = [
        others.mark_line(clip=True, strokeWidth=1, opacity=0.22).encode(x, y, colour),
        alt.Chart(lines).mark_line(clip=True, strokeWidth=3).encode(x, y, colour),
        dots.encode(x, y, **TIP),
    ]
    if "events" in experiment.details:
        event, red = alt.Chart(experiment.details["events"]).encode(x), LIGHT["warning"]
        label = event.mark_text(align="right", dx=-6, y=10, color=red, fontWeight="bold")
        layers += [event.mark_rule(color=red, strokeDash=DASHED), label.encode(WORDS)]
    return _layered(*layers)


def _cubes(experiment: Experiment) -> alt.LayerChart:
    """Draw a concept beside its twin, with the first learner's answers on the hidden corners."""
    corners, edges = experiment.details["corners"], experiment.details["edges"]
    width, height = corners.x.max(), corners.y.max()
    apart = 1.4 * width
    corners = corners.assign(x=corners.x + apart * corners["twin"])
    edges = pd.concat([edges, edges.assign(x=edges.x + apart, x2=edges.x2 + apart)])
    x, y = _plane([0, width + apart], [-0.2, height + 0.45], padding=24)
    colour, shape = _classes(2)
    hidden = alt.Chart(corners[corners["answer"] != "seen"]).encode(x, y)
    titles = corners.drop_duplicates([*experiment.sliders, "twin"])
    words = np.where(titles["twin"], "Its twin", "A concept")
    words = np.where(titles["admitted"], words, "Its twin (not admitted)")
    titles = titles.assign(x=width / 2 + apart * titles["twin"], words=words)
    return _layered(
        alt.Chart(edges).mark_rule(color=LIGHT["noise"]).encode(x, y, *SEGMENT),
        alt.Chart(corners).mark_point(size=520, aria=False).encode(x, y, colour, shape),
        hidden.mark_point(size=200, fill=LIGHT["paper"], aria=False).encode(shape),
        hidden.mark_text(dy=22, fontWeight="bold").encode(alt.Text("answer:N")),
        alt.Chart(titles).mark_text(y=12, fontSize=13, fontWeight="bold").encode(x, WORDS),
        height=HEIGHT + 30,
    )


def _classes(count: int) -> tuple[alt.Color, alt.Shape]:
    """Tell classes apart by colour and by shape, with one key for both."""
    key: Any = {"labelExpr": "'Class ' + datum.value", "title": None, "symbolStrokeWidth": 0}
    domain = list(range(count))
    return (
        alt.Color("label:N", scale={"domain": domain, "range": CLASS_COLOURS}, legend=key),
        alt.Shape("label:N", scale={"domain": domain, "range": CLASS_SHAPES}, legend=key),
    )


def _axes(x: pd.Series, y: pd.Series, title: str) -> tuple[alt.X, alt.Y]:
    """Fix the axes, so that only the fits move with the sliders."""
    margin = 0.04 * np.ptp(y)
    return (
        across("first feature", domain=[x.min(), x.max()], nice=False, padding=6),
        upward(title, domain=[y.min() - margin, y.max() + margin], nice=False),
    )


def _plane(x: list[float], y: list[float], padding: int = 0) -> tuple[alt.X, alt.Y]:
    """Return the limits of a drawing that has no axes."""
    return (
        alt.X("x:Q", axis=None, scale={"domain": x, "nice": False, "padding": padding}),
        alt.Y("y:Q", axis=None, scale={"domain": y, "nice": False}),
    )
