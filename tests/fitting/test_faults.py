"""Fits that fail or hang, budgets and Ctrl-C."""

import itertools
import signal
import sys
import threading
import time
import types

import joblib
import numpy as np
import pytest
from sklearn.linear_model import Ridge

import biasvar as bv
from biasvar.fitting import parallel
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


def test_a_report_does_not_repeat_the_cells_that_an_error_quotes(scripted):
    def script(rows):
        if rows < 50:
            raise ValueError("Found unknown categories ['ann@example.org'] in column 2")

    report = bv.diagnose(scripted(script), X, y, noise=0.36, n_jobs=1)
    assert list(report.failures) == ["ValueError: Found unknown categories ... in column 2"]
    assert "ann@" not in str(report.to_dict())


def test_failed_fits_are_counted_with_their_cause_and_never_scored(scripted):
    sizes = []

    def fail_when_small(rows):
        sizes.append(rows)
        if rows < 100:
            raise ArithmeticError("too small")

    parts = bv.decompose(scripted(fail_when_small), X, y, n_jobs=1)
    assert parts.failures == {"ArithmeticError: too small": sum(rows < 100 for rows in sizes)}
    assert f"of {len(sizes)} fits failed" in repr(parts)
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


def test_a_model_that_calls_sys_exit_is_a_failed_fit(scripted):
    with pytest.raises(bv.FitError, match=r"called sys.exit\(3\)"):
        bv.decompose(scripted(lambda rows: sys.exit(3)), X, y, n_jobs=1)


def test_a_program_can_still_exit_from_its_signal_handler(scripted):
    before = signal.signal(signal.SIGTERM, lambda *_: sys.exit(7))
    try:
        with pytest.raises(SystemExit, match="7"):
            bv.decompose(scripted(lambda rows: signal.raise_signal(signal.SIGTERM)), X, y, n_jobs=1)
    finally:
        signal.signal(signal.SIGTERM, before)


@pytest.fixture
def clock(monkeypatch):
    """A clock that moves only when a test's fit moves it, which it can do only in a thread."""
    fake = types.SimpleNamespace(now=0.0, sleep=time.sleep, monotonic=time.monotonic)
    fake.time = lambda: fake.now
    monkeypatch.setattr(parallel, "time", fake)
    with joblib.parallel_config(backend="threading"):
        yield fake


def test_a_spent_budget_gives_a_partial_result_or_an_error(scripted, clock):
    model = scripted(lambda rows: setattr(clock, "now", clock.now + 1))
    report = bv.diagnose(model, X, y, budget=20, n_jobs=1)
    assert 10 <= clock.now <= 21
    assert report.partial
    with pytest.raises(bv.BudgetError, match="too few for an answer"):
        bv.diagnose(model, X, y, budget=0.5, n_jobs=1)


def test_a_hung_fit_is_left_behind_and_does_not_hold_up_the_next_call(scripted, clock):
    count, released = itertools.count(), threading.Event()

    def hang_once(rows):
        if next(count) == 12:
            clock.now += 100
            released.wait(60)

    assert bv.diagnose(scripted(hang_once), X, y, budget=10, n_jobs=1).partial
    assert not bv.diagnose(scripted(hang_once), X, y, n_jobs=1).partial
    released.set()


def test_a_fit_that_passes_the_deadline_is_stopped(scripted, clock):
    stopped = threading.Event()

    def spin(rows):
        try:
            clock.now += 100
            while True:
                time.sleep(0.001)
        finally:
            stopped.set()

    with pytest.raises(bv.BudgetError):
        bv.decompose(scripted(spin), X, y, budget=10, n_jobs=1)
    assert stopped.wait(30)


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
