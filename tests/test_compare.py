import numpy as np
import pandas as pd
import pytest
from sklearn import linear_model, neighbors, svm, tree

import biasvar as bv
from biasvar import lab

X, y = lab.world("sine").sample(500)


def test_models_share_one_floor_and_differ_in_their_parts():
    models = {
        "line": linear_model.Ridge(),
        "tree": tree.DecisionTreeRegressor(),
        "near": neighbors.KNeighborsRegressor(20),
    }
    found = bv.compare(models, X, y, n_jobs=1)
    verdicts = {name: split.verdict for name, split in found.models.items()}
    assert list(verdicts.items()) == [("near", "good"), ("tree", "overfit"), ("line", "underfit")]
    assert {split.noise for split in found.models.values()} == {found.noise}
    assert len(found.differences) == 3
    assert found.behind["tree"].variance.low > 0 and found.behind["line"].bias.low > 0
    assert list(found.to_frame().index) == ["near", "tree", "line"]


def test_differences_are_paired():
    models = {"a": linear_model.Ridge(1e-3), "b": linear_model.Ridge(2e-3)}
    found = bv.compare(models, X, y, noise=0.09, n_jobs=1)
    gap, error = found.differences[0].error, found.models["a"].error
    assert gap.high - gap.low < 0.01 * (error.high - error.low)


def test_a_model_without_probabilities_sets_the_loss():
    models = {"svm": svm.SVC(), "logistic": linear_model.LogisticRegression()}
    assert bv.compare(models, X[:80], y[:80] > 0, n_jobs=1).loss == "zero_one"


def test_a_model_that_always_fails_is_named():
    models = {"fine": linear_model.Ridge(), "broken": linear_model.Ridge(-1)}
    with pytest.raises(ValueError, match="The model was 'broken'"):
        bv.compare(models, X, y, n_jobs=1)


@pytest.mark.parametrize("models", [{}, {"a": svm.SVR()}, [svm.SVR()] * 2])
def test_two_named_models_are_needed(models):
    with pytest.raises(bv.InputError, match="two or more"):
        bv.compare(models, X, y)


def test_the_metric_ranks_the_models_and_the_parts_stay_in_the_loss():
    X, y = lab.world("friedman").sample(400)
    models = {k: neighbors.KNeighborsClassifier(k) for k in (25, 1)}
    found = bv.compare(models, X, y > 20, metric="recall", loss="brier", noise=0.01, n_jobs=1)
    assert found.best == "1" and found.models["1"].error.value > found.models["25"].error.value
    assert found.gap("25").low > 0 and not found.behind["25"].tied
    assert found.gap("25").value == pytest.approx(
        found.scores["1"].value - found.scores["25"].value
    )
    assert "highest recall" in found.headline()


def test_a_winner_that_recognises_patients_is_flagged():
    rng = np.random.default_rng(0)
    patient = np.repeat(np.arange(30), 20)
    table = pd.DataFrame({"age": rng.normal(60, 9, 30)[patient], "dose": rng.normal(size=600)})
    target = 3 * rng.normal(size=30)[patient] + table["dose"] + rng.normal(0, 0.3, 600)
    models = {"line": linear_model.Ridge(), "tree": tree.DecisionTreeRegressor()}
    found = bv.compare(models, table, target, n_jobs=1)
    assert (found.best, [one.code for one in found.findings]) == ("tree", ["hidden-groups"])
    grouped = bv.compare(models, table, target, groups=patient, n_jobs=1)
    assert (grouped.best, grouped.findings) == ("line", ())
