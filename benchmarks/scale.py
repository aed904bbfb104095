"""Time, memory and verdicts on large tables: ``python -m benchmarks.scale``. Needs psutil.

Each job runs in a process of its own. Memory is the peak over that process and its workers.
"""

import json
import subprocess
import sys
import time

import numpy as np
import psutil
from scipy import sparse
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import cross_validate

import biasvar as bv

MODELS = {
    "ridge": Ridge(),
    "boosting": HistGradientBoostingRegressor(),
    "logistic": LogisticRegression(),
}


def long_table(rows):
    """Noise 1. Ridge misses terms worth 1.25, so it underfits; boosting misses little."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((rows, 50))
    mean = (
        X[:, :5].sum(axis=1) / 2
        + 1.2 * np.sin(2.5 * X[:, 5])
        + 0.73 * np.sign(X[:, 6]) * (X[:, 7] > 0) * 1.4
    )
    return X, mean + rng.standard_normal(rows)


def many_classes():
    """Round clouds, for which logistic regression is the right model."""
    rng = np.random.default_rng(0)
    y = rng.integers(100, size=50_000)
    return 0.7 * rng.standard_normal((100, 20))[y] + rng.standard_normal((len(y), 20)), y


def wide():
    """Ten of 5,000 columns matter, so ridge on 4,000 rows overfits."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((4000, 5000))
    return X, X[:, :10].sum(axis=1) / 2 + rng.standard_normal(len(X))


def wide_sparse():
    """Twenty common columns of 100,000 matter; ridge spends its variance on the rare ones."""
    rng = np.random.default_rng(0)
    common = sparse.random_array((50_000, 20), density=0.3, rng=rng)
    X = sparse.hstack(
        [common, sparse.random_array((50_000, 99_980), density=5e-4, rng=rng)]
    ).tocsr()
    return X, 2 * common.sum(axis=1) + rng.standard_normal(50_000)


TABLES = {
    "100,000 x 50": lambda: long_table(100_000),
    "1,000,000 x 50": lambda: long_table(1_000_000),
    "50,000 x 20, 100 classes": many_classes,
    "4,000 x 5,000": wide,
    "50,000 x 100,000 sparse": wide_sparse,
}
JOBS = [
    *(
        (table, model)
        for table in list(TABLES)[:2]
        for model in ("cross_validate", "ridge", "boosting")
    ),
    *zip(list(TABLES)[2:], ("logistic", "ridge", "ridge"), strict=True),
]


def work(table, model):
    X, y = TABLES[table]()
    start, answer = time.perf_counter(), ""
    if model == "cross_validate":
        cross_validate(MODELS["boosting"], X, y)
    else:
        report = bv.diagnose(MODELS[model], X, y)
        parts = ", ".join(
            f"{p} {getattr(report, p).value:.3g}" for p in ("noise", "bias", "variance")
        )
        answer = f"{report.verdict}: {parts}"
    size = X.data.nbytes + X.indices.nbytes if sparse.issparse(X) else X.nbytes
    print(json.dumps([time.perf_counter() - start, size, answer]))


def watch(table, model):
    command = [sys.executable, "-m", "benchmarks.scale", table, model]
    peak = 0
    with psutil.Popen(command, stdout=subprocess.PIPE) as job:
        while job.poll() is None:
            try:
                peak = max(peak, sum(p.memory_info().rss for p in [job, *job.children(True)]))
            except psutil.NoSuchProcess:
                continue
            time.sleep(0.05)
        return (*json.loads(job.stdout.read()), peak)


if __name__ == "__main__":
    if len(sys.argv) == 3:
        work(*sys.argv[1:])
        sys.exit()
    print("| Table | Job | Seconds | Table, GB | Peak, GB | Answer |\n|---|---|---|---|---|---|")
    for table, model in JOBS:
        seconds, size, answer, peak = watch(table, model)
        figures = f"{seconds:.1f} | {size / 1e9:.2f} | {peak / 1e9:.2f}"
        print(f"| {table} | {model} | {figures} | {answer} |", flush=True)
