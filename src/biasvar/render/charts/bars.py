"""Errors as horizontal bars and intervals."""

from collections.abc import Mapping

import altair as alt

from biasvar.error_ladder import Ladder
from biasvar.estimate import Estimate
from biasvar.render.charts.marks import TIP, across, coloured, listed, plot, rows_height, whiskers
from biasvar.render.theme import LIGHT
from biasvar.render.wording import PARTS, gap_role, part_role, percent, rounded_shares, shown
from biasvar.words import capital

ROW_HEIGHT = 38
CHANGE = "datum.value >= 1 ? '≥ +100%' : datum.value ? format(datum.value, '+~%') : '0'"

Parts = Mapping[str, Estimate]


def split_chart(error: Estimate, parts: Parts, title: str) -> alt.LayerChart:
    """Draw the error as a whole, and below it each part with its interval."""
    whole = stacked("Error", parts)
    each = [{**bar, "name": bar["series"], "x": 0, "end": bar["end"] - bar["x"]} for bar in whole]
    colour = coloured({name: part_role(name) for name in parts}, legend=None)
    return bars_chart(whole + each, {"Error": error, **parts}, colour, title)


def stacks_chart(models: Mapping[str, tuple[Estimate, Parts]], title: str) -> alt.LayerChart:
    """Draw one stacked bar for each model or target, given its error and parts."""
    bars = [bar for name, (_, parts) in models.items() for bar in stacked(name, parts)]
    colour = coloured(PARTS, legend="square")
    return bars_chart(bars, {name: error for name, (error, _) in models.items()}, colour, title)


def amounts_chart(amounts: Mapping[str, float], title: str) -> alt.LayerChart:
    """Draw plain bars."""
    bars = [
        {"name": name, "series": title, "x": 0, "end": amount, "tip": f"{name}: {amount:,}"}
        for name, amount in amounts.items()
    ]
    return bars_chart(bars, {}, coloured({title: "muted"}, legend=None), title)


def intervals_chart(
    estimates: Parts, roles: list[str], title: str, *, as_shares: bool = False, zero: bool = True
) -> alt.LayerChart:
    """Draw each estimate as a dot on its interval, and a line at zero if that means something."""
    rows = [
        {"name": name, "series": role, "x": one.value, "low": one.low, "high": one.high}
        | {"tip": f"{name}: {shown(one, as_shares)}"}
        for (name, one), role in zip(estimates.items(), roles, strict=True)
    ]
    base = plot(rows).encode(listed(estimates), coloured({role: role for role in roles}, None))
    x = across(title, padding=8, zero=zero)
    if as_shares:
        # One ruinous change must not squeeze the useful ones into a corner.
        ends = [end for one in estimates.values() for end in (one.low, one.high, 0.0)]
        scale = {"domain": [min(ends), min(max(ends), 1)], "clamp": True, "nice": True}
        x = alt.X("x:Q", scale=scale, axis={"title": title, "labelExpr": CHANGE})
    return alt.LayerChart(
        layer=[
            base.mark_point(size=110).encode(x, **TIP),
            base.mark_rule(strokeWidth=3, opacity=0.5).encode(alt.X("low:Q"), alt.X2("high:Q")),
            *[plot({"x": [0]}).mark_rule(color=LIGHT["muted"]).encode(alt.X("x:Q"))] * zero,
        ],
        height=rows_height(estimates, 30),
    )


def stacked(name: str, parts: Parts) -> list[dict]:
    """Lay parts end to end."""
    bars, start, error = [], 0.0, sum(part.value for part in parts.values())
    shares = rounded_shares([part.value for part in parts.values()], error)
    for (series, part), size in zip(parts.items(), shares, strict=True):
        tip = f"{series}: {shown(part)}, {percent(size)} of the error"
        end = start + part.value
        bars.append({"name": name, "series": series, "x": start, "end": end, "tip": tip})
        start = end
    return bars


def bars_chart(
    bars: list[dict], intervals: Parts, colour: alt.Color, title: str, zero: bool = True
) -> alt.LayerChart:
    """Draw bars from `x` to `end`, with whiskers on the rows that have an interval."""
    names = dict.fromkeys(bar["name"] for bar in bars)
    drawn = plot(bars).mark_bar(size=24, stroke=LIGHT["paper"], strokeWidth=1)
    layers = [drawn.encode(across(title, zero=zero), listed(names), colour, alt.X2("end:Q"), **TIP)]
    if ends := [
        {"name": name, "low": e.low, "high": e.high}
        for name, e in intervals.items()
        if e.low < e.high
    ]:
        layers += whiskers(plot(ends).encode(listed(names)))
    return alt.LayerChart(layer=layers, height=rows_height(names, ROW_HEIGHT))


def ladder_chart(ladder: Ladder) -> alt.LayerChart:
    """Draw each gap from the rung before it. A score's ceiling is no step, so it has no bar."""
    scores, floor = ladder.higher_is_better, ladder.rungs["floor"]
    steps = {"floor": floor, **ladder.gaps}
    bars, start, intervals = [], 0.0, {}
    for (name, step), (rung, top) in zip(steps.items(), ladder.rungs.items(), strict=True):
        if not (scores and name == "floor"):
            tip = f"{capital(name)}: {shown(step)}, to {rung.replace('_', '-')} at {shown(top)}"
            place = {"name": capital(name), "series": name, "x": start, "end": top.value}
            bars.append(place | {"tip": tip})
            intervals[capital(name)] = top
        start = top.value
    colour = coloured({name: gap_role(name) for name in steps}, legend=None)
    return bars_chart(bars, intervals, colour, "score" if scores else "error", zero=not scores)
