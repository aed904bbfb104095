"""Each finding fires on its fault, names the cause, and keeps quiet on a look-alike."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import ExtraTreesRegressor, GradientBoostingRegressor, RandomForestRegressor
from sklearn.feature_selection import f_regression
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import GroupKFold, cross_val_score
from sklearn.neighbors import KNeighborsRegressor
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from biasvar import diagnose, lab, named_model, read_table
from biasvar.checks.label_noise import flipped_labels
from biasvar.diagnose import examine
from biasvar.fitting.context import open_context
from biasvar.models.spec import ModelSpec
from biasvar.noise.floor import given_floor
from biasvar.words import at_command_line


def check(model, X, y, **options):
    """Return the findings by code. A floor of 0 saves fitting the references."""
    report = diagnose(model, X, y, **{"noise": 0, "n_jobs": 1} | options)
    assert all(f.message and f.next_step and f.evidence for f in report.findings)
    return {finding.code: finding for finding in report.findings}


def plane(rows=600, seed=0):
    X, y = lab.world("linear").sample(rows, seed)
    return pd.DataFrame(X).add_prefix("x"), y


def forest():
    return RandomForestRegressor(8, max_features=0.5)


@pytest.fixture
def rng():
    return np.random.default_rng(1)


@pytest.fixture(scope="module")
def parkinsons(shared_data):
    table = pd.read_parquet(shared_data / "tables" / "parkinsons_telemonitoring.parquet")
    table = table.sample(1000, random_state=0)
    return table.drop(columns="total_UPDRS"), table["total_UPDRS"]


def test_a_right_model_on_a_clean_table_has_no_finding():
    assert check(LinearRegression(), *plane(), noise=0.36) == {}


def test_synchronous_machine_leaks_and_the_leak_leads(shared_data):
    table = read_table(shared_data / "raw" / "synchronous_machine.csv")
    first = next(iter(check(LinearRegression(), table.drop(columns="If"), table["If"]).values()))
    assert (first.code, first.evidence["column"], first.leads) == ("target-leak", "dIf", True)
    assert "'dIf'" in first.message


def test_a_target_that_is_the_sum_of_two_columns_leaks():
    X, _ = plane()
    leak = check(LinearRegression(), X, X["x2"] + X["x7"])["target-leak"]
    assert sorted(leak.evidence["columns"]) == ["x2", "x7"]


def test_a_rare_class_leaks_through_missing_values(rng):
    X, _ = plane(20_000)
    y = rng.random(len(X)) < 0.002
    X = X[["x0", "x1"]].assign(refund=np.where(y, rng.random(len(y)), np.nan))
    found = check(named_model("tree", "classification", max_depth=2), X, y, loss="brier")
    assert found["target-leak"].evidence["columns"] == ["refund"]


def test_the_previous_value_of_a_smooth_series_is_no_leak(rng):
    y = np.cumsum(rng.normal(0.3, 1, 601))
    X = pd.DataFrame({"previous": y[:-1], "idle": rng.random(600)})
    assert "target-leak" not in check(LinearRegression(), X, y[1:], time=np.arange(600))


def test_doubled_rows_are_kept_together_so_do_not_lead():
    X, y = lab.world("faint_linear").sample(300)
    report = diagnose(DecisionTreeRegressor(), np.tile(X, (2, 1)), np.tile(y, 2), noise=4)
    first = report.findings[0]
    assert (first.code, first.leads, first.evidence["copies"]) == ("duplicate-rows", False, 300)
    assert first.evidence["rows"][:2] == [300, 301]
    assert report.verdict == "overfit"


def test_rows_that_repeat_by_chance_are_no_finding():
    led = lab.world("led")
    options = {"loss": "brier", "noise": 0, "test": led.sample(300, 1)}
    report = diagnose(DecisionTreeClassifier(), *led.sample(1000), **options)
    assert "duplicate-rows" not in {finding.code for finding in report.findings}
    assert "copies" not in report.provenance.splits


@pytest.mark.parametrize(("dropped", "named"), [([], "subject#"), (["subject#"], "age")])
def test_parkinsons_has_hidden_groups(parkinsons, dropped, named):
    X, y = parkinsons
    finding = check(forest(), X.drop(columns=dropped), y)["hidden-groups"]
    assert (finding.evidence["column"], finding.leads) == (named, True)
    assert f"groups=X[{named!r}]" in finding.next_step
    assert finding.evidence["grouped_error"] > max(y.var(), 2 * finding.evidence["random_error"])


def test_groups_that_were_given_are_not_hidden(parkinsons):
    report = diagnose(DecisionTreeRegressor(max_depth=4), *parkinsons, groups="subject#", noise=0)
    assert "groups= was given" in report.skipped["hidden-groups"]


def test_the_date_of_a_bike_ride_is_a_clock_and_its_hour_is_no_group(shared_data):
    X = pd.read_parquet(shared_data / "tables" / "bike_hourly.parquet").sample(1500, random_state=0)
    found = check(named_model("tree", "regression"), X.drop(columns="cnt"), X["cnt"])
    assert (found["hidden-time"].evidence["column"], found["hidden-time"].leads) == ("dteday", True)
    assert "hidden-groups" not in found


@pytest.mark.parametrize("prefix", [None, "line "])
def test_an_ordinary_category_is_no_group(rng, prefix):
    X, y = plane()
    line = rng.integers(20, size=len(y))
    X["line"] = line if prefix is None else np.char.add(prefix, line.astype(str))
    y = y + 3 * rng.normal(size=20)[line]
    assert "hidden-groups" not in check(named_model("tree", "regression"), X, y)


def test_small_groups_are_found_in_a_table_larger_than_the_sample(rng):
    person = rng.permutation(np.arange(15_000) // 5)
    X = pd.DataFrame({"customerId": person, "idle": rng.random(len(person))})
    y = rng.normal(size=3000)[person] + rng.normal(0, 0.1, len(person))
    found = check(KNeighborsRegressor(1), X, y)
    assert found["hidden-groups"].evidence["groups"] == 3000
    assert "sampled rows" in found["hidden-groups"].message
    assert "target-leak" not in found


def test_an_identifier_that_gives_the_target_away_is_a_group_and_no_leak(rng):
    patient = rng.integers(30, size=400)
    X = pd.DataFrame({"patient": patient, "idle": rng.random(400)})
    found = check(DecisionTreeRegressor(), X, rng.normal(size=30)[patient])
    assert "hidden-groups" in found
    assert "target-leak" not in found


def test_a_clock_in_a_large_table_costs_a_few_fits_on_a_sample(rng):
    X = pd.DataFrame({"day": np.arange(20_000) // 20, "x": rng.random(20_000)})
    y = (X["day"] / 500) ** 4 + 5 * X["x"] + rng.normal(size=20_000)
    checked, unchecked = (
        diagnose(Ridge(), X, y, noise=1, n_jobs=1, ignore=codes) for codes in ([], ["hidden-time"])
    )
    assert checked.findings[0].evidence["rows_used"] == 6000
    assert checked.provenance.fits - unchecked.provenance.fits == 7


def test_a_forest_on_a_rising_series_is_told_that_trees_do_not_extrapolate(rng):
    time = np.arange(600)
    X, y = np.column_stack([time, rng.random(600)]), 0.05 * time + rng.normal(0, 0.5, 600)
    found = check(forest(), X, y, time=time, noise=0.25)
    assert list(found) == ["drift"]
    assert "Trees do not extrapolate" in found["drift"].message
    assert "regulari" not in found["drift"].next_step.lower()
    assert "drift" not in check(LinearRegression(), X, y, time=time)


def test_an_effect_that_reverses_is_drift():
    X, y = plane()
    time = np.linspace(-1, 1, len(y))
    finding = check(LinearRegression(), X, y + 3 * time * X["x0"], time=time)["drift"]
    assert finding.evidence["forward_error"] > 3 * finding.evidence["same_period_error"]
    assert "drift" not in check(LinearRegression(), X, y, time=time)


def test_shifted_test_rows_are_named_by_column():
    test, truth = plane(300, 1)
    found = check(LinearRegression(), *plane(), test=(test.assign(x4=test["x4"] + 2), truth))
    assert found["data-mismatch"].evidence["shifted"] == ["'x4'"]
    assert check(LinearRegression(), *plane(), test=(test, truth), noise=0.36) == {}


def test_another_rule_in_the_test_rows_is_a_mismatch_and_not_dev_overfit():
    test, truth = plane(300, 1)
    found = check(LinearRegression(), *plane(), test=(test, -truth), noise=0.36)
    assert list(found) == ["data-mismatch"]
    assert "another rule" in found["data-mismatch"].message


def test_features_chosen_on_the_training_rows_are_dev_overfit(rng):
    X, y = rng.normal(size=(600, 2000)), rng.normal(size=600)
    X = X[:, np.argsort(-f_regression(X[:120], y[:120])[0])[:25]]
    report = diagnose(Ridge(), X[:120], y[:120], test=(X[120:], y[120:]), noise=0)
    assert [f.code for f in report.findings if f.code.startswith("d")] == ["dev-overfit"]
    assert "dev overfit" in report.ladder.advice
    assert "data mismatch" not in report.ladder.gaps


def test_training_rows_among_the_test_rows_are_copies():
    X, y = plane()
    finding = check(LinearRegression(), X[:400], y[:400], test=(X[350:], y[350:]))["duplicate-rows"]
    assert (finding.evidence["test_rows_in_training"], finding.leads) == (50, True)


def test_flipped_labels_are_listed_by_the_users_positions(rng):
    X, y = lab.world("twonorm").sample(1200)
    flipped = rng.random(1200) < 0.1
    labels = np.where(y ^ flipped, "yes", "no").astype(object)
    labels[:7] = None
    evidence = check(LogisticRegression(), X, labels, noise=None)["label-noise"].evidence
    assert flipped[evidence["rows"][:20]].mean() >= 0.9
    assert evidence["given"] == labels[evidence["rows"]].tolist()
    assert evidence["rate"] == pytest.approx(0.1, abs=0.04)


@pytest.mark.parametrize(
    ("rows", "flips", "slope", "least", "most"), [(300, 0, 1.7, 0, 0.1), (4000, 0.08, 5, 0.9, 1)]
)
def test_flips_are_told_from_overlap_in_small_and_large_tables(rows, flips, slope, least, most):
    rng, found = np.random.default_rng(0), []
    for _ in range(40):
        chance = flips + (1 - 2 * flips) / (1 + np.exp(slope * rng.normal(size=rows)))
        y = (rng.random(rows) < chance).astype(int)
        found.append(flipped_labels(y, np.column_stack([1 - chance, chance])) is not None)
    assert least <= np.mean(found) <= most


def test_one_column_can_carry_a_model_unless_it_has_a_twin(rng):
    X, y = plane()
    X["size"] = rng.normal(size=len(y))
    y = y + 4 * X["size"]
    assert check(Ridge(), X, y)["dominant-feature"].evidence["column"] == "size"
    assert "dominant-feature" not in check(Ridge(), X.assign(twin=2 * X["size"]), y)


def test_a_rare_level_can_carry_a_model(rng):
    X, y = plane()
    X["plan"] = rng.choice(["basic", "plus", "gold"], len(y), p=[0.6, 0.37, 0.03])
    found = check(named_model("ridge", "regression"), X, y + 20 * (X["plan"] == "gold"))
    assert found["dominant-feature"].evidence["level"] == "gold"


def test_fits_that_stop_early_are_counted():
    X, y = lab.world("logistic").sample(300)
    evidence = check(LogisticRegression(max_iter=1), X, y, loss="brier")["not-converged"].evidence
    assert evidence["unconverged"] == evidence["fits"] > 0
    assert "not-converged" not in check(LogisticRegression(), X, y, loss="brier")


def test_a_gap_is_harmless_only_near_the_floor(rng):
    X = rng.normal(size=(600, 6))
    y = 3 * X[:, 0] + rng.normal(0, 3, 600)
    assert "harmless-gap" in check(ExtraTreesRegressor(20, min_samples_leaf=3), X, y, noise=9)
    assert "harmless-gap" not in check(DecisionTreeRegressor(), X, y, noise=9)


@pytest.mark.parametrize(
    ("formula", "shape", "columns"),
    [
        ("-x1 ** 2", "rises and then falls", ["x1"]),
        ("2 * abs(x5)", "falls and then rises", ["x5"]),
        ("2 * x2 * x6", "interaction", ["x2", "x6"]),
    ],
)
def test_a_missed_pattern_has_its_column_and_shape(formula, shape, columns):
    X, y = plane()
    found = check(LinearRegression(), X, y + X.eval(formula), noise=0.36)
    evidence = found["missed-pattern"].evidence
    assert (evidence["shape"], evidence["columns"]) == (shape, columns)


def test_an_unstable_region_is_where_the_noise_is_large(rng):
    X = pd.DataFrame({"x": rng.random(800), "city": rng.choice(list("abcdef"), 800)})
    spread = np.where(X["city"] == "d", 2, 0.3)
    y = X["x"] + spread * rng.normal(size=800)
    found = check(named_model("tree", "regression"), X, y, noise=float(np.mean(spread**2)))
    assert found["unstable-region"].evidence["conditions"] == ["city is d"]


@pytest.mark.parametrize(
    ("name", "target", "model"),
    [("concrete", "strength", DecisionTreeRegressor()), ("bank_marketing", "y", None)],
)
def test_a_measurement_that_several_rows_share_is_no_identifier(shared_data, name, target, model):
    X = pd.read_parquet(shared_data / "tables" / f"{name}.parquet")
    X = X.sample(1000, random_state=0).sort_index()
    model = model or named_model("tree", "classification")
    loss = "squared" if name == "concrete" else "brier"
    assert "hidden-groups" not in check(model, X.drop(columns=target), X[target], loss=loss)


def test_a_next_step_names_the_option_of_the_interface(rng):
    ward = rng.integers(25, size=300)
    X, y = pd.DataFrame({"ward id": ward, "x": rng.random(300)}), rng.normal(size=25)[ward]
    with at_command_line():
        step = check(DecisionTreeRegressor(), X, y)["hidden-groups"].next_step
    assert "--groups 'ward id'" in step
    assert "=" not in step


def test_advice_fits_the_family():
    X, y = plane(300)
    y = y + 6 * np.sin(2 * X["x1"])
    steps = [
        check(model, X, y, noise=0.36)["missed-pattern"].next_step
        for model in (Ridge(), GradientBoostingRegressor(n_estimators=3, max_depth=1))
    ]
    assert "splines" in steps[0]
    assert "more rounds" in steps[1]
    assert "splines" not in steps[1]


def test_a_shock_that_each_day_brings_is_no_drift(rng):
    day = np.repeat(np.arange(100), 10)
    X = pd.DataFrame({"price": rng.normal(size=1000), "day": day})
    y = -10 * X["price"] + rng.normal(0, 8, 100)[day] + rng.normal(0, 2, 1000)
    assert "drift" not in check(forest(), X, y, time=day)


@pytest.mark.parametrize(("noise", "counted"), [(0.36, "avoidable"), (3, "noise here is drift")])
def test_drift_says_which_part_it_falls_into(noise, counted):
    X, y = plane()
    time = np.linspace(-1, 1, len(y))
    finding = check(LinearRegression(), X, y + 3 * time * X["x0"], time=time, noise=noise)["drift"]
    assert counted in finding.message


def test_findings_follow_a_floor_that_a_remedy_lowers_and_need_no_new_fit():
    X, y = plane()
    time, spec = np.linspace(-1, 1, len(y)), ModelSpec.of(LinearRegression())
    with open_context([spec], X, y + 3 * time * X["x0"], time=time) as context:
        assessment, before = examine(context, spec, noise=3, test=None)
        fits = context.runner.fits
        after = before.revised(replace(assessment, floor=given_floor(context, 0.36)))
    old, new = ({f.code: f.evidence for f in one.findings} for one in (before, after))
    assert old["drift"]["drift_in_noise"] > new["drift"]["drift_in_noise"] == 0
    assert context.runner.fits == fits


def test_class_weights_are_named_with_the_raw_error(rng):
    X = rng.normal(size=(1000, 2))
    y = rng.random(1000) < 1 / (1 + np.exp(3 - 1.5 * X[:, 0]))
    model = LogisticRegression(class_weight="balanced")
    finding = check(model, X, y, loss="brier")["reweighted-classes"]
    raw = -cross_val_score(model, X, y, scoring="neg_brier_score").mean()
    assert finding.evidence["raw_error"] == pytest.approx(raw, rel=0.05)
    assert finding.evidence["error"] < raw / 2
    assert "class_weight='balanced'" in finding.message
    assert "reweighted-classes" not in check(LogisticRegression(), X, y, loss="brier")


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("contact", [f"user{i}@corp.example" for i in range(6)]),
        ("patient", ["Ada", "Bo", "Cy", "Di", "Ed", "Flo"]),
        ("card_id", [770011, 770025, 770033, 770047, 770052, 770068]),
        ("seen", [f"Told the nurse about private matter {word}" for word in "ABCDEF"]),
    ],
)
def test_a_report_gives_positions_for_cells_of_text_and_identifiers(rng, name, values):
    level = rng.integers(6, size=400)
    X = pd.DataFrame({"x": rng.random(400), name: np.array(values)[level]})
    y = 5 * X["x"] + 4 * (level == 2) + rng.normal(0, 0.3, 400)
    report = diagnose(DummyRegressor(), X, y, noise=0.09, n_jobs=1)
    message = next(f.message for f in report.findings if f.code == "missed-pattern")
    assert level[int(re.search(r"row (\d+)", message)[1])] == 2
    assert not [value for value in values if re.search(rf"\b{value}\b", str(report.findings))]


def test_groups_that_the_users_folds_keep_whole_are_not_hidden_in_a_large_table(rng):
    person = rng.permutation(np.arange(7000) // 5)
    X, y = pd.DataFrame({"person": person}), rng.normal(size=1400)[person]
    folds = list(GroupKFold(2).split(X, y, person))
    assert "hidden-groups" not in check(KNeighborsRegressor(1), X, y, cv=folds)
