"""The document of a diagnosis: the answer, the evidence, and how it was measured."""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING

from biasvar.estimate import figure
from biasvar.losses import title_of
from biasvar.render import checks, curves, parts, remedies
from biasvar.render.document import Document, Row, Section, Table, Tile
from biasvar.render.wording import (
    change,
    percent,
    percent_span,
    rounded_shares,
    span,
    verdict_heading,
)
from biasvar.words import by_interface, counted, option

if TYPE_CHECKING:
    from biasvar.summary import Summary

CAUSES = {"underfit": ["bias"], "overfit": ["variance"], "both": ["bias", "variance"]}
WORTHWHILE_GAIN = 0.1
"""More rows are advised where four times as many would remove this share of the error."""
MOST_NAMED = 24
MOST_TABULATED = 300
"""Columns and notes listed on the page, which must stay small whatever the table's size."""


def diagnosis_document(report: Summary) -> Document:
    made, curve, sweep = report.provenance, report.learning_curve, report.complexity_curve
    about_the_model = [
        checks.ladder_section(report.ladder, report.advice) if report.ladder else None,
        parts.dartboard_section(report.dartboard) if report.dartboard else None,
        curves.learning_section(curve, report.noise) if curve else None,
        curves.complexity_section(sweep, report) if sweep else None,
        remedies.remedies_section(report),
        checks.hotspots_section(report.hotspots, report.inferred),
    ]
    sections = [
        parts.split_section(report),
        *([] if checks.is_void(report.findings) else about_the_model),
        checks.findings_section(report.findings, report.skipped),
        data_section(report),
        method_section(report),
    ]
    source = f" in {made.source}" if made.source else ""
    others = [finding.code for finding in report.findings if not finding.leads]
    answer = [
        report.explanation or report.message,
        *_better_model(report),
        curve.outlook() if curve else "",
        _score(report),
        f"See also, under Findings: {', '.join(others)}." if others else "",
    ]
    document = Document(
        subject=f"{made.model} predicting {made.target}{source} ({made.task}, {made.rows:,} rows), "
        f"judged by {_loss(report)}",
        answer=list(filter(None, answer)),
        next_step=_next_step(report),
        tiles=_tiles(report),
        sections=[section for section in sections if section],
        **verdict_heading(report),
    )
    return checks.with_doubts(document, report.findings, report.partial)


def _loss(report: Summary) -> str:
    return ", ".join(filter(None, [title_of(report.loss), report.provenance.loss_source]))


def _score(report: Summary) -> str:
    if report.score is None:
        return ""
    scores = report.learning_curve and report.learning_curve.scores
    today = scores.outlook() if scores else f"The {report.metric} is {report.score}."
    trained = report.train_score
    return today + ("" if trained is None else f" On training rows it is {figure(trained)}.")


def _better_model(report: Summary) -> list[str]:
    """Say what a better model gains on today's rows, as the remedies or references measured."""
    sentences, gain = remedies.best_fix(report), report.reference_gain
    if gain is None or remedies.chosen(report):
        return sentences
    if gain.low > 0:
        size = f"{percent(gain.value)} ({percent_span(gain)})"
        return [*sentences, f"On these rows, a blend of reference models has {size} less error."]
    return sentences or ["On these rows, no reference model does measurably better."]


def _next_step(report: Summary) -> str:
    curve = report.learning_curve
    rows_pay = curve is not None and curve.gain(4 * curve.trend.rows).value >= WORTHWHILE_GAIN
    if remedy := remedies.chosen(report):
        return f"Adopt {remedy.title}. Its code is under What helps."
    if report.partial:
        return f"Let the run finish, with a larger {option('budget')} or none."
    if drift := next((one for one in report.findings if one.code == "drift"), None):
        return drift.next_step  # no setting of the model cures this
    if report.verdict == "no-signal":
        return "Check that the target lines up with its rows, then look for other features."
    if report.verdict == "good" or report.remedies:
        if rows_pay:
            return "Keep this model, and collect more rows."
        return "Keep this model. To do better, look for features that say more about the target."
    measure = by_interface("Call improve()", "Run diagnose without --quick")
    if report.inferred:
        measure = by_interface(
            "If it can be refitted, call improve()", "If it can be refitted, use --model"
        )
    if report.verdict not in CAUSES:
        return f"Collect more rows to settle the verdict. {measure} to see what helps meanwhile."
    causes = [part for part in CAUSES[report.verdict] if part in report.advice]
    steps = [f"To lower the {part}, {report.advice[part]}." for part in causes]
    return " ".join(
        [*steps, *["More rows would help too."] * rows_pay, f"{measure} to measure what helps."]
    )


def _tiles(report: Summary) -> list[Tile]:
    error, title, curve = report.error.value, title_of(report.loss), report.learning_curve
    if parts.is_rmse_squared(report):
        others = f"{title} {figure(error)}, {parts.familiar(report, but='RMSE')}"
        tiles = [Tile("RMSE", figure(report.familiar["RMSE"]), others)]
    else:
        tiles = [Tile(title, figure(error), parts.familiar(report))]
    if report.score:
        tiles.append(Tile(report.metric, figure(report.score.value), span(report.score)))
    shares = rounded_shares([report.bias.value, report.variance.value], error)
    bias, variance, avoidable = map(percent, (*shares, sum(shares)))
    mix = f"of the {title}: {bias} bias, {variance} variance" + ", inferred" * report.inferred
    tiles += [Tile("Avoidable, about", avoidable, mix), *remedies.best_fix_tile(report)]
    if not report.remedies and (gain := report.reference_gain):
        found = (change(-gain.value), "measured change in error, by the reference models")
        tiles.append(Tile("A better model", *(found if gain.low > 0 else ("None", "was found"))))
    if curve:
        more = curve.gain(4 * curve.trend.rows)
        tiles.append(Tile("Four times the data", change(-more.value), "forecast change in error"))
    return tiles


def data_section(report: Summary) -> Section:
    made = report.provenance
    facts = {"Target": made.target}
    if made.classes:
        facts["Target"] += f" ({len(made.classes)} classes: {_some(list(made.classes))})"
    features = {name: kind for name, kind in made.column_kinds.items() if name != made.target}
    for kind, count in Counter(features.values()).most_common():
        names = [name for name, its in features.items() if its == kind]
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
        "Loss": _loss(report),
        "Splits": f"{counted(made.folds, 'fold')}, {made.splits}",
        "Rows validated": f"{made.validation_rows:,} of {made.rows:,}",
        "Fits": f"{made.fits:,}",
        "Noise floor from": ", ".join(f"{name} {percent(w)}" for name, w in weights if w >= 0.005),
        "Seed": str(made.random_state),
        "Versions": ", ".join(f"{name} {number}" for name, number in made.versions.items()),
    }
    return Section(
        "How it was computed",
        "The model's predictions were scored as given. Only reference models were fitted."
        if report.inferred
        else "The model was refitted on disjoint blocks of rows, and scored on rows that it had "
        "not seen. The figures describe a fit on all the rows.",
        guide="The noise is the figure that you gave."
        if report.noise_given
        else "The noise is estimated from what unlike reference models reach, and from how fast "
        "they still improve with more rows. A new feature could lower it.",
        facts={name: value for name, value in facts.items() if value},
        details=[checks.failures_table(report.failures)],
        page_only=True,
    )


def _some(names: list[str]) -> str:
    more = len(names) - MOST_NAMED
    return ", ".join(names[:MOST_NAMED]) + (f" and {more:,} more" if more > 0 else "")
