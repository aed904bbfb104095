"""The sections on findings, the error ladder and the hardest rows."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from biasvar.estimate import figure
from biasvar.render import charts
from biasvar.render.document import Card, Document, Row, Section, Table
from biasvar.render.wording import gap_role, percent, shown, verdict_heading
from biasvar.words import capital

if TYPE_CHECKING:
    from biasvar.checks.hotspots import HotRow, Hotspots, Region
    from biasvar.error_ladder import Ladder
    from biasvar.finding import Finding

MOST_LISTED = 12
PARTIAL = Card(
    "Partial result",
    "Fitting was stopped early, so this rests on the fits that were done by then.",
    role="warning",
)
LONGEST_CELL = 80


def alerts(findings: Sequence[Finding], partial: bool = False) -> list[Card]:
    """Return what puts the answer in doubt, the gravest first."""
    leading = sorted((one for one in findings if one.leads), key=lambda one: not one.voids)
    return [finding_card(finding) for finding in leading] + [PARTIAL] * partial


def is_void(findings: Sequence[Finding]) -> bool:
    return any(finding.voids for finding in findings)


def with_doubts(
    document: Document, findings: Sequence[Finding], partial: bool, answer: str = "Verdict"
) -> Document:
    """Put what casts doubt on a document above its `answer`, and make that the next step."""
    cards = alerts(findings, partial)
    if not any(finding.leads for finding in findings):
        return replace(document, alerts=cards)
    first, *others = cards
    document = replace(
        document, alerts=[replace(first, next_step=""), *others], next_step=first.next_step
    )
    if not is_void(findings):
        role = "muted" if document.role == "best" else document.role
        return replace(document, role=role, caveat="If that warning does not apply:")
    return replace(
        document,
        title=f"{answer} void",
        badge="",
        role="warning",
        repeated=False,
        answer=["The figures below measure the leak, and say nothing about how a model will do."],
        tiles=(),
    )


def findings_section(findings: Sequence[Finding], not_run: dict[str, str]) -> Section | None:
    cards = [finding_card(finding) for finding in findings if not finding.leads]
    if not cards and not not_run:
        return None
    skipped = [Row([code, reason]) for code, reason in not_run.items()]
    nothing = f"The checks that ran found nothing{' else' if findings else ''}."
    return Section(
        "Findings",
        guide="Other causes can imitate a good or a bad fit. Each finding comes with its evidence "
        "and a next step.",
        cards=cards or [Card("No others" if findings else "All clear", nothing)],
        details=[Table(["Check", "Why"], skipped, 2, "Checks that did not run")],
        page_only=not cards,
    )


def finding_card(finding: Finding) -> Card:
    return Card(
        finding.code,
        finding.message,
        finding.next_step,
        facts={name.replace("_", " "): _shown(value) for name, value in finding.evidence.items()},
        role="warning" if finding.leads else "muted",
    )


def _shown(value: Any) -> str:
    if isinstance(value, dict):
        value = [f"{name} {_shown(item)}" for name, item in value.items()]
    if isinstance(value, list | tuple):
        return ", ".join(map(_shown, value[:MOST_LISTED])) + ", ..." * (len(value) > MOST_LISTED)
    return figure(value) if isinstance(value, float) else str(value)


def ladder_section(ladder: Ladder, family_advice: Mapping[str, str] | None = None) -> Section:
    """`family_advice` for bias and variance takes the place of the ladder's general advice."""
    own = {part: f"{capital(text)}." for part, text in (family_advice or {}).items()}
    cards = [
        Card(f"For {gap}", own.get(gap_role(gap), text), role=gap_role(gap))
        for gap, text in ladder.advice.items()
    ]
    steps = {"floor": ladder.rungs["floor"], **ladder.gaps}
    rows = [
        Row([capital(name), rung.replace("_", "-"), shown(step), figure(top.value)], gap_role(name))
        for (name, step), (rung, top) in zip(steps.items(), ladder.rungs.items(), strict=True)
    ]
    name, largest = max(ladder.gaps.items(), key=lambda pair: pair[1].value)
    first, *_, last = ladder.rungs.values()
    kind, start = ("score", "ceiling") if ladder.higher_is_better else ("error", "floor")
    if ladder.higher_is_better:
        rows[0] = Row(["Ceiling", "", "", figure(first.value)], "noise")
    return Section(
        "The error ladder",
        f"The {kind} goes from a {start} of {figure(first.value)} to {figure(last.value)}. The "
        f"largest step is {name}, at {shown(largest)}.",
        guide="Each step has its own cause and its own cure, so start with the largest.",
        drawings=[lambda: charts.bars.ladder_chart(ladder)],
        tables=[Table(["Step", "To", "Size", capital(kind)], rows, words=2)],
        cards=cards,
    )


def ladder_document(ladder: Ladder) -> Document:
    heading = verdict_heading(ladder)
    largest = next(iter(ladder.advice), None)
    if largest in list(ladder.gaps)[2:]:
        # This gap outweighs the verdict, which is about the first two.
        heading = {"title": capital(largest), "role": gap_role(largest), "repeated": True}
    subject = ", ".join(
        f"{name.replace('_', '-')} {figure(rung.value)}" for name, rung in ladder.rungs.items()
    )
    section = ladder_section(ladder)
    fine = "Keep this model." if ladder.verdict == "good" else "Score more rows, to be sure."
    return Document(
        subject=f"Error ladder: {subject}",
        answer=[ladder.message if heading["repeated"] else ladder.explanation],
        next_step=ladder.advice[largest] if largest else fine,
        sections=[replace(section, title="The steps", cards=section.cards[1:])],
        **heading,
    )


def hotspots_section(spots: Hotspots, inferred: bool) -> Section | None:
    regions = {"bias": spots.bias_regions, "variance": spots.variance_regions}
    rows = {"bias": spots.bias_rows, "variance": spots.variance_rows}
    if not any((*regions.values(), *rows.values())):
        return None
    readings = [_reading(part, found[0]) for part, found in regions.items() if found]
    listed = [
        Row([str(region), part, percent(region.row_share), percent(region.part_share)], part)
        for part, found in regions.items()
        for region in found
    ]
    meaning = (
        "The model was not refitted, so these are the places where the reference models do better."
        if inferred
        else "A region with much bias needs a feature or a model that can describe it. One with "
        "much variance needs more rows."
    )
    return Section(
        "Where it is hardest",
        " ".join(readings) or "No simple region stands out, but some rows do.",
        guide=f"{meaning} Rows are numbered from 0, as they come in the table.",
        tables=[Table(["Region", "Part", "Of the rows", "Of the part"], listed, 2)],
        details=[_rows_table(part, found) for part, found in rows.items()],
        page_only=True,
    )


def _reading(part: str, region: Region) -> str:
    return (
        f"{percent(region.row_share)} of the rows hold {percent(region.part_share)} of the {part}: "
        f"those where {region}."
    )


def _rows_table(part: str, rows: tuple[HotRow, ...]) -> Table:
    listed = []
    for row in rows:
        cells = [text[:LONGEST_CELL] for text in (row.target, row.prediction, row.best)]
        listed.append(Row([f"Row {row.position:,}", *cells, figure(row.amount)], part))
    columns = ["", "Target", "Predicted", "Best known", part.capitalize()]
    return Table(columns, listed, words=4, caption=f"The rows with the most {part}")


def failures_table(failures: dict[str, int]) -> Table:
    rows = [Row([cause, f"{count:,}"]) for cause, count in failures.items()]
    return Table(["Cause", "Fits"], rows, caption="Fits that failed")
