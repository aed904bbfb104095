"""Measures how often each finding detects its planted fault, and how often it cries wolf.

python -m benchmarks.findings [--trials 25] [--seed 1] [--only CODE ...]
python -m benchmarks.findings --tables FOLDER    # lists the findings on real tables
"""

import argparse
import json
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.faults import FAULTS
from biasvar import diagnose, named_model

TABLE_ROWS = 3000


def fires(code, planted, seed, trial):
    rng = np.random.default_rng([seed, trial, planted, *code.encode()])
    report = diagnose(**FAULTS[code](rng, planted), n_jobs=1, progress=False)
    # Stray values that are wild enough to decide the figures are reported as such.
    wanted = {code, "wild-values"} if code == "label-noise" else {code}
    return any(finding.code in wanted for finding in report.findings)


def on_faults(codes, trials, seed):
    print("| Finding | Detected | False alarms |\n|---|---|---|")
    for code in codes:
        hits, alarms = (
            sum(fires(code, planted, seed, trial) for trial in range(trials))
            for planted in (True, False)
        )
        print(f"| `{code}` | {hits} of {trials} | {alarms} of {trials} |", flush=True)


def on_tables(folder, model, seed):
    """Group and time columns stay among the features, as they would for an unwary user."""
    for name, about in json.loads((folder / "index.json").read_text()).items():
        X = pd.read_parquet(folder / f"{name}.parquet")
        X = X.sample(min(len(X), TABLE_ROWS), random_state=seed).sort_index()
        if about["task"] == "classification":
            X = X[X.duplicated(about["target"], keep=False)]
        y = X.pop(about["target"])
        report = diagnose(named_model(model, about["task"]), X, y, n_jobs=1, progress=False)
        print(f"{name}: {report.verdict}", flush=True)
        for finding in report.findings:
            print(f"  {finding.code}: {finding.message}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=25)
    parser.add_argument("--seed", type=int, default=1, help="thresholds were chosen on seed 0")
    parser.add_argument("--only", nargs="+", choices=FAULTS, default=list(FAULTS))
    parser.add_argument("--tables", type=Path, help="a folder of Parquet files with index.json")
    parser.add_argument("--model", default="linear", help="the model for --tables")
    options = parser.parse_args()
    if options.tables:
        on_tables(options.tables, options.model, options.seed)
    else:
        on_faults(options.only, options.trials, options.seed)


if __name__ == "__main__":
    main()
