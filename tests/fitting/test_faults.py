"""Fits that fail, workers that die, budgets and Ctrl-C."""

import os
import types

import numpy as np
import pytest
from sklearn.linear_model import Ridge

import biasvar as bv
from biasvar.fitting import parallel as runner
from biasvar.fitting import worker as fits
from biasvar.fitting.parallel import partial_on_interrupt

X, y = bv.lab.world("linear").sample(400)


class Scripted(Ridge):
    """Calls `script` with the number of training rows before each fit."""

    script = None

    def fit(self, X, y):
        type(self).script(len(y))
        return super().fit(X, y)


@pytest.fixture
def scripted(monkeypatch):
    def make(script):
        monkeypatch.setattr(Scripted, "script", script)
        return Scripted()

    return make


def test_failed_fits_are_counted_with_their_cause_and_never_scored(scripted):
    def fail_when_small(rows):
        if rows < 100:
            raise ArithmeticError("too small")

    parts = bv.decompose(scripted(fail_when_small), X, y, n_jobs=1)
    assert parts.failures == {"ArithmeticError: too small": 20}
    assert "20 of 35 fits failed" in repr(parts)
    assert parts.error.value == pytest.approx(bv.decompose(Ridge(), X, y).error.value, rel=0.03)


def test_when_every_fit_fails_the_models_own_error_is_raised(scripted):
    with pytest.raises(ZeroDivisionError):
        bv.diagnose(scripted(lambda rows: 1 / 0), X, y, n_jobs=1)


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_predictions_that_are_not_finite_never_make_a_verdict(value):
    class Broken(Ridge):
        def predict(self, X):
            return np.full(len(X), value)

    with pytest.raises(bv.FitError, match="NaN or infinity"):
        bv.diagnose(Broken(), X, y, n_jobs=1)


def test_a_dead_worker_gives_a_clear_error(monkeypatch):
    class Fatal(Ridge):
        def fit(self, X, y):
            os._exit(1)

    monkeypatch.setattr(runner.Runner, "_choose", lambda *_: "loky")
    with pytest.raises(bv.FitError, match="worker process died"):
        bv.decompose(Fatal(), X, y, n_jobs=2)


@pytest.fixture
def clock(monkeypatch):
    """A clock that moves only when a test moves it."""
    fake = types.SimpleNamespace(now=0.0, perf_counter=lambda: 0.0)
    fake.time = lambda: fake.now
    for module in (fits, runner):
        monkeypatch.setattr(module, "time", fake)
    return fake


def test_a_budget_is_kept_to_within_one_fit(scripted, clock):
    model = scripted(lambda rows: setattr(clock, "now", clock.now + 1))
    report = bv.diagnose(model, X, y, budget=20, n_jobs=1)
    assert 10 <= clock.now <= 21
    assert report.partial
    assert report.verdict == "good"
    with pytest.raises(bv.BudgetError, match="too few for an answer"):
        bv.diagnose(model, X, y, budget=0.5, n_jobs=1)


def test_ctrl_c_is_raised_unless_a_partial_result_was_asked_for(scripted):
    count = iter(range(1000))

    def interrupt(rows):
        if next(count) % 20 == 19:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        bv.diagnose(scripted(interrupt), X, y, n_jobs=1)
    with partial_on_interrupt():
        report = bv.diagnose(scripted(interrupt), X, y, n_jobs=1)
    assert report.partial
    assert report.verdict == "unclear"


def test_a_progress_bar_shows_only_when_wanted(capsys):
    bv.decompose(Ridge(), X, y)
    assert capsys.readouterr().err == ""
    bv.decompose(Ridge(), X, y, progress=True)
    assert "Fitting the model" in capsys.readouterr().err
