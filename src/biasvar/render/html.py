"""A document as one HTML file that needs no network.

Charts are drawn to SVG here, so they show where scripts are blocked. Only a page with sliders
carries Vega, to redraw them.
"""

import re
import zlib
from functools import cache
from importlib.metadata import version
from typing import Any

import jinja2
import vl_convert
from markupsafe import Markup

from biasvar.render.document import Document, Drawing, Slider
from biasvar.render.theme import NARROW, PALETTE, WIDE, config, themed

_EXPORT = "window.vegaEmbed = vegaEmbed;"


def as_html(document: Document) -> str:
    """Return the page of a document."""
    live = any(section.slider for section in document.sections)
    page = _templates().get_template("page.html")
    return page.render(
        document=document,
        palette=PALETTE,
        version=version("biasvar"),
        pictures=_pictures,
        specification=_specification,
        vega=live and Markup(vl_convert.javascript_bundle(_EXPORT)),
        configs={"wide": config(), "narrow": config(narrow=True)},
    )


def as_frame(document: Document) -> str:
    """Return the page inside a frame, which keeps its styles and a notebook's apart."""
    return Markup(
        '<iframe title="biasvar report" style="width:100%;height:720px;border:0" srcdoc="{}">'
        "</iframe>"
    ).format(as_html(document))


@cache
def _templates() -> jinja2.Environment:
    return jinja2.Environment(
        loader=jinja2.PackageLoader("biasvar.render"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )


def _specification(drawing: Drawing, slider: Slider) -> dict[str, Any]:
    specification = themed(drawing(), "container").to_dict(validate=False)
    return specification | {
        "background": "transparent",
        "params": [{"name": "step", "value": slider.start}],
    }


def _pictures(drawing: Drawing) -> dict[str, Markup]:
    """Draw a chart at two widths, since a shrunken one cannot be read on a phone."""
    chart, pictures = drawing(), {}
    for name, width in {"wide": WIDE, "narrow": NARROW}.items():
        svg = vl_convert.vegalite_to_svg(themed(chart, width).to_dict(validate=False))
        # Every picture numbers its clipping paths from one, and they share the page's ids.
        own = f"{name}{zlib.crc32(svg.encode()):x}"
        pictures[name] = Markup(re.sub(r'( id="|"url\(#)(?=clip\d)', rf"\g<1>{own}", svg))
    return pictures
