"""One function for each command."""

from typing import Annotated

from cyclopts import Parameter

from biasvar.cli.options import (
    FITTING,
    Columns,
    FailOn,
    File,
    Fitting,
    Model,
    Noise,
    Out,
    Quick,
    Reading,
)
from biasvar.cli.running import check_outputs, deliver, job_on, read


def diagnose(
    file: File,
    /,
    *,
    columns: Columns,
    model: Model | None = None,
    quick: Quick = False,
    noise: Noise = None,
    test: Annotated[str | None, Parameter(group=FITTING)] = None,
    metric: Annotated[str | None, Parameter(group=FITTING)] = None,
    fitting: Fitting | None = None,
    out: Out = (),
    fail_on: FailOn = (),
    reading: Reading | None = None,
) -> int:
    """Say whether a model underfits or overfits a table, and test the remedies.

    Parameters
    ----------
    file
        A CSV, TSV, Parquet or xlsx file, or - for standard input.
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
    model: Annotated[str, Parameter(help="As for diagnose.")] = "tree",
    set: Annotated[tuple[str, ...], Parameter(help="As for diagnose.", show_default=False)] = (),
    quick: Quick = False,
    fitting: Fitting | None = None,
    out: Out = (),
    fail_on: FailOn = (),
) -> int:
    """Diagnose an unpruned tree on a table that ships with scikit-learn."""
    from biasvar.report.problem import demo_problem

    check_outputs(out)
    with job_on(demo_problem(), fitting) as job:
        report = job.diagnose(model, set, quick=quick)
    return deliver(report, out, [report.verdict], fail_on)


ALL = (diagnose, demo)
