"""The document of a diagnosis: the answer, then the evidence."""

from biasvar.estimate import figure
from biasvar.losses import title_of
from biasvar.render.document import Document, Tile
from biasvar.render.pages import curves, findings, hotspots, ladder, method, parts, remedies
from biasvar.render.wording import change, percent, share, verdict_style, without_title
from biasvar.summary import Summary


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
        report.ladder and ladder.ladder_section(report.ladder),
        findings.findings_section(report.findings, report.skipped),
        hotspots.hotspots_section(report.hotspots),
        method.data_section(report),
        method.method_section(report),
    ]
    source = f" in {made.source}" if made.source else ""
    return Document(
        subject=f"{made.model} predicting {made.target}{source} ({made.task}, {made.rows:,} rows)",
        title=title,
        badge=badge,
        role=role,
        answer=[message, *remedies.best_fix(report), curve.outlook()],
        alerts=findings.alerts(report.findings, report.partial),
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
