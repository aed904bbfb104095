"""Draws the samples of an experiment, and fits models to them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias, TypedDict

import numpy as np

from biasvar.estimate import Array
from biasvar.exceptions import InputError
from biasvar.fitting.context import check_options
from biasvar.lab.truth import Fits, TrueParts, count_classes, fit_samples, parts_of
from biasvar.lab.worlds import World
from biasvar.losses import Loss, Output, get_loss
from biasvar.models.named_models import set_parameters
from biasvar.models.spec import ModelSpec
from biasvar.resampling.splits import generator

Sample: TypeAlias = tuple[Array, Array]

TEST_ROWS = 600
GRID = 51


class Running(TypedDict, total=False):
    """The options of every experiment: the seed, which is 0 by default, and the most cores."""

    random_state: int
    n_jobs: int | None


@dataclass(frozen=True)
class Sampler:
    """The seed and the cores of one experiment."""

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

    def fit(
        self,
        model: Any,
        samples: Sequence[Sample],
        X: Array,
        output: Output = "values",
        classes: int = 0,
        scored: bool = False,
    ) -> Fits:
        """Run `fit_samples` with this seed and these cores."""
        running = self.n_jobs, self.random_state
        return fit_samples(model, samples, X, output, classes, *running, scored)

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
        fits = self.fit(model, samples, asked, loss.output, count_classes(world), scored)
        tested, drawn = np.split(fits.new, [len(X)], axis=1)
        return parts_of(tested, world, X, loss, len(samples[0][1])), Fits(drawn, fits.training)

    def grid(self, world: World, columns: int = 1, points: int = GRID) -> Array:
        """Return a grid over the first features, with any others held at their medians."""
        X, _ = self.test_sample(world)
        if X.shape[1] < columns:
            raise InputError(f"This needs a world of {columns} or more features, not {X.shape[1]}.")
        axes = [np.linspace(column.min(), column.max(), points) for column in X.T[:columns]]
        grid = np.tile(np.median(X, axis=0), (points**columns, 1))
        grid[:, :columns] = np.column_stack([axis.ravel() for axis in np.meshgrid(*axes)])
        return grid


def default_loss(model: Any, world: World) -> Loss:
    """Return the default loss of a model in a world, if they suit each other."""
    spec = ModelSpec.of(model)
    if spec.task not in (None, world.task):
        raise InputError(
            f"{spec.name} does {spec.task}, but the world is for {world.task}. "
            "Pass a model and a world of one kind."
        )
    return get_loss(spec.default_loss(world.task))


def require(world: World, task: str) -> World:
    if world.task != task:
        raise InputError(f"This experiment needs a {task} world, but this one is for {world.task}.")
    return world


def with_noise(world: World, noise: float | None) -> World:
    """Give a regression world noise of that standard deviation. None leaves any world as it is."""
    if noise is None:
        return world
    if not 0 <= noise < np.inf:
        raise InputError(f"noise is {noise}. Pass a standard deviation of 0 or more.")
    regression: Any = require(world, "regression")
    return replace(regression, noise=noise)


def with_parameters(model: Any, **params: Any) -> Any:
    """Return an unfitted copy of a model with some parameters changed."""
    copy = ModelSpec.of(model).fresh()
    set_parameters(copy, params)
    return copy
