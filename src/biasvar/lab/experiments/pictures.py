"""Experiments that draw bias and variance in a plane."""

from collections.abc import Sequence
from functools import cache, partial
from typing import Any, Unpack

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.ensemble import BaggingRegressor
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures
from sklearn.tree import DecisionTreeClassifier

from biasvar.estimate import Array
from biasvar.exceptions import InputError
from biasvar.lab.experiments import base
from biasvar.lab.experiments.base import SINE, Control, Counts, Experiment, Levels, Tables
from biasvar.lab.experiments.estimators import Polynomial
from biasvar.lab.truth import Running, Sampler, probabilities
from biasvar.lab.worlds import ClassificationWorld, World
from biasvar.losses import get_loss, most_likely
from biasvar.models.logistic import logistic

CELLS = 56
SAMPLES_KEPT = 10
BOUNDARIES_KEPT = 4
WAVY_PLANE = ClassificationWorld(
    lambda rng, rows: rng.uniform(-1, 1, (rows, 2)),
    lambda X: expit(5 * (X[:, 1] - 0.55 * np.sin(4.5 * X[:, 0]))),
)


def dartboards(
    models: dict[str, Any] | None = None,
    world: World | None = None,
    *,
    at: Array | None = None,
    sizes: Sequence[int] = (25, 50, 100, 200, 400),
    noise: Levels = None,
    fits: int = 25,
    **options: Unpack[Running],
) -> Experiment:
    """Throw a dart for each refit. Its coordinates are the fit's misses at two fixed inputs.

    Parameters
    ----------
    at : shape (2, features)
        The two inputs. The default is near the quartiles of the first feature.

    Examples
    --------
    >>> darts = dartboards(sizes=[100], fits=10).to_frame().set_index("model")
    >>> bool(darts["bias"]["Straight line"] > 10 * darts["bias"]["Cubic"])
    True
    """
    sampler, world = Sampler(**options), base.require(world or SINE, "regression")
    models = models or {
        "Cubic": Polynomial(3),
        "Nearest neighbour": KNeighborsRegressor(1),
        "Straight line": Polynomial(1),
        "Line through 8 rows": BaggingRegressor(Polynomial(1), 1, max_samples=8, bootstrap=False),
    }
    at = sampler.grid(world, points=5)[[1, 3]] if at is None else np.asarray(at, dtype=float)
    if at.ndim != 2 or len(at) != 2:
        raise InputError(f"at has shape {at.shape}. Pass two rows of features.")
    truth = world.best_prediction(at, get_loss("squared"))

    def measure(rows: int, noise: float | None, name: str) -> Tables:
        samples = sampler.samples(base.with_noise(world, noise), rows, fits)
        misses = sampler.fit_in(world, models[name], samples, at).new - truth
        x, y = misses.mean(axis=0)
        figures = {"bias": (x**2 + y**2) / 2, "variance": misses.var(axis=0).mean(), "x": x, "y": y}
        return {"figures": [figures], "darts": {"x": misses[:, 0], "y": misses[:, 1]}}

    controls = [Control("training rows", sizes), Control("noise", noise)]
    found = base.sweep("dartboards", controls, measure, models)
    scale = (found.figures["bias"] + found.figures["variance"]).median()
    read = partial(base.in_words, "{model}: bias {bias}, variance {variance}.", scale=scale)
    figures, setting = found.along_first()
    last = figures.groupby("model").last()
    name = (last["bias"] - last["variance"]).idxmax()
    own = figures[figures["model"] == name]
    bias, variance = (base.first_to_last(own[part], scale) for part in ("bias", "variance"))
    conclusion = (
        f"From {sizes[0]:,} to {sizes[-1]:,} rows{setting}, on the board that is most plainly off "
        f"centre ({name}), variance goes from {variance} and bias from {bias}."
    )
    return found.described(read, conclusion, start=min(1, len(sizes) - 1))


def moved_point(
    models: dict[str, Any] | None = None,
    world: World | None = None,
    *,
    shifts: Sequence[float] = (-2, -1.5, -1, -0.5, 0, 0.5, 1, 1.5, 2),
    rows: int = 9,
    **options: Unpack[Running],
) -> Experiment:
    """Move one training point's target, and see how far each model's fit follows.

    The default models are polynomials of degrees 1, 2 and 5. `figures` has `movement`, the root
    mean square distance from the fit to the unmoved points.

    Examples
    --------
    >>> moved = moved_point(shifts=[1]).to_frame()
    >>> moved.sort_values("movement")["model"].tolist()
    ['Degree 1', 'Degree 2', 'Degree 5']
    """
    sampler, world = Sampler(**options), base.require(world or SINE, "regression")
    models = models or {f"Degree {degree}": Polynomial(degree) for degree in (1, 2, 5)}
    X, grid = sampler.grid(world, points=rows), sampler.grid(world)
    y = world.targets(X, np.random.default_rng(sampler.random_state))
    moved = (np.arange(rows) == rows // 2).astype(int)

    def measure(shift: float, name: str) -> Tables:
        shifted = y + shift * moved
        before, after = sampler.fit_in(world, models[name], [(X, y), (X, shifted)], grid).new
        return {
            "figures": [{"movement": np.sqrt(np.mean((after - before) ** 2))}],
            "curves": {"x": grid[:, 0], "y": after, "before": before},
            "points": {"x": X[:, 0], "y": shifted, "moved": moved},
        }

    controls = [Control("shift of one point", shifts, "{:+g}".format)]
    found = base.sweep("moved_point", controls, measure, models)
    read = partial(base.in_words, "{model} moves by {movement:.2f}.")
    totals = found.figures.groupby("model")["movement"].sum()
    conclusion = f"{totals.idxmax()} follows the point furthest and {totals.idxmin()} least."
    return found.described(read, conclusion, start=len(shifts) - 1)


def decision_boundaries(
    models: dict[str, Any] | None = None,
    world: World | None = None,
    *,
    depths: Counts | None = None,
    degrees: Counts | None = None,
    penalties: Levels = None,
    rows: int = 120,
    fits: int = 41,
    **options: Unpack[Running],
) -> Experiment:
    """Draw each classifier's boundary, and the true one, in the plane of the first two features.

    The default models are a logistic regression and a tree. `depths` gives the tree a slider, and
    `degrees` and `penalties` give the logistic regression one each. With none of those, the slider
    redraws the sample.

    `figures` has the error rates on `train` and `test` rows, averaged over the fits, and the shares
    of the plane where the fit shown differs from the best class. That is `bias` where the vote of
    all the fits is wrong too, and `variance` elsewhere.

    Examples
    --------
    >>> mistakes = decision_boundaries(fits=9).to_frame().groupby("model").mean()
    >>> mistakes[["bias", "variance"]].idxmax().to_dict()
    {'bias': 'Linear model', 'variance': 'Tree'}
    """
    sampler, world = Sampler(**options), base.require(world or WAVY_PLANE, "classification")
    tuned = any(values is not None for values in (degrees, penalties, depths))
    if models and tuned:
        raise InputError(
            "depths, degrees and penalties belong to the default models. Leave them out, and pass "
            "a model for each setting."
        )
    grid, samples = sampler.grid(world, 2, CELLS), sampler.samples(world, rows, fits)
    X_test, y_test = sampler.test_sample(world, 2000)
    true, asked = probabilities(world, grid), np.vstack([grid, X_test])
    floor = np.mean(probabilities(world, X_test).argmax(axis=1) != y_test)

    @cache
    def fit(name: str, *settings: Any) -> tuple[Array, dict[str, float]]:
        model = models[name] if models else _classifier(name, *settings)
        new, own = sampler.fit_in(world, model, samples, asked, scored=True)
        train = np.mean(np.argmax(own, axis=2) != [y for _, y in samples])
        test = np.mean(new[:, len(grid) :].argmax(axis=2) != y_test)
        return new[:, : len(grid)], {"train": train, "test": test}

    @cache
    def picture(n: int, name: str, *settings: Any) -> Tables:
        plane, errors = fit(name, *settings)
        labels, best, (X, y) = plane[n].argmax(axis=1), true.argmax(axis=1), samples[n]
        wrong, vote_wrong = labels != best, most_likely(plane).mean(axis=0).argmax(axis=1) != best
        shares = {"bias": np.mean(wrong & vote_wrong), "variance": np.mean(wrong & ~vote_wrong)}
        drawn = np.roll(plane, -n, axis=0)[:BOUNDARIES_KEPT]
        return {
            "figures": [shares | errors],
            "boundaries": pd.concat(
                _boundary(grid, one).assign(fit=k) for k, one in enumerate(drawn)
            ),
            "regions": _runs(grid, labels),
            "points": {"x": X[:, 0], "y": X[:, 1], "label": y},
            "truth": _boundary(grid, true),
        }

    def measure(degree: Any, penalty: Any, depth: Any, sample: int | None, name: str) -> Tables:
        settings = [depth] if name == "Tree" else [degree, penalty]
        return picture((sample or 1) - 1, name, *settings)

    controls = [
        Control("logistic degree", degrees),
        Control("logistic penalty", penalties),
        Control("tree depth", depths),
        Control("sample", None if tuned else range(1, min(fits, SAMPLES_KEPT) + 1)),
    ]
    names = models or ["Linear model" if degrees is None else "Logistic regression", "Tree"]
    found = base.sweep("decision_boundaries", controls, measure, names)
    words = (
        "{model}: on average, wrong on {train:.0%} of training rows and {test:.0%} of test rows."
        if tuned
        else "{model}: {bias:.0%} of the plane is wrong from bias and {variance:.0%} from variance."
    )
    lowest = found.figures.groupby("model", sort=False)["test"].min()
    errors = ", ".join(f"{name} {error:.0%}" for name, error in lowest.items())
    conclusion = (
        f"The lowest test errors here are: {errors}. The classes overlap, so even the true "
        f"boundary is wrong on {floor:.0%}."
    )
    return found.described(partial(base.in_words, words), conclusion, loss="zero_one")


def _classifier(name: str, *settings: Any) -> Any:
    if name == "Tree":
        return DecisionTreeClassifier(max_depth=settings[0])
    degree, penalty = (1 if value is None else value for value in settings)
    if not penalty > 0:
        raise InputError(f"A penalty is {penalty}. Pass penalties above 0.")
    terms = PolynomialFeatures(degree, include_bias=False)
    return make_pipeline(terms, logistic(1 / penalty, solver="newton-cholesky"))


def _boundary(grid: Array, scores: Array) -> pd.DataFrame:
    """Return the segments along which the likeliest class changes, by marching squares."""
    index = np.arange(len(grid)).reshape(CELLS, CELLS)
    starts = np.stack([index[:-1, :-1], index[:-1, 1:], index[1:, 1:], index[1:, :-1]], axis=2)
    ends, labels = np.roll(starts, -1, axis=2), scores.argmax(axis=1)
    crossed = labels[starts] != labels[ends]
    # Where three classes meet, a square has an odd crossing that cannot be paired.
    crossed &= crossed.cumsum(axis=2) <= crossed.sum(axis=2, keepdims=True) // 2 * 2
    a, b = starts[crossed], ends[crossed]
    lead = scores[a, labels[a]] - scores[a, labels[b]]
    lag = scores[b, labels[b]] - scores[b, labels[a]]
    points = grid[a, :2] + (lead / (lead + lag))[:, None] * (grid[b, :2] - grid[a, :2])
    return pd.DataFrame(points.reshape(-1, 4), columns=["x", "y", "x2", "y2"])


def _runs(grid: Array, labels: Array) -> pd.DataFrame:
    """Join the like cells of each row of the grid into one rectangle."""
    first = np.flatnonzero((np.diff(labels, prepend=-1) != 0) | (np.arange(len(grid)) % CELLS == 0))
    last = np.append(first[1:], len(grid)) - 1
    half = (grid[CELLS + 1, :2] - grid[0, :2]) / 2
    corners = np.hstack([grid[first, :2] - half, grid[last, :2] + half])
    return pd.DataFrame(corners, columns=["x", "y", "x2", "y2"]).assign(label=labels[first])
