"""The true parts of a model's error in a world, from fresh training sets."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias, TypedDict

import numpy as np
import pandas as pd

from biasvar.data.dataset import Dataset
from biasvar.estimate import Array, Result
from biasvar.exceptions import InputError
from biasvar.fitting.context import Context, check_options
from biasvar.fitting.parallel import Runner
from biasvar.fitting.predictions import Request, fit_predict
from biasvar.lab.worlds import World
from biasvar.losses import Loss, Output, get_loss
from biasvar.models.spec import ModelSpec
from biasvar.resampling.splits import generator
from biasvar.rule import Verdict, holding, rule
from biasvar.variance import error_and_variance

Sample: TypeAlias = tuple[Array, Array]

TEST_ROWS = 600
GRID = 51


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
    def parts(self) -> dict[str, float]:
        return {name: getattr(self, name) for name in ("error", "noise", "bias", "variance")}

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
        return pd.DataFrame({"value": self.parts | {"baseline": self.baseline}})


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
    training, y = world.sample(rows * fits, generator(random_state, 11))
    samples = list(zip(np.split(training, fits), np.split(y, fits), strict=True))
    sampler = Sampler(random_state, n_jobs)
    predictions = sampler.fit(model, samples, X, scoring.output, count_classes(world)).new
    return _parts_of(predictions, world, X, scoring, rows)


class Running(TypedDict, total=False):
    """The options of every experiment: the seed, which is 0 by default, and the most cores."""

    random_state: int
    n_jobs: int | None


class Fits(NamedTuple):
    """Predictions for new rows, shape (fits, rows[, classes]), and for each training set."""

    new: Array
    training: list[Array]


@dataclass(frozen=True)
class Sampler:
    """Draws samples and fits models to them, with one seed."""

    random_state: int = 0
    n_jobs: int | None = None

    def __post_init__(self) -> None:
        check_options({"random_state": self.random_state, "n_jobs": self.n_jobs})

    def samples(self, world: World, rows: int, count: int) -> list[Sample]:
        """Return independent training sets, the same ones for every model."""
        if min(rows, count) < 1:
            raise InputError(f"Cannot draw {count} samples of {rows} rows. Pass 1 or more.")
        return [world.sample(rows, generator(self.random_state, 12, n)) for n in range(count)]

    def test_sample(self, world: World, rows: int = TEST_ROWS) -> Sample:
        return world.sample(rows, generator(self.random_state, 13))

    def grid(self, world: World, columns: int = 1, points: int = GRID) -> Array:
        """Return a grid over the first features, with any others held at their medians."""
        X, _ = self.test_sample(world)
        if X.shape[1] < columns:
            raise InputError(f"This needs a world of {columns} or more features, not {X.shape[1]}.")
        axes = [np.linspace(column.min(), column.max(), points) for column in X.T[:columns]]
        grid = np.tile(np.median(X, axis=0), (points**columns, 1))
        grid[:, :columns] = np.column_stack([axis.ravel() for axis in np.meshgrid(*axes)])
        return grid

    def fit(
        self,
        model: Any,
        samples: Sequence[Sample],
        X: Array,
        output: Output = "values",
        classes: int = 0,
        scored: bool = False,
    ) -> Fits:
        """Fit each sample, and predict `X` and, if `scored`, the sample itself."""
        features, targets = zip(*samples, strict=True)
        y = np.pad(np.concatenate(targets), (0, len(X)))
        data = Dataset.trusted(
            np.vstack([*features, X]), y, np.arange(classes) if classes else None
        )
        *trains, test = np.split(np.arange(len(data)), np.cumsum([len(y) for y in targets]))
        spec, seed = ModelSpec.of(model), self.random_state
        requests = {
            number: Request(spec, rows, test, rows if scored else None, seed + number, (output,))
            for number, rows in enumerate(trains)
        }
        with Runner(n_jobs=self.n_jobs) as runner:
            context = Context(data, get_loss(spec.default_loss(data.task)), seed, runner)
            found = fit_predict(context, requests, "Fresh training sets")
        if found.errors:
            found.log.raise_failure()
        return Fits(
            np.stack([fit.validation[output] for fit in found.values()]),
            [fit.training[output] for fit in found.values() if scored],
        )

    def fit_in(
        self, world: World, model: Any, samples: Sequence[Sample], X: Array, scored: bool = False
    ) -> Fits:
        """Run `fit` for the predictions that the model's default loss scores in a world."""
        output = default_loss(model, world).output
        return self.fit(model, samples, X, output, count_classes(world), scored)

    def measure(
        self,
        model: Any,
        world: World,
        samples: Sequence[Sample],
        shown: Array | None = None,
        scored: bool = False,
    ) -> tuple[TrueParts, Fits]:
        """Return the true parts of a model's error, and each fit's predictions at `shown`."""
        if len(samples) < 2:
            raise InputError("One fit has no variance to measure. Pass fits=2 or more.")
        loss, (X, _) = default_loss(model, world), self.test_sample(world)
        asked = X if shown is None else np.vstack([X, shown])
        fits = self.fit_in(world, model, samples, asked, scored)
        tested, drawn = np.split(fits.new, [len(X)], axis=1)
        return _parts_of(tested, world, X, loss, len(samples[0][1])), Fits(drawn, fits.training)


def default_loss(model: Any, world: World) -> Loss:
    """Return the default loss of a model in a world, if they suit each other."""
    spec = ModelSpec.of(model)
    if spec.task not in (None, world.task):
        raise InputError(
            f"{spec.name} does {spec.task}, but the world is for {world.task}. "
            "Pass a model and a world of one kind."
        )
    return get_loss(spec.default_loss(world.task))


def count_classes(world: World) -> int:
    """Return the number of classes, or 0 in regression."""
    return 0 if world.task == "regression" else probabilities(world, world.sample(1)[0]).shape[1]


def probabilities(world: World, X: Array) -> Array:
    """Return the true class probabilities, shape (rows, classes)."""
    return world.best_prediction(X, get_loss("brier"))


def _parts_of(predictions: Array, world: World, X: Array, loss: Loss, rows: int) -> TrueParts:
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
