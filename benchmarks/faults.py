"""For each finding, a table with the fault planted or a look-alike without it.

Each function takes a generator and `planted`, and returns the arguments of `diagnose`. Where a
finding does not use the reference models, ``noise=0`` saves fitting them.
"""

import numpy as np
import pandas as pd
from sklearn import ensemble, linear_model, neighbors, tree
from sklearn.feature_selection import f_regression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from biasvar import lab, named_model

REGRESSION = ("linear", "friedman", "steps", "oblique", "heteroscedastic")
CLASSIFICATION = ("twonorm", "logistic", "imbalanced", "curved_classes", "wavy_boundary", "led")
FAULTS = {}


def fault(make):
    FAULTS[make.__name__.replace("_", "-")] = make
    return make


def pick(rng, *choices):
    return choices[rng.integers(len(choices))]


def draw(rng, names, sizes=(500, 1000, 2000)):
    world = lab.world(pick(rng, *names))
    X, y = world.sample(pick(rng, *sizes), rng)
    return world, pd.DataFrame(X).add_prefix("x"), y


def quick(rng, world, X, y, models=("linear", "tree", "knn"), **options):
    loss = "squared" if world.task == "regression" else "brier"
    model = named_model(pick(rng, *models), world.task)
    return {"model": model, "X": X, "y": y, "loss": loss, "noise": 0} | options


def flip(rng, y, rate):
    other = (y + rng.integers(1, y.max() + 1, len(y))) % (y.max() + 1)
    return np.where(rng.random(len(y)) < rate, other, y)


@fault
def target_leak(rng, planted):
    """A near copy of the target, rescaled or renamed; or a strong but honest feature."""
    world, X, y = draw(rng, REGRESSION + CLASSIFICATION)
    if world.task == "regression":
        blur = rng.uniform(0, 0.07) if planted else rng.uniform(0.25, 1)
        copy = (y - y.mean()) / y.std() + blur * rng.normal(size=len(y))
        X["extra"] = pick(rng, 3 * copy + 1, np.exp(copy))
    else:
        copy = flip(rng, y, rng.uniform(0, 0.004) if planted else rng.uniform(0.06, 0.3))
        X["extra"] = pick(rng, copy, np.char.add("kind ", copy.astype(str)))
    return quick(rng, world, X, y)


@fault
def oversampled_rows(rng, planted):
    """A rare class with 1 to 8 times as many rows added by SMOTE, to 5 digits; or left alone."""
    world, X, y = draw(rng, CLASSIFICATION[:-1])
    kept = (y != 1) | (rng.random(len(y)) < 60 / np.count_nonzero(y == 1))
    X, y = X[kept], y[kept]
    if planted:
        rare = X[y == 1].to_numpy()
        nearest = neighbors.NearestNeighbors().fit(rare).kneighbors(return_distance=False)
        start = rng.integers(len(rare), size=len(rare) * pick(rng, 1, 3, 8))
        end = nearest[start, rng.integers(5, size=len(start))]
        made = rare[start] + rng.random((len(start), 1)) * (rare[end] - rare[start])
        X = pd.concat([X, pd.DataFrame(made, columns=X.columns)])
        y = np.append(y, np.ones(len(made), dtype=int))
    return quick(rng, world, X.round(5), y)


@fault
def wild_values(rng, planted):
    """One to three targets that lie 20 to 1,000 sd out; or lognormal or Pareto claims."""
    world, X, y = draw(rng, REGRESSION, (300, 1000))
    if planted:
        y[: pick(rng, 1, 1, 3)] += y.std() * pick(rng, 20, -50, 1000)
    else:
        sizes = pick(rng, rng.lognormal(0, 1.5, len(y)), 1 + rng.pareto(1.5, len(y)))
        y = np.exp(y / y.std() / 2) * sizes * (rng.random(len(y)) < pick(rng, 0.1, 1))
    return quick(rng, world, X, y, ("linear",))


@fault
def duplicate_rows(rng, planted):
    """2 to 100% more rows that are copies; or rows that repeat by chance."""
    world, X, y = draw(rng, REGRESSION + CLASSIFICATION[:-1] if planted else ("led", "logistic"))
    if planted:
        extra = rng.permutation(len(y))[: int(len(y) * pick(rng, 0.02, 0.1, 0.3, 1))]
        rows = rng.permutation(np.append(np.arange(len(y)), extra))
        return quick(rng, world, X.iloc[rows], y[rows])
    return quick(rng, world, X.iloc[:, :7].round().clip(-1, 1), y)


@fault
def hidden_groups(rng, planted):
    """People with their own level, named or only implied; or idle ids beside an hourly cycle."""
    world, X, y = draw(rng, ("linear", "friedman", "steps"), (1000, 2000))
    count = pick(rng, 25, 40, 80)
    person = rng.integers(count, size=len(y))
    name, values = pick(
        rng,
        ("patient_id", person),
        ("ref", np.char.add("P", person.astype(str))),
        ("height", rng.normal(170, 10, count)[person]),
    )
    X[name] = values
    if planted:
        y = y + y.std() * rng.uniform(1.5, 3) * rng.normal(size=count)[person]
    else:
        X["slot"] = rng.integers(24, size=len(y))
        y = y + 2 * y.std() * np.sin(X["slot"].to_numpy() * np.pi / 6)
    return quick(rng, world, X, y, ("tree",))


@fault
def hidden_time(rng, planted):
    """A clock along which the level wanders or climbs; or one along which nothing changes."""
    world, X, y = draw(rng, ("linear", "friedman", "steps"), (1000, 2000))
    ticks = np.arange(len(y))
    dates = pd.date_range("2020-01-01", periods=len(y), freq="6h")
    name, values = pick(rng, ("when", dates), ("day", ticks // 4), ("row", ticks))
    X[name] = values
    if planted:
        waves = np.sin(ticks / len(y) * rng.uniform(30, 60) + rng.uniform(0, 6))
        y = y + y.std() * pick(rng, 4 * waves, 20 * (ticks / len(y)) ** 3)
    return quick(rng, world, X, y, ("tree",))


@fault
def drift(rng, planted):
    """With time given: a trend, a jump in level, or an effect that reverses; or no change."""
    world, X, y = draw(rng, ("linear", "friedman", "steps"), (1000, 2000))
    time = np.linspace(0, 1, len(y))
    late = time > rng.uniform(0.55, 0.7)
    turning = (X["x0"] - X["x0"].mean()).to_numpy() / X["x0"].std() * (2 * time - 1)
    if planted:
        y = y + y.std() * pick(rng, 5 * time, 2.5 * late, 2.5 * turning)
    return quick(rng, world, X, y, time=time)


@fault
def data_mismatch(rng, planted):
    """Test rows with a column moved by 0.6 to 1.5 sd or stretched, or with a reversed rule."""
    world, X, y = draw(rng, REGRESSION + CLASSIFICATION[:-1])
    test, truth = world.sample(pick(rng, 300, 1000), rng)
    if planted:
        column, kind = test[:, rng.integers(test.shape[1])], rng.integers(3)
        if kind == 0:
            column += column.std() * rng.uniform(0.6, 1.5)
        elif kind == 1:
            column += (column - column.mean()) * rng.uniform(1, 2)
        truth = world.targets(test, rng)
        if kind == 2:
            truth = 2 * y.mean() - truth if world.task == "regression" else y.max() - truth
    return quick(rng, world, X, y, test=(pd.DataFrame(test, columns=X.columns), truth))


@fault
def dev_overfit(rng, planted):
    """25 of 2,000 idle columns, chosen on the training rows; or chosen without the target."""
    rows = pick(rng, 100, 150)
    X, y = rng.normal(size=(rows + 500, 2000)), rng.normal(size=rows + 500)
    y += pick(rng, 0, 0.5) * X[:, 0]
    kept = np.argsort(-f_regression(X[:rows], y[:rows])[0])[:25] if planted else np.arange(25)
    X, model = X[:, kept], linear_model.Ridge(pick(rng, 1, 10))
    return {"model": model, "X": X[:rows], "y": y[:rows], "test": (X[rows:], y[rows:]), "noise": 0}


@fault
def not_converged(rng, planted):
    """Logistic regression on columns of very different scales, or on standardised ones."""
    world, X, y = draw(rng, ("twonorm", "logistic", "curved_classes"), (500, 1000))
    X = (X + 1) * np.logspace(-2, 3, X.shape[1])
    model = linear_model.LogisticRegression(max_iter=pick(rng, 30, 60))
    return quick(
        rng, world, X, y, model=model if planted else make_pipeline(StandardScaler(), model)
    )


@fault
def reweighted_classes(rng, planted):
    """A line or a tree with balanced class weights, or without."""
    world, X, y = draw(rng, ("imbalanced",), (500, 1000))
    model = pick(rng, linear_model.LogisticRegression(), tree.DecisionTreeClassifier(max_depth=3))
    return quick(
        rng, world, X, y, model=model.set_params(class_weight="balanced" if planted else None)
    )


@fault
def dominant_feature(rng, planted):
    """One column, or one rare flag, with nearly all the signal; or with an equal share of it."""
    world, X, y = draw(rng, ("linear", "faint_linear", "friedman"), (1000, 2000))
    extra = pick(rng, rng.normal(size=len(y)), 1.0 * (rng.random(len(y)) < 0.03))
    X["extra"] = extra
    strength = rng.uniform(3, 5) if planted else rng.uniform(0, 0.4)
    return quick(rng, world, X, y + strength * y.std() * extra / extra.std(), ("linear", "tree"))


@fault
def label_noise(rng, planted):
    """5 to 15% of clear labels flipped, or 1 to 3% of values wild; or classes that overlap."""
    names = ("twonorm", "wavy_boundary", "linear", "friedman")
    world, X, y = draw(rng, names if planted else CLASSIFICATION + REGRESSION[3:], (1000,))
    if planted and world.task == "regression":
        slips = (rng.random(len(y)) < rng.uniform(0.01, 0.03)) * rng.choice([-1, 1], len(y))
        y = y + slips * y.std() * rng.uniform(6, 15, len(y))
    elif planted:
        y = flip(rng, y, rng.uniform(0.05, 0.15))
    return quick(rng, world, X, y, ("linear",), noise=None)


@fault
def missed_pattern(rng, planted):
    """A linear model, with or without an arch, a wave, a vee or a product to miss."""
    world, X, y = draw(rng, ("linear", "faint_linear"), (500, 1000))
    a, b = X["x1"].to_numpy(), X["x3"].to_numpy()
    bend = pick(rng, -(a**2), np.sin(3 * a), np.abs(a), a * b)
    y = y + planted * rng.uniform(0.7, 1.5) * y.std() * bend / bend.std()
    return quick(rng, world, X, y, ("linear",), noise=None)


@fault
def unstable_region(rng, planted):
    """A tree or 1-NN under noise that is 3 to 5 times larger in a sixth of the rows, or even."""
    X = rng.uniform(size=(pick(rng, 500, 1000), pick(rng, 2, 4)))
    spread = np.where(planted & (X[:, 1] > 5 / 6), rng.uniform(3, 5), 1) * 0.3
    y = 2 * X[:, 0] + spread * rng.normal(size=len(X))
    model = pick(rng, tree.DecisionTreeRegressor(), neighbors.KNeighborsRegressor(1))
    return {"model": model, "X": X, "y": y, "noise": float(np.mean(spread**2))}


@fault
def harmless_gap(rng, planted):
    """A forest near the floor; or a lone tree, whose gap is harmful, or a line, which has none."""
    X = rng.normal(size=(1000, 6))
    y = 3 * X[:, 0] + rng.normal(size=len(X)) * 3
    forest = ensemble.ExtraTreesRegressor(40, min_samples_leaf=3)
    other = pick(rng, tree.DecisionTreeRegressor(), linear_model.LinearRegression())
    return {"model": forest if planted else other, "X": X, "y": y}
