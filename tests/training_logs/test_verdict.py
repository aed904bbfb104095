"""Verdicts on simulated runs, whose shape is known, and on real ones."""

import json

import numpy as np
import pytest
from scipy.signal import lfilter

from biasvar import training_curve
from biasvar.training_logs.series import Log
from biasvar.training_logs.verdict import judge_losses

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
