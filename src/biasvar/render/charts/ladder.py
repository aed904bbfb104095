"""The error ladder, as steps from the floor upwards."""

import altair as alt

from biasvar.error_ladder import Ladder
from biasvar.render.charts.marks import coloured
from biasvar.render.charts.parts import bars_chart
from biasvar.render.wording import gap_role, shown
from biasvar.words import capital


def ladder_chart(ladder: Ladder) -> alt.LayerChart:
    steps = {"floor": ladder.rungs["floor"], **ladder.gaps}
    bars, start, intervals = [], 0.0, {}
    for (name, step), (rung, top) in zip(steps.items(), ladder.rungs.items(), strict=True):
        tip = f"{capital(name)}: {shown(step)}, up to {rung.replace('_', '-')} at {shown(top)}"
        place = {"name": capital(name), "series": name, "x": start, "end": top.value}
        bars.append(place | {"tip": tip})
        intervals[capital(name)], start = top, top.value
    colour = coloured({name: gap_role(name) for name in steps}, legend=None)
    return bars_chart(bars, intervals, colour, "error")
