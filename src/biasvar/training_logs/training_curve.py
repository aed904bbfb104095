"""Diagnose training runs from their logs."""

from typing import Any

from biasvar.training_logs.curve import TrainingCurve, TrainingRuns, judge_log, overlay
from biasvar.training_logs.formats import several_runs
from biasvar.training_logs.read import read_log


def training_curve(
    source: Any,
    X: Any = None,
    y: Any = None,
    *,
    noise: float | str | None = None,
    loss: str | None = None,
    train: str | None = None,
    validation: str | None = None,
    epoch: str | None = None,
    **options: Any,
) -> TrainingCurve | TrainingRuns:
    """Say from its log whether a run overfit, is improving, converged, stalled or diverged.

    A rise in validation loss is judged against the curve's own noise and its length.

    Parameters
    ----------
    source
        The path of a log or of its folder, a dict of lists, a list of records, a frame, a Keras
        history, a Hugging Face trainer, or a fitted XGBoost or LightGBM model. A list or dict of
        these gives several runs. With `X` and `y`, a model that trains in steps: MLP, SGD,
        boosting or a skorch net. A fresh copy is trained on four fifths of the rows.
    noise : float or str, optional
        The lowest attainable value of what is judged. It places the run on the error ladder.
        For a human error rate, pass ``loss="accuracy"`` as well.
    loss : str, optional
        What to judge, such as "rmse". A score such as "accuracy" is judged as one minus it.
        For a model, one of the six losses.
    train, validation, epoch : str, optional
        The columns to use, where their names do not show it.
    **options
        For a log that is a table: `decimal`, `encoding`, `separator`, `skip_rows` or `sheet`,
        as in `read_table`. For a model, see `Options`.

    Returns
    -------
    TrainingCurve, or TrainingRuns for several runs

    Examples
    --------
    >>> curve = training_curve(
    ...     {
    ...         "loss": [0.9, 0.6, 0.45, 0.35, 0.28, 0.22, 0.18, 0.15],
    ...         "val_loss": [0.95, 0.7, 0.58, 0.55, 0.58, 0.64, 0.71, 0.79],
    ...     }
    ... )
    >>> print(curve.verdict, curve.best_epoch)
    overfit 3
    """
    if X is not None or y is not None:
        from biasvar.training_logs.record import record_log

        return judge_log(record_log(source, X, y, loss=loss, **options), noise)
    columns = {"loss": loss, "train": train, "validation": validation, "epoch": epoch}

    def judged(run: Any, name: str | None) -> TrainingCurve:
        return judge_log(read_log(run, name, **columns, **options), noise)

    runs = several_runs(source)
    if runs is None:
        return judged(source, None)
    return overlay({name: judged(run, name) for name, run in runs.items()})
