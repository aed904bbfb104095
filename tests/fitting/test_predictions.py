import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression, Ridge

from biasvar.exceptions import FitError
from biasvar.fitting.context import open_context
from biasvar.fitting.predictions import Request, fit_predict
from biasvar.models.spec import ModelSpec

X = np.random.default_rng(0).normal(size=(60, 3))
y = X[:, 0] + X[:, 1] ** 2
TRAIN, TEST = np.arange(40), np.arange(40, 60)


def test_one_fit_gives_every_form_for_validation_and_training_rows():
    spec, labels = ModelSpec.of(LogisticRegression()), y > 1
    request = Request(spec, TRAIN, TEST, TRAIN, forms=("probabilities", "labels", "margins"))
    with open_context([spec], X, labels) as context:
        found = fit_predict(context, {"a": request}, "")["a"]
    model = LogisticRegression().fit(X[TRAIN], labels[TRAIN])
    assert found.validation["probabilities"] == pytest.approx(model.predict_proba(X[TEST]))
    assert found.training["margins"] == pytest.approx(model.decision_function(X[TRAIN]))
    assert (found.validation["labels"].argmax(axis=1) == model.predict(X[TEST])).all()


@pytest.mark.parametrize(
    ("change", "fits"),
    [
        ({}, 1),
        ({"seed": 3}, 1),
        ({"seed": 4}, 2),
        ({"train": TRAIN[::-1]}, 2),
        ({"test": TEST[1:]}, 2),
        ({"scored": TRAIN}, 2),
        ({"timed": True}, 2),
    ],
)
def test_a_fit_is_reused_only_if_it_holds_all_that_is_asked(change, fits):
    spec = ModelSpec.of(Ridge())
    again = Request(spec, **{"train": TRAIN.copy(), "test": TEST.copy()} | change)
    with open_context([spec], X, y) as context:
        fit_predict(context, {0: Request(spec, TRAIN, TEST, seed=3)}, "")
        assert list(fit_predict(context, {1: again}, "")) == [1]
        assert context.runner.fits == fits


def test_settings_of_a_path_share_a_fit_and_fail_alone():
    def path(model, training, queries, forms):
        return [[{"values": queries[0][:, 0]}], ValueError("too large")]

    spec = ModelSpec.of(Ridge())
    requests = {n: Request(spec, TRAIN, TEST, path=path, setting=n) for n in range(2)}
    with open_context([spec], X, y) as context:
        found = fit_predict(context, requests, "")
    assert context.runner.fits == 1
    assert (found.joined([0])["values"] == X[TEST, 0]).all()
    assert list(found.errors) == [1]
    with pytest.raises(FitError, match=r"1 of 2 fits failed.*too large"):
        found.log.raise_failure()
