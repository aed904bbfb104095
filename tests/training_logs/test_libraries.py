"""Logs that the libraries write here and now, in every form that each offers."""

import numpy as np
import pytest

from biasvar import training_curve

X = np.random.default_rng(0).normal(size=(200, 3)).astype("float32")
X, y = X[:, :2], X[:, 0] + X[:, 2]
SETS = [(X[:100], y[:100]), (X[100:], y[100:])]


@pytest.fixture
def printed(capfd, tmp_path):
    def printed():
        (tmp_path / "printed.txt").write_text(capfd.readouterr().out, encoding="utf-8")
        return tmp_path / "printed.txt"

    return printed


def assert_all_read(sources, train, validation, unit=None):
    for source in sources:
        curve = training_curve(source)
        np.testing.assert_allclose(curve.validation, validation, atol=1e-4, err_msg=str(source))
        if train is not None:
            np.testing.assert_allclose(curve.train, train, atol=1e-4, err_msg=str(source))
        assert unit in (None, curve.unit)


def test_xgboost_with_the_training_set_last(printed):
    model = pytest.importorskip("xgboost").XGBRegressor(n_estimators=20, n_jobs=1)
    log = model.fit(*SETS[0], eval_set=SETS[::-1]).evals_result()
    expected = log["validation_1"]["rmse"], log["validation_0"]["rmse"]
    assert_all_read([model, log, printed()], *expected, "round")


def test_lightgbm_and_its_cross_validation(printed):
    lightgbm, log = pytest.importorskip("lightgbm"), {}
    train, held_out = (lightgbm.Dataset(*rows) for rows in SETS)
    settings = {"objective": "l2", "num_threads": 1, "verbose": 1}
    watch = [lightgbm.log_evaluation(), lightgbm.record_evaluation(log), lightgbm.early_stopping(9)]
    lightgbm.train(settings, train, 200, [train, held_out], callbacks=watch)
    assert_all_read([log], log["training"]["l2"], log["valid_1"]["l2"], "round")
    assert training_curve(printed()).best_epoch == np.argmin(log["valid_1"]["l2"]) + 1
    folds = lightgbm.cv(settings, lightgbm.Dataset(X, y), 9, stratified=False, nfold=2)
    assert_all_read([folds], None, folds["valid l2-mean"], "round")


@pytest.mark.parametrize("period", [1, 5])
def test_catboost_and_its_folder(printed, tmp_path, period):
    folder = tmp_path / "catboost_info"
    model = pytest.importorskip("catboost").CatBoostRegressor(
        iterations=22, depth=3, thread_count=1, metric_period=period, train_dir=str(folder)
    )
    log = model.fit(*SETS[0], eval_set=SETS, use_best_model=False).evals_result_
    files = [folder / "learn_error.tsv", folder / "test_error.tsv"]
    sources = [model, printed(), folder, files]
    assert_all_read(sources, log["learn"]["RMSE"], log["validation_1"]["RMSE"], "round")
    assert training_curve(model).epochs.tolist() == sorted({*range(0, 22, period), 21})


@pytest.mark.filterwarnings("ignore:__array__")
def test_keras(printed, tmp_path, monkeypatch):
    pytest.importorskip("torch")
    monkeypatch.setenv("KERAS_BACKEND", "torch")
    keras = pytest.importorskip("keras")
    model = keras.Sequential([keras.Input((2,)), keras.layers.Dense(1)])
    model.compile("sgd", "mse", metrics=["mae"])
    watch = [keras.callbacks.CSVLogger(tmp_path / "log.csv")]
    history = model.fit(
        *SETS[0], validation_data=SETS[1], initial_epoch=2, epochs=6, callbacks=watch
    )
    log = history.history
    assert_all_read([history, tmp_path / "log.csv", printed()], log["loss"], log["val_loss"])
    assert training_curve(history).epochs.tolist() == [2, 3, 4, 5]


@pytest.mark.filterwarnings("ignore")
def test_lightning(printed, tmp_path):
    lightning, torch = pytest.importorskip("lightning.pytorch"), pytest.importorskip("torch")
    pytest.importorskip("tensorboard")

    class Scripted(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.layer = torch.nn.Linear(1, 1)

        def training_step(self, batch):
            loss = 1 / (1 + self.current_epoch)
            self.log("train_loss", loss, on_epoch=True, prog_bar=True)
            return self.layer(batch).sum()

        def validation_step(self, batch):
            self.log("val_loss", 1.0 + abs(self.current_epoch - 1), prog_bar=True)

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), 0.1)

    loggers = [
        lightning.loggers.CSVLogger(tmp_path, "csv"),
        lightning.loggers.TensorBoardLogger(tmp_path, "events"),
    ]
    trainer = lightning.Trainer(
        max_epochs=5,
        logger=loggers,
        log_every_n_steps=2,
        enable_checkpointing=False,
        callbacks=[lightning.callbacks.TQDMProgressBar()],
    )
    rows = torch.utils.data.DataLoader(torch.ones(4, 1))
    trainer.fit(Scripted(), rows, rows)
    expected = [2, 1, 2, 3, 4]
    assert_all_read([tmp_path / "csv", tmp_path / "events"], 1 / np.arange(1, 6), expected, "epoch")
    assert_all_read([printed()], None, expected, "epoch")


@pytest.mark.filterwarnings("ignore")
def test_mlflow(tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    client = pytest.importorskip("mlflow").MlflowClient((tmp_path / "mlruns").as_uri())
    experiment = client.create_experiment("two runs")
    runs = [client.create_run(experiment).info.run_id for _ in range(2)]
    for scale, run in enumerate(runs, 1):
        for epoch in range(5):
            for batch in range(10):
                client.log_metric(run, "train/loss", 1 / (1 + epoch), step=10 * epoch + batch)
            client.log_metric(run, "val/loss", scale * (1 + abs(epoch - 1)), step=epoch)
    folder = tmp_path / "mlruns" / experiment / runs[0]
    assert_all_read([folder, folder / "metrics"], 1 / np.arange(1, 6), [2, 1, 2, 3, 4])
    assert training_curve(tmp_path / "mlruns").best == f"{experiment}/{runs[0]}"


@pytest.fixture
def events(tmp_path):
    writers = pytest.importorskip("tensorboard.summary.writer.event_file_writer")
    from tensorboard.compat.proto.event_pb2 import Event

    def write(folder, tag, values):
        writer = writers.EventFileWriter(str(tmp_path / folder))
        for step, value in enumerate(values):
            writer.add_event(
                Event(step=step, summary={"value": [{"tag": tag, "simple_value": value}]})
            )
        writer.close()

    return write


@pytest.mark.parametrize(
    "layout",
    [
        [("train", "epoch_loss"), ("validation", "epoch_loss")],
        [("", "loss"), ("eval", "loss")],
        [("Loss_train", "Loss"), ("Loss_val", "Loss")],
        [("Jan04_dev-box", "Loss/train"), ("Jan04_dev-box", "Loss/val")],
        [("train", "train/loss"), ("train", "val/loss")],
    ],
)
def test_tensorboard_folders_never_overrule_a_tag(events, tmp_path, layout):
    train, validation = [0.9, 0.6, 0.4, 0.3], [1.0, 0.8, 0.9, 1.1]
    for (folder, tag), values in zip(layout, (train, validation), strict=True):
        events(folder, tag, values)
    assert_all_read([tmp_path], train, validation)
