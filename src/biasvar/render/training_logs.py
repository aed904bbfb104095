"""The documents of training runs."""

from dataclasses import replace
from functools import partial

from biasvar.estimate import figure
from biasvar.render import charts
from biasvar.render.checks import alerts, findings_section, ladder_section
from biasvar.render.document import Card, Document, Row, Section, Table, Tile
from biasvar.render.wording import verdict_style
from biasvar.training_logs.training_curve import TrainingCurve, TrainingRuns
from biasvar.words import counted

MOST_METRICS = 4
MOST_LINES = 6
"""The palette tells this many runs apart, so more get further charts."""
MOST_CHARTS = 4


def run_document(run: TrainingCurve) -> Document:
    title, role = verdict_style(run.verdict)
    doubts = alerts(run.findings)
    sections = [
        Section(
            "The run",
            f"{counted(len(run.epochs), 'evaluation')} of {run.quantity}, "
            f"up to {run.unit} {figure(run.epochs[-1])}.",
            guide="A turn in the validation curve counts only if it is large against the curve's "
            "own noise. A gap between the two curves is not overfitting in itself.",
            drawings=[lambda: charts.training.run_chart(run)],
            cards=[Card("What else to try", " ".join(run.advice[1:]))] * (len(run.advice) > 1),
            notes=run.notes,
        ),
        run.metrics and _metrics_section(run),
        run.ladder and ladder_section(run.ladder),
        findings_section(run.findings, {}),
    ]
    return Document(
        f"Training run: {run.name}",
        title,
        [run.reasons[0], " ".join(run.reasons[1:])][: len(run.reasons)],
        [section for section in sections if section],
        role="muted" if doubts and role == "best" else role,
        # The advice repeats the next steps of these findings.
        alerts=[replace(card, next_step="", facts={}) for card in doubts],
        next_step=run.advice[0],
        tiles=_tiles(run),
    )


def runs_document(runs: TrainingRuns) -> Document:
    names, rows, cards = list(runs.runs), [], []
    for name, run in runs.runs.items():
        best = ["", ""]
        if run.best_loss is not None:
            best = [f"{run.unit} {run.best_epoch:,}", figure(run.as_logged(run.best_loss))]
        rows.append(Row([name, run.verdict, ", ".join(f.code for f in run.findings), *best]))
        text = " ".join([run.message, *(finding.message for finding in run.findings)])
        cards.append(Card(name, text, run.advice[0], role=verdict_style(run.verdict)[1]))
    charted = range(0, min(len(names), MOST_LINES * MOST_CHARTS), MOST_LINES)
    verdicts = {run.verdict for run in runs.runs.values()}
    title, role = verdict_style(*verdicts) if len(verdicts) == 1 else ("Verdicts differ", "ink")
    sections = [
        Section(
            "The runs",
            "Each validation curve"
            + f", up to the first {charted.stop}" * (charted.stop < len(names))
            + ".",
            drawings=[partial(_overlay, runs, names[at : at + MOST_LINES]) for at in charted],
            tables=[Table(["Run", "Verdict", "Findings", "Best at", "Best value"], rows, words=3)],
            notes=list(dict.fromkeys(note for run in runs.runs.values() for note in run.notes)),
        ),
        Section("Each run", cards=cards),
    ]
    return Document(
        counted(len(names), "training curve"), title, runs.sentences(), sections, role=role
    )


def _overlay(runs: TrainingRuns, names: list[str]) -> object:
    return charts.training.runs_chart({name: runs.runs[name] for name in names})


def _metrics_section(run: TrainingCurve) -> Section:
    rows = [
        Row([run.quantity if name == run.loss else name, f"{epoch:,}"])
        for name, epoch in run.best_epochs.items()
    ]
    flagged = {name for finding in run.findings for name in finding.evidence}
    shown = sorted(run.metrics, key=lambda name: name not in flagged)[:MOST_METRICS]
    return Section(
        "The other metrics",
        guide="The loss and a task's metric can be best at different times. Choose the checkpoint "
        "by the one that you care about.",
        drawings=[partial(_metric, run, name) for name in shown],
        tables=[Table(["Metric", f"Best {run.unit}"], rows)],
    )


def _metric(run: TrainingCurve, name: str) -> object:
    return charts.training.metric_chart(run, name)


def _tiles(run: TrainingCurve) -> list[Tile]:
    if run.best_loss is None:
        return []
    tiles = [
        Tile(f"Best {run.unit}", f"{run.best_epoch:,}", "as the log counts"),
        Tile(f"Best {run.quantity}", figure(run.as_logged(run.best_loss)), "on validation data"),
    ]
    if run.saved_epochs and run.verdict not in ("improving", "unclear"):
        units = run.unit + "s" * (run.saved_epochs != 1)
        saved = f"{units}, and {figure(run.saved_loss or 0)} of {run.quantity}"
        tiles.append(Tile("Stopping there saves", figure(run.saved_epochs), saved))
    return tiles
