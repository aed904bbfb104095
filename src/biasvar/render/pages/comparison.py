"""The document of several models side by side."""

from biasvar.comparison import Comparison
from biasvar.estimate import figure
from biasvar.losses import title_of
from biasvar.render import charts
from biasvar.render.document import Document, Row, Section, Table
from biasvar.render.pages import parts
from biasvar.render.pages.findings import alerts
from biasvar.render.wording import lead, span


def comparison_document(comparison: Comparison) -> Document:
    title = title_of(comparison.loss)
    sections = [
        Section(
            "The parts of each error",
            f"All the models were fitted on the same folds, and share a noise floor of at most "
            f"{figure(comparison.noise.value)}.",
            guide=parts.GUIDE,
            drawings=[parts.stacks(comparison.models, title)],
            tables=[parts.side_by_side("Model", comparison.models)],
        )
    ]
    if comparison.behind:
        sections.append(_differences(comparison))
    tied = any(pair.tied for pair in comparison.behind.values())
    return Document(
        f"{len(comparison.models)} models on {comparison.rows:,} rows",
        f"{comparison.best} leads",
        lead(comparison.headline()),
        sections,
        badge="within sampling error" * tied,
        role="best",
        repeated=True,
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
        f"{roles.count('warning') or 'None'} of the other {len(roles)} fell measurably behind.",
        guide="The differences are paired, row by row, so they are often sharper than the errors' "
        "own intervals. One whose interval includes zero is a tie.",
        drawings=[lambda: charts.parts.intervals_chart(gaps, roles, "Extra error")],
        tables=[Table(["Model", "Extra error", "90% interval", "Of it bias", "Variance"], rows)],
    )
