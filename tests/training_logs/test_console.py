"""Printed output in the ordinary styles reads as the run that printed it."""

import json
import re

import numpy as np
import pytest

from biasvar import InputError, training_curve

TRAIN = [0.9125, 0.6125, 0.4525, 0.3525, 0.2825, 0.2225]
VALIDATION = [0.9525, 0.7125, 0.5825, 0.6125, 0.6825, 0.7925]

STYLES = {
    "keras": "Epoch {e}/6\n500/500 [======] - 3s 6ms/step - loss: {t} - acc: 0.8 - val_loss: {v}",
    "keras, redrawn": "Epoch {e}/6\n\x1b[1m 1/50\x1b[0m ━━━ 9s 2ms/step - loss: 7.1\b\b\b\r"
    "\x1b[1m50/50\x1b[0m ━━━ 1s 2ms/step - loss: {t} - val_loss: {v} - learning_rate: 1.0000e-03",
    "keras, callbacks": "Epoch {e}/6\n9/9 - 1s - loss: {t} - val_loss: {v}\n\nEpoch 0000{e}: "
    "val_loss did not improve from 0.12345\nEpoch 00099: ReduceLROnPlateau reducing rate to 0.1.",
    "bars": "| Epoch: 0{e} | Train Loss: {t} | Train Acc: 48.9% | Val. Loss: {v} | Val. Acc: 59% |",
    "brackets": "Epoch [{e}/6], Training Loss: {t} (Acc: 10.7%), Validation Loss: {v} (Acc: 22.2%)",
    "phases": "Epoch {e}/6\n----------\ntrain Loss: {t} Acc: 0.7\nval Loss: {v} Acc: 0.8\n",
    "batches": "Train Epoch: {e} [0/600 (0%)]\tLoss: {t}\nTrain Epoch: {e} [300/600 (50%)]\tLoss: "
    "{t}\n\nTest set: Average loss: {v}, Accuracy: 9842/10000 (98%)\n",
    "batches and summary": "Epoch {e}, Batch 10 loss: 9.5\nEpoch {e}, Batch 20 loss: 8.5\n"
    "Epoch: {e} \tTraining Loss: {t} \tValidation Loss: {v}\nVal loss decreased (9 --> 0.1)",
    "language model": "| epoch {e} | 200/ 2981 batches | lr 4.75 | ms/batch 34.61 | loss  {t}\n"
    "| end of epoch   {e} | time: 107.58s | valid loss  {v} | valid ppl   270.75",
    "time series": "\titers: 100, epoch: {e} | loss: 3.3\nEpoch: {e} cost time: 12.2\n"
    "Epoch: {e}, Steps: 132 | Train Loss: {t} Vali Loss: {v} Test Loss: 0.{e}5",
    "logging": "2024-01-15 10:30:0{e},123 - train.py:88 - INFO - epoch={e} loss={t} val_loss={v}",
    "running best": "epoch {e}: train {t}, val {v} | best 0.1 | saved",
    "quantity first": "Epoch {e} - Loss: train {t}, val {v} - Accuracy: train 0.5, val 0.4",
    "slashes": "Epoch {e} train/val loss: {t}/{v}",
    "sections": "======== Epoch {e} / 6 ========\nTraining...\n  Batch 40 of 241. Elapsed: 0:00:08."
    "\n  Average loss: {t}\nRunning Validation...\n  Accuracy: 0.8\n  Loss: {v}",
    "tensors": "epoch {e} train_loss tensor({t}, device='cuda:0') valid_loss tensor({v})",
    "dicts": "{{'loss': {t}, 'learning_rate': 3e-05, 'epoch': {e}.0}}\n 50%|███  | 5/10 [00:01]"
    "\n{{'eval_loss': '{v}', 'eval_runtime': 3.2, 'eval_samples_per_second': 9.1, 'epoch': {e}.0}}",
    "progress bar": "Epoch {e}:  50%|██  | 5/10 [00:01, 5.2it/s, val_loss=9.9, train_loss=9.9]"
    "\rEpoch {e}: 100%|████| 10/10 [00:02<00:00, 5.2it/s, v_num=3, val_loss={v}, train_loss={t}]",
    "steps": "iter {e}: loss 9.9, time 12.3ms\nstep {e}: train loss {t}, val loss {v}",
    "mmengine": "01/15 10:30:00 - mmengine - INFO - Epoch(train) [{e}][60/63]  lr: 1.0e-03  eta: "
    "0:06:49  loss: {t}\n01/15 10:30:01 - mmengine - INFO - Epoch(val) [{e}][13/13]  loss: {v}",
    "xgboost": "[{e}]\tvalidation_0-rmse:{t}\tvalidation_1-rmse:{v}",
    "xgboost.cv": "[{e}]\ttrain-mae:{t}+0.00123\ttest-mae:{v}+0.00456",
    "lightgbm": "[{e}]\ttraining's binary_logloss: {t}\tvalid_1's binary_logloss: {v}",
    "catboost": "{e}:\tlearn: {t}\ttest: {v}\tbest: 0.5 (0)\ttotal: 46.2ms\tremaining: 1m 5s",
    "json lines": 'INFO {{"epoch": {e}, "train": {{"loss": {t}}}, "val": {{"loss": {v}}}}}',
    "meters": "Epoch: [{e}][ 10/500]  Time 0.3  Loss {t} (1.1)\nTest: [ 0/196]  Loss 9.9 (9.9)"
    "\n * Acc@1 76.130 Acc@5 92.862 loss {v}",
    "logger named train": "19:12:24,208 - train.log - INFO - Epoch {e} loss {t}\n"
    "19:12:25,208 - train.log - INFO - ***** Eval results *****\ntrain - INFO -   loss = {v}",
    "epoch last": "Train Loss: {t}\nVal Loss: {v}\nEpoch {e} completed",
    "marked as best": "[BEST] Epoch {e} | train_loss={t} | val_loss={v}",
    "tagged": "[Train] INFO epoch {e} loss is {t}\n[Dev] INFO loss is {v}\nTest loss 0.{e}",
    "sentence": "[{e},  2000] loss: {t}\nLoss of the network on the 10000 test images: {v}",
    "no epochs": "loss={t} batch_id=468: 100%|███| 469/469 [00:17<00:00]\nTest loss: {v}",
}
TABLES = {
    "fastai": ("epoch  train_loss  valid_loss  time", "{e}  {t}  {v}  00:03\nBetter model found."),
    "markdown": (
        "| Training Loss | Epoch | Step | Validation Loss |\n|:---:|:---:|:---:|:---:|",
        "| {t} | {e}.0 | {e}00 | {v} |",
    ),
    "notebook": ("Epoch\tTraining Loss\tValidation Loss\tAccuracy", "{e}\t{t}\t{v}\t0.81"),
    "skorch": (
        "  epoch    train_loss    valid_loss     dur\n-------  ------------  ------------  ------",
        "      {e}        \x1b[36m{t}\x1b[0m        {v}  0.0712",
    ),
}
PREAMBLE = "token=hunter2 lr: 0.1, epochs: 6, test_size=0.2\nTrain on 800 rows, test on 200\n"


def printed(style, validation=VALIDATION):
    pairs = enumerate(zip(TRAIN, validation, strict=True), 1)
    return "".join(style.format(e=e, t=t, v=v) + "\n" for e, (t, v) in pairs)


@pytest.fixture
def judged(tmp_path):
    def judged(text, **options):
        (tmp_path / "train.log").write_bytes(text.encode())
        return training_curve(tmp_path / "train.log", **options)

    return judged


@pytest.mark.parametrize("style", [*STYLES, *TABLES])
def test_each_style_gives_the_same_run(judged, style):
    header, row = TABLES.get(style, ("", STYLES.get(style)))
    curve = judged(f"{PREAMBLE}{header}\n{printed(row)}Best validation loss: 0.5825 at epoch 3\n")
    np.testing.assert_allclose(curve.validation, VALIDATION)
    np.testing.assert_allclose(curve.train, TRAIN)
    assert (curve.verdict, curve.best_epoch) == ("overfit", 3)
    assert (curve.unit == "round") == bool(re.search("boost|gbm", style))
    assert "hunter2" not in json.dumps(curve.to_dict())


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("bar", ["━━━", "==="])
def test_colours_and_backspaces_are_removed_in_any_encoding(tmp_path, encoding, bar):
    line = "Epoch {e} " + bar + "\b" * 80 + "\r\x1b[1mloss\x1b[0m {t} val_loss \x1b[32m{v}\x1b[0m"
    (tmp_path / "train.log").write_bytes(printed(line).encode(encoding))
    assert training_curve(tmp_path / "train.log").validation.tolist() == VALIDATION


def test_a_bare_count_of_epochs_loses_no_line(judged):
    assert judged(printed("{e}/6 - loss {t} - val_loss {v}")).validation.tolist() == VALIDATION


def test_folds_are_judged_one_by_one_under_their_headings(judged):
    folds = [printed(STYLES["lightgbm"], values) for values in (VALIDATION, np.add(TRAIN, 0.25))]
    runs = judged("".join(f"Fold {i}\n{fold}Fold {i} AUC: 0.8\n" for i, fold in enumerate(folds)))
    assert runs.to_frame()["verdict"].to_dict() == {"fold 0": "overfit", "fold 1": "improving"}


def test_a_boosters_closing_best_round_stays_with_its_run(judged):
    row = STYLES["lightgbm"].replace("{e}", "{e}00")
    run = printed(row) + "Early stopping, best iteration is:\n" + row.format(e=2.9, t=0.46, v=0.58)
    runs = judged((run.replace("2.900", "290") + "\n") * 2).runs
    assert [curve.best_epoch for curve in runs.values()] == [290, 290]


def test_a_summary_that_quotes_an_epoch_loses_nothing(judged):
    text = printed(STYLES["bars"])
    curve = judged(text + text.split("\n")[2] + "\n")
    np.testing.assert_allclose([curve.train, curve.validation], [TRAIN, VALIDATION])


def test_printed_lists_are_read(judged):
    for text in (
        f"train_losses = {TRAIN}\nVal losses: {VALIDATION}\n",
        str({"val_loss": VALIDATION}),
    ):
        assert judged(text).validation.tolist() == VALIDATION


def test_a_last_line_that_was_cut_is_left_out(judged):
    text = printed(STYLES["logging"])
    assert judged(text.rstrip()).validation.tolist() == VALIDATION
    for lost in range(3, 12):
        assert judged(text[:-lost]).validation.tolist() == VALIDATION[:-1]


def test_scores_under_their_own_header_belong_to_the_epoch_above(judged):
    epoch = (
        "  Epoch  GPU_mem  box_loss  cls_loss  Instances  Size\n"
        "  {e}/6  2.5G  {t}  {t}  40  640: 100%|████| 8/8 [00:03<00:00]\n"
        "  Class  Images  Instances  Box(P  R  mAP50  mAP50-95): 100%|████| 4/4 [00:01<00:00]\n"
        "  all  128  929  0.6  0.5  {v}  0.4"
    )
    curve = judged(printed(epoch, [0.2, 0.3, 0.4, 0.5, 0.6, 0.7]))
    assert (curve.verdict, curve.score, curve.best_epoch) == ("improving", "mAP50", 6)


def test_a_notebooks_output_is_read(judged):
    rows = printed("<tr>\n <td>{e}</td>\n <td>{t}</td>\n <td>{v}</td>\n</tr>")
    table = f"<table><tr><th>Epoch</th><th>Training Loss</th><th>Validation Loss</th></tr>{rows}"
    for output in ({"text": [printed(STYLES["keras"])]}, {"data": {"text/html": [table]}}):
        notebook = {"nbformat": 4, "cells": [{"source": "loss = 5", "outputs": [output]}]}
        assert judged(json.dumps(notebook)).validation.tolist() == VALIDATION


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        ("Traceback (most recent call last):\nKeyError: 3\n", "No loss or score"),
        ("[INFO] loading\n[INFO] done\n", "No loss or score"),
        ('{"loss": [0.9, 0.8], "val_loss": [0.9,', "cut short"),
        ("version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
    ],
)
def test_what_cannot_be_read_gets_its_true_cause(judged, text, cause):
    with pytest.raises(InputError, match=cause):
        judged(text)
