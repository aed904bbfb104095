"""What an experiment returns, and how it is measured at every setting of its controls."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
import pandas as pd

from biasvar.estimate import Array, Result, figure
from biasvar.exceptions import InputError
from biasvar.lab import simulations
from biasvar.lab.truth import Sampler
from biasvar.lab.worlds import World
from biasvar.losses import get_loss
from biasvar.models.named_models import set_parameters
from biasvar.models.spec import ModelSpec
from biasvar.render.document import Slider
from biasvar.words import capital

Tables: TypeAlias = dict[str, Any]
"""What was measured at one setting: "figures" and any details, each as data for a frame."""
Counts: TypeAlias = int | Sequence[int]
Levels: TypeAlias = float | Sequence[float] | None

SINE = simulations.world("sine")
STEPS = ("step", "step2", "step3")
"""The columns of data, and the Vega signals, that hold each slider's position."""
CURVES_KEPT = 12
POINTS_KEPT = 200


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Experiment(Result):
    """Results at each setting of up to three sliders. ``chart(experiment)`` draws them.

    Attributes
    ----------
    name
        The function that made it, such as "smoothing".
    dial, labels, start
        What the first slider varies, each setting as text, and the position to show first.
    others
        Any further sliders.
    figures
        The main figures. The columns ``step``, ``step2`` and ``step3`` are the sliders' positions.
    details
        Whatever else is drawn, such as points and fitted curves, with the same three columns.
    readings
        For each combination of settings, a sentence on what is seen there.
    conclusion
        What the settings show together.

    Examples
    --------
    >>> from biasvar import lab
    >>> experiment = lab.polynomial_degree(degrees=[1, 3], rows=[20, 80], fits=5)
    >>> experiment.to_frame().index.tolist()
    [('1', '20'), ('1', '80'), ('3', '20'), ('3', '80')]
    """

    name: str
    dial: str
    labels: tuple[str, ...]
    figures: pd.DataFrame
    readings: tuple[str, ...] = ()
    conclusion: str = ""
    start: int = 0
    others: tuple[Slider, ...] = ()
    loss: str = "squared"
    details: dict[str, pd.DataFrame] = field(default_factory=dict)

    @property
    def sliders(self) -> dict[str, Slider]:
        """Each slider, by the column that holds its position."""
        each = Slider(self.dial, self.labels, self.start), *self.others
        return dict(zip(STEPS, each, strict=False))

    def headline(self) -> str:
        return self.conclusion

    def to_frame(self) -> pd.DataFrame:
        settings = [
            pd.Index([slider.labels[n] for n in self.figures[step]], name=slider.name)
            for step, slider in self.sliders.items()
        ]
        return self.figures.drop(columns=list(self.sliders)).set_index(settings)

    def opened_at(self, *positions: int) -> Self:
        """Return the experiment with each slider starting at a position. -1 is the last."""
        pairs = zip(self.sliders.values(), positions, strict=True)
        first, *others = (replace(one, start=n % len(one.labels)) for one, n in pairs)
        return replace(self, start=first.start, others=tuple(others))

    def by_step(self, column: str) -> Array:
        """Return a figure, shape (settings of the first slider, combinations of the others)."""
        return self.figures[column].to_numpy().reshape(len(self.labels), -1)

    def along_first(self, row: int = 0) -> tuple[pd.DataFrame, str]:
        """Return the figures with the other sliders as they are in one row, and words for that."""
        positions = self.figures[list(self.sliders)[1:]]
        at = positions.loc[row]
        words = ", ".join(f"{s.name} {s.labels[n]}" for s, n in zip(self.others, at, strict=True))
        figures = self.figures[(positions == at).all(axis=1)].reset_index(drop=True)
        return figures, words and f" ({words})"

    def described(
        self, read: Callable[[pd.DataFrame], str], conclusion: str, **fields: Any
    ) -> Self:
        """Add the words. `read` makes a sentence from the figures at one setting."""
        readings = tuple(read(at) for _, at in self.figures.groupby(list(self.sliders)))
        return replace(self, readings=readings, conclusion=conclusion, **fields)


class Control(NamedTuple):
    """Something to vary. The first that is not None gets a slider, as do others that have lists."""

    name: str
    values: Any
    label: Callable[[Any], str] = lambda v: figure(v) if isinstance(v, float) else str(v)


def sweep(
    name: str,
    controls: Sequence[Control],
    measure: Callable[..., Tables],
    models: Iterable[str] = (),
) -> Experiment:
    """Call `measure` with every combination of the controls' values, and join what it returns.

    If there are `models`, it is called for each, with the name as its last argument.
    """
    values = [_as_list(control.values) for control in controls]
    first = next((n for n, control in enumerate(controls) if control.values is not None), 0)
    varied = [n for n, each in enumerate(values) if n == first or len(each) > 1]
    frames: dict[str, dict] = defaultdict(dict)
    for setting in product(*map(enumerate, values)):
        positions, chosen = zip(*setting, strict=True)
        for model in [[one] for one in models] or [[]]:
            for key, table in measure(*chosen, *model).items():
                frames[key][*(positions[n] for n in varied), *model] = pd.DataFrame(table)
    keys = [*STEPS[: len(varied)], *(["model"] if models else [])]
    details = {
        key: pd.concat(each, names=keys).reset_index(keys).reset_index(drop=True)
        for key, each in frames.items()
    }
    dial, *others = (
        Slider(controls[n].name, tuple(map(controls[n].label, values[n]))) for n in varied
    )
    return Experiment(
        name=name,
        dial=dial.name,
        labels=dial.labels,
        others=tuple(others),
        figures=details.pop("figures"),
        details=details,
    )


def in_words(template: str, rows: pd.DataFrame, scale: float | None = None) -> str:
    """Fill a template from each row. Its figures are `rounded` to `scale`, if there is one."""
    if scale is not None:
        rows = rows.map(lambda cell: rounded(cell, scale) if isinstance(cell, float) else cell)
    return " ".join(template.format(**row) for row in rows.to_dict("records"))


def require(world: World, task: str) -> Any:
    if world.task != task:
        raise InputError(f"This experiment needs a {task} world, but this one is for {world.task}.")
    return world


def with_noise(world: World, noise: float | None) -> World:
    """Give a regression world noise of that standard deviation. None leaves any world as it is."""
    if noise is None:
        return world
    if not 0 <= noise < np.inf:
        raise InputError(f"noise is {noise}. Pass a standard deviation of 0 or more.")
    return replace(require(world, "regression"), noise=noise)


def with_parameters(model: Any, params: dict[str, Any], **unless_none: Any) -> Any:
    """Return an unfitted copy of a model with some parameters changed, or else the model."""
    changes = params | {name: value for name, value in unless_none.items() if value is not None}
    if changes:
        model = ModelSpec.of(model).fresh()
        set_parameters(model, changes)
    return model


class Case(NamedTuple):
    """What to refit at one setting. The fits are drawn at `grid`, or along the first feature."""

    model: Any
    world: World
    rows: int
    grid: Array | None = None


def refit_each(
    name: str,
    controls: Sequence[Control],
    case_at: Callable[..., Case],
    fits: int,
    sampler: Sampler,
) -> Experiment:
    """Measure the true parts at each setting, and keep some of the fits to draw."""
    losses = []

    def measure(*values: Any) -> Tables:
        model, world, rows, grid = case_at(*values)
        grid = sampler.grid(world) if grid is None else grid
        samples = sampler.samples(world, rows, fits)
        parts, (fitted, _) = sampler.measure(model, world, samples, grid)
        losses.append(parts.loss)
        x, (X, y) = grid[:, 0], samples[0]
        truth = world.best_prediction(grid, get_loss(parts.loss))
        if world.task != "regression":
            truth, fitted, y = truth[:, 1], fitted[..., 1], (y == 1).astype(int)
        return {
            "figures": [parts.parts],
            "curves": curves_of(x, fitted[:CURVES_KEPT]),
            "means": {"x": x, "truth": truth, "mean": fitted.mean(axis=0)},
            "points": {"x": X[:POINTS_KEPT, 0], "y": y[:POINTS_KEPT]},
        }

    found = sweep(name, controls, measure)
    figures, setting = found.along_first()
    best, scale = found.labels[figures["error"].argmin()], figures["error"].min()
    bias, variance = (first_to_last(figures[part], scale) for part in ("bias", "variance"))
    conclusion = (
        f"{capital(found.dial)} from {found.labels[0]} to {found.labels[-1]}{setting}: bias goes "
        f"from {bias}, and variance from {variance}. The error is lowest at {best}."
    )
    return found.described(read_parts, conclusion, loss=losses[0])


def read_parts(at: pd.DataFrame, verdict: str = "") -> str:
    """The verdict compares only the figures beside it, so that a reader can check it."""
    parts = at.iloc[0]
    if parts.noise >= 0.8 * parts.error:
        usual = "Little but noise is left: a good fit."
    elif parts.bias > 2 * parts.variance:
        usual = "Bias outweighs variance: the model underfits."
    elif parts.variance > 2 * parts.bias:
        usual = "Variance outweighs bias: the model overfits."
    else:
        usual = "Bias and variance both count."
    words = "The error is {error}: noise {noise}, bias {bias} and variance {variance}."
    return f"{in_words(words, at, parts.error)} {verdict or usual}"


def curves_of(x: Array, fitted: Array) -> dict[str, Array]:
    """Return the columns of a table of numbered curves, given one row of `fitted` for each."""
    numbers = np.arange(len(fitted)).repeat(len(x))
    return {"fit": numbers, "x": np.tile(x, len(fitted)), "y": fitted.ravel()}


def first_to_last(values: pd.Series, scale: float) -> str:
    return f"{rounded(values.iloc[0], scale)} to {rounded(values.iloc[-1], scale)}"


def rounded(value: float, scale: float) -> str:
    """Write a value to the decimal places that show `scale` to three digits, and at most six."""
    places = np.clip(2 - np.floor(np.log10(scale or 1)), 0, 6)
    return f"{value:z,.{places:.0f}f}"


def _as_list(values: Any) -> list[Any]:
    several = isinstance(values, Iterable) and not isinstance(values, str)
    if not (listed := list(values) if several else [values]):
        raise InputError("There are no settings to try. Pass at least one.")
    return listed
