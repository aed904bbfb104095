import os
from pathlib import Path

import joblib
import pytest
from sklearn.tree import DecisionTreeRegressor

import biasvar as bv
from biasvar.cli import main
from biasvar.fitting.cluster import on_cluster

distributed = pytest.importorskip("distributed")
dask = pytest.importorskip("dask")
SETTINGS = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}


@pytest.fixture(scope="module")
def cluster():
    quick = {"distributed.comm.timeouts.connect": 2, "distributed.scheduler.allowed-failures": 1}
    with dask.config.set(quick), distributed.LocalCluster(n_workers=2, **SETTINGS) as started:
        yield started


def test_a_cluster_gives_the_local_result_even_when_a_worker_is_killed(
    cluster, tmp_path, monkeypatch
):
    log, home = str(tmp_path / "fits"), os.getpid()

    class Doomed(DecisionTreeRegressor):
        def fit(self, X, y):
            if os.getpid() != home:
                with Path(log).open("a") as file:
                    file.write(f"{os.getpid()}\n")
                if len(Path(log).read_text().split()) >= 12:
                    try:
                        Path(log + ".killed").touch(exist_ok=False)
                    except FileExistsError:
                        pass
                    else:
                        os._exit(1)
            return super().fit(X, y)

    sent = []
    submit = distributed.Client.submit

    def counted(client, function, *given, **settings):
        sent.extend(given)
        return submit(client, function, *given, **settings)

    monkeypatch.setattr(distributed.Client, "submit", counted)
    Doomed.__module__ = "__main__"  # so that it travels by value
    X, y = bv.lab.world("friedman").sample(400)
    local = bv.diagnose(Doomed(), X, y, n_jobs=1)
    with on_cluster(cluster.scheduler_address):
        remote = bv.diagnose(Doomed(), X, y)

    assert remote.failures == {}
    assert Path(log + ".killed").exists()
    assert len(set(Path(log).read_text().split())) >= 2
    assert remote.to_frame().equals(local.to_frame())
    assert sum(getattr(data, "X", None) is X for data in sent) == 1


def test_the_command_fits_on_the_scheduler_that_it_is_given(cluster, capsys):
    command = ["demo", "--quick", "--model", "ridge"]
    assert main(command) == 0
    local = capsys.readouterr().out
    assert main([*command, "--scheduler", cluster.scheduler_address]) == 0
    assert capsys.readouterr().out == local
    assert cluster.scheduler.n_tasks >= 15


def test_a_cluster_without_workers_gives_a_clear_error():
    with (
        distributed.LocalCluster(n_workers=0, **SETTINGS) as empty,
        distributed.Client(empty),
        joblib.parallel_config(backend="dask", wait_for_workers_timeout=1),
        pytest.raises(bv.FitError, match="no workers"),
    ):
        bv.decompose(DecisionTreeRegressor(), *bv.lab.world("friedman").sample(100))


def test_a_fit_that_kills_every_worker_gives_a_clear_error(cluster):
    class Fatal(DecisionTreeRegressor):
        def fit(self, X, y):
            os._exit(1)

    Fatal.__module__ = "__main__"
    with (
        on_cluster(cluster.scheduler_address),
        pytest.raises(bv.FitError, match="killed every worker"),
    ):
        bv.decompose(Fatal(), *bv.lab.world("friedman").sample(100))
