"""The error ladder, alone or within a report."""

from dataclasses import replace

from biasvar.error_ladder import Ladder
from biasvar.estimate import figure
from biasvar.render import charts
from biasvar.render.document import Card, Document, Row, Section, Table
from biasvar.render.wording import gap_role, lead, shown, verdict_style, without_title
from biasvar.words import capital


def ladder_section(ladder: Ladder) -> Section:
    steps = {"floor": ladder.rungs["floor"], **ladder.gaps}
    rows = [
        Row([capital(name), rung.replace("_", "-"), shown(step), figure(top.value)], gap_role(name))
        for (name, step), (rung, top) in zip(steps.items(), ladder.rungs.items(), strict=True)
    ]
    name, largest = max(ladder.gaps.items(), key=lambda pair: pair[1].value)
    first, *_, last = ladder.rungs.values()
    return Section(
        "The error ladder",
        f"The error goes from a floor of {figure(first.value)} to {figure(last.value)}. The "
        f"largest step is {name}, at {shown(largest)}.",
        guide="Each step has its own cause and its own cure, so start with the largest.",
        drawings=[lambda: charts.bars.ladder_chart(ladder)],
        tables=[Table(["Step", "Up to", "Size", "Error"], rows, words=2)],
        cards=[Card(f"For {gap}", text, role=gap_role(gap)) for gap, text in ladder.advice.items()],
    )


def ladder_document(ladder: Ladder) -> Document:
    title, role = verdict_style(ladder.verdict)
    badge, message = without_title(ladder.message, title)
    subject = ", ".join(
        f"{name.replace('_', '-')} {figure(rung.value)}" for name, rung in ladder.rungs.items()
    )
    if repeated := message == ladder.message:
        # A gap above the first two outweighs the verdict, and the message leads with it.
        gap = next(iter(ladder.advice), ladder.verdict)
        title, role = capital(gap), gap_role(gap)
    section = replace(ladder_section(ladder), title="The steps")
    return Document(
        f"Error ladder: {subject}", title, lead(message), [section], badge, role, repeated
    )
