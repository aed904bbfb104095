"""Two classic arguments: the earthquakes off Fukushima, and no free lunch."""

from dataclasses import dataclass
from itertools import product
from typing import Any, Self, Unpack

import numpy as np
import pandas as pd
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LinearRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

from biasvar.estimate import LEVEL, Array, figure
from biasvar.exceptions import InputError, suggest
from biasvar.lab.experiments.base import Experiment, by_step
from biasvar.lab.experiments.sampling import Running, Sample, Sampler
from biasvar.models.logistic import logistic

STEP = 0.1
SHOWN = 21
MODELS = {"Straight line": [0], "Kinked line": [0, 1]}
"""The columns that each model sees, of the magnitude and its excess over the kink."""


@dataclass(frozen=True)
class Catalogue:
    """Counts of earthquakes at or above each magnitude, from `lowest` up in steps of 0.1.

    Examples
    --------
    >>> Catalogue.from_magnitudes([5.0, 5.0, 5.1, 5.3], years=10).counts
    (4, 2, 1, 1)
    """

    name: str
    years: float
    lowest: float
    counts: tuple[int, ...]

    def __post_init__(self) -> None:
        counts = np.asarray(self.counts)
        if not (self.years > 0 and len(counts) > 2 and (np.diff([*counts, 1]) <= 0).all()):
            raise InputError(
                "A catalogue needs years above 0, and at least 3 counts that are 1 or more and "
                "never rise. Count the events at or above each magnitude."
            )

    @classmethod
    def from_magnitudes(cls, magnitudes: Any, years: float, name: str = "your catalogue") -> Self:
        """Count a list of events. Leave out those too small to have all been recorded."""
        sizes = np.asarray(magnitudes, dtype=float).ravel()
        if not (sizes.size and (np.abs(sizes) < 12).all()):
            raise InputError("Magnitudes must be numbers below 12, with none missing.")
        steps = np.round(sizes / STEP).astype(int)
        counts = _at_or_above(np.bincount(steps - steps.min()))
        return cls(name, years, round(float(steps.min() * STEP), 1), tuple(counts.tolist()))


# Off Tohoku, 35 to 41°N and 140 to 145°E. The JMA's events are as given in the R package ETAS.
# fmt: off
CATALOGUES = {
    "jma": Catalogue(
        "Japan Meteorological Agency, 1926 to 2007", 82.0, 5.0,
        (2483, 2060, 1699, 1384, 1148, 959, 775, 663, 528, 435, 347, 266, 213, 161, 130, 94, 66,
         54, 41, 33, 24, 20, 13, 7, 6, 3, 2, 1, 1, 1),
    ),
    "usgs": Catalogue(
        "US Geological Survey, 1965 to 8 March 2011", 46.18, 5.5,
        (372, 313, 274, 211, 175, 137, 105, 81, 62, 49, 35, 28, 25, 21, 18, 13, 6, 5, 4, 4, 3, 3,
         3, 2, 1, 1, 1, 1),
    ),
}
# fmt: on


def fukushima(
    catalogue: Catalogue | str = "jma",
    *,
    kink: float = 7.3,
    magnitude: float = 9.0,
    resamples: int = 150,
    **options: Unpack[Running],
) -> Experiment:
    """Forecast the years between great earthquakes, from a catalogue and from resamples of it.

    Both models are least squares on log10 of the yearly rate: the straight Gutenberg-Richter
    line, and a continuous line that may bend at `kink`. A resample draws the number of events of
    each magnitude from a Poisson law about the recorded one. The first setting is the record.

    The often-quoted figures for Fukushima, 300 and 13,000 years, come from a 400-year record.
    Neither built-in catalogue, "jma" or "usgs", reproduces them.

    Examples
    --------
    >>> fukushima(resamples=5).to_frame().loc["as recorded", "years"].round(-2).tolist()
    [1300.0, 29100.0]
    """
    if isinstance(catalogue, str):
        if catalogue not in CATALOGUES:
            raise InputError(
                f"No catalogue is called {catalogue!r}. {suggest(catalogue, CATALOGUES)}"
            )
        catalogue = CATALOGUES[catalogue]
    sampler, recorded = Sampler(**options), np.array(catalogue.counts)
    sizes = catalogue.lowest + STEP * np.arange(len(recorded))
    if not (sizes[0] < kink < min(sizes[-1], magnitude) and resamples >= 1):
        raise InputError(
            f"kink is {kink:g}, and the catalogue runs from {sizes[0]:g} to {sizes[-1]:g}. Pass a "
            "kink inside it, a magnitude above the kink, and 1 or more resamples."
        )
    each = -np.diff(recorded, append=0)
    drawn = np.random.default_rng(sampler.random_state).poisson(each, (resamples, len(each)))
    samples: list[Sample] = [
        (_columns(sizes[counts > 0], kink), np.log10(counts[counts > 0] / catalogue.years))
        for counts in (recorded, *(_at_or_above(events) for events in drawn if events.any()))
    ]
    knots = _columns(np.array([sizes[0], kink, magnitude]), kink)
    frames = []
    for name, used in MODELS.items():
        seen = [(X[:, used], y) for X, y in samples]
        rates = 10 ** sampler.predict(LinearRegression(), seen, knots[:, used])
        frames.append(
            by_step(pd.DataFrame({"model": name, "x": knots[:, 0], "y": r}) for r in rates)
        )
    lines = pd.concat(frames).sort_values("step", kind="stable", ignore_index=True)
    ends = lines[lines["x"] == magnitude]
    periods = ends[["step", "model"]].assign(years=1 / ends["y"]).reset_index(drop=True)
    shown = periods[periods["step"] < SHOWN]
    return Experiment(
        name="fukushima",
        dial="catalogue",
        labels=("as recorded", *(f"resample {n}" for n in range(1, min(SHOWN, len(samples))))),
        figures=shown,
        details={
            "lines": lines[lines["step"] < SHOWN],
            "periods": periods,
            "points": by_step(pd.DataFrame({"x": X[:, 0], "y": 10**y}) for X, y in samples[:SHOWN]),
        },
        readings=tuple(
            _earthquakes_reading(at["years"], magnitude) for _, at in shown.groupby("step")
        ),
        conclusion=f"{catalogue.name}. {_earthquakes_reading(shown['years'][:2], magnitude)} "
        + _range(periods),
    )


def _at_or_above(events: Array) -> Array:
    return events[::-1].cumsum()[::-1]


def _columns(magnitudes: Array, kink: float) -> Array:
    return np.column_stack([magnitudes, np.maximum(magnitudes - kink, 0).round(9)])


def _earthquakes_reading(years: pd.Series, magnitude: float) -> str:
    straight, kinked = map(_years, years)
    return (
        f"Magnitude {magnitude:g} comes once in {straight} years by the straight line, and once in "
        f"{kinked} by the kinked one."
    )


def _range(periods: pd.DataFrame) -> str:
    by_model = periods[periods["step"] > 0].groupby("model", sort=False)["years"]
    low, high = by_model.quantile((1 - LEVEL) / 2), by_model.quantile((1 + LEVEL) / 2)
    straight, kinked = (
        f"{_years(low[name])} years to {_years(high[name])} years" for name in MODELS
    )
    return f"Nine resamples in ten give {straight} for the first, and {kinked} for the second."


def _years(years: float) -> str:
    return f"{figure(years / 1e6)} million" if years >= 1e6 else figure(years)


MOST_BITS = 4
"""Five bits have four thousand million concepts."""


def no_free_lunch(
    models: dict[str, Any] | None = None,
    *,
    bits: int = 3,
    seen: int = 5,
    **options: Unpack[Running],
) -> Experiment:
    """Score each learner on every way to label the corners of a cube.

    A learner sees the labels of `seen` corners and predicts the rest; shown only one class, it is
    taken to predict that class. The dial admits ever rougher concepts, by the number of edges
    whose ends differ. Its last setting admits them all.

    References
    ----------
    D. Wolpert, Neural Computation 8 (7), 1996.

    Examples
    --------
    >>> no_free_lunch(bits=2, seen=3).to_frame()["accuracy"][-4:].tolist()
    [0.5, 0.5, 0.5, 0.5]
    """
    if not (1 <= bits <= MOST_BITS and 2 <= seen < 2**bits):
        raise InputError(
            f"bits is {bits} and seen is {seen}. Pass at most {MOST_BITS} bits, and let the "
            "learner see at least 2 corners but not all."
        )
    sampler = Sampler(**options)
    models = models or {
        "Nearest neighbour": KNeighborsClassifier(1),
        "Tree": DecisionTreeClassifier(),
        "Logistic regression": logistic(C=100),
        "Majority class": DummyClassifier(),
    }
    corners = np.random.default_rng(sampler.random_state).permutation(_binary(bits))
    concepts, labellings = _binary(len(corners)), _binary(seen)
    first, second = np.nonzero(np.triu(np.abs(corners[:, None] - corners).sum(axis=2) == 1))
    roughness = (concepts[:, first] != concepts[:, second]).sum(axis=1)
    scores = {}
    for name, model in models.items():
        # A learner knows only the labels it sees, so concepts that agree on those share a fit.
        mixed = [(corners[:seen], labels) for labels in labellings[1:-1]]
        predicted = sampler.predict(model, mixed, corners[seen:], "labels", 2).argmax(axis=2)
        predicted = np.pad(predicted, ((1, 1), (0, 0)), constant_values=((0, 1), (0, 0)))
        scores[name] = (
            predicted.repeat(len(concepts) // len(labellings), axis=0) == concepts[:, seen:]
        )
    admitted = [roughness <= most for most in np.unique(roughness)]
    accuracies = [
        pd.Series({name: right[chosen].mean() for name, right in scores.items()}, name="accuracy")
        for chosen in admitted
    ]
    return Experiment(
        name="no_free_lunch",
        dial="concepts admitted",
        labels=tuple(f"{chosen.sum():,}" for chosen in admitted),
        start=1,
        loss="zero_one",
        figures=by_step(each.rename_axis("model").reset_index() for each in accuracies),
        readings=tuple(
            f"Over the smoothest {chosen.sum():,} of {len(concepts):,} concepts, accuracy on "
            f"unseen corners runs from {each.min():.1%} to {each.max():.1%}."
            for chosen, each in zip(admitted, accuracies, strict=True)
        ),
        conclusion=f"Over all {len(concepts):,} concepts, the best learner scores "
        f"{accuracies[-1].max():.1%} on unseen corners and the worst {accuracies[-1].min():.1%}.",
    )


def _binary(digits: int) -> Array:
    return np.array(list(product((0, 1), repeat=digits)))
