"""Runs, folds and evaluation sets that share a source are judged one by one."""

import csv
import json
import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

from biasvar import InputError, training_curve
from biasvar.cli import main

EPOCHS = np.arange(1, 21)
TRAIN = np.exp(-EPOCHS / 6)
TURNS = np.exp(-EPOCHS / 3) + 0.3 + 0.001 * EPOCHS**2
FALLS = 2 * np.exp(-EPOCHS / 15) + 0.1
BEST = int(EPOCHS[TURNS.argmin()])


def table(validation, **labels):
    return pd.DataFrame({**labels, "epoch": EPOCHS, "loss": TRAIN, "val_loss": validation})


def both(column, first, second):
    return pd.concat([table(TURNS, **{column: first}), table(FALLS, **{column: second})])


TWO_RUNS = {
    "end to end": (pd.concat([table(TURNS), table(FALLS)]), ["run 1", "run 2"]),
    "by epoch": (both("run", "a", "b").sort_values("epoch", kind="stable"), ["a", "b"]),
    "folds": (both("fold", 0, 1), ["fold 0", "fold 1"]),
    "a setting": (both("lr", 0.1, 0.01).sort_values("epoch", kind="stable"), ["lr 0.1", "lr 0.01"]),
    "long": (both("run_id", "a", "b").melt(["run_id", "epoch"], var_name="key"), ["a", "b"]),
    "exported": (
        {
            "Step": EPOCHS,
            "a - b - val_loss": TURNS,
            "a - b - val_loss__MIN": TRAIN,
            "c - val_loss": FALLS,
        },
        ["a - b", "c"],
    ),
    "in names": (
        {"epoch": EPOCHS, "fold0_val_loss": TURNS, "val_loss_fold1": FALLS},
        ["fold0", "fold1"],
    ),
    "two models": (
        {
            "epoch": EPOCHS,
            "cnn_loss": TRAIN,
            "val_cnn_loss": TURNS,
            "mlp_loss": TRAIN,
            "val_mlp_loss": FALLS,
        },
        ["cnn", "mlp"],
    ),
    "named sets": (
        {"epoch": EPOCHS, "loss": TRAIN, "eval_a_loss": TURNS, "eval_b_loss": FALLS},
        ["a", "b"],
    ),
    "loaders": (
        {"epoch": EPOCHS, "val_loss/dataloader_idx_0": TURNS, "val_loss/dataloader_idx_1": FALLS},
        ["set 0", "set 1"],
    ),
    "three sets": (
        {
            "epoch": EPOCHS,
            "valid_0": {"l2": TURNS},
            "valid_1": {"l2": TRAIN},
            "valid_2": {"l2": FALLS},
        },
        ["valid_0", "valid_2"],
    ),
}
ONE_RUN = {
    "sorted by loss": table(TURNS).sort_values("val_loss"),
    "a false start": pd.concat([table(FALLS).head(1), table(TURNS)]),
    "training set last": {
        "epoch": EPOCHS,
        "validation_0": {"l2": TURNS},
        "validation_1": {"l2": TRAIN},
    },
    "training set named": table(TURNS)
    .rename(columns={"val_loss": "eval_validation_loss"})
    .assign(eval_train_loss=TRAIN),
    "parts": table(TURNS / 2)
    .rename(columns={"loss": "box_loss", "val_loss": "val_box_loss"})
    .assign(cls_loss=TRAIN, val_cls_loss=TURNS / 2),
    "by epoch": {
        f"epoch_{e}": {"loss": t, "val_loss": v} for e, t, v in table(TURNS).itertuples(index=False)
    },
    "by side": {
        side: [{"epoch": e, "loss": x} for e, x in zip(EPOCHS, losses, strict=True)]
        for side, losses in [("train", TRAIN), ("val", TURNS)]
    },
}


@pytest.mark.parametrize("source", TWO_RUNS)
def test_two_runs_in_one_source_are_told_apart(source):
    log, names = TWO_RUNS[source]
    runs = training_curve(log).runs
    assert list(runs) == names
    assert [(run.verdict, run.best_epoch) for run in runs.values()] == [
        ("overfit", BEST),
        ("improving", 20),
    ]


@pytest.mark.parametrize("source", ONE_RUN)
def test_one_run_stays_whole(source):
    curve = training_curve(ONE_RUN[source])
    np.testing.assert_allclose(curve.validation, TURNS)
    assert (curve.verdict, curve.best_epoch) == ("overfit", BEST)


@pytest.mark.parametrize("filler", [np.zeros(20), TURNS[np.maximum(EPOCHS // 2 * 2 - 1, 1)]])
def test_epochs_that_were_not_validated_are_left_out(filler):
    curve = training_curve(table(np.where(EPOCHS % 2, filler, TURNS)).iloc[1:])
    np.testing.assert_allclose(curve.validation, TURNS[1::2])


def test_several_evaluations_in_an_epoch_are_kept_apart():
    curve = training_curve(table(TURNS).assign(epoch=EPOCHS // 4))
    np.testing.assert_allclose(curve.validation, TURNS)


def test_folds_without_an_epoch_column_each_count_from_zero():
    runs = training_curve(both("fold", 0, 1).drop(columns="epoch")).runs
    assert [run.best_epoch for run in runs.values()] == [BEST - 1, 19]


def test_a_run_that_broke_down_is_seen_though_another_follows():
    broken = table(TURNS)
    broken.loc[10:, ["loss", "val_loss"]] = np.nan
    runs = training_curve(pd.concat([broken, table(FALLS)])).runs
    assert [run.verdict for run in runs.values()] == ["diverged", "improving"]


def test_a_log_saved_beside_its_settings_is_found(tmp_path):
    saved = {
        "config": {"sizes": [64, 32], "data": "elsewhere.csv"},
        "test_loss": 0.4,
        "classes": ["a", "b"],
    }
    (tmp_path / "run.json").write_text(json.dumps(saved | {"log": table(TURNS).to_dict("records")}))
    assert training_curve(tmp_path / "run.json").best_epoch == BEST


def test_an_appending_logger_may_resume_or_start_again(tmp_path):
    blocks = [table(TURNS)[:12], table(TURNS)[12:], table(FALLS)]
    (tmp_path / "log.csv").write_text("".join(block.to_csv(index=False) for block in blocks))
    runs = training_curve(tmp_path / "log.csv").runs
    assert [run.best_epoch for run in runs.values()] == [BEST, 20]


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
def test_a_false_start_is_left_out_however_the_header_is_written(tmp_path, order, quoting):
    text = table(TURNS).iloc[:, ::order].to_csv(index=False, quoting=quoting)
    header = text.splitlines()[0]
    (tmp_path / "log.csv").write_text(f"First try\n{header}\n1,7.5\n{text}")
    np.testing.assert_allclose(training_curve(tmp_path / "log.csv").train, TRAIN)


def test_a_file_for_each_side_is_one_run(tmp_path):
    for name, values in [
        ("run-train-tag-epoch_loss", TRAIN),
        ("run-validation-tag-epoch_loss", TURNS),
    ]:
        pd.DataFrame({"Wall time": 1.7e9, "Step": EPOCHS, "Value": values}).to_csv(
            tmp_path / f"{name}.csv", index=False
        )
    for source in (tmp_path, sorted(tmp_path.iterdir())):
        curve = training_curve(source)
        np.testing.assert_allclose([curve.train, curve.validation], [TRAIN, TURNS])


def test_a_folder_of_runs_keeps_each_runs_findings_on_the_page(tmp_path):
    for name, validation in [("version_0", TURNS), ("version_1", np.ones(20))]:
        (tmp_path / name).mkdir()
        table(validation).to_csv(tmp_path / name / "metrics.csv", index=False)
    runs = training_curve(tmp_path)
    assert runs.best == "version_0"
    assert "Validation looks broken" in runs.to_html()


def test_mlflows_database_gives_its_active_runs(tmp_path):
    logged = both("run_uuid", "a1", "b2").melt(["run_uuid", "epoch"], var_name="key")
    logged = logged.rename(columns={"epoch": "step"}).assign(timestamp=0, is_nan=False)
    runs = {"run_uuid": ["a1", "b2"], "name": "owl", "lifecycle_stage": ["active", "deleted"]}
    with closing(sqlite3.connect(tmp_path / "mlflow.db")) as database:
        logged.to_sql("metrics", database)
        pd.DataFrame(runs).to_sql("runs", database)
    np.testing.assert_allclose(training_curve(tmp_path).validation, TURNS)


def test_the_command_stops_at_a_finding_of_any_run(tmp_path, capsys):
    path = tmp_path / "folds.csv"
    both("fold", 0, 1).assign(loss=5.0 - np.tile(EPOCHS, 2) / 10).to_csv(path, index=False)
    gate = ["log", str(path), "--fail-on", "validation-below-training"]
    assert main(gate) == 1
    assert main([*gate, "--ignore", "validation-below-training"]) == 0
    assert main(["log", str(path), "--fail-on", "overfitt"]) == 2
    assert "Did you mean 'overfit'" in capsys.readouterr().err


def test_lists_of_lists_are_refused_by_name():
    with pytest.raises(InputError, match="list of lists"):
        training_curve({"val_loss": [list(TURNS), list(FALLS)]})
