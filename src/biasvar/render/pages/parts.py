"""The sections on the size and the sources of the error."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from biasvar.checks.dartboard import Dartboard
from biasvar.estimate import Estimate, figure
from biasvar.losses import title_of
from biasvar.render import charts
from biasvar.render.document import Drawing, Row, Section, Table
from biasvar.render.wording import percent, share, span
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
        drawings=[lambda: charts.parts.split_chart(report.error, parts_of(report), title)]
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
    return lambda: charts.parts.stacks_chart(each, title)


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
