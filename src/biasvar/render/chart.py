"""Any result as an Altair chart."""

import json
from typing import Any

import altair as alt

from biasvar.render.document import document_of
from biasvar.render.theme import WIDE, config, themed


def chart(result: Any) -> alt.LayerChart | alt.VConcatChart:
    """Draw any result, as its page does.

    A result with several charts, such as a report, has them one below another. An experiment of
    the lab has its slider.

    Returns
    -------
    altair.LayerChart or altair.VConcatChart
        ``save("name.png")`` writes it as PNG, and likewise as SVG or PDF, with no network. To see
        it in a notebook that is offline, first call ``altair.renderers.enable("svg")``.

    Examples
    --------
    >>> from biasvar import error_ladder
    >>> drawn = chart(error_ladder(floor="1%", train="2%", dev="10%"))
    >>> drawn.to_dict()["layer"][0]["mark"]["type"]
    'bar'
    """
    sections = document_of(result).sections
    drawn = [(s, drawing()) for s in sections for drawing in (*s.panels, *s.drawings)]
    slider = sections[0].slider
    if len(drawn) == 1 and not slider:
        return themed(drawn[0][1], WIDE)
    views = []
    for section, view in drawn:
        if len(sections) > 1:
            view = view.properties(title=section.title)
        views.append(view.properties(width=WIDE - 100))
    whole = alt.VConcatChart(vconcat=views, spacing=36, config=config())
    whole = whole.resolve_scale(color="independent", shape="independent")
    if not slider:
        return whole
    settings = [f"{slider.name} {label}" for label in slider.labels]
    handle = alt.binding_range(min=0, max=len(settings) - 1, step=1, name="Step ")
    whole.params = [alt.VariableParameter(name="step", value=slider.start, bind=handle)]
    return whole.properties(title={"text": {"expr": f"{json.dumps(settings)}[step]"}})
