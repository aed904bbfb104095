"""A document as text, in colour where the terminal has it."""

import io
from collections.abc import Iterator

from rich import table as rich_table
from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.text import Text

from biasvar.render.document import Card, Document, Section, Table
from biasvar.render.theme import LIGHT
from biasvar.words import harmless

WIDTH = 100
BAR = 24


class _Code(Text):
    """Text that is neither indented nor wrapped, so that it runs as pasted."""


def show(document: Document, console: Console | None = None) -> None:
    """Print a document. What the terminal's encoding lacks becomes a question mark."""
    console = console or Console()
    with console.capture() as captured:
        for block in _blocks(document, "#" if console.options.ascii_only else "█"):
            console.print(block, width=min(console.width, WIDTH), soft_wrap=type(block) is _Code)
    text = "".join(f"{line.rstrip()}\n" for line in captured.get().splitlines())
    console.file.write(text.encode(console.encoding, "replace").decode(console.encoding))
    console.file.flush()


def as_text(document: Document) -> str:
    """Return a document as plain text."""
    stream = io.StringIO()
    show(document, Console(file=stream, width=WIDTH, color_system=None, force_jupyter=False))
    return stream.getvalue().rstrip()


def _text(text: str, style: str = "") -> Text:
    return Text(harmless(text), style)


def _style(role: str) -> str:
    return "" if role in ("", "ink", "muted") else LIGHT[role]


def _indented(block: RenderableType, by: int = 2) -> RenderableType:
    return block if isinstance(block, _Code) else Padding(block, (0, 0, 0, by), expand=False)


def _blocks(document: Document, block: str) -> Iterator[RenderableType]:
    yield _text(document.subject, "dim")
    yield ""
    for alert in document.alerts:
        yield from _card(alert)
        yield ""
    if document.caveat:
        yield _text(document.caveat)
    title = f"{document.heading}."
    first, *rest = document.answer
    if document.repeated:
        yield _text(first, "bold")
    else:
        yield Text.assemble(_text(title, f"bold {_style(document.role)}"), " ", _text(first))
    yield from map(_text, rest)
    if document.next_step:
        yield Text.assemble(_text("Next: ", "bold"), _text(document.next_step))
    for section in document.sections:
        if not section.page_only:
            yield ""
            yield _text(section.title, "bold")
            yield from map(_indented, _section(section, block))


def _section(section: Section, block: str) -> Iterator[RenderableType]:
    if section.text:
        yield _text(section.text)
    for table in section.tables:
        yield _table(table, block)
    for card in section.cards:
        if section.tables or card is not section.cards[0]:
            yield " "
        yield from _card(card)
    if section.facts:
        grid = rich_table.Table.grid(padding=(0, 2))
        for name, value in section.facts.items():
            grid.add_row(_text(name, "dim"), _text(value))
        yield grid
    yield from map(_text, section.notes)


def _card(card: Card) -> Iterator[RenderableType]:
    yield Text.assemble(_text(f"{card.title}: ", f"bold {_style(card.role)}"), _text(card.text))
    if card.next_step:
        yield _indented(_text(card.next_step))
    if card.code:
        yield _Code(f"\n{harmless(card.code.rstrip())}")


def _table(table: Table, block: str) -> rich_table.Table:
    drawn = rich_table.Table(box=None, pad_edge=False, header_style="dim")
    for index, name in enumerate(table.columns):
        drawn.add_column(
            _text(name), justify="left" if index < table.words else "right", overflow="fold"
        )
    for row in table.rows:
        cells = [_text(cell) for cell in row.cells]
        if row.share is not None:
            cells.append(Text(block * round(BAR * min(row.share, 1)), _style(row.role)))
        drawn.add_row(*cells)
    return drawn
