import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import biasvar as bv
from biasvar.cli import main
from biasvar.cli.inputs import read_problem, with_origin
from biasvar.cli.options import Model
from biasvar.cli.output import deliver
from biasvar.fitting.parallel import Runner

MODELS = """
from sklearn.linear_model import LinearRegression

line = LinearRegression()

def make():
    return LinearRegression()

class Broken(LinearRegression):
    def fit(self, X, y):
        raise KeyError("no such layer")

class Interrupted(LinearRegression):
    fits = 0

    def fit(self, X, y):
        Interrupted.fits += 1
        if Interrupted.fits == 40:
            raise KeyboardInterrupt
        return super().fit(X, y)

class AtOnce(LinearRegression):
    def fit(self, X, y):
        raise KeyboardInterrupt
"""


@pytest.fixture
def run(table, tmp_path, monkeypatch, capsys):
    """Run a command line in an empty folder. TABLE stands for the file and its target."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "my_models.py").write_text(MODELS)
    (tmp_path / "sine.csv").write_bytes(table.read_bytes())

    def run(line, *more):
        words = line.replace("TABLE", "sine.csv --target Height --jobs 1").split()
        status = main([*words, *more])
        out, err = capsys.readouterr()
        return status, " ".join(out.split()), err

    yield run
    sys.modules.pop("my_models", None)


def test_diagnose_prints_saves_and_fails_on_request(run, tmp_path):
    line = "diagnose TABLE --model tree --set max_depth=1 --quick --noise 0.09 --out r.json"
    status, out, _ = run(line, "--fail-on", "underfit", "--fail-on", "both")
    assert status == 1
    assert "Underfit" in out
    made = bv.Report.load(tmp_path / "r.json").provenance
    assert (made.source, made.model) == ("sine.csv", "tree (max_depth=1)")
    assert made.column_kinds == {"x": "number", "height": "number"}
    assert run(line, "--fail-on", "overfit")[0] == 0


def test_a_model_is_imported_from_the_working_folder(run):
    status, out, _ = run("diagnose TABLE --model my_models:line --quick --noise 0.09")
    assert (status, "Underfit" in out) == (0, True)


@pytest.mark.parametrize("attribute", ["line", "make", "LinearRegression"])
def test_code_for_an_imported_model_runs_as_pasted(run, report, attribute):
    remedy = replace(report.remedies[0], code="model.set_params(positive=True)")
    names = {}
    choice = Model(model=f"my_models:{attribute}", set=("fit_intercept=false",))
    exec(with_origin(remedy, choice, "regression").code, names)
    assert (names["model"].positive, names["model"].fit_intercept) == (True, False)
    assert sys.modules["my_models"].line.fit_intercept


def test_quick_ends_in_a_step_for_the_family_and_the_command_line(run):
    _, out, _ = run("diagnose TABLE --model knn --set n_neighbors=1 --quick --noise 0.09")
    step = out[out.index("Next:") : out.index("Where the error")]
    assert "raise n_neighbors (now 1)" in step
    assert "without --quick" in step


@pytest.mark.parametrize(
    "command",
    ["diagnose --model linear --quick", "curve --model tree", "compare --model linear,knn"],
)
def test_any_gate_closes_on_a_leak_until_it_is_ignored(run, command):
    table = pd.read_csv("sine.csv")
    table.assign(echo=table.height + 1).to_csv("sine.csv", index=False)
    line = command.replace(" ", " TABLE --fail-on no-signal ", 1)
    status, out, err = run(line)
    assert (status, "target-leak" in err) == (1, True)
    assert out.index("target-leak") < out.index(" void.") < out.index("--ignore target-leak")
    status, out, _ = run(line, "--ignore", "target-leak")
    assert (status, " void." in out) == (0, False)


def test_a_gate_closes_on_a_named_finding_and_on_an_unfinished_run(report):
    drifting = replace(report, findings=(bv.Finding("drift", "It drifts.", "Refit."),))
    assert deliver(drifting, (), ["overfit"], ["drift"]) == 1
    assert deliver(drifting, (), ["overfit"], ["underfit"]) == 0
    assert deliver(replace(report, partial=True), (), ["overfit"], ["underfit"]) == 1
    assert deliver(replace(report, partial=True), (), ["overfit"], []) == 0


def test_stored_predictions_are_diagnosed_with_their_rows_and_metric(run, tmp_path):
    table = pd.read_csv("sine.csv")
    part = np.where(table.index % 2, "Train", "TEST")
    table.assign(flat=0.01 * table.x, part=part, w=1 + (table.x > 0)).to_csv(
        "sine.csv", index=False
    )
    line = "diagnose TABLE --predictions flat --split Part --weights w --noise 0.09 --metric r2"
    status, out, _ = run(line, "--out", "r.json", "--out", "r.md", "--fail-on", "underfit")
    assert (status, "are inferred" in out) == (1, True)
    report, held_out = bv.Report.load(tmp_path / "r.json"), table[::2]
    misses = (held_out.height - 0.01 * held_out.x) ** 2
    assert report.error.value == pytest.approx(np.average(misses, weights=1 + (held_out.x > 0)))
    assert report.provenance.columns == 1
    assert f"The r2 is {report.score}" in out
    status, _, err = run("diagnose TABLE --predictions flat --split w")
    assert (status, "Mark each row as train" in err) == (2, True)


def test_a_loss_with_a_parameter_and_a_metric_are_named_in_the_answer(run, tmp_path):
    line = "diagnose TABLE --model tree --quick --folds 3 --metric r2 --noise 0.05 --out r.json"
    _, out, _ = run(line, "--loss", "pinball(0.9)")
    report = bv.Report.load(tmp_path / "r.json")
    assert "pinball" in out[: out.index("sure")]
    assert f"The r2 is {report.score}; with four times the data" in out
    assert report.provenance.folds == 3


def test_a_model_that_never_fits_shows_its_own_error(run):
    status, _, err = run("diagnose TABLE --model my_models:Broken")
    assert status == 2
    assert "Every fit of the model failed" in err
    assert "KeyError: 'no such layer'" in err


def test_an_interrupt_reports_what_was_measured(run, tmp_path):
    status, out, _ = run("diagnose TABLE --model my_models:Interrupted --out r.json")
    assert (status, "Partial result" in out) == (0, True)
    assert bv.Report.load(tmp_path / "r.json").partial


def test_an_interrupt_before_any_answer_is_not_called_bad_input(run):
    status, _, err = run("diagnose TABLE --model my_models:AtOnce")
    assert (status, "Interrupted" in err) == (130, True)


def test_a_fit_left_running_ends_the_process_before_its_memory_is_freed():
    script = """
import sys, threading
from biasvar.cli import main
class Table:
    def __del__(self, write=sys.stdout.write):
        write("freed")
sys.modules["biasvar"].table = Table()
threading.Thread(target=threading.Event().wait, daemon=True).start()
main()
"""
    done = subprocess.run([sys.executable, "-c", script, "diagnose"], capture_output=True)
    assert (done.returncode, done.stdout) == (2, b"")


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("diagnose sine.csv", "--target"),
        ("diagnose sine.csv --target hieght", "Did you mean 'height'?"),
        ("diagnose absent.csv --target y", "no file 'absent.csv'"),
        ("diagnose TABLE --model forrest", "Did you mean 'forest'?"),
        ("diagnose TABLE --model my_models:lime", "Did you mean 'line'?"),
        ("diagnose TABLE --model nowhere:model", "No module named 'nowhere'"),
        ("diagnose TABLE --model my_models:line --task classification", "does regression"),
        ("diagnose TABLE --set depth", "name=value"),
        ("diagnose TABLE --set max_dept=3", "Did you mean 'max_depth'?"),
        ("diagnose TABLE --groups height", "both the target and --groups"),
        ("diagnose TABLE --loss squarred", "Did you mean 'squared'?"),
        ("diagnose TABLE --quick --keep-family", "--quick skips"),
        ("diagnose TABLE --metric r3", "is no scorer"),
        ("diagnose TABLE --gap 2", "no order"),
        ("diagnose TABLE --ignore target-leek", "Did you mean 'target-leak'?"),
        ("diagnose TABLE --ignore drift --fail-on drift", "both --fail-on and --ignore"),
        ("diagnose TABLE --predictions x", "go together"),
        ("diagnose TABLE --predictions x --split x --model tree", "takes no --model"),
        ("diagnose TABLE --fail-on overfat", "overfat"),
        ("diagnose TABLE --out report.pdf", "must end in .html or .json or .md"),
        ("diagnose TABLE --out absent/report.html", "folder does not exist"),
        ("diagnose TABLE --out sine.csv/report.html", "Cannot write"),
        ("diagnose TABLE --out ./sine.csv", "it is an input"),
        ("compare TABLE --model tree tree", "two or more different"),
        ("ladder --floor 1% --train lots --dev 3%", "train is 'lots'"),
        ("lab --out lab.json", "must end in .html"),
        ("lab --seed -1", "random_state is -1"),
    ],
)
def test_bad_input_is_refused_before_any_fit(run, monkeypatch, line, complaint):
    monkeypatch.setattr(Runner, "run", lambda *_: pytest.fail("a model was fitted"))
    status, out, err = run(line)
    assert (status, out) == (2, "")
    assert complaint in err


def test_curve_sweeps_the_values_given(run, tmp_path):
    line = "curve TABLE --model tree --set max_depth=1 --values 1,3 None --out c.json"
    assert run(line, "--fail-on", "underfit")[0] == 1
    assert json.loads((tmp_path / "c.json").read_text())["values"] == [1, 3, None]


def test_compare_gives_each_model_its_own_settings(run, tmp_path):
    run("compare TABLE --noise 0.09 --out c.json --model", "linear,tree", "tree max_depth=3")
    models = json.loads((tmp_path / "c.json").read_text())["models"]
    assert list(models) == ["tree max_depth=3", "tree", "linear"]


def test_ladder_reads_percentages_and_sizes(run):
    status, out, _ = run("ladder --floor 1% --train 15% --dev 16% --size 5000 --fail-on underfit")
    assert (status, "Underfit (99% sure)" in out) == (1, True)


def test_ladder_reads_scores(run):
    _, out, _ = run("ladder --floor 1 --train 0.99 --dev 0.8 --higher-is-better")
    assert "Overfit" in out
    assert "from a ceiling of 1 to 0.8" in out


def test_log_judges_one_run_or_several_and_spares_its_input(run, tmp_path):
    epochs = np.arange(30)
    for name, rise in {"rising.json": 0.03, "flat.json": 0}.items():
        loss = np.exp(-epochs / 3)
        log = {"loss": list(loss), "val_loss": list(loss + 0.3 + rise * epochs)}
        (tmp_path / name).write_text(json.dumps(log))
    assert run("log flat.json --fail-on overfit")[0] == 0
    assert run("log flat.json rising.json --fail-on overfit --out runs.html")[0] == 1
    assert "rising.json" in (tmp_path / "runs.html").read_text(encoding="utf-8")
    assert "it is an input" in run("log flat.json --out flat.json")[2]


def test_columns_with_a_role_stop_being_features(tmp_path):
    rows = np.arange(30)
    columns = {"a": rows % 7, "who": rows % 6, "when": rows, "w": 1 + rows % 2, "junk": 1.5 * rows}
    pd.DataFrame(columns | {"y": rows % 4}).to_csv(tmp_path / "t.csv", index=False)
    problem = read_problem(
        tmp_path / "t.csv", target="y", groups="WHO", time="when", weights="w", drop=["junk"]
    )
    assert list(problem.X) == ["a"]
    names = {option: values.name for option, values in problem.row_options.items()}
    assert names == {"groups": "who", "time": "when", "sample_weight": "w"}
    assert any("junk" in note for note in problem.notes)


def test_a_test_file_is_read_as_the_first_was(tmp_path):
    (tmp_path / "a.csv").write_text("size,flat,y\n3.5,1,2\n4.5,2b,3\n1.5,ground,7\n2.5,top,1\n")
    (tmp_path / "b.csv").write_text("Y,FLAT,Size\n5,1,7.5\n1,1,2.5\n")
    X, y = read_problem(tmp_path / "a.csv", target="y", test=tmp_path / "b.csv").test
    assert X.to_dict("list") == {"size": [7.5, 2.5], "flat": ["1", "1"]}
    assert y.tolist() == [5, 1]


def test_options_for_the_first_file_name_the_same_columns_of_the_test_file(tmp_path):
    junk = [*range(10), "pending"]
    table = pd.DataFrame({"region": ["NA", *["EU"] * 10], "size": 1.5, "junk": junk, "y": 2})
    table.assign(ward=7).to_csv(tmp_path / "a.csv", index=False)
    table.iloc[:, ::-1].to_csv(tmp_path / "b.csv", index=False)
    options = {"drop": ["junk"], "categories": ["0", "ward"], "groups": "ward"}
    X, y = read_problem(tmp_path / "a.csv", target="y", test=tmp_path / "b.csv", **options).test
    assert (X.iloc[0].tolist(), y[0]) == (["NA", 1.5], 2)


@pytest.mark.parametrize(
    ("line", "unwanted"),
    [
        ("--help", "numpy"),
        ("ladder --floor 1% --train 2% --dev 9%", "sklearn"),
        ("demo --quick --jobs 1", "altair"),
    ],
)
def test_a_command_imports_only_what_it_needs(line, unwanted):
    command = [sys.executable, "-X", "importtime", "-m", "biasvar", *line.split()]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {row.rpartition("|")[2].strip().split(".")[0] for row in done.stderr.splitlines()}
    assert "cyclopts" in imported
    assert unwanted not in imported
    assert "overfit" in done.stdout.lower()
