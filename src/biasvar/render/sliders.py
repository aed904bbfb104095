"""The controls with which a reader chooses among results that are already in a page."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from biasvar.words import capital

STEPS = ("step", "step2", "step3")
"""The Vega signals, and the columns of data, that hold each slider's position."""


@dataclass(frozen=True)
class Slider:
    """What is varied, each setting as text, and the position to show first."""

    name: str
    labels: tuple[str, ...]
    start: int = 0


@dataclass(frozen=True)
class Sliders:
    """A section's sliders, and a sentence for each of their combinations, the last fastest."""

    each: Sequence[Slider]
    readings: Sequence[str]

    @property
    def signals(self) -> dict[str, int]:
        """The Vega signals that the section's charts read, with their first values."""
        return {step: slider.start for step, slider in zip(STEPS, self.each, strict=False)}

    @property
    def first_reading(self) -> str:
        shape = [len(slider.labels) for slider in self.each]
        return self.readings[int(np.ravel_multi_index([one.start for one in self.each], shape))]

    def attach(self, chart: Any) -> Any:
        """Give an Altair chart that stands alone its handles, and a title that follows them."""
        import altair as alt

        chart.params, title = [], []
        for step, slider in zip(STEPS, self.each, strict=False):
            name = capital(slider.name)
            handle = alt.binding_range(min=0, max=len(slider.labels) - 1, step=1, name=f"{name} ")
            chart.params.append(alt.VariableParameter(name=step, value=slider.start, bind=handle))
            title.append(f"{json.dumps([f'{name}: {label}' for label in slider.labels])}[{step}]")
        return chart.properties(title={"text": {"expr": " + '. ' + ".join(title)}})
