"""Measures a metric's score and forecast against the truth on real tables.

    python -m benchmarks.scores --data ../shared/data

Three models are given 1,000 rows of each table. The truth is their mean score on other rows, over
disjoint training sets of 1,000 and of 4,000 rows.
"""

import argparse
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import linear_model, tree
from sklearn.metrics import check_scoring

from benchmarks.scorecard.tables import HELD_OUT, TUNING, read
from benchmarks.timing import markdown_header, markdown_row
from biasvar.curves.learning import curve_of
from biasvar.decomposition.measurement import measure
from biasvar.fitting.context import open_context
from biasvar.metrics import Metric
from biasvar.models.encoder import TableEncoder
from biasvar.models.spec import ModelSpec

ROWS, FEWEST_TEST_ROWS, MOST_TEST_ROWS = 1000, 2000, 10_000
BOOSTING = {"n_estimators": 40, "verbose": -1, "n_jobs": 1}
REGRESSORS = (
    linear_model.Ridge(),
    tree.DecisionTreeRegressor(min_samples_leaf=5, random_state=0),
    LGBMRegressor(**BOOSTING),
)
CLASSIFIERS = (
    linear_model.LogisticRegression(),
    tree.DecisionTreeClassifier(min_samples_leaf=5, random_state=0),
    LGBMClassifier(**BOOSTING),
)


def both_forms(model, X, y):
    """A scorer that has labels and probabilities stored, so that one set of fits serves all."""
    return model.predict(X).mean() + model.predict_proba(X).mean()


def test_rows(y):
    return min(len(y) - 4 * ROWS, MOST_TEST_ROWS)


def true_scores(model, X, y, metrics, rows):
    score = check_scoring(model, metrics)
    test = test_rows(y)
    starts = range(test, len(y) - rows + 1, rows)[: 4 * ROWS // rows + 1]
    fits = (model.fit(X[s : s + rows], y[s : s + rows]) for s in starts)
    scores = [score(fitted, X[:test], y[:test]) for fitted in fits]
    return {name: np.mean([one[name] for one in scores]) for name in metrics}


def cases(X, y, seed):
    """Yield, for each model and metric, whether each interval holds and how far off the gain is."""
    classify, metrics = y.dtype.kind == "i", ["neg_mean_absolute_error", "r2"]
    if classify:
        metrics = ["roc_auc", "average_precision", "f1"] if y.max() == 1 else ["f1_macro"]
    sample = np.random.default_rng(seed).permutation(np.arange(test_rows(y), len(y)))[:ROWS]
    for model in CLASSIFIERS if classify else REGRESSORS:
        spec, options = ModelSpec.of(model), {"metric": both_forms if classify else "r2"}
        now, later = (true_scores(spec.fresh(), X, y, metrics, n) for n in (ROWS, 4 * ROWS))
        with open_context([spec], X[sample], y[sample], n_jobs=1, **options) as context:
            measured = measure(context, spec, curve=True)
        for name in metrics:
            scored = replace(context, metric=Metric.of(name, context.data))
            curve = curve_of(replace(measured, context=scored)).scores
            today, forecast = curve.score, curve.forecast(4 * ROWS)
            gain = (forecast.value - today.value) / (curve.best - today.value + 1e-12)
            true_gain = (later[name] - now[name]) / (curve.best - now[name])
            holds = [e.low <= t[name] <= e.high for e, t in ((today, now), (forecast, later))]
            yield *holds, abs(gain - true_gain), abs(true_gain)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--tuning", action="store_true", help="use the tuning tables")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    names = ["Score held", "Forecast held", "Miss of the gain", "True gain"]
    print(markdown_header(["Table", "Cases", *names]))
    found = {}
    for seed, name in enumerate(TUNING if args.tuning else HELD_OUT):
        frame, y = read(args.data, name)
        if test_rows(y) >= FEWEST_TEST_ROWS:
            found[name] = list(cases(TableEncoder().fit_transform(frame), y, seed))
    found["all"] = [case for each in found.values() for case in each]
    for name, each in found.items():
        print(markdown_row([name, len(each), *(f"{mean:.1%}" for mean in np.mean(each, axis=0))]))


if __name__ == "__main__":
    main()
