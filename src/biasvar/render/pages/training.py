"""The documents of training runs."""

from functools import partial

from biasvar.estimate import figure
from biasvar.render import charts
from biasvar.render.document import Card, Document, Row, Section, Table, Tile
from biasvar.render.pages.findings import alerts, findings_section
from biasvar.render.pages.ladder import ladder_section
from biasvar.render.wording import lead, verdict_style, without_title
from biasvar.training_logs.curve import TrainingCurve, TrainingRuns

MOST_METRICS = 4


def run_document(run: TrainingCurve) -> Document:
    title, role = verdict_style(run.verdict)
    sections = [
        Section(
            "The run",
            f"{len(run.epochs):,} evaluations of {run.loss}, "
            f"up to {run.unit} {figure(run.epochs[-1])}.",
            guide="A rise in the validation loss counts only if it is large against the curve's "
            "own noise. A gap between the two curves is not overfitting in itself.",
            drawings=[lambda: charts.training.run_chart(run)],
            cards=[Card("What to try", " ".join(run.advice), role="best")] * bool(run.advice),
            notes=run.notes,
        ),
        run.metrics and _metrics_section(run),
        run.ladder and ladder_section(run.ladder),
        findings_section(run.findings, {}),
    ]
    return Document(
        f"Training run {run.name}".strip(),
        title,
        lead(without_title(run.message, title)[1]),
        [section for section in sections if section],
        role=role,
        alerts=alerts(run.findings),
        tiles=_tiles(run),
    )


def runs_document(runs: TrainingRuns) -> Document:
    rows = [
        Row(
            [
                name,
                run.verdict,
                *(
                    [f"{run.best_epoch:,}", figure(run.best_loss)]
                    if run.best_loss is not None
                    else ["", ""]
                ),
            ]
        )
        for name, run in runs.runs.items()
    ]
    cards = [Card(name, run.message, " ".join(run.advice)) for name, run in runs.runs.items()]
    sections = [
        Section(
            "The runs",
            "Each run's validation loss, on one pair of axes.",
            drawings=[lambda: charts.training.runs_chart(runs)],
            tables=[Table(["Run", "Verdict", "Best at", "Lowest loss"], rows, words=2)],
        ),
        Section("Each run", cards=cards),
    ]
    title = "Not ranked" if runs.best is None else f"{runs.best} leads"
    return Document(
        f"{len(rows)} training runs",
        title,
        lead(runs.headline()),
        sections,
        role="best",
        repeated=True,
    )


def _metrics_section(run: TrainingCurve) -> Section:
    rows = [Row([name, f"{epoch:,}"]) for name, epoch in run.best_epochs.items()]
    return Section(
        "The other metrics",
        guide="The loss and a task's metric can be best at different times. Choose the checkpoint "
        "by the one that you care about.",
        drawings=[partial(_metric, run, name) for name in list(run.metrics)[:MOST_METRICS]],
        tables=[Table(["Metric", f"Best {run.unit}"], rows)],
    )


def _metric(run: TrainingCurve, name: str) -> object:
    return charts.training.metric_chart(run, name)


def _tiles(run: TrainingCurve) -> list[Tile]:
    if run.best_loss is None:
        return []
    saved = f"{run.unit}s, and {figure(run.saved_loss or 0)} of {run.loss}"
    return [
        Tile(f"Best {run.unit}", f"{run.best_epoch:,}", "as the log counts"),
        Tile(f"Lowest {run.loss}", figure(run.best_loss), "on validation data"),
        *[Tile("Stopping there saves", figure(run.saved_epochs or 0), saved)]
        * bool(run.saved_epochs),
    ]
