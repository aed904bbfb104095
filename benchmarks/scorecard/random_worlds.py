"""Worlds drawn at random: inputs of mixed kinds, a sum of unlike terms, and any of the losses."""

import numpy as np
from lightgbm import LGBMRegressor
from scipy import sparse, stats
from scipy.special import softmax
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.linear_model import LogisticRegression, Ridge, TweedieRegressor
from sklearn.preprocessing import normalize, scale

from benchmarks.scorecard.cases import families
from benchmarks.scorecard.problem import Problem
from biasvar.losses import get_loss

ROWS, MODELS = 24_000, 5
KINDS = (
    *("values", "classes", "poisson", "values", "classes", "gamma", "values", "classes"),
    *("tweedie(1.5)", "classes", "values", "pinball(0.9)"),
)
TUNING, HELD_OUT = (*range(36), *range(48, 62), *range(66, 74)), (*range(36, 48), *range(62, 66))
FIRST_SPECIAL, FIRST_PENALISED = 48, 66
"""From the first, worlds have groups or many weak features; from the second, stiff models."""


def world(seed):
    """Return the world of a seed. One in seven has no signal."""
    rng = np.random.default_rng([2027, seed])
    if seed >= FIRST_PENALISED:
        return _penalised(rng, f"random_{seed}", classify=seed % 4 == 0)
    if seed >= FIRST_SPECIAL:
        return (_wide if seed % 2 else _grouped)(rng, f"random_{seed}")
    X, kind = _inputs(rng), KINDS[seed % len(KINDS)]
    explained = 0 if seed % 7 == 3 else rng.beta(1.3, 1.1) * 0.97
    ratio = np.sqrt(explained / (1 - explained))
    if kind == "classes":
        y, best = _classes(rng, X, ratio)
    elif kind == "values" or get_loss(kind).objective.quantile:
        y, best = _values(rng, X, ratio, kind)
    else:
        y, best = _amounts(rng, X, min(ratio, 2) / 2, kind)
    if kind in ("values", "classes"):
        models = families("regression" if kind == "values" else "classification", X.shape[1])
        models = {str(name): models[name] for name in rng.permutation(list(models))[:MODELS]}
    else:
        models = _trained_for(get_loss(kind).objective)
    return Problem(f"random_{seed}", "world", X, X, y, best, models)


def _grouped(rng, name):
    """Some features belong to the group, as does a hidden effect: noise, in a new group."""
    size, X = rng.choice([5, 10, 20, 25]), _inputs(rng)[:, :12]
    first = np.arange(ROWS) // size * size
    X[:, 1::2] = X[first, 1::2]
    mean = _function(rng, X)
    y = mean + rng.uniform(0.3, 1) * rng.normal(size=ROWS)[first] + 0.5 * rng.normal(size=ROWS)
    models = families("regression", X.shape[1])
    models = {key: models[key] for key in ("linear", "knn", "short tree", "forest", "boosting")}
    return Problem(name, "world", X, X, y, {"squared": mean}, models, int(size))


def _penalised(rng, name, classify):
    """Ordinary inputs, under linear models whose fixed penalties run from mild to crushing."""
    X, ratio = _inputs(rng), rng.uniform(0.7, 2.5)
    y, best = _classes(rng, X, ratio) if classify else _values(rng, X, ratio, "values")
    models = {
        f"alpha={alpha}": LogisticRegression(C=4 / alpha) if classify else Ridge(alpha)
        for alpha in (100, 1000, 3000, 10_000)
    }
    loss = next(iter(best))
    return Problem(name, "world", X, X, y, {loss: best[loss]}, models)


def _wide(rng, name):
    """Word counts or an embedding, under fixed penalties whose bias fades as the rows grow."""
    if rng.random() < 0.6:
        words, y = rng.choice([500, 2000]), rng.integers(2, size=ROWS)
        leaning = rng.normal(0, rng.uniform(0.15, 0.35), words)
        rates = softmax(np.outer([-1, 1], leaning) - np.log(np.arange(words) + 10), axis=1)
        drawn = np.where(y[:, None], *(rng.choice(words, (ROWS, 30), p=p) for p in rates[::-1]))
        X = sparse.csr_matrix((np.ones(drawn.size), drawn.ravel(), np.arange(ROWS + 1) * 30))
        X.sum_duplicates()
        chances = softmax(X @ np.log(rates).T, axis=1)
        X = TfidfTransformer().fit_transform(X)
    else:
        X = normalize(rng.normal(size=(ROWS, 96)) / np.sqrt(1 + np.arange(96) / 8))
        scores = scale(X @ rng.normal(size=(96, rng.choice([2, 4]))))
        chances = softmax(rng.uniform(1, 3) * scores, axis=1)
        y = (rng.random((ROWS, 1)) > chances.cumsum(axis=1)[:, :-1]).sum(axis=1)
    models = {f"C={C}": LogisticRegression(C=C) for C in (0.1, 1, 30)}
    return Problem(name, "world", X, X, y, dict.fromkeys(("brier", "zero_one"), chances), models)


def _inputs(rng):
    columns = int(np.exp(rng.uniform(np.log(2), np.log(40))))
    X = rng.normal(size=(ROWS, columns)) + rng.choice([0, 0.5, 1]) * rng.normal(size=(ROWS, 1))
    shapes = [lambda x: x, stats.norm.cdf, lambda x: np.exp(x / 2), lambda x: x > 0.5, np.round]
    odds = rng.dirichlet([2, 2, 0.5, 0.5, 0.5])
    return scale(np.column_stack([shapes[rng.choice(5, p=odds)](x) for x in X.T]).astype(float))


def _function(rng, X):
    """Return a standardised sum of terms whose sizes fade."""

    def column():
        return np.clip(X[:, rng.integers(min(X.shape[1], 12))], -3, 3)

    def direction():
        return scale(X @ (rng.normal(size=X.shape[1]) / (1 + np.arange(X.shape[1]) / 4)))

    terms = [
        direction,
        lambda: np.sin(rng.uniform(0.8, 2.5) * column() + rng.uniform(0, 6)),
        lambda: (column() > rng.normal(0, 0.5)) * (1.0 + (column() > 0)),
        lambda: column() * np.tanh(column()),
        lambda: np.tanh(2 * direction() + rng.normal()),
        lambda: np.exp(-((column() - rng.normal()) ** 2) - (column() - rng.normal()) ** 2),
    ]
    odds, count = rng.dirichlet([1, 0.5, 0.5, 0.4, 0.4, 0.3]), rng.choice([1, 3, 6, 15])
    return scale(sum(scale(terms[rng.choice(6, p=odds)]()) / (1 + k / 3) for k in range(count)))


def _classes(rng, X, ratio):
    classes = rng.choice([2, 2, 2, 3, 5])
    scores = np.column_stack([1.5 * ratio * _function(rng, X) for _ in range(classes)])
    scores[:, 0] += rng.choice([0, 0, 1.5, 3]) * (classes == 2)
    chances = softmax(scores, axis=1)
    y = (rng.random((ROWS, 1)) > chances.cumsum(axis=1)[:, :-1]).sum(axis=1)
    return y, dict.fromkeys(("brier", "zero_one", "log"), chances)


def _values(rng, X, ratio, kind):
    mean = ratio * _function(rng, X) / np.hypot(ratio, 1)
    spread = np.exp(rng.choice([0, 0.4]) * np.clip(X[:, 0], -2, 2)) / np.hypot(ratio, 1)
    noise = stats.t(rng.choice([4.5, 8, 200, 200]))
    y = mean + spread * noise.rvs(ROWS, random_state=rng)
    if kind == "values":
        return y, {"squared": mean, "absolute": mean}
    return y, {kind: mean + spread * noise.ppf(get_loss(kind).objective.quantile)}


def _amounts(rng, X, strength, kind):
    mean = np.exp(rng.uniform(-1, 1.5) + strength * np.clip(_function(rng, X), -3, 3))
    power = get_loss(kind).objective.power
    if power == 1:
        return rng.poisson(mean).astype(float), {kind: mean}
    # A Poisson number of exponential amounts has a Tweedie distribution of power 1.5.
    shape = np.full(ROWS, 2.0) if power == 2 else np.sqrt(mean)
    return rng.gamma(shape if power == 2 else rng.poisson(shape), mean / shape), {kind: mean}


def _trained_for(objective):
    if objective.quantile:
        goal = {"objective": "quantile", "alpha": objective.quantile}
    else:
        name = {1: "poisson", 2: "gamma"}.get(objective.power, "tweedie")
        goal = {"objective": name} | ({"tweedie_variance_power": 1.5} if name == "tweedie" else {})
    settings = {
        "stumps": {"n_estimators": 10, "num_leaves": 2},
        "boosting": {"n_estimators": 50, "num_leaves": 6},
        "eager boosting": {"n_estimators": 50, "learning_rate": 0.3, "min_child_samples": 5},
    }
    models = {k: LGBMRegressor(verbose=-1, n_jobs=1, **goal, **s) for k, s in settings.items()}
    if not objective.quantile:
        models["linear"] = TweedieRegressor(power=objective.power, alpha=1e-4)
    return models
