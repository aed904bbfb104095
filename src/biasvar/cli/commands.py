"""The commands. Their docstrings are the help, which must load none of the library."""

from dataclasses import asdict
from typing import Annotated

from cyclopts import Parameter

import biasvar
from biasvar.cli.options import (
    FITTING,
    MODEL,
    OUTPUT,
    Columns,
    FailOnVerdict,
    File,
    Fitting,
    Flag,
    KeepFamily,
    Model,
    Noise,
    Out,
    Quick,
    Reading,
    Settings,
    Several,
    TextFormat,
    Words,
)
from biasvar.cli.output import check_outputs, deliver, tell
from biasvar.exceptions import InputError, suggest

_FITTING, _MODEL = Parameter(group=FITTING), Parameter(group=MODEL)


def diagnose(
    file: File,
    /,
    *,
    columns: Columns,
    model: Model | None = None,
    predictions: Annotated[Words, _MODEL] = (),
    split: Annotated[str | None, _MODEL] = None,
    quick: Quick = False,
    keep_family: KeepFamily = False,
    noise: Noise = None,
    test: Annotated[str | None, _FITTING] = None,
    fitting: Fitting | None = None,
    reading: Reading | None = None,
) -> int:
    """Say whether a model underfits or overfits a table, and test the remedies.

    Parameters
    ----------
    predictions
        In place of --model, the column of a trained model's predictions: values, labels, or the
        probability of the second of two classes. For more classes, name a column for each.
    split
        With --predictions, the column that marks each row as train, validation or test.
    test
        A file of rows from where the model will be used, for the error ladder.
    """
    from biasvar.cli.jobs import job_on

    if not (predictions or split):
        model = model or Model()
        with job_on(fitting, file, columns, reading, test=test) as job:
            report = job.diagnose(
                model.model, model.set, noise=noise, quick=quick, keep_family=keep_family
            )
        return job.deliver(report, [report.verdict])

    refitting = {"--model or --set": model, "--test": test, "--keep-family": keep_family}
    if clash := [name for name, given in refitting.items() if given]:
        raise InputError(f"--predictions refits nothing, so it takes no {clash[0]}.")
    if not (predictions and split):
        raise InputError("--predictions and --split go together. Give a column for each.")
    with job_on(fitting, file, columns, reading, aside=[split, *predictions]) as job:
        report = job.diagnose_predictions(noise)
    return job.deliver(report, [report.verdict])


def demo(
    *,
    model: Annotated[str, _MODEL] = "tree",
    set: Settings = (),
    quick: Quick = False,
    keep_family: KeepFamily = False,
    fitting: Fitting | None = None,
) -> int:
    """Diagnose an unpruned tree on a table that ships with scikit-learn.

    Parameters
    ----------
    model
        Another model, as for diagnose.
    """
    from biasvar.cli.jobs import job_on

    with job_on(fitting) as job:
        report = job.diagnose(model, set, quick=quick, keep_family=keep_family)
    return job.deliver(report, [report.verdict])


def curve(
    file: File,
    /,
    *,
    columns: Columns,
    model: Model | None = None,
    param: Annotated[str | None, _MODEL] = None,
    values: Annotated[Words, _MODEL] = (),
    decompose: Annotated[Flag, _FITTING] = False,
    fitting: Fitting | None = None,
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
    """
    from biasvar.cli.inputs import listed, literal
    from biasvar.cli.jobs import job_on

    settings = [literal(word) for word in listed(values)] or None
    with job_on(fitting, file, columns, reading) as job:
        (built,), X, y, options = job.prepare([model or Model()])
        swept = biasvar.complexity_curve(
            built, X, y, param, settings, decompose=decompose, **options
        )
    return job.deliver(job.with_account(swept), [swept.standing])


def compare(
    file: File,
    /,
    *,
    columns: Columns,
    model: Annotated[Words, _MODEL, Parameter(alias="--models")] = ("linear", "forest", "boosting"),
    set: Settings = (),
    noise: Noise = None,
    fitting: Fitting | None = None,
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
    from biasvar.cli.inputs import several_models
    from biasvar.cli.jobs import job_on

    named = several_models(model, set)
    with job_on(fitting, file, columns, reading) as job:
        built, X, y, options = job.prepare(named.values())
        found = biasvar.compare(dict(zip(named, built, strict=True)), X, y, noise=noise, **options)
    return job.deliver(job.with_account(found), [parts.verdict for parts in found.models.values()])


def ladder(
    *,
    floor: str,
    train: str,
    dev: str,
    train_dev: str | None = None,
    test: str | None = None,
    size: Annotated[int | None, Parameter(alias="--sizes")] = None,
    train_size: int | None = None,
    train_dev_size: int | None = None,
    dev_size: int | None = None,
    test_size: int | None = None,
    higher_is_better: Flag = False,
    out: Out = (),
    fail_on: FailOnVerdict = (),
) -> int:
    """Say what holds a model back, from its errors or scores alone.

    Parameters
    ----------
    floor
        Human-level or Bayes error. Write each error as 0.15 or 15%.
    train
        The error on the training rows.
    dev
        The error on the rows that steer your choices.
    train_dev
        The error on held-out rows from the training source, if dev rows come from another.
    test
        The error on rows that steered nothing.
    size
        The rows in each held-out set. Sizes give intervals.
    train_size
        The rows in the training set.
    train_dev_size
        The rows in the train-dev set.
    dev_size
        The rows in the dev set.
    test_size
        The rows in the test set.
    higher_is_better
        The figures are scores, such as AUC or accuracy. The floor is then the best attainable.
    """
    check_outputs(out)
    held_out = {"train_dev": train_dev, "dev": dev, "test": test}
    own = {"train": train_size, "train_dev": train_dev_size, "dev": dev_size, "test": test_size}
    sizes = {name: size for name, error in held_out.items() if error and size is not None}
    sizes |= {name: rows for name, rows in own.items() if rows is not None}
    found = biasvar.error_ladder(
        floor=floor,
        train=train,
        dev=dev,
        train_dev=train_dev,
        test=test,
        sizes=sizes or None,
        higher_is_better=higher_is_better,
    )
    return deliver(found, out, [found.verdict], fail_on)


def lab(*, out: str = "lab.html", seed: int = 0, jobs: int | None = None) -> int:
    """Write a page of experiments, with sliders, that show bias and variance move.

    Parameters
    ----------
    out
        The .html file to write.
    seed
        The seed of the samples.
    jobs
        The most cores to use.
    """
    from biasvar.lab.page import save_lab

    save_lab(out, random_state=seed, n_jobs=jobs)
    tell(f"Wrote {out}")
    return 0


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
    fail_on: Annotated[Several, Parameter(group=OUTPUT)] = (),
    ignore: Annotated[Several, Parameter(group=OUTPUT)] = (),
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
