import runpy
from pathlib import Path

import numpy as np
import pytest

import biasvar as bv

torch = pytest.importorskip("torch")
skorch = pytest.importorskip("skorch")
example = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "digits_network.py"))


def line(module):
    return skorch.NeuralNetRegressor(module, max_epochs=15, lr=0.1, train_split=None)


@pytest.fixture(scope="module")
def plane():
    X, y = bv.lab.world("linear").sample(200)
    return X.astype(np.float32), y.astype(np.float32)[:, None]


def test_a_barely_trained_network_on_images_underfits_quietly(capsys):
    images, labels = example["digits"]()
    report = bv.diagnose(example["make_net"](epochs=1), images[:400], labels[:400], n_jobs=1)
    assert report.verdict == "underfit"
    assert capsys.readouterr().out == ""


def test_a_built_network_is_refused_with_the_way_out(plane):
    module = torch.nn.Linear(10, 1)
    for model in (line(module), lambda: line(module)):
        with pytest.raises(bv.InputError, match=r"already built.*class"):
            bv.decompose(model, *plane)


def test_a_function_gets_fresh_seeded_weights_and_leaves_the_generator_alone(plane):
    def run():
        return bv.decompose(lambda: line(torch.nn.Linear(10, 1)), *plane, seeds=True, n_jobs=1)

    first = run()
    torch.manual_seed(5)
    second = run()
    assert first.error == second.error
    assert first.error.value < 0.6
    assert first.seed_variance.value > 0


@pytest.mark.filterwarnings("ignore:__array__ implementation")
def test_keras_wrappers_are_refitted_quietly_from_seeded_weights(plane, monkeypatch, capsys):
    monkeypatch.setenv("KERAS_BACKEND", "torch")
    keras = pytest.importorskip("keras")

    def build(X, y):
        network = keras.Sequential([keras.Input((10,)), keras.layers.Dense(1)])
        network.compile(loss="mse", optimizer=keras.optimizers.SGD(0.2))
        return network

    model = keras.wrappers.SKLearnRegressor(build, fit_kwargs={"epochs": 3})
    first, second = (bv.decompose(model, *plane, n_jobs=1) for _ in range(2))
    assert first.error == second.error
    assert first.error.value < 0.8
    assert capsys.readouterr().out == ""
    with pytest.raises(bv.InputError, match="already built"):
        bv.decompose(keras.wrappers.SKLearnRegressor(build(*plane), warm_start=True), *plane)


def test_a_networks_epochs_are_recorded_and_its_width_is_a_knob():
    images, labels = (values[:300] for values in example["digits"]())
    curve = bv.training_curve(example["make_net"](epochs=6), images, labels)
    assert len(curve.validation) == 6
    assert curve.validation[-1] < curve.validation[0] / 2
    net = example["make_net"](epochs=3)
    sweep = bv.complexity_curve(net, images, labels, param="module__width", values=[1, 8], n_jobs=1)
    assert sweep.best == 8
