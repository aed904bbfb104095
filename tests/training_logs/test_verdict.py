"""Verdicts on simulated runs, whose shape is known, and on real ones."""

import json

import numpy as np
import pytest
from scipy.signal import lfilter

from biasvar import InputError, training_curve
from biasvar.estimate import figure
from biasvar.training_logs.verdict import Log, judge_losses

EPOCHS = np.arange(60)
FALLING = 0.3 + 2 * np.exp(-EPOCHS / 15)
PLATEAU = 1 + 2 * np.exp(-EPOCHS / 4)
RISING = PLATEAU + 0.3 * np.clip((EPOCHS - 20) / 39, 0, 1)
FLAT = np.ones(60)


def noisy(curve, rng, echo=0):
    noise = lfilter([np.sqrt(1 - echo**2)], [1, -echo], rng.normal(0, 0.03, len(curve)))
    return curve * (1 + noise)


def run(train, validation, *, noise=None, **others):
    return training_curve({"loss": train, "val_loss": validation, **others}, noise=noise)


def codes(curve):
    return [finding.code for finding in curve.findings]


@pytest.mark.parametrize(
    ("shape", "least", "most"), [(FLAT, 0, 0.05), (PLATEAU, 0, 0.05), (RISING, 0.9, 1)]
)
@pytest.mark.parametrize("echo", [0, 0.6])
def test_a_rise_is_judged_against_the_noise(shape, least, most, echo):
    rng = np.random.default_rng(0)
    logs = [Log(EPOCHS, noisy(FALLING, rng), noisy(shape, rng, echo)) for _ in range(150)]
    assert least <= np.mean([judge_losses(log)[0] == "overfit" for log in logs]) <= most


@pytest.mark.parametrize(
    ("train", "validation", "verdict"),
    [
        (FALLING, RISING, "overfit"),
        (FALLING, 1.1 * FALLING, "improving"),
        (FALLING, PLATEAU, "converged"),
        (FALLING, np.append(PLATEAU[:-1], 3), "converged"),
        (FLAT, FLAT, "stalled"),
        (RISING**4, RISING**4, "diverged"),
        (np.append(FALLING[:9], [np.nan] * 3), np.append(PLATEAU[:9], [np.nan] * 3), "diverged"),
        ([1, np.inf], [1, np.inf], "diverged"),
        (FALLING[:2], PLATEAU[:2], "unclear"),
        (FALLING, [], "unclear"),
    ],
)
@pytest.mark.parametrize("scale", [1, 1e-4])
def test_each_shape_gets_its_verdict_in_any_units(train, validation, verdict, scale):
    assert run(np.multiply(train, scale), np.multiply(validation, scale)).verdict == verdict


def test_a_small_rise_is_found_in_a_short_log():
    rng, time = np.random.default_rng(1), np.linspace(0, 1, 30)
    shape = 1 + 2 * np.exp(-15 * time) + 0.1 * np.clip(1.5 * time - 0.5, 0, 1)
    logs = [Log(np.arange(30), FALLING[::2], noisy(shape, rng)) for _ in range(150)]
    assert np.mean([judge_losses(log)[0] == "overfit" for log in logs]) > 0.8


@pytest.mark.parametrize(
    ("validation", "verdict"),
    [
        ([1.0, 1.2, 1.4], "overfit"),
        ([1.1, 1.0, 1.08, 1.2], "overfit"),
        ([1.0, 0.9, 0.85], "improving"),
        ([1.0, 0.9, 0.901], "converged"),
        ([1.0, 0.9, 0.98], "unclear"),
        ([1.0, 1.9, 1.95, 1.88, 1.97, 1.85], "overfit"),
    ],
)
def test_a_fine_tune_of_a_few_evaluations_gets_an_answer(validation, verdict):
    assert run(0.6 ** np.arange(len(validation)), validation).verdict == verdict


def test_a_small_steady_fall_is_learning():
    assert run(2 - 0.003 * EPOCHS, 2.05 - 0.0014 * EPOCHS).verdict == "improving"


@pytest.mark.parametrize("value", [7.9712, 0.0])
def test_a_constant_validation_loss_is_broken(value):
    curve = run(FALLING, FLAT * value)
    assert (curve.verdict, codes(curve)) == ("unclear", ["broken-validation"])
    assert curve.best_epoch is None


def test_wild_swings_are_never_convergence():
    rng = np.random.default_rng(0)
    for _ in range(10):
        curve = run(FALLING, PLATEAU * rng.lognormal(0, 0.7, 60))
        assert curve.verdict != "converged"
        assert "unstable-validation" in codes(curve)


@pytest.mark.parametrize("spikes", [[20, 21], [50, 51], [58], [59]])
def test_a_spike_does_not_hide_a_fall(spikes):
    validation = noisy(1.2 * FALLING, np.random.default_rng(0))
    validation[spikes] *= 300
    curve = run(FALLING, validation)
    assert curve.verdict == "improving"
    assert curve.findings[0].evidence["epochs"] == spikes


def test_a_metric_or_a_part_that_worsens_under_a_flat_total_is_named():
    peaked = 0.7 - 0.002 * np.abs(EPOCHS - 20)
    curve = run(FALLING, PLATEAU, val_mAP50=peaked, val_dfl_loss=RISING / 3, val_acc=FLAT / 2)
    assert (curve.verdict, codes(curve)) == ("converged", ["metric-worsens", "loss-part-worsens"])
    assert [list(finding.evidence) for finding in curve.findings] == [["mAP50"], ["dfl_loss"]]
    quiet = training_curve({"val_loss": PLATEAU, "val_f1": peaked}, ignore=["metric-worsens"])
    assert (codes(quiet), "f1" in quiet.message) == ([], False)


@pytest.mark.parametrize(
    ("name", "logged"),
    [
        ("jaccard", lambda loss: 1 - loss / 4),
        ("mean_io_u", lambda loss: 100 - loss * 25),
        ("psnr", lambda loss: 35 - 4 * loss),
        ("neg_mean_squared_error", np.negative),
        ("neg_log_likelihood", np.positive),
        ("brier_score", lambda loss: loss / 4),
        ("elbo", np.negative),
        ("elbo", np.positive),
        ("wiggliness", lambda loss: 1000 - loss),
    ],
)
def test_direction_comes_from_the_name_or_from_training(name, logged):
    curve = training_curve({f"train_{name}": logged(FALLING), f"val_{name}": logged(RISING)})
    assert curve.best_epoch == RISING.argmin()
    assert curve.verdict == "overfit" or name == "wiggliness"
    np.testing.assert_allclose(curve.as_logged(curve.validation), logged(RISING))
    assert figure(logged(RISING.min())) in curve.message


def test_an_unknown_direction_is_asked_for():
    with pytest.raises(InputError, match="higher_is_better"):
        training_curve({"val_score": RISING})
    assert training_curve({"val_score": -RISING}, higher_is_better=True).verdict == "overfit"


def test_boosting_is_not_told_to_add_dropout():
    curve = training_curve(
        {"train": {"rmse": 5 * RISING.max() - EPOCHS / 9}, "eval": {"rmse": RISING}}
    )
    assert curve.unit == "round"
    assert "dropout" not in repr(curve)


def test_losses_below_zero_are_judged_too():
    assert run(FALLING - 2, RISING - 2).verdict == "overfit"
    assert run(FALLING - 2, PLATEAU - 2).verdict == "converged"


def test_stopping_at_the_best_epoch_is_costed():
    curve = run([6, 5, 4, 3, 2, 1], [5, 3, 2, 3, 4, 4.5], epoch=range(1, 7))
    assert (curve.best_epoch, curve.best_loss) == (3, 2)
    assert (curve.saved_epochs, curve.saved_loss) == (3, 2.5)
    assert curve.to_frame().loc[3].tolist() == [4, 2]


def test_early_nans_that_recover_are_not_divergence():
    curve = run(FALLING, np.where(np.isin(EPOCHS, [0, 1, 2, 6]), np.nan, PLATEAU))
    assert (curve.verdict, codes(curve)) == ("converged", ["non-finite"])


def test_loss_rising_while_accuracy_improves_is_overconfidence():
    loss = 0.5 + 0.01 * np.abs(EPOCHS - 8)
    curve = run(FALLING / 5, loss, val_accuracy=0.9 - 1e-4 * (EPOCHS - 30) ** 2)
    assert curve.best_epochs == {"loss": 8, "accuracy": 30}
    assert codes(curve) == ["overconfidence"]
    assert codes(run(FALLING / 5, loss, val_accuracy=1 - loss / 2)) == []


def test_validation_below_training_is_not_overfit_and_is_explained():
    rng = np.random.default_rng(0)
    curve = run(noisy(FALLING, rng), noisy(0.85 * FALLING, rng))
    assert curve.verdict == "improving"
    (finding,) = curve.findings
    assert "dropout" in finding.message
    assert finding.evidence["share_below"] == pytest.approx(0.15, abs=0.02)


def test_a_floor_shows_underfitting_that_the_log_cannot():
    high, low = (run(PLATEAU, 1.05 * PLATEAU, noise=noise) for noise in (1.0, 0.2))
    assert (high.verdict, high.ladder.verdict) == ("converged", "good")
    assert (low.verdict, low.ladder.verdict) == ("converged", "underfit")
    assert "larger network" in " ".join(low.advice)
    assert "larger network" not in " ".join(high.advice)


def test_several_runs_are_ranked(tmp_path):
    logs = {
        "train longer": {"loss": FALLING.tolist(), "val_loss": RISING.tolist()},
        "test": {"loss": FALLING.tolist(), "val_loss": (1.1 * FALLING).tolist()},
    }
    assert training_curve(logs).best == "test"
    assert training_curve(list(logs.values())).to_frame()["verdict"].to_dict() == {
        "run 1": "overfit",
        "run 2": "improving",
    }
    paths = [tmp_path / name / "history.json" for name in logs]
    for path, log in zip(paths, logs.values(), strict=True):
        path.parent.mkdir()
        path.write_text(json.dumps(log))
    assert training_curve(paths).best == "test/history.json"
    assert training_curve([logs["test"], {"val_rmse": FALLING}]).best is None


def test_real_logs_of_other_kinds_get_a_listed_verdict(shared_data):
    index = json.loads((shared_data / "more_logs" / "index.json").read_text("utf-8"))
    for name, facts in index.items():
        result = training_curve(shared_data / "more_logs" / name)
        for curve in getattr(result, "runs", {name: result}).values():
            assert curve.verdict in facts["verdicts"], name
            assert np.isclose(curve.best_epoch, facts["best_epoch"], atol=1e-3).any(), name


def test_real_logs_get_a_listed_verdict(shared_data):
    pytest.importorskip("tensorboard")
    index = json.loads((shared_data / "logs" / "index.json").read_text("utf-8"))
    curves = {name: training_curve(shared_data / "logs" / name) for name in index}
    for name, facts in index.items():
        curve = curves[name]
        assert curve.verdict in facts["verdicts"], name
        assert len(curve.epochs) == facts["validation_points"], name
        assert curve.best_epoch == facts["best_epoch"], name
        assert curve.best_loss == pytest.approx(facts["best_val_loss"], abs=1e-5), name
    events = next(curve for name, curve in curves.items() if "tfevents" in name)
    twin = curves["lightning_exoplanet.metrics.csv"]
    np.testing.assert_allclose(events.to_frame(), twin.to_frame(), rtol=1e-5)
