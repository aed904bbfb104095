"""A result as one HTML file that needs no network, or as a notebook's output.

Charts are drawn to SVG here, so they show where scripts are blocked. A page carries Vega only if
it has sliders, or if its charts could not be drawn here.
"""

import re
import warnings
import zlib
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import version
from typing import Any

import jinja2
from markupsafe import Markup

from biasvar.exceptions import describe
from biasvar.render import vega
from biasvar.render.document import Document, Drawing, document_of
from biasvar.render.theme import NARROW, PALETTE, WIDE, config, specification_of, with_width
from biasvar.words import harmless

SIZES = {"wide": WIDE, "narrow": NARROW}
"""A chart is drawn at two widths, since a shrunken one cannot be read on a phone."""
MOST_INLINE_SECTIONS = 3


@dataclass
class Figure:
    """A chart as a picture for each size, or else as a specification for the browser to draw."""

    specification: dict[str, Any] | None
    pictures: dict[str, Markup] = field(default_factory=dict)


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
        vega=Markup(vega.script() or "") if _any_live(figures) else "",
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
    """Draw every chart of a document, with one start of the engine."""
    figures, still = {}, []
    for section in document.sections:
        for drawing in (*section.panels, *section.drawings):
            figures[drawing] = figure = Figure(None)
            if (specification := _specification(drawing)) is None:
                continue
            figure.specification = specification | {"background": "transparent"}
            if section.slider:
                signals = section.slider.signals.items()
                figure.specification["params"] = [{"name": k, "value": v} for k, v in signals]
            else:
                still.append((figure, specification))
    svgs = iter(vega.to_svgs([with_width(one, w) for _, one in still for w in SIZES.values()]))
    for figure, _ in still:
        drawn = {size: _with_own_ids(svg) for size in SIZES if (svg := next(svgs))}
        figure.pictures = drawn if len(drawn) == len(SIZES) else {}
    return figures


def _specification(drawing: Drawing) -> dict[str, Any] | None:
    try:
        return specification_of(drawing())
    except Exception as error:  # the figures took long to measure, and the page must keep them
        warnings.warn(f"A chart was left out. {describe(error)}", RuntimeWarning, stacklevel=2)
        return None


def _any_live(figures: dict[Drawing, Figure]) -> bool:
    return any(figure.specification and not figure.pictures for figure in figures.values())


def _with_own_ids(svg: str) -> Markup:
    """Every picture numbers its clipping paths from one, but a page's ids must be unique."""
    prefix = f"svg{zlib.crc32(svg.encode()):x}"
    return Markup(re.sub(r'( id="|"url\(#)(?=clip\d)', rf"\g<1>{prefix}", svg))
