"""A call leaves the program around it as it was."""

import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold
from threadpoolctl import threadpool_info, threadpool_limits

import biasvar as bv
from biasvar.fitting.context import open_context
from biasvar.fitting.parallel import Runner
from biasvar.fitting.predictions import Request, fit_predict
from biasvar.models.spec import ModelSpec

X, y = bv.lab.world("linear").sample(100)


def process_state():
    blas = [pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"]
    return blas, list(warnings.filters), warnings.showwarning, sys.stdout, sys.stderr


def test_overlapping_calls_restore_warnings_blas_and_streams():
    with threadpool_limits(2):
        before = process_state()
        first, second = Runner().__enter__(), Runner().__enter__()
        first.__exit__()
        assert set(process_state()[0]) == {1}
        second.__exit__()
        assert process_state() == before


def test_a_chatty_model_is_muted_while_other_threads_are_heard(capsys):
    def speak():
        print("host")
        warnings.warn("from the host", stacklevel=1)

    class Chatty(Ridge):
        def fit(self, X, y):
            print("fitting")
            print("still fitting", file=sys.stderr)
            warnings.warn("from the model", stacklevel=1)
            thread = threading.Thread(target=speak)
            thread.start()
            thread.join()
            return super().fit(X, y)

    with pytest.warns(UserWarning, match="from the host") as heard:
        spec = ModelSpec.of(Chatty())
        with open_context([spec], X, y, n_jobs=1) as context:
            found = fit_predict(context, {0: Request(spec, np.arange(50), np.arange(50, 99))}, "")
    out, err = capsys.readouterr()
    assert (set(out.split()), err) == ({"host"}, "")
    assert {str(warning.message) for warning in heard} == {"from the host"}
    assert list(found.log.warnings) == ["UserWarning: from the model"]


class Noisy(Ridge):
    def fit(self, X, y):
        return super().fit(X, y + np.random.normal(size=len(y)))  # noqa: NPY002


def test_calls_in_threads_agree_though_the_model_draws_on_the_global_generator():
    np.random.seed(5)  # noqa: NPY002
    with ThreadPoolExecutor(2) as pool:
        calls = [pool.submit(bv.decompose, Noisy(), X, y, n_jobs=1) for _ in range(2)]
    assert calls[0].result().to_frame().equals(calls[1].result().to_frame())
    assert np.random.random() == np.random.RandomState(5).random()  # noqa: NPY002


def test_a_splitter_without_a_seed_takes_that_of_the_call():
    def first_fold(seed):
        with open_context([], X, y, cv=KFold(shuffle=True), random_state=seed) as context:
            return list(context.folds()[0].test)

    assert first_fold(0) == first_fold(0) != first_fold(1)


def test_mlflow_records_the_users_fits_and_none_of_ours(tmp_path, monkeypatch):
    mlflow = pytest.importorskip("mlflow")
    monkeypatch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", (tmp_path / "runs").as_uri())
    mlflow.sklearn.autolog(log_models=False, log_datasets=False)
    try:
        bv.decompose(Ridge(), X, y, n_jobs=1)
        Ridge().fit(X, y)
    finally:
        mlflow.sklearn.autolog(disable=True)
    assert len(mlflow.search_runs()) == 1


def test_progress_leaves_one_output_in_a_notebook():
    nbclient, nbformat = pytest.importorskip("nbclient"), pytest.importorskip("nbformat")
    code = """
from biasvar.fitting import parallel
parallel.REDRAW_SECONDS = 0
bar = parallel.Bar(True)
for name in "ab":
    with bar.stage(name, 5) as advance:
        for _ in range(5):
            advance()
"""
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(code)])
    (output,) = nbclient.execute(notebook).cells[0].outputs
    assert output.data["text/plain"].startswith("b: 100%")
