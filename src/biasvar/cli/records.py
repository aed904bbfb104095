"""The commands that need no table: a log, a few numbers, or a simulated world."""

import sys
from typing import Annotated

from cyclopts import Parameter

import biasvar
from biasvar.cli.options import FailOn, FailOnRun, Out, TextFormat
from biasvar.cli.running import check_outputs, deliver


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
    out: Out = (),
    fail_on: FailOn = (),
) -> int:
    """Say what holds a model back, from its errors alone.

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
    """
    check_outputs(out)
    held_out = {"train_dev": train_dev, "dev": dev, "test": test}
    own = {"train": train_size, "train_dev": train_dev_size, "dev": dev_size, "test": test_size}
    sizes = {name: size for name, error in held_out.items() if error and size is not None}
    sizes |= {name: rows for name, rows in own.items() if rows is not None}
    found = biasvar.error_ladder(
        floor=floor, train=train, dev=dev, train_dev=train_dev, test=test, sizes=sizes or None
    )
    return deliver(found, out, [found.verdict], fail_on)


def log(
    paths: list[str],
    /,
    *,
    noise: str | None = None,
    loss: str | None = None,
    train: str | None = None,
    validation: str | None = None,
    epoch: str | None = None,
    out: Out = (),
    fail_on: FailOnRun = (),
    reading: TextFormat | None = None,
) -> int:
    """Say from its log whether a training run overfit, converged, stalled or diverged.

    Parameters
    ----------
    paths
        A log or its folder, from Keras, Hugging Face, Lightning, Ultralytics, XGBoost, LightGBM
        or TensorBoard; or any table of losses. Several are overlaid.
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
    """
    check_outputs(out, *paths)
    named = {"loss": loss, "train": train, "validation": validation, "epoch": epoch}
    form = {key: value for key, value in vars(reading or TextFormat()).items() if value is not None}
    found = biasvar.training_curve(paths if paths[1:] else paths[0], noise=noise, **named, **form)
    runs = found.runs.values() if isinstance(found, biasvar.TrainingRuns) else [found]
    return deliver(found, out, [run.verdict for run in runs], fail_on)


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
    print(f"Wrote {out}", file=sys.stderr)
    return 0
