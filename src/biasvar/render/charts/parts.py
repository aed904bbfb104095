"""The error and its parts, as bars."""

import altair as alt

from biasvar.diagnosis.summary import Split
from biasvar.losses import get_loss
from biasvar.render.charts.marks import TIP, across, coloured, listed, plot, whiskers
from biasvar.render.wording import percent, share
from biasvar.results import Estimate

ROW_HEIGHT = 40


def split_chart(split: Split, loss: str | None = None) -> alt.LayerChart:
    """Draw the error as a whole, and below it each part with its interval."""
    parts = {"Noise": split.noise, "Bias": split.bias, "Variance": split.variance}
    return parts_chart(split.error, parts, [name.lower() for name in parts], loss)


def parts_chart(
    error: Estimate, parts: dict[str, Estimate], roles: list[str], loss: str | None
) -> alt.LayerChart:
    whole = _stacked("Error", parts, error.value)
    each = [{**bar, "name": bar["series"], "x": 0, "end": bar["end"] - bar["x"]} for bar in whole]
    intervals = [{"name": name, **_ends(part)} for name, part in {"Error": error, **parts}.items()]
    colour = coloured(dict(zip(parts, roles, strict=True)), legend=None)
    return _bars(whole + each, intervals, colour, loss)


def _ends(estimate: Estimate) -> dict[str, float]:
    return {"low": estimate.low, "high": estimate.high}


def _stacked(name: str, parts: dict[str, Estimate], error: float) -> list[dict]:
    bars, start = [], 0.0
    for series, part in parts.items():
        tip = f"{series}: {part}, {percent(share(part.value, error))} of the error"
        end = start + part.value
        bars.append({"name": name, "series": series, "x": start, "end": end, "tip": tip})
        start = end
    return bars


def _bars(
    bars: list[dict], intervals: list[dict], colour: alt.Color, loss: str | None
) -> alt.LayerChart:
    axis = across(get_loss(loss).title if loss else "loss")
    return alt.LayerChart(
        layer=[
            plot(bars).mark_bar(size=24).encode(axis, listed(), colour, x2="end:Q", **TIP),
            *whiskers(plot(intervals).encode(listed())),
        ],
        height=ROW_HEIGHT * len(intervals),
    )
