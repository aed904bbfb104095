"""Scores `improve` on fresh rows: in simulated worlds, or beside FLAML on real tables.

    python -m benchmarks.remedies worlds
    python -m benchmarks.remedies tables --data FOLDER

Each world is paired with some of the scorecard's models in turn, so that all of them are used.
FLAML gets as many seconds as `improve` took, the same cores, and the same loss to minimise.
"""

import argparse
import json
import time
import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.base import clone

import biasvar as bv
from benchmarks.scorecard.cases import HELD_OUT, TUNING, families
from benchmarks.timing import markdown_header, markdown_row
from biasvar import lab
from biasvar.losses import get_loss
from biasvar.models.training import TrainingSet, predict

ROWS = 1000
FRESH_ROWS = 10_000
AVOIDABLE = 0.2
TABLE_ROWS = 2000
TABLES = (
    "cpu_activity",
    "power_plant",
    "food_share",
    "teen_weight",
    "check_times",
    "earnings_1978",
    "satellite",
    "bird_strikes",
    "nursery",
    "liver_deaths",
)
"""None of these was used in developing the remedies."""


@dataclass(frozen=True)
class Case:
    """True errors of the user's model and of the best model, and what `improve` claimed."""

    before: float
    after: float
    noise: float
    gain: bv.Estimate
    seconds: float

    @property
    def removed(self):
        """The share of the avoidable error that is gone, where a fifth or more was avoidable."""
        avoidable = self.before - self.noise
        return (
            (self.before - self.after) / avoidable if avoidable >= AVOIDABLE * self.before else None
        )

    @property
    def changed(self):
        return self.gain.value != 0

    @property
    def covered(self):
        return not self.changed or self.gain.low <= self.before - self.after <= self.gain.high


def predictions(model, X, y, fresh, loss):
    classes = None if loss.output == "values" else np.unique(y)
    training = TrainingSet(X, np.asarray(y), None, classes, loss.output)
    return predict(clone(model).fit(X, y), fresh, training)


def run_case(world, model, loss, seed, options):
    X, y = world.sample(ROWS, seed)
    seeds = [name for name in model.get_params() if name.endswith("random_state")]
    model = clone(model).set_params(**dict.fromkeys(seeds, seed))
    start = time.perf_counter()
    report = bv.improve(model, X, y, loss=loss.name, progress=False, **options)
    seconds = time.perf_counter() - start
    fresh = world.inputs(np.random.default_rng([seed, 1]), FRESH_ROWS)
    targets, chances = world.outcomes(fresh, loss)

    def expected(predicted):
        return float(np.average([loss.score(t, predicted) for t in targets], weights=chances))

    before, after = (
        expected(predictions(m, X, y, fresh, loss)) for m in (model, report.best_model)
    )
    noise = expected(world.best_prediction(fresh, loss))
    return Case(before, after, noise, report.gain, seconds), report


def score_worlds(names, models_each, seed, options):
    cases = []
    for place, name in enumerate(names):
        world = lab.world(name)
        models = list(families(world.task, world.sample(2)[0].shape[1]).items())
        for turn in range(models_each):
            number = seed + place * models_each + turn
            label, model = models[number % len(models)]
            by_label = number % 3 == 0 or not hasattr(model, "predict_proba")
            classes = "zero_one" if by_label else "brier"
            loss = get_loss("squared" if world.task == "regression" else classes)
            case, report = run_case(world, model, loss, number, options)
            cases.append(case)
            best = next((remedy.title for remedy in report.remedies if remedy.chosen), "")
            removed = "" if case.removed is None else f"{case.removed:.0%}"
            true = f"{case.before - case.after:.3g}"
            cells = [name, label, loss.name, removed, case.gain, true, f"{case.seconds:.1f}", best]
            print(markdown_row(cells), flush=True)
    return cases


def summary(name, cases):
    removed = [case.removed for case in cases if case.removed is not None]
    changed = [case.covered for case in cases if case.changed]
    return [
        name,
        len(cases),
        f"{np.mean(removed):.0%} ({len(removed)} cases)" if removed else "",
        f"{np.mean([case.after <= 1.02 * case.before for case in cases]):.0%}",
        f"{np.mean([case.covered for case in cases]):.0%}",
        f"{sum(changed)} of {len(changed)}",
    ]


def read_table(folder, name):
    """Return a table's training rows, its fresh rows, and its task."""
    (path,) = folder.glob(f"*/{name}.parquet")
    about = json.loads((path.parent / "index.json").read_text())[name]
    table = pd.read_parquet(path).sample(frac=1, random_state=0).reset_index(drop=True)
    y = table.pop(about["target"])
    if about["task"] == "classification":  # FLAML cannot split a class of a few rows
        common = y.map(y.value_counts(normalize=True)).astype(float) > 0.005
        table, y = table[common], pd.Series(pd.factorize(y[common], sort=True)[0])
    words = [key for key, dtype in table.dtypes.items() if dtype.kind not in "biuf"]
    table = table.astype(dict.fromkeys(words, "category"))
    cut = min(TABLE_ROWS, len(y) * 2 // 3)
    seen, fresh = slice(cut), slice(cut, cut + FRESH_ROWS)
    y = y.to_numpy()
    return (table[seen], y[seen]), (table[fresh], y[fresh]), about["task"]


def flaml_predictions(X, y, fresh, task, seconds, n_jobs):
    from flaml import AutoML

    def brier(X_val, y_val, estimator, *_, **__):
        probabilities = estimator.predict_proba(X_val)
        return get_loss("brier").score(np.asarray(y_val), probabilities).mean(), {}

    automl = AutoML(verbose=0, seed=0, n_jobs=n_jobs or -1)
    automl.fit(
        X, y, task=task, metric="mse" if task == "regression" else brier, time_budget=seconds
    )
    return automl.predict(fresh) if task == "regression" else automl.predict_proba(fresh)


def score_table(folder, name, options):
    """Return the seconds, and the fresh errors of ridge, of our best model and of FLAML's."""
    (X, y), (fresh, truth), task = read_table(folder, name)
    loss, ridge = (
        get_loss("squared" if task == "regression" else "brier"),
        bv.named_model("ridge", task),
    )
    start = time.perf_counter()
    best = bv.improve(ridge, X, y, progress=False, **options).best_model
    seconds = time.perf_counter() - start
    found = [predictions(model, X, y, fresh, loss) for model in (ridge, best)]
    found.append(flaml_predictions(X, y, fresh, task, seconds, options["n_jobs"]))
    return seconds, [loss.score(truth, predicted).mean() for predicted in found]


def tables(args, options):
    print(markdown_header(["Table", "Seconds", "Ridge", "improve", "FLAML", "improve / FLAML"]))
    ratios = []
    for name in args.tables:
        seconds, errors = score_table(args.data, name, options)
        ratios.append(errors[1] / errors[2])
        cells = [f"{seconds:.1f}", *(f"{error:.4g}" for error in errors), f"{ratios[-1]:.3f}"]
        print(markdown_row([name, *cells]), flush=True)
    print(markdown_row(["Geometric mean", "", "", "", "", f"{stats.gmean(ratios):.3f}"]))


def worlds(args, options):
    print(markdown_header(["World", "Model", "Loss", "Removed", "Gain", "True", "Seconds", "Best"]))
    groups = {
        title: score_worlds([n for n in names if n in args.worlds], args.models, args.seed, options)
        for title, names in (("tuning", TUNING), ("held out", HELD_OUT))
    }
    groups["all"] = groups["tuning"] + groups["held out"]
    titles = ["Avoidable error removed", "At most 2% worse", "Gain covered", "Covered if changed"]
    print(f"\n{markdown_header(['Worlds', 'Cases', *titles])}")
    for title, cases in groups.items():
        if cases:
            print(markdown_row(summary(title, cases)))


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("part", choices=["worlds", "tables"])
    parser.add_argument("--data", type=Path, help="a folder of folders, each with an index.json")
    parser.add_argument("--worlds", nargs="*", default=list(lab.WORLDS))
    parser.add_argument("--tables", nargs="*", default=TABLES)
    parser.add_argument("--models", type=int, default=1, help="models for each world")
    parser.add_argument("--budget", type=float, help="the most seconds for improve; 9 on tables")
    parser.add_argument("--jobs", type=int)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    if args.part == "worlds":
        worlds(args, {"budget": args.budget, "n_jobs": args.jobs})
    elif args.data is None:
        parser.error("tables needs --data")
    else:
        tables(args, {"budget": args.budget or 9, "n_jobs": args.jobs})


if __name__ == "__main__":
    main()
