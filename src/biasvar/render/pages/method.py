"""The sections on what was read and how it was measured."""

from collections import Counter

from biasvar.losses import title_of
from biasvar.render.document import Row, Section, Table
from biasvar.render.wording import percent
from biasvar.summary import Summary
from biasvar.words import counted

MOST_NAMED = 24
MOST_TABULATED = 300
"""Columns and notes listed on the page, which must stay small whatever the table's size."""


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
        details=failure_tables(report.failures),
        page_only=True,
    )


def failure_tables(failures: dict[str, int]) -> list[Table]:
    rows = [Row([cause, f"{count:,}"]) for cause, count in failures.items()]
    return [Table(["Cause", "Fits"], rows, caption="Fits that failed")] * bool(rows)


def _some(names: list[str]) -> str:
    more = len(names) - MOST_NAMED
    return ", ".join(names[:MOST_NAMED]) + (f" and {more:,} more" if more > 0 else "")
