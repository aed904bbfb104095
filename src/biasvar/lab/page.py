"""The lab's page: each experiment with its words, its sliders and its charts."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from biasvar.estimate import Estimate
from biasvar.lab.charts import figures, pictures
from biasvar.lab.course import COURSE, all_experiments
from biasvar.lab.experiments.base import Experiment
from biasvar.lab.truth import TrueParts
from biasvar.losses import title_of
from biasvar.render.document import Card, Document, Drawing, Section
from biasvar.render.html import as_html
from biasvar.render.parts import PARTS, parts_document
from biasvar.render.sliders import Sliders
from biasvar.saving import FilePath, check_output, write
from biasvar.words import capital

_FOR_EACH_MODEL = {
    "dartboards": pictures.dartboard,
    "decision_boundaries": pictures.boundaries,
    "learning_curves": figures.learning_curve,
    "moved_point": pictures.moved_fit,
}
_CHARTS: dict[str, list[Callable]] = {
    "cross_validation": [figures.estimates],
    "double_descent": [figures.descent],
    "ensembles": [figures.stacked_models, figures.errors_by_model],
    "fukushima": [pictures.earthquakes, figures.return_periods],
    "no_free_lunch": [pictures.cubes, figures.accuracies],
    "smoothing": [pictures.one_fit, figures.train_and_test],
}
_REFITS: list[Callable] = [pictures.refits, figures.stacked_parts]


def lab_document(experiments: Sequence[Experiment]) -> Document:
    """Return the course, given the experiment of each lesson."""
    sections = [
        replace(
            _section(experiment),
            title=f"{number}. {lesson.title}",
            text=lesson.idea,
            guide=lesson.guide,
            anchor=lesson.anchor,
            cards=[Card("Try this", lesson.exercise), Card("Result", experiment.conclusion)],
        )
        for number, (lesson, experiment) in enumerate(zip(COURSE, experiments, strict=True), 1)
    ]
    return Document(
        subject=f"A short course in {len(sections)} experiments",
        title="Bias and variance",
        role="variance",
        answer=[
            "A model learns a rule from examples. It can miss because it is too stiff to follow "
            "the truth, or because it follows the accidents of those examples.",
            "Most of these experiments use made-up data, so that the truth is known and can be "
            "drawn beside the model. Every curve is a real fit, made when this page was written.",
            "Start at the first, and move the sliders with a pointer or the arrow keys.",
        ],
        sections=sections,
    )


def experiment_document(experiment: Experiment) -> Document:
    section = _section(experiment)
    return Document("An experiment", section.title, [experiment.conclusion], [section])


def truth_document(truth: TrueParts) -> Document:
    exact = {name: Estimate(*[value] * 3) for name, value in truth.to_frame()["value"].items()}
    each = {name.capitalize(): exact[name] for name in PARTS}
    return parts_document(truth.headline(), exact["error"], each, title_of(truth.loss))


def save_lab(path: FilePath, **options: Any) -> None:
    """Run every experiment of the course, and write them as one page."""
    check_output(path, formats=(".html",))
    write(as_html(lab_document(all_experiments(**options))), path)


def _section(experiment: Experiment) -> Section:
    name = experiment.name
    panels: list[Drawing]
    if chart := _FOR_EACH_MODEL.get(name):
        panels = [partial(chart, experiment, one) for one in experiment.figures["model"].unique()]
    else:
        panels = [partial(each, experiment) for each in _CHARTS.get(name, _REFITS)]
    return Section(
        capital(name.replace("_", " ")),
        kicker=f"biasvar.lab.{name}",
        slider=Sliders(list(experiment.sliders.values()), experiment.readings),
        panels=panels,
    )
