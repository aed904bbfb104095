"""The pieces from which charts are put together.

Give `encode` channel objects, such as ``alt.X("x:Q")``. For each string or dict, Altair searches
its whole schema, which would double the time that a page takes.
"""

import json
import textwrap
from collections.abc import Iterable, Sequence
from typing import Any

import altair as alt
import numpy as np
import pandas as pd

from biasvar.render.theme import LIGHT, NAMED
from biasvar.words import capital, harmless

TIP: dict[str, Any] = {"tooltip": alt.Tooltip("tip:N"), "description": alt.Description("tip:N")}
"""Shows a column of sentences on hover, and to screen readers."""
WORDS = alt.Text("words:N")
DASHED = [5, 5]
LINE_HEIGHT = 14
LABEL_LETTERS, KEY_LETTERS = (20, 40), (32, 70)
"""Where the names on an axis and in a key wrap, on a phone and on a wide page."""
NUMBER = (
    "abs(datum.value) >= 1e4 && abs(datum.value) < 1e15 ? replace(format(datum.value, '~s'), "
    "'G', 'B') : format(datum.value, ',.6~g')"
)


def plot(rows: Any, digits: int = 7) -> alt.Chart:
    """Start a chart of anything that makes a frame."""
    frame = pd.DataFrame(rows).replace([np.inf, -np.inf], np.nan)
    numbers = dict.fromkeys(frame.select_dtypes("number"), "number")
    text = frame.to_csv(index=False, float_format=f"%.{digits}g", lineterminator="\n")
    # CSV is a third the size of JSON records.
    return alt.Chart({"values": text, "format": {"type": "csv", "parse": numbers}})


def across(title: str | None, field: str = "x", **scale: Any) -> alt.X:
    """Return a horizontal axis of numbers."""
    return alt.X(f"{field}:Q", axis=_axis(title), scale=scale)


def upward(title: str | None, field: str = "y", **scale: Any) -> alt.Y:
    """Return a vertical axis of numbers."""
    return alt.Y(f"{field}:Q", axis=_axis(title), scale=scale)


def up_to(title: str, top: float, bottom: float = 0.0) -> alt.Y:
    """Return a vertical axis that ends near `top`. Lines run off it; leave such points out."""
    return upward(
        title, domain=[bottom, (top + 0.05 * (top - bottom)) or 1], nice=False, zero=False
    )


def drawable(rows: Any, top: float, bottom: float = 0.0) -> pd.DataFrame:
    """Bring heights that are far off an axis nearer, since renderers drop a path that long."""
    frame, far = pd.DataFrame(rows), 1000 * (top - bottom or 1)
    heights = frame.filter(["y", "base", "low", "high"])
    return frame.assign(**heights.clip(bottom - far, top + far))


def log_across(title: str, least: float, most: float, steps: Sequence[int] = (1,)) -> alt.X:
    """Return a logarithmic axis, with ticks at `steps` times each power of ten."""
    shown = {"values": powers(least, most, steps), "labelOverlap": True}
    scale: Any = {"type": "log", "domain": [least, most], "nice": False, "padding": 10}
    return alt.X("x:Q", axis=_axis(title) | shown | {"tickCount": 100}, scale=scale)


def powers(least: float, most: float, steps: Sequence[int]) -> list[float]:
    ticks = np.outer(10.0 ** np.arange(-9, 30), steps).ravel()
    return list(ticks[(ticks >= least) & (ticks <= most)])


def listed(names: Iterable[str], field: str = "name") -> alt.Y:
    """Return a vertical axis of names, in the order given."""
    domain = list(dict.fromkeys(names))
    lines = _wrapped(domain, LABEL_LETTERS)
    axis: Any = {"labelExpr": lines, "labelOffset": {"expr": f"7 - 7 * length({lines})"}}
    return alt.Y(f"{field}:N", scale={"domain": domain}, axis=axis, title=None)


def rows_height(names: Iterable[str], least: int) -> int:
    """Return the height at which `listed` names keep apart, even when wrapped for a phone."""
    lines = [len(_lines(name, LABEL_LETTERS[0])) for name in dict.fromkeys(names)]
    return len(lines) * max(least, LINE_HEIGHT * max(lines) + 6)


def coloured(roles: dict[str, str], legend: str | None = "stroke", lines: int = 0) -> alt.Color:
    """Colour each series by its role.

    `legend` is the shape of its key, or None for no key. The key clears `lines` of markers' labels.
    """
    key = {"symbolType": legend, "title": None, "offset": 12 + LINE_HEIGHT * lines}
    return alt.Color(
        "series:N",
        scale={"domain": list(roles), "range": [LIGHT[role] for role in roles.values()]},
        legend=key if legend else None,
    )


def by_name(names: list[str]) -> tuple[alt.Color, alt.Shape]:
    """Tell series apart that stand only for their names."""
    legend: dict[str, Any] = {"title": None, "symbolStrokeWidth": 0}
    if max(map(len, names)) > KEY_LETTERS[0] / 2 or len(names) > 5:
        legend |= {"columns": 1, "labelExpr": _wrapped(names, KEY_LETTERS)}
    return (
        alt.Color("series:N", scale={"domain": names, "range": list(NAMED)}, legend=legend),
        alt.Shape("series:N", scale={"domain": names}, legend=legend),
    )


def settings_axis(title: str, labels: Sequence[str], field: str = "x") -> alt.X:
    """Return an axis of evenly spaced settings, for a field that holds positions in `labels`."""
    return alt.X(
        f"{field}:Q",
        scale={"domain": [0, max(len(labels) - 1, 1)], "nice": False, "padding": 8},
        axis={
            "title": title,
            "values": list(range(len(labels))),
            "tickCount": len(labels),
            "labelExpr": f"{json.dumps([harmless(label) for label in labels])}[datum.value]",
            "labelOverlap": "greedy",
            "labelFlush": False,
            "grid": False,
        },
    )


def level(y: float, words: str, role: str = "muted") -> list[alt.Chart]:
    """Return a labelled horizontal line."""
    line = plot({"y": [y], "words": [words]}).encode(alt.Y("y:Q"))
    label = line.mark_text(align="right", dy=-8, color=LIGHT["muted"], x="width")
    return [
        line.mark_rule(color=LIGHT[role], strokeDash=DASHED, strokeWidth=1.5),
        label.encode(WORDS),
    ]


def marker(
    x: float, words: str, role: str = "muted", line: int = 0, **text: Any
) -> list[alt.Chart]:
    """Return a labelled vertical line. Labels on different lines cannot collide."""
    rule = plot({"x": [x], "words": [words]}).encode(alt.X("x:Q"))
    label = rule.mark_text(y=-7 - LINE_HEIGHT * line, color=LIGHT[role], **text)
    return [
        rule.mark_rule(color=LIGHT[role], strokeDash=[2, 3]),
        label.encode(WORDS),
    ]


def whiskers(base: alt.Chart) -> list[alt.Chart]:
    """Return horizontal intervals from the columns `low` and `high`."""
    ends = [base.mark_tick(size=8, opacity=1).encode(alt.X(f"{end}:Q")) for end in ("low", "high")]
    return [base.mark_rule(strokeWidth=1.2).encode(alt.X("low:Q"), alt.X2("high:Q")), *ends]


def _wrapped(names: Sequence[str], letters: tuple[int, int]) -> str:
    """Return a Vega expression for the lines of a label, which is one of `names`."""
    narrow, wide = (json.dumps([_lines(name, most) for name in names]) for most in letters)
    index = f"indexof({json.dumps([harmless(name) for name in names])}, datum.value)"
    return f"(narrow ? {narrow} : {wide})[{index}]"


def _lines(name: str, most: int) -> list[str]:
    longest_word = max(map(len, name.split()), default=0)
    width = max(most, min(longest_word, most + 6))  # a word that nearly fits stays whole
    return textwrap.wrap(harmless(name), width, max_lines=6, placeholder="…") or [""]


def _axis(title: str | None) -> dict[str, Any]:
    return {"title": title and (title if "_" in title else capital(title)), "labelExpr": NUMBER}
