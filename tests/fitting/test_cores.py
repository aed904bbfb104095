"""Threads, worker processes, and stages that run side by side."""

import os
import subprocess
import sys
import threading
import time
from dataclasses import replace

import joblib
import numpy as np
import pytest
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge

import biasvar as bv
from biasvar.data.dataset import Dataset
from biasvar.fitting import cores, processes
from biasvar.fitting.parallel import Runner
from biasvar.fitting.worker import Job
from biasvar.models.spec import ModelSpec

X, y = bv.lab.world("friedman").sample(150)
DATA = Dataset.trusted(X, y, None)
SPEC = ModelSpec.of(Ridge())


def job(function, spec=SPEC):
    return Job(spec, np.arange(10), lambda *_: function())


@pytest.fixture
def warm(monkeypatch):
    """A worker is ready, and takes every job that it can."""
    monkeypatch.setattr(cores, "QUICK", 0)
    worker = processes.Worker.take_idle() or processes.Worker(job(int))
    while worker.starting:
        time.sleep(0.01)
    worker.leave()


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


def test_under_a_budget_a_large_kernel_is_factorized_where_it_can_be_ended(warm):
    spec, home = ModelSpec.of(KernelRidge()), os.getpid()
    jobs = [replace(job(os.getpid, spec), rows=rows) for rows in (500, 20_000)]
    with Runner(n_jobs=1, budget=1000) as runner:
        assert [one.value == home for one in runner.run(DATA, jobs, "")] == [True, False]


def test_a_dead_worker_gives_a_clear_error(warm):
    home = os.getpid()
    with Runner(n_jobs=2) as runner, pytest.raises(bv.FitError, match="worker process died"):
        runner.run(DATA, [job(lambda: os.getpid() == home or os._exit(1))], "")


def test_workers_start_only_once_threads_have_wasted_time(monkeypatch):
    started = []

    class Unavailable:
        take_idle = staticmethod(lambda: None)

        def __init__(self, job):
            started.append(job)
            raise OSError

    monkeypatch.setattr(cores, "Worker", Unavailable)
    monkeypatch.setattr(cores, "_overloaded", lambda: False)
    for allowed, expected in [(1000, 0), (0.01, 1)]:
        monkeypatch.setattr(cores, "WASTE_PER_WORKER", allowed)
        with Runner(n_jobs=2) as runner:
            outcomes = runner.run(DATA, [job(lambda: time.sleep(0.02) or 1) for _ in range(6)], "")
        assert [outcome.value for outcome in outcomes] == [1] * 6
        assert len(started) == expected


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
import os, time, types
from biasvar.fitting import processes
processes._warm_up = time.sleep
processes._packed = lambda spec: 100
worker = processes.Worker(types.SimpleNamespace(spec=None))
print(flush=True)
time.sleep(100)
"""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, "-c", program], **pipes) as parent:
        parent.stdout.readline()
        children = psutil.Process(parent.pid).children()
        parent.terminate()
    assert children
    _, left = psutil.wait_procs(children, timeout=10)
    assert [child for child in left if child.status() != psutil.STATUS_ZOMBIE] == []
