"""Learning curves, complexity curves and comparisons of models."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import TYPE_CHECKING

from biasvar.estimate import Estimate, figure
from biasvar.losses import title_of
from biasvar.render import charts, checks, parts
from biasvar.render.document import Document, Row, Section, Table
from biasvar.render.wording import span
from biasvar.words import by_interface, option

if TYPE_CHECKING:
    from biasvar.comparison import Comparison
    from biasvar.curves.complexity_result import ComplexityCurve
    from biasvar.curves.learning import LearningCurve
    from biasvar.summary import Summary


def learning_section(curve: LearningCurve, floor: Estimate | None = None) -> Section:
    scores = curve.scores
    forecasts = {"Error": curve.forecast} | ({scores.metric: scores.forecast} if scores else {})
    rows = [
        Row([f"{size:,}", *(str(forecast(size)) for forecast in forecasts.values())])
        for size in (times * curve.trend.rows for times in (2, 4, 10))
    ]
    drawings = [lambda: charts.curves.learning_chart(curve, floor)]
    if scores:
        drawings.append(lambda: charts.curves.score_chart(scores))
    return Section(
        "What more data would do",
        f"From {curve.values[0]:,} to {curve.values[-1]:,} training rows, the error on unseen "
        f"rows goes from {figure(curve.validation[0])} to {figure(curve.validation[-1])}. "
        f"{curve.outlook()} {scores.outlook() if scores else ''}".rstrip(),
        guide="The solid points are fits that leave rows out to validate on, so they differ from "
        f"the error on all {curve.trend.rows:,} rows, {figure(curve.trend.error.value)}. The "
        "dashed line is a forecast from there, and the bands are 90% intervals.",
        drawings=drawings,
        details=[Table(["Rows", *forecasts], rows, caption="The forecast")],
        page_only=True,
    )


def learning_document(curve: LearningCurve) -> Document:
    sections = [replace(learning_section(curve), text="", notes=curve.notes)]
    return Document(title_of(curve.loss), "Learning curve", [curve.headline()], sections)


def complexity_section(curve: ComplexityCurve, report: Summary | None = None) -> Section:
    split = "The colours split the error on unseen rows. " * (curve.variance is not None)
    in_metric = [lambda: charts.curves.complexity_score_chart(curve)] * (curve.score is not None)
    return Section(
        "Simpler or more complex",
        curve.headline() + _why_it_differs(curve, report),
        guide=f"{split}Complexity usually trades bias for variance. Settings tie when a paired "
        "comparison on the same rows cannot tell them apart.",
        drawings=[*in_metric, lambda: charts.curves.complexity_chart(curve)],
        details=[_settings_table(curve), checks.failures_table(curve.failures)],
    )


def complexity_document(curve: ComplexityCurve) -> Document:
    section = complexity_section(curve)
    table, *failures = section.details
    sections = [
        replace(section, text="", tables=[table], details=failures, notes=curve.notes),
        checks.findings_section(curve.findings, {}),
    ]
    document = Document(
        f"The {curve.metric or title_of(curve.loss)} against {curve.title}",
        f"Best at {curve.name}={curve.labels[curve.best_index]}",
        [curve.headline()],
        [section for section in sections if section],
        next_step=_next_setting(curve),
        role="best",
        repeated=True,
    )
    return checks.with_doubts(document, curve.findings, curve.partial, "Curve")


def _why_it_differs(curve: ComplexityCurve, report: Summary | None) -> str:
    """Explain the figures that a report gives in two places."""
    if report is None or curve.current_index is None:
        return ""
    values, whole = curve.validation, report.error
    if curve.score is not None and report.score:
        values, whole = curve.score, report.score
    here, above, reasons = figure(values[curve.current_index]), figure(whole.value), ""
    if here != above:
        reasons += (
            f" These fits leave rows out to validate on, so your setting has {here} here and "
            f"{above} on all the rows."
        )
    if curve.standing != "good":
        reasons += " These folds also chose the best, so go by the gains under What helps."
    return reasons


def _next_setting(curve: ComplexityCurve) -> str:
    if curve.standing == "good":
        return f"Keep your setting. To try other changes, use {_full_search()}."
    python = f"model.set_params({curve.param}={curve.simplest!r})"
    command = option("set", f"{curve.param}={curve.simplest}")
    return f"Use {by_interface(python, command)}, the simplest setting that does best."


def _full_search() -> str:
    return by_interface("improve()", "biasvar diagnose")


def _settings_table(curve: ComplexityCurve) -> Table:
    offered = {
        curve.metric: curve.score,
        "Training error": curve.train,
        "Unseen error": curve.validation,
        "Bias": curve.bias,
        "Variance": curve.variance,
    }
    columns = {name: values for name, values in offered.items() if values is not None}
    rows = []
    for at in curve.order:
        marks = {
            "best": at == curve.best_index,
            "tie": curve.ties[at] and at != curve.best_index,
            "yours": at == curve.current_index,
            "failed": math.isnan(curve.validation[at]),
        }
        cells = [
            "" if math.isnan(values[at]) else figure(values[at]) for values in columns.values()
        ]
        remark = ", ".join(mark for mark, holds in marks.items() if holds)
        rows.append(Row([curve.labels[at], remark, *cells]))
    return Table([curve.name, "", *columns], rows, words=2, caption="Every setting")


def comparison_document(comparison: Comparison) -> Document:
    title, void = title_of(comparison.loss), checks.is_void(comparison.findings)
    sections = [
        comparison.scores and _scores(comparison),
        Section(
            "The parts of each error",
            f"All the models were fitted on the same folds, and share a noise floor of about "
            f"{figure(comparison.noise.value)}.",
            guide=parts.GUIDE,
            drawings=[parts.stacks(comparison.models, title)],
            tables=[parts.side_by_side("Model", comparison.models, void)],
            notes=comparison.notes,
        ),
        not void and _differences(comparison),
        checks.findings_section(comparison.findings, {}),
    ]
    tied = any(pair.tied for pair in comparison.behind.values())
    document = Document(
        f"{len(comparison.models)} models on {comparison.rows:,} rows, judged by "
        f"{comparison.metric or title}",
        f"{comparison.best} leads",
        [comparison.headline()],
        [section for section in sections if section],
        badge="within sampling error" * tied,
        role="best",
        repeated=True,
        next_step=f"See what would improve {comparison.best}, with {_full_search()}.",
    )
    return checks.with_doubts(document, comparison.findings, comparison.partial, "Ranking")


def _scores(comparison: Comparison) -> Section:
    scores = {name: comparison.scores[name] for name in comparison.models}
    rows = [Row([name, figure(score.value), span(score)]) for name, score in scores.items()]
    roles = ["ink"] * len(rows)
    return Section(
        "The scores",
        guide="Higher is better. The metric ranks the models, and the parts stay in the loss.",
        drawings=[
            lambda: charts.bars.intervals_chart(scores, roles, comparison.metric, zero=False)
        ],
        tables=[Table(["Model", comparison.metric, "90% interval"], rows)],
    )


def _differences(comparison: Comparison) -> Section:
    behind = comparison.behind
    gaps = {name: comparison.gap(name) for name in behind}
    title = f"Lower {comparison.metric}" if comparison.scores else "Extra error"
    roles = ["muted" if pair.tied else "warning" for pair in behind.values()]
    rows = []
    for name, pair in behind.items():
        extra = [figure(part.value) for part in (pair.bias, pair.variance)]
        rows.append(Row([name, figure(gaps[name].value), span(gaps[name]), *extra]))
    beaten = [name for name, pair in behind.items() if not pair.tied]
    return Section(
        f"How far behind {comparison.best}",
        f"Measurably behind: {', '.join(beaten) or 'none'}.",
        guide="The differences are paired, row by row, so they are often sharper than each "
        "model's own interval. One whose interval includes zero is a tie.",
        drawings=[lambda: charts.bars.intervals_chart(gaps, roles, title)],
        tables=[Table(["Model", title, "90% interval", "Extra bias", "Extra variance"], rows)],
    )
