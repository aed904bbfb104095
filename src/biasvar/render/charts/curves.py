"""The learning curve with its forecast, and the complexity curve."""

from typing import Any

import altair as alt
import numpy as np
import pandas as pd

from biasvar.curves.complexity_result import ComplexityCurve
from biasvar.curves.learning import LearningCurve
from biasvar.curves.scores import ScoreCurve
from biasvar.estimate import Estimate, figure
from biasvar.losses import title_of
from biasvar.render.charts.marks import (
    DASHED,
    TIP,
    WORDS,
    coloured,
    drawable,
    log_across,
    marker,
    plot,
    settings_axis,
    up_to,
)
from biasvar.render.theme import LIGHT
from biasvar.render.wording import PARTS, change, shown

AHEAD = (1, 1.4, 2, 2.8, 4, 6, 10)
ROLES = {"Unseen rows": "ink", "Training rows": "training"}
HEADROOM = 2.5
"""The axis stops at this multiple of the typical error, since extreme settings can blow up."""


def learning_chart(curve: LearningCurve, floor: Estimate | None = None) -> alt.LayerChart:
    today = curve.trend.rows
    top = min(max(curve.high), HEADROOM * np.median(curve.validation))
    gain = change(-curve.gain(4 * today).value)
    return _against_rows(curve, title_of(curve.loss), (0, top), gain, floor)


def score_chart(curve: ScoreCurve) -> alt.LayerChart:
    bottom = max(min(curve.low), curve.best - HEADROOM * np.median(curve.best - curve.validation))
    later = figure(curve.forecast(4 * curve.trend.rows).value)
    return _against_rows(curve, curve.metric, (bottom, curve.best), later)


def _against_rows(
    curve: LearningCurve | ScoreCurve,
    title: str,
    limits: tuple[float, float],
    fourfold: str,
    floor: Estimate | None = None,
) -> alt.LayerChart:
    """Draw a curve and its forecast. Measured points beyond `limits` run off the axis."""
    today = curve.trend.rows
    colour = coloured(ROLES | ({"Noise floor": "noise"} if floor else {}), lines=1)
    measured = map(Estimate, curve.validation, curve.low, curve.high)
    unseen = _points(dict(zip(curve.values, measured, strict=True)), "Unseen rows")
    trained = {n: Estimate(e, e, e) for n, e in zip(curve.values, curve.train, strict=True)}
    points = pd.concat([unseen, _points(trained, "Training rows")])
    ahead = _points({round(today * k): curve.forecast(today * k) for k in AHEAD}, "Forecast")
    ahead["series"] = "Unseen rows"
    whole = pd.concat([unseen, ahead])
    ends = [*points.low.clip(*limits), *points.high.clip(*limits), *ahead.low, *ahead.high]
    low, top = np.nanmin([*ends, floor.low if floor else np.nan]), np.nanmax(ends)
    x = log_across("training rows", whole.x.min(), whole.x.max(), (1, 3))
    room = 0.12 * (top - low)
    y = up_to(title, top + room, max(low - room, 0) if low >= 0 else low - room)
    points, whole = drawable(points, top, low), drawable(whole, top, low)
    layers = [
        plot(points).mark_line(clip=True).encode(x, y, colour),
        _band(whole, "ink", 0.08),
        plot(pd.concat([unseen[-1:], ahead]))
        .mark_line(clip=True, strokeDash=DASHED, strokeWidth=2)
        .encode(x, y, colour),
        *marker(today, f"your {today:,} rows"),
    ]
    if floor:
        flat = _points(dict.fromkeys((whole.x.min(), whole.x.max()), floor), "Noise floor")
        layers += [_band(flat, "noise", 0.18), plot(flat).mark_line(clip=True).encode(x, y, colour)]
    hollow = plot(ahead[::2]).mark_point(filled=False, fill=LIGHT["paper"], stroke=LIGHT["ink"])
    layers += [
        plot(points[points.y.between(low, top)]).mark_point().encode(x, y, colour, **TIP),
        *_fourfold(today, ahead.y[0], ahead.y[AHEAD.index(4)], fourfold),
        hollow.encode(x, y, **TIP),
    ]
    return alt.LayerChart(layer=layers, height=280)


def _fourfold(rows: int, today: float, then: float, words: str) -> list[alt.Chart]:
    """Mark the step from today's value to the forecast for four times the rows."""
    step = {"x": rows, "end": 4 * rows, "y": today, "then": then, "words": f"4x the rows:|{words}"}
    base, green = plot([step]).encode(alt.X("end:Q"), alt.Y("y:Q")), LIGHT["best"]
    away = 14 if then > today else -24  # the label keeps to the side that the forecast leaves
    label = base.mark_text(dy=away, color=green, fontWeight="bold", lineBreak="|")
    return [
        base.mark_rule(color=green).encode(alt.X2("x:Q")),
        base.mark_rule(color=green, strokeWidth=2.5).encode(alt.Y2("then:Q")),
        label.encode(WORDS),
    ]


def _points(estimates: dict[int, Estimate], series: str) -> pd.DataFrame:
    return pd.DataFrame(
        {"x": rows, "y": one.value, "low": one.low, "high": one.high, "series": series}
        | {"tip": f"{series}, for a fit on {rows:,} rows: {shown(one)}"}
        for rows, one in estimates.items()
    )


def _band(points: pd.DataFrame, role: str, opacity: float) -> alt.Chart:
    area = plot(points).mark_area(clip=True, color=LIGHT[role], opacity=opacity)
    return area.encode(alt.X("x:Q"), alt.Y("low:Q"), alt.Y2("high:Q"))


def complexity_chart(curve: ComplexityCurve) -> alt.LayerChart:
    frame = _by_setting(curve).assign(noise=curve.noise).dropna(subset="validation")
    own = curve.validation[curve.best_index if curve.current_index is None else curve.current_index]
    top = min(frame["high"].max(), HEADROOM * np.nanmax([frame["validation"].median(), own]))
    parts = [name for name, part in PARTS.items() if getattr(curve, part) is not None]
    return _against_settings(curve, frame, title_of(curve.loss), (0, top), parts)


def complexity_score_chart(curve: ComplexityCurve) -> alt.LayerChart:
    frame = _by_setting(curve)
    frame = frame.assign(
        train=frame.train_score, validation=frame.score, low=frame.score_low, high=frame.score_high
    ).dropna(subset="validation")
    top = max(frame["high"].max(), frame["train"].max())
    bottom = max(frame["low"].min(), top - HEADROOM * (top - frame["low"].median()))
    return _against_settings(curve, frame, curve.metric, (bottom, top), [])


def _by_setting(curve: ComplexityCurve) -> pd.DataFrame:
    frame = curve.to_frame().iloc[list(curve.order)].reset_index(drop=True)
    settings = [f"{curve.name}={curve.labels[index]}" for index in curve.order]
    return frame.assign(x=frame.index, setting=settings)


def _against_settings(
    curve: ComplexityCurve,
    frame: pd.DataFrame,
    title: str,
    limits: tuple[float, float],
    parts: list[str],
) -> alt.LayerChart:
    labels = [curve.labels[index] for index in curve.order]
    ranked = curve.scale != "labels" or curve.labels != tuple(labels) or "None" in labels
    x = settings_axis(curve.name + " (simpler to more complex)" * ranked, labels)
    bottom, top = limits
    y = up_to(title, top, bottom)
    marks, rows = _marks(curve)
    colour = coloured(ROLES | {name: PARTS[name] for name in parts}, lines=rows)
    lines = plot(drawable(_lines(frame, parts), top, bottom)).encode(x, y, colour)
    if parts:
        areas = plot(drawable(piled(frame, parts), top, bottom)).mark_area(clip=True, opacity=0.55)
        under = areas.encode(x, y, colour, alt.Y2("base:Q"))
    else:
        under = _band(drawable(frame[["x", "low", "high"]], top, bottom), "ink", 0.08)
    within: Any = {"field": "y", "range": [float(limit) for limit in limits]}
    points = lines.mark_point().encode(**TIP).transform_filter(within)
    return alt.LayerChart(layer=[under, *marks, lines.mark_line(clip=True), points], height=290)


def piled(frame: pd.DataFrame, parts: list[str]) -> pd.DataFrame:
    """Return each part as a band from `base` to `y`, on top of the parts before it."""
    tops = frame[[name.lower() for name in parts]].astype(float).cumsum(axis=1)
    bases = tops.shift(axis=1, fill_value=0)
    return pd.concat(
        pd.DataFrame({"x": frame["x"], "base": bases[column], "y": tops[column], "series": name})
        for name, column in zip(parts, tops, strict=True)
    )


def _lines(frame: pd.DataFrame, parts: list[str]) -> list[dict]:
    points = []
    for row in frame.itertuples():
        split = "".join(f", {name.lower()} {figure(getattr(row, name.lower()))}" for name in parts)
        unseen = (
            f"{row.setting}, on unseen rows: {Estimate(row.validation, row.low, row.high)}{split}"
        )
        trained = f"{row.setting}, on training rows: {figure(row.train)}"
        points.append({"x": row.x, "y": row.train, "series": "Training rows", "tip": trained})
        points.append({"x": row.x, "y": row.validation, "series": "Unseen rows", "tip": unseen})
    return points


def _marks(curve: ComplexityCurve) -> tuple[list[alt.Chart], int]:
    """Return the markers, and how many lines their labels need to keep apart."""
    names: dict[int, list[str]] = {
        curve.best_index: ["best" if curve.score is None else "best score"]
    }
    if curve.simplest_index != curve.best_index:
        names[curve.simplest_index] = ["simplest tie"]
    if curve.current_index is not None:
        names.setdefault(curve.current_index, []).append("yours")
    layers, places = [], [curve.order.index(index) for index in names]
    lines = [
        sum(abs(place - p) < len(curve.order) / 3 for p in places[:n])
        for n, place in enumerate(places)
    ]
    for (index, words), place, line in zip(names.items(), places, lines, strict=True):
        side = {0: "left", len(curve.order) - 1: "right"}.get(place, "center")
        role = "best" if index == curve.best_index else "ink" if "yours" in words else "muted"
        layers += marker(place, ", ".join(words), role, line, align=side)
    return layers, max(lines) + 1
