"""Threads, worker processes, and stages that run side by side."""

import ctypes
import os
import pickle
import subprocess
import sys
import threading
import time

import cloudpickle
import joblib
import numpy as np
import pytest
import sklearn
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import Ridge

import biasvar as bv
from biasvar.data.dataset import Dataset
from biasvar.fitting import cores, processes
from biasvar.fitting.jobs import Job
from biasvar.fitting.parallel import Runner
from biasvar.models.spec import ModelSpec

X, y = bv.lab.world("friedman").sample(150)
DATA = Dataset.trusted(X, y, None)
SPEC = ModelSpec.of(Ridge())


def job(function):
    return Job(SPEC, np.arange(10), lambda *_: function())


@pytest.fixture
def warm(monkeypatch):
    """A worker is ready, and takes every job that it can."""
    monkeypatch.setattr(cores, "QUICK", 0)
    with Runner(n_jobs=1, budget=1000) as runner:
        runner.warm_up([SPEC])


def test_n_jobs_does_not_change_a_result(warm):
    model = ExtraTreesRegressor(3)
    alone = bv.diagnose(model, X, y, n_jobs=1)
    for backend in ("threading", "multiprocessing"):
        with joblib.parallel_config(backend=backend):
            shared = bv.diagnose(model, X, y, n_jobs=2)
        assert shared.to_frame().equals(alone.to_frame())
        assert shared.learning_curve.to_frame().equals(alone.learning_curve.to_frame())


def test_a_job_that_cannot_be_pickled_runs_here(warm):
    lock = threading.Lock()
    with Runner(n_jobs=2) as runner:
        (away,) = runner.run(DATA, [job(os.getpid)], "")
        (here,) = runner.run(DATA, [job(lambda: lock and os.getpid())], "")
    assert away.value != here.value == os.getpid()


def test_a_worker_follows_the_callers_folder_path_and_settings(warm, tmp_path, monkeypatch):
    def surroundings():
        print("noise on the standard output", flush=True)
        return os.path.realpath("."), sys.path[0], sklearn.get_config()["assume_finite"]

    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    with sklearn.config_context(assume_finite=True), Runner(n_jobs=1, budget=1000) as runner:
        pid, seen = runner.run(DATA, [job(os.getpid), job(surroundings)], "")
    assert pid.value != os.getpid()
    assert seen.value == (os.path.realpath(tmp_path), str(tmp_path), True)


@pytest.mark.skipif(os.name != "posix", reason="it calls the C library's sleep")
def test_a_budget_ends_a_fit_that_holds_pythons_lock(warm, tmp_path):
    def hold():
        ctypes.PyDLL(None).sleep(20)
        finished.touch()

    finished = tmp_path / "finished"
    with Runner(n_jobs=1, budget=0.3) as runner:
        (outcome,) = runner.run(DATA, [job(hold)], "")
    assert not finished.exists()
    assert not outcome.ran
    assert runner.cut_short == "budget"


def test_a_budget_is_spent_in_threads_where_no_worker_can_start(monkeypatch):
    monkeypatch.setattr(sys, "executable", "no-such-python")
    monkeypatch.setattr(processes, "_idle", [])
    monkeypatch.setattr(cores, "_starting", [])
    with Runner(n_jobs=1, budget=1000) as runner:
        assert runner.run(DATA, [job(os.getpid)], "")[0].value == os.getpid()


def test_a_budget_is_spent_in_threads_while_the_first_worker_is_slow_to_start(monkeypatch):
    release = threading.Event()

    class Slow:
        take_idle = staticmethod(lambda: None)

        def __init__(self):
            release.wait(20)
            raise OSError

    monkeypatch.setattr(cores, "Worker", Slow)
    monkeypatch.setattr(cores, "_starting", [])
    with Runner(n_jobs=2, budget=1000) as runner:
        (outcome,) = runner.run(DATA, [job(lambda: len(cores._starting))], "")
    release.set()
    assert outcome.value == 2


def test_a_dead_worker_gives_a_clear_error(warm):
    home = os.getpid()
    with Runner(n_jobs=2) as runner, pytest.raises(bv.FitError, match="worker process died"):
        runner.run(DATA, [job(lambda: os.getpid() == home or os._exit(1))], "")


def test_a_worker_starts_once_the_threads_of_all_calls_have_wasted_enough(monkeypatch):
    started = []

    class Unavailable:
        take_idle = staticmethod(lambda: None)

        def __init__(self):
            started.append(self)
            raise OSError

    monkeypatch.setattr(cores, "Worker", Unavailable)
    monkeypatch.setattr(cores.Cores, "wasted", 0)
    monkeypatch.setattr(cores, "_starting", [])
    for allowed, expected in [(1000, 0), (0.01, 1)]:
        monkeypatch.setattr(cores, "WASTE_PER_WORKER", allowed)
        with Runner(n_jobs=2) as runner:
            (outcome,) = runner.run(DATA, [job(lambda: time.sleep(0.02) or 1)], "")
        assert outcome.value == 1
        assert len(started) == expected


def test_a_worker_that_died_while_idle_fails_no_fit(warm):
    worker = processes.Worker.take_idle()
    worker.leave()
    worker.kill()
    with Runner(n_jobs=2) as runner:
        assert runner.run(DATA, [job(os.getpid)], "")[0].ok


def test_two_stages_are_in_flight_together():
    both = threading.Barrier(2, timeout=30)
    with joblib.parallel_config(backend="threading"), Runner(n_jobs=2) as runner:

        def stage():
            return runner.run(DATA, [job(both.wait)], "")[0].value

        assert sorted(runner.together(stage, stage, 0.5)) == [0, 1]
        with pytest.raises(ZeroDivisionError):
            runner.together(int, lambda: 1 / 0, 0.5)


def test_a_terminated_program_leaves_no_worker():
    psutil = pytest.importorskip("psutil")
    program = """
import time
from biasvar.fitting.processes import Worker
worker = Worker()
print(worker.call(int), flush=True)
worker.call(lambda: time.sleep(100))
"""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, "-c", program], **pipes) as parent:
        parent.stdout.readline()
        children = psutil.Process(parent.pid).children()
        parent.terminate()
    assert children
    _, left = psutil.wait_procs(children, timeout=10)
    assert [child for child in left if child.status() != psutil.STATUS_ZOMBIE] == []


def test_a_users_function_that_mentions_the_package_can_be_sent_to_other_processes():
    assert pickle.loads(cloudpickle.dumps(lambda: (bv, bv.lab)))() == (bv, bv.lab)


@pytest.mark.parametrize(("machine", "together"), [(2, True), (8, False)])
def test_a_last_fold_shares_the_cores_only_if_they_are_all_there_are(
    machine, together, monkeypatch
):
    monkeypatch.setattr(cores, "cpu_count", lambda: machine)
    barrier = threading.Barrier(3, timeout=20 if together else 0.2)
    with joblib.parallel_config(backend="threading"), Runner(n_jobs=2) as runner:
        outcomes = runner.run(DATA, [job(barrier.wait)] * 3, "")
    assert [outcome.ok for outcome in outcomes] == [together] * 3
