"""Measures how often the interval of a paired difference holds the true difference.

    python -m benchmarks.paired --samples 40

Every two of eight models are compared by five-fold cross-validation, on many samples of simulated
worlds. There are two truths, both from fresh rows: the difference expected over all samples, and
that between one pair of fits on this sample.
"""

import argparse
from itertools import combinations

import numpy as np
from sklearn import config_context, linear_model, neighbors, tree

from benchmarks.timing import markdown_header, markdown_row
from biasvar import lab
from biasvar.resampling.bootstrap import TRAINING_ALLOWANCE, Resampler, make_buckets

WIDENINGS = (1.0, TRAINING_ALLOWANCE, 2**0.5)
CASES = (
    ("sine", 300),
    ("friedman", 300),
    ("friedman", 1500),
    ("twonorm", 500),
    ("faint_linear", 600),
)
MODELS = [
    *(linear_model.Ridge(alpha) for alpha in (0.1, 10)),
    *(neighbors.KNeighborsRegressor(k) for k in (3, 10, 20)),
    *(tree.DecisionTreeRegressor(min_samples_leaf=leaf, random_state=0) for leaf in (1, 8, 20)),
]
FRESH_ROWS = 4000


def one_sample(world, rows, seed):
    """Return draws of each model's cross-validated error, and the true error of its last fit."""
    X, y = world.sample(rows + FRESH_ROWS, random_state=seed)
    own, fresh = np.arange(rows), np.arange(rows, len(y))
    resampler = Resampler(make_buckets(own, None, seed), None, seed)
    draws, truths = [], []
    for model in MODELS:
        predictions = np.zeros(rows)
        for fold in range(5):
            train, test = own[own % 5 != fold], own[own % 5 == fold]
            predictions[test] = model.fit(X[train], y[train]).predict(X[test])
        draws.append(resampler.mean(own, (predictions - y[own]) ** 2))
        truths.append(np.mean((model.predict(X[fresh]) - y[fresh]) ** 2))
    return draws, truths


def coverage(world, rows, samples):
    """Return the share of intervals that hold each truth, for each widening."""
    found = [one_sample(world, rows, seed) for seed in range(samples)]
    draws, truths = (np.array(part) for part in zip(*found, strict=True))
    first, second = np.array(list(combinations(range(len(MODELS)), 2))).T
    gaps, true = draws[:, first] - draws[:, second], truths[:, first] - truths[:, second]
    low, high = np.quantile(gaps[..., 1:], [0.05, 0.95], axis=-1) - gaps[..., 0]
    misses = (true.mean(axis=0) - gaps[..., 0], true - gaps[..., 0])
    return [np.mean((w * low <= miss) & (miss <= w * high)) for miss in misses for w in WIDENINGS]


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--samples", type=int, default=40)
    samples = parser.parse_args().samples
    names = [f"{truth}, x{w:.2f}" for truth in ("Expected", "One fit") for w in WIDENINGS]
    print(markdown_header(["World", "Rows", *names]))
    table = []
    with config_context(assume_finite=True, skip_parameter_validation=True):
        for name, rows in CASES:
            table.append(coverage(lab.world(name), rows, samples))
            print(markdown_row([name, rows, *(f"{share:.0%}" for share in table[-1])]), flush=True)
    print(markdown_row(["mean", "", *(f"{share:.1%}" for share in np.mean(table, axis=0))]))


if __name__ == "__main__":
    main()
