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
    """

    name: str
    kind: str
    frame: pd.DataFrame | np.ndarray
    X: np.ndarray
    y: np.ndarray
    best: dict
    models: dict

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
        chosen = rng.choice(len(self.y), rows, replace=False)
        if self.y.dtype.kind == "i":
            chosen = chosen[np.bincount(self.y[chosen])[self.y[chosen]] > 1]
        return chosen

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
        """The excess over the best prediction is paired on the test rows; the noise uses all."""
        best, classes = self.best_losses(loss.name), int(self.y.max()) + 1
        error, variance = error_and_variance(loss, self.y[pool:], as_scored(loss, fits))
        constant = loss.constant(self.y, None, classes)
        baseline = loss.score(self.y, np.broadcast_to(constant, (len(self.y), *constant.shape)))
        excess = max(float(np.mean(error - best[pool:])), 0)
        variance = float(np.minimum(variance.mean(), excess))
        return best.mean() + excess, best.mean(), excess - variance, variance, baseline.mean()
