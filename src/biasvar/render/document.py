"""What a result has to say, in one form that the terminal, the page and Markdown all show.

Every string here is plain text. Charts are held as functions, so that Altair is imported only
when one is drawn.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any, TypeAlias

import numpy as np

from biasvar.exceptions import InputError

Drawing: TypeAlias = Callable[[], Any]
"""Returns a layered Altair chart that has a height but no width or theme yet."""
_BUILDERS = {
    "Summary": "render.diagnosis.diagnosis_document",
    "Breakdown": "render.parts.breakdown_document",
    "Comparison": "render.curves.comparison_document",
    "Dartboard": "render.parts.dartboard_document",
    "Ladder": "render.checks.ladder_document",
    "TrainingCurve": "render.training_logs.run_document",
    "TrainingRuns": "render.training_logs.runs_document",
    "Experiment": "lab.page.experiment_document",
    "TrueParts": "lab.page.truth_document",
    "Estimate": "render.parts.estimate_document",
    "Decomposition": "render.parts.decomposition_document",
    "LearningCurve": "render.curves.learning_document",
    "NoiseFloor": "render.parts.floor_document",
    "Remedy": "render.remedies.remedy_document",
    "Split": "render.parts.sets_document",
    "ComplexityCurve": "render.curves.complexity_document",
}
"""The function that builds each result's document. Names keep scikit-learn from being imported."""


@dataclass(frozen=True)
class Tile:
    """One headline figure. `role` names its colour in the palette."""

    label: str
    value: str
    detail: str = ""
    role: str = "ink"


@dataclass(frozen=True)
class Row:
    """A row of a table. The terminal draws `share`, from 0 to 1, as a bar."""

    cells: Sequence[str]
    role: str = ""
    share: float | None = None


@dataclass(frozen=True)
class Table:
    """Rows whose first `words` cells are words and the rest figures."""

    columns: Sequence[str]
    rows: Sequence[Row]
    words: int = 1
    caption: str = ""


@dataclass(frozen=True)
class Card:
    """A finding or a remedy: what was seen, what to do, and code to paste."""

    title: str
    text: str
    next_step: str = ""
    code: str = ""
    facts: dict[str, str] = field(default_factory=dict)
    role: str = "muted"


@dataclass(frozen=True)
class Slider:
    """What is varied, each setting as text, and the position to show first."""

    name: str
    labels: tuple[str, ...]
    start: int = 0


@dataclass(frozen=True)
class Sliders:
    """Sliders by their Vega signals, and a sentence for each combination, the last fastest."""

    each: dict[str, Slider]
    readings: Sequence[str]

    @property
    def first_reading(self) -> str:
        readings = np.reshape(self.readings, [len(one.labels) for one in self.each.values()])
        return str(readings[*(one.start for one in self.each.values())])


@dataclass
class Section:
    """A sentence that reads this case, and the evidence for it. Empty tables are left out.

    Attributes
    ----------
    anchor
        Its name in the page's address. The default is made from the title.
    guide
        How to read such a chart in general. Only the page shows it.
    panels
        Small charts, set side by side above the `drawings`.
    details, more_cards
        What the page folds away and the terminal leaves out.
    page_only
        Whether the terminal leaves the whole section out.
    """

    title: str
    text: str = ""
    guide: str = ""
    kicker: str = ""
    anchor: str = ""
    sliders: Sliders | None = None
    panels: Sequence[Drawing] = ()
    drawings: Sequence[Drawing] = ()
    tables: Sequence[Table] = ()
    cards: Sequence[Card] = ()
    facts: dict[str, str] = field(default_factory=dict)
    notes: Sequence[str] = ()
    details: Sequence[Table] = ()
    more_cards: Sequence[Card] = ()
    page_only: bool = False

    def __post_init__(self) -> None:
        self.tables = [table for table in self.tables if table.rows]
        self.details = [table for table in self.details if table.rows]


@dataclass(frozen=True)
class Document:
    """The answer first, then the sections behind it.

    Attributes
    ----------
    subject
        What was examined, in a line.
    title, badge, role
        The answer in a word or two, how sure it is, and its colour.
    answer
        The answer in sentences.
    repeated
        Whether the answer says what the title does, so that the terminal need not print both.
    alerts
        What puts the answer in doubt, and so stands above it.
    caveat
        The condition on which the answer holds despite those alerts.
    next_step
        What to do now. It ends the first screen.
    """

    subject: str
    title: str
    answer: Sequence[str]
    sections: Sequence[Section]
    badge: str = ""
    role: str = "ink"
    repeated: bool = False
    alerts: Sequence[Card] = ()
    caveat: str = ""
    next_step: str = ""
    tiles: Sequence[Tile] = ()

    @property
    def heading(self) -> str:
        return f"{self.title} ({self.badge})" if self.badge else self.title


def document_of(result: Any) -> Document:
    """Return what a result has to say. A document stands for itself."""
    if isinstance(result, Document):
        return result
    for kind in type(result).__mro__:
        if kind.__module__.startswith("biasvar.") and (builder := _BUILDERS.get(kind.__name__)):
            module, name = builder.rsplit(".", 1)
            return getattr(import_module(f"biasvar.{module}"), name)(result)
    raise InputError(
        f"A {type(result).__name__} cannot be shown. Pass a result, such as that of diagnose."
    )
