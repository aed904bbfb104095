"""Scores `improve` on fresh rows: in simulated worlds, and beside its peers on real tables.

    python -m benchmarks.remedies --data FOLDER

Each world is paired with some of the scorecard's models in turn, so that all of them are used.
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
from sklearn import ensemble, model_selection
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

import biasvar as bv
from benchmarks.scorecard.cases import HELD_OUT, TUNING, losses, models_of
from benchmarks.timing import markdown_header, markdown_row
from biasvar import lab
from biasvar.losses import get_loss
from biasvar.models.encoder import TableEncoder
from biasvar.models.training import TrainingSet, fit_and_predict

ROWS = 1000
FRESH_ROWS = 10_000
AVOIDABLE = 0.2
TABLES = (
    "adult",
    "ames",
    "california_housing",
    "concrete",
    "credit_scoring",
    "diamonds",
    "pendigits",
    "spambase",
)
SEARCH_SPACE = {
    "learning_rate": stats.loguniform(0.02, 0.3),
    "max_iter": stats.randint(50, 400),
    "max_leaf_nodes": stats.randint(4, 48),
    "min_samples_leaf": stats.randint(3, 40),
    "l2_regularization": stats.loguniform(0.01, 10),
    "max_features": stats.uniform(0.3, 0.7),
}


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
    return fit_and_predict(clone(model), training, [fresh]).predictions[0]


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
        models = list(models_of(world).items())
        for turn in range(models_each):
            number = seed + place * models_each + turn
            label, model = models[number % len(models)]
            suited = losses(world.task, model)
            loss = get_loss(suited[-1] if number % 3 == 0 else suited[0])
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


def searched(booster, X, y, loss, seconds, n_jobs):
    """Run rounds of random search until the time is up, and return the best model found."""
    scoring = "neg_mean_squared_error" if loss.output == "values" else "neg_brier_score"
    space = {f"{booster.steps[-1][0]}__{name}": values for name, values in SEARCH_SPACE.items()}
    deadline, rounds = time.perf_counter() + seconds, []
    while time.perf_counter() < deadline:
        search = model_selection.RandomizedSearchCV(
            booster, space, n_iter=2, cv=3, scoring=scoring, refit=False,
            n_jobs=n_jobs or -1, random_state=len(rounds),
        )  # fmt: skip
        rounds.append(search.fit(X, y))
    return clone(booster).set_params(**max(rounds, key=lambda s: s.best_score_).best_params_)


def score_table(folder, name, options):
    """Return the fresh error of the linear start, our best model and the two peers."""
    about = json.loads((folder / "tables" / "index.json").read_text())[name]
    table = pd.read_parquet(folder / "tables" / f"{name}.parquet").sample(frac=1, random_state=0)
    y = table.pop(about["target"])
    regression = about["task"] == "regression"
    y = y.to_numpy(dtype=float) if regression else pd.factorize(y, sort=True)[0]
    cut = min(ROWS, len(y) * 2 // 3)
    X, fresh = table[:cut], table[cut : cut + FRESH_ROWS]
    y, truth = y[:cut], y[cut : cut + FRESH_ROWS]
    loss = get_loss("squared" if regression else "brier")
    start = bv.named_model("ridge", "regression" if regression else "classification")
    best = bv.improve(start, X, y, progress=False, **options).best_model
    kind = ensemble.HistGradientBoostingRegressor
    kind = kind if regression else ensemble.HistGradientBoostingClassifier
    booster = make_pipeline(TableEncoder(one_hot=False, scale=False), kind(random_state=0))
    tuned = searched(booster, X, y, loss, options["budget"], options["n_jobs"])
    models = (start, best, booster, tuned)
    return [loss.score(truth, predictions(m, X, y, fresh, loss)).mean() for m in models]


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--data", type=Path, help="a folder with tables/index.json")
    parser.add_argument("--worlds", nargs="*", default=list(lab.WORLDS))
    parser.add_argument("--tables", nargs="*", default=TABLES)
    parser.add_argument("--models", type=int, default=2, help="models for each world")
    parser.add_argument("--budget", type=float, default=15)
    parser.add_argument("--jobs", type=int)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    options = {"budget": args.budget, "n_jobs": args.jobs}
    warnings.simplefilter("ignore")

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

    if args.data:
        titles = [
            "Table",
            "Ridge",
            "improve",
            "Default boosting",
            "Random search",
            "Within 1% of both",
        ]
        print(f"\n{markdown_header(titles)}")
        for name in args.tables:
            errors = score_table(args.data, name, options)
            matched = "yes" if errors[1] <= 1.01 * min(errors[2:]) else "no"
            print(markdown_row([name, *(f"{error:.4g}" for error in errors), matched]), flush=True)


if __name__ == "__main__":
    main()
