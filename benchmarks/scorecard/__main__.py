"""Prints the scorecard as Markdown: ``python -m benchmarks.scorecard [--data FOLDER]``."""

import argparse
from pathlib import Path

import pandas as pd
from joblib import Parallel, delayed

from benchmarks.scorecard import curves, dependent, tables, truth, worlds
from benchmarks.scorecard.cases import HELD_OUT, TUNING, sizes

FIGURES = ["right", "variance miss", "bias miss", *(f"{part} covered" for part in worlds.PARTS)]
VERDICT_PEERS = ["skore", "skore with its tip", "gap rule"]
SECTIONS = ("held-out", "tuning", "tiny", "dependent", "tables", "curves")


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


def simulated(title, names, samples, with_peers, sizes=sizes):
    truth.load(names, sizes)
    tasks = [
        (name, rows, seed, with_peers and seed == 0)
        for name in names
        for rows in sizes(name)[::-1]
        for seed in range(samples)
    ]
    frame = gather(worlds.run, tasks)
    show(title, means(frame, FIGURES, "loss", "rows"))
    frame["bin"] = pd.cut(frame["confidence"], [0, 0.6, 0.75, 0.9, 0.97, 1]).astype(str)
    show(f"{title}: confidence", means(frame, ["confidence", "right"], "bin"))
    if with_peers:
        judged = frame.dropna(subset="skore")
        show(f"{title}: peers' verdicts", means(judged, ["right", *VERDICT_PEERS], "loss"))
        misses = [f"{who}{part} miss" for part in ("variance", "bias") for who in ("", "mlxtend ")]
        show(f"{title}: peers' shares", means(frame.dropna(subset=misses), misses, "loss"))


def real(folder):
    tables.load(folder, tables.TUNING + tables.HELD_OUT)
    frame = gather(tables.run, [(folder, name) for name in tables.TUNING + tables.HELD_OUT])
    frame["set"] = ["held out" if name in tables.HELD_OUT else "tuning" for name in frame["table"]]
    summary = means(frame, list(frame.columns[1:-1]), "set", "table")
    summary["forecast ratio"] = summary["forecast miss"] / summary["no-change miss"]
    show("Real tables", summary)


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
    parser.add_argument("--samples", type=int, default=1, help="samples of each world and size")
    parser.add_argument("--no-peers", action="store_true")
    given = parser.parse_args()
    if "held-out" in given.only:
        simulated("Worlds kept out of tuning", HELD_OUT, given.samples, not given.no_peers)
    if "tuning" in given.only:
        simulated("Tuning worlds", TUNING, given.samples, False)
    if "tiny" in given.only:
        simulated("Kept out, at 80 rows", HELD_OUT, given.samples, False, lambda _: (80,))
    if "dependent" in given.only:
        frame = gather(dependent.run, [(name,) for name in dependent.WORLDS])
        show("Groups and time", means(frame, FIGURES, "world"))
    if given.data and "tables" in given.only:
        real(given.data)
    if given.data and "curves" in given.only:
        lcdb(given.data)
