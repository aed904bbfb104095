"""Two classic arguments: the earthquakes off Fukushima, and no free lunch."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import product
from typing import Any, Self, Unpack

import numpy as np
import pandas as pd
from sklearn.dummy import DummyClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

from biasvar.estimate import LEVEL, Array, figure
from biasvar.exceptions import InputError, suggest
from biasvar.lab.experiments import base
from biasvar.lab.experiments.base import Control, Counts, Experiment, Tables
from biasvar.lab.experiments.estimators import Polynomial
from biasvar.lab.truth import Running, Sampler
from biasvar.models.logistic import logistic

STEP = 0.1
RESAMPLES_SHOWN = 20
PLANT_LIFE = 40
LINES = {"Straight line": [0], "Kinked line": [0, 1]}
"""The columns that each model sees, of the magnitude and its excess over the kink."""
MOST_BITS = 4
"""Five bits have four thousand million concepts."""
PROJECTION = np.array([[1, 0], [0, 1], [0.45, 0.4], [1.8, 0.15]])
"""Where each bit moves a corner in the drawing of a cube."""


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
    catalogue: Catalogue | str | Sequence[Catalogue | str] = "jma",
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
    The built-in catalogues are "jma" and "usgs"; a list of catalogues gets a slider.

    Examples
    --------
    >>> fukushima(resamples=5).to_frame().loc["as recorded", "years"].round(-2).tolist()
    [1300.0, 29100.0]
    """
    sampler = Sampler(**options)
    given = [catalogue] if isinstance(catalogue, Catalogue | str) else catalogue
    records = [_catalogue(one) for one in given]
    forecasts = [_forecast(one, kink, magnitude, resamples, sampler) for one in records]

    def measure(sample: int, record: int) -> Tables:
        points, lines, periods = forecasts[record]
        counts = points[sample]["count"]
        above = counts[points[sample]["x"] > kink + STEP / 2].to_numpy().max(initial=0)
        own = periods.loc[periods["sample"] == sample, ["model", "years"]]
        tables = {
            "figures": own.assign(events=counts.max(), above_kink=above),
            "lines": lines[lines["sample"] == sample],
            "points": points[sample],
        }
        if sample == 0:
            tables["periods"] = periods
        if records[record] in CATALOGUES.values() and magnitude >= 9:
            tables["events"] = {"x": [9.0], "words": ["11 March 2011"]}
        return tables

    def read(at: pd.DataFrame) -> str:
        straight, kinked = (f"{in_years(years)} ({_risk(years)})" for years in at["years"])
        return (
            f"Magnitude {magnitude:g} comes once in {straight} by the straight line, and once in "
            f"{kinked} by the kinked one. Earthquakes beyond the kink: {at['above_kink'].max():,} "
            f"of {at['events'].max():,}."
        )

    shown = range(min(resamples, RESAMPLES_SHOWN) + 1)
    controls = [
        Control("catalogue", shown, lambda n: f"resample {n}" if n else "as recorded"),
        Control("source", range(len(records)), lambda n: records[n].name.partition(",")[0]),
    ]
    found = base.sweep("fukushima", controls, measure)
    ranges = (
        f"{record.name}: nine resamples in ten give {_ranges(periods)}."
        for record, (*_, periods) in zip(records, forecasts, strict=True)
    )
    return found.described(read, " ".join(ranges))


def in_years(years: float) -> str:
    return "over a billion years" if years >= 1e9 else f"{figure(years)} years"


def _risk(years: float) -> str:
    risk = -np.expm1(-PLANT_LIFE / years)
    return f"a risk of {f'{risk:.1%}' if risk >= 0.001 else 'under 0.1%'} in {PLANT_LIFE} years"


def _catalogue(given: Catalogue | str) -> Catalogue:
    if isinstance(given, str) and given not in CATALOGUES:
        raise InputError(f"No catalogue is called {given!r}. {suggest(given, CATALOGUES)}")
    return CATALOGUES[given] if isinstance(given, str) else given


def _forecast(
    catalogue: Catalogue, kink: float, magnitude: float, resamples: int, sampler: Sampler
) -> tuple[list[pd.DataFrame], pd.DataFrame, pd.DataFrame]:
    """Return the points of the record and of each resample, both lines, and their forecasts."""
    recorded = np.array(catalogue.counts)
    sizes = catalogue.lowest + STEP * np.arange(len(recorded))
    if not (sizes[0] < kink < min(sizes[-1], magnitude) and resamples >= 1):
        raise InputError(
            f"kink is {kink:g}, and the catalogue runs from {sizes[0]:g} to {sizes[-1]:g}. Pass a "
            "kink inside it, a magnitude above the kink, and 1 or more resamples."
        )
    rng, each = np.random.default_rng(sampler.random_state), -np.diff([*recorded, 0])
    drawn: list[Array] = []
    while len(drawn) < resamples:
        if (events := rng.poisson(each)).any():
            drawn.append(_at_or_above(events))
    points = [
        pd.DataFrame({"x": sizes, "y": counts / catalogue.years, "count": counts})[counts > 0]
        for counts in (recorded, *drawn)
    ]
    knots, curves = np.array([sizes[0], kink, magnitude]), []
    for name, used in LINES.items():
        samples = [(_columns(one.x, kink)[:, used], np.log10(one.y.to_numpy())) for one in points]
        rates = 10 ** sampler.fit(Polynomial(), samples, _columns(knots, kink)[:, used]).new
        curves.append(pd.DataFrame({"model": name} | base.curves_of(knots, rates)))
    lines = pd.concat(curves).rename(columns={"fit": "sample"})
    ends = lines[lines["x"] == magnitude]
    return points, lines, ends[["sample", "model"]].assign(years=1 / ends["y"])


def _at_or_above(events: Array) -> Array:
    return events[::-1].cumsum()[::-1]


def _columns(magnitudes: Array, kink: float) -> Array:
    return np.column_stack([magnitudes, np.maximum(magnitudes - kink, 0).round(9)])


def _ranges(periods: pd.DataFrame) -> str:
    ranges = []
    for name, years in periods[periods["sample"] > 0].groupby("model", sort=False)["years"]:
        low, high = np.quantile(years, [(1 - LEVEL) / 2, (1 + LEVEL) / 2])
        ranges.append(f"{figure(low)} to {in_years(high)} by the {name.lower()}")
    return ", and ".join(ranges)


def no_free_lunch(
    models: dict[str, Any] | None = None,
    *,
    bits: int = 3,
    seen: Counts = 5,
    **options: Unpack[Running],
) -> Experiment:
    """Score each learner on every concept: every way to label the corners of a cube.

    A learner sees the labels of `seen` corners and predicts the rest; shown only one class, it is
    taken to predict that class. The first slider admits ever rougher concepts, by the number of
    edges whose ends differ. Its last setting admits them all. `details` has one of the roughest
    concepts admitted, and its twin, which differs on every hidden corner.

    References
    ----------
    D. Wolpert, Neural Computation 8 (7), 1996.

    Examples
    --------
    >>> no_free_lunch(bits=2, seen=3).to_frame()["accuracy"][-4:].tolist()
    [0.5, 0.5, 0.5, 0.5]
    """
    if not (1 <= bits <= MOST_BITS and all(2 <= count < 2**bits for count in np.ravel(seen))):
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
    concepts, places = _binary(len(corners)), corners @ PROJECTION[:bits]
    first, second = np.nonzero(np.triu(np.abs(corners[:, None] - corners).sum(axis=2) == 1))
    roughness = (concepts[:, first] != concepts[:, second]).sum(axis=1)
    edges = pd.DataFrame(np.hstack([places[first], places[second]]), columns=["x", "y", "x2", "y2"])

    @cache
    def right(name: str, seen: int) -> Array:
        # A learner knows only the labels it sees, so concepts that agree on those share a fit.
        mixed = [(corners[:seen], labels) for labels in _binary(seen)[1:-1]]
        predicted = sampler.fit(models[name], mixed, corners[seen:], "labels", 2).new.argmax(axis=2)
        predicted = np.pad(predicted, ((1, 1), (0, 0)), constant_values=((0, 1), (0, 0)))
        return predicted.repeat(len(concepts) // len(predicted), axis=0) == concepts[:, seen:]

    def measure(most: int, seen: int) -> Tables:
        admitted, roughest = roughness <= most, np.flatnonzero(roughness == most)
        example = roughest[len(roughest) // 2]
        # A concept's number is its labels in binary, with the hidden corners last.
        pair = example, example ^ (2 ** (len(corners) - seen) - 1)
        marks = np.where(right(next(iter(models)), seen)[list(pair)], "right", "wrong")
        cubes = [
            pd.DataFrame(places, columns=["x", "y"]).assign(
                twin=n,
                label=concepts[one],
                admitted=admitted[one],
                answer=[*["seen"] * seen, *marks[n]],
            )
            for n, one in enumerate(pair)
        ]
        figures = [
            {"model": name, "accuracy": right(name, seen)[admitted].mean()} for name in models
        ]
        return {"figures": figures, "corners": pd.concat(cubes), "edges": edges}

    def read(at: pd.DataFrame) -> str:
        scores = ", ".join(f"{row.model} {row.accuracy:.0%}" for row in at.itertuples())
        count = found.labels[at["step"].max()]
        which = "all" if count == found.labels[-1] else "the smoothest"
        return f"Share of hidden corners guessed right, over {which} {count} concepts: {scores}."

    controls = [
        Control("concepts admitted", np.unique(roughness), lambda n: f"{(roughness <= n).sum():,}"),
        Control("corners seen", seen),
    ]
    found = base.sweep("no_free_lunch", controls, measure)
    last = len(found.labels) - 1
    overall = found.figures.loc[found.figures["step"] == last, "accuracy"]
    conclusion = (
        f"Over all {len(concepts):,} concepts, the best learner scores {overall.max():.1%} on "
        f"hidden corners and the worst {overall.min():.1%}."
    )
    return found.described(read, conclusion, loss="zero_one", start=last)


def _binary(digits: int) -> Array:
    return np.array(list(product((0, 1), repeat=digits)))
