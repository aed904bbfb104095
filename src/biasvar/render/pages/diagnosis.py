"""The document of a diagnosis: the answer, then the evidence."""

from biasvar.diagnosis.summary import Summary
from biasvar.losses import get_loss
from biasvar.render.document import Card, Document, Tile
from biasvar.render.pages import findings, method, parts
from biasvar.render.wording import percent, percent_span, share, verdict_style
from biasvar.results import figure

PARTIAL = Card(
    "Partial result",
    "Fitting was stopped early, so this rests on the fits that were done by then.",
    role="warning",
)


def diagnosis_document(report: Summary) -> Document:
    title, role = verdict_style(report.verdict)
    badge, message = _without_title(report.message, title)
    made = report.provenance
    sections = [
        parts.split_section(report),
        parts.learning_section(report),
        findings.findings_section(report),
        method.data_section(report),
        method.method_section(report),
    ]
    return Document(
        subject=f"{made.model} predicting {made.target}"
        + (f" in {made.source}" if made.source else "")
        + f" ({made.task}, {made.rows:,} rows)",
        title=title,
        badge=badge,
        role=role,
        answer=[message, report.learning_curve.outlook()],
        alerts=[PARTIAL] * report.partial + findings.leading(report),
        tiles=_tiles(report),
        sections=[section for section in sections if section],
    )


def _without_title(message: str, title: str) -> tuple[str, str]:
    """Part 'Overfit (97% sure). At least...' into its confidence and the rest."""
    rest = message.removeprefix(title)
    if rest.startswith(" ("):
        badge, _, rest = rest[2:].partition(").")
        return badge, rest.strip()
    rest = rest.lstrip(".: ")
    return "", rest[:1].upper() + rest[1:]


def _tiles(report: Summary) -> list[Tile]:
    error, curve = report.error.value, report.learning_curve
    bias, variance = share(report.bias.value, error), share(report.variance.value, error)
    more = curve.gain(4 * curve.trend.rows)
    return [
        Tile(get_loss(report.loss).title, figure(error), parts.familiar(report)),
        Tile(
            "Avoidable error",
            percent(bias + variance),
            f"{percent(bias)} bias, {percent(variance)} variance",
        ),
        Tile(
            "Four times the data",
            percent(-more.value).replace("-", "\N{MINUS SIGN}"),
            f"a forecast: {percent_span(more)} less error",
        ),
    ]
