"""Any result as an Altair chart, and charts as pictures."""

import json
import mmap
import subprocess
import sys
from functools import cache
from pathlib import Path
from typing import Any

import altair as alt
import vl_convert

from biasvar.exceptions import InputError
from biasvar.render.document import Sliders, document_of
from biasvar.render.theme import FIT, NARROW, WIDE, config
from biasvar.words import capital, harmless

ENGINE_BYTES = 72 * 2**30
"""Address space, not memory. vl-convert 1.9 reserves 64 GiB as its JavaScript engine starts."""
BUNDLE = "import vl_convert; print(vl_convert.javascript_bundle('window.vegaEmbed = vegaEmbed;'))"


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
    sliders = sections[0].sliders
    if len(drawn) == 1 and not sliders:
        whole = drawn[0][1].properties(width=WIDE, autosize=FIT)
    else:
        views = [v.properties(title=s.title) if len(sections) > 1 else v for s, v in drawn]
        whole = alt.VConcatChart(
            vconcat=[view.properties(width=WIDE - 100) for view in views], spacing=36
        ).resolve_scale(color="independent", shape="independent")
    whole.config = config()
    if sliders:
        whole = _with_handles(whole, sliders)
    kind: Any = type(whole)
    if not _can_draw():
        kind = type(kind.__name__, (_WithoutEngine, kind), {})
    specification = whole.to_dict(validate=False)
    cleaned = _printable(specification)
    return whole if kind is type(whole) and cleaned == specification else kind.from_dict(cleaned)


def specification_of(chart: alt.LayerChart) -> dict[str, Any]:
    """Return Vega-Lite that fits any width, axes and legend included."""
    return _printable(chart.to_dict(validate=False)) | {"autosize": FIT}


def to_svg(specification: dict[str, Any], width: int) -> str | None:
    """Draw a chart in the theme for its width, or return None if the engine cannot run here."""
    if not _can_draw():
        return None
    sized = specification | {"width": width, "config": config(narrow=width <= NARROW)}
    return vl_convert.vegalite_to_svg(sized)


@cache
def vega_script() -> str:
    """Return Vega as a script that draws in the reader's browser, or "" if it cannot be made.

    Making it needs no engine, but it too can abort where room is short, so a child does it.
    """
    command = [sys.executable, "-P", "-X", "utf8", "-c", BUNDLE]
    try:
        return subprocess.run(command, capture_output=True, check=True, encoding="utf-8").stdout
    except (OSError, subprocess.CalledProcessError):
        return ""


class _WithoutEngine:
    """Makes a chart's `save` refuse the formats that would abort the process."""

    def save(self: Any, fp: Any, format: str | None = None, *args: Any, **options: Any) -> None:
        if (format or Path(str(fp)).suffix[1:]) in ("png", "svg", "pdf", "vega"):
            raise InputError(
                "A picture cannot be drawn under this limit on address space (ulimit -v). Lift "
                "the limit, or let a browser draw it with biasvar.save(result, 'page.html')."
            )
        alt.TopLevelMixin.save(self, fp, format, *args, **options)  # type: ignore[arg-type]


@cache
def _can_draw() -> bool:
    """Try to reserve the engine's address space, since vl-convert aborts the process if it cannot.

    The answer is kept, because a running engine holds half of that space.
    """
    if sys.platform != "win32":
        try:
            mmap.mmap(-1, ENGINE_BYTES, flags=mmap.MAP_PRIVATE, prot=0).close()
        except OSError:
            return False
    return True


def _printable(value: Any) -> Any:
    """Spell out the control characters in every string, since they too abort vl-convert."""
    if isinstance(value, dict):
        return {key: _printable(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_printable(item) for item in value]
    return harmless(value) if isinstance(value, str) else value


def _with_handles(chart: Any, sliders: Sliders) -> Any:
    """Give a chart that stands alone its sliders, and a title that follows them."""
    chart.params, title = [], []
    for signal, slider in sliders.each.items():
        name = capital(slider.name)
        handle = alt.binding_range(min=0, max=len(slider.labels) - 1, step=1, name=f"{name} ")
        chart.params.append(alt.VariableParameter(name=signal, value=slider.start, bind=handle))
        title.append(f"{json.dumps([f'{name}: {label}' for label in slider.labels])}[{signal}]")
    return chart.properties(title={"text": {"expr": " + '. ' + ".join(title)}})
