"""The commands. Their docstrings are the help."""

from typing import Annotated

from cyclopts import Parameter

import biasvar
from biasvar.cli.options import (
    FITTING,
    MODEL,
    Columns,
    FailOn,
    FailOnVerdict,
    File,
    Fitting,
    KeepFamily,
    Model,
    Noise,
    Out,
    Quick,
    Reading,
    Settings,
    Words,
)
from biasvar.cli.output import check_outputs, deliver, tell
from biasvar.exceptions import InputError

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
    out: Out = (),
    fail_on: FailOn = (),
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
    from biasvar.cli.jobs import check_codes, job_on, read

    check_outputs(out, file, test)
    check_codes(fail_on, fitting)
    if predictions or split:
        refitting = {"--model or --set": model, "--test": test, "--keep-family": keep_family}
        if clash := [name for name, given in refitting.items() if given]:
            raise InputError(f"--predictions refits nothing, so it takes no {clash[0]}.")
        if not (predictions and split):
            raise InputError("--predictions and --split go together. Give a column for each.")
        with job_on(read(file, columns, reading, aside=[split, *predictions]), fitting) as job:
            report = job.diagnose_predictions(noise=noise)
    else:
        model = model or Model()
        with job_on(read(file, columns, reading, test=test), fitting) as job:
            report = job.diagnose(
                model.model, model.set, noise=noise, quick=quick, keep_family=keep_family
            )
    return deliver(report, out, [report.verdict], fail_on)


def demo(
    *,
    model: Annotated[str, _MODEL] = "tree",
    set: Settings = (),
    quick: Quick = False,
    keep_family: KeepFamily = False,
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
    from biasvar.cli.jobs import check_codes, job_on

    check_outputs(out)
    check_codes(fail_on, fitting)
    with job_on(demo_problem(), fitting) as job:
        report = job.diagnose(model, set, quick=quick, keep_family=keep_family)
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
    """
    from biasvar.cli.jobs import check_codes, job_on, read

    check_outputs(out, file)
    check_codes(fail_on, fitting)
    model = model or Model()
    with job_on(read(file, columns, reading), fitting) as job:
        swept = job.curve(model.model, model.set, param=param, values=values, decompose=decompose)
    return deliver(swept, out, [swept.standing], fail_on)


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
    from biasvar.cli.jobs import check_codes, job_on, read

    check_outputs(out, file)
    check_codes(fail_on, fitting)
    with job_on(read(file, columns, reading), fitting) as job:
        found = job.compare(model, set, noise=noise)
    return deliver(found, out, [split.verdict for split in found.models.values()], fail_on)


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
    higher_is_better: Annotated[bool, Parameter(show_default=False)] = False,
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
