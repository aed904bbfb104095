"""A document as one HTML file that needs no network, and no script to show its charts."""

from functools import cache
from importlib.metadata import version
from typing import Any

import jinja2
import vl_convert
from markupsafe import Markup

from biasvar.render.charts.theme import NARROW, WIDE, themed
from biasvar.render.document import Document, Drawing
from biasvar.render.palette import PALETTE


def as_html(document: Document) -> str:
    """Return the page of a document."""
    return fill("report.html", document=document, pictures=_pictures)


def as_frame(document: Document) -> str:
    """Return the page inside a frame, which keeps its styles and a notebook's apart."""
    return Markup(
        '<iframe title="biasvar report" style="width:100%;height:720px;border:0" srcdoc="{}">'
        "</iframe>"
    ).format(as_html(document))


def fill(template: str, **values: Any) -> str:
    """Fill a template. Every value is escaped."""
    page = _templates().get_template(template)
    return page.render(palette=PALETTE, version=version("biasvar"), **values)


@cache
def _templates() -> jinja2.Environment:
    return jinja2.Environment(
        loader=jinja2.PackageLoader("biasvar.render"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )


def _pictures(drawing: Drawing) -> dict[str, Markup]:
    """Draw a chart at two widths, since a shrunken one cannot be read on a phone."""
    chart = drawing()
    return {
        name: Markup(vl_convert.vegalite_to_svg(themed(chart, width).to_dict(validate=False)))
        for name, width in {"wide": WIDE, "narrow": NARROW}.items()
    }
