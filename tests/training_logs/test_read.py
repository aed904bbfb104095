"""One run reads the same, whatever wrote its log."""

import contextlib
import json
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from biasvar import InputError, training_curve

TRAIN = [0.9125, 0.6125, 0.4525, 0.3525, 0.2825, 0.2225]
VALIDATION = [0.9525, 0.7125, 0.5825, 0.6125, 0.6825, 0.7925]
KERAS = {"loss": TRAIN, "val_loss": VALIDATION}
CSV = pd.DataFrame(KERAS).rename_axis("epoch").to_csv()
NAMES = [
    ("loss", "val_loss"),
    ("Training Loss", "Validation Loss"),
    ("Loss/train", "Loss/test"),
    ("trainLoss", "valLoss"),
    ("train_losses", "valid_losses"),
    ("train_loss_epoch", "val_loss"),
    ("train-rmse-mean", "test-rmse-mean"),
    ("train", "dev"),
]


def records(train, validation, names=("loss", "eval_loss")):
    """Two batches and an evaluation in each epoch, as Hugging Face and Lightning log them."""
    rows = []
    for epoch, (fitted, held_out) in enumerate(zip(train, validation, strict=True)):
        rows += [
            {"epoch": epoch, "step": 10 * epoch + 5, names[0]: fitted + 0.125},
            {"epoch": epoch, "step": 10 * epoch + 10, names[0]: fitted - 0.125},
            {"epoch": epoch, "step": 10 * epoch + 10, names[1]: held_out},
        ]
    return rows


def assert_is_the_run(log, train=TRAIN, validation=VALIDATION):
    np.testing.assert_allclose(log.train, train, atol=1e-6)
    np.testing.assert_allclose(log.validation, validation, atol=1e-6)
    assert log.epochs.tolist() == list(range(len(train)))


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("logs") / "log"


@pytest.fixture(scope="module")
def read(path):
    def read(text, **options):
        path.write_bytes(text.encode())
        return training_curve(path, **options)

    return read


LONG = pd.DataFrame({"train": TRAIN, "val": VALIDATION}).rename_axis("epoch").reset_index()
SOURCES = {
    "history": SimpleNamespace(history=KERAS),
    "trainer": SimpleNamespace(state=SimpleNamespace(log_history=records(TRAIN, VALIDATION))),
    "closing summary": [*records(TRAIN, VALIDATION), {"step": 60, "train_loss": 9.0}],
    "reloaded best": [*records(TRAIN, VALIDATION), {"step": 60, "eval_loss": 0.5825}],
    "sparse frame": pd.DataFrame(records(TRAIN, VALIDATION)),
    "newest first": pd.DataFrame(KERAS).rename_axis("epoch")[::-1],
    "numbered sets": {"validation_0": {"rmse": TRAIN}, "validation_1": {"rmse": VALIDATION}},
    "named sets": {"training": {"l2": TRAIN}, "valid_1": {"l2": VALIDATION}},
    "sides inside": {"loss": {"train": TRAIN, "val": VALIDATION}},
    "pandas dict": pd.DataFrame(KERAS).to_dict(),
    "phase column": LONG.melt("epoch", var_name="phase", value_name="loss"),
    "key and value": LONG.melt("epoch", var_name="key"),
    "by batch": {"loss": np.repeat(TRAIN, 40), "val_loss": VALIDATION},
    "test as well": {"test_loss": TRAIN[::-1], **KERAS},
    "summed parts": {
        f"{side}/{part}_loss": np.divide(values, 2)
        for side, values in [("train", TRAIN), ("val", VALIDATION)]
        for part in ("box", "cls")
    },
    "scores only": {"acc": np.subtract(1, TRAIN), "val_acc": np.subtract(1, VALIDATION)},
}


@pytest.mark.parametrize("source", SOURCES)
def test_each_source_gives_the_same_run(source):
    assert_is_the_run(training_curve(SOURCES[source]))


losses = st.floats(0.2, 900).map(lambda value: round(value, 4))


@settings(max_examples=30)
@given(
    st.lists(st.tuples(losses, losses), min_size=3, max_size=12),
    st.sampled_from(NAMES),
    st.sampled_from(["table", "decimal commas", "sparse", "json", "records", "lines"]),
)
def test_a_log_in_any_ordinary_form_reads_back(read, pairs, names, form):
    train, validation = map(list, zip(*pairs, strict=True))
    columns, rows = (
        dict(zip(names, (train, validation), strict=True)),
        records(train, validation, names),
    )
    text = {
        "table": pd.DataFrame(columns).assign(took="3s").to_csv(sep="\t"),
        "decimal commas": pd.DataFrame(columns).to_csv(sep=";", decimal=",", float_format="%.4f"),
        "sparse": pd.DataFrame(rows).to_csv(index=False),
        "json": json.dumps(columns),
        "records": json.dumps({"best_metric": None, "log_history": rows}, indent=2),
        "lines": "".join(json.dumps(row) + "\n" for row in rows),
    }[form]
    assert_is_the_run(read(text), train, validation)


@pytest.mark.parametrize(
    "text",
    [
        CSV,
        "".join(json.dumps(row) + "\n" for row in records(TRAIN, VALIDATION)),
        json.dumps({"log_history": records(TRAIN, VALIDATION)}),
    ],
    ids=["table", "lines", "state"],
)
def test_a_log_cut_anywhere_in_its_last_entry_is_read_up_to_there(read, text):
    for lost in range(3, 15):
        log = read(text[:-lost])
        assert_is_the_run(log, TRAIN[:-1], VALIDATION[:-1])
        assert "part-way" in log.notes[0]
    assert_is_the_run(read(text.rstrip()))


@pytest.mark.parametrize(
    ("last_rows", "last_value"), [("6,0.21,0.81\n7,0.2,0.9", 0.9), ("6,0.2125,\n7,0.2025,", 0.7925)]
)
def test_a_whole_last_row_needs_no_line_end(read, last_rows, last_value):
    log = read(CSV + last_rows)
    assert log.validation[-1] == last_value
    assert "part-way" not in repr(log)


def test_a_trackers_training_score_is_not_taken_for_validation():
    wide = pd.DataFrame({"step": range(6), "loss": TRAIN, "accuracy": np.subtract(1, TRAIN)})
    long = wide.melt("step", var_name="key")
    assert [training_curve(log).verdict for log in (wide, long)] == ["unclear", "unclear"]
    now_and_then = long[(long["key"] == "loss") | (long["step"] % 2 == 1)]
    assert training_curve(now_and_then).verdict == "improving"


def test_a_resumed_run_uses_its_later_entries():
    log = training_curve(
        {
            "epoch": [0, 1, 2, 3, 4, 3, 4, 5],
            "loss": [*TRAIN[:3], TRAIN[3], 5, *TRAIN[3:]],
            "val_loss": [*VALIDATION[:3], 5, 5, *VALIDATION[3:]],
        }
    )
    assert_is_the_run(log)
    assert "goes back" in log.notes[-1]


def test_not_logged_is_told_from_not_finite(read):
    log = read("epoch,loss,val_loss\n0,0.9,nan\n1,0.8,NA\n2,0.7,0.75\n3,0.5,\n4,0.3,inf\n")
    assert log.epochs.tolist() == [0, 2, 4]
    np.testing.assert_equal(log.validation, [np.nan, 0.75, np.nan])
    assert "not finite from epoch 4 on" in log.message
    emptied = read(CSV + "6,,\n7,,\n")
    assert "not finite from epoch 6 on" in emptied.message


def test_a_training_loss_that_breaks_down_after_the_last_evaluation_counts():
    curve = training_curve([*records(TRAIN, VALIDATION), {"epoch": 6, "step": 65, "loss": np.nan}])
    assert curve.message.startswith("Diverged. The loss is not finite from epoch 6 on.")


def test_an_evaluation_logged_by_batch_is_averaged():
    rows = []
    for epoch, (fitted, held_out) in enumerate(zip(TRAIN, VALIDATION, strict=True)):
        rows.append({"epoch": epoch, "loss": fitted})
        rows += [{"epoch": epoch, "val_loss": held_out + off} for off in (-0.2, 0.05, 0.15)]
    assert_is_the_run(training_curve(rows))


def test_a_closing_remark_is_no_breakdown(read):
    assert_is_the_run(read(CSV + "Done,,\n"))


def test_options_override_the_names(read):
    text = pd.DataFrame({"t": range(6), "a": TRAIN, "b": VALIDATION}).to_csv(index=False)
    assert_is_the_run(read(text, train="A", validation="b", epoch="t"))
    with pytest.raises(InputError, match="validation="):
        read(text)


def test_a_score_can_be_what_is_judged():
    scores = {"acc": 100 - np.multiply(TRAIN, 100), "val_acc": 100 - np.multiply(VALIDATION, 100)}
    log = training_curve({"loss": [1] * 6, "val_loss": [1] * 6, **scores}, loss="accuracy")
    assert_is_the_run(log, np.multiply(TRAIN, 100), np.multiply(VALIDATION, 100))
    with pytest.raises(InputError, match="Did you mean 'loss'"):
        training_curve(KERAS, loss="los")


def test_a_trainer_folder_gives_its_last_checkpoint(tmp_path):
    for step, epochs in [(90, 3), (100, 6)]:
        (tmp_path / f"checkpoint-{step}").mkdir()
        state = {"log_history": records(TRAIN[:epochs], VALIDATION[:epochs])}
        (tmp_path / f"checkpoint-{step}" / "trainer_state.json").write_text(json.dumps(state))
    assert_is_the_run(training_curve(tmp_path))


KEYS = st.sampled_from(
    ["loss", "val_loss", "val_acc", "epoch", "step", "train", "history", "0", ""]
)
scalars = st.none() | st.floats() | st.integers(-2, 9) | st.sampled_from(["val", "nan", 10**400])
flat = st.dictionaries(KEYS, st.lists(scalars, max_size=8), max_size=4)
nested = st.recursive(
    scalars, lambda inner: st.lists(inner, max_size=4) | st.dictionaries(KEYS, inner), max_leaves=12
)
ANYTHING = flat | nested | st.lists(st.dictionaries(KEYS, scalars), max_size=8)


@settings(max_examples=50)
@given(ANYTHING, st.none() | st.integers(0, 60))
def test_only_input_errors_come_out(path, content, cut):
    path.write_text(json.dumps(content)[:cut])
    with contextlib.suppress(InputError):
        assert repr(training_curve(path, noise=0.1))
    with contextlib.suppress(InputError):
        assert repr(training_curve(content))
