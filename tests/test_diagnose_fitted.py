"""A trained model, a function and stored predictions are diagnosed alike, with no refitting."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LinearRegression, LogisticRegression, QuantileRegressor, Ridge
from sklearn.metrics import brier_score_loss, mean_squared_error, roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeRegressor

from biasvar import InputError, Report, diagnose_fitted, lab


def sets(world, rows=300):
    return [lab.world(world).sample(rows, seed) for seed in range(3)]


def quick(model, train, validation, **options):
    return diagnose_fitted(model, train, validation, **{"noise": 0, "n_jobs": 1} | options)


def codes(report):
    return {finding.code for finding in report.findings}


TRAIN, VALIDATION, TEST = sets("linear")
RIDGE = Ridge().fit(*TRAIN)
RIDGE_ERROR = mean_squared_error(VALIDATION[1], RIDGE.predict(VALIDATION[0]))
CLASSES = [(X, np.array(["no", "yes"])[y]) for X, y in sets("logistic")]
LOGISTIC = LogisticRegression().fit(*CLASSES[0])


@pytest.mark.parametrize(
    ("model", "world", "verdict"),
    [
        (LinearRegression(), "sine", "underfit"),
        (DecisionTreeRegressor(), "sine", "overfit"),
        (LinearRegression(), "linear", "good"),
    ],
)
def test_plain_cases_get_their_verdict_without_a_refit(model, world, verdict, monkeypatch):
    train, validation, _ = sets(world, 500)
    model.fit(*train)
    monkeypatch.setattr(model, "fit", None)
    report = diagnose_fitted(model, train=train, validation=validation, n_jobs=1)
    assert (report.verdict, report.inferred, report.learning_curve) == (verdict, True, None)
    for error, (X, y) in [(report.error.value, validation), (report.train_error, train)]:
        assert error == pytest.approx(mean_squared_error(y, model.predict(X)))
    parts = report.noise.value + report.bias.value + report.variance.value
    assert parts == pytest.approx(report.error.value)
    assert report.ladder.gaps["variance"] == report.variance


def stored(predict, pairs=CLASSES):
    return {"train": predict(pairs[0][0]), "validation": predict(pairs[1][0])}


@pytest.mark.parametrize(
    "model",
    [
        LOGISTIC,
        LOGISTIC.predict_proba,
        stored(lambda X: LOGISTIC.predict_proba(X)[:, 1].tolist()),
        stored(lambda X: pd.Series(LOGISTIC.predict_proba(X)[:, 1], np.arange(300)[::-1])),
        stored(lambda X: pd.DataFrame(LOGISTIC.predict_proba(X)[:, ::-1], columns=["yes", "no"])),
    ],
)
def test_every_form_of_a_classifier_gives_the_same_error_and_score(model):
    (X, y), options = CLASSES[1], {"loss": "brier", "metric": "roc_auc"}
    report, yes = quick(model, *CLASSES[:2], **options), LOGISTIC.predict_proba(X)[:, 1]
    assert report.error.value == pytest.approx(brier_score_loss(y == "yes", yes))
    assert report.score.value == pytest.approx(roc_auc_score(y == "yes", yes))
    assert report.score.low < report.score.value < report.score.high
    assert not report.findings or not report.findings[0].leads


@pytest.mark.parametrize("wrap", [lambda model: model, lambda model: stored(model.predict)])
def test_labels_alone_are_judged_by_their_error_rate(wrap):
    model = LinearSVC().fit(*CLASSES[0])
    report = quick(wrap(model), *CLASSES[:2], loss="zero_one")
    assert report.error.value == pytest.approx(1 - model.score(*CLASSES[1]))
    with pytest.raises(InputError, match=r"gives labels.*zero_one"):
        quick(wrap(model), *CLASSES[:2], loss="brier")


def test_the_loss_is_the_models_own_objective():
    model = QuantileRegressor(quantile=0.9, alpha=0).fit(*TRAIN)
    assert "pinball" in quick(model, TRAIN, VALIDATION, noise=None).loss


def test_class_weights_are_taken_out_and_named():
    train, validation, _ = sets("imbalanced", 1000)
    model = LogisticRegression(class_weight="balanced").fit(*train)
    report = quick(model, train, validation, loss="brier")
    (finding,) = (f for f in report.findings if f.code == "reweighted-classes")
    raw = brier_score_loss(validation[1], model.predict_proba(validation[0])[:, 1])
    assert report.error.value < finding.evidence["raw_error"] == pytest.approx(raw)


def test_the_references_show_where_they_do_better_by_validation_row(tmp_path):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"age": rng.integers(20, 80, 900), "dose": rng.random(900)})
    y = X["dose"] + 3.0 * X["age"].between(45, 54) + rng.normal(0, 0.3, 900)
    model = LinearRegression().fit(X[:500], y[:500])
    y[[3, 503]] = np.nan
    report = quick(model, (X[:500], y[:500]), (X[500:], y[500:]), noise=None)
    assert X["age"][[500 + row.position for row in report.hotspots.bias_rows]].between(45, 54).all()
    assert "age" in str(report.hotspots.bias_regions[0])
    assert "missed-pattern" in codes(report)
    report.save(tmp_path / "report.json")
    assert Report.load(tmp_path / "report.json").hotspots == report.hotspots


def test_test_rows_fill_in_the_ladder_and_show_a_mismatch():
    X, y = TEST[0] + 2 * np.eye(10)[4], TEST[1]
    predictions = stored(RIDGE.predict, [TRAIN, VALIDATION]) | {"test": RIDGE.predict(X)}
    report = quick(predictions, TRAIN, VALIDATION, test=(X, y))
    error = mean_squared_error(y, predictions["test"])
    assert report.ladder.rungs["test"].value == pytest.approx(error)
    assert "data-mismatch" in codes(report)
    assert "data-mismatch" not in codes(quick(RIDGE, TRAIN, VALIDATION, test=TEST))


def test_validation_rows_from_elsewhere_are_a_mismatch():
    report = quick(RIDGE, TRAIN, (VALIDATION[0] + 2 * np.eye(10)[4], VALIDATION[1]))
    (finding,) = (f for f in report.findings if f.code == "data-mismatch")
    assert finding.evidence["shifted"] == ["column 4"]


def test_training_rows_among_the_validation_rows_lead():
    mixed = [np.concatenate([a[:60], b]) for a, b in zip(TRAIN, VALIDATION, strict=True)]
    first = quick(RIDGE, TRAIN, mixed).findings[0]
    assert (first.code, first.leads) == ("duplicate-rows", True)
    assert first.evidence["validation_rows_in_training"] == 60


def test_a_leak_counts_only_in_a_column_that_the_model_reads():
    train, validation = (
        (pd.DataFrame(X).add_prefix("x").assign(z=y), y) for X, y in sets("linear")[:2]
    )
    assert quick(Ridge().fit(*train), train, validation).findings[0].code == "target-leak"
    choosing = make_column_transformer(("drop", ["z"]), remainder="passthrough")
    model = make_pipeline(choosing, Ridge()).fit(*train)
    assert "target-leak" not in codes(quick(model, train, validation))


def test_a_wild_validation_target_is_named_by_the_users_row_number():
    y = VALIDATION[1].copy()
    y[7] = 9999
    numbers = {"train": np.arange(0, 600, 2), "validation": np.arange(1, 600, 2)}
    report = quick(RIDGE, TRAIN, (VALIDATION[0], y), noise=0.36, row_numbers=numbers)
    assert report.findings[0].evidence["rows"] == [15]
    assert report.findings[0].evidence["error_without"] < 0.5


@pytest.mark.parametrize("form", [sparse.csr_array, lambda X: pl.DataFrame(X, orient="row")])
def test_the_model_gets_the_users_own_container(form):
    def predict(X):
        assert type(X) is type(form(TRAIN[0]))
        return RIDGE.predict(X.toarray() if sparse.issparse(X) else X.to_numpy())

    report = quick(predict, *((form(X), y) for X, y in (TRAIN, VALIDATION)))
    assert report.error.value == pytest.approx(RIDGE_ERROR)


def test_text_and_several_targets():
    texts = [
        ([f"{'good' if k == 'yes' else 'bad'} w{i}" for i, k in enumerate(y)], y)
        for _, y in CLASSES
    ]
    model = make_pipeline(CountVectorizer(), LogisticRegression()).fit(*texts[0])
    assert quick(model, *texts[:2], loss="zero_one").error.value == 0
    train, validation = ((X, np.column_stack([y, X[:, 0] ** 2])) for X, y in (TRAIN, VALIDATION))
    report = quick(Ridge().fit(*train), train, validation)
    assert report.outputs["0"].error.value == pytest.approx(RIDGE_ERROR)


def test_named_targets_are_matched_by_name_in_every_set():
    train, validation, test = (
        (X, pd.DataFrame({"near": y, "far": y + 100})) for X, y in (TRAIN, VALIDATION, TEST)
    )
    swapped = [(X, y[["far", "near"]]) for X, y in (validation, test)]
    report = quick(Ridge().fit(*train), train, swapped[0], test=swapped[1])
    assert report.error.value == pytest.approx(RIDGE_ERROR)
    assert report.ladder.rungs["test"].value == pytest.approx(RIDGE_ERROR, rel=0.3)


def test_weights_come_as_a_column_or_for_each_set():
    weights = np.linspace(0, 2, 300)
    tables = [(pd.DataFrame(X).add_prefix("x"), y) for X, y in (TRAIN, VALIDATION)]
    model = Ridge().fit(*tables[0])
    expected = mean_squared_error(
        VALIDATION[1], RIDGE.predict(VALIDATION[0]), sample_weight=weights
    )
    named = quick(model, *((X.assign(w=weights), y) for X, y in tables), sample_weight="w")
    apart = quick(model, *tables, sample_weight={"train": weights, "validation": weights})
    assert [named.error.value, apart.error.value] == pytest.approx([expected] * 2)


def test_groups_and_times_that_cross_the_split_are_noted():
    def each(train, validation):
        return {"train": train, "validation": validation}

    pairs = [("ward", row // 5) for row in range(600)]
    options = {"groups": each(pairs[:300], pairs[-300:]), "time": each(range(300), range(300, 600))}
    assert "Some" not in " ".join(quick(RIDGE, TRAIN, VALIDATION, **options).notes)
    options = {"groups": each(pairs[:300], pairs[:300]), "time": each(range(300), range(300))}
    notes = " ".join(quick(RIDGE, TRAIN, VALIDATION, **options).notes)
    assert "not that on new groups" in notes
    assert "no forecast" in notes


YES = stored(lambda X: LOGISTIC.predict_proba(X)[:, 1])


@pytest.mark.parametrize(
    ("model", "options", "complaint"),
    [
        (LogisticRegression(), {}, "not been fitted"),
        (YES["train"], {}, "Pass a fitted estimator"),
        ({"train": YES["train"]}, {}, "0 validation predictions for 300 rows"),
        (YES | {"valid": []}, {}, "Did you mean 'validation'"),
        (YES | {"test": []}, {}, "Pass test="),
        (YES | {"train": np.full(300, np.nan)}, {}, "missing in 300 rows"),
        ({name: 1 - p for name, p in YES.items()}, {}, "higher for 'no'"),
        (LOGISTIC.decision_function, {}, "Pass probabilities or labels"),
        (LOGISTIC.decision_function, {"loss": "brier"}, "no probabilities"),
        (stored(lambda X: np.full(300, "Yes")), {}, "Did you mean 'yes'"),
        (lambda X: 0.5, {}, "one prediction a row"),
        (stored(LOGISTIC.predict), {"metric": "roc_auc"}, "cannot score these predictions"),
        (LOGISTIC, {"cv": 3}, "already fitted"),
        (LOGISTIC, {"loss": "squared"}, "gives probabilities"),
        (LOGISTIC, {"groups": np.arange(300)}, "values for both sets"),
        (LOGISTIC, {"time": {"train": range(400), "validation": range(200)}}, r"400,\) for 300"),
    ],
)
def test_bad_input_is_refused_with_its_cause(model, options, complaint):
    with pytest.raises(InputError, match=complaint):
        diagnose_fitted(model, *CLASSES[:2], **options)
