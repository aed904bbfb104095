"""What other tools answer on the same rows. Their answers are cached between runs."""

import contextlib
import io
import warnings
from pathlib import Path

import joblib
import numpy as np
from sklearn.base import is_classifier
from sklearn.model_selection import cross_validate, train_test_split

cached = joblib.Memory(Path(__file__).parents[1] / ".cache", verbose=0).cache
UNRELATED = [f"SKD{number:03}" for number in range(3, 17) if number != 9]
"""skore's checks that say nothing on fit. One of them fails on a constant column."""
MLXTEND_ROUNDS = 25
"""Its default is 200. More rounds make it steadier but do not move what it converges on."""


def _verdict(under, over):
    return [["good", "overfit"], ["underfit", "both"]][bool(under)][bool(over)]


@cached
def gap_rule(model, X, y):
    """Overfit at a gap of ten points in accuracy or R²; underfit at a training score under 0.7."""
    scores = cross_validate(model, X, y, return_train_score=True)
    train, test = scores["train_score"].mean(), scores["test_score"].mean()
    return _verdict(train < 0.7, train - test > 0.1)


@cached
def skore_checks(model, X, y):
    """Return its verdict, and the one in which losing to its boosting baseline means underfit."""
    import skore

    with contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings(action="ignore"):
        checks = skore.evaluate(model, X, y, splitter=5).checks.summarize(ignore=UNRELATED).frame()
    raised = set(checks["code"][checks["section"] == "issue"])
    outdone = checks["explanation"].str.contains("significantly worse than a Hist").any()
    over, under = "SKD001" in raised, "SKD002" in raised
    return _verdict(under, over), _verdict(under or (outdone and not over), over)


@cached
def mlxtend_shares(model, X, y):
    """Return its variance and bias as shares of its error, under squared or 0-1 loss."""
    from mlxtend.evaluate import bias_variance_decomp

    X, X_test, y, y_test = train_test_split(X, y, test_size=0.3, random_state=0)
    loss = "0-1_loss" if is_classifier(model) else "mse"
    error, bias, variance = bias_variance_decomp(
        model, X, y, X_test, y_test, loss=loss, num_rounds=MLXTEND_ROUNDS, random_seed=0
    )
    return np.array([variance, bias]) / max(error, 1e-12)
