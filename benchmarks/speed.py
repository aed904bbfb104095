"""`decompose` against mlxtend and `diagnose` against skore: ``python -m benchmarks.speed``.

The data are Friedman's first function with 20 columns. Every model has scikit-learn's defaults,
except that the forest has 20 trees, which keeps mlxtend's 200 fits to minutes. Workers are
started before the clock, for both sides.
"""

import argparse
import contextlib
import io
import warnings
from functools import partial
from statistics import geometric_mean

import skore
from mlxtend.evaluate import bias_variance_decomp
from sklearn import datasets, ensemble, linear_model, neighbors, tree
from sklearn.base import clone
from sklearn.model_selection import train_test_split

import biasvar as bv
from benchmarks.sweeps import start_workers
from benchmarks.timing import best_time, markdown_header, markdown_row

MODELS = {
    "ridge": linear_model.Ridge(),
    "tree": tree.DecisionTreeRegressor(),
    "k-NN": neighbors.KNeighborsRegressor(),
    "forest": ensemble.RandomForestRegressor(20),
    "boosting": ensemble.HistGradientBoostingRegressor(),
}
LARGEST_FOR_PEER = 10_000


def mlxtend(model, X, y):
    X, X_test, y, y_test = train_test_split(X, y, test_size=0.3, random_state=0)
    bias_variance_decomp(clone(model), X, y, X_test, y_test, loss="mse")


def skore_checks(model, X, y):
    with contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings(action="ignore"):
        skore.evaluate(model, X, y, splitter=5, n_jobs=2).checks.summarize()


JOBS = {
    "decompose": (bv.decompose, mlxtend, list(MODELS)),
    "diagnose": (bv.diagnose, skore_checks, ["ridge", "forest", "boosting"]),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--rows", type=int, nargs="+", default=[10_000])
    parser.add_argument("--only", nargs="+", choices=JOBS, default=list(JOBS))
    given = parser.parse_args()
    print(markdown_header(["Job", "Model", "Rows", "biasvar (s)", "Peer (s)", "Ratio"]))
    for rows in given.rows:
        X, y = datasets.make_friedman1(rows, 20, noise=1.0, random_state=0)
        for job in given.only:
            ours, peer, names = JOBS[job]
            ratios = []
            for name in names:
                start_workers()
                mine, against = best_time(partial(ours, MODELS[name], X, y), patience=4), ["", ""]
                if rows <= LARGEST_FOR_PEER or name == "ridge":
                    theirs = best_time(partial(peer, MODELS[name], X, y), patience=4)
                    ratios.append(theirs / mine)
                    against = [f"{theirs:.2f}", f"{theirs / mine:.1f}"]
                print(markdown_row([job, name, rows, f"{mine:.3f}", *against]), flush=True)
            if len(ratios) == len(names):
                mean = f"{geometric_mean(ratios):.1f}"
                print(markdown_row([job, "geometric mean", rows, "", "", mean]), flush=True)


if __name__ == "__main__":
    main()
