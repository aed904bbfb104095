"""The true parts of a model's error in a world, from fresh training sets."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from biasvar.data.dataset import Dataset
from biasvar.estimate import Array, Result
from biasvar.exceptions import InputError
from biasvar.fitting.context import Context
from biasvar.fitting.parallel import Runner
from biasvar.fitting.predictions import Request, fit_predict
from biasvar.lab.worlds import World
from biasvar.losses import Loss, Output, get_loss
from biasvar.models.spec import ModelSpec
from biasvar.resampling.splits import generator
from biasvar.rule import Verdict, holding, rule
from biasvar.variance import error_and_variance


@dataclass(frozen=True, eq=False, repr=False)
class TrueParts(Result):
    """The parts of the expected error. Noise, bias and variance sum to `error`."""

    loss: str
    rows: int
    error: float
    noise: float
    bias: float
    variance: float
    baseline: float

    @property
    def verdict(self) -> Verdict:
        return Verdict(rule(self.baseline, self.noise, self.bias, self.variance).item())

    @property
    def acceptable(self) -> set[Verdict]:
        """The verdict, and its neighbours if the parts lie near a boundary."""
        held = holding(self.baseline, self.noise, self.bias, self.variance)
        return {verdict for verdict, holds in held.items() if holds}

    def headline(self) -> str:
        return f"True parts at {self.rows:,} rows, under {self.loss} loss: {self.verdict}."

    def to_frame(self) -> pd.DataFrame:
        names = ["error", "noise", "bias", "variance", "baseline"]
        return pd.DataFrame({"value": [getattr(self, name) for name in names]}, index=names)


class Fits(NamedTuple):
    """Predictions for new rows, shape (fits, rows[, classes]), and for each training set."""

    new: Array
    training: list[Array]


def true_parts(
    model: Any,
    world: World,
    rows: int,
    *,
    loss: str | None = None,
    fits: int = 50,
    test_rows: int = 5000,
    n_jobs: int | None = None,
    random_state: int = 0,
) -> TrueParts:
    """Measure a model's true noise, bias and variance at a training size.

    The model is fitted on `fits` fresh training sets of `rows` rows. Its expected loss is taken
    at `test_rows` fresh points, over the world's known distribution of targets there.

    Examples
    --------
    >>> from sklearn.linear_model import LinearRegression
    >>> from biasvar.lab import world
    >>> parts = true_parts(LinearRegression(), world("sine"), 200)
    >>> print(parts.verdict, round(parts.noise, 2), round(parts.bias, 1))
    underfit 0.09 0.2
    """
    scoring = get_loss(loss or ModelSpec.of(model).default_loss(world.task))
    positive_only = scoring.objective is not None and scoring.objective.power > 0
    if (scoring.output == "values") != (world.task == "regression") or positive_only:
        raise InputError(f"Loss {scoring.name!r} does not suit this {world.task} world.")
    X = world.inputs(generator(random_state, 10), test_rows)
    predictions = refit(
        model, world, rows, X, output=scoring.output, fits=fits, n_jobs=n_jobs,
        random_state=random_state,
    )  # fmt: skip
    return parts_of(predictions, world, X, scoring, rows)


def refit(
    model: Any,
    world: World,
    rows: int,
    X: Array,
    *,
    output: Output = "values",
    fits: int = 50,
    n_jobs: int | None = None,
    random_state: int = 0,
) -> Array:
    """Return predictions at `X` from fresh training sets, shape (fits, len(X)[, classes])."""
    training, y = world.sample(rows * fits, generator(random_state, 11))
    samples = list(zip(np.split(training, fits), np.split(y, fits), strict=True))
    return fit_samples(model, samples, X, output, count_classes(world), n_jobs, random_state).new


def fit_samples(
    model: Any,
    samples: Sequence[tuple[Array, Array]],
    X: Array,
    output: Output,
    classes: int,
    n_jobs: int | None,
    random_state: int,
    scored: bool = False,
) -> Fits:
    """Fit each sample, and predict `X` and, if `scored`, the sample itself."""
    features, targets = zip(*samples, strict=True)
    data = Dataset.trusted(
        np.vstack([*features, X]),
        np.pad(np.concatenate(targets), (0, len(X))),
        np.arange(classes) if classes else None,
    )
    *trains, test = np.split(np.arange(len(data)), np.cumsum([len(y) for y in targets]))
    spec = ModelSpec.of(model)
    requests = {
        number: Request(
            spec, rows, test, rows if scored else None, random_state + number, (output,)
        )
        for number, rows in enumerate(trains)
    }
    loss = get_loss(spec.default_loss(data.task))
    with Runner(n_jobs=n_jobs) as runner:
        context = Context(data, loss, random_state, runner)
        found = fit_predict(context, requests, "Fresh training sets")
    if found.errors:
        found.log.raise_failure()
    return Fits(
        np.stack([fit.validation[output] for fit in found.values()]),
        [fit.training[output] for fit in found.values() if scored],
    )


def count_classes(world: World) -> int:
    """Return the number of classes, or 0 in regression."""
    return 0 if world.task == "regression" else probabilities(world, world.sample(1)[0]).shape[1]


def probabilities(world: World, X: Array) -> Array:
    """Return the true class probabilities, shape (rows, classes)."""
    return world.best_prediction(X, get_loss("brier"))


def parts_of(predictions: Array, world: World, X: Array, loss: Loss, rows: int) -> TrueParts:
    """Split the expected loss of predictions at `X` that come from independent training sets."""
    targets, shares = world.outcomes(X, loss)
    y, weights = targets.ravel(), shares.ravel()
    points = np.tile(np.arange(len(X)), len(targets))

    def expected(losses: Array) -> float:
        return float(np.average(losses, weights=weights))

    error, variance = map(expected, error_and_variance(loss, y, predictions[:, points], weights))
    noise = expected(loss.score(y, world.best_prediction(X, loss)[points]))
    constant = loss.constant(y, weights, len(targets))
    baseline = expected(loss.score(y, np.broadcast_to(constant, (len(y), *constant.shape))))
    variance = min(variance, error - noise)
    return TrueParts(loss.name, rows, error, noise, error - noise - variance, variance, baseline)
