"""The size and the sources of the error: sections of a report, and the smaller results."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from biasvar.estimate import Estimate, figure
from biasvar.losses import title_of
from biasvar.render import charts
from biasvar.render.checks import is_void
from biasvar.render.document import Document, Drawing, Row, Section, Table
from biasvar.render.wording import PARTS, part_role, percent, rounded_shares, span

if TYPE_CHECKING:
    from biasvar.checks.dartboard import Dartboard
    from biasvar.decomposition.decompose import Decomposition
    from biasvar.noise.floor import NoiseFloor
    from biasvar.resampling import train_dev_test as sets
    from biasvar.summary import Breakdown, Summary

MOST_OUTPUTS = 30
GUIDE = (
    "Noise is what no model could predict from these columns. Bias is what a model gets wrong "
    "whichever rows it learns from. Variance is what changes with those rows. "
    "Whiskers are 90% intervals."
)


def familiar(report: Summary, but: str = "") -> str:
    """List the figures that practitioners know, with accuracy beside the majority class's."""
    figures = {name: figure(value) for name, value in report.familiar.items() if name != but}
    if majority := figures.pop("majority accuracy", None):
        figures["accuracy"] += f" against {majority} for the majority class"
    return ", ".join(f"{name} {value}" for name, value in figures.items())


def is_rmse_squared(report: Summary) -> bool:
    """Whether the error's root is in the target's own units."""
    return math.isclose(report.familiar.get("RMSE", math.nan) ** 2, report.error.value)


def parts_of(split: Any) -> dict[str, Estimate]:
    return {name: getattr(split, part) for name, part in PARTS.items()}


def split_section(report: Summary) -> Section:
    error, title, parts = report.error.value, title_of(report.loss), parts_of(report)
    noise, bias, variance = map(percent, rounded_shares([p.value for p in parts.values()], error))
    sentences = [
        f"The {title} on unseen rows is {figure(error)} ({familiar(report)}). The best constant "
        f"has {figure(report.baseline)}.",
        f"Of the error, {'' if report.noise_given else 'about '}{noise} is "
        f"{'the noise that you gave' if report.noise_given else 'noise'}, {bias} is bias and "
        f"{variance} is variance.",
    ]
    if is_rmse_squared(report):
        sentences.append(
            f"In the units of {report.provenance.target}, noise alone would leave an RMSE of "
            f"about {figure(report.noise.value**0.5)}."
        )
    if report.inferred:
        sentences.append("The model was not refitted, so bias and variance are inferred.")
    section = parts_section(report.error, parts, title, " ".join(sentences))
    if outputs := dict(list(report.outputs.items())[:MOST_OUTPUTS]):
        section.drawings = [*section.drawings, stacks(outputs, title)]
        section.tables = [
            *section.tables,
            side_by_side("Target", outputs, is_void(report.findings)),
        ]
    return section


def dartboard_section(board: Dartboard) -> Section:
    off, scatter = board.offset, board.scatter
    if max(off, scatter) < 0.4 * board.radius:
        reading = "They land close together and near the bullseye, so little is left to gain."
    elif scatter > 1.4 * off:
        reading = "They miss mainly by scattering: the answer depends on which rows were drawn."
    elif off > 1.4 * scatter:
        reading = "They miss mainly in the same way, whichever rows were drawn."
    else:
        reading = "They both scatter and lean to one side."
    return Section(
        "The refits as darts",
        f"Each of the {len(board.points)} darts is this model, refitted on a block of the rows "
        f"and tried on a fold of the others. {reading}",
        guide=f"The centre of the darts is {figure(off)} from the best prediction known, and they "
        f"scatter {figure(scatter)} about it. Squared, these are the bias and the variance. The "
        f"scatter is scaled from blocks of {board.block_rows:,} rows to the whole table.",
        drawings=[lambda: charts.boards.dartboard_chart(board)],
        page_only=True,
    )


def stacks(splits: Mapping[str, Breakdown], title: str) -> Drawing:
    each = {name: (split.error, parts_of(split)) for name, split in splits.items()}
    return lambda: charts.bars.stacks_chart(each, title)


def side_by_side(heading: str, splits: Mapping[str, Breakdown], void: bool) -> Table:
    """Return a row of parts for each of several models or targets."""
    rows = []
    for name, split in splits.items():
        figures = [figure(part.value) for part in (split.error, *parts_of(split).values())]
        rows.append(Row([name, "void" if void else split.verdict, *figures]))
    return Table([heading, "Verdict", "Error", "Noise", "Bias", "Variance"], rows, words=2)


def parts_section(
    error: Estimate, parts: Mapping[str, Estimate], title: str, text: str = ""
) -> Section:
    rows, sizes = [], rounded_shares([part.value for part in parts.values()], error.value)
    for (name, part), size in zip(parts.items(), sizes, strict=True):
        cells = [name, figure(part.value), span(part), percent(size)]
        rows.append(Row(cells, part_role(name), max(size, 0)))
    rows.append(Row(["Error", figure(error.value), span(error), "100%"], "ink"))
    return Section(
        "Where the error comes from",
        text,
        guide=GUIDE,
        drawings=[lambda: charts.bars.split_chart(error, parts, title)],
        tables=[Table(["Part", "Loss", "90% interval", "Share"], rows)],
    )


def breakdown_document(split: Breakdown) -> Document:
    return parts_document(split.message, split.error, parts_of(split), "loss")


def decomposition_document(found: Decomposition) -> Document:
    each = {"Bias and noise": found.bias_and_noise}
    if found.data_variance and found.seed_variance:
        each["Variance from rows"] = found.data_variance
        each["Variance from seeds"] = found.seed_variance
    else:
        each["Variance"] = found.variance
    return parts_document(found.headline(), found.error, each, title_of(found.loss), found.notes)


def floor_document(floor: NoiseFloor) -> Document:
    each = {"Noise floor": Estimate(floor.value, floor.low, floor.high)}
    each |= {"Best error reached": floor.best_error} if floor.best_error else {}
    roles, title = ["noise", "ink"][: len(each)], title_of(floor.loss)
    return _of_one_chart(
        "Noise floor", floor.headline(), lambda: charts.bars.intervals_chart(each, roles, title)
    )


def estimate_document(estimate: Estimate) -> Document:
    return _of_one_chart(
        "Estimate",
        str(estimate),
        lambda: charts.bars.intervals_chart({"Estimate": estimate}, ["ink"], "value"),
    )


def sets_document(split: sets.Split) -> Document:
    rows = {str(name): int(count) for name, count in split.to_frame()["rows"].items()}
    return _of_one_chart("Split", split.headline(), lambda: charts.bars.amounts_chart(rows, "rows"))


def dartboard_document(board: Dartboard) -> Document:
    section = dartboard_section(board)
    return Document("A model's refits", "Dartboard", [section.text], [section])


def parts_document(
    answer: str,
    error: Estimate,
    each: Mapping[str, Estimate],
    title: str,
    notes: Sequence[str] = (),
) -> Document:
    section = replace(parts_section(error, each, title), notes=notes)
    return Document(title, "The parts of the error", [answer], [section])


def _of_one_chart(title: str, answer: str, drawing: Drawing) -> Document:
    return Document("", title, [answer], [Section("The figures", drawings=[drawing])])
