"""The learning curve, with its forecast and the noise floor."""

import altair as alt
import pandas as pd

from biasvar.curves.learning import LearningCurve
from biasvar.estimate import Estimate, figure
from biasvar.losses import title_of
from biasvar.render.charts.marks import (
    DASHED,
    TIP,
    below,
    coloured,
    log_across,
    marker,
    plot,
    up_to,
)
from biasvar.render.palette import LIGHT

AHEAD = (1, 1.4, 2, 2.8, 4, 6, 10)
HEADROOM = 2.5
"""The axis stops at this multiple of today's error: the smallest fits can be wildly off."""


def learning_chart(curve: LearningCurve, floor: Estimate | None = None) -> alt.LayerChart:
    today = curve.trend.rows
    roles = {"Unseen rows": "ink", "Training rows": "training"}
    colour = coloured(roles | ({"Noise floor": "noise"} if floor else {}), lines=1)
    measured = map(Estimate, curve.validation, curve.low, curve.high)
    unseen = _points(dict(zip(curve.values, measured, strict=True)), "Error")
    ahead = _points({round(today * k): curve.forecast(today * k) for k in AHEAD}, "Forecast")
    whole = pd.concat([unseen, ahead])
    train = pd.DataFrame({"x": curve.values, "y": curve.train, "series": "Training rows"})
    train["tip"] = [
        f"Training error at {n:,} rows: {figure(e)}" for n, e in zip(train.x, train.y, strict=True)
    ]
    top = min(whole.high.max(), HEADROOM * max(ahead.high.max(), unseen.y.median()))
    x = log_across("training rows", whole.x.min(), whole.x.max(), (1, 3))
    y = up_to(title_of(curve.loss), top)
    layers = [
        plot(pd.concat([unseen, train])).mark_line(clip=True).encode(x, y, colour),
        _band(whole, "ink", 0.08),
        plot(pd.concat([unseen[-1:], ahead]))
        .mark_line(clip=True, strokeDash=DASHED, strokeWidth=2)
        .encode(x, y, colour),
        *marker(today, f"your {today:,} rows"),
    ]
    if floor:
        flat = _points(dict.fromkeys((whole.x.min(), whole.x.max()), floor), "Noise")
        flat["series"] = "Noise floor"
        layers += [_band(flat, "noise", 0.18), plot(flat).mark_line(clip=True).encode(x, y, colour)]
    hollow = plot(ahead[::2]).mark_point(filled=False, fill=LIGHT["paper"], stroke=LIGHT["ink"])
    layers += [
        plot(pd.concat([unseen, train]))
        .mark_point()
        .encode(x, y, colour, **TIP)
        .transform_filter(below(top)),
        hollow.encode(x, y, **TIP),
    ]
    return alt.LayerChart(layer=layers, height=280)


def _points(estimates: dict[int, Estimate], name: str) -> pd.DataFrame:
    frame = pd.DataFrame(
        {"x": n, "y": e.value, "low": e.low, "high": e.high, "tip": f"{name} at {n:,} rows: {e}"}
        for n, e in estimates.items()
    )
    return frame.assign(series="Unseen rows")


def _band(points: pd.DataFrame, role: str, opacity: float) -> alt.Chart:
    area = plot(points).mark_area(clip=True, color=LIGHT[role], opacity=opacity)
    return area.encode(x="x:Q", y="low:Q", y2="high:Q")
