"""A result as one HTML file that needs no network, or as a notebook's output.

Charts are drawn to SVG here, so they show where scripts are blocked. A page carries Vega only if
it has sliders, or if its charts could not be drawn here.
"""

import re
import warnings
import zlib
from functools import cache
from importlib.metadata import version
from typing import Any, NamedTuple

import jinja2
from markupsafe import Markup

from biasvar.exceptions import describe
from biasvar.render.chart import specification_of, to_svg, vega_script
from biasvar.render.document import Document, Drawing, Section, document_of
from biasvar.render.theme import NARROW, PALETTE, WIDE, config
from biasvar.words import harmless

SIZES = {"wide": WIDE, "narrow": NARROW}
"""A chart is drawn at two widths, since a shrunken one cannot be read on a phone."""
MOST_INLINE_SECTIONS = 3


class Figure(NamedTuple):
    """A chart as a picture for each size, or else as a specification for the browser to draw."""

    specification: dict[str, Any]
    pictures: dict[str, Markup]


def as_html(result: Any) -> str:
    """Return the page of a result or a document."""
    document = document_of(result)
    return _page(document, _figures(document))


def for_notebook(result: Any) -> str:
    """Return a short result as plain markup, and any other as its page inside a frame.

    The frame keeps the page's styles and scripts apart from the notebook's.
    """
    document = document_of(result)
    figures = _figures(document)
    if len(document.sections) <= MOST_INLINE_SECTIONS and not _any_live(figures):
        return _templates().get_template("notebook.html").render(document=document, figures=figures)
    frame = '<iframe title="biasvar" style="width:100%;height:720px;border:0" srcdoc="{}"></iframe>'
    return str(Markup(frame).format(_page(document, figures)))


def _page(document: Document, figures: dict[Drawing, Figure]) -> str:
    page = _templates().get_template("page.html")
    return page.render(
        document=document,
        anchors=_anchors(document),
        figures=figures,
        palette=PALETTE,
        version=version("biasvar"),
        vega=Markup(vega_script()) if _any_live(figures) else "",
        configs={"wide": config(), "narrow": config(narrow=True)},
    )


@cache
def _templates() -> jinja2.Environment:
    return jinja2.Environment(
        loader=jinja2.PackageLoader("biasvar.render"),
        autoescape=True,
        finalize=lambda value: harmless(value) if type(value) is str else value,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )


def _anchors(document: Document) -> list[str]:
    anchors: list[str] = []
    for section in document.sections:
        name = section.anchor or "-".join(re.findall(r"\w+", section.title.lower()))
        anchors.append(f"{name}-{len(anchors)}" if name in anchors else name)
    return anchors


def _figures(document: Document) -> dict[Drawing, Figure]:
    return {
        drawing: _figure(drawing, section)
        for section in document.sections
        for drawing in (*section.panels, *section.drawings)
    }


def _figure(drawing: Drawing, section: Section) -> Figure:
    try:
        specification = specification_of(drawing())
        svgs = {size: to_svg(specification, w) for size, w in SIZES.items() if not section.sliders}
    except Exception as error:  # the figures took long to measure, and the page must keep them
        warnings.warn(f"A chart was left out. {describe(error)}", RuntimeWarning, stacklevel=2)
        return Figure({}, {})
    signals = section.sliders.each.items() if section.sliders else ()
    params = [{"name": signal, "value": slider.start} for signal, slider in signals]
    return Figure(
        specification | {"background": "transparent", "params": params},
        {size: _with_own_ids(svg) for size, svg in svgs.items() if svg},
    )


def _any_live(figures: dict[Drawing, Figure]) -> bool:
    return any(figure.specification and not figure.pictures for figure in figures.values())


def _with_own_ids(svg: str) -> Markup:
    """Every picture numbers its clipping paths from one, but a page's ids must be unique."""
    prefix = f"svg{zlib.crc32(svg.encode()):x}"
    return Markup(re.sub(r'( id="|"url\(#)(?=clip\d)', rf"\g<1>{prefix}", svg))
