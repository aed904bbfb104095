"""The section on what else the checks found."""

from collections.abc import Sequence
from typing import Any

from biasvar.estimate import figure
from biasvar.finding import Finding
from biasvar.render.document import Card, Row, Section, Table

MOST_LISTED = 12
PARTIAL = Card(
    "Partial result",
    "Fitting was stopped early, so this rests on the fits that were done by then.",
    role="warning",
)


def alerts(findings: Sequence[Finding], partial: bool = False) -> list[Card]:
    """Return what puts the answer in doubt."""
    return [PARTIAL] * partial + [finding_card(finding) for finding in findings if finding.leads]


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
        cards=cards or [Card("All clear", nothing)],
        details=[Table(["Check", "Why"], skipped, 2, "Checks that did not run")] * bool(skipped),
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
