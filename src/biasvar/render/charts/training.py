"""Training runs against the epoch."""

import altair as alt
import numpy as np
import pandas as pd

from biasvar.estimate import Array, figure
from biasvar.render.charts.marks import TIP, across, by_name, coloured, level, marker, plot, up_to
from biasvar.training_logs.training_curve import TrainingCurve

MOST_POINTS = 400
MOST_DOTS = 40
HEADROOM = 4
"""The axis stops this many times above the typical spread, so one spike flattens nothing."""


def run_chart(run: TrainingCurve) -> alt.LayerChart:
    roles = {"Validation": "ink", "Training": "training"}
    sides = {"Validation": run.validation, "Training": run.train}
    series = {side: (run, run.as_logged(losses)) for side, losses in sides.items()}
    roles = {side: roles[side] for side in sides if not np.isnan(sides[side]).all()} or roles
    floor = run.as_logged(run.ladder.rungs["floor"].value) if run.ladder else None
    chart = _lines(series, run.unit, run.quantity, [coloured(roles, lines=1)], floor)
    if floor is not None:
        chart.layer += level(floor, "floor", "noise")
    return _with_best(chart, run, run.best_epoch)


def metric_chart(run: TrainingCurve, name: str) -> alt.LayerChart:
    chart = _lines(
        {name: (run, run.metrics[name])}, run.unit, name, [coloured({name: "ink"}, None)]
    )
    return _with_best(chart, run, run.best_epochs.get(name)).properties(height=140)


def runs_chart(runs: dict[str, TrainingCurve]) -> alt.LayerChart:
    """Overlay the validation losses. A run with none shows its training loss."""
    series = {}
    for name, run in runs.items():
        trained = bool(np.isnan(run.validation).all())
        series[name + " (training)" * trained] = (
            run,
            run.as_logged(run.train if trained else run.validation),
        )
    unit, loss = (
        ", ".join(dict.fromkeys(getattr(run, field) for run in runs.values()))
        for field in ("unit", "quantity")
    )
    return _lines(series, unit, f"validation {loss}", list(by_name(list(series))))


def _with_best(chart: alt.LayerChart, run: TrainingCurve, epoch: float | None) -> alt.LayerChart:
    if epoch is not None:
        side = "right" if epoch > np.mean(run.epochs[[0, -1]]) else "left"
        chart.layer += marker(epoch, f"best: {run.unit} {epoch:,}", "best", align=side)
    return chart


def _lines(
    series: dict[str, tuple[TrainingCurve, Array]],
    unit: str,
    title: str,
    styles: list,
    floor: float | None = None,
) -> alt.LayerChart:
    most = MOST_POINTS // max(len(series) // 2, 1)
    frames = [_points(name, run, values, most) for name, (run, values) in series.items()]
    points = pd.concat(frames)
    low, top = 0.0, 1.0
    if len(points):
        low = min(points.y.min(), np.inf if floor is None else floor)
        typical = max(frame.y.quantile(0.8) for frame in frames if len(frame))
        top = min(points.y.max(), low + HEADROOM * (typical - low) if typical > low else np.inf)
    if floor is not None:
        top = max(top, floor)
    y = up_to(title, top, low - 0.05 * (top - low))
    x = across(unit, zero=False, nice=False, padding=6)
    dots = pd.concat(frame[:: len(frame) // MOST_DOTS + 1] for frame in frames)
    layers = [
        plot(points[["x", "y", "series"]])
        .mark_line(clip=True, strokeWidth=2)
        .encode(x, y, styles[0]),
        plot(dots[dots.y <= top]).mark_point(size=30).encode(x, y, *styles, **TIP),
    ]
    return alt.LayerChart(layer=layers, height=290)


def _points(name: str, run: TrainingCurve, values: Array, most: int) -> pd.DataFrame:
    """Thin a long log to the lowest and highest value of each stretch, so that spikes survive."""
    frame = pd.DataFrame({"x": run.epochs, "y": values}, dtype=float).dropna(ignore_index=True)
    if len(frame) > most:
        stretches = frame.y.groupby(frame.index * (most // 2) // len(frame))
        frame = frame.iloc[np.unique([0, *stretches.idxmin(), *stretches.idxmax(), len(frame) - 1])]
    tips = [f"{name} at {run.unit} {x:,g}: {figure(y)}" for x, y in frame.to_numpy()]
    return frame.assign(series=name, tip=tips)
