"""Processor time of `read_table` on large clean files, as a ratio to `pandas.read_csv`.

python -m benchmarks.reading [ROWS]
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

from biasvar import read_table

REPEATS = 3


def tables(rows: int) -> dict[str, dict]:
    rng = np.random.default_rng(0)
    numbers = {f"x{i}": rng.normal(size=rows).round(6) for i in range(50)}
    counts = {f"n{i}": rng.integers(0, 1000, rows) for i in range(10)}
    towns = np.array(["Leeds", "York", "Hull", "Bath", "Ely"])
    labels = {f"c{i}": rng.choice(towns, rows) for i in range(10)}
    return {
        "50 columns of decimals": numbers,
        "10 each of decimals, counts and labels": dict([*numbers.items()][:10]) | counts | labels,
    }


def seconds(read, path: Path) -> tuple[float, pd.DataFrame]:
    start = time.process_time()
    frame = read(path)
    return time.process_time() - start, frame


def main(rows: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        for name, columns in tables(rows).items():
            csv.write_csv(pa.table(columns), path, csv.WriteOptions(quoting_style="none"))
            ours = theirs = np.inf
            for _ in range(REPEATS):
                took, expected = seconds(pd.read_csv, path)
                theirs = min(theirs, took)
                took, frame = seconds(read_table, path)
                ours = min(ours, took)
            pd.testing.assert_frame_equal(frame, expected)
            print(
                f"{rows:,} rows, {name} ({path.stat().st_size / 1e6:.0f} MB): "
                f"read_table {ours:.2f} s, read_csv {theirs:.2f} s, ratio {ours / theirs:.2f}"
            )


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000)
