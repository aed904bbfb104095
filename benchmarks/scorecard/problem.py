"""A large pool of rows whose best predictions are known, and the truth that follows from it."""

import warnings
import zlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from sklearn.base import clone

from biasvar.lab import TrueParts
from biasvar.losses import get_loss
from biasvar.variance import error_and_variance

CACHE = Path(__file__).parents[1] / ".cache"
FITS = {300: 16, 1000: 10, 5000: 4}
"""The most disjoint training sets that are fitted at each size."""
TEST_ROWS = 4000
NEEDS_SMOOTH_PROBABILITIES = {"log": ("linear", "polynomial", "boosting", "lightgbm", "mlp")}
"""The other families predict exact zeros, so clipping would decide their log loss."""


def cached(path, compute):
    """Return what `compute` gives, kept on disk under `path`. Delete the file to compute again."""
    file = CACHE / f"{path}.joblib"
    if not file.exists():
        with warnings.catch_warnings(action="ignore"):
            value = compute()
        file.parent.mkdir(parents=True, exist_ok=True)
        joblib.dump(value, file)
    return joblib.load(file)


def as_scored(loss, predictions):
    """Turn probabilities into labels if the loss scores labels."""
    if loss.output != "labels":
        return predictions
    return np.eye(predictions.shape[-1])[predictions.argmax(axis=-1)]


@dataclass(frozen=True, eq=False)
class Problem:
    """Shuffled rows, with the best known prediction of each under each loss.

    Attributes
    ----------
    kind
        "bounded" where `best` comes from a blend of strong models, so that the true noise is at
        most its error. Otherwise `best` is the truth: "exact" on real columns, or "world".
    frame, X
        The features as they came, and as numbers for the models.
    group_size
        How many neighbouring rows form a group.
    """

    name: str
    kind: str
    frame: pd.DataFrame | np.ndarray
    X: np.ndarray
    y: np.ndarray
    best: dict
    models: dict
    group_size: int = 1

    def losses(self, family):
        model = self.models[family]
        return [
            name
            for name in self.best
            if family in NEEDS_SMOOTH_PROBABILITIES.get(name, [family])
            and (get_loss(name).output != "probabilities" or hasattr(model, "predict_proba"))
        ]

    def sample(self, rows, seed):
        """Return the positions of some rows, leaving out any class that has only one of them."""
        rng = np.random.default_rng([zlib.crc32(self.name.encode()), rows, seed])
        groups = rng.choice(len(self.y) // self.group_size, rows // self.group_size, replace=False)
        chosen = np.ravel(groups[:, None] * self.group_size + np.arange(self.group_size))
        if self.y.dtype.kind == "i":
            chosen = chosen[np.bincount(self.y[chosen])[self.y[chosen]] > 1]
        return chosen

    def rows_of(self, chosen):
        return getattr(self.frame, "iloc", self.frame)[chosen]

    def options(self, chosen):
        """Return what a call on a sample needs beside its features and target."""
        return {"n_jobs": 1, "groups": chosen // self.group_size if self.group_size > 1 else None}

    def best_losses(self, loss):
        return get_loss(loss).score(self.y, as_scored(get_loss(loss), self.best[loss]))

    @cached_property
    def truth(self):
        """The `TrueParts` of each (family, rows, loss). One training set gives no variance."""
        figures = cached(f"truth/{self.kind}/{self.name}", lambda: dict(self._measure()))
        return {key: TrueParts(key[2], key[1], *parts) for key, parts in figures.items()}

    def cases(self, rows):
        """Return the (family, loss) pairs whose parts are known at a size."""
        return [
            (family, loss)
            for (family, size, loss), parts in self.truth.items()
            if size == rows and np.isfinite(parts.variance)
        ]

    def gain(self, family, rows, loss):
        """Return the fall in log error that four times the rows bring, or NaN if it is unknown."""
        errors = {k[1]: v.error for k, v in self.truth.items() if (k[0], k[2]) == (family, loss)}
        if 4 * rows > max(errors) or min(errors.values()) <= 0:
            return np.nan
        curve = np.polyfit(np.log(list(errors)), np.log(list(errors.values())), len(errors) - 1)
        return float(np.log(errors[rows]) - np.polyval(curve, np.log(4 * rows)))

    def _measure(self):
        pool = len(self.y) - min(TEST_ROWS, len(self.y) // 3)
        for family in self.models:
            for size, most in FITS.items():
                rows = min(size, pool)
                if family == "svm" and rows > 1000:
                    continue
                starts = range(0, rows * min(pool // rows, most), rows)
                fits = np.array([self._predict(family, s, rows, pool) for s in starts])
                for loss in self.losses(family):
                    yield (family, rows, loss), self._parts(get_loss(loss), fits, pool)

    def _predict(self, family, start, rows, pool):
        model, train = clone(self.models[family]), slice(start, start + rows)
        model.set_params(**{k: start for k in model.get_params() if k.endswith("random_state")})
        model.fit(self.X[train], self.y[train])
        if self.y.dtype.kind != "i":
            return model.predict(self.X[pool:])
        classes = np.eye(self.y.max() + 1)
        if hasattr(model, "predict_proba"):
            return model.predict_proba(self.X[pool:]) @ classes[model.classes_]
        return classes[model.predict(self.X[pool:])]

    def _parts(self, loss, fits, pool):
        """The noise is measured on all the rows, and the excess over it on the test rows."""
        rows, y, weights = self._outcomes(loss)
        best = loss.score(y, as_scored(loss, self.best[loss.name])[rows])
        constant = loss.constant(y, weights, int(y.max()) + 1)
        baseline = loss.score(y, np.broadcast_to(constant, (len(y), *constant.shape)))
        noise, baseline = np.average([best, baseline], axis=1, weights=weights)
        test = rows >= pool
        fits = as_scored(loss, fits)[:, rows[test] - pool]
        error, variance = error_and_variance(loss, y[test], fits, weights[test])
        excess, variance = np.average([error - best[test], variance], 1, weights[test])
        excess = max(excess, 0)
        variance = np.minimum(variance, excess)
        return noise + excess, noise, excess - variance, variance, baseline

    def _outcomes(self, loss):
        """Return rows, targets and weights. Where the truth is known, they average out chance."""
        rows, best = np.arange(len(self.y)), self.best[loss.name]
        if self.kind != "bounded" and best.ndim == 2:
            classes, rows = np.indices(best.T.shape).reshape(2, -1)
            return rows, classes, best.T.ravel()
        if self.kind != "bounded" and loss.quadratic:
            return np.tile(rows, 2), np.append(self.y, 2 * best - self.y), np.ones(2 * len(rows))
        return rows, self.y, np.ones(len(rows))
