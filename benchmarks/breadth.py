"""Times every public function and command, small and large: ``python -m benchmarks.breadth``.

The table is scikit-learn's `make_classification` with 20 columns and a column of words, which no
tuning has used. The yardstick is one 5-fold `cross_validate` of the same model, a decision tree.
"""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.model_selection import cross_validate

import biasvar as bv
from benchmarks.timing import best_time, markdown_header, markdown_row

SIZES = (500, 50_000)


def python(*arguments):
    return partial(subprocess.run, [sys.executable, *arguments], check=True, capture_output=True)


def command(line):
    return python("-m", "biasvar", *line.split())


def jobs(rows, folder):
    values, y = make_classification(rows, n_informative=8, flip_y=0.1, random_state=1)
    X = pd.DataFrame(values.round(4)).add_prefix("x")
    X["kind"] = np.array(list("abcdef"))[np.argsort(values[:, 0]) % 6]
    table, log = folder / "table.csv", folder / "log.csv"
    X.assign(y=y).to_csv(table, index=False)
    steps = np.arange(1, rows // 5)
    pd.DataFrame({"loss": 1 / steps, "val_loss": 1 / steps + steps / rows}).to_csv(log, index=False)
    tree, linear, boosting = (
        bv.named_model(n, "classification") for n in ("tree", "linear", "boosting")
    )
    report = bv.diagnose(tree, X, y)
    cut = rows * 4 // 5
    train, validation = (X[:cut], y[:cut]), (X[cut:], y[cut:])
    fitted = clone(tree).fit(*train)
    stored = np.random.default_rng(0).random((20, rows))
    on_table = f"{table} --target y --model tree"
    return {
        "`cross_validate` (yardstick)": lambda: cross_validate(tree, X, y),
        "`decompose`": lambda: bv.decompose(tree, X, y),
        "`decompose_predictions`, 20 fits": lambda: bv.decompose_predictions(stored, y),
        "`learning_curve`": lambda: bv.learning_curve(tree, X, y),
        "`complexity_curve`": lambda: bv.complexity_curve(tree, X, y),
        "`noise_floor`": lambda: bv.noise_floor(X, y),
        "`diagnose`": lambda: bv.diagnose(tree, X, y),
        "`compare`, with a linear model": lambda: bv.compare({"a": tree, "b": linear}, X, y),
        "`diagnose`, with a metric": lambda: bv.diagnose(tree, X, y, metric="roc_auc"),
        "`diagnose_fitted`": lambda: bv.diagnose_fitted(fitted, train=train, validation=validation),
        "`improve`": lambda: bv.improve(tree, X, y),
        "`training_curve` of boosting": lambda: bv.training_curve(boosting, X, y),
        "`training_curve` of a log, a line for 5 rows": lambda: bv.training_curve(log),
        "`split`": lambda: bv.split(X, y),
        "`error_ladder`": lambda: bv.error_ladder(floor=0.01, train=0.02, dev=0.1),
        "`read_table`": lambda: bv.read_table(table),
        "`chart`, saved as SVG": lambda: bv.chart(report).save(folder / "chart.svg"),
        "`Report.save`, HTML": lambda: report.save(folder / "report.html"),
        "`Report.save` and `load`, JSON": lambda: (
            report.save(folder / "report.json"),
            bv.Report.load(folder / "report.json"),
        ),
        "`biasvar diagnose --quick`": command(f"diagnose {on_table} --quick"),
        "`biasvar diagnose --out report.html`": command(
            f"diagnose {on_table} --out {folder}/r.html"
        ),
        "`biasvar curve`": command(f"curve {on_table}"),
        "`biasvar compare`": command(f"compare {on_table} --model linear"),
        "`biasvar log`": command(f"log {log}"),
    }


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        times = [{job: best_time(run) for job, run in jobs(rows, folder).items()} for rows in SIZES]
        print(markdown_header(["Seconds", *(f"{rows:,} rows" for rows in SIZES)]))
        for job in times[0]:
            print(markdown_row([job, *(f"{column[job]:.3f}" for column in times)]))
        yardstick = best_time(python("-c", "import sklearn.ensemble"), patience=3)
        print(f"\n{markdown_header(['Command', 'Seconds', 'Times `import sklearn.ensemble`'])}")
        lines = [
            "--help",
            "ladder --floor 0.01 --train 0.02 --dev 0.1",
            "demo",
            "demo --out",
            "lab --out",
        ]
        for line in lines:
            run = command(line.replace("--out", f"--out {folder}/page.html"))
            seconds = best_time(run, patience=6)
            print(
                markdown_row([f"`biasvar {line}`", f"{seconds:.2f}", f"{seconds / yardstick:.1f}"])
            )


if __name__ == "__main__":
    main()
