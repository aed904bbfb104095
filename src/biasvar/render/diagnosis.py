"""The document of a diagnosis: the answer, the evidence, and how it was measured."""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING

from biasvar.estimate import figure
from biasvar.losses import title_of
from biasvar.render import checks, curves, parts, remedies
from biasvar.render.document import Document, Row, Section, Table, Tile
from biasvar.render.wording import change, percent, share, verdict_style, without_title
from biasvar.words import counted

if TYPE_CHECKING:
    from biasvar.summary import Summary

MOST_NAMED = 24
MOST_TABULATED = 300
"""Columns and notes listed on the page, which must stay small whatever the table's size."""


def diagnosis_document(report: Summary) -> Document:
    title, role = verdict_style(report.verdict)
    badge, message = without_title(report.message, title)
    made, curve = report.provenance, report.learning_curve
    sections = [
        parts.split_section(report),
        report.dartboard and parts.dartboard_section(report.dartboard),
        curves.learning_section(curve, report.noise),
        report.complexity_curve and curves.complexity_section(report.complexity_curve),
        remedies.remedies_section(report),
        report.ladder and checks.ladder_section(report.ladder),
        checks.findings_section(report.findings, report.skipped),
        checks.hotspots_section(report.hotspots),
        data_section(report),
        method_section(report),
    ]
    source = f" in {made.source}" if made.source else ""
    return Document(
        subject=f"{made.model} predicting {made.target}{source} ({made.task}, {made.rows:,} rows)",
        title=title,
        badge=badge,
        role=role,
        answer=[message, *remedies.best_fix(report), curve.outlook()],
        alerts=checks.alerts(report.findings, report.partial),
        tiles=_tiles(report),
        sections=[section for section in sections if section],
    )


def _tiles(report: Summary) -> list[Tile]:
    error, curve = report.error.value, report.learning_curve
    bias, variance = share(report.bias.value, error), share(report.variance.value, error)
    more = curve.gain(4 * curve.trend.rows)
    return [
        Tile(title_of(report.loss), figure(error), parts.familiar(report)),
        Tile(
            "Avoidable, at least",
            percent(bias + variance),
            f"{percent(bias)} bias, {percent(variance)} variance",
        ),
        *remedies.best_fix_tile(report),
        Tile("Four times the data", change(-more.value), "forecast change in error"),
    ]


def data_section(report: Summary) -> Section:
    made = report.provenance
    facts = {"Target": made.target}
    if made.classes:
        facts["Target"] += f" ({len(made.classes)} classes: {_some(list(made.classes))})"
    others = {name: kind for name, kind in made.column_kinds.items() if name != made.target}
    for kind, count in Counter(others.values()).most_common():
        names = [name for name, its in others.items() if its == kind]
        facts[f"{kind.capitalize()} ({count:,})"] = _some(names)
    kinds = [Row(pair) for pair in list(made.column_kinds.items())[:MOST_TABULATED]]
    caption = "Every column" if len(kinds) == len(made.column_kinds) else "The first columns"
    notes = list(report.notes[:MOST_TABULATED])
    if more := len(report.notes) - len(notes):
        notes.append(f"The JSON form has {counted(more, 'more note')}.")
    return Section(
        "What was read",
        f"{counted(made.rows, 'row')} and {counted(made.columns, 'feature')}"
        + (f" from {made.source}" if made.source else "")
        + f", as a {made.task} task.",
        facts=facts,
        notes=notes,
        details=[Table(["Column", "Read as"], kinds, 2, caption)] * (len(kinds) > MOST_NAMED),
    )


def method_section(report: Summary) -> Section:
    made = report.provenance
    weights = sorted(made.references.items(), key=lambda pair: -pair[1])
    facts = {
        "Model": made.model,
        "Loss": title_of(report.loss),
        "Splits": f"{counted(made.folds, 'fold')}, {made.splits}",
        "Rows validated": f"{made.validation_rows:,} of {made.rows:,}",
        "Fits": f"{made.fits:,}",
        "Noise floor from": ", ".join(f"{name} {percent(w)}" for name, w in weights if w >= 0.005),
        "Seed": str(made.random_state),
        "Versions": ", ".join(f"{name} {number}" for name, number in made.versions.items()),
    }
    return Section(
        "How it was computed",
        "The model was refitted on disjoint blocks of rows, and scored on rows that it had not "
        "seen. The figures describe a fit on all the rows.",
        guide="Noise is estimated from above, by unlike reference models. Another model or a new "
        "feature might do better, so the avoidable share is a lower bound.",
        facts={name: value for name, value in facts.items() if value},
        details=checks.failure_tables(report.failures),
        page_only=True,
    )


def _some(names: list[str]) -> str:
    more = len(names) - MOST_NAMED
    return ", ".join(names[:MOST_NAMED]) + (f" and {more:,} more" if more > 0 else "")
