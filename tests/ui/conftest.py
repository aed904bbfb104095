import pandas as pd
import pytest
from sklearn.tree import DecisionTreeRegressor

import biasvar as bv
from biasvar.cli.inputs import read_problem
from biasvar.cli.jobs import Job
from biasvar.cli.options import Fitting


@pytest.fixture(scope="session")
def markup():
    """A name that would run as code if a page did not escape it."""
    return "</script><img src=x>"


@pytest.fixture(scope="session")
def sine():
    return bv.lab.world("sine").sample(200)


@pytest.fixture(scope="session")
def table(tmp_path_factory, sine):
    path = tmp_path_factory.mktemp("tables") / "sine.csv"
    pd.DataFrame({"x": sine[0][:, 0], "height": sine[1]}).to_csv(path, index=False)
    return path


@pytest.fixture(scope="session")
def report(tmp_path_factory, markup):
    """A report with every section, from a file whose first column is named in markup."""
    folder = tmp_path_factory.mktemp("report")
    for seed, name in enumerate(["train.csv", "test.csv"]):
        X, y = bv.lab.world("heteroscedastic").sample(400, seed)
        frame = pd.DataFrame(X, columns=[markup, "b", "c", "d"]).assign(y=y)
        frame.to_csv(folder / name, index=False)
    problem = read_problem(folder / "train.csv", target="y", test=folder / "test.csv")
    return Job(problem, Fitting(jobs=1)).diagnose("tree")


@pytest.fixture(scope="session")
def results(report, sine, markup):
    """One result of each kind."""
    tree, quiet = DecisionTreeRegressor(), {"n_jobs": 1}
    log = {"loss": [9, 6, 4, 3, 2, 1.5], "val_loss": [9, 7, 6, 7, float("nan"), 9]}
    run = log | {"val_accuracy": [0.5, 0.6, 0.7, 0.7, 0.8, 0.7]}
    models = {markup: tree, "stump": DecisionTreeRegressor(max_depth=1)}
    comparison = bv.compare(models, *sine, noise=0.09, **quiet)
    return [
        report,
        report.error,
        report.dartboard,
        report.learning_curve,
        report.complexity_curve,
        report.remedies[0],
        bv.error_ladder(floor=0.01, train=0.02, train_dev=0.03, dev=0.1, test=0.1, sizes=999),
        bv.decompose(tree, *sine, **quiet),
        bv.noise_floor(*sine, **quiet),
        bv.split(*sine),
        comparison,
        comparison.models["stump"],
        bv.training_curve(run, noise=1),
        bv.training_curve({markup: run, "unvalidated": {"loss": log["loss"]}}),
        bv.lab.true_parts(tree, bv.lab.world("sine"), 20, fits=3, test_rows=50, **quiet),
        bv.lab.polynomial_degree(degrees=[1, 3], fits=3, **quiet),
    ]
