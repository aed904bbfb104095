"""The commands that fit models to a table."""

from typing import Annotated

from cyclopts import Parameter

from biasvar.cli.options import (
    FITTING,
    MODEL,
    Columns,
    FailOn,
    File,
    Fitting,
    Model,
    Noise,
    Out,
    Quick,
    Reading,
    Settings,
    Words,
)
from biasvar.cli.running import check_outputs, deliver, job_on, read

_FITTING, _MODEL = Parameter(group=FITTING), Parameter(group=MODEL)


def diagnose(
    file: File,
    /,
    *,
    columns: Columns,
    model: Model | None = None,
    quick: Quick = False,
    noise: Noise = None,
    test: Annotated[str | None, _FITTING] = None,
    metric: Annotated[str | None, _FITTING] = None,
    fitting: Fitting | None = None,
    out: Out = (),
    fail_on: FailOn = (),
    reading: Reading | None = None,
) -> int:
    """Say whether a model underfits or overfits a table, and test the remedies.

    Parameters
    ----------
    test
        A file of rows from where the model will be used, for the error ladder.
    metric
        A scikit-learn scorer, such as roc_auc, by which to rank the remedies.
    """
    check_outputs(out, file, test)
    model = model or Model()
    with job_on(read(file, columns, reading, test), fitting) as job:
        report = job.diagnose(model.model, model.set, noise=noise, metric=metric, quick=quick)
    return deliver(report, out, [report.verdict], fail_on)


def demo(
    *,
    model: Annotated[str, _MODEL] = "tree",
    set: Settings = (),
    quick: Quick = False,
    fitting: Fitting | None = None,
    out: Out = (),
    fail_on: FailOn = (),
) -> int:
    """Diagnose an unpruned tree on a table that ships with scikit-learn.

    Parameters
    ----------
    model
        Another model, as for diagnose.
    """
    from biasvar.cli.inputs import demo_problem

    check_outputs(out)
    with job_on(demo_problem(), fitting) as job:
        report = job.diagnose(model, set, quick=quick)
    return deliver(report, out, [report.verdict], fail_on)


def curve(
    file: File,
    /,
    *,
    columns: Columns,
    model: Model | None = None,
    param: Annotated[str | None, _MODEL] = None,
    values: Annotated[Words, _MODEL] = (),
    decompose: Annotated[bool, _FITTING, Parameter(show_default=False)] = False,
    folds: Annotated[int | None, _FITTING] = None,
    fitting: Fitting | None = None,
    out: Out = (),
    fail_on: FailOn = (),
    reading: Reading | None = None,
) -> int:
    """Show the error against a model's complexity, and where your setting sits.

    For --fail-on, a setting that does not tie with the best is underfit or overfit.

    Parameters
    ----------
    param
        The parameter to vary. The default is the model's main one.
    values
        The settings to try. The default is a range around the best.
    decompose
        Split each error into noise, bias and variance.
    folds
        The number of validation folds.
    """
    from biasvar.cli.jobs import standing

    check_outputs(out, file)
    model = model or Model()
    with job_on(read(file, columns, reading), fitting) as job:
        swept = job.curve(
            model.model, model.set, param=param, values=values, folds=folds, decompose=decompose
        )
    return deliver(swept, out, [standing(swept)], fail_on)


def compare(
    file: File,
    /,
    *,
    columns: Columns,
    model: Annotated[Words, _MODEL, Parameter(alias="--models")] = ("linear", "forest", "boosting"),
    set: Settings = (),
    noise: Noise = None,
    fitting: Fitting | None = None,
    out: Out = (),
    fail_on: FailOn = (),
    reading: Reading | None = None,
) -> int:
    """Put several models' noise, bias and variance side by side.

    --fail-on looks at every model's verdict, and --set applies to every model.

    Parameters
    ----------
    model
        Two or more, named as for diagnose. One may carry settings, as in "tree max_depth=3".
        The default is linear, forest and boosting.
    """
    check_outputs(out, file)
    with job_on(read(file, columns, reading), fitting) as job:
        found = job.compare(model, set, noise=noise)
    return deliver(found, out, [split.verdict for split in found.models.values()], fail_on)
