"""Times `complexity_curve` against scikit-learn's `validation_curve`.

    python -m benchmarks.sweeps --rows 2000

Both get the same five folds, and both score every training and validation row. The peer's time is
the better of one core and all cores; its workers are started beforehand, and so are ours. The
cost of a sweep is also given in cross-validations of its last value, the dearest one for ensembles.
"""

import argparse
import time
from functools import partial
from importlib.util import find_spec
from statistics import geometric_mean

import numpy as np
from sklearn import base, datasets, ensemble, linear_model, model_selection, neighbors, tree

import biasvar as bv
from benchmarks.timing import best_time, markdown_header, markdown_row

COLUMNS = 20
WARM_UPS = 8
SLOW_PEER = 1.0
"""Seconds on all cores, beyond which one core cannot be faster and is not timed."""

SWEEPS = {
    "ridge": (linear_model.Ridge(), "alpha", np.logspace(-3, 5, 30)),
    "lasso": (linear_model.Lasso(), "alpha", np.logspace(-4, 0, 30)),
    "k-NN": (neighbors.KNeighborsRegressor(), "n_neighbors", range(1, 40, 2)),
    "tree depth": (tree.DecisionTreeRegressor(random_state=0), "max_depth", range(1, 21)),
    "forest depth": (
        ensemble.RandomForestRegressor(10, max_features=0.3, random_state=0),
        "max_depth",
        range(2, 21, 2),
    ),
    "forest size": (
        ensemble.RandomForestRegressor(max_features=0.3, random_state=0),
        "n_estimators",
        range(2, 21, 2),
    ),
    "boosting rounds": (
        ensemble.HistGradientBoostingRegressor(early_stopping=False),
        "max_iter",
        range(5, 51, 5),
    ),
}
if find_spec("lightgbm"):
    from lightgbm import LGBMRegressor

    SWEEPS["LightGBM rounds"] = (
        LGBMRegressor(verbose=-1, n_jobs=1),
        "n_estimators",
        range(5, 51, 5),
    )
if find_spec("catboost"):
    from catboost import CatBoostRegressor

    QUIET = {"verbose": 0, "thread_count": 1, "allow_writing_files": False}
    SWEEPS["CatBoost rounds"] = (
        CatBoostRegressor(learning_rate=0.1, random_seed=0, **QUIET),
        "iterations",
        range(5, 51, 5),
    )
NO_PATH = (tree.DecisionTreeRegressor(random_state=0), "min_samples_leaf", range(50, 0, -5))


def times(sweep, X, y, *, one_core):
    """Return our seconds, the peer's, one cross-validation's, and the curves' largest gap."""
    model, param, values = sweep[0], sweep[1], list(sweep[2])
    folds = list(model_selection.KFold(5, shuffle=True, random_state=0).split(X))
    timed = partial(
        best_time, patience=1.0, clock=time.process_time if one_core else time.perf_counter
    )
    curves = {}

    def ours():
        n_jobs = 1 if one_core else None
        found = bv.complexity_curve(
            model, X, y, param, values, folds, n_jobs=n_jobs, progress=False
        )
        curves["ours"] = found.validation

    def peer(n_jobs):
        _, scores = model_selection.validation_curve(
            model, X, y, param_name=param, param_range=values, cv=folds,
            scoring="neg_mean_squared_error", n_jobs=n_jobs,
        )  # fmt: skip
        curves["peer"] = -scores.mean(axis=1)

    def cross_validation(n_jobs):
        last = base.clone(model).set_params(**{param: values[-1]})
        model_selection.cross_validate(last, X, y, cv=folds, n_jobs=n_jobs)

    def at_its_best(job):
        seconds = timed(partial(job, 1 if one_core else -1))
        return seconds if one_core or seconds > SLOW_PEER else min(seconds, timed(partial(job, 1)))

    seconds = timed(ours), at_its_best(peer), at_its_best(cross_validation)
    return *seconds, np.abs(curves["ours"] / curves["peer"] - 1).max()


def start_workers():
    """biasvar starts a worker only once its threads have spent some time waiting for each other."""
    X, y = datasets.make_friedman1(2000, COLUMNS, noise=1.0, random_state=1)
    model, param, values = SWEEPS["boosting rounds"]
    model_selection.cross_val_score(model, X, y, n_jobs=-1)
    for _ in range(WARM_UPS):
        bv.complexity_curve(model, X, y, param, values, progress=False)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--rows", type=int, nargs="+", default=[2000])
    parser.add_argument("--only", nargs="+", choices=[*SWEEPS, "no path"])
    parser.add_argument("--one-core", action="store_true", help="compare CPU time with n_jobs=1")
    args = parser.parse_args()
    if not args.one_core:
        start_workers()
    names = ["Sweep", "Rows", "Values", "biasvar (s)", "Peer (s)", "Ratio", "CVs", "Largest gap"]
    print(markdown_header(names))
    for rows in args.rows:
        X, y = datasets.make_friedman1(rows, COLUMNS, noise=1.0, random_state=0)
        ratios = []
        for name, sweep in (SWEEPS | {"no path": NO_PATH}).items():
            if args.only and name not in args.only:
                continue
            ours, peer, one, gap = times(sweep, X, y, one_core=args.one_core)
            figures = [f"{ours:.3f}", f"{peer:.3f}", f"{peer / ours:.1f}", f"{ours / one:.1f}"]
            print(markdown_row([name, rows, len(sweep[2]), *figures, f"{gap:.2%}"]), flush=True)
            if name in SWEEPS:
                ratios.append(peer / ours)
        if len(ratios) == len(SWEEPS):
            mean = f"{geometric_mean(ratios):.1f}"
            print(markdown_row(["geometric mean of paths", rows, "", "", "", mean, "", ""]))


if __name__ == "__main__":
    main()
