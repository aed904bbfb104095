import os
import subprocess
import sys
from pathlib import Path

import joblib
import pytest
from sklearn.tree import DecisionTreeRegressor

import biasvar as bv
from biasvar.cli import main
from biasvar.fitting.cluster import on_cluster

dask, distributed = pytest.importorskip("dask"), pytest.importorskip("distributed")
LOCAL = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
X, y = bv.lab.world("friedman").sample(400)


@pytest.fixture
def cluster():
    """Two worker processes, which nothing restarts."""
    with (
        dask.config.set({"distributed.comm.timeouts.connect": 3}),
        distributed.LocalCluster(n_workers=0, **LOCAL) as cluster,
    ):
        command = [sys.executable, "-m", "distributed.cli.dask_worker", cluster.scheduler_address]
        command += ["--no-nanny", "--no-dashboard", "--nthreads", "1", "--host", "127.0.0.1"]
        workers = [subprocess.Popen(command, stderr=subprocess.DEVNULL) for _ in range(2)]
        try:
            cluster.wait_for_workers(2, timeout=120)
            yield cluster
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()


def test_a_cluster_outlives_one_worker_and_explains_the_loss_of_the_last(
    cluster, tmp_path, monkeypatch
):
    log, home, sent = tmp_path / "fits", os.getpid(), []

    class Doomed(DecisionTreeRegressor):
        """Kills the worker that makes the sixth fit."""

        def fit(self, X, y):
            if os.getpid() != home:
                with Path(log).open("ab", buffering=0) as file:
                    file.write(b".")
                    if file.tell() == 6:
                        os._exit(1)
            return super().fit(X, y)

    def counted(client, function, *given, submit=distributed.Client.submit, **settings):
        sent.extend(given)
        return submit(client, function, *given, **settings)

    monkeypatch.setattr(distributed.Client, "submit", counted)
    Doomed.__module__ = "__main__"  # so that it travels by value
    local = bv.decompose(Doomed(), X, y, n_jobs=1)
    with on_cluster(cluster.scheduler_address):
        remote = bv.decompose(Doomed(), X, y)
        assert len(cluster.scheduler.workers) == 1
        assert remote.failures == {}
        assert remote.to_frame().equals(local.to_frame())
        assert sum(getattr(data, "X", None) is X for data in sent) == 1

        log.unlink()
        cluster.scheduler.allowed_failures = 0
        with pytest.raises(bv.FitError, match="killed every worker"):
            bv.decompose(Doomed(), X, y)
        with (
            joblib.parallel_config(backend="dask", wait_for_workers_timeout=1),
            pytest.raises(bv.FitError, match="no workers"),
        ):
            bv.decompose(Doomed(), X, y)


def test_the_command_fits_on_the_scheduler_that_it_is_given(capsys):
    command = ["demo", "--quick", "--model", "ridge"]
    assert main([*command, "--jobs", "1"]) == 0
    local = capsys.readouterr().out
    with distributed.LocalCluster(n_workers=1, processes=False, protocol="tcp", **LOCAL) as cluster:
        assert main([*command, "--scheduler", cluster.scheduler_address]) == 0
        assert cluster.scheduler.n_tasks >= 15
    assert capsys.readouterr().out == local
