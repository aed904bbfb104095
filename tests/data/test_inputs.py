"""Data and models as people have them, through every function that takes data."""

from decimal import Decimal
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn import config_context
from sklearn.base import is_classifier
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_iris
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeRegressor

import biasvar as bv
from biasvar.data.dataset import make_dataset
from biasvar.models.encoder import TableEncoder
from biasvar.models.named_models import NAMES

X, y = bv.lab.world("heteroscedastic").sample(120)
CALLS = {
    "decompose": bv.decompose,
    "learning_curve": bv.learning_curve,
    "diagnose": lambda model, *data, **options: bv.diagnose(
        model, *data, noise=0, loss="brier" if is_classifier(model) else "squared", **options
    ),
    "noise_floor": lambda model, *data, **options: bv.noise_floor(*data, **options),
    "complexity_curve": lambda *given, **options: bv.complexity_curve(*given, **options),
    "compare": lambda model, *data, **options: bv.compare(
        {"a": model, "b": model}, *data, **options
    ),
}


def numbers(call, *given, **options):
    frame = CALLS[call](*given, n_jobs=1, **options).to_frame()
    return frame.select_dtypes("number").to_numpy(float)


@pytest.fixture(params=CALLS, scope="module")
def figures(request):
    return partial(numbers, request.param)


@pytest.fixture(scope="module")
def plain(figures):
    return figures(Ridge(), X, y)


def same(first, second):
    np.testing.assert_allclose(first, second, rtol=1e-5, atol=1e-9)


def test_frames_reach_the_model_intact_and_rows_are_taken_by_position(figures, plain):
    frame = pd.DataFrame(X, columns=list("abcd"), index=np.random.default_rng(0).permutation(120))
    by_name = make_pipeline(make_column_transformer(("passthrough", list("abcd"))), Ridge())
    same(figures(by_name, frame, pd.Series(y, index=frame.index[::-1])), plain)
    same(figures(by_name, pl.from_pandas(frame), pl.Series(y)), plain)


def test_the_spelling_of_labels_changes_nothing(figures):
    words = pd.Categorical(np.where(y > 0.5, "yes", "no"))
    same(*(figures(LogisticRegression(), X, labels) for labels in (words, words.codes)))


def test_labels_may_be_booleans_signs_or_digits():
    positive = y > 0.5
    plain = bv.decompose(LogisticRegression(), X, positive.astype(int)).to_frame()
    for labels in (positive, 2 * positive - 1, positive.astype(int).astype(str)):
        same(bv.decompose(LogisticRegression(), X, labels).to_frame(), plain)


def test_a_target_in_a_column_and_rows_with_no_target(figures, plain):
    same(figures(Ridge(), np.vstack([X, X[:7]]), pd.DataFrame({"y": [*y, *[None] * 7]})), plain)
    same(make_dataset(X, y[:, None]).y, y)


def test_rows_of_weight_zero_are_as_good_as_absent(figures, plain):
    weights = np.r_[np.ones(120), np.zeros(30)]
    corrupted = figures(
        Ridge(), np.vstack([X, X[:30]]), np.r_[y, y[:30] + 50], sample_weight=weights
    )
    same(corrupted, plain)


def test_weights_follow_their_rows_into_fitting_and_scoring():
    X, y = bv.lab.world("heteroscedastic").sample(600)
    corrupt = np.arange(600) % 5 == 0
    weights = np.where(corrupt, 1e-9, 1)
    report = bv.diagnose(Ridge(), X, y + 50 * corrupt, sample_weight=weights)
    clean = bv.diagnose(Ridge(), X[~corrupt], y[~corrupt])
    assert report.error.value == pytest.approx(clean.error.value, rel=0.15)
    assert report.noise.value == pytest.approx(clean.noise.value, rel=0.15)


def test_an_odd_model_gives_the_plain_figures():
    class Odd(Ridge):
        def fit(self, X, y):
            super().fit(X, y)
            return "history"

        def predict(self, X):
            return super().predict(X)[:, None]

    same(bv.decompose(Odd(), X, y).to_frame(), bv.decompose(Ridge(), X, y).to_frame())


def test_the_scale_and_origin_of_the_target_do_not_matter():
    plain, small, far = (bv.diagnose(LinearRegression(), X, v) for v in (y, y * 1e-4, y + 1e9))
    assert plain.verdict == small.verdict == far.verdict
    np.testing.assert_allclose(small.to_frame() * 1e8, plain.to_frame(), rtol=0.02, atol=2e-3)
    np.testing.assert_allclose(far.to_frame(), plain.to_frame(), rtol=0.02, atol=2e-3)


def test_rows_sorted_by_class_give_the_curve_of_shuffled_rows():
    X, y = load_iris(return_X_y=True)
    order = np.random.default_rng(0).permutation(150)
    curves = [bv.learning_curve(LogisticRegression(), X[rows], y[rows]) for rows in (..., order)]
    np.testing.assert_allclose(curves[0].validation, curves[1].validation, rtol=0.15)


def test_nine_positives_leave_no_gap_in_the_figures(figures):
    X = np.random.default_rng(0).normal(size=(300, 3))
    assert np.isfinite(figures(LogisticRegression(), X, np.argsort(np.argsort(X[:, 0])) < 9)).all()


def test_two_targets_get_figures_of_their_own():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 3))
    targets = pd.DataFrame({"line": rng.normal(X[:, 0], 0.5), "noise": rng.normal(size=1000)})
    report = bv.diagnose(LinearRegression(), X, targets)
    assert [part.verdict for part in report.outputs.values()] == ["good", "no-signal"]
    assert 0.4 < sum(report.provenance.references.values()) <= 1.001
    each = bv.decompose(LinearRegression(), X, targets).outputs
    assert [part.error.value for part in each.values()] == pytest.approx([0.25, 1], rel=0.15)
    assert report.error.value == pytest.approx(0.625, rel=0.1)


def test_a_wide_sparse_matrix_is_never_made_dense(monkeypatch):
    wide = sparse.hstack([X, sparse.random(120, 100_000, density=1e-4, rng=0)], format="csr")
    toarray = sparse.csr_matrix.toarray

    def guarded(matrix, *given, **named):
        assert matrix.shape[1] < 1000
        return toarray(matrix, *given, **named)

    monkeypatch.setattr(sparse.csr_matrix, "toarray", guarded)
    report = bv.diagnose(Ridge(), wide, y, n_jobs=1)
    assert not report.failures
    assert len(report.provenance.references) >= 5


def test_raw_text_reaches_the_pipeline_and_the_references():
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=300)
    texts = [" ".join(f"w{w}" for w in rng.integers(20 * c, 20 * c + 60, 8)) for c in labels]
    report = bv.diagnose(
        make_pipeline(CountVectorizer(), LogisticRegression(C=1e-4)), texts, labels
    )
    assert report.verdict == "underfit"


def test_missing_features_reach_a_users_model_as_they_are():
    holes = np.where(X[:, :1] > 0, np.nan, X)
    model = HistGradientBoostingRegressor(max_iter=3)
    assert not bv.decompose(model, holes, y).failures
    with pytest.raises(ValueError, match="NaN"):
        bv.decompose(Ridge(), holes, y)


@pytest.mark.parametrize("task", ["regression", "classification"])
@pytest.mark.parametrize("name", NAMES)
def test_named_models_take_a_raw_table(name, task):
    frame = pd.DataFrame(
        {
            "number": np.where(np.arange(120) % 9, X[:, 1], np.nan),
            "kind": pd.Series(np.where(X[:, 0] > 0, "up", "down")).mask(np.arange(120) % 11 == 0),
            "day": pd.date_range("2020-01-01", periods=120, tz="UTC").where(np.arange(120) % 7 > 0),
            "flag": pd.array([True, False, None] * 40),
            "id": [f"row{row}" for row in range(120)],
        }
    )
    target = y if task == "regression" else np.where(y > 0.5, "high", "low")
    fitted = bv.named_model(name, task).fit(frame[:100], target[:100])
    assert fitted.score(frame[:100], target[:100]) > (0.2 if task == "regression" else 0.65)
    assert len(fitted.predict(frame[100:])) == 20


DAYS = pd.Series(pd.date_range("2020-01-01", periods=120)).mask(X[:, 0] > 0.9)
SIZES = pd.Series(np.arange(120.0)).mask(X[:, 0] > 0.9)


@pytest.mark.parametrize(
    ("plain", "odd"),
    [
        (SIZES, SIZES.astype(object)),
        (SIZES, SIZES.astype("Int64").astype(object)),
        (SIZES, SIZES.map(Decimal, na_action="ignore")),
        (SIZES, pd.to_timedelta(SIZES, unit="s")),
        (SIZES, SIZES.astype("int64[pyarrow]")),
        (DAYS, DAYS.dt.date),
        (DAYS, DAYS.dt.to_period("D")),
        (DAYS, DAYS.astype("date32[pyarrow]")),
        (pd.Series(["a", "b"] * 60), pd.Series([[1], [2, 3]] * 60)),
    ],
)
def test_a_column_is_encoded_by_what_it_holds_not_by_its_dtype(plain, odd):
    same(*(TableEncoder().fit_transform(pd.DataFrame({"x": x, "y": y})) for x in (odd, plain)))


def test_column_names_may_repeat():
    frame = pd.DataFrame(X, columns=list("aabb")).assign(g=np.arange(120) // 4)
    model = bv.named_model("linear", "regression")
    by_name = bv.decompose(model, frame, y, groups="g")
    same(by_name.to_frame(), bv.decompose(model, X, y, groups=frame["g"]).to_frame())
    tested = [bv.diagnose(model, t, y, noise=0, test=(t, y)) for t in (frame.iloc[:, :4], X)]
    same(*(one.ladder.to_frame().select_dtypes("number") for one in tested))
    with pytest.raises(bv.InputError, match="2 columns called 'a'"):
        bv.diagnose(model, frame, y, groups="a")


def test_the_spelling_of_groups_changes_nothing():
    numbers = np.arange(120) // 6
    pairs = [("site", int(number)) for number in numbers]
    for groups in (pairs, pd.MultiIndex.from_tuples(pairs), pd.to_datetime(numbers, unit="D")):
        assert (make_dataset(X, y, groups=groups).groups == numbers).all()


def test_metadata_routing_changes_nothing():
    model, weights = make_pipeline(StandardScaler(), Ridge()), np.exp(X[:, 0])
    plain = bv.decompose(model, X, y, sample_weight=weights)
    with config_context(enable_metadata_routing=True):
        assert bv.decompose(model, X, y, sample_weight=weights).error == plain.error


def test_a_fitted_warm_model_is_refitted_afresh_and_left_alone():
    warm = RandomForestRegressor(3, warm_start=True).fit(X, y)
    before = warm.predict(X)
    assert bv.decompose(warm, X, y).error == bv.decompose(RandomForestRegressor(3), X, y).error
    assert (warm.predict(X) == before).all()
    assert warm.random_state is None


def test_a_search_never_sees_a_row_twice():
    class Search(GridSearchCV):
        def fit(self, X, y):
            assert len(np.unique(X, axis=0)) == len(X)
            return super().fit(X, y)

    assert not bv.decompose(Search(Ridge(), {"alpha": [1, 10]}, cv=2), X, y).failures


def test_copies_stay_together_and_chance_repeats_do_not():
    doubled = make_dataset(np.vstack([X, X]), np.r_[y, y])
    assert (doubled.units[:120] == doubled.units[120:]).all()
    some = make_dataset(np.vstack([X, X[:30]]), np.r_[y, y[:30]])
    assert some.units.max() + 1 == 120
    for rows in (100, 300, 1000, 5000):
        for seed in range(5):
            assert make_dataset(*bv.lab.world("led").sample(rows, seed)).copies is None


@pytest.mark.parametrize(
    ("model", "features", "target", "options", "message"),
    [
        (Ridge, X, y, {}, r"Ridge is a class.*Ridge\(\)"),
        ("forest", X, y, {}, "no fit method"),
        (Ridge(), X, np.ones(120), {}, "constant"),
        (Ridge(), X[:10], y[:10], {}, "10 usable rows; at least 20"),
        (Ridge(), X, y[:100], {}, "120 rows but y has 100"),
        (Ridge(), X, np.r_[y[1:], np.inf], {}, "infinite"),
        (Ridge(), X, ["a", "b"] * 60, {}, "target of numbers"),
        (SVC(), X, ["a"] * 60 + ["b"] * 59 + ["fraud"], {}, "Class 'fraud' has 1 row"),
        (SVC(), X, y, {}, "identifier"),
        (SVC(), X, y > 0, {"loss": "brier"}, "no predict_proba"),
        (SVC(), X, y > 0, {"loss": "squared"}, "is for regression"),
        (Ridge(), X, y, {"loss": "sqared"}, "Did you mean 'squared'"),
        (Ridge(), X, y, {"loss": "poisson"}, "zero or more"),
        (Ridge(), pd.DataFrame({"wage": y}), y, {"groups": "wgae"}, "Did you mean 'wage'"),
        (Ridge(), X, y, {"groups": np.arange(120) % 3}, "3 separate groups"),
        (Ridge(), X, y, {"time": ["3/4/21"] * 120}, "order is not known"),
        (Ridge(), X, y, {"time": np.arange(120), "groups": np.arange(120) % 6}, "not both"),
        (Ridge(), X, y, {"sample_weight": y}, "zero or more"),
        (KNeighborsRegressor(), X, y, {"sample_weight": y**2}, "cannot be fitted with weights"),
        (Ridge(), X, y, {"budget": 0}, "above 0"),
        (DecisionTreeRegressor(), np.empty((120, 0)), y, {}, "no feature columns"),
    ],
)
def test_bad_input_is_refused_before_any_fitting(
    model, features, target, options, message, monkeypatch
):
    monkeypatch.setattr(
        "biasvar.fitting.parallel.Runner.run", lambda *_: pytest.fail("fitting began")
    )
    with pytest.raises(bv.InputError, match=message):
        bv.diagnose(model, features, target, **options)


def test_xgboost_takes_words_as_labels():
    model = pytest.importorskip("xgboost").XGBClassifier(n_estimators=3)
    plain = bv.decompose(model, X, (y > 0.5).astype(int)).to_frame()
    same(bv.decompose(model, X, np.where(y > 0.5, "yes", "no")).to_frame(), plain)
