"""Fits the median and the interval of one figure."""

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from sklearn.linear_model import LogisticRegression

from biasvar.calibration import Regression
from biasvar.estimate import LEVEL

SMOOTHING, PENALTY = 1e-3, 2e-5


def quantile_fit(terms, target, weights, quantile, lowest=None):
    """Return the coefficients with the least pinball loss, lightly smoothed and penalised."""
    X, weights = terms.to_numpy(), weights / weights.sum()

    def cost(coefficients):
        misses = target - X @ coefficients
        sizes = np.hypot(misses, SMOOTHING)
        value = weights @ (sizes / 2 + (quantile - 0.5) * misses)
        slope = -X.T @ (weights * (misses / sizes / 2 + quantile - 0.5))
        return value + PENALTY * coefficients @ coefficients, slope + 2 * PENALTY * coefficients

    bounds = [(lowest, None)] * X.shape[1]
    found = minimize(cost, np.full(X.shape[1], 0.1), jac=True, bounds=bounds, tol=1e-10).x
    return _named(terms, found)


def fit(terms, target, weights):
    """Return the `Regression` of a target on a list of `Terms`."""
    centre = pd.DataFrame([one.centre for one in terms])
    spread = pd.DataFrame([one.spread for one in terms])
    target, weights = np.asarray(target), np.asarray(weights)
    median = quantile_fit(centre, target, weights, 0.5)
    misses = target - centre.to_numpy() @ list(median.values())
    # A narrow interval counts as much as a wide one, so that coverage is even.
    usual = spread @ pd.Series(quantile_fit(spread, np.abs(misses), weights, 0.8, 0))
    weights = weights * usual.mean() / (usual.to_numpy() + 0.2 * usual.mean())
    sides = (quantile_fit(spread, side * misses, weights, (1 + LEVEL) / 2, 0) for side in (-1, 1))
    return Regression(median, *sides)


def fit_odds(terms, happened, weights):
    """Return the logistic `Regression` of an event on a list of `Terms`."""
    centre = pd.DataFrame([one.centre for one in terms])
    model = LogisticRegression(C=100, fit_intercept=False, max_iter=2000)
    return Regression(_named(centre, model.fit(centre, happened, weights).coef_[0]), {}, {})


def _named(terms, coefficients):
    return {name: float(f"{value:.3g}") for name, value in zip(terms, coefficients, strict=True)}
