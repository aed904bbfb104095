"""The controls with which a reader chooses among results that are already in a page."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Slider:
    """Chooses the ``step`` that a section's charts show. Each step has a label and a reading."""

    name: str
    labels: Sequence[str]
    readings: Sequence[str]
    start: int

    @property
    def signals(self) -> dict[str, Any]:
        """The Vega signals that the section's charts read, with their first values."""
        return {"step": self.start}

    def attach(self, chart: Any) -> Any:
        """Give an Altair chart that stands alone a handle, and a title that follows it."""
        import altair as alt

        settings = [f"{self.name} {label}" for label in self.labels]
        handle = alt.binding_range(min=0, max=len(settings) - 1, step=1, name="Step ")
        chart.params = [alt.VariableParameter(name="step", value=self.start, bind=handle)]
        return chart.properties(title={"text": {"expr": f"{json.dumps(settings)}[step]"}})
