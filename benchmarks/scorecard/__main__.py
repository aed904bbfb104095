"""Prints the scorecard as Markdown: ``python -m benchmarks.scorecard [--data FOLDER]``."""

import argparse
from functools import partial
from pathlib import Path

import pandas as pd
from joblib import Parallel, delayed

from benchmarks.scorecard import cases, curves, dependent, random_worlds, scoring, tables
from benchmarks.scorecard.problem import CACHE, FITS

FIGURES = ["right", "confidence", "variance miss", "bias miss"]
FIGURES += [f"{part} covered" for part in scoring.PARTS]
FORECAST = ["forecast miss", "no-change miss", "forecast covered"]
VERDICT_PEERS = ["skore", "skore with its tip", "gap rule"]
SECTIONS = ("tables", "exact", "worlds", "random", "fitted", "dependent", "curves")


def show(title, frame):
    def cell(column, value):
        if column == "cases":
            return f"{value:,.0f}"
        if "miss" in column or "ratio" in column:
            return f"{value:.4f}" if "rate" in column else f"{value:.3f}"
        return f"{value:.1%}"

    print(f"\n### {title}\n\n| | {' | '.join(frame.columns)} |\n|{'---|' * (frame.shape[1] + 1)}")
    for label, row in frame.iterrows():
        print(f"| {label} | {' | '.join(cell(*pair) for pair in row.items())} |", flush=True)


def means(frame, columns, *keys):
    """Return the means of all the cases, then of those that share each value of each key."""
    groups = {"all": frame}
    for key in keys:
        groups |= {f"{v:,} rows" if key == "rows" else v: part for v, part in frame.groupby(key)}
    rows = {k: {"cases": len(g), **g[columns].astype(float).mean()} for k, g in groups.items()}
    return pd.DataFrame(rows).T


def gather(function, tasks):
    return pd.concat(Parallel(-1)(delayed(function)(*task) for task in tasks), ignore_index=True)


def score_all(title, makers, sizes, samples, with_peers=False):
    frame = gather(scoring.run, [(make, sizes, samples, with_peers) for make in makers])
    frame.to_csv(CACHE / f"{title}.csv", index=False)
    show(title, means(frame, FIGURES, "loss"))
    default = frame[frame["loss"].isin(["squared", "brier"])]
    show(f"{title}: squared and Brier loss", means(default, FIGURES, "rows"))
    if "forecast miss" in frame:
        forecasts = means(default.dropna(subset=FORECAST), FORECAST, "rows")
        forecasts["ratio"] = forecasts["forecast miss"] / forecasts["no-change miss"]
        show(f"{title}: four times the rows", forecasts)
    bins = pd.cut(frame["confidence"], [-1, 0.6, 0.75, 0.9, 0.97, 1]).astype(str)
    show(f"{title}: confidence", means(frame.assign(bin=bins), ["confidence", "right"], "bin"))
    if with_peers:
        judged = frame.dropna(subset="skore")
        show(f"{title}: peers' verdicts", means(judged, ["right", *VERDICT_PEERS], "loss"))
        misses = [f"{who}{part} miss" for part in ("variance", "bias") for who in ("", "mlxtend ")]
        show(f"{title}: peers' shares", means(frame.dropna(subset=misses), misses, "loss"))


def score_fitted(title, makers, sizes, samples):
    frame = gather(scoring.run_fitted, [(make, sizes, samples) for make in makers])
    show(title, means(frame, FIGURES, "loss", "rows"))


def lcdb(folder):
    frame = curves.run(folder)
    misses = frame.drop(columns="covered").agg(["mean", "median"]).add_suffix(", miss in rate")
    show("LCDB curves", misses.assign(cases=len(frame), covered=frame["covered"].mean()))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--data", type=Path, help="the folder of public data, for tables and curves"
    )
    parser.add_argument("--only", nargs="+", choices=SECTIONS, default=SECTIONS)
    parser.add_argument("--samples", type=int, default=1, help="samples of each problem and size")
    parser.add_argument("--rows", type=int, nargs="+", choices=FITS, default=list(FITS))
    parser.add_argument("--peers", action="store_true", help="run skore and mlxtend too")
    given = parser.parse_args()
    plan = given.rows, given.samples
    real = [partial(tables.table, given.data, name) for name in tables.HELD_OUT if given.data]
    worlds = [partial(cases.lab_world, name) for name in cases.HELD_OUT]
    if real and "tables" in given.only:
        score_all("Real tables", real, *plan, given.peers)
    if real and "exact" in given.only:
        score_all("Real columns", [partial(make, "exact") for make in real], *plan)
    if "worlds" in given.only:
        score_all("The lab's worlds", worlds, *plan, given.peers)
    if "random" in given.only:
        drawn = [partial(random_worlds.world, seed) for seed in random_worlds.HELD_OUT]
        score_all("Random worlds", drawn, *plan)
    if "fitted" in given.only:
        score_fitted("One fit, in the lab's worlds", worlds, *plan)
    if real and "fitted" in given.only:
        score_fitted("One fit, on real tables", real, *plan)
    if "dependent" in given.only:
        frame = gather(dependent.run, [(name,) for name in dependent.WORLDS])
        show("Groups and time", means(frame, FIGURES, "world"))
    if given.data and "curves" in given.only:
        lcdb(given.data)
