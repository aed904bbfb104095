"""Real tables cut into disjoint training sets, which give the true variance and gain from rows."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.base import clone

from benchmarks.scorecard.cases import families
from biasvar import decompose, decompose_predictions, learning_curve
from biasvar.models.encoder import TableEncoder

FILE = Path(__file__).with_name("tables.json")
ROWS, GROWTH, TEST_ROWS, MOST_SETS, SAMPLES = 1000, 4, 6000, 20, 2
TUNING = ("diamonds", "california_housing", "bike_hourly", "adult", "pendigits", "mammography")
HELD_OUT = ("kc_house", "bank_marketing", "credit_default", "letter", "shuttle")
FAMILIES = ("linear", "knn", "tree", "short tree", "forest", "boosting")


def read(folder, name):
    """Return shuffled numeric features, the target and the models. Classes under 1% are dropped."""
    about = json.loads((folder / "tables" / "index.json").read_text())[name]
    frame = pd.read_parquet(folder / "tables" / f"{name}.parquet").sample(frac=1, random_state=0)
    frame = frame.drop(columns=about["time"] or [])
    if about["task"] == "classification":
        shares = frame[about["target"]].map(frame[about["target"]].value_counts(normalize=True))
        frame = frame[shares.astype(float) >= 0.01]
    y = frame.pop(about["target"])
    y = y.to_numpy(float) if about["task"] == "regression" else pd.factorize(y, sort=True)[0]
    X = TableEncoder().fit_transform(frame)
    models = families(about["task"], X.shape[1])
    return X, y, {family: models[family] for family in FAMILIES}


def load(folder, names):
    """Return the true error, variance and error at four times the rows, by table and family."""
    known = json.loads(FILE.read_text()) if FILE.exists() else {}
    for name in names:
        if name not in known:
            X, y, models = read(folder, name)
            known[name] = {family: _measure(model, X, y) for family, model in models.items()}
            FILE.write_text(json.dumps(known, indent=1) + "\n")
    return known


def _measure(model, X, y):
    test = slice(-min(TEST_ROWS, len(y) - 2 * GROWTH * ROWS), None)
    pool = len(y) + test.start

    def parts(rows, most):
        predictions = []
        for index in range(min(pool // rows, most)):
            train = slice(index * rows, (index + 1) * rows)
            fitted = clone(model)
            if "random_state" in fitted.get_params():
                fitted.set_params(random_state=index)
            fitted.fit(X[train], y[train])
            predictions.append(getattr(fitted, "predict_proba", fitted.predict)(X[test]))
        return decompose_predictions(np.array(predictions), y[test])

    now, grown = parts(ROWS, MOST_SETS), parts(GROWTH * ROWS, MOST_SETS // GROWTH)
    figures = {"error": now.error, "variance": now.variance, "grown": grown.error}
    return {name: float(f"{estimate.value:.6g}") for name, estimate in figures.items()}


def run(folder, name):
    """Return a row for each model and each set of 1,000 rows that the product is shown."""
    X, y, models = read(folder, name)
    found = []
    for family, model in models.items():
        true = load(folder, [name])[name][family]
        gain = 1 - true["grown"] / true["error"]
        for start in range(3 * ROWS, (3 + SAMPLES) * ROWS, ROWS):
            shown = X[start : start + ROWS], y[start : start + ROWS]
            parts = decompose(model, *shown, n_jobs=1)
            forecast = learning_curve(model, *shown, n_jobs=1).gain(GROWTH * ROWS)
            share = parts.variance.value / max(parts.error.value, 1e-12)
            found.append(
                {
                    "table": name,
                    "variance miss": abs(share - true["variance"] / true["error"]),
                    "forecast miss": abs(forecast.value - gain),
                    "no-change miss": abs(gain),
                    "forecast covered": forecast.low <= gain <= forecast.high,
                }
            )
    return pd.DataFrame(found)
