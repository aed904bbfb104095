"""The command that judges training logs."""

from dataclasses import asdict
from typing import Annotated

from cyclopts import Parameter

import biasvar
from biasvar.cli.options import OUTPUT, Out, TextFormat
from biasvar.cli.output import check_outputs, deliver
from biasvar.exceptions import InputError, suggest

Codes = Annotated[tuple[str, ...], Parameter(group=OUTPUT, show_default=False)]
Flag = Annotated[bool, Parameter(show_default=False)]


def log(
    paths: list[str],
    /,
    *,
    noise: str | None = None,
    loss: str | None = None,
    train: str | None = None,
    validation: str | None = None,
    epoch: str | None = None,
    higher_is_better: Flag = False,
    lower_is_better: Flag = False,
    out: Out = (),
    fail_on: Codes = (),
    ignore: Codes = (),
    reading: TextFormat | None = None,
) -> int:
    """Say from its log whether a training run overfit, converged, stalled or diverged.

    Parameters
    ----------
    paths
        A log, saved console output, or a folder of one run or of many; - for standard input.
    noise
        The lowest attainable value, such as human-level error, for the error ladder.
    loss
        What to judge, such as rmse or accuracy.
    train
        The column of training losses, if its name does not show it.
    validation
        The column of validation losses.
    epoch
        The column that counts epochs or steps.
    higher_is_better
        What is judged is a score, whatever its name.
    lower_is_better
        What is judged is a loss, whatever its name.
    fail_on
        Exit with status 1 if any run has this verdict or finding. Repeat for more.
    ignore
        Leave out the finding with this code. Repeat for more.
    """
    from biasvar.training_logs.findings import CODES

    outcomes = [*map(str, biasvar.RunVerdict), *CODES]
    for unknown in set(fail_on).difference(outcomes):
        raise InputError(f"--fail-on takes no {unknown!r}. {suggest(unknown, outcomes)}")
    if higher_is_better and lower_is_better:
        raise InputError("Pass --higher-is-better or --lower-is-better, not both.")
    check_outputs(out, *paths)
    result = biasvar.training_curve(
        paths if paths[1:] else paths[0],
        noise=noise,
        loss=loss,
        train=train,
        validation=validation,
        epoch=epoch,
        higher_is_better=higher_is_better if higher_is_better or lower_is_better else None,
        ignore=ignore,
        **asdict(reading or TextFormat()),
    )
    runs = result.runs.values() if isinstance(result, biasvar.TrainingRuns) else [result]
    return deliver(result, out, [run.verdict for run in runs], fail_on)
