"""Worlds whose rows are not independent: patients measured repeatedly, and series in time."""

import warnings

import numpy as np
import pandas as pd
from sklearn.base import clone

import biasvar as bv
from benchmarks.scorecard.cases import families
from benchmarks.scorecard.scoring import score

ROWS, FITS, SAMPLES = 1000, 20, 3
FAMILIES = ("linear", "knn", "tree", "short tree", "forest", "boosting")


def signal(X):
    return X[:, 0] + np.sin(2 * X[:, 1]) + 0.5 * X[:, 2]


def grouped(size, effect):
    """Two features belong to the group, as does a hidden effect: noise, in a new group."""

    def draw(rng, rows, later=False):
        groups = np.arange(rows) // (1 if later else size)
        X = np.hstack([rng.normal(size=(rows, 2)), rng.normal(size=(rows, 2))[groups]])
        y = signal(X) + effect * rng.normal(size=rows)[groups] + 0.5 * rng.normal(size=rows)
        return X, y, signal(X), {"groups": groups}

    return draw, 0.25 + effect**2


def in_time(drift):
    """One effect grows with time. The truth is the error in the period that follows the rows."""

    def draw(rng, rows, later=False):
        time = 1 + 0.06 * rng.random(rows) if later else np.arange(rows) / rows
        X = rng.normal(size=(rows, 4))
        mean = signal(X) + drift * time * X[:, 3]
        return X, mean + 0.6 * rng.normal(size=rows), mean, {"time": time}

    return draw, 0.36


WORLDS = {
    "100 groups of 10": grouped(10, 0.5),
    "40 groups of 25": grouped(25, 0.8),
    "steady series": in_time(0),
    "drifting series": in_time(1.5),
}


def run(name):
    warnings.simplefilter("ignore")
    draw, noise = WORLDS[name]
    rng = np.random.default_rng(0)
    X_test, _, mean, _ = draw(rng, 4000, later=True)
    histories = [draw(rng, ROWS) for _ in range(FITS)]
    samples = [draw(rng, ROWS) for _ in range(SAMPLES)]
    floors = [bv.noise_floor(X, y, n_jobs=1, **options) for X, y, _, options in samples]
    found = []
    for family in FAMILIES:
        model = families("regression", 4)[family]
        if "random_state" in model.get_params():
            model.set_params(random_state=0)
        fits = np.array([clone(model).fit(X, y).predict(X_test) for X, y, *_ in histories])
        variance, excess = fits.var(axis=0, ddof=1).mean(), np.mean((fits - mean) ** 2)
        bias = max(excess - variance, 0)
        true = bv.lab.TrueParts(
            "squared", ROWS, noise + excess, noise, bias, variance, noise + mean.var()
        )
        for (X, y, _, options), floor in zip(samples, floors, strict=True):
            report = bv.diagnose(model, X, y, noise=floor, n_jobs=1, **options)
            found.append({"world": name, "family": family} | score(report, true))
    return pd.DataFrame(found)
