"""The size and the sources of the error: sections of a report, and the smaller results."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from biasvar.estimate import Estimate, figure
from biasvar.losses import title_of
from biasvar.render import charts
from biasvar.render.document import Document, Drawing, Row, Section, Table
from biasvar.render.wording import percent, share, span

if TYPE_CHECKING:
    from biasvar.checks.dartboard import Dartboard
    from biasvar.decomposition.decompose import Decomposition
    from biasvar.noise.floor import NoiseFloor
    from biasvar.resampling import train_dev_test as sets
    from biasvar.summary import Breakdown, Summary

PARTS = ("noise", "bias", "variance")
MOST_OUTPUTS = 30
GUIDE = (
    "Noise is what no model tried could predict. Bias is what a model gets wrong whichever rows "
    "it learns from. Variance is what changes with those rows. Whiskers are 90% intervals."
)


def familiar(report: Summary) -> str:
    return ", ".join(f"{name} {figure(value)}" for name, value in report.familiar.items())


def parts_of(split: Any) -> dict[str, Estimate]:
    return {name.capitalize(): getattr(split, name) for name in PARTS}


def split_section(report: Summary) -> Section:
    error, title = report.error.value, title_of(report.loss)
    noise, bias, variance = (percent(share(getattr(report, part).value, error)) for part in PARTS)
    outputs = dict(list(report.outputs.items())[:MOST_OUTPUTS])
    return Section(
        "Where the error comes from",
        f"The {title} on unseen rows is {figure(error)} ({familiar(report)}), against "
        f"{figure(report.baseline)} for the best constant. Of that error, at most {noise} is "
        f"noise, {bias} is bias and {variance} is variance.",
        guide=GUIDE,
        drawings=[lambda: charts.bars.split_chart(report.error, parts_of(report), title)]
        + [stacks(outputs, title)] * bool(outputs),
        tables=[parts_table(report.error, parts_of(report))]
        + [side_by_side("Target", outputs)] * bool(outputs),
    )


def dartboard_section(board: Dartboard) -> Section:
    off = float(np.hypot(*board.centre))
    scatter = float(np.sqrt(((board.points - board.centre) ** 2).sum(axis=1).mean()))
    if max(off, scatter) < 0.4 * board.radius:
        reading = "They land close together and near the bullseye, so little is left to gain."
    elif scatter > 1.4 * off:
        reading = "They miss mainly by scattering: the answer depends on which rows were drawn."
    elif off > 1.4 * scatter:
        reading = "They miss mainly in the same way, so more of the same rows will not cure it."
    else:
        reading = "They both scatter and lean to one side."
    return Section(
        "The refits as darts",
        f"Each of the {len(board.points)} darts is this model, refitted on a separate block of "
        f"rows. {reading}",
        guide=f"The centre of the darts is {figure(off)} from the best prediction known, and they "
        f"scatter {figure(scatter)} about it. Squared, these are the bias and the variance. The "
        f"scatter is scaled from blocks of {board.block_rows:,} rows to the whole table.",
        drawings=[lambda: charts.boards.dartboard_chart(board)],
        page_only=True,
    )


def stacks(splits: Mapping[str, Breakdown], title: str) -> Drawing:
    each = {name: (split.error, parts_of(split)) for name, split in splits.items()}
    return lambda: charts.bars.stacks_chart(each, title)


def side_by_side(heading: str, splits: Mapping[str, Breakdown]) -> Table:
    """Return a row of parts for each of several models or targets."""
    rows = [
        Row([name, one.verdict, *(figure(getattr(one, part).value) for part in ("error", *PARTS))])
        for name, one in splits.items()
    ]
    return Table([heading, "Verdict", "Error", "Noise", "Bias", "Variance"], rows, words=2)


def parts_table(error: Estimate, parts: Mapping[str, Estimate]) -> Table:
    rows = []
    for name, part in parts.items():
        size, role = share(part.value, error.value), name.lower()
        cells = [name, figure(part.value), span(part), percent(size)]
        rows.append(Row(cells, role if role in PARTS else "muted", max(size, 0)))
    rows.append(Row(["Error", figure(error.value), span(error), "100%"], "ink"))
    return Table(["Part", "Loss", "90% interval", "Share"], rows)


def breakdown_document(split: Breakdown) -> Document:
    return parts_document(split.message, split.error, parts_of(split), "loss")


def decomposition_document(found: Decomposition) -> Document:
    each = {"Bias and noise": found.bias_and_noise}
    if found.data_variance and found.seed_variance:
        each["Variance from rows"] = found.data_variance
        each["Variance from seeds"] = found.seed_variance
    else:
        each["Variance"] = found.variance
    return parts_document(found.headline(), found.error, each, title_of(found.loss))


def floor_document(floor: NoiseFloor) -> Document:
    each = {"Noise floor": Estimate(floor.value, floor.low, floor.high)}
    each |= {"Best error reached": floor.best_error} if floor.best_error else {}
    roles, title = ["noise", "ink"][: len(each)], title_of(floor.loss)
    drawing = lambda: charts.bars.intervals_chart(each, roles, title)  # noqa: E731
    return _of_one_chart("Noise floor", floor.headline(), drawing)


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
    answer: str, error: Estimate, each: Mapping[str, Estimate], title: str
) -> Document:
    section = Section(
        "Where the error comes from",
        guide=GUIDE,
        drawings=[lambda: charts.bars.split_chart(error, each, title)],
        tables=[parts_table(error, each)],
    )
    return Document(title, "The parts of the error", [answer], [section])


def _of_one_chart(title: str, answer: str, drawing: Drawing) -> Document:
    return Document("", title, [answer], [Section("The figures", drawings=[drawing])])
