"""The lab's page: each experiment with its words, its sliders and its charts."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from biasvar.estimate import Estimate
from biasvar.lab.charts import panels
from biasvar.lab.course import COURSE, all_experiments
from biasvar.lab.experiments.base import Experiment
from biasvar.lab.truth import TrueParts
from biasvar.losses import title_of
from biasvar.render.document import Card, Document, Section, Sliders
from biasvar.render.html import as_html
from biasvar.render.parts import parts_document
from biasvar.render.wording import PARTS
from biasvar.saving import FilePath, check_output, write
from biasvar.words import capital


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
    exact = {name: Estimate(*[value] * 3) for name, value in truth.parts.items()}
    each = {name: exact[part] for name, part in PARTS.items()}
    return parts_document(truth.headline(), exact["error"], each, title_of(truth.loss))


def save_lab(path: FilePath, **options: Any) -> None:
    """Run every experiment of the course, and write them as one page."""
    check_output(path, formats=(".html",))
    write(as_html(lab_document(all_experiments(**options))), path)


def _section(experiment: Experiment) -> Section:
    return Section(
        capital(experiment.name.replace("_", " ")),
        kicker=f"biasvar.lab.{experiment.name}",
        sliders=Sliders(experiment.sliders, experiment.readings),
        panels=panels(experiment),
    )
