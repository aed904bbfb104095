"""The same forms of data, through the functions whose arguments or results differ."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.base import is_classifier
from sklearn.linear_model import LogisticRegression, Ridge, SGDClassifier, SGDRegressor

import biasvar as bv

X, y = bv.lab.world("heteroscedastic").sample(80)
POSITIVE = (y > 0.5).astype(int)
MISSES = np.random.default_rng(0).normal(size=(4, 200))


def improved(model, X, y, keep_family=True, **options):
    given = {"noise": 0, "loss": _loss(model), "keep_family": keep_family}
    report = bv.improve(model, X, y, n_jobs=1, **given, **options)
    return [report.error.value, len(report.remedies), *report.to_frame().iloc[:, 0]]


def split_rows(model, X, y):
    return np.concatenate(list(bv.split(X, y).rows.values()))


def watched(model, X, y, **options):
    kind = SGDClassifier if is_classifier(model) else SGDRegressor
    return bv.training_curve(kind(max_iter=6), X, y, **options).to_frame()


def stored(model, X, y, **options):
    misses = MISSES.T[: len(y)].T
    fits = 1 / (1 + np.exp(misses)) if is_classifier(model) else misses
    loss = "brier" if is_classifier(model) else "squared"
    return bv.decompose_predictions(fits, y, loss=loss, **options).to_frame()


def on_test_rows(model, X_test, y_test):
    known = ~pd.isna(np.asarray(y_test)).ravel()
    train = (X_test, y_test) if known.all() else (X, y)
    report = bv.diagnose(model, *train, test=(X_test, y_test), noise=0, loss=_loss(model))
    return report.ladder.to_frame().select_dtypes("number")


def _loss(model):
    return "brier" if is_classifier(model) else "squared"


@pytest.fixture(params=[improved, split_rows, watched, stored, on_test_rows])
def figures(request):
    return request.param


def same(first, second):
    np.testing.assert_allclose(first, second, rtol=1e-5, atol=1e-9)


def test_containers_and_missing_targets_change_nothing(figures):
    plain = figures(Ridge(), X, y)
    frame = pd.DataFrame(X, columns=list("abcd"), index=np.arange(80)[::-1])
    same(figures(Ridge(), frame, pd.DataFrame({"y": y})), plain)
    same(figures(Ridge(), pl.from_pandas(frame), pl.Series(y)), plain)
    same(figures(Ridge(), np.vstack([X, X[:7]]), np.r_[y, [np.nan] * 7][:, None]), plain)


def test_the_spelling_of_labels_changes_nothing(figures):
    words = pd.Categorical(np.where(POSITIVE, "yes", "no"))
    same(*(figures(LogisticRegression(), X, labels) for labels in (words, POSITIVE)))


@pytest.mark.parametrize("figures", [improved, watched, stored])
def test_rows_of_weight_zero_are_as_good_as_absent(figures):
    more = np.vstack([X, X[:20]]), np.r_[y, y[:20] + 50]
    same(figures(Ridge(), *more, sample_weight=np.arange(100) < 80), figures(Ridge(), X, y))


def test_other_families_take_frames_and_words_too():
    frame, words = pl.DataFrame(X, schema=list("abcd")), np.where(POSITIVE, "yes", "no")
    same(
        *(
            improved(LogisticRegression(), *table, False)
            for table in ((frame, words), (X, POSITIVE))
        )
    )


def test_a_split_keeps_sparse_rows_and_texts_as_they_are():
    texts = [f"row {row}" for row in range(80)]
    parts = bv.split(texts, y)
    assert parts.dev[0] == [texts[row] for row in parts.rows["dev"]]
    assert sparse.issparse(bv.split(sparse.coo_array(X), y).train[0])
