"""Learning curves, complexity curves and comparisons of models."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import TYPE_CHECKING

from biasvar.estimate import Estimate, figure
from biasvar.losses import title_of
from biasvar.render import charts, parts
from biasvar.render.checks import alerts, failure_tables
from biasvar.render.document import Document, Row, Section, Table
from biasvar.render.wording import span
from biasvar.words import by_interface, option

if TYPE_CHECKING:
    from biasvar.comparison import Comparison
    from biasvar.curves.complexity_result import ComplexityCurve
    from biasvar.curves.learning import LearningCurve
    from biasvar.summary import Summary


def learning_section(curve: LearningCurve, floor: Estimate | None = None) -> Section:
    forecasts = {n: curve.forecast(n) for n in (k * curve.trend.rows for k in (2, 4, 10))}
    rows = [Row([f"{n:,}", figure(ahead.value), span(ahead)]) for n, ahead in forecasts.items()]
    return Section(
        "What more data would do",
        f"From {curve.values[0]:,} to {curve.values[-1]:,} training rows, the error on unseen "
        f"rows goes from {figure(curve.validation[0])} to {figure(curve.validation[-1])}. "
        f"{curve.outlook()}",
        guide="The solid points are fits that leave rows out to validate on, so they differ from "
        f"the error on all {curve.trend.rows:,} rows, {figure(curve.trend.error.value)}. The "
        "dashed line is a forecast from there, and the bands are 90% intervals.",
        drawings=[lambda: charts.curves.learning_chart(curve, floor)],
        details=[Table(["Rows", "Error", "90% interval"], rows, caption="The forecast")],
        page_only=True,
    )


def learning_document(curve: LearningCurve) -> Document:
    sections = [replace(learning_section(curve), notes=curve.notes)]
    return Document(title_of(curve.loss), "Learning curve", [curve.headline()], sections)


def complexity_section(curve: ComplexityCurve, report: Summary | None = None) -> Section:
    split = "The colours split the error on unseen rows. " * (curve.variance is not None)
    return Section(
        "Simpler or more complex",
        curve.headline() + _why_it_differs(curve, report),
        guide=f"{split}Complexity usually trades bias for variance. Settings tie when a paired "
        "comparison on the same rows cannot tell them apart.",
        drawings=[lambda: charts.curves.complexity_chart(curve)],
        details=[_settings_table(curve), *failure_tables(curve.failures)],
    )


def complexity_document(curve: ComplexityCurve) -> Document:
    section = complexity_section(curve)
    table, *failures = section.details
    return Document(
        f"The {title_of(curve.loss)} against {curve.title}",
        f"Best at {curve.name}={curve.labels[curve.best_index]}",
        [curve.headline()],
        [replace(section, text="", tables=[table], details=failures, notes=curve.notes)],
        next_step=_next_setting(curve),
        role="best",
        repeated=True,
    )


def _why_it_differs(curve: ComplexityCurve, report: Summary | None) -> str:
    if report is None or curve.current_index is None:
        return ""
    here, above = figure(curve.validation[curve.current_index]), figure(report.error.value)
    return (here != above) * (
        f" These fits leave rows out to validate on, so your setting has {here} here and {above} "
        "on all the rows."
    )


def _next_setting(curve: ComplexityCurve) -> str:
    if curve.current_index is not None and curve.ties[curve.current_index]:
        others = by_interface("improve()", "biasvar diagnose")
        return f"Keep your setting. To try other changes, use {others}."
    setting = f"{curve.param}={curve.labels[curve.simplest_index]}"
    python = f"model.set_params({curve.param}={curve.simplest!r})"
    return f"Use {by_interface(python, option('set', setting))}, the simplest of the best."


def _settings_table(curve: ComplexityCurve) -> Table:
    parts = [name for name in ("bias", "variance") if getattr(curve, name) is not None]
    rows = []
    for at in curve.order:
        marks = {
            "best": at == curve.best_index,
            "tie": curve.ties[at] and at != curve.best_index,
            "yours": at == curve.current_index,
            "failed": math.isnan(curve.validation[at]),
        }
        cells = [figure(getattr(curve, name)[at]) for name in ("train", "validation", *parts)]
        remark = ", ".join(mark for mark, holds in marks.items() if holds)
        rows.append(Row([curve.labels[at], remark, *(c.replace("nan", "") for c in cells)]))
    columns = [curve.name, "", "Training", "Unseen", *map(str.capitalize, parts)]
    return Table(columns, rows, words=2, caption="Every setting")


def comparison_document(comparison: Comparison) -> Document:
    title = title_of(comparison.loss)
    sections = [
        Section(
            "The parts of each error",
            f"All the models were fitted on the same folds, and share a noise floor of about "
            f"{figure(comparison.noise.value)}.",
            guide=parts.GUIDE,
            drawings=[parts.stacks(comparison.models, title)],
            tables=[parts.side_by_side("Model", comparison.models, False)],
            notes=comparison.notes,
        )
    ]
    if comparison.behind:
        sections.append(_differences(comparison))
    tied = any(pair.tied for pair in comparison.behind.values())
    return Document(
        f"{len(comparison.models)} models on {comparison.rows:,} rows",
        f"{comparison.best} leads",
        [comparison.headline()],
        sections,
        badge="within sampling error" * tied,
        role="best",
        repeated=True,
        next_step=f"See what would improve {comparison.best}, with "
        f"{by_interface('improve()', 'biasvar diagnose')}.",
        alerts=alerts((), comparison.partial),
    )


def _differences(comparison: Comparison) -> Section:
    behind = comparison.behind
    gaps = {name: pair.error for name, pair in behind.items()}
    roles = ["muted" if pair.tied else "warning" for pair in behind.values()]
    rows = [
        Row(
            [
                name,
                figure(gap.error.value),
                span(gap.error),
                *(figure(p.value) for p in (gap.bias, gap.variance)),
            ]
        )
        for name, gap in behind.items()
    ]
    return Section(
        f"How far behind {comparison.best}",
        f"Measurably behind: {', '.join(n for n, p in behind.items() if not p.tied) or 'none'}.",
        guide="The differences are paired, row by row, so they are often sharper than the errors' "
        "own intervals. One whose interval includes zero is a tie.",
        drawings=[lambda: charts.bars.intervals_chart(gaps, roles, "Extra error")],
        tables=[Table(["Model", "Extra error", "90% interval", "Of it bias", "Variance"], rows)],
    )
