"""A result as GitHub-flavoured Markdown: the answer in the open, and each section folded."""

import html
import re
from collections.abc import Iterator, Sequence
from typing import Any

from biasvar.render.document import Card, Section, Table, document_of
from biasvar.words import harmless

_MARKUP = re.compile(
    r"[\\`*\[\]<>|~$&]|(?<![^\W_])_|_(?![^\W_])|^[-+=#]|#(?= *$)|(?:(?<=^\d)|(?<=^\d\d))[.)](?= )"
)
_AUTOLINK = re.compile(r"@(?=\w)|#(?=\d)|:(?=//)|(?<=www)\.")


def as_markdown(result: Any) -> str:
    """Return a result's text and tables. Markdown has no place for the charts."""
    document = document_of(result)
    blocks = [_text(document.subject)]
    for alert in document.alerts:
        blocks.append("\n> ".join(["> [!WARNING]", "\n>\n> ".join(_card(alert))]))
    blocks += [_text(document.caveat), f"## {_text(document.heading)}"]
    blocks.append(_text(" ".join(document.answer)))
    if document.next_step:
        blocks.append(f"**Next:** {_text(document.next_step)}")
    if tiles := document.tiles:
        labels, values, details = zip(*((t.label, t.value, t.detail) for t in tiles), strict=True)
        blocks.append(_grid(labels, [values, details], len(tiles)))
    for section in document.sections:
        only_a_chart = section.page_only and not (section.tables or section.facts)
        if not only_a_chart and (content := list(filter(None, _section(section)))):
            title = html.escape(harmless(section.title).replace("\n", " "))
            blocks += [f"<details><summary>{title}</summary>", *content, "</details>"]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _section(section: Section) -> Iterator[str]:
    yield _text(section.text)
    yield from map(_table, section.tables)
    for card in section.cards:
        yield from _card(card)
    facts = [f"{name}: {value}" for name, value in section.facts.items()]
    yield "\n".join(f"- {_text(line)}" for line in (*facts, *section.notes))


def _card(card: Card) -> Iterator[str]:
    yield f"**{_text(card.title)}:** {_text(card.text)}"
    if card.next_step:
        yield f"Next: {_text(card.next_step)}"
    if card.code:
        fence = "```" + max(re.findall("`*", card.code), key=len)
        yield f"{fence}python\n{harmless(card.code).rstrip()}\n{fence}"


def _table(table: Table) -> str:
    return _grid(table.columns, [row.cells for row in table.rows], table.words)


def _grid(columns: Sequence[str], rows: Sequence[Sequence[str]], words: int) -> str:
    head, *body = ([_text(cell) for cell in cells] for cells in (columns, *rows))
    rule = ["---" if index < words else "---:" for index in range(len(columns))]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (head, rule, *body))


def _text(text: str) -> str:
    """Escape markup, and break up what a code host would turn into a link or a mention."""
    escaped = _MARKUP.sub(r"\\\g<0>", harmless(text).replace("\n", " ").strip())
    return _AUTOLINK.sub(r"\g<0>&#8203;", escaped)
