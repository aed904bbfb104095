"""A metric of stored predictions is the scorer's own value, with an interval that fits it."""

import numpy as np
import pytest
from sklearn import metrics
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.svm import LinearSVC

from biasvar.data.dataset import make_dataset
from biasvar.exceptions import InputError
from biasvar.metrics import Metric, familiar_figures


def table(rows=300, labels=(0, 1), seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 3))
    return X, np.array(labels)[(X[:, 0] + rng.normal(size=rows) > 0.8).astype(int)]


def stored(model, X):
    forms = {"labels": model.predict(X)[:, None] == model.classes_}
    if hasattr(model, "predict_proba"):
        forms["probabilities"] = model.predict_proba(X)
    return forms | {"margins": model.decision_function(X)}


def profit(model, X, y, sample_weight):
    return np.average(X[:, 1] * (model.predict(X) == y), weights=sample_weight)


@pytest.mark.parametrize("labels", [(0, 1), (1, 2), (-1, 1)])
@pytest.mark.parametrize(
    ("model", "given", "forms"),
    [
        (LogisticRegression(), "roc_auc", ("probabilities",)),
        (LogisticRegression(), "f1", ("labels",)),
        (LinearSVC(), "average_precision", ("margins",)),
        (LinearSVC(), metrics.make_scorer(metrics.fbeta_score, beta=2), ("labels",)),
        (LinearSVC(), profit, ("labels",)),
    ],
)
def test_the_score_is_the_scorers_own(model, given, forms, labels):
    X, y = table(labels=labels)
    weights = np.linspace(1, 3, len(y))
    metric = Metric.of(given, make_dataset(X, y, sample_weight=weights))
    assert metric.forms(model) == forms
    predictions = stored(model.fit(X, y), X)
    score = metric.score({form: predictions[form] for form in forms}, np.arange(len(y)))
    assert score == pytest.approx(metrics.get_scorer(given)(model, X, y, sample_weight=weights))


@pytest.mark.parametrize(
    ("labels", "positive"), [(("ok", "fraud"), "fraud"), (("yes", "no"), "yes")]
)
def test_labels_in_words_have_a_named_positive_class(labels, positive):
    X, y = table(labels=labels)
    model, metric = LogisticRegression().fit(X, y), Metric.of("f1", make_dataset(X, y))
    expected = metrics.f1_score(y, model.predict(X), pos_label=positive)
    assert metric.score(stored(model, X), np.arange(len(y))) == pytest.approx(expected)
    assert repr(positive) in metric.title


def test_errors_between_classes_are_in_the_labels_own_units():
    X, y = table(labels=(2, 10))
    model, name = LogisticRegression().fit(X, y), "neg_mean_absolute_error"
    score = Metric.of(name, make_dataset(X, y, task="classification")).score
    assert score(stored(model, X), np.arange(len(y))) == metrics.get_scorer(name)(model, X, y)
    with pytest.raises(InputError, match="cannot score"):
        Metric.of(name, make_dataset(*table(labels=("low", "high")))).forms(model)


def test_ranks_are_not_compared_between_fits():
    X, y = table()
    rows, metric = np.arange(len(y)), Metric.of("roc_auc", make_dataset(X, y))
    together, apart = (
        metric.draws({"margins": X[:, 0] + shift * (rows % 3)}, rows, rows % 3) for shift in (0, 50)
    )
    assert apart[0] == together[0]
    assert (apart - together).std() < 0.3 * together.std()


@pytest.mark.parametrize("rows", [400, 4000])
def test_draws_have_the_spread_of_a_mean_and_are_paired(rows):
    ratios, everything = [], np.arange(rows)
    for seed in range(6):
        y = np.random.default_rng(seed).normal(size=rows)
        metric = Metric.of("neg_mean_squared_error", make_dataset(everything[:, None], y))
        zero, near = (metric.draws({"values": np.full(rows, c)}, everything) for c in (0, 0.01))
        ratios.append(zero.std() / np.sqrt(2 / rows))
        assert (zero - near).std() < 0.05 * zero.std()
    assert 0.95 < np.mean(ratios) < 1.35
    assert metric.best == 0


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("rocauc", "Did you mean 'roc_auc'"),
        ("MAPE", "Did you mean 'neg_mean_absolute_percentage_error'"),
        ("neg_log_loss", "cannot score LinearSVC"),
        (metrics.f1_score, "make_scorer"),
        (lambda model, X, y: model.predict(X + 1).mean(), "the X it was given"),
    ],
)
def test_a_metric_that_cannot_work_is_refused(given, message):
    with pytest.raises(InputError, match=message):
        Metric.of(given, make_dataset(*table())).forms(LinearSVC())


def test_familiar_figures_follow_the_reported_error():
    X, y = table()
    figures = familiar_figures(y, Ridge().fit(X, y).predict(X), None, "values", 0.16)
    assert figures == pytest.approx({"RMSE": 0.4, "R²": 1 - 0.16 / y.var()})
    guess = np.tile([0.4, 0.6], (len(y), 1))
    assert familiar_figures(y, guess, None, "probabilities")["majority accuracy"] > 0.6
