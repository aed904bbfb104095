"""The lab's page: each experiment with its story, its slider and its charts."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from biasvar.estimate import Estimate
from biasvar.lab.charts import curves, fits, plane
from biasvar.lab.experiments.base import Experiment
from biasvar.lab.experiments.course import all_experiments
from biasvar.lab.stories import STORIES
from biasvar.lab.truth import TrueParts
from biasvar.losses import title_of
from biasvar.render import parts
from biasvar.render.document import Card, Document, Section, Tile
from biasvar.render.html import as_html
from biasvar.render.parts import parts_document
from biasvar.render.sliders import Slider
from biasvar.saving import FilePath, check_output, write
from biasvar.words import capital

_PANELS = {
    "moved_point": fits.moved_chart,
    "dartboards": plane.lab_board,
    "decision_boundaries": plane.plane_chart,
}
_CHARTS: dict[str, list[Callable]] = {
    "smoothing": [fits.smoothing_chart, curves.errors_along],
    "ensembles": [curves.model_stacks, partial(curves.models_along, column="error")],
    "cross_validation": [curves.estimates_chart],
    "no_free_lunch": [curves.lunch_chart],
    "fukushima": [fits.quake_chart, curves.periods_chart],
    "double_descent": [curves.descent_chart],
}
_REFITS: list[Callable] = [fits.refits_chart, curves.parts_along]


def lab_document(experiments: Sequence[Experiment]) -> Document:
    return Document(
        subject="Ten experiments in worlds where the truth is known",
        title="Bias and variance",
        role="variance",
        answer=[
            "A model can miss because it is too rigid to follow the truth, or because it follows "
            "the accidents of its sample. Move the sliders to see one turn into the other.",
            "Every curve is a real fit, made by biasvar when this page was written. Each "
            "experiment is a function that takes your own model or data.",
        ],
        tiles=[
            Tile("In grey", "Noise", "What no model can predict from these features.", "muted"),
            Tile("In orange", "Bias", "How far the average fit is from the truth.", "bias"),
            Tile("In blue", "Variance", "How far each fit is from the average fit.", "variance"),
        ],
        sections=_sections(experiments),
    )


def experiment_document(experiment: Experiment) -> Document:
    (section,) = _sections([experiment])
    return Document("An experiment", section.title, [experiment.conclusion], [section])


def _sections(experiments: Sequence[Experiment]) -> list[Section]:
    sections = []
    for place, experiment in enumerate(experiments):
        story, name = STORIES[experiment.name], experiment.name
        again = place > 0 and experiments[place - 1].name == name
        models = experiment.figures["model"].unique() if name in _PANELS else ()
        drawn = [] if name in _PANELS else _CHARTS.get(name, _REFITS)
        labels, readings = experiment.labels, experiment.readings
        sections.append(
            Section(
                story.title + ", again" * again,
                story.text if not again else "The same two fits, to another record of the region.",
                guide=story.guide if not again else "",
                kicker=f"Experiment {story.number} · lab.{name}",
                slider=Slider(capital(experiment.dial), labels, readings, experiment.start),
                panels=[partial(_PANELS[name], experiment, model) for model in models],
                drawings=[partial(chart, experiment) for chart in drawn],
                cards=[Card("Result", experiment.conclusion)],
            )
        )
    return sections


def truth_document(truth: TrueParts) -> Document:
    exact = {name: Estimate(*[value] * 3) for name, value in truth.to_frame()["value"].items()}
    each = {name.capitalize(): exact[name] for name in parts.PARTS}
    return parts_document(truth.headline(), exact["error"], each, title_of(truth.loss))


def save_lab(path: FilePath, **options: Any) -> None:
    """Run every experiment of the lab, and write them as one page."""
    check_output(path, formats=(".html",))

    write(as_html(lab_document(all_experiments(**options))), path)
