"""Any result as an Altair chart."""

from typing import Any

import altair as alt

from biasvar.render.document import document_of
from biasvar.render.theme import FIT, WIDE, config, printable


def chart(result: Any) -> alt.LayerChart | alt.VConcatChart:
    """Draw any result, as its page does.

    A result with several charts, such as a report, has them one below another. An experiment of
    the lab has its sliders.

    Returns
    -------
    altair.LayerChart or altair.VConcatChart
        ``save("name.png")`` writes it as PNG, and likewise as SVG or PDF, with no network.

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
        whole = drawn[0][1].properties(width=WIDE, autosize=FIT)
    else:
        views = [v.properties(title=s.title) if len(sections) > 1 else v for s, v in drawn]
        whole = alt.VConcatChart(
            vconcat=[view.properties(width=WIDE - 100) for view in views], spacing=36
        ).resolve_scale(color="independent", shape="independent")
    whole.config = config()
    whole = slider.attach(whole) if slider else whole
    specification = whole.to_dict(validate=False)
    cleaned = printable(specification)
    return whole if cleaned == specification else type(whole).from_dict(cleaned)
