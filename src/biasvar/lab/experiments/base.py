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
from biasvar.lab.experiments.sampling import Sampler
from biasvar.lab.truth import TrueParts
from biasvar.lab.worlds import World
from biasvar.losses import get_loss
from biasvar.render.sliders import STEPS, Slider
from biasvar.words import capital

Tables: TypeAlias = dict[str, Any]
"""What was measured at one setting: "figures" and any details, each as data for a frame."""
Counts: TypeAlias = int | Sequence[int]
Levels: TypeAlias = float | Sequence[float] | None

PARTS = ("error", "noise", "bias", "variance")
CURVES_KEPT = 12
POINTS_KEPT = 200
NEAR_BEST = 1.05
"""An error within this factor of the lowest is read as a good fit."""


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


class Control(NamedTuple):
    """Something to vary. The first always gets a slider, and others if they have several values."""

    name: str
    values: Any
    label: Callable[[Any], str] = lambda v: figure(v) if isinstance(v, float) else str(v)


def sweep(name: str, controls: Sequence[Control], measure: Callable[..., Tables]) -> Experiment:
    """Call `measure` with every combination of the controls' values, and join what it returns."""
    values = [_as_list(control.values) for control in controls]
    varied = [n for n, each in enumerate(values) if n == 0 or len(each) > 1]
    frames = defaultdict(list)
    for setting in product(*map(enumerate, values)):
        position = {step: setting[n][0] for step, n in zip(STEPS, varied, strict=False)}
        for key, table in measure(*(value for _, value in setting)).items():
            frames[key].append(pd.DataFrame(table).assign(**position))
    details = {key: pd.concat(each, ignore_index=True) for key, each in frames.items()}
    first, *others = (
        Slider(controls[n].name, tuple(map(controls[n].label, values[n]))) for n in varied
    )
    return Experiment(
        name=name,
        dial=first.name,
        labels=first.labels,
        others=tuple(others),
        figures=details.pop("figures"),
        details=details,
    )


def described(
    found: Experiment, read: Callable[[pd.DataFrame], str], conclusion: str, **fields: Any
) -> Experiment:
    """Add the words. `read` makes a sentence from the figures at one setting."""
    readings = tuple(read(at) for _, at in found.figures.groupby(list(found.sliders)))
    return replace(found, readings=readings, conclusion=conclusion, **fields)


def along_first(found: Experiment) -> tuple[pd.DataFrame, str]:
    """Return the figures with the other sliders at their first settings, and words that say so."""
    at_first = (found.figures[list(found.sliders)[1:]] == 0).all(axis=1)
    return found.figures[at_first].reset_index(drop=True), _other_settings(found, 0)


def rounded(value: float, scale: float) -> str:
    """Write a value to the decimal places that show `scale` to three digits, and at most six."""
    places = np.clip(2 - np.floor(np.log10(scale or 1)), 0, 6)
    return f"{value:z,.{places:.0f}f}"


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
    complexity: bool = False,
) -> Experiment:
    """Measure the true parts at each setting, and keep some of the fits to draw.

    If the first control is a `complexity`, its best settings are read as a good fit.
    """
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
        kept = fitted[:CURVES_KEPT]
        numbers = np.arange(len(kept)).repeat(len(x))
        return {
            "figures": [parts_row(parts)],
            "curves": {"fit": numbers, "x": np.tile(x, len(kept)), "y": kept.ravel()},
            "means": {"x": x, "truth": truth, "mean": fitted.mean(axis=0)},
            "points": {"x": X[:POINTS_KEPT, 0], "y": y[:POINTS_KEPT]},
        }

    found = sweep(name, controls, measure)
    errors = by_step(found, "error")
    near_best = complexity & (len(errors) > 1) & (errors <= NEAR_BEST * errors.min(axis=0)).ravel()
    return described(
        found,
        lambda at: _parts_reading(at.iloc[0], found.dial if near_best[at.index[0]] else None),
        _parts_conclusion(found, complexity),
        loss=losses[0],
    )


def parts_row(parts: TrueParts) -> dict[str, float]:
    return {name: getattr(parts, name) for name in PARTS}


def by_step(found: Experiment, column: str) -> Array:
    """Return a figure, shape (settings of the first slider, combinations of the others)."""
    return found.figures[column].to_numpy().reshape(len(found.labels), -1)


def _as_list(values: Any) -> list[Any]:
    several = isinstance(values, Iterable) and not isinstance(values, str)
    if not (listed := list(values) if several else [values]):
        raise InputError("There are no settings to try. Pass at least one.")
    return listed


def _other_settings(found: Experiment, combination: int) -> str:
    each = [[f"{one.name} {label}" for label in one.labels] for one in found.others]
    words = ", ".join(list(product(*each))[combination])
    return words and f" ({words})"


def _parts_reading(parts: pd.Series, best_of: str | None) -> str:
    """The verdict compares only the figures beside it, so that a reader can check it."""
    error, noise, bias, variance = (rounded(parts[name], parts.error) for name in PARTS)
    if best_of:
        verdict = f"This is the best {best_of}, or within {NEAR_BEST - 1:.0%} of it: a good fit."
    elif parts.noise >= 0.8 * parts.error:
        verdict = "Little but noise is left: a good fit."
    elif parts.bias > 2 * parts.variance:
        verdict = "Bias outweighs variance: the model underfits."
    elif parts.variance > 2 * parts.bias:
        verdict = "Variance outweighs bias: the model overfits."
    else:
        verdict = "Bias and variance both count."
    return f"The error is {error}: noise {noise}, bias {bias} and variance {variance}. {verdict}"


def _parts_conclusion(found: Experiment, complexity: bool) -> str:
    best, labels = by_step(found, "error").argmin(axis=0), found.labels
    if complexity and np.ptp(best):
        low, high = (
            f"{labels[best[n]]}{_other_settings(found, n)}"
            for n in map(int, (best.argmin(), best.argmax()))
        )
        return f"The best {found.dial} depends on the data. It runs from {low} to {high}."
    figures, setting = along_first(found)
    bias, variance = (
        " to ".join(rounded(value, figures["error"].min()) for value in figures[part].iloc[[0, -1]])
        for part in ("bias", "variance")
    )
    return (
        f"{capital(found.dial)} from {labels[0]} to {labels[-1]}{setting}: bias goes from {bias}, "
        f"and variance from {variance}. The error is lowest at {labels[best[0]]}."
    )
